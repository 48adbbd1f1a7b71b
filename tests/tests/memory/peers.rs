//! What a peer can make a server hold.

use netcore::{DropReason, Limits};
use netcore_tests::{ms, secs, unthrottled};

use crate::game::Kind;
use crate::meter::{KIB, MIB, Meter};
use crate::raw::*;
use crate::world::{World, stranger};

/// The caps for one client, as docs/limits.md states them.
const PENDING_CAP: isize = 256 * KIB;
pub const BOOKKEEPING_CAP: isize = MIB;
const DECLARATIONS_CAP: isize = 2 * MIB;
const LANE_CAP: isize = 4 * MIB;

#[test]
fn nothing_is_kept_for_an_address_without_a_cookie() {
    let (meter, mut world, hello) = (Meter::new(), World::new(1), Greeting::new(AES).hello);
    world.exchange(stranger(1, 1), &hello);
    let before = meter.live();
    for port in 0..5000 {
        assert_eq!(world.exchange(stranger(port as u8, port), &hello).len(), 1);
    }
    // Less than two bytes each, which leaves room for the test runner's own.
    assert!(meter.live() - before < 8 * KIB, "{}", meter.live() - before);
    world.assert_player_noticed_nothing();
}

#[test]
fn nothing_is_allocated_on_a_claim() {
    let (meter, mut world) = (Meter::new(), World::new(1));
    let mut raw = Raw::join(&mut world, stranger(1, 1));
    raw.write(&mut world, 0, &declaration("Tree", &["children:[Tree]"], None));
    let before = meter.ever();
    for lane in 2..=16 {
        raw.write_bytes(&mut world, lane, &var(1 << 20));
        raw.send(&mut world, &stream(lane, 1 << 20, b"x"));
        raw.send(&mut world, &fragment(0, 16_384, 16_383, b"x"));
    }
    raw.write(&mut world, 1, &[0, 252, 0xff, 0xff, 0xff, 0x0f]);
    raw.write(&mut world, 1, &[&[0][..], &[251, 100, 0].repeat(30)].concat());
    assert_eq!((world.drops(DropReason::BadArguments), raw.closed), (2, None));
    assert!(meter.ever() - before < 256 * KIB, "{}", meter.ever() - before);
    world.assert_player_noticed_nothing();
}

#[test]
fn tiny_fragments_with_gaps_stay_under_the_cap_and_are_released() {
    let (meter, mut world) = (Meter::new(), World::new(1));
    let before = meter.live();
    let mut raw = Raw::join(&mut world, stranger(1, 1));
    let mut peak = 0;
    for lane in 0..=16 {
        for packet in 0..30 {
            // On an unordered lane each piece is a whole message, which may overtake.
            let piece = |index: u64| marked_stream(lane, 100 + (packet * 100 + index) * 8, 1, &[1, 0]);
            raw.send(&mut world, &(0..100).flat_map(piece).collect::<Vec<_>>());
            peak = peak.max(meter.live() - before);
        }
    }
    for packet in 0..300 {
        let piece = |index: u64| fragment(packet % 30, 16_384, 1 + (packet % 30 * 100 + index) * 2, b"x");
        raw.send(&mut world, &(0..100).flat_map(piece).collect::<Vec<_>>());
        peak = peak.max(meter.live() - before);
    }
    assert!(raw.closed.is_none() && world.drops(DropReason::TooFragmented) > 17 * 25);
    assert!((100 * KIB..BOOKKEEPING_CAP).contains(&peak), "{peak}");
    world.assert_player_noticed_nothing();

    world.sim.run_for(secs(25));
    world.take_sent_to(raw.address);
    assert!(meter.live() - before < 32 * KIB, "{}", meter.live() - before);
}

#[test]
fn a_flood_of_packet_numbers_with_gaps_is_not_remembered() {
    let (meter, mut world) = (Meter::new(), World::new(1));
    let mut raw = Raw::join(&mut world, stranger(1, 1));
    let before = meter.live();
    for _ in 0..5000 {
        raw.next += 1;
        raw.send(&mut world, &[PING]);
    }
    assert!(meter.live() - before < 32 * KIB, "{}", meter.live() - before);
}

/// Sends `bytes` from the lane's end on, but for the first of them.
fn leave_gap(raw: &mut Raw, world: &mut World, lane: u8, bytes: &[u8], mut each: impl FnMut()) {
    let start = raw.sent[usize::from(lane)] + 1;
    for (index, part) in (0..).zip(bytes[1..].chunks(1900)) {
        raw.send(world, &marked_stream(lane, start + index * 1900, u16::from(index == 0), part));
        each();
    }
}

#[test]
fn lanes_that_are_filled_in_the_most_wasteful_way_stay_under_their_cap() {
    for (max, cap) in [(Limits::default().message_to_server, LANE_CAP), (256 << 10, 7 * MIB / 4)] {
        let (meter, mut limits) = (Meter::new(), unthrottled());
        limits.message_to_server = max;
        let mut world = World::with_limits(1, limits);
        let mut raw = Raw::join(&mut world, stranger(1, 1));
        raw.write(&mut world, 0, &declaration("Unknown", &[], None));
        // One buffer grows for a whole message, and then another for the next beyond a gap.
        let (first, second) = (message(&vec![0; max]), [vec![0], message(&vec![2; max - 100])].concat());
        for lane in [1, 2] {
            let (before, mut peak) = (meter.live(), 0);
            raw.write_bytes(&mut world, lane, &first);
            raw.write_bytes(&mut world, lane, &var(max as u64));
            leave_gap(&mut raw, &mut world, lane, &second, || peak = peak.max(meter.live() - before));
            assert!((2 * max as isize..cap).contains(&peak), "lane {lane}: {peak}");
        }
        assert_eq!((raw.closed, world.drops(DropReason::UnknownRpc)), (None, 2));
        world.assert_player_noticed_nothing();
    }
}

#[test]
fn declarations_stay_under_their_cap_and_one_too_many_closes_the_sender() {
    let (meter, mut world) = (Meter::new(), World::new(1));
    let mut raw = Raw::join(&mut world, stranger(1, 1));
    let (one, before) = (message(&declaration(&"n".repeat(108), &["x"], None)), meter.live());
    raw.write_bytes(&mut world, 0, &one.repeat(4096));
    assert!(raw.closed.is_none() && meter.live() - before < DECLARATIONS_CAP, "{}", meter.live() - before);
    raw.write_bytes(&mut world, 0, &one);
    assert_eq!(raw.closed.as_deref(), Some(VIOLATION));
    world.assert_player_noticed_nothing();
}

#[test]
fn a_client_that_has_not_logged_in_stays_under_its_cap() {
    let (meter, mut world) = (Meter::new(), World::new(1));
    let (login, before) = (vec![0; 72 << 10], meter.live());
    let mut raw = Raw::handshake(&mut world, stranger(1, 1), AES);
    raw.write_bytes(&mut world, 0, &var(login.len() as u64));
    leave_gap(&mut raw, &mut world, 0, &login, || assert!(meter.live() - before < PENDING_CAP));
    assert!(raw.closed.is_none() && meter.live() - before > 72 * KIB);
}

#[test]
fn a_stalled_server_holds_a_bounded_amount_of_unreliable_calls() {
    let (meter, mut world) = (Meter::new(), World::new(1));
    let mut raw = Raw::join(&mut world, stranger(1, 1));
    world.sim.stall(&world.server, secs(60));
    world.sim.run_for(ms(300));
    let (frame, before) = ([vec![8], with_length(&message(&[0; 1900]))].concat(), meter.live());
    for _ in 0..4000 {
        raw.send(&mut world, &frame);
        assert!(meter.live() - before < LANE_CAP, "{}", meter.live() - before);
    }
    assert!(world.drops(DropReason::Congested) > 3000);
}

#[test]
fn memory_is_given_back_after_a_large_transfer() {
    let (meter, mut world) = (Meter::new(), World::new(1));
    let before = meter.live();
    for kind in [Kind::Ordered, Kind::Unordered] {
        world.send_both_ways(kind, &vec![7; 1 << 20]);
    }
    world.sim.run_for(secs(10));
    assert_eq!((world.game().calls.len(), world.view().calls.len()), (2, 2));
    world.sim[&world.server].calls.clear();
    world.sim[&world.client].0.calls.clear();
    // What stays is each endpoint's batch of outgoing frames.
    assert!(meter.live() - before < 600 * KIB, "{}", meter.live() - before);
}

#[test]
fn clients_that_hoard_unfinished_calls_stay_under_the_cap_together() {
    let mut limits = Limits::default();
    limits.all_receive_buffers = 4 << 20;
    let (meter, mut world) = (Meter::new(), World::with_limits(1, limits));
    let (before, mut peak) = (meter.live(), 0);
    for port in 1..=16 {
        let mut raw = Raw::join(&mut world, stranger(1, port));
        raw.write_bytes(&mut world, 1, &[var(1 << 20), vec![0; 1_000_000]].concat());
        peak = peak.max(meter.live() - before);
    }
    assert!((3 * MIB..5 * MIB).contains(&peak), "{peak}");
    assert!(world.game().disconnects.len() >= 12);
    assert!(
        world.game().disconnects.iter().all(|reason| *reason == netcore::DisconnectReason::ProtocolViolation)
    );
    world.assert_player_noticed_nothing();
}
