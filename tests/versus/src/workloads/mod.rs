//! What is timed. Each workload is written once, over the traits in `systems::api`.

mod bulk;
mod catalogue;
mod echo;
mod idle;
mod loss;
pub mod message;
pub mod run;
pub mod sync;
mod tick;

use std::ops::Range;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::systems::api::{Client, Server, Wire};
use catalogue::LOSS_BYTES;
pub use catalogue::WORKLOADS;
use run::{Figure, Run};

pub struct Workload {
    pub metric: Metric,
    pub params: Params,
    logic: Logic,
}

/// A row of the results.
pub struct Metric {
    pub name: &'static str,
    pub unit: &'static str,
    pub wire: Wire,
    /// It needs a system that replicates objects.
    pub objects: bool,
    pub more_is_better: bool,
    pub rival: Rival,
    /// How many times better than its rival netcore should be.
    pub target: Option<f64>,
}

/// The peer that netcore is held against.
pub enum Rival {
    Best,
    BestEncrypted,
    Named(&'static str),
}

/// A workload's sizes.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Params {
    pub clients: usize,
    /// Messages per tick, or in all where there are no ticks.
    pub messages: usize,
    /// Unanswered messages per client, where answers set the pace.
    pub in_flight: usize,
    /// Bytes per message.
    pub size: usize,
    /// Replicated objects.
    pub objects: usize,
    /// Seconds before the measured ones.
    pub warm_up: f64,
    pub seconds: f64,
}

impl Params {
    /// The measured time of a run that begins at `start`.
    pub fn window(&self, start: Instant) -> Range<Instant> {
        let first = start + Duration::from_secs_f64(self.warm_up);
        first..first + Duration::from_secs_f64(self.seconds)
    }

    /// Sizes that a slow machine with small socket buffers can carry without loss.
    pub fn quick(self) -> Self {
        Self {
            clients: self.clients.min(8),
            messages: self.messages.min(64),
            in_flight: self.in_flight.min((128 << 10) / self.size).max(1),
            objects: self.objects.min(2000),
            warm_up: 0.1,
            seconds: 0.3,
            ..self
        }
    }
}

enum Logic {
    Tick(tick::Tick),
    Echo,
    Ping,
    Bulk,
    Idle,
    Loss,
    Sync,
    /// `Sync` through a relay that only counts.
    SyncBytes,
}

impl Workload {
    pub fn named(name: &str) -> Option<&'static Self> {
        WORKLOADS.iter().find(|workload| workload.metric.name == name)
    }

    /// Whether it runs over a bad link.
    pub fn is_lossy(&self) -> bool {
        matches!(self.logic, Logic::Loss)
    }

    /// For a workload that runs through the relay, the row for its bytes and what they are divided by.
    pub fn metered(&'static self, params: &Params) -> Option<(&'static Metric, f64)> {
        let (metric, each_second, seconds) = match self.logic {
            Logic::Loss => (&LOSS_BYTES, params.messages * loss::RATE, params.seconds),
            Logic::SyncBytes => (&self.metric, tick::RATE, params.warm_up + params.seconds),
            _ => return None,
        };
        Some((metric, (params.clients * each_second) as f64 * seconds))
    }

    pub fn has_one_client(&self) -> bool {
        matches!(self.logic, Logic::Ping | Logic::Bulk)
    }

    pub fn serve(&self, server: &mut impl Server, run: &Run) -> Figure {
        match &self.logic {
            Logic::Tick(tick) => tick.serve(server, run),
            Logic::Echo => echo::serve(server, run),
            Logic::Ping => echo::serve(server, run).map(|_| None),
            Logic::Bulk => bulk::serve(server, run),
            Logic::Idle => idle::serve(server, run),
            Logic::Loss => loss::serve(server, run),
            Logic::Sync | Logic::SyncBytes => unreachable!("`sync::run` has these"),
        }
    }

    pub fn load(&self, clients: &mut [impl Client], run: &Run) -> Figure {
        match &self.logic {
            Logic::Tick(tick) => tick.load(clients, run),
            Logic::Echo => echo::flood(clients, run),
            Logic::Ping => echo::ping(&mut clients[0], run),
            Logic::Bulk => bulk::load(&mut clients[0], run),
            Logic::Idle => idle::load(clients, run),
            Logic::Loss => loss::load(clients, run),
            Logic::Sync | Logic::SyncBytes => unreachable!("`sync::run` has these"),
        }
    }
}
