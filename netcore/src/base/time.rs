use std::ops::{Add, Sub};
use std::time::Duration;

/// A moment on a monotonic clock, real or simulated, in microseconds since the clock started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub(crate) u64);

impl Time {
    /// When the clock started.
    pub const ZERO: Time = Time(0);
    /// Later than any moment that comes.
    pub const NEVER: Time = Time(u64::MAX);

    /// The time from the clock's start to this moment.
    pub fn since_start(self) -> Duration {
        Duration::from_micros(self.0)
    }

    pub(crate) fn from_millis(millis: u64) -> Time {
        Time(millis.saturating_mul(1000))
    }

    pub(crate) fn millis(self) -> u64 {
        self.0 / 1000
    }

    pub(crate) fn plus_micros(self, micros: u64) -> Time {
        Time(self.0.saturating_add(micros))
    }

    pub(crate) fn micros_since(self, earlier: Time) -> u64 {
        self.0.saturating_sub(earlier.0)
    }
}

impl Add<Duration> for Time {
    type Output = Time;

    /// Stops at [`Time::NEVER`].
    fn add(self, duration: Duration) -> Time {
        self.plus_micros(micros(duration))
    }
}

impl Sub for Time {
    type Output = Duration;

    /// Zero if `earlier` is in fact later.
    fn sub(self, earlier: Time) -> Duration {
        Duration::from_micros(self.micros_since(earlier))
    }
}

pub(crate) fn micros(duration: Duration) -> u64 {
    duration.as_micros().try_into().unwrap_or(u64::MAX)
}
