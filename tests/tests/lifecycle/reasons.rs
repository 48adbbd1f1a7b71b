//! The reasons that no other file provokes, and what becomes of a peer's text.

use std::io;

use netcore::prelude::*;
use netcore::transport::MemoryTransport;
use netcore::{Error, Limits};
use netcore_tests::{ms, secs};
use serde::{Deserialize, Serialize};

use crate::games::*;
use crate::rig::*;

#[derive(Rpc, Serialize, Deserialize)]
struct Bulk<'a>(&'a str);

#[test]
fn a_server_that_does_not_answer_times_out_at_the_connect_timeout() {
    let mut rig = Rig::simulated(1);
    let client = rig.try_join(Client::builder(), "10.9.9.9:7100");
    client.trace.assert_is(
        &["pre_start"],
        &["failed: timed out: the server does not answer; check its address and that it is running"],
    );
    assert!((secs(10)..secs(10) + ms(1)).contains(&rig.sim.now().since_start()));
}

#[test]
fn a_server_that_dies_during_approval_times_out() {
    let (mut rig, (game, _tickets)) = (Rig::simulated(1), Game::waiting());
    let (server, client) = rig.pair(game, View::default());
    rig.until_seen(&server, "approval");
    rig.kill(&server);
    rig.pass(secs(21));
    assert_eq!(client.trace.all(), ["pre_start".into(), format!("failed: {}", ConnectFailure::Timeout)]);
}

#[test]
fn an_address_that_cannot_be_sent_to_is_unreachable() {
    let client = Rig::new(Wire::Memory).try_join(Client::builder(), "127.0.0.1:7100");
    client
        .trace
        .assert_is(&["pre_start"], &["failed: the server's address is unreachable: host unreachable"]);

    let config = Client::builder().transport(|_| Err::<MemoryTransport, _>(io::Error::other("no route")));
    let client = Rig::simulated(1).try_join(config, "127.0.0.1:7100");
    client.trace.assert_is(&["pre_start"], &["failed: the server's address is unreachable: no route"]);
}

#[test]
fn a_bad_configuration_is_an_error_at_first_and_a_failure_later() {
    struct Bloater(u32, Option<ConnectFailure>);
    impl ClientCallbacks for Bloater {
        fn on_pre_start_network(&mut self, _: Role, config: &mut ClientConfig) {
            config.set_login(&"x".repeat(70_000 * self.0 as usize));
            self.0 += 1;
        }

        fn on_failed_to_connect(&mut self, _: &ClientNet, reason: ConnectFailure) {
            self.1 = Some(reason);
        }
    }
    let mut sim = Rig::simulated(1).sim;
    let error = sim.add_client(Client::builder(), "localhost:1", Bloater(1, None)).err().unwrap();
    assert!(matches!(error, Error::TooLarge { .. }));
    let client = sim.add_client(Client::builder(), "localhost:1", Bloater(0, None)).unwrap();
    client.net().reconnect();
    sim.run_for(secs(1));
    assert_eq!(sim[&client].1, Some(ConnectFailure::BadConfig(error.to_string())));
    assert_eq!(sim[&client].1.as_ref().unwrap().to_string(), error.to_string());
}

#[test]
fn a_host_whose_own_player_cannot_start_stops_its_server() {
    let (mut game, player) = (Game::default(), Client::builder().login(&"x".repeat(70_000)));
    let started = Server::builder().listen(ANY_PORT).host(player, &mut game, &mut ());
    assert!(matches!(started, Err(Error::TooLarge { .. })));
    game.trace.assert_is(&SERVED[..2], &["uninitialized"]);
}

#[test]
fn greetings_over_the_other_sides_limit_fail_the_attempt() {
    let mut small = Limits::default();
    small.login_data = 10;
    let (mut rig, text) = (Rig::simulated(1), "x".repeat(20_000));
    let server = rig.serve(Server::builder().limits(small.clone()), Game::default());
    for login in [&text[..10], &text] {
        assert_eq!(rig.outcome(Client::builder().login(login), &server), "failed: bad login data");
    }
    let server = rig.serve(Server::builder(), Game::judging(move |approval| approval.approve_with(&text)));
    assert_eq!(rig.outcome(Client::builder().limits(small), &server), "failed: protocol violation");
}

#[track_caller]
fn assert_both_are_told(rig: &mut Rig, (server, client): (ServerPeer, ClientPeer), reason: &str) {
    rig.until(|| server.trace.has("disconnected") && client.trace.has("disconnected"));
    assert_eq!(server.trace.last(), format!("disconnected 1: {reason}"));
    assert_eq!(client.trace.last(), format!("disconnected: {reason}"));
}

#[test]
fn a_call_over_the_servers_limit_is_a_protocol_violation() {
    in_every_seat(|rig| {
        let mut limits = Limits::default();
        limits.message_to_server = 100;
        let pair = rig.pair_with(
            Server::builder().limits(limits),
            Game::default(),
            Client::builder(),
            View::default(),
        );
        pair.1.rpc(&Bulk(&"x".repeat(200))).unwrap();
        assert_both_are_told(rig, pair, "protocol violation");
    });
}

#[test]
fn a_client_whose_queue_overflows_is_too_slow() {
    in_every_seat(|rig| {
        let mut limits = Limits::default();
        (limits.send_queue, limits.message_to_client, limits.message_to_server) = (100_000, 10_000, 10_000);
        let pair = rig.pair_with(
            Server::builder().limits(limits),
            Game::default(),
            Client::builder(),
            View::default(),
        );
        rig.until_seen(&pair.1, IN);
        (0..20).for_each(|_| pair.0.rpc(Target::All, &Bulk(&"x".repeat(9000))).unwrap());
        assert_both_are_told(rig, pair, "too slow to keep up");
    });
}

#[test]
fn a_panic_in_a_handler_is_a_server_error() {
    in_every_seat(|rig| {
        let pair = rig.pair(Game::default().on("note", |_, _| panic!("private")), View::default());
        pair.1.rpc(&Note(0)).unwrap();
        assert_both_are_told(rig, pair, "the server failed to handle a call");
    });
}

#[test]
fn a_peers_text_is_shown_escaped_and_cut_at_a_character_within_512_bytes() {
    let mut smallest = Limits::default();
    smallest.udp_payload = 640;
    for (text, shown) in [
        ("a\nb\u{1b}[2J\u{202e}é".into(), r"a\nb\u{1b}[2J\u{202e}é".into()),
        ("x".repeat(513), "x".repeat(512)),
        ("€".repeat(1000), "€".repeat(170)),
    ] {
        let (mut rig, denial) = (Rig::simulated(1), Denial::because(&text));
        let config = || Server::builder().limits(smallest.clone());
        let server = rig.serve(config(), Game::judging(move |_| Err(denial.clone())));
        assert_eq!(rig.outcome(Client::builder(), &server), format!("failed: denied: {shown}"));

        let pair = rig.pair_with(config(), Game::default(), Client::builder(), View::default());
        rig.until_seen(&pair.1, IN);
        pair.0.close_connection(pair.0.players()[0], text);
        assert_both_are_told(&mut rig, pair, &format!("kicked: {shown}"));
    }
}
