use std::collections::VecDeque;
use std::time::Duration;

use super::time::{Time, micros};

/// Beyond this the oldest go, for a proxy that is not being drawn.
const MAX_STATES: usize = 256;

/// The recent states of a proxy, for drawing it a little in the past, between two that are known.
///
/// ```
/// # use std::time::Duration;
/// # use netcore::{Interpolation, Time};
/// let ms = Duration::from_millis;
/// let mut x = Interpolation::new(ms(100));
/// x.push(Time::ZERO + ms(1000), 0.0);
/// x.push(Time::ZERO + ms(1050), 8.0);
///
/// // In a game the time is `net.arrival_time()`.
/// let (from, to, share) = x.at(Time::ZERO + ms(1125)).unwrap();
/// assert_eq!(from + (to - from) * share, 4.0);
/// ```
#[derive(Clone, Debug)]
pub struct Interpolation<T> {
    states: VecDeque<(Time, T)>,
    delay: u64,
}

impl<T> Interpolation<T> {
    /// `delay` is how far behind the newest state it draws. Three send intervals ride out a loss or two.
    pub fn new(delay: Duration) -> Self {
        Self { states: VecDeque::new(), delay: micros(delay) }
    }

    /// Adds the state that the server had at `time`. One that is older than the newest is ignored.
    pub fn push(&mut self, time: Time, state: T) {
        self.states.pop_back_if(|(newest, _)| *newest == time);
        if self.states.back().is_none_or(|(newest, _)| *newest < time) {
            self.states.push_back((time, state));
        }
        if self.states.len() > MAX_STATES {
            self.states.pop_front();
        }
    }

    /// Forgets every state, so that the next is shown at once, as after a teleport.
    pub fn clear(&mut self) {
        self.states.clear();
    }

    /// The newest state.
    pub fn latest(&self) -> Option<&T> {
        self.states.back().map(|(_, state)| state)
    }

    /// The two states to draw between at `now`, and how far to go from the first to the second, from 0
    /// to 1. It never goes beyond the newest.
    pub fn at(&self, now: Time) -> Option<(&T, &T, f32)> {
        let shown = Time(now.0.saturating_sub(self.delay));
        let next = self.states.partition_point(|(time, _)| *time <= shown);
        let (start, from) = self.states.get(next.saturating_sub(1))?;
        let Some((end, to)) = self.states.get(next).filter(|_| next > 0) else {
            return Some((from, from, 0.0));
        };
        // After a rest nothing was sent, so the move took only the last part of the gap.
        let span = end.micros_since(*start).min(self.delay).max(1);
        Some((from, to, 1.0 - (end.micros_since(shown) as f32 / span as f32).min(1.0)))
    }
}
