//! The limits on what waits and for how long, just below and just above.

use std::time::Duration;

use netcore::dialect::Dialect;
use netcore::prelude::*;
use netcore::{DropReason, Error, Rate};
use netcore_tests::{ms, secs};

use crate::datagrams::Arena;
use crate::own::{Hashed, Knock, Note};
use crate::rig::{Polled, Rig, limits};
use crate::wire::Kind::{Own, Packs};
use crate::wire::{pack_text, short_pack};

const ADA: &str = "192.168.0.7:4000";
const KIB_64: usize = 64 << 10;
/// What a waiting message counts besides its body.
const EXTRA: usize = 8;

/// Sixteen texts that count as `total` bytes while they wait.
fn texts(total: usize) -> impl Iterator<Item = String> {
    // A note's body has four bytes of length.
    (0..16).map(move |index| "x".repeat((total + index) / 16 - 4 - EXTRA))
}

#[test]
fn datagrams_are_dropped_at_64_kib_unread() {
    for (unread, dropped) in [(KIB_64 - 1, 0), (KIB_64, 1)] {
        let mut arena = Arena::new(Dialect::over_udp::<Knock>(Hashed));
        // Nothing is read while a login awaits its verdict.
        arena.send(ADA, &Own.login("later"));
        texts(unread).chain(["more".into()]).for_each(|text| drop(arena.send(ADA, &Own.text(&text))));
        arena.game().tickets.remove(0).approve();
        arena.wait(10);
        assert_eq!(arena.server.net().drops().get(DropReason::Congested), dropped);
        assert_eq!(arena.game().heard.len() as u64, 17 - dropped);
    }
}

#[test]
fn a_stream_waits_at_64_kib_unread() {
    for (unread, taken) in [(KIB_64 - 1, 1), (KIB_64, 0)] {
        // Each player has two calls, and what it sends after them stays unread.
        let limits = limits(|limits| limits.inbound_calls = Rate::new(1, secs(3600), 2));
        let mut rig = Rig::with(Server::builder().limits(limits), Own.dialect());
        let [(peer, player), (other, _)] = [(); 2].map(|()| rig.join(Own));
        (0..2).for_each(|_| rig.echo(Own, &peer));
        let received = |rig: &Rig| rig.net().stats(player).unwrap().packets_received;
        let full = received(&rig) + 16;
        texts(unread).for_each(|text| rig.send(&peer, &Own.text(&text)));
        rig.until(|rig| received(rig) == full);

        rig.send(&peer, &Own.text("more"));
        // By the end of these the server has read whatever it was going to.
        (0..2).for_each(|_| rig.echo(Own, &other));
        assert_eq!(received(&rig), full + taken);
    }
}

#[test]
fn a_guest_is_not_heard_above_64_kib_unsent() {
    for (unsent, is_heard) in [(KIB_64, true), (KIB_64 + 1, false)] {
        let mut arena = Arena::new(Own.dialect());
        arena.send(ADA, &Own.text("first"));
        let guest = arena.game().guests[0].0;
        // One poll finds both the queue and the guest's message, and sends only at its end.
        arena.sim.set_frame_time(&arena.server, secs(1));
        arena.wait(1500);
        texts(unsent)
            .for_each(|text| arena.server.net().send_to_guest(guest, &Note { text: &text }).unwrap());
        arena.send(ADA, &Own.text("second"));
        assert_eq!(arena.wait(1000).len(), 16);
        assert_eq!(arena.game().guests.len() == 2, is_heard);
        arena.wait(1000);
        assert_eq!(arena.game().guests.len(), 2);
    }
}

#[test]
fn a_guests_queue_ends_at_send_queue() {
    let limits = limits(|limits| (limits.send_queue, limits.message_to_client) = (2 << 20, 1 << 20));
    let mut rig = Rig::with(Server::builder().limits(limits), Own.dialect());
    let _peer = rig.open(&Own.text("hi"));
    rig.until(|rig| !rig.game.guests.is_empty());
    let send =
        |body: usize| rig.net().send_to_guest(rig.game.guests[0].0, &Note { text: &"x".repeat(body - 4) });
    (1..(2 << 20) / 4096).for_each(|_| send(4096 - EXTRA).unwrap());
    // The newest message counts as its body alone.
    assert!(matches!([4097, 4096].map(send), [Err(Error::QueueFull), Ok(())]));
}

#[test]
fn a_client_that_has_finished_sending_is_answered_for_half_of_linger() {
    for (wait, answers) in [(990, 1), (1000, 0)] {
        let mut arena = Arena::new(Packs.dialect());
        arena.send(ADA, &short_pack(3, 1));
        // An empty datagram ends a simulated stream.
        arena.send(ADA, &[]);
        arena.wait(wait);
        let guest = arena.game().guests[0].0;
        arena.server.net().send_to_guest(guest, &pack_text("late")).unwrap();
        assert_eq!(arena.wait(1).len(), answers);
    }
}

const LINGER: Duration = ms(200);

/// Stops a server whose player neither reads nor closes. Only real streams can be full or half
/// closed, so this is on the real clock, which is read around each poll: a slow machine cannot fail it.
#[track_caller]
fn assert_stopping_takes(expected: Duration, queued: usize) {
    let mut rig = Rig::with(Server::builder().limits(limits(|limits| limits.linger = LINGER)), Own.dialect());
    let ((_peer, player), text) = (rig.join(Own), "x".repeat(4096));
    (0..queued / text.len()).for_each(|_| Own.send(rig.net(), player, &text).unwrap());
    rig.poll();

    let earliest = rig.net().time() + expected;
    rig.net().disconnect();
    (0..2).for_each(|_| rig.poll());
    let (latest, mut late_polls) = (rig.net().time() + expected, 0);
    while rig.server.is_running() {
        late_polls += usize::from(rig.net().time() > latest);
        assert!(late_polls <= 2, "it waits too long");
        rig.poll();
    }
    assert!(rig.net().time() >= earliest, "it gave up early");
}

#[test]
fn a_closing_stream_has_five_lingers_for_its_queue_and_one_for_its_peer() {
    // More than the sockets hold.
    assert_stopping_takes(5 * LINGER, 12 << 20);
    assert_stopping_takes(LINGER, 0);
}
