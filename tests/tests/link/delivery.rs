//! What each delivery promises, on a bad network and at every size.

use std::collections::BTreeMap;

use netcore::prelude::*;
use netcore::{Conditions, DropReason, Error, Limits};
use netcore_tests::{awful_network, ms, secs, unthrottled};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::game::{Game, Kind, noise};
use crate::world::World;

type Calls = Vec<(Kind, Vec<u8>)>;

/// Runs until every reliable call has arrived, and then checks each promise on both sides.
#[track_caller]
fn assert_delivered(world: &mut World, sent: &Calls) {
    let (server, client, player) = (world.server.clone(), world.client.clone(), world.player);
    let backlog =
        || client.net().stats().backlog + server.net().stats(player).expect("still a player").backlog;
    let drained = (0..6000).any(|_| {
        world.sim.run_for(ms(100));
        backlog() == 0
    });
    assert!(drained, "{} bytes never arrived", backlog());
    world.sim.run_for(secs(1));
    for game in [world.game(), world.view()] {
        assert_eq!((game.connects, &game.disconnects[..]), (1, &[][..]));
        Kind::ALL.iter().for_each(|&kind| assert_promise_kept(kind, sent, game));
    }
}

#[track_caller]
fn assert_promise_kept(kind: Kind, sent: &Calls, game: &Game) {
    let mut sent: Vec<_> = sent.iter().filter(|call| call.0 == kind).map(|call| &call.1[..]).collect();
    let mut got = game.got(kind);
    if matches!(kind, Kind::Unordered | Kind::UnorderedOn7 | Kind::Unreliable) {
        sent.sort();
        got.sort();
    }
    let mut rest = sent.iter();
    assert!(
        got.iter().all(|call| rest.any(|sent| sent == call)),
        "{kind:?}: changed, repeated or out of order"
    );
    assert!(!kind.is_reliable() || got.len() == sent.len(), "{kind:?}: {} of {}", got.len(), sent.len());
}

fn any_call() -> impl Strategy<Value = (Kind, usize, u64)> {
    let size = prop_oneof![8 => 0..64usize, 4 => 64..1500usize, 1 => 1500..16_000usize];
    let pause = prop_oneof![3 => Just(0), 1 => 1..40u64];
    (prop::sample::select(Kind::ALL), size, pause)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 32,
        max_shrink_iters: 32,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_delivery_keeps_its_promise_under_loss_duplicates_and_reordering(
        seed: u64,
        script in prop::collection::vec(any_call(), 100..400),
    ) {
        let mut world = World::new(seed);
        world.sim.set_conditions(&world.client, awful_network());
        let mut sent = Calls::new();
        for (number, (kind, size, pause)) in (0..).zip(script) {
            sent.push((kind, noise(number, size)));
            world.send_both_ways(kind, &sent[number as usize].1);
            world.sim.run_for(ms(pause));
        }
        assert_delivered(&mut world, &sent);
    }
}

/// Headers vary in size, so this takes every size near the end of the first, second and third packet.
fn boundary_sizes() -> impl Iterator<Item = usize> {
    [0..=2, 125..=129, 1130..=1201, 2280..=2401, 3440..=3560, 16_380..=16_384].into_iter().flatten()
}

#[test]
fn every_size_around_a_packet_boundary_survives_a_bad_network() {
    for &kind in &[Kind::Ordered, Kind::Unordered, Kind::Unreliable, Kind::Sequenced] {
        let mut world = World::new(2);
        world.sim.set_conditions(&world.client, awful_network());
        let sent: Calls = boundary_sizes().map(|size| (kind, noise(size as u64, size))).collect();
        for (_, bytes) in &sent {
            world.send_both_ways(kind, bytes);
            world.sim.run_for(ms(50));
        }
        assert_delivered(&mut world, &sent);
        assert!(world.game().calls.len().min(world.view().calls.len()) > sent.len() / 5, "{kind:?}");
        assert!(world.drops(DropReason::Replayed) > 0, "duplicates are counted");
        assert_eq!(world.drops(DropReason::Malformed) + world.drops(DropReason::Forged), 0);
    }
}

#[test]
fn unreliable_calls_of_every_size_all_arrive_when_packets_are_only_shuffled_and_repeated() {
    for kind in [Kind::Unreliable, Kind::Sequenced] {
        let mut world = World::new(3);
        world.send_both_ways(kind, b"declared");
        world.sim.run_for(ms(10));
        world.sim.set_conditions(&world.client, awful_network().loss(0.0));
        for size in boundary_sizes() {
            world.send_both_ways(kind, &noise(1, size));
            world.sim.run_for(ms(300));
        }
        for game in [world.game(), world.view()] {
            assert!(game.got(kind)[1..].iter().copied().eq(boundary_sizes().map(|size| noise(1, size))));
        }
    }
}

#[test]
fn the_largest_reliable_calls_survive_a_bad_network_and_hold_nobody_else_up() {
    let limits = Limits::default();
    let (up, down) = (noise(1, limits.message_to_server), noise(2, limits.message_to_client));
    for kind in [Kind::Ordered, Kind::Unordered] {
        let mut world = World::new(4);
        let (client, player) = netcore_tests::join(
            &mut world.sim,
            &world.server,
            Client::builder(),
            crate::game::View::default(),
        );
        world.sim.set_conditions(&client, awful_network().latency(ms(5)).reordering(0.2, ms(5)));
        kind.to_server(client.net(), &up).unwrap();
        kind.to_client(world.server.net(), player, &down).unwrap();
        world.sim.run_for(ms(100));
        world.assert_player_noticed_nothing();
        let server = world.server.clone();
        let arrived = world
            .sim
            .run_until(secs(600), |sim| (sim[&server].calls.len(), sim[&client].0.calls.len()) == (2, 1));
        assert!(arrived, "{kind:?}: {:?}", server.net().stats(player));
        world.sim.run_for(secs(1));
        assert!(world.game().calls[1..] == [(kind, up.clone())] && world.sim[&client].0.got(kind) == [&down]);
    }
}

#[test]
fn one_byte_more_than_the_maximum_is_an_error_to_the_sender() {
    let (mut world, limits) = (World::new(5), Limits::default());
    for &kind in Kind::ALL {
        let (up, down) = match kind.is_reliable() {
            true => (limits.message_to_server, limits.message_to_client),
            false => (limits.unreliable_message, limits.unreliable_message),
        };
        for (max, result) in [
            (up, kind.to_server(world.client.net(), &vec![0; up + 1])),
            (down, kind.to_client(world.server.net(), world.player, &vec![0; down + 1])),
        ] {
            assert!(
                matches!(result, Err(Error::TooLarge { size, limit, .. }) if (size, limit) == (max + 1, max))
            );
        }
    }
    world.assert_player_noticed_nothing();
}

#[test]
fn an_unreliable_call_that_nearly_fills_a_packet_leaves_before_any_acknowledgement_has_come() {
    for size in 1140..1165 {
        let mut world = World::new(6);
        let (server, mut first) = (world.address(), true);
        // The server's first sealed packet holds its only acknowledgement of the login.
        world.filter(move |packet| {
            !(packet.from == server && packet.bytes[0] >= 16 && std::mem::take(&mut first))
        });
        let mut limits = Limits::default();
        limits.keep_alive = secs(5);
        let client = world.add_client(Client::builder().limits(limits));
        world.sim.run_for(ms(1));
        let player = world.server.net().players()[1];
        Kind::Ordered.to_client(world.server.net(), player, b"reveals the loss").unwrap();
        assert!(world.sim.run_until(secs(1), |_| client.net().is_connected()));
        Kind::Unreliable.to_server(client.net(), &noise(1, size)).unwrap();
        world.sim.run_for(ms(1));
        assert!(client.net().stats().packets_sent < 20, "{size}: {:?}", client.net().stats());
        assert_eq!(world.game().got(Kind::Unreliable), [noise(1, size)]);
    }
}

#[test]
fn a_lost_packet_holds_up_only_its_own_ordered_channel() {
    let mut world = World::new(7);
    Kind::ALL.iter().for_each(|&kind| world.send_both_ways(kind, b"declared"));
    world.sim.set_conditions(&world.client, Conditions::new().latency(ms(50)));
    world.sim.run_for(secs(1));
    world.record(false);
    // Too large to ride again.
    [Kind::Ordered, Kind::Unordered].iter().for_each(|&kind| world.send_both_ways(kind, &[0; 400]));
    world.sim.run_for(ms(1));
    world.record(true);
    Kind::ALL.iter().for_each(|&kind| world.send_both_ways(kind, b"next"));
    world.sim.run_for(ms(55));
    for game in [world.game(), world.view()] {
        Kind::ALL.iter().for_each(|&kind| assert_eq!(game.got(kind).len() == 2, kind != Kind::Ordered));
    }
}

#[test]
fn no_packet_is_larger_than_udp_payload() {
    for udp_payload in [640, 1200, 2048] {
        let mut limits = unthrottled();
        limits.udp_payload = udp_payload;
        let mut world = World::with_limits(8, limits);
        world.sim.set_conditions(&world.client, awful_network());
        let log = world.record(true);
        let kinds = Kind::ALL.iter().cycle();
        let sent: Calls = (0..240).zip(kinds).map(|(n, &kind)| (kind, noise(n, n as usize * 13))).collect();
        sent.iter().for_each(|(kind, bytes)| world.send_both_ways(*kind, bytes));
        assert_delivered(&mut world, &sent);

        // The longest reason must find room among data and acknowledgements.
        sent.iter().take(40).for_each(|(kind, bytes)| world.send_both_ways(*kind, bytes));
        world.server.net().close_connection(world.player, "x".repeat(512));
        world.sim.run_for(secs(10));
        assert_eq!(world.view().disconnects, [DisconnectReason::Kicked { code: 0, text: "x".repeat(512) }]);

        let mut largest = BTreeMap::new();
        for packet in log.borrow().iter() {
            let size = largest.entry(packet.from).or_insert(0);
            *size = packet.bytes.len().max(*size);
        }
        assert_eq!(largest.into_values().collect::<Vec<_>>(), [udp_payload; 2]);
    }
}
