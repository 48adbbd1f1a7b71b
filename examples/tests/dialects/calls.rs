//! What a dialect carries, and what becomes of the rest.

use netcore::codec::Protobuf;
use netcore::prelude::*;
use netcore::{DropReason, Error};

use crate::game::{NativeOnly, Secret};
use crate::rig::{Caller, LOOPBACK, Polled, Rig};
use crate::wire::Kind::{Commands, Packs};
use crate::wire::{KINDS, command_text, field, pack_text};

#[derive(Rpc, prost::Message)]
#[rpc(id = 201, codec = Protobuf, reply = u32)]
pub struct Question {}

#[derive(Rpc, prost::Message)]
#[rpc(id = 32768, codec = Protobuf)]
struct TooHigh {}

#[derive(Rpc, prost::Message)]
#[rpc(id = 202, codec = Protobuf, unreliable)]
struct Fleeting {}

#[track_caller]
pub fn assert_not_carried<T: std::fmt::Debug>(result: netcore::Result<T>, cause: &str) {
    let error = result.unwrap_err();
    assert!(matches!(error, Error::NotCarried { .. }) && error.to_string().contains(cause), "{error}");
}

/// Native clients, commands and packs.
fn mixed_rig() -> (Rig, Caller) {
    let config = Server::builder().listen(LOOPBACK).listen_dialect(Commands.dialect(), LOOPBACK);
    let mut rig = Rig::with(config, Packs.dialect());
    let mut native = Caller::new(Client::builder(), rig.net().join_string());
    rig.until_seen(&mut native, |view| view.secured);
    (rig, native)
}

#[test]
fn the_longest_body_travels_and_a_longer_one_writes_nothing() {
    for kind in KINDS {
        let mut rig = Rig::new(kind);
        let ((peer, player), longest) = (rig.join(kind), "x".repeat(kind.longest_text()));
        assert_not_carried(kind.send(rig.net(), player, &format!("{longest}x")), "too large");
        rig.send(&peer, &kind.text(&longest));
        rig.expect(&peer, &kind.text(&longest));
    }
}

#[test]
fn what_is_not_carried_is_an_error_when_sent_to_that_player() {
    let mut rig = Rig::new(Commands);
    let ((peer, player), net) = (rig.join(Commands), rig.net());
    assert_not_carried(net.rpc(player, &NativeOnly), "NativeOnly");
    assert_not_carried(net.rpc(player, &pack_text("")), "codec");
    assert_not_carried(net.rpc(player, &TooHigh {}), "does not fit");
    assert_not_carried(net.rpc(player, &Secret::default()), "secure");
    assert_not_carried(net.request(player, &Question {}), "requests");
    assert!(matches!(net.redirect(player, net.join_string()), Err(Error::Redirect(_))));
    assert!(net.can_send::<Fleeting>(player));
    assert!(!net.can_send::<Secret>(player) && !net.can_send::<NativeOnly>(player));
    net.rpc(player, &Fleeting {}).unwrap();
    rig.expect(&peer, &[0, 4, 0, 202]);
    assert_eq!(rig.drops(DropReason::NotCarried), 0);
}

#[test]
fn a_broadcast_skips_and_counts_those_who_cannot_take_it() {
    let (mut rig, mut native) = mixed_rig();
    let [(commands, first), (packs, second)] = [rig.join_at(0, Commands), rig.join_at(1, Packs)];
    let long = "x".repeat(2000);
    Commands.send(rig.net(), Target::All, "command").unwrap();
    rig.net().rpc(Target::All, &Secret { text: "secret".into() }).unwrap();
    Packs.send(rig.net(), Target::All, &long).unwrap();
    Packs.send(rig.net(), Target::Players(&rig.net().players()), "pack").unwrap();

    rig.until_seen(&mut native, |view| view.heard.len() == 4);
    assert_eq!(native.view.heard, ["command", "secret", &long, "pack"]);
    for (kind, peer, player, text) in [(Commands, commands, first, "command"), (Packs, packs, second, "pack")]
    {
        rig.expect(&peer, &kind.text(text));
        rig.echo(kind, &peer);
        assert_eq!(rig.net().stats(player).unwrap().drops.get(DropReason::NotCarried), 3);
    }
    assert_eq!(rig.drops(DropReason::NotCarried), 6);
}

#[test]
fn a_secure_type_is_taken_only_from_a_native_client() {
    let (mut rig, mut native) = mixed_rig();
    let secret = Commands.frame(200, &field(4, "plaintext"));
    let peer = rig.open(&[secret.clone(), Commands.login("ada"), secret].concat());
    rig.expect(&peer, &Commands.welcome("ada"));
    rig.echo(Commands, &peer);
    assert_eq!((rig.game.guests.len(), rig.drops(DropReason::UnknownRpc)), (1, 1));

    native.net().rpc(&Secret { text: "sealed".into() }).unwrap();
    native.net().rpc(&command_text("same handler")).unwrap();
    rig.until_seen(&mut native, |view| !view.heard.is_empty());
    assert_eq!(rig.game.heard, ["still here", "sealed", "same handler"]);
}

#[test]
fn each_dialect_has_its_own_numbers_and_they_may_be_negative() {
    let (mut rig, _native) = mixed_rig();
    let [(commands, _), (packs, _)] = [rig.join_at(0, Commands), rig.join_at(1, Packs)];
    let five = Commands.frame(5, &field(4, "a"));
    for (peer, frame) in [(&commands, five), (&packs, Packs.text("pack")), (&commands, vec![0, 4, 0x80, 0])] {
        rig.send(peer, &frame);
        rig.expect(peer, &frame);
    }
    // A command's number and body mean nothing in a pack.
    rig.send(&packs, &Packs.frame(101, &field(4, "smuggled")));
    rig.echo(Packs, &packs);
    assert_eq!(rig.game.heard, ["five", "pack", "lowest", "still here"]);
}

#[test]
fn buffered_calls_follow_the_answer_and_a_groups_follow_joining_it() {
    const ROOM: GroupId = GroupId(3);
    for kind in KINDS {
        let mut rig = Rig::new(kind);
        kind.send(rig.net(), Target::AllBuffered, "first").unwrap();
        rig.net().rpc(Target::AllBuffered, &NativeOnly).unwrap();
        kind.send(rig.net(), Target::GroupBuffered(ROOM), "room").unwrap();
        let (peer, ticket) = (rig.open(&[kind.login("later"), kind.text("own")].concat()), rig.ticket());
        kind.send(rig.net(), Target::AllBuffered, "second").unwrap();
        kind.send(rig.net(), Target::All, "missed").unwrap();
        let player = ticket.player();
        ticket.approve();
        rig.expect(&peer, &kind.welcome("later"));
        rig.expect(&peer, &["first", "second", "own"].map(|text| kind.text(text)).concat());

        kind.send(rig.net(), Target::All, "before").unwrap();
        rig.net().join_group(player, ROOM);
        kind.send(rig.net(), Target::Group(ROOM), "live").unwrap();
        rig.expect(&peer, &["before", "room", "live"].map(|text| kind.text(text)).concat());
        assert_eq!(rig.drops(DropReason::NotCarried), 1);
    }
}
