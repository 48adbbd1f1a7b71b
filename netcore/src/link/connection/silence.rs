//! What happens between a peer's falling silent and its timing out.

use super::Connection;
use crate::Time;
use crate::link::Route;
use crate::transport::StreamCommand;

/// A stream gets at least this long to answer a ping, in microseconds.
const MIN_PATIENCE: u64 = 500_000;
/// A stream that was given up may only have been slow, so for this long each next one gets twice the time.
const CALM: u64 = 30_000_000;
const MAX_DOUBLINGS: u8 = 3;

#[derive(Default)]
pub(super) struct Silence {
    /// Whether it has lasted long enough to tell the game, and what the game was last told.
    pub is_long: bool,
    reported: bool,
    redial_due: bool,
    doublings: u8,
    redialled_at: Time,
}

impl Connection {
    /// Whether the game has yet to hear of an interruption, or of its end.
    #[inline]
    pub fn has_news(&self) -> bool {
        self.silence.is_long != self.silence.reported && (self.silence.reported || self.is_open())
    }

    /// That news: `true` for an interruption.
    #[inline]
    pub fn take_news(&mut self) -> Option<bool> {
        self.has_news().then(|| {
            self.silence.reported = self.silence.is_long;
            self.silence.is_long
        })
    }

    #[inline]
    fn interrupted_at(&self) -> Time {
        let counts = self.times_out && self.lanes_open && !self.silence.is_long;
        if counts { self.last_heard.plus_micros(self.settings.interruption) } else { Time::NEVER }
    }

    /// When the address at either end of a stream changes, it falls silent without breaking.
    #[inline]
    fn redial_at(&self) -> Time {
        if self.settings.is_server || !self.route.carrier.lossless || !self.times_out {
            return Time::NEVER;
        }
        let Silence { redialled_at, doublings, .. } = self.silence;
        let patience = self.settings.keep_alive + (2 * self.sent.rtt.patience()).max(MIN_PATIENCE);
        let doublings = if self.last_heard.micros_since(redialled_at) > CALM { 0 } else { doublings };
        redialled_at.max(self.last_heard).plus_micros(patience << doublings)
    }

    #[inline]
    pub(super) fn silence_timer(&self) -> Time {
        self.interrupted_at().min(self.redial_at())
    }

    pub(super) fn judge_silence(&mut self, now: Time) {
        self.silence.is_long |= self.interrupted_at() <= now;
        if self.redial_at() > now {
            return;
        }
        let silence = &mut self.silence;
        let earlier = if now.micros_since(silence.redialled_at) > CALM { 0 } else { silence.doublings };
        silence.doublings = MAX_DOUBLINGS.min(earlier + 1);
        (silence.redialled_at, silence.redial_due) = (now, true);
    }

    #[inline]
    pub(in crate::link) fn take_command(&mut self) -> Option<(Route, StreamCommand)> {
        std::mem::take(&mut self.silence.redial_due).then_some((self.route, StreamCommand::Abort))
    }
}
