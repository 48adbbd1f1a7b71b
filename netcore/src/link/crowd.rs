use crate::Time;

/// Connections are counted over periods of this many microseconds: about a tick.
const PERIOD: u64 = 32_000;
/// From this many in a period, a millisecond gathers several packets. Counting connections and not
/// packets keeps a few peers that wait on each answer from being slowed.
const CROWDED: u32 = 128;

/// Whether so many connections are sending that waking for each packet would be a waste.
#[derive(Default)]
pub(super) struct Crowd {
    period: u32,
    heard: u32,
    heard_before: u32,
    news: bool,
}

impl Crowd {
    /// `last_period` is kept for each connection.
    #[inline]
    pub fn hear(&mut self, now: Time, last_period: &mut u32) {
        let period = (now.0 / PERIOD) as u32;
        if period != self.period {
            let follows = period == self.period.wrapping_add(1);
            (self.period, self.heard_before, self.heard) = (period, if follows { self.heard } else { 0 }, 0);
        }
        self.heard += u32::from(std::mem::replace(last_period, period) != period);
        self.news = true;
    }

    /// False as well if nothing has come since it was last asked, so that a lull is slept through.
    #[inline]
    pub fn is_sending(&mut self) -> bool {
        std::mem::take(&mut self.news) && self.heard.max(self.heard_before) >= CROWDED
    }
}
