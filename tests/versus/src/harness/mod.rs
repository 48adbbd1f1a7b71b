//! Runs the workloads: each run in two fresh processes, the systems taking turns.

pub mod child;
pub mod control;
mod relay;
mod trial;

use std::thread;

use crate::report::Results;
use crate::systems::System;
use crate::workloads::{Metric, Params, Workload};

pub struct Plan {
    pub workloads: Vec<(&'static Workload, Params)>,
    pub systems: Vec<&'static System>,
    pub runs: usize,
    /// How often a run is tried before it is given up.
    pub attempts: usize,
}

impl Plan {
    pub fn run(&self) -> Results {
        let mut results = Results::new(&self.systems);
        for &(workload, params) in &self.workloads {
            // A lossy workload mostly waits, so all systems can run it at once.
            let at_once = if workload.is_lossy() { self.systems.len() } else { 1 };
            for round in 0..self.runs {
                let mut systems = self.systems.clone();
                systems.retain(|system| system.life(&workload.metric).is_some());
                let first = round.checked_rem(systems.len()).unwrap_or(0);
                systems.rotate_left(first);
                for group in systems.chunks(at_once) {
                    thread::scope(|scope| {
                        let start = |&system| {
                            (system, scope.spawn(move || self.measure(system, workload, params, round)))
                        };
                        for (system, thread) in group.iter().map(start).collect::<Vec<_>>() {
                            match thread.join().expect("a trial does not panic") {
                                Some(figures) => results.record(system, &figures),
                                None => results
                                    .failures
                                    .push(format!("{} on {}", workload.metric.name, system.name)),
                            }
                        }
                    });
                }
            }
        }
        results
    }

    fn measure(
        &self,
        system: &System,
        workload: &'static Workload,
        params: Params,
        round: usize,
    ) -> Option<Vec<(&'static Metric, f64)>> {
        let label = format!("{:<6} {}/{} {:<7}", workload.metric.name, round + 1, self.runs, system.name);
        (0..self.attempts).find_map(|attempt| {
            let seed = (round * self.attempts + attempt) as u64;
            let figures = trial::run(system, workload, params, seed)
                .inspect_err(|error| eprintln!("{label} does not count: {error:#}"))
                .ok()?;
            let shown: Vec<_> =
                figures.iter().map(|(metric, value)| format!("{value:.1} {}", metric.unit)).collect();
            eprintln!("{label} {}", shown.join(", "));
            Some(figures)
        })
    }
}
