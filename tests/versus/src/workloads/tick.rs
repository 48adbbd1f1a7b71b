//! A game loop: each tick the server drains, broadcasts and flushes, and each client sends an input.

use std::time::Duration;

use super::message::{Checker, Pattern, Writer};
use super::run::{Figure, NAP, Run, attend, complete, outlast_clients, sleep_until, turn};
use crate::os::process::cpu_time;
use crate::systems::api::{Client, Delivery, Server};

pub const RATE: usize = 30;
const INPUT_SIZE: usize = 24;

pub struct Tick {
    /// Reliable broadcasts per tick, beside the unreliable ones that the parameters give.
    pub reliable: usize,
    pub inputs: Inputs,
}

#[derive(PartialEq)]
pub enum Inputs {
    /// They are drained once a tick.
    Together,
    /// They arrive all through the tick, while the server waits in its own poll.
    Spread,
    /// As `Spread`, but the game gathers wake-ups for the library, by sleeping between polls.
    Napping,
}

impl Tick {
    /// Measures microseconds of CPU per client per tick.
    pub fn serve(&self, server: &mut impl Server, run: &Run) -> Figure {
        let (params, measured) = (run.params, run.ticks(RATE));
        let pattern = Pattern::new(params.size);
        let mut lanes = [(Delivery::Unreliable, params.messages), (Delivery::Reliable, self.reliable)]
            .map(|(delivery, count)| (delivery, count, Writer::new(&pattern, delivery)));
        let mut inputs = Checker::new(&Pattern::new(INPUT_SIZE), params.clients);

        let mut cpu_before = Duration::ZERO;
        for tick in 0..measured.end {
            if tick == measured.start {
                cpu_before = cpu_time()?;
            }
            let due = run.due(tick as f64, RATE);
            match self.inputs {
                Inputs::Together => sleep_until(due),
                _ => attend(server, &mut inputs, due, self.inputs == Inputs::Napping),
            }
            server.poll(&mut inputs, Duration::ZERO);
            for (delivery, count, writer) in &mut lanes {
                (0..*count).for_each(|_| server.broadcast(*delivery, writer.next()));
            }
            server.flush();
        }
        let cpu = cpu_time()? - cpu_before;
        warn_if_late("server", run);

        outlast_clients(server, &mut inputs);
        complete(|| {
            turn(server, &mut inputs, NAP);
            params.clients * measured.end - inputs.received
        })?;
        Ok(Some(cpu.as_secs_f64() * 1e6 / (params.clients * measured.len()) as f64))
    }

    pub fn load(&self, clients: &mut [impl Client], run: &Run) -> Figure {
        let (params, ticks) = (run.params, run.ticks(RATE).end);
        let (state, input) = (Pattern::new(params.size), Pattern::new(INPUT_SIZE));
        let mut players: Vec<_> = clients
            .iter_mut()
            .map(|client| (client, Checker::new(&state, 1), Writer::new(&input, Delivery::Unreliable)))
            .collect();

        for tick in 0..ticks {
            for (index, (client, checker, writer)) in players.iter_mut().enumerate() {
                // Unless spread, the clients take their turn while the server sleeps.
                let phase =
                    if self.inputs == Inputs::Together { 0.5 } else { index as f64 / params.clients as f64 };
                sleep_until(run.due(tick as f64 + phase, RATE));
                client.poll(checker, Duration::ZERO);
                client.send(Delivery::Unreliable, writer.next());
                client.flush();
            }
        }
        warn_if_late("load generator", run);

        let expected = ticks * (params.messages + self.reliable);
        complete(|| {
            let missing = players.iter_mut().map(|(client, checker, _)| {
                turn(*client, checker, Duration::ZERO);
                expected - checker.received
            });
            missing.sum()
        })?;
        Ok(None)
    }
}

/// A side that cannot keep up changes what the other one sees in a tick.
pub fn warn_if_late(side: &str, run: &Run) {
    let late = run.due(run.ticks(RATE).end as f64, RATE).elapsed();
    if late.as_secs_f64() > run.params.seconds / 10.0 {
        eprintln!("warning: the {side} did not hold {RATE} Hz, and ended {late:.0?} late");
    }
}
