//! Bad input costs a frame or its sender's connection, and never disturbs another client.

use std::net::UdpSocket;

use netcore::prelude::*;
use netcore::{DisconnectReason::ProtocolViolation, DropReason};
use netcore_examples::classic;

use crate::rig::{Polled, Rig};
use crate::wire::Kind::{Commands, Own, Packs};
use crate::wire::{KINDS, short_pack};

#[test]
fn a_bad_length_or_half_a_frame_closes_after_what_came_before() {
    for kind in KINDS {
        let mut rig = Rig::new(kind);
        let ((other, _), text) = (rig.join(kind), kind.text("before"));
        let bad = kind.bad_lengths().into_iter().map(|bytes| ([bytes, kind.text("after")].concat(), false));
        let cut = [1, 4, text.len() - 1].map(|len| (text[..len].to_vec(), true));
        for (count, (bytes, finishes)) in (1..).zip(bad.chain(cut)) {
            let (peer, player) = rig.join(kind);
            let guest = rig.open(&bytes);
            rig.send(&peer, &[&text[..], &bytes].concat());
            [&peer, &guest].iter().filter(|_| finishes).for_each(|peer| peer.finish());
            rig.expect_last(&peer, &text);
            rig.expect_last(&guest, &[]);
            rig.expect_departure(player, ProtocolViolation);
            rig.echo(kind, &other);
            assert_eq!(rig.drops(DropReason::Malformed), 2 * count);
        }
        assert!(!rig.game.heard.contains(&"after".into()));
    }
}

#[test]
fn a_login_is_answered_though_a_bad_length_follows_it() {
    for kind in KINDS {
        let mut rig = Rig::new(kind);
        let peer = rig.open(&[kind.login("ada"), kind.bad_lengths().remove(0)].concat());
        rig.expect_last(&peer, &kind.welcome("ada"));
        rig.expect_departure(rig.game.joined[0], ProtocolViolation);
    }
}

#[test]
fn a_bad_body_or_an_unknown_type_costs_only_that_frame() {
    let text = |rest: &[u8]| Packs.frame(5, &[&[0x97, 0xa1, b'a', 0, 0xc0, 0], rest].concat());
    let mut overrun = Packs.text("abc");
    overrun[4] -= 1;
    let bad_packs = vec![
        Packs.frame(5, &[0x80]),
        Packs.frame(5, &[0x93, 0xc0, 0, 0xc0]),
        text(&[5, 0xc3, 0xc0]),
        text(&[5, 0, 0xa1, 0xff]),
        text(&[5, 0xce, 0x80, 0, 0, 0, 0xc0]),
        text(&[6, 0, 0xc0]),
        overrun,
    ];
    for (kind, frames) in [
        (Commands, vec![Commands.frame(101, &[0x22, 5, b'a']), Commands.frame(101, &[0x22, 1, 0xff])]),
        (Packs, bad_packs),
        (Own, vec![Own.frame(-7, &[9, 0, 0, 0]), Own.frame(-7, &[])]),
    ] {
        let mut rig = Rig::new(kind);
        let (peer, _) = rig.join(kind);
        // More kinds of unknown type than a server remembers.
        let unknown = (20..90).flat_map(|number| kind.frame(number, b"?"));
        rig.send(&peer, &frames.concat().into_iter().chain(unknown).collect::<Vec<_>>());
        rig.echo(kind, &peer);
        assert_eq!(rig.drops(DropReason::BadArguments), frames.len() as u64, "{kind:?}");
        assert_eq!((rig.drops(DropReason::UnknownRpc), rig.game.errors), (70, 70 + frames.len()));
        assert_eq!(rig.game.heard, ["still here"]);
    }
}

#[test]
fn packs_are_read_leniently_and_written_strictly() {
    let mut rig = Rig::new(Packs);
    let (peer, _) = rig.join(Packs);
    let (mut no_length, mut dirty) = (Packs.text("abc"), Packs.text("abc"));
    no_length[4] = 0;
    dirty[100..].fill(0xc1);
    let wide = [0x98, 0xc4, 3, b'a', b'b', b'c', 0xcd, 0, 0, 0xc0, 0xd2, 0, 0, 0, 0, 0xcc, 5, 0, 0xc0, 0xc3];
    for pack in [no_length, dirty, Packs.frame(5, &wide)] {
        rig.send(&peer, &pack);
        rig.expect(&peer, &Packs.text("abc"));
    }
    let guest = rig.open(&[short_pack(3, 1), Packs.frame(3, &[0x94, 0, 1, 4, 0]), short_pack(3, 2)].concat());
    rig.expect(&guest, &[short_pack(1003, 1), short_pack(1003, 2)].concat());
}

fn noise(rng: &mut fastrand::Rng, longest: usize) -> Vec<u8> {
    (0..rng.usize(..=longest)).map(|_| rng.u8(..)).collect()
}

#[test]
fn random_streams_disturb_nobody() {
    let mut rng = fastrand::Rng::with_seed(4);
    for kind in KINDS {
        let mut rig = Rig::new(kind);
        let (other, _) = rig.join(kind);
        for _ in 0..60 {
            let mut bytes = Vec::new();
            for _ in 0..30 {
                let number = kind.numbers()[rng.usize(..2)];
                let mut frame = match rng.u8(..4) {
                    0 => kind.login("ada"),
                    1 => kind.text("some text"),
                    _ => kind.frame(number, &noise(&mut rng, 40)),
                };
                if rng.u8(..8) == 0 {
                    let at = rng.usize(..frame.len().min(24));
                    frame[at] = rng.u8(..);
                }
                bytes.extend(frame);
            }
            let peer = rig.open(&[bytes, noise(&mut rng, 2000)].concat());
            peer.finish();
            rig.read(&peer, usize::MAX);
            rig.echo(kind, &other);
        }
        assert!(rig.game.joined.len() > 30 && rig.game.errors > 30, "the noise must reach the handlers");
        assert_eq!(rig.net().player_count(), 1);
        assert!(!rig.game.reasons().contains(&DisconnectReason::ServerError));
    }
}

#[test]
fn random_datagrams_disturb_nobody() {
    let (mut rng, mut rig) = (fastrand::Rng::with_seed(5), Rig::with(Server::builder(), classic::dialect()));
    let sockets = [(); 8].map(|()| UdpSocket::bind(crate::rig::LOOPBACK).unwrap());
    sockets[0].send_to(b"\0ada", rig.address()).unwrap();
    rig.until(|rig| !rig.game.joined.is_empty());
    for round in 1..=100 {
        for _ in 0..30 {
            let datagram = [vec![rng.u8(..7)], noise(&mut rng, 20)].concat();
            sockets[rng.usize(1..8)].send_to(&datagram[rng.usize(..2)..], rig.address()).unwrap();
        }
        sockets[0].send_to(&[&[3][..], &[0; 13]].concat(), rig.address()).unwrap();
        let ada = rig.game.joined[0];
        rig.until(|rig| rig.game.updates.iter().filter(|(from, _)| *from == ada).count() == round);
    }
    assert!(rig.game.errors > 100, "the noise must reach the handlers");
}
