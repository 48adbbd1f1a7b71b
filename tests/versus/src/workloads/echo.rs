//! Reliable messages that the server returns: many at once for their cost, or one for its round trip.

use std::time::{Duration, Instant};

use super::message::{Checker, Mirror, Pattern, Writer};
use super::run::{BLOCK, Figure, Run, complete, outlast_clients, percentile, sleep_until, turn};
use crate::os::process::cpu_time;
use crate::systems::api::{Client, Delivery, Handler, Server};

/// Measures nanoseconds of CPU per message.
pub fn serve(server: &mut impl Server, run: &Run) -> Figure {
    let mut mirror = Mirror(Checker::new(&Pattern::new(run.params.size), run.params.clients));
    let mut echo_until = |end: Instant| {
        while Instant::now() < end {
            turn(server, &mut mirror, BLOCK);
        }
        cpu_time().map(|cpu| (cpu, mirror.0.received))
    };
    let (cpu_before, before) = echo_until(run.window().start)?;
    let (cpu_after, after) = echo_until(run.window().end)?;
    outlast_clients(server, &mut mirror);
    Ok(Some((cpu_after - cpu_before).as_secs_f64() * 1e9 / (after - before) as f64))
}

/// A client's side, which sends a new message for each that comes back while `refill` is set.
struct Caller {
    checker: Checker,
    writer: Writer,
    refill: bool,
}

impl Caller {
    fn new(pattern: &Pattern, refill: bool) -> Self {
        Self { checker: Checker::new(pattern, 1), writer: Writer::new(pattern, Delivery::Reliable), refill }
    }

    fn call(&mut self, client: &mut impl Client, messages: usize) {
        (0..messages).for_each(|_| client.send(Delivery::Reliable, self.writer.next()));
        client.flush();
    }

    fn in_flight(&self) -> usize {
        self.writer.written - self.checker.received
    }
}

impl Handler for Caller {
    fn on_message(&mut self, from: usize, message: &[u8], mut reply: impl FnMut(&[u8])) {
        self.checker.check(from, message);
        if self.refill {
            reply(self.writer.next());
        }
    }
}

pub fn flood(clients: &mut [impl Client], run: &Run) -> Figure {
    let pattern = Pattern::new(run.params.size);
    let mut callers: Vec<_> =
        clients.iter_mut().map(|client| (client, Caller::new(&pattern, true))).collect();
    sleep_until(run.start);
    for (client, caller) in &mut callers {
        caller.call(*client, run.params.in_flight);
    }
    while Instant::now() < run.window().end {
        for (client, caller) in &mut callers {
            let written = caller.writer.written;
            client.poll(caller, Duration::ZERO);
            // An empty flush would make renet repeat its acks, at the server's cost.
            if caller.writer.written > written {
                client.flush();
            }
        }
    }
    complete(|| {
        let missing = callers.iter_mut().map(|(client, caller)| {
            caller.refill = false;
            turn(*client, caller, Duration::ZERO);
            caller.in_flight()
        });
        missing.sum()
    })?;
    Ok(None)
}

/// Measures the median round trip in microseconds.
pub fn ping(client: &mut impl Client, run: &Run) -> Figure {
    let mut caller = Caller::new(&Pattern::new(run.params.size), false);
    let (window, mut trips) = (run.window(), Vec::new());
    sleep_until(run.start);
    while trips.is_empty() || Instant::now() < window.end {
        let sent = Instant::now();
        caller.call(client, run.params.in_flight);
        complete(|| {
            client.poll(&mut caller, BLOCK);
            caller.in_flight()
        })?;
        if sent >= window.start {
            trips.push(sent.elapsed());
        }
    }
    Ok(Some(percentile(&mut trips, 0.5)?.as_secs_f64() * 1e6))
}
