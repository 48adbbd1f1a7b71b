//! When packets leave, and when they wait.

use netcore::prelude::*;
use netcore::{Conditions, Limits, Rate};
use netcore_tests::{awful_network, ms, secs};

use crate::game::{Kind, noise};
use crate::raw::{Raw, verbatim};
use crate::world::{World, stranger};

#[test]
fn an_idle_connection_is_held_by_one_small_packet_a_second_each_way() {
    let mut world = World::new(1);
    let (log, mut wake_ups) = (world.record(true), 0);
    world.sim.run_until(secs(300), |_| {
        wake_ups += 1;
        false
    });
    let log = log.take();
    assert!((550..=700).contains(&log.len()), "{} packets", log.len());
    assert!(log.iter().all(|packet| packet.bytes.len() <= 50));
    assert!(wake_ups < 10 * 300, "{wake_ups} wake-ups");
    world.assert_player_noticed_nothing();
}

#[test]
fn an_idle_connection_survives_heavy_loss() {
    let mut world = World::new(1);
    world.sim.set_conditions(&world.client, Conditions::new().latency(ms(50)).loss(0.4));
    world.sim.run_for(secs(1000));
    assert!(world.client.net().is_connected() && world.server.net().player_count() == 1);
}

#[test]
fn a_stalled_receiver_takes_one_window_and_loses_nothing() {
    for (server_stalls, window) in [(true, 256 << 10), (false, 4 << 20)] {
        let mut world = World::new(1);
        world.sim.set_conditions(&world.client, Conditions::new().latency(ms(2)).loss(0.05));
        let (server, client, player) = (world.server.clone(), world.client.clone(), world.player);
        let send = |bytes: &[u8]| match server_stalls {
            true => Kind::Ordered.to_server(client.net(), bytes).unwrap(),
            false => Kind::Ordered.to_client(server.net(), player, bytes).unwrap(),
        };
        let backlog = || client.net().stats().backlog + server.net().stats(player).unwrap().backlog;
        let sent: Vec<_> = (0..window / 8000).map(|number| noise(number as u64, 10_000)).collect();
        sent[..2].iter().for_each(|bytes| send(bytes));
        world.sim.run_for(secs(1));
        if server_stalls {
            world.sim.stall(&server, secs(30))
        } else {
            world.sim.stall(&client, secs(30))
        }
        sent[2..].iter().for_each(|bytes| send(bytes));
        let queued = backlog();
        world.sim.run_for(secs(25));
        assert!((window * 3 / 4..=window).contains(&(queued - backlog())), "{}", queued - backlog());

        assert!(world.sim.run_until(secs(30), |_| backlog() == 0));
        assert!(if server_stalls { world.game() } else { world.view() }.got(Kind::Ordered) == sent);
    }
}

#[test]
fn credit_that_is_lost_is_given_again() {
    let mut world = World::new(1);
    world.sim.stall(&world.server, secs(5));
    (0..100).for_each(|number| Kind::Ordered.to_server(world.client.net(), &noise(number, 1000)).unwrap());
    world.sim.run_for(ms(4900));
    world.sim.cut(&world.client);
    world.sim.run_for(secs(5));
    assert!((60..70).contains(&world.game().calls.len()), "it has read all that the first credit allowed");
    world.sim.mend(&world.client);
    world.sim.run_for(secs(3));
    assert_eq!(world.game().calls.len(), 100);
}

#[test]
fn a_throttled_player_gets_no_credit_for_what_is_unread() {
    let mut limits = Limits::default();
    limits.inbound_calls = Rate::new(1, secs(1), 1);
    let mut world = World::with_limits(1, limits);
    let mut raw = Raw::join(&mut world, stranger(1, 1));
    raw.write(&mut world, 0, &verbatim("Ordered"));
    (0..60).for_each(|_| raw.write(&mut world, 1, &[0; 1000]));
    assert_eq!((world.game().calls.len(), raw.credit[1], raw.closed), (1, 65_536, None));
    world.assert_player_noticed_nothing();
}

#[test]
fn small_reliable_calls_ride_again_once_the_path_has_shown_loss() {
    let mut world = World::new(1);
    world.sim.set_conditions(&world.client, Conditions::new().latency(ms(100)));
    // Sends a call each tick, loses one packet, and returns how many ticks that call took.
    let ticks_after_a_loss = |world: &mut World, lead_in| {
        let tick = |world: &mut World, bytes: &[u8], lost: bool| {
            let server = world.address();
            world.filter(move |packet| !lost || packet.from != server);
            Kind::Ordered.to_client(world.server.net(), world.player, bytes).unwrap();
            world.sim.run_for(ms(20));
        };
        (0..lead_in).for_each(|_| tick(world, b"tick", false));
        world.sim[&world.client].0.calls.clear();
        tick(world, b"lost", true);
        let arrived = |world: &World| world.view().calls.iter().any(|call| call.1 == b"lost");
        (2..100).find(|_| {
            tick(world, b"tick", false);
            arrived(world)
        })
    };
    let first = ticks_after_a_loss(&mut world, 1000);
    assert!(first >= Some(15), "on a clean path nothing rides, so a loss costs a round trip: {first:?}");
    let second = ticks_after_a_loss(&mut world, 50);
    assert!(matches!(second, Some(6..=7)), "now it costs a tick: {second:?}");
    assert!(ticks_after_a_loss(&mut world, 1000) >= Some(15), "a clean path stops the copies");
}

#[test]
fn a_close_delivers_what_came_before_it_on_every_lane_on_a_bad_network() {
    let mut limits = Limits::default();
    limits.linger = secs(10);
    for seed in 0..40 {
        let mut world = World::with_limits(seed, limits.clone());
        world.sim.set_conditions(&world.client, awful_network());
        for &kind in Kind::ALL.iter().filter(|kind| kind.is_reliable()) {
            kind.to_server(world.client.net(), &noise(seed, 3000)).unwrap();
        }
        world.client.net().disconnect();
        world.sim.run_for(secs(11));
        assert_eq!(world.game().calls.len(), 4, "seed {seed}");
        for game in [world.game(), world.view()] {
            assert_eq!(game.disconnects, [DisconnectReason::Left], "seed {seed}");
        }
    }
}

#[test]
fn a_close_that_runs_out_of_time_while_an_acknowledgement_is_owed_frees_its_place() {
    let mut limits = Limits::default();
    (limits.linger, limits.pending_connections) = (ms(0), 1);
    let mut world = World::with_limits(1, limits);
    world.sim.run_for(ms(100));
    Kind::Ordered.to_server(world.client.net(), b"declared").unwrap();
    world.sim.run_for(ms(100));
    world.sim.stall(&world.client, secs(60));
    Kind::Ordered.to_client(world.server.net(), world.player, &[0; 100_000]).unwrap();
    world.sim.run_for(secs(2));
    Kind::Ordered.to_server(world.client.net(), b"to be acknowledged").unwrap();
    world.client.net().flush();
    world.sim.run_for(ms(1));
    world.sim.kill(&world.client);
    world.server.net().close_connection(world.player, "");
    world.sim.run_for(secs(1));
    Raw::join(&mut world, stranger(1, 1));
}

#[test]
fn a_peer_with_long_frames_is_not_probed_between_them() {
    let mut world = World::new(1);
    world.sim.set_frame_time(&world.client, ms(150));
    let packets_in_twenty_frames = |world: &mut World| {
        let sent = |world: &World| world.server.net().stats(world.player).unwrap().packets_sent;
        let before = sent(world);
        for _ in 0..20 {
            world.server.net().rpc(world.player, &Tick).unwrap();
            world.client.net().rpc(&Tick).unwrap();
            world.sim.run_for(ms(150));
        }
        sent(world) - before
    };
    packets_in_twenty_frames(&mut world);
    // One for each call, and at most one for each acknowledgement.
    assert!((20..=40).contains(&packets_in_twenty_frames(&mut world)));
}

#[derive(Rpc, serde::Serialize, serde::Deserialize)]
struct Tick;
