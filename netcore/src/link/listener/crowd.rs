use std::time::Duration;

use crate::Time;

/// Traffic is counted over periods of this many microseconds: about a tick.
const PERIOD: u64 = 32_000;
/// A wake-up costs about as much as a packet, so with this many to each it hardly shows.
const BATCH: u32 = 16;
/// The longest that packets are left to gather, which is also the precision of a poll's timeout.
const LONGEST: u64 = 1000;
/// Gathering must be likely to find a few packets, and from more connections than make a batch:
/// fewer peers that each wait for an answer would never fill one.
const MIN_PACKETS: u32 = 3 * (PERIOD / LONGEST) as u32;
const MIN_CONNECTIONS: u32 = 2 * BATCH;

#[derive(Clone, Copy, Default)]
struct Traffic {
    packets: u32,
    connections: u32,
}

/// Tells when so many are sending that waking for each packet would be a waste.
#[derive(Default)]
pub(super) struct Crowd {
    period: u32,
    current: Traffic,
    last: Traffic,
    news: bool,
}

impl Crowd {
    /// `last_period` is kept for each connection.
    #[inline]
    pub fn hear(&mut self, now: Time, last_period: &mut u32) {
        let period = (now.0 / PERIOD) as u32;
        if period != self.period {
            let ended = std::mem::take(&mut self.current);
            self.last = if period == self.period.wrapping_add(1) { ended } else { Traffic::default() };
            self.period = period;
        }
        self.current.packets += 1;
        self.current.connections += u32::from(std::mem::replace(last_period, period) != period);
        self.news = true;
    }

    /// How long a batch takes to gather, if that is worth waiting for. It is not if nothing has come
    /// since the last time of asking, so that a lull is slept through.
    #[inline]
    pub fn gathering_time(&mut self) -> Option<Duration> {
        let Traffic { packets, connections } = self.last;
        (std::mem::take(&mut self.news) && packets >= MIN_PACKETS && connections >= MIN_CONNECTIONS)
            .then(|| Duration::from_micros(LONGEST.min(PERIOD * u64::from(BATCH) / u64::from(packets))))
    }
}
