use crate::Time;

/// How much unused time can be saved up, in microseconds.
const BURST: u64 = 100_000;

/// So many bytes a second.
pub(in crate::objects) struct Budget {
    pub per_second: u32,
    /// When all that was spent will have been earned.
    paid_at: Time,
}

impl Budget {
    pub fn new(per_second: u32) -> Self {
        Self { per_second, paid_at: Time::ZERO }
    }

    fn rate(&self) -> u64 {
        self.per_second.max(1).into()
    }

    pub(super) fn room(&self, now: Time) -> usize {
        (BURST.saturating_sub(self.paid_at.micros_since(now)) * self.rate()).div_ceil(1_000_000) as usize
    }

    /// May overdraw, so that a change larger than the budget gets its turn too.
    pub(super) fn spend(&mut self, now: Time, bytes: usize) {
        self.paid_at = self.paid_at.max(now).plus_micros(bytes as u64 * 1_000_000 / self.rate());
    }
}
