use crate::Time;

/// How much unused time can be saved up, in microseconds.
const BURST: u64 = 100_000;

/// So many bytes a second.
pub(in crate::objects) struct Budget {
    per_second: u64,
    /// When all that was spent will have been earned.
    paid_at: Time,
}

impl Budget {
    /// It takes over what was spent under the one `before`.
    pub fn new(now: Time, per_second: u32, before: Option<&Budget>) -> Self {
        let per_second = per_second.max(1).into();
        let owed = before.map_or(0, |before| before.paid_at.micros_since(now) * before.per_second);
        Self { per_second, paid_at: now.plus_micros(owed / per_second) }
    }

    pub(super) fn room(&self, now: Time) -> usize {
        (BURST.saturating_sub(self.paid_at.micros_since(now)) * self.per_second).div_ceil(1_000_000) as usize
    }

    /// May overdraw, so that a change larger than the budget gets its turn too.
    pub(super) fn spend(&mut self, now: Time, bytes: usize) {
        self.paid_at = self.paid_at.max(now).plus_micros(bytes as u64 * 1_000_000 / self.per_second);
    }
}
