//! What a stranger can get out of a server.

use netcore::prelude::*;
use netcore::{Conditions, DropReason, Limits, Rate};
use netcore_tests::{ms, secs};

use crate::raw::{AES, Greeting, PING, Raw};
use crate::world::{World, stranger};

const COOKIE: u8 = 2;
const WELCOME: u8 = 3;
const REFUSAL: u8 = 4;

fn kinds(answers: Vec<Vec<u8>>) -> Vec<u8> {
    answers.iter().map(|answer| answer[0]).collect()
}

fn greet(world: &mut World, host: u8, port: u16) -> Vec<u8> {
    let greeting = Greeting::new(AES).fetch_cookie(world, stranger(host, port));
    kinds(world.exchange(stranger(host, port), &greeting.hello))
}

#[test]
fn an_unproven_address_gets_one_answer_smaller_than_its_packet() {
    let mut world = World::new(1);
    let (hello, mut other_version) = (Greeting::new(AES).hello, Greeting::new(AES).hello);
    other_version[8] = 2;
    for (packet, kind) in [(hello, COOKIE), (other_version, REFUSAL), (vec![0x10; 29], 5)] {
        let answers = world.exchange(stranger(1, 1), &packet);
        assert!(answers[0].len() < packet.len());
        assert_eq!(kinds(answers), [kind]);
        world.sim.run_for(secs(30));
        assert!(world.take_sent_to(stranger(1, 1)).is_empty());
    }
    assert_eq!(
        (world.drops(DropReason::HandshakeRefused), world.drops(DropReason::UnknownConnection)),
        (1, 1)
    );
    world.assert_player_noticed_nothing();
}

#[test]
fn a_cookie_holds_for_one_address_port_and_key_and_not_for_long() {
    let mut world = World::new(1);
    let hello = Greeting::new(AES).fetch_cookie(&mut world, stranger(1, 1)).hello;
    let mut other_key = Greeting::new(AES).hello;
    other_key[43..59].copy_from_slice(&hello[43..59]);
    assert_eq!(kinds(world.exchange(stranger(2, 1), &hello)), [COOKIE]);
    assert_eq!(kinds(world.exchange(stranger(1, 2), &hello)), [COOKIE]);
    assert_eq!(kinds(world.exchange(stranger(1, 1), &other_key)), [COOKIE]);

    world.sim.run_for(secs(10));
    let welcome = world.exchange(stranger(1, 1), &hello);
    assert_eq!(world.exchange(stranger(1, 1), &hello), welcome, "a repeated hello costs no key agreement");
    assert_eq!(kinds(welcome), [WELCOME]);
    world.sim.run_for(secs(11));
    assert_eq!(kinds(world.exchange(stranger(1, 1), &hello)), [COOKIE]);
}

#[test]
fn a_key_that_forces_a_known_secret_is_not_welcomed() {
    let (mut world, mut greeting) = (World::new(1), Greeting::new(AES));
    greeting.hello[10..42].fill(0);
    let hello = greeting.fetch_cookie(&mut world, stranger(1, 1)).hello;
    assert!(world.exchange(stranger(1, 1), &hello).is_empty());
    assert_eq!(world.drops(DropReason::HandshakeRefused), 1);
}

#[test]
fn handshakes_beyond_an_addresss_rate_are_dropped() {
    let mut limits = Limits::default();
    limits.handshakes_per_address = Rate::new(1, secs(1), 5);
    let mut world = World::with_limits(1, limits);
    let welcomed: Vec<_> = (1..=8).flat_map(|port| greet(&mut world, 1, port)).collect();
    assert_eq!((welcomed, world.drops(DropReason::RateLimited)), (vec![WELCOME; 5], 3));
    assert_eq!(greet(&mut world, 2, 1), [WELCOME], "another address has its own allowance");
    world.sim.run_for(secs(1));
    assert_eq!((greet(&mut world, 1, 9), greet(&mut world, 1, 10)), (vec![WELCOME], vec![]));
    world.assert_player_noticed_nothing();
}

fn world_with_pending_connections(count: usize) -> World {
    let mut limits = Limits::default();
    limits.pending_connections = count;
    World::with_limits(1, limits)
}

#[test]
fn pending_connections_are_limited_and_silent_ones_expire() {
    let mut world = world_with_pending_connections(3);
    let answers: Vec<_> = (1..=4).flat_map(|host| greet(&mut world, host, 1)).collect();
    assert_eq!(answers, [WELCOME, WELCOME, WELCOME, REFUSAL]);
    let refused = world.add_client(Client::builder());
    world.sim.run_for(ms(10));
    assert_eq!(world.sim[&refused].0.failures, [ConnectFailure::ServerFull]);
    assert_eq!(world.drops(DropReason::HandshakeRefused), 2);
    world.assert_player_noticed_nothing();

    world.sim.run_for(Limits::default().connect_timeout);
    assert_eq!((5..=7).flat_map(|host| greet(&mut world, host, 1)).collect::<Vec<_>>(), [WELCOME; 3]);
    assert_eq!((world.game().connects, world.game().disconnects.len()), (1, 0));
}

#[test]
fn a_client_that_pings_but_never_logs_in_loses_its_place() {
    let mut world = world_with_pending_connections(1);
    let mut raw = Raw::handshake(&mut world, stranger(1, 1), AES);
    for second in 0..24 {
        assert_eq!(raw.closed.is_some(), second > 20, "after {second} s");
        raw.send(&mut world, &[PING]);
        world.sim.run_for(secs(1));
    }
    assert_eq!(raw.closed, Some(vec![5]));
    assert_eq!(greet(&mut world, 2, 1), [WELCOME]);
}

#[test]
fn hellos_repeated_on_a_slow_path_make_one_player_and_count_as_nothing_worse_than_repeats() {
    let mut world = World::new(1);
    let client = world.add_client(Client::builder().conditions(Conditions::new().latency(ms(400))));
    world.sim.run_for(secs(30));
    assert!(client.net().is_connected() && world.game().connects == 2);
    let drops = client.net().stats().drops;
    assert!(drops.total() > 0 && drops.total() == drops.get(DropReason::Replayed), "{drops:?}");
    assert_eq!(world.server.net().drops().total(), 0);
}
