//! The server does what docs/wire-format.md says, as a second implementation sees it.

use netcore::prelude::*;

use crate::game::{Kind, noise};
use crate::raw::*;
use crate::world::{World, stranger};

#[test]
fn a_second_implementation_joins_and_makes_requests_with_both_ciphers_across_the_key_change() {
    for cipher in [CHACHA, AES] {
        let mut world =
            World::with(1, Server::builder().password("open"), Client::builder().password("open"));
        let mut raw = Raw::handshake(&mut world, stranger(1, 1), cipher);
        assert_eq!(raw.cipher, cipher.min(best_cipher(&mut world)));
        raw.log_in(&mut world, "open", b"\x00\x03ada");
        assert_eq!(world.game().logins, ["ada"]);
        assert_eq!(raw.messages(0), [[2, 2, 0, 0, 0, 0, 0, 0, 0]]);
        assert_eq!(raw.messages(1), [vec![1, 4, 0], vec![1, 5]], "an empty replay comes first");

        raw.write(&mut world, 0, &declaration("Shout", &["text:str"], Some("str")));
        for id in 0..100 {
            raw.write(&mut world, 1, &[1, 1, id, 2, b'h', b'i']);
            assert_eq!(raw.messages(1).last().unwrap(), &[1, 2, id, 0, 0, 2, b'H', b'I']);
        }
        assert!(raw.next > 64 && raw.received > 64, "both directions changed their key");

        raw.send(&mut world, &[vec![7], var(raw.sent.iter().sum()), vec![1, 2]].concat());
        assert_eq!(world.game().disconnects, [DisconnectReason::Left]);
        assert_eq!(world.server.net().drops().total(), 0);
    }
}

/// A server picks AES only on a processor that has it.
fn best_cipher(world: &mut World) -> u8 {
    let best = Raw::handshake(world, stranger(9, 9), u8::MAX).cipher;
    #[cfg(target_arch = "x86_64")]
    assert_eq!(best == AES, is_x86_feature_detected!("aes") && is_x86_feature_detected!("pclmulqdq"));
    best
}

#[test]
fn later_keys_follow_the_packet_number_and_late_packets_still_open() {
    let mut world = World::new(1);
    let mut raw = Raw::join(&mut world, stranger(1, 1));
    for first_of_epoch in [64, 1 << 22, 2 << 22, 3 << 22] {
        raw.next = first_of_epoch - 1;
        let late = raw.seal(&[PING]);
        raw.send(&mut world, &[PING]);
        assert_eq!(world.exchange(raw.address, &late).len(), 1, "it is acknowledged");
    }
    assert_eq!(world.server.net().drops().total(), 0);
}

#[test]
fn packet_numbers_go_on_beyond_the_bits_in_the_header() {
    let mut world = World::new(1);
    let mut raw = Raw::join(&mut world, stranger(1, 1));
    raw.write(&mut world, 0, &verbatim("Ordered"));
    for epoch in 0..=1025 {
        raw.next = (epoch << 22) + 64;
        raw.send(&mut world, &[PING]);
    }
    raw.write(&mut world, 1, b"\x00wrapped");
    assert_eq!(world.game().got(Kind::Ordered), [b"wrapped"]);
    assert_eq!(world.server.net().drops().total(), 0);
}

#[test]
fn the_server_declares_a_type_and_then_calls_it_by_index() {
    let mut world = World::new(1);
    let mut raw = Raw::join(&mut world, stranger(1, 1));
    let player = world.server.net().players()[1];
    Kind::UnorderedOn7.to_client(world.server.net(), player, b"sure").unwrap();
    Kind::Unreliable.to_client(world.server.net(), player, b"maybe").unwrap();
    raw.send(&mut world, &[]);
    let declared = ["UnorderedOn7", "Unreliable"].map(verbatim);
    assert_eq!(raw.messages(0)[1..], declared);
    assert_eq!(raw.messages(16), [b"\x00sure"]);
    assert_eq!(raw.unreliable, [b"\x02maybe"]);
}

#[test]
fn fragments_are_put_together_in_any_order() {
    let mut world = World::new(1);
    let mut raw = Raw::join(&mut world, stranger(1, 1));
    raw.write(&mut world, 0, &verbatim("Unreliable"));
    let whole = [vec![0, 0], message(&[vec![0], noise(1, 2500)].concat())].concat();
    let parts = (0..).zip(whole.chunks(1000));
    let packets: Vec<_> =
        parts.map(|(back, part)| raw.seal(&fragment(back, whole.len() as u64, back * 1000, part))).collect();
    for index in [2, 0, 1] {
        world.exchange(raw.address, &packets[index]);
    }
    assert_eq!(world.game().got(Kind::Unreliable), [noise(1, 2500)]);
}

#[test]
fn unordered_calls_overtake_a_gap_once_however_their_frames_are_cut() {
    let calls: Vec<_> = (0..12).map(|number| noise(number, 20)).collect();
    let bytes: Vec<u8> = calls.iter().flat_map(|call| [&[0, 0, 21, 0], &call[..]].concat()).collect();
    let frame = |start: usize, end: usize| {
        let mark = Some(start.next_multiple_of(24)).filter(|&mark| mark < end);
        marked_stream(2, start as u64, mark.map_or(0, |mark| (mark - start + 1) as u16), &bytes[start..end])
    };
    for seed in 0..100 {
        let (mut world, mut random) = (World::new(seed), fastrand::Rng::with_seed(seed));
        let mut raw = Raw::join(&mut world, stranger(1, 1));
        raw.write(&mut world, 0, &verbatim("Unordered"));
        raw.send(&mut world, &frame(24, 48));
        assert_eq!(world.game().got(Kind::Unordered), [&calls[1]]);
        for _ in 0..30 {
            let start = random.usize(1..bytes.len());
            raw.send(&mut world, &frame(start, (start + random.usize(..50)).min(bytes.len())));
        }
        raw.send(&mut world, &frame(0, bytes.len()));
        let (mut got, mut sent) = (world.game().got(Kind::Unordered), calls.clone());
        got.sort();
        sent.sort();
        assert!(raw.closed.is_none() && got == sent, "seed {seed}: closed for {:?}", raw.closed);
    }
}
