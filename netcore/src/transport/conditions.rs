use std::collections::BTreeMap;
use std::time::Duration;

use super::Transport;
use super::conditioned::Conditioned;
use crate::Time;
use crate::base::time::micros;

/// What IPv4 and UDP add to each frame, and so what it costs of the bandwidth.
const HEADER_BYTES: u64 = 28;
/// Frames on their way in one direction; more are lost.
const MAX_IN_FLIGHT: usize = 65_536;

/// A bad network, repeatable from a seed. Each setting applies to each direction separately.
///
/// ```
/// # use std::time::Duration;
/// let mobile = netcore::Conditions::new().latency(Duration::from_millis(60)).loss(0.05);
/// let client = netcore::Client::builder().conditions(mobile);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Conditions {
    seed: u64,
    latency: Duration,
    jitter: Duration,
    loss: f64,
    burst: f64,
    duplicates: f64,
    reordering: f64,
    reorder_delay: Duration,
    bits_per_second: u64,
    queue: Duration,
}

impl Conditions {
    /// A perfect network.
    pub fn new() -> Self {
        Self::default()
    }

    /// Chooses which frames are affected.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Delays every frame. A round trip takes twice this.
    pub fn latency(self, latency: Duration) -> Self {
        Self { latency, ..self }
    }

    /// Delays each frame by up to this much more, keeping their order.
    pub fn jitter(self, jitter: Duration) -> Self {
        Self { jitter, ..self }
    }

    /// Loses this share of frames, from 0 to 1.
    pub fn loss(self, loss: f64) -> Self {
        Self { loss, ..self }
    }

    /// Makes the losses come in runs of this mean length, if that is more than chance gives.
    pub fn bursts(self, mean_length: f64) -> Self {
        Self { burst: mean_length, ..self }
    }

    /// Delivers this share of frames twice.
    pub fn duplicates(self, duplicates: f64) -> Self {
        Self { duplicates, ..self }
    }

    /// Holds this share of frames back by up to `delay`, so that later ones overtake them.
    pub fn reordering(self, share: f64, delay: Duration) -> Self {
        Self { reordering: share, reorder_delay: delay, ..self }
    }

    /// Adds a bottleneck, which loses frames that would wait longer than `queue` for it.
    pub fn bandwidth(self, bits_per_second: u64, queue: Duration) -> Self {
        Self { bits_per_second, queue, ..self }
    }

    /// Puts `transport` behind these conditions.
    pub fn wrap(self, transport: Box<dyn Transport>) -> Box<dyn Transport> {
        Box::new(Conditioned::new(transport, self))
    }
}

/// One direction of a link under [`Conditions`]: items go in, and come out when they arrive.
pub(crate) struct Shaper<T> {
    conditions: Conditions,
    random: fastrand::Rng,
    in_burst: bool,
    /// In nanoseconds, as a frame can take less than a microsecond.
    bottleneck_free_at: u64,
    last_arrival: Time,
    pushed: u64,
    in_flight: BTreeMap<(Time, u64), T>,
}

impl<T: Clone> Shaper<T> {
    /// Shapers with the same conditions and different `stream`s draw independent numbers.
    pub fn new(conditions: Conditions, stream: u64) -> Self {
        Self {
            conditions,
            random: Self::random(conditions, stream),
            in_burst: false,
            bottleneck_free_at: 0,
            last_arrival: Time::ZERO,
            pushed: 0,
            in_flight: BTreeMap::new(),
        }
    }

    /// What is already on its way stays so.
    pub fn set_conditions(&mut self, conditions: Conditions, stream: u64) {
        (self.conditions, self.random) = (conditions, Self::random(conditions, stream));
    }

    fn random(conditions: Conditions, stream: u64) -> fastrand::Rng {
        fastrand::Rng::with_seed(fastrand::Rng::with_seed(conditions.seed).u64(..) ^ stream).fork()
    }

    pub fn push(&mut self, now: Time, size: usize, item: T) {
        let Some(departure) = self.pass_bottleneck(now, size) else { return };
        if self.loses() || self.in_flight.len() >= MAX_IN_FLIGHT {
            return;
        }
        let jitter = self.up_to(self.conditions.jitter);
        self.last_arrival = self.last_arrival.max(departure + self.conditions.latency + jitter);
        if self.random.f64() < self.conditions.duplicates {
            self.schedule(item.clone());
        }
        self.schedule(item);
    }

    /// Adds an item that is never lost, overtakes nothing and is not overtaken.
    pub fn push_in_order(&mut self, now: Time, item: T) {
        let latest = self.in_flight.last_key_value().map_or(now, |(key, _)| key.0);
        self.last_arrival = self.last_arrival.max(latest);
        self.pushed += 1;
        self.in_flight.insert((latest, self.pushed), item);
    }

    pub fn retain(&mut self, keep: impl Fn(&T) -> bool) {
        self.in_flight.retain(|_, item| keep(item));
    }

    pub fn pop(&mut self, now: Time) -> Option<T> {
        self.in_flight.first_entry().filter(|entry| entry.key().0 <= now).map(|entry| entry.remove())
    }

    pub fn next_arrival(&self) -> Time {
        self.in_flight.first_key_value().map_or(Time::NEVER, |(key, _)| key.0)
    }

    fn schedule(&mut self, item: T) {
        let mut arrival = self.last_arrival;
        if self.random.f64() < self.conditions.reordering {
            arrival = arrival + self.up_to(self.conditions.reorder_delay);
        }
        self.pushed += 1;
        self.in_flight.insert((arrival, self.pushed), item);
    }

    fn up_to(&mut self, most: Duration) -> Duration {
        Duration::from_micros(self.random.u64(..=micros(most)))
    }

    fn pass_bottleneck(&mut self, now: Time, size: usize) -> Option<Time> {
        let bits = (size as u64 + HEADER_BYTES) * 8;
        let Some(nanos) = (bits * 1_000_000_000).checked_div(self.conditions.bits_per_second) else {
            return Some(now);
        };
        let start = self.bottleneck_free_at.max(now.0 * 1000);
        if Time(start / 1000) > now + self.conditions.queue {
            return None;
        }
        self.bottleneck_free_at = start + nanos;
        Some(Time(self.bottleneck_free_at / 1000))
    }

    /// A two-state model whose long-run share of losses is `loss`, whatever the burst length.
    fn loses(&mut self) -> bool {
        let Conditions { loss, burst, .. } = self.conditions;
        let chance = match self.in_burst {
            // Independent losses already come in runs of 1 / (1 - loss).
            _ if burst * (1.0 - loss) <= 1.0 || loss <= 0.0 => loss,
            true => 1.0 - 1.0 / burst,
            false => loss / (burst * (1.0 - loss)),
        };
        self.in_burst = self.random.f64() < chance;
        self.in_burst
    }
}
