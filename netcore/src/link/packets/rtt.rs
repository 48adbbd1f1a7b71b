/// Assumed until the first measurement.
const INITIAL: u64 = 200_000;
/// A packet that lay unread for longer met a stall, which says nothing about the path.
const LONGEST_FRAME: u64 = 50_000;

/// The round trip, in microseconds.
pub(in crate::link) struct Rtt {
    pub smoothed: u64,
    pub deviation: u64,
    pub latest: u64,
    pub least: Option<u64>,
}

impl Rtt {
    pub fn new() -> Self {
        Self { smoothed: INITIAL, deviation: INITIAL / 4, latest: INITIAL, least: None }
    }

    /// `unseen` is how much of `sample` may have been spent waiting for a poll on either side.
    #[inline]
    pub fn update(&mut self, sample: u64, unseen: u64) {
        let least = self.least.unwrap_or(sample).min(sample);
        self.latest = sample.saturating_sub(unseen.saturating_sub(LONGEST_FRAME)).max(least);
        if self.least.replace(least).is_none() {
            (self.smoothed, self.deviation) = (sample, sample / 2);
        } else {
            self.deviation = (3 * self.deviation + self.smoothed.abs_diff(self.latest)) / 4;
            self.smoothed = (7 * self.smoothed + self.latest) / 8;
        }
    }

    /// How long after a later packet's acknowledgement an earlier one may still be on its way.
    #[inline]
    pub fn loss_delay(&self) -> u64 {
        let rtt = self.smoothed.max(self.latest);
        rtt + (rtt / 8).max(self.deviation).max(1000)
    }

    /// How long an immediate acknowledgement may take.
    #[inline]
    pub fn patience(&self) -> u64 {
        self.smoothed + (4 * self.deviation).max(5000)
    }
}
