//! What is served before a login.

use netcore::Error;
use netcore::prelude::*;
use netcore_examples::packs;

use crate::game::NativeOnly;
use crate::rig::{Peer, Polled, Rig, limits};
use crate::wire::Kind::Packs;
use crate::wire::{pack_text, short_pack};

fn greeting_rig(config: ServerConfig) -> Rig {
    Rig::with(config, Packs.dialect().greeting(&packs::Connected::default()))
}

fn greeted(rig: &mut Rig) -> Peer {
    let peer = rig.connect();
    rig.expect(&peer, &short_pack(1007, 0));
    peer
}

#[track_caller]
fn ping(rig: &mut Rig, peer: &Peer) {
    rig.send(peer, &short_pack(3, 42));
    rig.expect(peer, &short_pack(1003, 42));
}

#[test]
fn the_greeting_comes_unasked_and_needs_no_answer() {
    let mut rig = greeting_rig(Server::builder());
    let peer = greeted(&mut rig);
    rig.send(&peer, &[short_pack(1007, 0), Packs.login("ada"), short_pack(1007, 0)].concat());
    rig.expect(&peer, &Packs.welcome("ada"));
    rig.echo(Packs, &peer);

    let hasty = rig.open(&Packs.login("bob"));
    rig.expect(&hasty, &[short_pack(1007, 0), Packs.welcome("bob")].concat());
}

#[test]
fn a_guest_reaches_its_own_callback_and_no_handler_or_broadcast() {
    let mut rig = Rig::new(Packs);
    let peer = rig.open(&Packs.text("early"));
    ping(&mut rig, &peer);
    Packs.send(rig.net(), Target::All, "for players").unwrap();
    ping(&mut rig, &peer);
    let guest = rig.game.guests[0].0;
    assert_eq!(rig.game.guests, [(guest, 5), (guest, 3), (guest, 3)]);
    assert_eq!((rig.game.heard.len(), rig.net().player_count()), (0, 0));
    assert_eq!(rig.net().guest_address(guest), peer.0.local_addr().ok());
    assert!(matches!(rig.net().send_to_guest(guest, &NativeOnly), Err(Error::NotCarried { .. })));
}

#[test]
fn a_late_answer_finds_a_guest_that_has_logged_in_and_never_a_stranger() {
    let mut rig = Rig::new(Packs);
    let peer = rig.connect();
    ping(&mut rig, &peer);
    let guest = rig.game.guests[0].0;
    rig.send(&peer, &Packs.login("ada"));
    rig.expect(&peer, &Packs.welcome("ada"));
    rig.net().close_guest(guest);
    rig.net().send_to_guest(guest, &pack_text("late")).unwrap();
    rig.expect(&peer, &Packs.text("late"));

    peer.finish();
    rig.expect_last(&peer, &[]);
    let (next, _) = rig.join(Packs);
    rig.net().send_to_guest(guest, &pack_text("too late")).unwrap();
    rig.echo(Packs, &next);
    assert_eq!(rig.net().guest_address(guest), None);
}

#[test]
fn a_guest_that_is_closed_or_has_finished_gets_what_was_sent() {
    let mut rig = Rig::new(Packs);
    let peer = rig.connect();
    ping(&mut rig, &peer);
    let guest = rig.game.guests[0].0;
    rig.net().send_to_guest(guest, &pack_text("bye")).unwrap();
    rig.net().close_guest(guest);
    rig.expect_last(&peer, &Packs.text("bye"));

    let peer = rig.open(&short_pack(3, 1));
    peer.finish();
    rig.expect_last(&peer, &short_pack(1003, 1));
    assert!(rig.game.left.is_empty());
}

#[test]
fn a_panic_costs_only_that_guest() {
    let mut rig = Rig::new(Packs);
    let (other, peer) = (rig.connect(), rig.open(&short_pack(3, 99)));
    rig.expect_last(&peer, &[]);
    ping(&mut rig, &other);
}

#[test]
fn the_oldest_idle_guest_makes_room_but_no_player_or_login_does() {
    let mut rig = greeting_rig(Server::builder().limits(limits(|limits| limits.pending_connections = 6)));
    let [player, waiting] = [(); 2].map(|()| greeted(&mut rig));
    rig.send(&player, &Packs.login("ada"));
    rig.expect(&player, &Packs.welcome("ada"));
    rig.send(&waiting, &Packs.login("later"));
    let ticket = rig.ticket();

    let idle = [(); 4].map(|()| greeted(&mut rig));
    rig.expect_last(&idle[0], &[]);
    idle[1..].iter().for_each(|peer| ping(&mut rig, peer));
    ticket.approve();
    rig.expect(&waiting, &Packs.welcome("later"));
    rig.echo(Packs, &player);
}
