use crate::Time;

/// A correction changes the clock's speed by at most one part in this many.
const SLEW: u64 = 20;
/// A clock that is wrong by more microseconds than this is not nursed back.
const FAR_OFF: i64 = 250_000;

/// Follows an estimate of another clock without jumping or running backwards.
#[derive(Default)]
pub(crate) struct SmoothClock {
    /// The offset that was last applied, and when.
    last: Option<(i64, Time)>,
}

impl SmoothClock {
    /// `offset` is what the estimate adds to `now`. Without one, the clock runs on as it was.
    pub fn read(&mut self, now: Time, offset: Option<i64>) -> Time {
        let offset = match (self.last, offset) {
            (None, None) => return Time::ZERO,
            (Some((offset, _)), None) | (None, Some(offset)) => offset,
            // Readings this close together would round every correction down to nothing.
            (Some((applied, at)), _) if now.micros_since(at) < SLEW => {
                return Time(now.0.saturating_add_signed(applied));
            }
            (Some((applied, at)), Some(wanted)) => {
                let (error, elapsed) = (wanted - applied, now.micros_since(at));
                let step = if error < -FAR_OFF { elapsed / 2 } else { elapsed / SLEW } as i64;
                if error > FAR_OFF { wanted } else { applied + error.clamp(-step, step) }
            }
        };
        self.last = Some((offset, now));
        Time(now.0.saturating_add_signed(offset))
    }
}
