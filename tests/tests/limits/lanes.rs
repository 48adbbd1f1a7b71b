//! What a connection keeps of data that is unread or incomplete.

use netcore::sim::Node;
use netcore::{Client, ClientNet, DropReason};
use netcore_tests::{ms, secs};

use crate::game::{Kind, View};
use crate::raw::*;
use crate::raw_server::{Impostor, opening};
use crate::world::{World, stranger};
use crate::{KIB, MIB, capped, edge};

/// A time mark, with which unreliable and overtaking data starts.
const MARK: [u8; 2] = [0, 0];
/// A call of the first type declared, with no arguments.
const CALL: [u8; 2] = [1, 0];

fn joined(declared: &str) -> (World, Raw) {
    let mut world = World::new(1);
    let mut raw = Raw::join(&mut world, stranger(1, 1));
    raw.write(&mut world, 0, &verbatim(declared));
    (world, raw)
}

/// Where the lane of [`served`] goes on.
const USED: u64 = 9 * 1002;

/// A client whose lane 2 has had nine calls, and so has its whole window.
fn served() -> (World, Impostor, Node<ClientNet, View>) {
    let (mut world, address) = (World::new(1), stranger(1, 1));
    let config = Client::builder().allow_unverified_server();
    let client = world.sim.add_client(config, address, View::default()).unwrap();
    let to = world.sim.address(&client).unwrap();
    let mut server = Impostor::welcome(&mut world, address, to);
    opening("Unordered").iter().for_each(|(lane, body)| server.write(&mut world, *lane, body));
    (0..9).for_each(|_| server.write(&mut world, 2, &[0; 1000]));
    assert_eq!(std::mem::take(&mut world.sim[&client].0.calls).len(), 9);
    (world, server, client)
}

#[test]
fn a_server_takes_256_kib_ahead_on_a_lane_and_64_on_the_control_lane() {
    capped(16, || {
        for (lane, window) in [(1, 256 * KIB as u64), (0, 64 * KIB as u64)] {
            edge(0, 1, |excess| {
                let (mut world, mut raw) = joined("Ordered");
                // Credit comes as the lane is read.
                while raw.credit[usize::from(lane)] == 65_536 {
                    let body = if lane == 0 { declaration("n", &["x"; 200], None) } else { vec![0; 1000] };
                    raw.write(&mut world, lane, &body);
                }
                let (credit, sent) = (raw.credit[usize::from(lane)], raw.sent[usize::from(lane)]);
                assert!((window - 1100..=window).contains(&(credit - sent)), "{}", credit - sent);
                raw.send(&mut world, &stream(lane, credit - 1 + excess, b"x"));
                raw.closed.as_deref() != Some(VIOLATION)
            });
        }
    });
}

#[test]
fn a_client_takes_4_mib_ahead_on_a_lane() {
    capped(48, || {
        edge(4 * MIB - 8 * KIB, 4 * MIB, |total| {
            let mut world = World::new(1);
            let (net, player) = (world.server.net().clone(), world.player);
            // A lane gets its whole window once it has been used a little.
            Kind::OrderedOn3.to_client(&net, player, &[0; 16 * KIB]).unwrap();
            world.sim.run_for(secs(1));
            world.sim.stall(&world.client, secs(60));
            (0..total / (8 * KIB))
                .for_each(|_| Kind::OrderedOn3.to_client(&net, player, &[0; 8 * KIB]).unwrap());
            world.sim.run_for(secs(10));
            net.stats(player).unwrap().backlog == 0
        });
    });
}

#[test]
fn a_server_keeps_256_gaps_in_a_lane() {
    capped(16, || {
        edge(256, 257, |gaps| {
            let (mut world, mut raw) = joined("Ordered");
            (0..gaps).for_each(|gap| raw.send(&mut world, &stream(1, 1 + 2 * gap, b"x")));
            world.drops(DropReason::TooFragmented) == 0
        });
    });
}

#[test]
fn a_client_keeps_2048_gaps_in_a_lane() {
    capped(16, || {
        edge(2048, 2049, |gaps| {
            let (mut world, mut server, client) = served();
            (0..gaps).for_each(|gap| server.send(&mut world, stream(2, USED + 1 + 2 * gap, b"x")));
            client.net().stats().drops.get(DropReason::TooFragmented) == 0
        });
    });
}

#[test]
fn a_packet_may_come_after_256_gaps_in_the_numbers() {
    capped(16, || {
        edge(255, 257, |gaps| {
            let (mut world, mut raw) = joined("Ordered");
            let late = raw.seal(&[PING]);
            for _ in 0..gaps {
                raw.send(&mut world, &[PING]);
                raw.next += 1;
            }
            world.exchange(raw.address, &late);
            world.drops(DropReason::Replayed) == 0
        });
    });
}

#[test]
fn a_gap_is_overtaken_by_1024_unordered_calls() {
    capped(16, || {
        let (mut world, mut raw) = joined("Unordered");
        let calls = [&MARK[..], &CALL.repeat(1025)].concat();
        raw.send(&mut world, &marked_stream(2, 2, 1, &calls[..1000]));
        raw.send(&mut world, &stream(2, 1002, &calls[1000..]));
        assert_eq!(world.game().calls.len(), 1024);
        raw.send(&mut world, &stream(2, 0, &MARK));
        assert_eq!(world.game().calls.len(), 1025);
    });
}

/// At a client, since a server's whole window is no larger.
#[test]
fn a_gap_is_overtaken_by_256_kib_of_unread_calls_and_by_no_larger_call() {
    capped(16, || {
        let all_overtake = |count, len| {
            let (mut world, mut server, client) = served();
            let calls = [&MARK[..], &message(&vec![0; len]).repeat(count)].concat();
            world.sim.stall(&client, secs(1));
            for (offset, part) in (USED + 2..).step_by(1000).zip(calls.chunks(1000)) {
                server.send(&mut world, marked_stream(2, offset, (offset == USED + 2).into(), part));
            }
            world.sim.run_for(secs(1));
            let ahead = world.sim[&client].0.calls.len();
            server.send(&mut world, stream(2, USED, &MARK));
            assert_eq!(world.sim[&client].0.calls.len(), count);
            ahead == count
        };
        edge(256, 257, |count| all_overtake(count, KIB));
        edge(256 * KIB, 256 * KIB + 1, |len| all_overtake(1, len));
    });
}

#[test]
fn eight_unreliable_calls_are_put_together_at_once_with_64_gaps_each() {
    capped(16, || {
        let whole = [&MARK[..], &message(&[0; 200])].concat();
        let piece = |back, range: std::ops::Range<usize>| {
            fragment(back, whole.len() as u64, range.start as u64, &whole[range])
        };
        edge(8, 9, |calls| {
            let (mut world, mut raw) = joined("Unreliable");
            (0..calls).for_each(|_| raw.send(&mut world, &piece(0, 0..10)));
            raw.send(&mut world, &piece(calls, 10..whole.len()));
            world.game().calls.len() == 1
        });
        edge(64, 65, |gaps| {
            let (mut world, mut raw) = joined("Unreliable");
            let bytes = |first| {
                Vec::from_iter((0..gaps).flat_map(|gap| piece(0, 2 * gap + first..2 * gap + first + 1)))
            };
            raw.send(&mut world, &[bytes(1), bytes(0), piece(0, 2 * gaps..whole.len())].concat());
            world.game().calls.len() == 1
        });
    });
}

#[test]
fn a_mib_of_unreliable_calls_waits_to_be_read() {
    capped(16, || {
        // Each packet counts as 64 bytes more.
        let frame = [vec![8], with_length(&[&MARK[..], &message(&[0; 956])].concat())].concat();
        edge(1024, 1026, |packets| {
            let (mut world, mut raw) = joined("Unreliable");
            world.sim.stall(&world.server, secs(60));
            world.sim.run_for(ms(300));
            (0..packets).for_each(|_| raw.send(&mut world, &frame));
            world.sim.run_for(ms(100));
            world.drops(DropReason::Congested) == 0
        });
    });
}
