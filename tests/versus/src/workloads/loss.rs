//! Reliable messages from the server, every tick, over a link that delays and loses packets.
//!
//! Both sides poll every millisecond, so that a library's timers fire on time, and flush every tick.

use std::thread;
use std::time::{Duration, Instant};

use super::message::{Checker, Pattern, Silence, Writer};
use super::run::{Figure, NAP, Run, attend, complete, outlast_clients, percentile};
use crate::systems::api::{Client, Delivery, Handler, Server};

pub const RATE: usize = 60;
/// Play goes on after the measured ticks, since later packets are what reveals a loss.
const TRAILING_TICKS: usize = 30;

pub fn serve(server: &mut impl Server, run: &Run) -> Figure {
    let mut writer = Writer::new(&Pattern::new(run.params.size), Delivery::Reliable);
    for tick in 0..run.ticks(RATE).end + TRAILING_TICKS {
        attend(server, &mut Silence, run.due(tick as f64, RATE), true);
        (0..run.params.messages).for_each(|_| server.broadcast(Delivery::Reliable, writer.next()));
        server.flush();
    }
    outlast_clients(server, &mut Silence);
    Ok(None)
}

struct Stopwatch<'a> {
    run: &'a Run,
    checker: Checker,
    delays: Vec<Duration>,
}

impl Handler for Stopwatch<'_> {
    fn on_message(&mut self, from: usize, message: &[u8], _: impl FnMut(&[u8])) {
        let tick = self.checker.received / self.run.params.messages;
        self.checker.check(from, message);
        if self.run.ticks(RATE).contains(&tick) {
            self.delays.push(self.run.due(tick as f64, RATE).elapsed());
        }
    }
}

/// Measures the 99th percentile, in milliseconds, of the time from a message's tick to its delivery.
pub fn load(clients: &mut [impl Client], run: &Run) -> Figure {
    let pattern = Pattern::new(run.params.size);
    let mut players: Vec<_> = clients
        .iter_mut()
        .map(|client| (client, Stopwatch { run, checker: Checker::new(&pattern, 1), delays: Vec::new() }))
        .collect();
    let expected = (run.ticks(RATE).end + TRAILING_TICKS) * run.params.messages;
    let mut tick = 0.5;
    complete(|| {
        thread::sleep(NAP);
        players.iter_mut().for_each(|(client, stopwatch)| client.poll(stopwatch, Duration::ZERO));
        if run.due(tick, RATE) <= Instant::now() {
            players.iter_mut().for_each(|(client, _)| client.flush());
            tick += 1.0;
        }
        players.iter().map(|(_, stopwatch)| expected - stopwatch.checker.received).sum()
    })?;
    let mut delays: Vec<_> = players.into_iter().flat_map(|(_, stopwatch)| stopwatch.delays).collect();
    Ok(Some(percentile(&mut delays, 0.99)?.as_secs_f64() * 1e3))
}
