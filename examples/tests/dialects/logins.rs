//! A foreign login at `on_player_approval`, and each verdict as the protocol's own reply.

use netcore::prelude::*;
use netcore::{ConnectFailure as Failure, DropReason};
use netcore_examples::commands;
use netcore_tests::ms;

use crate::game::denied;
use crate::own::{Door, Note, Thanks};
use crate::rig::{Caller, LOOPBACK, Peer, Polled, Rig, limits};
use crate::wire::{KINDS, Kind};

/// A client that has been told may try again, and one that cannot be told is hung up on.
#[track_caller]
fn expect_denial(rig: &mut Rig, kind: Kind, peer: &Peer, failure: &Failure) {
    let denial = kind.denial(failure);
    if denial.is_empty() {
        return rig.expect_last(peer, &[]);
    }
    rig.expect(peer, &denial);
    rig.send(peer, &kind.login("again"));
    rig.expect(peer, &kind.welcome("again"));
    rig.echo(kind, peer);
}

#[test]
fn an_approved_login_makes_a_player_that_is_never_secure() {
    for kind in KINDS {
        let mut rig = Rig::with(Server::builder().listen(LOOPBACK), kind.dialect());
        let (peer, player) = rig.join(kind);
        rig.echo(kind, &peer);
        assert_eq!(rig.game.logins, ["ada"]);
        assert_eq!(rig.net().address(player), peer.0.local_addr().ok());

        let mut native = Caller::new(Client::builder(), rig.net().join_string());
        rig.until_seen(&mut native, |view| view.secured);
        assert_eq!(rig.game.secured, rig.game.joined[1..]);
        assert_eq!(
            rig.game.joined.iter().map(|&id| rig.net().is_secure(id)).collect::<Vec<_>>(),
            [false, true]
        );
    }
}

#[test]
fn approval_data_is_the_reply_at_once_or_from_another_thread() {
    let (kind, mut rig) = (Kind::Commands, Rig::new(Kind::Commands));
    let peer = rig.open(&kind.login("rich"));
    rig.expect(&peer, &kind.frame(100, &[0x20, 0xac, 0x02]));

    let (peer, ticket) = (rig.open(&kind.login("later")), rig.ticket());
    let answer = commands::LoginRsp { userid: 7, ..Default::default() };
    std::thread::spawn(move || ticket.approve_with_message(&answer)).join().unwrap().unwrap();
    rig.expect(&peer, &kind.frame(100, &[0x10, 7]));
    rig.echo(kind, &peer);
}

#[test]
fn the_games_denials_are_replies_and_the_client_may_try_again() {
    for kind in KINDS {
        let mut rig = Rig::new(kind);
        for (name, failure) in [
            ("denied", denied(0, "no")),
            ("elsewhere", denied(2, "")),
            ("dropped", denied(0, "")),
            ("panic", denied(0, "")),
            ("plain login", Failure::BadLoginData),
            ("plain data", denied(0, "")),
            ("wrong answer", denied(0, "")),
        ] {
            let (before, peer) = (rig.game.joined.len(), rig.open(&kind.login(name)));
            expect_denial(&mut rig, kind, &peer, &failure);
            assert_eq!(rig.game.joined.len(), before + 1, "{kind:?} {name}");
        }
        let peer = rig.open(&kind.login("later"));
        rig.ticket().deny(Denial::because("not today"));
        expect_denial(&mut rig, kind, &peer, &denied(0, "not today"));
    }
}

#[test]
fn a_full_server_says_so_at_the_login_and_at_a_late_approval() {
    for kind in KINDS {
        let mut rig = Rig::with(Server::builder().max_players(1), kind.dialect());
        let (slow, ticket) = (rig.open(&kind.login("later")), rig.ticket());
        let (_first, player) = rig.join(kind);
        let late = rig.open(&kind.login("bob"));
        ticket.approve();
        for peer in [&slow, &late] {
            let denial = kind.denial(&Failure::ServerFull);
            if denial.is_empty() { rig.expect_last(peer, &[]) } else { rig.expect(peer, &denial) }
        }
        assert_eq!((rig.game.logins.len(), &rig.game.joined[..]), (2, &[player][..]));
        if kind != Kind::Commands {
            rig.net().close_connection(player, "");
            rig.send(&late, &kind.login("bob"));
            rig.expect(&late, &kind.welcome("bob"));
        }
    }
}

#[test]
fn a_banned_client_is_told_and_hung_up_on() {
    for kind in KINDS {
        let mut rig = Rig::new(kind);
        let (waiting, _ticket) = (rig.open(&kind.login("later")), rig.ticket());
        rig.net().ban(rig.address().ip());
        rig.expect_last(&waiting, &kind.denial(&Failure::Banned));

        let peer = rig.open(&kind.login("ada"));
        rig.expect_last(&peer, &kind.denial(&Failure::Banned));
        let peer = rig.open(&kind.text("let me in"));
        rig.expect_last(&peer, &[]);
        assert_eq!((rig.game.logins.len(), rig.game.guests.len()), (1, 0));
    }
}

#[test]
fn an_approval_that_times_out_is_a_denial_and_its_ticket_is_void() {
    for kind in KINDS {
        let config = Server::builder().limits(limits(|limits| limits.approval_timeout = ms(20)));
        let mut rig = Rig::with(config, kind.dialect());
        let (peer, ticket) = (rig.open(&kind.login("later")), rig.ticket());
        expect_denial(&mut rig, kind, &peer, &Failure::ApprovalTimeout);
        let stale = ticket.player();
        ticket.approve();
        rig.join(kind);
        assert!(!rig.game.joined.contains(&stale));
    }
}

#[test]
fn a_stopping_server_denies_those_who_wait() {
    for kind in KINDS {
        let mut rig = Rig::new(kind);
        let (peer, _ticket) = (rig.open(&kind.login("later")), rig.ticket());
        rig.net().disconnect();
        rig.expect_last(&peer, &kind.denial(&Failure::ServerShutDown));
    }
}

#[test]
fn what_follows_a_login_waits_for_the_verdict() {
    for kind in KINDS {
        let mut rig = Rig::new(kind);
        let texts = [kind.text("one"), kind.text("two")].concat();
        let peer = rig
            .open(&[kind.login("denied"), kind.text("early"), kind.login("later"), texts.clone()].concat());
        let ticket = rig.ticket();
        rig.join(kind);
        assert!(rig.game.heard.is_empty());
        ticket.approve();
        rig.expect(&peer, &[kind.denial(&denied(0, "no")), kind.welcome("later"), texts].concat());
        assert_eq!((rig.game.guests.len(), &rig.game.heard[..]), (1, &["one".into(), "two".into()][..]));
    }
}

#[test]
fn a_client_that_has_finished_sending_gets_all_its_answers() {
    for (kind, with_text) in KINDS.into_iter().flat_map(|kind| [(kind, false), (kind, true)]) {
        let (mut rig, text) = (Rig::new(kind), if with_text { kind.text("bye") } else { Vec::new() });
        let peer = rig.open(&[kind.login("later"), text.clone()].concat());
        peer.finish();
        let (ticket, _other) = (rig.ticket(), rig.join(kind));
        let player = ticket.player();
        ticket.approve();
        rig.expect_last(&peer, &[kind.welcome("later"), text].concat());
        rig.expect_departure(player, DisconnectReason::Left);
    }
}

#[test]
fn a_login_may_come_a_byte_at_a_time() {
    for kind in KINDS {
        let mut rig = Rig::new(kind);
        let (peer, login) = (rig.connect(), kind.login("ada"));
        for byte in &login {
            assert!(rig.game.logins.is_empty());
            rig.send(&peer, &[*byte]);
            rig.server.poll(&mut rig.game, ms(0)).unwrap();
        }
        rig.expect(&peer, &kind.welcome("ada"));
    }
}

#[test]
fn a_login_that_does_not_decode_costs_only_that_frame() {
    for kind in KINDS {
        let mut rig = Rig::new(kind);
        let peer = rig.open(&[kind.frame(kind.numbers()[0], &[0xc1]), kind.login("ada")].concat());
        rig.expect(&peer, &kind.welcome("ada"));
        assert_eq!((rig.drops(DropReason::BadArguments), rig.game.guests.len()), (1, 0));
    }
}

#[test]
fn an_empty_protobuf_body_is_a_login() {
    let mut rig = Rig::new(Kind::Commands);
    let peer = rig.open(&[0, 4, 0, 100]);
    rig.expect(&peer, &[0, 4, 0, 100]);
    assert_eq!(rig.game.logins, [""]);
}

#[test]
fn on_a_stream_only_what_follows_the_answer_waits_for_its_confirmation() {
    let kind = Kind::Own;
    let dialect = kind.dialect().greeting(&Note { text: "hello" });
    let mut rig =
        Rig::with(Server::builder(), dialect.confirmed_by(|door: &Door| Thanks { open: door.open }));
    let peer = rig.open(&[kind.login("ada"), kind.frame(12, &[0]), kind.text("held")].concat());
    rig.expect(&peer, &[kind.text("hello"), kind.welcome("ada")].concat());
    rig.until(|rig| !rig.game.heard.is_empty());
    assert!(rig.net().stats(rig.game.joined[0]).unwrap().backlog > 0);
    rig.send(&peer, &kind.frame(12, &[1]));
    rig.expect(&peer, &kind.text("held"));
}
