//! Clients that send too much, or read too little.

use netcore::prelude::*;
use netcore::{DisconnectReason::*, Rate};
use netcore_tests::{secs, unthrottled};

use crate::rig::{Peer, Polled, Rig, limits};
use crate::wire::Kind::{Commands, Packs};
use crate::wire::{KINDS, short_pack};

/// Far more than the sockets' buffers hold.
const FLOOD: usize = 64 << 20;
/// What is unread when a stream is paused, and the read that brought it there.
const MOST_UNREAD: u64 = 256 << 10;

/// Repeats `frame` until the server has stopped taking it. Returns how many bytes were taken.
fn flood(rig: &mut Rig, peer: &Peer, frame: &[u8]) -> usize {
    let (bytes, mut sent, mut refusals) = (frame.repeat(256), 0, 0);
    rig.until(|_| {
        let taken = peer.offer(&bytes[sent % frame.len()..]);
        (sent, refusals) = (sent + taken, if taken == 0 { refusals + 1 } else { 0 });
        assert!(sent < FLOOD, "the server takes it all");
        refusals == 50
    });
    sent
}

#[test]
fn a_flood_is_throttled_with_nothing_lost_and_little_held() {
    const COUNT: usize = 6000;
    for kind in KINDS {
        let limits = limits(|limits| limits.inbound_calls = Rate::new(10_000, secs(1), 100));
        let mut rig = Rig::with(Server::builder().limits(limits), kind.dialect());
        rig.game.is_mute = true;
        let (peer, player) = rig.join(kind);
        let texts: Vec<_> = (0..COUNT).map(|index| format!("{index:500}")).collect();
        let bytes: Vec<_> = texts.iter().flat_map(|text| kind.text(text)).collect();
        let (start, mut sent) = (rig.net().time(), 0);
        rig.until(|rig| {
            sent += peer.offer(&bytes[sent..]);
            let (heard, stats) = (rig.game.heard.len() as u64, rig.net().stats(player).unwrap());
            assert!(heard <= 100 + (rig.net().time() - start).as_micros() as u64 / 100);
            assert!((stats.packets_received - heard) * 500 < MOST_UNREAD);
            heard == COUNT as u64
        });
        assert!(rig.game.heard == texts);
    }
}

#[test]
fn a_throttled_player_or_a_waiting_login_holds_up_only_itself() {
    for name in ["ada", "later"] {
        let limits = limits(|limits| limits.inbound_calls = Rate::new(1, secs(1), 10));
        let mut rig = Rig::with(Server::builder().limits(limits), Packs.dialect());
        let ((other, _), peer) = (rig.join(Packs), rig.open(&Packs.login(name)));
        flood(&mut rig, &peer, &Packs.text(&"x".repeat(900)));
        rig.echo(Packs, &other);
        assert!(rig.game.left.is_empty());
    }
}

#[test]
fn a_guest_is_throttled_too() {
    let (few_calls, few_bytes) = (Rate::new(1000, secs(1), 10), Rate::new(5000, secs(1), 50));
    for limits in [limits(|it| it.inbound_calls = few_calls), limits(|it| it.inbound_bytes = few_bytes)] {
        let mut rig = Rig::with(Server::builder().limits(limits), Packs.dialect());
        let (start, peer) = (rig.net().time(), rig.open(&short_pack(3, 1).repeat(200)));
        rig.expect(&peer, &short_pack(1003, 1).repeat(200));
        assert!((rig.net().time() - start).as_millis() >= 189);
    }
}

#[test]
fn a_guest_that_does_not_read_is_not_heard_until_it_does() {
    let mut rig = Rig::with(Server::builder().limits(unthrottled()), Packs.dialect());
    let peer = rig.connect();
    let pings = flood(&mut rig, &peer, &short_pack(3, 1)) / 1024;
    assert!(rig.game.guests.len() < pings);
    rig.expect(&peer, &short_pack(1003, 1).repeat(pings));
}

#[test]
fn a_player_that_stops_reading_is_closed_and_the_others_miss_nothing() {
    for kind in KINDS {
        let limits = limits(|limits| (limits.send_queue, limits.message_to_client) = (2 << 20, 1 << 20));
        let mut rig = Rig::with(Server::builder().limits(limits), kind.dialect());
        let [(_deaf, player), (other, _)] = [(); 2].map(|()| rig.join(kind));
        let (text, mut sent) = ("x".repeat(kind.longest_text()), 0);
        let count = (256 << 10) / text.len();
        while rig.game.left.is_empty() {
            (0..count).for_each(|_| kind.send(rig.net(), Target::All, &text).unwrap());
            rig.expect(&other, &kind.text(&text).repeat(count));
            sent += count * text.len();
            assert!(sent < FLOOD);
        }
        rig.expect_departure(player, TooSlow);
    }
}

#[test]
fn the_largest_holder_goes_when_all_together_hold_too_much() {
    let limits = limits(|limits| {
        (limits.all_receive_buffers, limits.inbound_calls) = (20_000, Rate::new(1, secs(3600), 2));
    });
    let mut rig = Rig::with(Server::builder().limits(limits), Commands.dialect());
    let [(peer, player), (other, _)] = [(); 2].map(|()| rig.join(Commands));
    rig.game.is_mute = true;
    rig.send(&peer, &Commands.text(&"x".repeat(1000)).repeat(35));
    rig.expect_departure(player, ProtocolViolation);
    rig.game.is_mute = false;
    rig.echo(Commands, &other);
}
