use crate::Time;
use crate::base::wire::put_varint;
use crate::link::frame;

/// The time rides with an acknowledgement this often, in microseconds, and without one less often.
const INTERVAL: u64 = 100_000;
const LONGEST_INTERVAL: u64 = 1_000_000;
/// Two clocks drift apart by less than one part in this many.
const DRIFT: u64 = 10_000;
/// A game that reads the estimate gets this many round trips measured in a hurry.
const FIRST_SAMPLES: u8 = 128;
const HURRIED_INTERVAL: u64 = 25_000;
/// On a path with more jitter than this, it takes a steady supply to find quick packets among them.
const CALM: u64 = 2000;
const JITTERY_INTERVAL: u64 = 200_000;

/// Tells the peer our time now and then, and estimates the peer's.
///
/// A packet from the peer shows the least that its clock can be ahead of ours, and one that it
/// acknowledges shows the most. The quickest each way give the tightest bounds, and the estimate is
/// halfway between them.
#[derive(Default)]
pub(super) struct PeerClock {
    least: Option<i64>,
    most: Option<i64>,
    judged_at: Time,
    told_at: Time,
    told: u8,
    samples: u8,
    /// Whether the game reads the estimate.
    pub wanted: bool,
}

impl PeerClock {
    /// Until the peer is known to have heard from us, every packet tells the time.
    #[inline]
    pub fn write(&mut self, now: Time, out: &mut Vec<u8>, acknowledges: bool, heard: bool) {
        let interval = match acknowledges {
            true if self.told < FIRST_SAMPLES => 0,
            true => INTERVAL,
            false => LONGEST_INTERVAL,
        };
        if now.micros_since(self.told_at) >= interval || !heard {
            out.push(frame::CLOCK);
            put_varint(out, now.0);
            (self.told_at, self.told) = (now, self.told.saturating_add(acknowledges.into()));
        }
    }

    /// `echoed` is when the packet would have left, on our clock, if the one that it acknowledges had
    /// taken no time to get there.
    pub fn observe(&mut self, now: Time, theirs: Time, echoed: Option<Time>) {
        let drift = (now.micros_since(std::mem::replace(&mut self.judged_at, now)) / DRIFT) as i64;
        let lead = |ours: Time| theirs.0 as i64 - ours.0 as i64;
        let (least, most) = (lead(now), echoed.map(|echoed| lead(echoed.min(now))));
        // An old bound that a new one contradicts is from before a clock was suspended.
        let old_least = self.least.map(|old| old - drift).filter(|&old| most.is_none_or(|most| old <= most));
        let old_most = self.most.map(|old| old + drift).filter(|&old| old >= least);
        self.least = old_least.max(Some(least));
        self.most = old_most.into_iter().chain(most).min();
        self.samples = self.samples.saturating_add(most.is_some().into());
    }

    /// How often to ping for the estimate's sake, if at all.
    #[inline]
    pub fn sample_interval(&self, now: Time, jitter: u64) -> Option<u64> {
        match self.samples {
            // A silent peer is not worth pestering.
            _ if !self.wanted || now.micros_since(self.judged_at) > 2 * LONGEST_INTERVAL => None,
            ..FIRST_SAMPLES => Some(HURRIED_INTERVAL),
            _ => (jitter > CALM).then_some(JITTERY_INTERVAL),
        }
    }

    #[inline]
    pub fn offset(&self, least_rtt: u64) -> i64 {
        self.least
            .map_or(0, |least| self.most.map_or(least + (least_rtt / 2) as i64, |most| least.midpoint(most)))
    }
}
