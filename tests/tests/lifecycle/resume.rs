//! A connection outlasts a network that is gone for a while.

use netcore::Limits;
use netcore::prelude::*;
use netcore_tests::{awful_network, ms, secs};

use crate::games::{Game, JOINED, Note, SERVED, View, notes};
use crate::rig::{ClientPeer, Rig, ServerPeer, on_every_wire};

fn watchful(rig: &mut Rig, limits: Limits) -> (ServerPeer, ClientPeer) {
    let (server, client) = (Server::builder().limits(limits.clone()), Client::builder().limits(limits));
    let (server, client) =
        rig.pair_with(server, Game::default().minding_silence(), client, View::default().minding_silence());
    rig.until_seen(&client, "buffered");
    (server, client)
}

fn exchange(server: &ServerPeer, client: &ClientPeer, numbers: std::ops::Range<u32>) {
    for number in numbers {
        server.rpc(Target::All, &Note(number)).unwrap();
        client.rpc(&Note(number)).unwrap();
    }
}

#[test]
fn both_sides_hear_of_an_outage_and_of_its_end_and_then_get_every_call() {
    on_every_wire(|rig| {
        let mut limits = Limits::default();
        limits.interruption = ms(900);
        let (server, client) = watchful(rig, limits);
        rig.set_cut(&client, true);
        exchange(&server, &client, 0..500);
        rig.until(|| server.trace.has("interrupted") && client.trace.has("interrupted"));
        exchange(&server, &client, 500..1000);
        assert!(client.is_connected() && server.player_count() == 1);
        rig.set_cut(&client, false);
        rig.until(|| server.trace.has("note 1: 999") && client.trace.has("note: 999"));
        assert_eq!(server.trace.starting("note"), notes("note 1", 1000));
        assert_eq!(client.trace.starting("note"), notes("note", 1000));
        assert_eq!(server.trace.all()[..7], [&SERVED[..], &["interrupted 1", "resumed 1"]].concat());
        assert_eq!(client.trace.all()[..6], [&JOINED[..], &["interrupted", "resumed"]].concat());
    });
}

#[test]
fn by_default_the_game_is_told_after_three_seconds_and_a_player_has_twenty() {
    let rig = &mut Rig::simulated(1);
    let (server, client) = watchful(rig, Limits::default());
    for outage in [ms(2900), ms(18_900), secs(21)] {
        exchange(&server, &client, 0..1);
        rig.pass(ms(10));
        drop((server.trace.take(), client.trace.take()));
        rig.set_cut(&client, true);
        rig.pass(outage.min(ms(2900)));
        assert_eq!(server.trace.len() + client.trace.len(), 0);
        rig.pass(outage - ms(2900));
        rig.set_cut(&client, false);
        exchange(&server, &client, 0..u32::from(outage < secs(3)));
        rig.pass(secs(2));
        match outage.as_secs() {
            2 => client.trace.assert_is(&[], &["note: 0"]),
            18 => client.trace.assert_is(&[], &["interrupted", "resumed"]),
            _ => {
                client.trace.assert_is(&[], &["interrupted", "disconnected: connection lost"]);
                server.trace.assert_is(&[], &["interrupted 1", "disconnected 1: connection lost"]);
            }
        }
    }
}

#[test]
fn a_longer_idle_timeout_lets_a_player_return_later_from_another_network() {
    for seed in 0..10 {
        let (rig, mut limits) = (&mut Rig::simulated(seed), Limits::default());
        limits.idle_timeout = secs(600);
        let (server, client) = watchful(rig, limits);
        rig.sim.set_conditions(client.node(), awful_network());
        rig.set_cut(&client, true);
        for second in 0..500 {
            exchange(&server, &client, second * 10..second * 10 + 10);
            rig.pass(secs(1));
        }
        rig.sim.rebind(client.node(), "10.7.7.7:7".parse().unwrap());
        rig.set_cut(&client, false);
        rig.pass(secs(15));
        assert_eq!(server.trace.starting("note"), notes("note 1", 5000));
        assert_eq!(client.trace.starting("note"), notes("note", 5000));
        assert_eq!(server.address(client.player_id().unwrap()), rig.sim.address(client.node()));
    }
}

#[test]
fn a_change_of_address_a_lossy_link_and_a_level_load_are_no_interruption() {
    for seed in 0..10 {
        let rig = &mut Rig::simulated(seed);
        let (server, client) = watchful(rig, Limits::default());
        rig.sim.set_conditions(client.node(), netcore::Conditions::new().latency(ms(50)).loss(0.05));
        for step in 0..20 {
            rig.sim.rebind(client.node(), format!("10.7.7.{}:{}", step / 2 + 1, step + 1).parse().unwrap());
            rig.pass(ms(2300));
        }
        rig.sim.stall(client.node(), secs(30));
        rig.pass(secs(35));
        rig.sim.stall(server.node(), secs(30));
        rig.pass(secs(35));
        server.trace.assert_is(&SERVED, &[]);
        client.trace.assert_is(&JOINED, &[]);
    }
}

#[test]
fn a_kick_during_an_outage_reaches_a_client_that_returns_in_time() {
    let rig = &mut Rig::simulated(1);
    let (server, client) = watchful(rig, Limits::default());
    rig.set_cut(&client, true);
    rig.pass(secs(5));
    server.close_connection(client.player_id().unwrap(), "away");
    rig.pass(ms(500));
    rig.set_cut(&client, false);
    rig.pass(secs(3));
    server.trace.assert_is(&SERVED, &["interrupted 1", "disconnected 1: kicked: away"]);
    client.trace.assert_is(&JOINED, &["interrupted", "resumed", "disconnected: kicked: away"]);
}

#[test]
fn copies_of_a_silent_players_packets_neither_resume_it_nor_take_it_over() {
    let rig = &mut Rig::simulated(1);
    let (server, client) = watchful(rig, Limits::default());
    let (home, thief) = (rig.sim.address(client.node()).unwrap(), "10.6.6.6:6".parse().unwrap());
    let (sent, to_thief) = (crate::games::Log::default(), crate::games::Log::default());
    let (overheard, stolen) = (sent.clone(), to_thief.clone());
    rig.sim.intercept(move |datagram| {
        if datagram.from == home {
            overheard.push(datagram.clone());
        } else if datagram.to == thief {
            stolen.push(datagram.bytes.len());
        }
        true
    });
    rig.pass(secs(3));
    let delivered = sent.take();
    rig.set_cut(&client, true);
    server.rpc(Target::All, &Note(0)).unwrap();
    rig.pass(secs(5));
    let replay = |rig: &mut Rig, datagrams: Vec<netcore::sim::Datagram>| {
        assert!(!datagrams.is_empty());
        datagrams.into_iter().for_each(|copy| rig.sim.inject(netcore::sim::Datagram { from: thief, ..copy }));
        rig.pass(secs(1));
    };
    replay(rig, delivered);
    server.trace.assert_is(&SERVED, &["interrupted 1"]);

    // Packets that never arrived are new to the server, but earn only a challenge that takes the keys to answer.
    replay(rig, sent.take());
    assert!(to_thief.len() > 0 && to_thief.all().iter().all(|&size| size <= 30), "{:?}", to_thief.all());
    assert_eq!(server.address(client.player_id().unwrap()), Some(home));
    rig.set_cut(&client, false);
    rig.until_seen(&client, "note: 0");
}
