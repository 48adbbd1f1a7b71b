//! Any call is legal in any callback.

use std::collections::BTreeMap;

use netcore::prelude::*;
use netcore_tests::{awful_network, ms, secs};
use serde::{Deserialize, Serialize};

use crate::games::*;
use crate::rig::*;

/// Nobody handles it.
#[derive(Rpc, Serialize, Deserialize)]
struct Stray;

/// The first word of each line.
fn words(lines: &[String]) -> Vec<&str> {
    lines.iter().filter_map(|line| line.split([' ', ':']).next()).collect()
}

fn is_over(client: &ClientPeer) -> bool {
    client.trace.starting("pre_start").len()
        == client.trace.starting("failed").len() + client.trace.starting("disconnected").len()
}

/// Each attempt is one failure, or runs from one connected to one disconnected callback.
fn assert_client_is_well_formed(trace: &Trace) {
    let lines = trace.all();
    for attempt in words(&lines)[1..].split(|&word| word == "pre_start") {
        let well_formed = match attempt {
            ["connected", "secured", middle @ .., "disconnected"] => {
                middle.iter().all(|word| ["buffered", "note", "error"].contains(word))
            }
            other => other == ["failed"],
        };
        assert!(well_formed, "{lines:?}");
    }
}

/// Nothing but approval lies outside a player's connected and disconnected callbacks.
fn assert_server_is_well_formed(trace: &Trace) {
    let (lines, mut players) = (trace.all(), BTreeMap::<_, Vec<_>>::new());
    for line in &lines {
        if let [event, player, ..] = line.split([' ', ':']).collect::<Vec<_>>()[..] {
            players.entry(player).or_default().push(event);
        }
    }
    for events in players.values() {
        let well_formed = match &events[..] {
            ["approval", "connected", "secured", middle @ .., "disconnected"] => {
                middle.iter().all(|word| ["note", "error"].contains(word))
            }
            other => other == ["approval"],
        };
        assert!(well_formed, "{lines:?}");
    }
    assert_eq!(lines.iter().position(|line| line == "uninitialized"), Some(lines.len() - 1), "{lines:?}");
}

/// Plays a session in which every callback runs, until `acted` has an entry, and then stops the server.
fn play(rig: &mut Rig, game: Game, view: View, acted: &Log<()>, last_act: bool) {
    let game = game.on("secured", |net, player| {
        net.rpc(player.unwrap(), &Note(0)).unwrap();
        net.rpc(player.unwrap(), &Stray).unwrap();
        net.set_timer(ms(1));
        net.wake();
    });
    let leaver = View::default().on("error", ClientNet::disconnect);
    let (server, client) =
        rig.pair_with(Server::builder().tick_rate(200), game, Client::builder().limits(impatient()), view);
    let other = rig.connect(Client::builder().limits(impatient()), server.join_string(), leaver);
    for net in [&client, &other] {
        net.rpc(&Note(0)).unwrap();
        net.rpc(&Stray).unwrap();
    }
    rig.until(|| if last_act { client.trace.has("error") } else { acted.len() > 0 });
    rig.pass(ms(10));
    server.disconnect();
    rig.until(|| server.trace.has("uninitialized") && acted.len() > 0);
    rig.until(|| {
        [&client, &other]
            .into_iter()
            .inspect(|client| client.disconnect())
            .filter(|client| is_over(client))
            .count()
            == 2
    });
    assert_server_is_well_formed(&server.trace);
    for peer in [client, other] {
        assert_client_is_well_formed(&peer.trace);
        rig.drop_peer(&peer);
    }
}

#[test]
fn a_server_may_kick_broadcast_and_stop_from_every_callback() {
    let acts: [fn(&ServerNet, Option<PlayerId>); 5] = [
        |net, this| {
            this.into_iter()
                .chain(net.players().pop())
                .take(1)
                .for_each(|player| net.close_connection(player, "you"))
        },
        |net, this| {
            net.players()
                .into_iter()
                .filter(|&player| Some(player) != this)
                .for_each(|player| net.close_connection(player, "them"))
        },
        |net, _| net.rpc(Target::AllBuffered, &Note(1)).map(|()| net.flush()).unwrap(),
        |net, _| net.disconnect(),
        |net, _| net.ban([127, 0, 0, 1].into()),
    ];
    let events = [
        "initialized",
        "approval",
        "connected",
        "secured",
        "note",
        "error",
        "tick",
        "timer",
        "wake",
        "disconnected",
        "uninitialized",
    ];
    in_every_seat(|rig| {
        for (event, act) in events.into_iter().flat_map(|event| acts.map(|act| (event, act))) {
            let acted = Log::default();
            let done = acted.clone();
            // An act that panics in a handler is caught by the server, and leaves no entry.
            let game = Game::default().on(event, move |net, player| {
                act(net, player);
                done.push(());
            });
            play(rig, game, View::default(), &acted, event == "uninitialized");
        }
    });
}

#[test]
fn a_client_may_call_leave_and_reconnect_from_every_callback() {
    let acts: [fn(&ClientNet); 4] = [
        |net| {
            assert_eq!(net.rpc(&Note(1)).is_ok(), net.is_connected());
            net.flush();
        },
        ClientNet::disconnect,
        ClientNet::reconnect,
        |net| {
            net.reconnect();
            net.disconnect();
        },
    ];
    let events = ["connected", "secured", "buffered", "note", "error", "disconnected", "failed"];
    in_every_seat(|rig| {
        for (event, act) in events.into_iter().flat_map(|event| acts.map(|act| (event, act))) {
            let acted = Log::default();
            let done = acted.clone();
            let view = View::default().on(event, move |net| {
                if done.len() == 0 {
                    act(net);
                    done.push(());
                }
            });
            let game =
                Game::judging(move |_| if event == "failed" { Err(Denial::because("no")) } else { Ok(()) });
            play(rig, game, view, &acted, event == "disconnected");
        }
    });
}

#[test]
fn random_acts_on_an_awful_network_keep_every_trace_well_formed() {
    for seed in 0..40 {
        let (mut random, mut rig, (game, tickets)) =
            (fastrand::Rng::with_seed(seed), Rig::simulated(seed), Game::waiting());
        let (server, own) =
            rig.host(Server::builder().max_players(3), game, Client::builder(), View::default());
        let mut clients = vec![own];
        for _ in 0..3 {
            clients.push(rig.connect(Client::builder(), server.join_string(), View::default()));
            rig.sim.set_conditions(clients.last().unwrap().node(), awful_network());
        }
        for _ in 0..60 {
            let client = &clients[random.usize(..clients.len())];
            match random.u8(..12) {
                0 => client.disconnect(),
                1 | 2 => client.reconnect(),
                3 => client.player_id().into_iter().for_each(|player| server.close_connection(player, "out")),
                4 => rig.set_cut(client, random.bool()),
                5 => rig.sim.stall(client.node(), ms(random.u64(..3000))),
                6 => rig.sim.stall(server.node(), ms(random.u64(..3000))),
                7 => drop(tickets.take()),
                8 => server.rpc(Target::AllBuffered, &Note(0)).unwrap(),
                _ => tickets.take().into_iter().for_each(Ticket::approve),
            }
            let scale = random.choice([2, 300, 300, 300, 3000, 25_000]).unwrap();
            rig.pass(ms(random.u64(..scale)));
        }
        clients.iter().for_each(|client| rig.set_cut(client, false));
        rig.pass(secs(90));
        let mut connected = Vec::from_iter(
            clients.iter().filter(|client| client.is_connected()).filter_map(|client| client.player_id()),
        );
        connected.sort_unstable();
        assert_eq!(server.players(), connected, "seed {seed}");

        server.disconnect();
        rig.pass(secs(30));
        assert_server_is_well_formed(&server.trace);
        clients.iter().for_each(|client| assert_client_is_well_formed(&client.trace));
    }
}

#[test]
fn a_player_kicked_in_its_connected_callback_still_sees_the_whole_sequence() {
    in_every_seat(|rig| {
        let game =
            Game::default().on("connected", |net, player| net.close_connection(player.unwrap(), "oops"));
        let (server, client) = rig.pair(game, View::default());
        rig.until_seen(&client, "disconnected");
        server.trace.assert_is(&SERVED, &["disconnected 1: kicked: oops"]);
        client.trace.assert_is(&JOINED, &["disconnected: kicked: oops"]);
    });
}

#[test]
fn a_kicked_players_remaining_calls_do_not_run() {
    in_every_seat(|rig| {
        let game = Game::default().on("note", |net, player| net.close_connection(player.unwrap(), "hush"));
        let (server, client) = rig.pair(game, View::default());
        (0..10).for_each(|number| client.rpc(&Note(number)).unwrap());
        rig.until_seen(&client, "disconnected");
        server.trace.assert_is(&SERVED, &["note 1: 0", "disconnected 1: kicked: hush"]);
    });
}
