//! Every way out ends in one callback on each side, after what was sent before it.

use netcore::prelude::*;
use netcore::{Conditions, Limits};
use netcore_tests::{awful_network, ms, secs};

use crate::games::*;
use crate::rig::*;

fn impatient_pair(rig: &mut Rig) -> (ServerPeer, ClientPeer) {
    let (config, player) = (Server::builder().limits(impatient()), Client::builder().limits(impatient()));
    let (server, client) = rig.pair_with(config, Game::default(), player, View::default());
    rig.until_seen(&client, "buffered");
    (server, client)
}

#[test]
fn each_ending_is_reported_once_and_nothing_follows() {
    in_every_seat(|rig| {
        let [leaving, kicked, stopped, both, both_stopping] = [(); 5].map(|()| impatient_pair(rig));
        let kick = |server: &ServerNet| server.close_connection(server.players()[0], (7, "cheat"));
        leaving.1.disconnect();
        kick(&kicked.0);
        stopped.0.disconnect();
        kick(&both.0);
        both.1.disconnect();
        both_stopping.0.disconnect();
        both_stopping.1.disconnect();
        rig.pass(TIMEOUT * 3);

        let (kick, stop) = ("kicked: cheat (code 7)", "the server shut down");
        for ((server, client), told, heard, last) in [
            (leaving, "left", "left", None),
            (kicked, kick, kick, None),
            (stopped, stop, stop, Some("uninitialized")),
            (both, kick, "left", None),
            (both_stopping, stop, "left", Some("uninitialized")),
        ] {
            let told = format!("disconnected 1: {told}");
            server.trace.assert_is(&SERVED, &Vec::from_iter([&*told].into_iter().chain(last)));
            client.trace.assert_is(&JOINED, &[&format!("disconnected: {heard}")]);
            assert!(!client.is_connected() && server.players().is_empty());
        }
    });
}

#[test]
fn a_lost_link_is_reported_once_even_if_it_comes_back() {
    on_every_wire(|rig| {
        let (server, client) = impatient_pair(rig);
        rig.set_cut(&client, true);
        rig.until(|| server.trace.has("disconnected") && client.trace.has("disconnected"));
        rig.set_cut(&client, false);
        rig.pass(TIMEOUT * 3);
        server.trace.assert_is(&SERVED, &["disconnected 1: connection lost"]);
        client.trace.assert_is(&JOINED, &["disconnected: connection lost"]);
    });
}

#[test]
fn a_client_that_ended_unheard_leaves_no_ghost_on_the_server() {
    on_every_wire(|rig| {
        let (mut hasty, mut patient) = (impatient(), impatient());
        (hasty.linger, patient.idle_timeout, patient.keep_alive) = (ms(50), TIMEOUT * 2, ms(100));
        let pairs = ["left", "connection lost"].map(|reason| {
            let (config, player) =
                (Server::builder().limits(patient.clone()), Client::builder().limits(hasty.clone()));
            let (server, client) = rig.pair_with(config, Game::default(), player, View::default());
            rig.until_seen(&client, IN);
            rig.set_cut(&client, true);
            if reason == "left" {
                client.disconnect();
            }
            rig.until_seen(&client, &format!("disconnected: {reason}"));
            rig.set_cut(&client, false);
            (server, client)
        });
        for (server, _client) in pairs {
            rig.until_seen(&server, "disconnected 1: connection lost");
        }
    });
}

#[test]
fn closing_twice_keeps_the_first_reason() {
    in_every_seat(|rig| {
        let (server, client) = rig.playing();
        let player = server.players()[0];
        server.close_connection(player, "first");
        server.close_connection(player, "second");
        server.rpc(player, &Note(0)).unwrap();
        server.disconnect();
        server.disconnect();
        rig.until(|| server.trace.has("uninitialized") && client.trace.has("disconnected"));
        server.trace.assert_is(&SERVED, &["disconnected 1: kicked: first", "uninitialized"]);
        client.trace.assert_is(&JOINED, &["disconnected: kicked: first"]);
    });
}

#[test]
fn a_stopping_server_sees_every_player_off_and_turns_applicants_away() {
    on_every_wire(|rig| {
        let (game, tickets) = Game::waiting();
        let server = rig.serve(Server::builder(), game);
        let clients = [1, 2, 3].map(|count| {
            let client = rig.connect(Client::builder(), server.join_string(), View::default());
            rig.until(|| tickets.len() == count);
            client
        });
        let mut tickets = tickets.take();
        tickets.drain(..2).for_each(Ticket::approve);
        rig.until_seen(&server, "secured 2");
        server.trace.take();
        server.disconnect();
        tickets.remove(0).approve();
        rig.until(|| {
            server.trace.has("uninitialized")
                && clients.iter().all(|client| client.trace.has("failed") || client.trace.has("disconnected"))
        });

        let gone = ["disconnected 1: the server shut down", "disconnected 2: the server shut down"];
        server.trace.assert_is(&gone, &["uninitialized"]);
        clients[0].trace.assert_is(&JOINED, &["disconnected: the server shut down"]);
        clients[2].trace.assert_is(&["pre_start"], &["failed: the server shut down"]);
    });
}

#[test]
fn a_client_that_knocks_while_the_server_lingers_is_told_that_it_shut_down() {
    let mut rig = Rig::simulated(1);
    let (server, silent) = rig.playing();
    rig.kill(&silent);
    server.disconnect();
    assert_eq!(rig.outcome(Client::builder(), &server), "failed: the server shut down");
}

fn send_and_close(rig: &mut Rig, prepare: impl Fn(&mut Rig, &ClientPeer)) {
    let pairs = [(); 3].map(|()| rig.playing());
    pairs.iter().for_each(|(_, client)| prepare(rig, client));
    let [leaving, kicking, stopping] = pairs;
    for number in 0..100 {
        leaving.1.rpc(&Note(number)).unwrap();
        kicking.0.rpc(Target::All, &Note(number)).unwrap();
        stopping.0.rpc(Target::All, &Note(number)).unwrap();
    }
    leaving.1.disconnect();
    kicking.0.close_connection(kicking.0.players()[0], "bye");
    stopping.0.disconnect();
    for (trace, skip, prefix, last) in [
        (&leaving.0.trace, SERVED.len(), "note 1", "disconnected 1: left"),
        (&kicking.1.trace, JOINED.len(), "note", "disconnected: kicked: bye"),
        (&stopping.1.trace, JOINED.len(), "note", "disconnected: the server shut down"),
    ] {
        rig.until(|| trace.has("disconnected"));
        assert_eq!(trace.all()[skip..], [notes(prefix, 100), vec![last.into()]].concat());
    }
}

#[test]
fn calls_sent_in_the_tick_of_a_close_arrive_before_it() {
    in_every_seat(|rig| send_and_close(rig, |_, _| {}));
}

#[test]
fn calls_sent_in_the_tick_of_a_close_arrive_before_it_on_an_awful_network() {
    for seed in 0..30 {
        send_and_close(&mut Rig::simulated(seed), |rig, client| {
            rig.sim.set_conditions(client.node(), awful_network())
        });
    }
}

#[test]
fn the_exact_reason_arrives_under_loss_when_the_first_closes_are_dropped() {
    for (seed, deny) in (0..60).zip([true, false].into_iter().cycle()) {
        let mut rig = Rig::simulated(seed);
        let (game, tickets) = Game::waiting();
        let (server, client) = rig.pair(game, View::default());
        rig.sim.set_conditions(client.node(), Conditions::new().latency(ms(25)).loss(0.3));
        rig.until_seen(&server, "approval");
        let ticket = tickets.take().remove(0);
        let expected = if deny {
            ticket.deny(Denial::with_code(4, "not today"));
            "failed: denied: not today (code 4)"
        } else {
            ticket.approve();
            rig.until_seen(&client, "buffered");
            server.close_connection(server.players()[0], (5, "enough"));
            "disconnected: kicked: enough (code 5)"
        };
        let (from, mut sent) = (server.local_addr(), 0);
        rig.sim.intercept(move |datagram| {
            sent += u32::from(datagram.from == from);
            datagram.from != from || sent > 3
        });
        rig.pass(secs(30));
        assert_eq!(client.trace.last(), expected, "seed {seed}");
    }
}

#[test]
fn the_exact_reason_arrives_under_loss_on_real_wires() {
    on_real_wires(|rig| {
        let ((game, tickets), mut config) = (Game::waiting(), Server::builder());
        // A busy machine must not use up the time for repeats.
        config.limits.linger = secs(30);
        let (server, kicked) = rig.pair_with(config, game, Client::builder(), View::default());
        rig.until(|| tickets.len() == 1);
        tickets.take().remove(0).approve();
        let denied = rig.connect(Client::builder(), server.join_string(), View::default());
        rig.until(|| tickets.len() == 1 && kicked.trace.has(IN));

        let (mut random, mut count) = (fastrand::Rng::with_seed(1), 0);
        rig.filter(move |_| {
            count += 1;
            count > 8 && random.f32() >= 0.3
        });
        tickets.take().remove(0).deny(Denial::with_code(4, "not today"));
        server.close_connection(server.players()[0], (5, "enough"));
        rig.until(|| denied.trace.has("failed") && kicked.trace.has("disconnected"));
        assert_eq!(denied.trace.last(), "failed: denied: not today (code 4)");
        assert_eq!(kicked.trace.last(), "disconnected: kicked: enough (code 5)");
    });
}

#[test]
fn a_close_to_a_peer_that_never_acknowledges_ends_at_the_linger_time() {
    let linger = Limits::default().linger;
    let mut rig = Rig::simulated(1);
    let [(stopping, dead), (gone, leaving)] = [(); 2].map(|()| rig.playing());
    rig.kill(&dead);
    rig.kill(&gone);
    for number in 0..10_000 {
        stopping.rpc(Target::All, &Note(number)).unwrap();
        leaving.rpc(&Note(number)).unwrap();
    }
    stopping.disconnect();
    leaving.disconnect();
    let ended = || [stopping.trace.has("uninitialized"), leaving.trace.has("disconnected: left")];
    rig.pass(linger - ms(10));
    assert_eq!(ended(), [false; 2]);
    rig.pass(ms(20));
    assert_eq!(ended(), [true; 2]);
}

#[test]
fn kicking_a_silent_player_frees_its_place_at_once_and_its_connection_after_lingering() {
    on_every_wire(|rig| {
        let server = rig.serve(Server::builder().max_players(1), Game::default());
        let silent = rig.join(&server);
        rig.set_cut(&silent, true);
        (0..1000).for_each(|number| server.rpc(Target::All, &Note(number)).unwrap());
        server.close_connection(server.players()[0], "asleep");
        assert_eq!(rig.outcome(Client::builder(), &server), IN);
        server.disconnect();
        rig.until_seen(&server, "uninitialized");
    });
}

#[test]
fn dropping_a_client_tells_the_server_after_its_calls() {
    on_every_wire(|rig| {
        let (server, client) = rig.playing();
        client.rpc(&Note(0)).unwrap();
        rig.drop_peer(&client);
        rig.until_seen(&server, "disconnected");
        server.trace.assert_is(&SERVED, &["note 1: 0", "disconnected 1: left"]);
        client.trace.assert_is(&JOINED, &[]);
    });
}

#[test]
fn dropping_a_server_or_a_host_tells_its_clients_after_its_calls() {
    in_every_seat(|rig| {
        let (server, _first) = rig.playing();
        let client = rig.join(&server);
        server.rpc(Target::All, &Note(0)).unwrap();
        rig.drop_peer(&server);
        rig.until_seen(&client, "disconnected");
        client.trace.assert_is(&JOINED, &["note: 0", "disconnected: the server shut down"]);
        assert_eq!(server.trace.last(), "secured 2");
    });
}

#[test]
fn a_drop_returns_at_once_and_its_goodbye_is_repeated_until_it_arrives() {
    on_every_wire(|rig| {
        let (server, client) = rig.playing();
        rig.set_cut(&client, true);
        rig.drop_peer(&client);
        rig.set_cut(&client, false);
        rig.until_seen(&server, "disconnected");
        server.trace.assert_is(&SERVED, &["disconnected 1: left"]);
    });
}

#[test]
fn stopping_a_game_that_always_reconnects_still_ends() {
    fn stubborn() -> View {
        let mut tries = 0;
        View::default().on("disconnected", ClientNet::reconnect).on("failed", move |net| {
            tries += 1;
            assert!(tries < 100, "stop never returns");
            net.reconnect();
        })
    }
    let (mut game, mut view) = (Game::default(), stubborn());
    let mut host = Server::builder().listen(ANY_PORT).host(Client::builder(), &mut game, &mut view).unwrap();
    netcore_tests::poll_until(|| {
        host.poll(&mut game, &mut view, ms(10)).map(|()| view.trace.has(IN)).unwrap()
    });

    let mut remote = stubborn();
    let mut client = Client::builder().connect(host.server().join_string(), &mut remote).unwrap();
    client.stop(&mut remote).unwrap();
    remote.trace.assert_is(&["pre_start"], &["failed: cancelled"]);
    client.net().reconnect();
    assert!(client.is_running(), "a stopped client can be started again");
    drop(client);

    host.stop(&mut game, &mut view).unwrap();
    game.trace.assert_is(&SERVED, &["disconnected 1: the server shut down", "uninitialized"]);
    view.trace.assert_is(&JOINED, &["disconnected: the server shut down"]);
}

#[test]
fn a_close_on_a_terrible_path_loses_nothing() {
    let terrible = Conditions::new().latency(secs(1)).loss(0.25).duplicates(0.25);
    let mut lost = [0; 4];
    for seed in 0..100 {
        let rig = &mut Rig::simulated(seed);
        let server = rig.serve(Server::builder().tick_rate(0), Game::default());
        rig.sim.set_conditions(server.node(), terrible);
        let client = rig.join(&server);
        rig.pass(secs(seed % 7));
        let count = [10, 5000][seed as usize % 2];
        let receiver = if seed % 4 < 2 {
            (0..count).for_each(|number| client.rpc(&Note(number)).unwrap());
            client.disconnect();
            &server.trace
        } else {
            (0..count).for_each(|number| server.rpc(Target::All, &Note(number)).unwrap());
            server.close_connection(client.player_id().unwrap(), "bye");
            &client.trace
        };
        rig.until(|| server.trace.has("disconnected") && client.trace.has("disconnected"));
        lost[seed as usize % 4] += usize::from(
            receiver.starting("note").len() != count as usize || receiver.last().ends_with("lost"),
        );
    }
    assert_eq!(lost, [0; 4]);
}
