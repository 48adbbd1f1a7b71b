//! What is checked before the game is asked, and what the client checks of the server.

use netcore::prelude::*;
use netcore::{Conditions, Limits, ServerKey};
use netcore_tests::{ms, secs};
use serde::{Deserialize, Serialize};

use crate::games::*;
use crate::rig::*;

const FULL: &str = "failed: the server is full";
const BANNED: &str = "failed: banned from this server";
const WRONG: &str = "failed: wrong password";

#[test]
fn only_the_right_password_reaches_approval() {
    on_every_wire(|rig| {
        let server = rig.serve(Server::builder().password("sésame"), Game::default());
        for wrong in ["", "sesame", "sésame ", "sésame\0"] {
            assert_eq!(rig.outcome(Client::builder().password(wrong), &server), WRONG);
        }
        assert_eq!(rig.outcome(Client::builder().password("sésame"), &server), IN);
        server.trace.assert_is(&SERVED, &[]);

        let open = rig.serve(Server::builder(), Game::default());
        assert_eq!(rig.outcome(Client::builder().password("needless"), &open), IN);
    });
}

#[test]
fn an_address_that_guesses_passwords_must_wait_while_others_join() {
    let mut rig = Rig::simulated(1);
    let server = rig.serve(Server::builder().password("right"), Game::default());
    let mut port = 0;
    let mut guess = |rig: &mut Rig, password| {
        port += 1;
        rig.next_address = Some(([10, 7, 7, 7], port).into());
        rig.outcome(Client::builder().password(password), &server)
    };
    for _ in 0..30 {
        assert_eq!(guess(&mut rig, "wrong"), WRONG);
    }
    assert_eq!(guess(&mut rig, "right"), "failed: too many attempts to log in; try again in a minute");
    assert_eq!(rig.outcome(Client::builder().password("right"), &server), IN);
    rig.pass(secs(60));
    assert_eq!(guess(&mut rig, "right"), IN);
}

#[test]
fn a_ban_kicks_and_refuses_until_it_is_lifted() {
    on_every_wire(|rig| {
        let (server, client) = rig.playing();
        let address = server.address(server.players()[0]).unwrap().ip();
        server.ban(address);
        rig.until_seen(&client, "disconnected: kicked: banned");
        client.reconnect();
        rig.until_seen(&client, BANNED);
        server.trace.assert_is(&SERVED, &["disconnected 1: kicked: banned"]);
        server.unban(address);
        client.reconnect();
        rig.until_seen(&server, "connected 2");
    });
}

#[test]
fn a_ban_covers_an_ipv6_network_and_both_spellings_of_ipv4() {
    let mut rig = Rig::simulated(1);
    let config =
        Server::builder().ban("fd00:0:0:1::5".parse().unwrap()).ban("::ffff:10.1.1.1".parse().unwrap());
    let server = rig.serve(config, Game::default());
    for (from, outcome) in
        [("[fd00:0:0:1::9]:1", BANNED), ("[fd00:0:0:2::5]:1", IN), ("10.1.1.1:1", BANNED), ("10.1.1.2:1", IN)]
    {
        rig.next_address = from.parse().ok();
        assert_eq!(rig.outcome(Client::builder(), &server), outcome, "{from}");
    }
}

#[test]
fn a_full_server_refuses_before_approval_until_someone_leaves() {
    in_every_seat(|rig| {
        let (server, first) = rig.pair_with(
            Server::builder().max_players(2),
            Game::default(),
            Client::builder(),
            View::default(),
        );
        rig.until_seen(&first, IN);
        let second = rig.join(&server);
        assert_eq!(rig.outcome(Client::builder(), &server), FULL);
        assert_eq!(server.trace.starting("approval").len(), 2);
        second.disconnect();
        rig.until_seen(&server, "disconnected");
        assert_eq!(rig.outcome(Client::builder(), &server), IN);
    });
}

#[test]
fn a_full_server_says_so_in_three_round_trips() {
    let mut rig = Rig::simulated(1);
    let server = rig.serve(Server::builder().max_players(0), Game::default());
    rig.sim.set_conditions(server.node(), Conditions::new().latency(ms(20)));
    assert_eq!(rig.outcome(Client::builder(), &server), FULL);
    assert!(rig.sim.now().since_start() < ms(3 * 40 + 5));
}

#[test]
fn approvals_that_waited_never_overfill_the_server() {
    on_every_wire(|rig| {
        let (game, tickets) = Game::waiting();
        let server = rig.serve(Server::builder().max_players(2), game);
        let clients = [(); 5].map(|()| rig.connect(Client::builder(), server.join_string(), View::default()));
        rig.until(|| tickets.len() == 5);
        tickets.take().into_iter().for_each(Ticket::approve);
        let count = |outcome| clients.iter().filter(|client| client.trace.last() == outcome).count();
        rig.until(|| count(IN) + count(FULL) == 5);
        assert_eq!((count(IN), server.trace.starting("connected").len()), (2, 2));
    });
}

#[test]
fn a_server_with_too_many_pending_connections_is_full_until_one_is_decided() {
    let (mut rig, (game, tickets), mut limits) = (Rig::simulated(1), Game::waiting(), Limits::default());
    limits.pending_connections = 1;
    let (server, _first) =
        rig.pair_with(Server::builder().limits(limits), game, Client::builder(), View::default());
    rig.until_seen(&server, "approval");
    assert_eq!(rig.outcome(Client::builder(), &server), FULL);
    tickets.take().remove(0).approve();
    rig.connect(Client::builder(), server.join_string(), View::default());
    rig.until_seen(&server, "approval 2");
}

#[test]
fn a_host_keeps_a_place_for_its_own_player_and_spares_it_the_checks() {
    on_every_wire(|rig| {
        let config = Server::builder().max_players(2).password("secret").game_versions(3..=3);
        let (server, own) = rig.host(
            config,
            Game::default(),
            Client::builder(),
            View::default().on("connected", ClientNet::disconnect),
        );
        rig.until_seen(&own, "disconnected");
        let remote = || Client::builder().password("secret").game_version(3);
        assert_eq!(rig.outcome(remote(), &server), IN);
        assert_eq!(rig.outcome(remote(), &server), FULL);
        assert!(!server.is_local(server.players()[0]));

        server.ban([127, 0, 0, 1].into());
        own.reconnect();
        rig.until_seen(&server, "connected 3");
        assert!(server.is_local(*server.players().last().unwrap()));
    });
}

#[test]
fn a_range_of_game_versions_joins() {
    on_every_wire(|rig| {
        let server = rig.serve(Server::builder().game_versions(3..=5), Game::default());
        for version in 2..=6 {
            let refusal = format!(
                "failed: incompatible game version: the server accepts 3 to 5 and this client is {version}"
            );
            let outcome = rig.outcome(Client::builder().game_version(version), &server);
            assert_eq!(outcome, if (3..=5).contains(&version) { IN } else { &refusal });
        }
        let versions: Vec<_> =
            server.players().into_iter().filter_map(|player| server.game_version(player)).collect();
        assert_eq!(versions, [3, 4, 5]);
    });
}

#[test]
fn another_wire_version_has_its_own_error() {
    on_every_wire(|rig| {
        // The client's hello claims version 2, and the refusal claims version 9.
        rig.filter(|packet| {
            match packet[0] {
                1 => packet[8] = 2,
                4 => packet[18] = 9,
                _ => {}
            }
            true
        });
        let server = rig.serve(Server::builder(), Game::default());
        let refusal = "failed: incompatible wire version: the server speaks 9 and this client 1";
        assert_eq!(rig.outcome(Client::builder(), &server), refusal);
        rig.filter(|_| true);
        assert_eq!(rig.outcome(Client::builder(), &server), IN);
        server.trace.assert_is(&SERVED, &[]);
    });
}

#[test]
fn a_build_with_other_calls_in_another_order_joins_and_plays() {
    #[derive(Rpc, Serialize, Deserialize)]
    struct Novelty;

    #[derive(Rpc, Serialize, Deserialize)]
    struct Rarity;

    // Each side meets the types in another order, and lacks some of the other's.
    in_every_seat(|rig| {
        let (server, client) = rig.playing();
        client.rpc(&Novelty).unwrap();
        client.rpc(&Note(1)).unwrap();
        server.rpc(Target::All, &Note(2)).unwrap();
        server.rpc(Target::All, &Rarity).unwrap();
        server.rpc(Target::All, &Novelty).unwrap();
        server.rpc(Target::All, &Note(3)).unwrap();
        rig.until(|| server.trace.has("note") && client.trace.has("note: 3"));
        server.trace.assert_is(&SERVED, &["error 1", "note 1: 1"]);
        client.trace.assert_is(&JOINED, &["note: 2", "error", "error", "note: 3"]);
    });
}

#[test]
fn a_server_must_hold_one_of_the_pinned_keys() {
    on_every_wire(|rig| {
        let server = rig.serve(Server::builder(), Game::default());
        let (address, key, other) =
            (server.local_addr(), server.public_key(), ServerKey::from_secret([9; 32]).public());
        let mismatch =
            format!("failed: server key mismatch: the server's key is {key}, which is not the pinned one");
        assert_eq!(rig.try_join(Client::builder().pin_key(other), address).trace.last(), mismatch);
        assert_eq!(rig.try_join(Client::builder(), format!("{address}#{other}")).trace.last(), mismatch);
        server.trace.assert_is(&SERVED[..2], &[]);

        for (config, verified) in
            [(Client::builder().pin_key(other).pin_key(key), true), (Client::builder(), false)]
        {
            let view = View::default();
            let security = view.security.clone();
            let client = rig.connect(config, address, view);
            rig.until_seen(&client, "secured");
            assert_eq!((security.all()[0].verified, security.all()[0].server_key), (verified, key));
        }
    });
}

#[test]
fn a_server_beyond_the_local_network_needs_a_key_or_explicit_consent() {
    let local =
        ["10.1.2.3:1", "172.16.0.1:1", "192.168.1.1:1", "169.254.0.1:1", "127.0.0.9:1", "[fd00::1]:1"];
    let public = ["203.0.113.5:1", "172.32.0.1:1", "100.64.0.1:1", "[2001:db8::1]:1"];
    for address in local.into_iter().chain(public) {
        let mut rig = Rig::simulated(1);
        rig.next_address = address.parse().ok();
        let (server, sent) = (rig.serve(Server::builder(), Game::default()), Log::default());
        let seen = sent.clone();
        rig.sim.intercept(move |_| {
            seen.push(());
            true
        });
        let outcome = rig.try_join(Client::builder(), address).trace.last();
        if public.contains(&address) {
            assert_eq!(
                outcome,
                "failed: unverified server: join with its key, as host:port#key, or call allow_unverified_server"
            );
            assert_eq!(sent.len(), 0);
        } else {
            assert_eq!(outcome, IN);
        }
        assert_eq!(rig.outcome(Client::builder(), &server), IN);
        assert_eq!(rig.try_join(Client::builder().allow_unverified_server(), address).trace.last(), IN);
    }
}
