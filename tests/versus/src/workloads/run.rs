//! The timetable of one run, which both processes share, and the loops that workloads have in common.

use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::Params;
use crate::harness::control;
use crate::systems::api::{Endpoint, Handler, Server};

/// How long a message may wait where a workload asks for prompt handling.
pub const NAP: Duration = Duration::from_millis(1);
/// The timeout of a poll that expects traffic.
pub const BLOCK: Duration = Duration::from_millis(10);
/// A message that is this late counts as lost.
const PATIENCE: Duration = Duration::from_secs(15);

/// A workload's figure, from whichever side measures it.
pub type Figure = Result<Option<f64>>;

pub struct Run {
    pub params: Params,
    pub start: Instant,
    /// The server's resident KiB before it listened.
    pub memory_before: f64,
}

impl Run {
    /// The measured time.
    pub fn window(&self) -> Range<Instant> {
        self.params.window(self.start)
    }

    /// The measured ticks, at `rate` a second.
    pub fn ticks(&self, rate: usize) -> Range<usize> {
        let count = |seconds: f64| (seconds * rate as f64).ceil() as usize;
        let first = count(self.params.warm_up);
        first..first + count(self.params.seconds)
    }

    /// When a tick, or a fraction of one, is due.
    pub fn due(&self, tick: f64, rate: usize) -> Instant {
        self.start + Duration::from_secs_f64(tick / rate as f64)
    }
}

/// Repeats `step`, which returns how many messages are missing, until none is.
pub fn complete(mut step: impl FnMut() -> usize) -> Result<()> {
    let (mut missing, mut since) = (step(), Instant::now());
    while missing > 0 {
        match step() {
            same if same == missing => {
                ensure!(since.elapsed() < PATIENCE, "{missing} messages never came")
            }
            other => (missing, since) = (other, Instant::now()),
        }
    }
    Ok(())
}

pub fn sleep_until(time: Instant) {
    thread::sleep(time.saturating_duration_since(Instant::now()));
}

/// One turn of a loop that sends as soon as it can.
pub fn turn(endpoint: &mut impl Endpoint, handler: &mut impl Handler, timeout: Duration) {
    endpoint.poll(handler, timeout);
    endpoint.flush();
}

/// Handles messages within about a [`NAP`] of their arrival, until `end`. The server waits in its own
/// poll or, with `naps`, the game sleeps and polls it once a nap.
pub fn attend(server: &mut impl Server, handler: &mut impl Handler, end: Instant, naps: bool) {
    while let Some(left) = end.checked_duration_since(Instant::now()) {
        if naps {
            thread::sleep(left.min(NAP));
        }
        server.poll(handler, if naps { Duration::ZERO } else { left });
    }
}

/// Keeps serving until the clients have all that they expect.
pub fn outlast_clients(server: &mut impl Server, handler: &mut impl Handler) {
    while !control::has_order() {
        turn(server, handler, NAP);
    }
}

/// The sample that `fraction` of the samples lie below.
pub fn percentile(samples: &mut [Duration], fraction: f64) -> Result<Duration> {
    ensure!(!samples.is_empty(), "nothing was measured");
    Ok(*samples.select_nth_unstable((samples.len() as f64 * fraction) as usize).1)
}
