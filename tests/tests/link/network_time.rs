//! A client's estimate of the server's clock, and drawing by it.

use std::time::Duration;

use netcore::prelude::*;
use netcore::sim::{Node, Simulator};
use netcore::{Conditions, Interpolation};
use netcore_tests::{ms, secs};
use serde::{Deserialize, Serialize};

const FRAME: Duration = Duration::from_micros(16_667);

/// The server's time in milliseconds, as something that moves steadily.
#[derive(Rpc, Serialize, Deserialize)]
#[rpc(sequenced)]
struct Position(f32);

struct Mover {
    is_talking: bool,
}

impl ServerCallbacks for Mover {
    fn on_tick(&mut self, net: &ServerNet, _: Duration) {
        if self.is_talking {
            net.rpc(Target::All, &Position(millis(net.time()) as f32)).unwrap();
        }
    }
}

struct Watcher(Interpolation<f32>);

#[netcore::rpcs]
impl ClientCallbacks for Watcher {
    #[rpc]
    fn position(&mut self, _: &ClientNet, at: Time, position: Position) {
        self.0.push(at, position.0);
    }
}

fn millis(time: Time) -> f64 {
    time.since_start().as_secs_f64() * 1000.0
}

struct Pair {
    sim: Simulator,
    server: Node<ServerNet, Mover>,
    client: Node<ClientNet, Watcher>,
}

impl Pair {
    fn new(seed: u64, conditions: Conditions, is_talking: bool) -> Self {
        let mut sim = Simulator::new(seed);
        let server = sim.add_server(Server::builder(), Mover { is_talking }).unwrap();
        sim.set_conditions(&server, conditions);
        sim.run_for(ms(1234 + seed * 77));
        let watcher = Watcher(Interpolation::new(ms(100)));
        let (client, _) = netcore_tests::join(&mut sim, &server, Client::builder(), watcher);
        sim.set_frame_time(&client, FRAME);
        Self { sim, server, client }
    }

    /// Reads the clock once a frame, checks that it is smooth, and returns its worst error in milliseconds.
    fn watch(&mut self, duration: Duration) -> f64 {
        let (end, mut last, mut worst) = (self.sim.now() + duration, self.client.net().time(), 0.0f64);
        while self.sim.now() < end {
            self.sim.run_for(FRAME);
            let now = self.client.net().time();
            let speed = (millis(now) - millis(last)) / (FRAME.as_secs_f64() * 1000.0);
            assert!((0.949..1.051).contains(&speed), "the clock ran at {speed} times the speed");
            (last, worst) = (now, worst.max((millis(now) - millis(self.server.net().time())).abs()));
        }
        worst
    }
}

fn jittery(one_way: u64) -> Conditions {
    Conditions::new().latency(ms(one_way)).jitter(ms(20))
}

#[test]
fn the_clock_is_smooth_and_within_five_milliseconds_under_jitter() {
    let mut worst = 0.0f64;
    for seed in 0..24 {
        let conditions = jittery([50, 100][seed as usize % 2]).loss([0.0, 0.0, 0.05][seed as usize % 3]);
        let mut pair = Pair::new(seed, conditions, seed % 4 < 2);
        pair.watch(secs(3));
        let error = pair.watch(secs(60));
        assert!(error <= 5.0, "seed {seed}: off by {error} ms");
        worst = worst.max(error);
    }
    println!("the worst error is {worst:.1} ms");
}

#[test]
fn the_clock_stays_smooth_through_a_stall_a_cut_and_a_slower_route() {
    let mut pair = Pair::new(1, jittery(50), true);
    pair.watch(secs(3));
    pair.sim.stall(&pair.server, secs(3));
    assert!(pair.watch(secs(5)) <= 5.0);
    pair.sim.cut(&pair.client);
    assert!(pair.watch(secs(5)) <= 5.0);
    pair.sim.mend(&pair.client);
    pair.sim.set_conditions(&pair.server, jittery(200));
    assert!(pair.watch(secs(30)) <= 5.0);
}

#[test]
fn a_clock_that_is_read_without_pause_is_corrected_too() {
    let mut pair = Pair::new(1, jittery(50), false);
    let error = |pair: &Pair| millis(pair.client.net().time()) - millis(pair.server.net().time());
    let (first, mut last) = (error(&pair), Time::ZERO);
    for _ in 0..100_000 {
        pair.sim.run_for(Duration::from_micros(15));
        let now = pair.client.net().time();
        assert!(std::mem::replace(&mut last, now) <= now);
    }
    assert!(error(&pair).abs() < first.abs() - 0.01, "from {first} to {}", error(&pair));
}

#[test]
fn a_proxy_moves_evenly_under_jitter_and_loss() {
    let mut pair = Pair::new(2, jittery(100).loss(0.03), true);
    pair.watch(secs(2));
    let mut drawn = Vec::new();
    for _ in 0..1200 {
        pair.sim.run_for(FRAME);
        let (from, to, share) = pair.sim[&pair.client].0.at(pair.client.net().arrival_time()).unwrap();
        drawn.push(from + (to - from) * share);
    }
    for [before, after] in drawn.array_windows() {
        assert!((14.0..19.5).contains(&(after - before)), "it went from {before} to {after} in one frame");
    }
}

#[test]
fn interpolation_waits_out_a_rest_and_never_runs_ahead() {
    let at = |millis| Time::ZERO + ms(millis);
    let mut states = Interpolation::new(ms(100));
    assert_eq!(states.at(at(0)), None);
    for (time, state) in [(1000, 'a'), (9000, 'x'), (9000, 'b'), (8000, 'x')] {
        states.push(at(time), state);
    }
    assert_eq!(states.at(at(0)), Some((&'a', &'a', 0.0)));
    assert_eq!(states.at(at(9000)), Some((&'a', &'b', 0.0)));
    assert_eq!(states.at(at(9075)), Some((&'a', &'b', 0.75)));
    assert_eq!(states.at(at(20_000)), Some((&'b', &'b', 0.0)));

    (0..10_000).for_each(|step| states.push(at(10_000 + step), 'c'));
    assert_eq!(states.at(at(0)), Some((&'c', &'c', 0.0)), "the oldest are kept for ever");
    states.clear();
    assert_eq!(states.latest(), None);
}
