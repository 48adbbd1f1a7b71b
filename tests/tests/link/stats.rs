//! The statistics agree with the network that they measure.

use netcore::{Conditions, DropReason, Stats};
use netcore_tests::{ms, secs};

use crate::game::Kind;
use crate::world::World;

fn both_sides(world: &World) -> [Stats; 2] {
    [world.client.net().stats(), world.server.net().stats(world.player).unwrap()]
}

/// Plays for a while, and returns the mean round trip and jitter in milliseconds and loss, for each side.
fn measure(conditions: Conditions) -> [[f64; 3]; 2] {
    let (mut world, mut means) = (World::new(1), [[0.0; 3]; 2]);
    world.sim.set_conditions(&world.client, conditions);
    for tick in 0..2500 {
        world.send_both_ways(Kind::Unreliable, b"tick");
        world.sim.run_for(ms(33));
        for (mean, stats) in means.iter_mut().zip(both_sides(&world)).filter(|_| tick >= 500) {
            let now = [stats.rtt.as_secs_f64() * 1e3, stats.jitter.as_secs_f64() * 1e3, stats.loss.into()];
            mean.iter_mut().zip(now).for_each(|(mean, now)| *mean += now / 2000.0);
        }
    }
    means
}

#[test]
fn a_steady_path_shows_its_round_trip_and_nothing_else() {
    for [rtt, jitter, loss] in measure(Conditions::new().latency(ms(40))) {
        assert!((80.0..81.0).contains(&rtt) && jitter < 0.5 && loss == 0.0, "{rtt} {jitter} {loss}");
    }
}

#[test]
fn jitter_shows_as_the_mean_deviation() {
    // The sum of two even delays of up to 30 ms has a mean of 30 and a mean deviation of 10.
    for [rtt, jitter, loss] in measure(Conditions::new().latency(ms(40)).jitter(ms(30))) {
        assert!((107.0..113.0).contains(&rtt) && (8.0..12.0).contains(&jitter), "{rtt} {jitter}");
        assert!(loss < 0.005, "{loss}");
    }
}

#[test]
fn loss_shows_as_the_share_lost_one_way() {
    for share in [0.05, 0.25] {
        for [rtt, _, loss] in measure(Conditions::new().latency(ms(40)).loss(share)) {
            assert!(
                (loss / share - 1.0).abs() < 0.25 && (80.0..82.0).contains(&rtt),
                "{share}: {loss} {rtt}"
            );
        }
    }
}

#[test]
fn bytes_and_packets_are_those_on_the_wire() {
    let mut world = World::new(1);
    let (before, log) = (both_sides(&world), world.record(true));
    Kind::ALL.iter().for_each(|&kind| world.send_both_ways(kind, &[7; 5000]));
    world.sim.run_for(ms(500));
    let after = both_sides(&world);
    for (sender, receiver) in [(0, 1), (1, 0)] {
        let log = log.borrow();
        let wire: Vec<_> =
            log.iter().filter(|packet| (packet.to == world.address()) == (sender == 0)).collect();
        let expected = (wire.len() as u64, wire.iter().map(|packet| packet.bytes.len() as u64).sum());
        let (a, b) = (&after[sender], &before[sender]);
        assert_eq!((a.packets_sent - b.packets_sent, a.bytes_sent - b.bytes_sent), expected);
        let (a, b) = (&after[receiver], &before[receiver]);
        assert_eq!((a.packets_received - b.packets_received, a.bytes_received - b.bytes_received), expected);
        assert!((30_000..32_000).contains(&expected.1));
    }
}

#[test]
fn backlog_is_what_is_reliable_and_unacknowledged() {
    let mut world = World::new(1);
    world.sim.cut(&world.client);
    world.send_both_ways(Kind::Ordered, &[7; 50_000]);
    world.send_both_ways(Kind::Unreliable, &[7; 10_000]);
    world.sim.run_for(secs(2));
    assert!(both_sides(&world).iter().all(|stats| (50_000..50_200).contains(&stats.backlog)));
    world.sim.mend(&world.client);
    world.sim.run_for(secs(3));
    assert_eq!(both_sides(&world).map(|stats| stats.backlog), [0, 0]);
}

#[test]
fn each_call_that_is_not_delivered_on_a_lossless_path_is_counted() {
    let mut world = World::new(1);
    world.send_both_ways(Kind::Sequenced, b"declared");
    world.sim.run_for(ms(10));
    world.sim.set_conditions(&world.client, Conditions::new().latency(ms(10)).reordering(0.3, ms(20)));
    for _ in 0..500 {
        world.send_both_ways(Kind::Sequenced, b"tick");
        world.sim.run_for(ms(5));
    }
    world.sim.run_for(secs(1));
    for (stats, game) in both_sides(&world).iter().zip([world.view(), world.game()]) {
        let superseded = stats.drops.get(DropReason::Superseded);
        assert!(superseded > 50 && superseded + game.calls.len() as u64 == 501, "{stats:?}");
    }
}

#[test]
fn unreliable_calls_that_a_slow_path_cannot_take_are_counted_as_congested() {
    let mut world = World::new(1);
    world.send_both_ways(Kind::Unreliable, b"declared");
    world.sim.run_for(ms(10));
    world.sim.set_conditions(&world.client, Conditions::new().latency(ms(20)).bandwidth(1_000_000, secs(10)));
    (0..2000).for_each(|_| world.send_both_ways(Kind::Unreliable, &[7; 1000]));
    world.sim.run_for(secs(15));
    for (stats, receiver) in both_sides(&world).iter().zip([world.game(), world.view()]) {
        let congested = stats.drops.get(DropReason::Congested);
        assert!(congested > 1000 && congested + receiver.calls.len() as u64 == 2001, "{stats:?}");
    }
}
