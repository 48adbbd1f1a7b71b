use std::collections::BTreeSet;
use std::time::Duration;

use crate::Time;
use crate::base::Map;
use crate::base::time::micros;

/// Tells which timer [`ServerCallbacks::on_timer`](crate::ServerCallbacks::on_timer) is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TimerId(u64);

#[derive(Default)]
pub(super) struct Timers {
    queue: BTreeSet<(Time, TimerId)>,
    /// When each is due, and its period if it repeats.
    set: Map<TimerId, (Time, Option<u64>)>,
    last_id: u64,
}

impl Timers {
    /// A timer is due strictly after `now`, so that one set in a callback waits for a later poll.
    pub fn add(&mut self, now: Time, delay: Duration, repeats: bool) -> TimerId {
        self.last_id += 1;
        let (id, delay) = (TimerId(self.last_id), micros(delay).max(1));
        self.schedule(id, now.plus_micros(delay), repeats.then_some(delay));
        id
    }

    fn schedule(&mut self, id: TimerId, due: Time, period: Option<u64>) {
        self.queue.insert((due, id));
        self.set.insert(id, (due, period));
    }

    pub fn cancel(&mut self, id: TimerId) {
        if let Some((due, _)) = self.set.remove(&id) {
            self.queue.remove(&(due, id));
        }
    }

    pub fn next(&self) -> Time {
        self.queue.first().map_or(Time::NEVER, |&(due, _)| due)
    }

    pub fn pop_due(&mut self, now: Time) -> Option<TimerId> {
        let (due, id) = (self.next() <= now).then(|| self.queue.pop_first())??;
        if let Some((_, Some(period))) = self.set.remove(&id) {
            self.schedule(id, due.plus_micros((now.micros_since(due) / period + 1) * period), Some(period));
        }
        Some(id)
    }
}

/// Counts ticks from the start, so that the rate does not drift. Missed ticks are skipped.
pub(super) struct Ticker {
    start: Time,
    rate: u64,
    done: u64,
}

impl Ticker {
    pub fn new(start: Time, rate: u32) -> Self {
        Self { start, rate: rate.min(10_000).into(), done: 0 }
    }

    #[inline]
    pub fn next(&self) -> Time {
        if self.rate == 0 {
            Time::NEVER
        } else {
            self.start.plus_micros(((self.done + 1) * 1_000_000).div_ceil(self.rate))
        }
    }

    /// The time that the due tick covers, if one is due.
    #[inline]
    pub fn take_due(&mut self, now: Time) -> Option<Duration> {
        let due = now.micros_since(self.start) * self.rate / 1_000_000;
        let periods = due - std::mem::replace(&mut self.done, due);
        (periods > 0).then(|| Duration::from_secs(periods) / self.rate as u32)
    }
}
