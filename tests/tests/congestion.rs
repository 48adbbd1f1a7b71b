//! Downloads through bottlenecks, on the virtual clock. `--nocapture` prints the figures.

use std::time::Duration;

use netcore::Conditions;
use netcore::prelude::*;
use netcore::sim::{Node, Simulator};
use netcore_tests::{join, ms, secs};
use serde::{Deserialize, Serialize};

const TEN_MBIT: u64 = 10_000_000;
const PART: usize = 16 << 10;

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(channel = 1)]
struct Part<'a>(&'a str);

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(unreliable)]
struct Move;

#[derive(Rpc, Serialize, Deserialize)]
struct Shoot;

/// Plays at 60 Hz, and never lets the queues of its downloaders run dry.
#[derive(Default)]
struct Source {
    downloaders: Vec<PlayerId>,
}

impl ServerCallbacks for Source {
    fn on_tick(&mut self, net: &ServerNet, _: Duration) {
        net.rpc(Target::All, &Move).unwrap();
        net.rpc(Target::All, &Shoot).unwrap();
        for &player in &self.downloaders {
            while net.stats(player).unwrap().backlog < 3 << 20 {
                net.rpc(player, &Part(&"x".repeat(PART))).unwrap();
            }
        }
    }
}

#[derive(Default)]
struct Sink {
    downloaded: usize,
    moves: Vec<Duration>,
    shots: Vec<Duration>,
}

#[netcore::rpcs]
impl ClientCallbacks for Sink {
    #[rpc]
    fn part(&mut self, _: &ClientNet, part: Part<'_>) {
        self.downloaded += part.0.len();
    }

    #[rpc]
    fn moved(&mut self, net: &ClientNet, sent_at: Time, _: Move) {
        self.moves.push(net.time() - sent_at);
    }

    #[rpc]
    fn shot(&mut self, net: &ClientNet, sent_at: Time, _: Shoot) {
        self.shots.push(net.time() - sent_at);
    }
}

type Player = (Node<ClientNet, Sink>, PlayerId);

/// A server whose own link is the bottleneck.
struct World {
    sim: Simulator,
    server: Node<ServerNet, Source>,
}

impl World {
    fn new(seed: u64, link: Conditions) -> Self {
        let mut sim = Simulator::new(seed);
        let server = sim.add_server(Server::builder().tick_rate(60), Source::default()).unwrap();
        sim.set_conditions(&server, link);
        Self { sim, server }
    }

    fn player(&mut self) -> Player {
        join(&mut self.sim, &self.server, Client::builder(), Sink::default())
    }

    fn downloader(&mut self) -> Player {
        let player = self.player();
        self.sim[&self.server].downloaders.push(player.1);
        player
    }

    /// The bits per second that each player's game gets in the next `time`.
    fn rates<const N: usize>(&mut self, players: [&Player; N], time: Duration) -> [f64; N] {
        players.iter().for_each(|player| self.sim[&player.0].downloaded = 0);
        self.sim.run_for(time);
        players.map(|player| self.sim[&player.0].downloaded as f64 * 8.0 / time.as_secs_f64())
    }
}

/// A 100 ms round trip, with a queue that could add 250 ms more.
fn link(bits_per_second: u64) -> Conditions {
    Conditions::new().latency(ms(50)).bandwidth(bits_per_second, ms(250))
}

/// The share of a link that one download gets in its first `time`, and the share of its packets lost.
fn share(name: &str, bits_per_second: u64, link: Conditions, time: Duration) -> (f64, f64) {
    let mut world = World::new(1, link);
    let player = world.downloader();
    let share = world.rates([&player], time)[0] / bits_per_second as f64;
    let sent = world.server.net().stats(player.1).unwrap().packets_sent;
    let loss = 1.0 - player.0.net().stats().packets_received as f64 / sent as f64;
    println!("{name}: {:.1}% of the link, {:.1}% loss", share * 100.0, loss * 100.0);
    (share, loss)
}

#[test]
fn random_loss_leaves_the_link_full() {
    assert!(share("10 Mbit/s, 100 ms, 2% loss", TEN_MBIT, link(TEN_MBIT).loss(0.02), secs(20)).0 >= 0.8);
}

#[test]
fn slow_and_fast_links_are_filled() {
    for bits in [TEN_MBIT / 10, TEN_MBIT * 10] {
        assert!(share(&format!("{} Mbit/s", bits / 1_000_000), bits, link(bits), secs(10)).0 >= 0.7);
    }
}

#[test]
fn jitter_is_not_taken_for_a_queue() {
    assert!(share("40 ms of jitter", TEN_MBIT, link(TEN_MBIT).jitter(ms(40)), secs(20)).0 >= 0.6);
}

#[test]
fn a_terrible_path_still_carries_a_download() {
    let terrible = Conditions::new().latency(ms(500)).loss(0.25).bandwidth(TEN_MBIT / 10, ms(250));
    // Single runs range from a quarter of the link to two fifths.
    let run = |seed| share("1 Mbit/s, 1 s, 25% loss", TEN_MBIT / 10, terrible.seed(seed), secs(60)).0;
    let mean = (0..4).map(run).sum::<f64>() / 4.0;
    println!("on average {:.1}%", mean * 100.0);
    assert!(mean >= 0.25);
}

#[test]
fn a_bottleneck_with_no_queue_is_not_overrun() {
    let (share, loss) = share("a 5 ms queue", TEN_MBIT, link(TEN_MBIT).bandwidth(TEN_MBIT, ms(5)), secs(20));
    assert!(share >= 0.6 && loss < 0.1);
}

#[test]
fn waiting_for_a_frame_is_not_taken_for_a_queue() {
    let mut world = World::new(1, link(TEN_MBIT).latency(ms(5)));
    let player = world.downloader();
    world.sim.set_frame_time(&world.server, Duration::from_micros(16_667));
    world.sim.set_frame_time(&player.0, Duration::from_micros(33_100));
    let share = world.rates([&player], secs(20))[0] / TEN_MBIT as f64;
    println!("polled at 60 and 30 Hz: {:.1}% of the link", share * 100.0);
    assert!(share >= 0.7);
}

#[test]
fn a_longer_route_is_not_taken_for_a_queue() {
    let mut world = World::new(1, link(TEN_MBIT).latency(ms(10)));
    let player = world.downloader();
    world.sim.run_for(secs(3));
    world.sim.set_conditions(&world.server, link(TEN_MBIT));
    world.sim.run_for(secs(5));
    let share = world.rates([&player], secs(10))[0] / TEN_MBIT as f64;
    println!("after the round trip grew from 20 to 100 ms: {:.1}% of the link", share * 100.0);
    assert!(share >= 0.8);
}

#[test]
fn a_latecomer_gets_its_share_of_a_bottleneck() {
    for (seed, loss) in [(1, 0.0), (2, 0.02)] {
        let mut world = World::new(seed, link(TEN_MBIT).loss(loss));
        let first = world.downloader();
        world.sim.run_for(secs(5));
        let second = world.downloader();
        let [a, b] = world.rates([&first, &second], secs(20));
        println!(
            "two flows at {loss} loss: {:.2} and {:.2} Mbit/s, {:.2}:1",
            a / 1e6,
            b / 1e6,
            a.max(b) / a.min(b)
        );
        assert!(a.max(b) / a.min(b) <= 2.0 && a + b >= 0.8 * TEN_MBIT as f64);
    }
}

#[test]
fn a_download_adds_little_delay_to_play() {
    let mut world = World::new(1, link(TEN_MBIT));
    let (client, player) = world.player();
    let worst_delay = |world: &mut World, time| {
        world.sim.run_for(time);
        let Sink { moves, shots, .. } = std::mem::take(&mut world.sim[&client]);
        assert!(moves.len() as u64 >= 58 * time.as_secs(), "unreliable calls were dropped");
        moves.into_iter().chain(shots).max().unwrap()
    };
    let alone = worst_delay(&mut world, secs(5));
    world.sim[&world.server].downloaders.push(player);
    let added = worst_delay(&mut world, secs(20)) - alone;
    println!("a download adds at most {added:?} to play");
    assert!(added < ms(50));
}

#[test]
fn a_narrow_paths_queue_is_not_taken_for_its_round_trip() {
    let path = |bits| Conditions::new().latency(ms(20)).bandwidth(bits, ms(400));
    for first in [660_000, TEN_MBIT] {
        let mut world = World::new(1, path(first));
        let player = world.downloader();
        world.sim.run_for(secs(5));
        world.sim.set_conditions(&world.server, path(660_000));
        world.sim.run_for(secs(10));
        let share = world.rates([&player], secs(10))[0] / 660_000.0;
        let rtt = world.server.net().stats(player.1).unwrap().rtt;
        println!(
            "660 kbit/s after {first} bit/s: {:.1}% of the link, a round trip of {rtt:?}",
            share * 100.0
        );
        // A full queue takes 440 ms.
        assert!(share >= 0.8 && rtt < ms(120));
    }
}

#[test]
fn a_narrow_path_with_a_short_queue_is_not_overrun() {
    for bits in [250_000, 500_000] {
        let path = Conditions::new().latency(ms(30)).bandwidth(bits, ms(100));
        let (share, loss) =
            share(&format!("{} kbit/s with a 100 ms queue", bits / 1000), bits, path, secs(60));
        assert!(share >= 0.8 && loss < 0.1);
    }
}
