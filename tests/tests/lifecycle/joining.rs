//! The way in, and the ways that an attempt is given up or made again.

use netcore::prelude::*;
use netcore::sim::Simulator;
use netcore::{Conditions, Error};
use netcore_tests::{ms, secs};
use serde::{Deserialize, Serialize};

use crate::games::*;
use crate::rig::*;

#[test]
fn callbacks_come_in_order_with_login_and_approval_data() {
    in_every_seat(|rig| {
        let game = Game::judging(|approval| {
            let name: &str = approval.login()?;
            approval.approve_with(&format!("hello {name}"))
        })
        .on("initialized", |net, _| net.rpc(Target::AllBuffered, &Note(1)).unwrap())
        .on("connected", |net, player| net.rpc(player.unwrap(), &Note(2)).unwrap());
        let (server, client) =
            rig.pair_with(Server::builder(), game, Client::builder().login("ada"), View::default());
        server.trace.assert_is(&SERVED[..2], &[]);
        rig.until_seen(&client, "note: 2");

        server.trace.assert_is(&SERVED, &[]);
        client.trace.assert_is(
            &["pre_start", "connected: hello ada", "secured", "buffered 1"],
            &["note: 1", "note: 2"],
        );
        assert_eq!(server.players(), [client.player_id().unwrap()]);
    });
}

#[test]
fn games_with_no_callbacks_of_their_own_connect() {
    let mut sim = Simulator::new(1);
    let server = sim.add_server(Server::builder(), ()).unwrap();
    let (_, player) = netcore_tests::join(&mut sim, &server, Client::builder(), ());
    assert!(server.net().is_connected(player));
    assert_eq!(server.net().local_addr().to_string(), "127.0.0.1:7100");
}

#[test]
fn changes_made_before_the_network_starts_take_effect() {
    struct Meddler(u32);
    impl ServerCallbacks for Meddler {
        fn on_pre_start_network(&mut self, _: Role, config: &mut ServerConfig) {
            (config.listen, config.password) = (vec!["10.9.9.9:4000".into()], "secret".into());
        }

        fn on_player_approval(&mut self, _: &ServerNet, approval: &mut Approval) -> Result<(), Denial> {
            self.0 = approval.login()?;
            Ok(())
        }
    }
    impl ClientCallbacks for Meddler {
        fn on_pre_start_network(&mut self, _: Role, config: &mut ClientConfig) {
            self.0 += 1;
            config.password = "secret".into();
            config.set_login(&self.0);
        }
    }
    let mut rig = Rig::simulated(1);
    let server = rig.sim.add_server(Server::builder().listen(ANY_PORT), Meddler(0)).unwrap();
    let client = rig.sim.add_client(Client::builder(), "10.9.9.9:4000", Meddler(0)).unwrap();
    for attempt in 1..=2 {
        rig.until(|| client.net().is_connected());
        assert_eq!(rig.sim[&server].0, attempt);
        client.net().reconnect();
    }
    assert_eq!(rig.outcome(Client::builder(), server.net()), "failed: wrong password");
}

#[test]
fn reliable_calls_made_while_connecting_arrive_after_the_connected_callback() {
    #[derive(Rpc, Serialize, Deserialize)]
    #[rpc(unreliable)]
    struct Fleeting;

    in_every_seat(|rig| {
        let (server, client) = rig.pair(Game::default(), View::default());
        client.rpc(&Fleeting).unwrap();
        (0..3).for_each(|number| client.rpc(&Note(number)).unwrap());
        rig.until_seen(&server, "note 1: 2");
        server.trace.assert_is(&SERVED, &["note 1: 0", "note 1: 1", "note 1: 2"]);
    });
}

#[test]
fn cancelling_at_any_moment_of_a_join_ends_it_in_one_callback() {
    let mut outcomes = std::collections::BTreeSet::new();
    for moment in (0..100).step_by(5) {
        let mut rig = Rig::simulated(moment);
        let (server, client) = rig.pair(Game::default(), View::default());
        rig.sim.set_conditions(client.node(), Conditions::new().latency(ms(10)));
        rig.pass(ms(moment));
        let was_connected = client.is_connected();
        client.disconnect();
        rig.pass(secs(90));
        if was_connected {
            client.trace.assert_is(&JOINED, &["disconnected: left"]);
        } else {
            client.trace.assert_is(&["pre_start"], &["failed: cancelled"]);
        }
        let reached_server = server.trace.has("approval");
        if reached_server {
            server.trace.assert_is(&SERVED, &["disconnected 1: left"]);
        }
        outcomes.insert((reached_server, was_connected));
    }
    assert_eq!(Vec::from_iter(outcomes), [(false, false), (true, false), (true, true)]);
}

#[test]
fn cancelling_during_the_handshake_fails_the_attempt() {
    in_every_seat(|rig| {
        let (server, client) = rig.pair(Game::default(), View::default());
        client.disconnect();
        rig.until_seen(&client, "failed");
        rig.pass(ms(50));
        client.trace.assert_is(&["pre_start"], &["failed: cancelled"]);
        server.trace.assert_is(&SERVED[..2], &[]);
        assert!(matches!(client.rpc(&Note(0)), Err(Error::NotConnected)));
    });
}

#[test]
fn reconnecting_leaves_and_joins_as_a_player_with_a_new_id() {
    in_every_seat(|rig| {
        let (server, client) = rig.playing();
        for id in 2..=4 {
            client.reconnect();
            client.rpc(&Note(7)).unwrap();
            rig.until(|| server.trace.has(&format!("note {id}")) && client.trace.last() == IN);
            assert_eq!(client.player_id().unwrap().get(), id);
        }
        client.trace.assert_is(&[&JOINED[..], &["disconnected: left"]].concat().repeat(3), &JOINED);
        assert_eq!(
            server.trace.all()[5..10],
            ["disconnected 1: left", "approval 2", "connected 2", "secured 2", "note 2: 7"]
        );
        assert_eq!(server.player_count(), 1);
    });
}

#[test]
fn each_of_several_reconnects_in_one_frame_gets_its_callback() {
    in_every_seat(|rig| {
        let (_server, client) = rig.playing();
        client.reconnect();
        client.reconnect();
        rig.until(|| client.trace.starting("buffered").len() == 2);
        let between = ["disconnected: left", "pre_start", "failed: cancelled"];
        client.trace.assert_is(&[&JOINED[..], &between].concat(), &JOINED);
    });
}

#[test]
fn connecting_elsewhere_leaves_the_first_server() {
    on_every_wire(|rig| {
        let (first, client) = rig.playing();
        let second = rig.serve(Server::builder(), Game::default());
        assert!(matches!(client.connect("nonsense"), Err(Error::Address { .. })));
        assert!(client.is_connected());
        client.connect(second.join_string()).unwrap();
        rig.until_seen(&second, "secured");
        first.trace.assert_is(&SERVED, &["disconnected 1: left"]);
        second.trace.assert_is(&SERVED, &[]);
    });
}

fn broadcasting(game: Game) -> Game {
    let mut next = 0;
    game.on("tick", move |net, _| {
        net.rpc(Target::All, &Note(next)).unwrap();
        next += 1;
    })
}

#[track_caller]
fn assert_notes_follow_the_join_without_a_gap(client: &ClientPeer) -> u32 {
    let trace = client.trace.all();
    assert_eq!(trace[..4], JOINED);
    let numbers: Vec<u32> = trace[4..].iter().map(|line| line["note: ".len()..].parse().unwrap()).collect();
    assert!(numbers.windows(2).all(|pair| pair[1] == pair[0] + 1), "{numbers:?}");
    numbers[0]
}

#[test]
fn a_client_awaiting_approval_gets_and_can_call_nothing() {
    in_every_seat(|rig| {
        let (game, tickets) = Game::waiting();
        let (server, client) = rig.pair(broadcasting(game), View::default());
        client.rpc(&Note(9)).unwrap();
        rig.until_seen(&server, "approval");
        let ticket = tickets.take().remove(0);
        server.rpc(ticket.player(), &Note(9999)).unwrap();
        rig.pass(if rig.wire == Wire::Simulated { secs(5) } else { ms(200) });
        server.trace.assert_is(&SERVED[..3], &[]);
        client.trace.assert_is(&["pre_start"], &[]);

        ticket.approve();
        rig.until(|| client.trace.len() > 8 && server.trace.has("note"));
        server.trace.assert_is(&SERVED, &["note 1: 9"]);
        assert!(assert_notes_follow_the_join_without_a_gap(&client) > 0);
    });
}

#[test]
fn a_client_whose_acceptance_is_lost_joins_amid_broadcasts() {
    side_by_side([ms(1), secs(5)], |outage| {
        on_every_wire(|rig| {
            let (ticks, accepted) = (Log::default(), Log::default());
            let (counted, noted, first) = (ticks.clone(), accepted.clone(), accepted.clone());
            let game = broadcasting(Game::default())
                .on("tick", move |_, _| counted.push(()))
                .on("connected", move |_, _| noted.push(ticks.len() as u32));
            let (server, client) = rig.pair(game, View::default());
            rig.filter(move |_| accepted.len() == 0);
            client.rpc(&Note(9)).unwrap();
            rig.until_seen(&server, "connected");
            rig.pass(outage);
            server.trace.assert_is(&SERVED, &[]);
            client.trace.assert_is(&["pre_start"], &[]);

            rig.filter(|_| true);
            rig.until(|| client.trace.len() > 30 && server.trace.has("note"));
            server.trace.assert_is(&SERVED, &["note 1: 9"]);
            assert_eq!([assert_notes_follow_the_join_without_a_gap(&client)], first.all()[..]);
        })
    });
}

#[test]
fn each_attempt_is_told_its_address_and_a_join_strings_key_outranks_the_pins() {
    #[derive(Default)]
    struct Traveller(Vec<String>);

    impl ClientCallbacks for Traveller {
        fn on_pre_start_network(&mut self, _: Role, config: &mut ClientConfig) {
            self.0.push(config.address().into());
        }

        fn on_failed_to_connect(&mut self, _: &ClientNet, reason: ConnectFailure) {
            self.0.push(matches!(reason, ConnectFailure::ServerKeyMismatch(_)).to_string());
        }
    }

    let mut rig = Rig::simulated(1);
    let [home, other] = [(); 2].map(|()| rig.serve(Server::builder(), Game::default()));
    let (config, address) = (Client::builder().pin_key(home.public_key()), home.local_addr().to_string());
    let client = rig.sim.add_client(config, &address, Traveller::default()).unwrap();
    rig.until(|| client.net().is_connected());
    client.net().connect(format!("{address}#{}", other.public_key())).unwrap();
    rig.pass(ms(1000));
    assert_eq!(rig.sim[&client].0, [&address, &address, "true"]);
}

#[test]
fn a_hosts_own_player_is_told_that_it_cannot_go_elsewhere() {
    let host = Server::builder().listen(ANY_PORT).host(Client::builder(), &mut (), &mut ()).unwrap();
    assert!(host.client().connect("127.0.0.1:7100").unwrap_err().to_string().contains("start a Client"));
}
