//! How fast to send: a paced window that gives way to queueing delay, and to loss that sending causes.
//!
//! Delay or loss that is still there after a back-off is the path's own, and no reason to slow down.

use std::ops::RangeInclusive;

use crate::Time;

const PACKET: usize = 1200;
const INITIAL_WINDOW: usize = 32 * PACKET;
const MIN_WINDOW: usize = 3 * PACKET;
const MAX_WINDOW: usize = 4 << 20;
/// What the window gains in a round trip while there is some queue, but at most an eighth of itself.
const ADDITIVE_STEP: usize = 2 * PACKET;
/// The least that one back-off leaves of the window. With more, a narrow path stays overrun, and the
/// loss that follows is taken for its own.
const DEEPEST_CUT: f32 = 0.33;
/// The pacer lets at least this much go at once.
const MIN_BURST: usize = 8 * PACKET;

/// Queueing delays, in microseconds: below one the path counts as empty, above the other as full.
const CALM_QUEUE: u64 = 4_000;
const FULL_QUEUE: u64 = 16_000;
/// The queue that a round of fast growth may build before its effect is seen.
const OVERSHOOT: f32 = 22_000.0;
/// Calm rounds after a back-off before growth speeds up. Until then it is additive, which makes
/// flows converge on equal shares.
const CAUTIOUS_ROUNDS: u32 = 5;

/// Rounds are counted from the last back-off. Round 0 was sent before it and tells nothing new; this
/// one shows the round trip without our queue; and the next two, as losses show late, the path's own loss.
const DRAINED: u8 = 1;
const LOSS_SAMPLED: RangeInclusive<u8> = 2..=3;
/// The path's own loss is averaged over about this many packets.
const OWN_LOSS_PACKETS: f32 = 200.0;
const MAX_OWN_LOSS: f32 = 0.5;
/// How much more than its own the path may lose.
const TOLERATED_LOSS: f32 = 0.03;

/// The packets sent in about one round trip.
#[derive(Clone, Copy, Default)]
struct Round {
    /// The round ends when this packet, or a later one, is acknowledged.
    until: u64,
    acked: u32,
    acked_bytes: usize,
    lost: u32,
    rtt_sum: u64,
    rtt_samples: u32,
    peak_in_flight: usize,
}

pub(in crate::link) struct Congestion {
    window: usize,
    /// The lowest mean round trip of any round since the last back-off.
    base_rtt: u64,
    /// The round trip that was too long to be believed after the last back-off, or 0.
    doubted_rtt: u32,
    /// The last few round trips, less any time that may have been spent waiting for a poll.
    recent_rtts: [u32; 4],
    round: Round,
    previous_peak: usize,
    calm_rounds: u32,
    /// Which round since the last back-off this is.
    age: u8,
    loss: LossJudge,
    /// Bytes that the pacer would let go at `paced_at`.
    allowance: i64,
    paced_at: Time,
}

impl Congestion {
    pub fn new() -> Self {
        Self {
            window: INITIAL_WINDOW,
            base_rtt: u64::MAX,
            doubted_rtt: 0,
            recent_rtts: [0; 4],
            round: Round::default(),
            previous_peak: 0,
            calm_rounds: 100,
            age: u8::MAX,
            loss: LossJudge::default(),
            allowance: MIN_BURST as i64,
            paced_at: Time::ZERO,
        }
    }

    #[inline]
    pub fn window(&self, lossless: bool) -> usize {
        if lossless { MAX_WINDOW } else { self.window }
    }

    /// When the pacer next lets a packet go. An endpoint that polls every `poll_interval`
    /// microseconds may save up for that long, or it could never reach the rate.
    #[inline]
    pub fn next_departure(&mut self, now: Time, rtt: u64, poll_interval: u64) -> Time {
        let (bytes, micros) = (self.window as u64 * 5 / 4, rtt.max(1));
        let burst = (bytes * poll_interval.clamp(2000, 50_000) / micros).max(MIN_BURST as u64) as i64;
        let earned = (bytes.saturating_mul(now.micros_since(self.paced_at)) / micros).min(1 << 40) as i64;
        if earned > 0 {
            self.allowance = (self.allowance + earned).min(burst);
            self.paced_at = now;
        }
        if self.allowance > 0 {
            now
        } else {
            now.plus_micros((1 - self.allowance) as u64 * micros / bytes + 1)
        }
    }

    #[inline]
    pub fn on_sent(&mut self, size: usize, in_flight: usize) {
        self.allowance = (self.allowance - size as i64).max(-(MIN_BURST as i64));
        self.round.peak_in_flight = self.round.peak_in_flight.max(in_flight);
    }

    /// Up to `unseen` of the sample was spent waiting for a poll, and half of that is likeliest.
    #[inline]
    pub fn on_rtt(&mut self, sample: u64, unseen: u64) {
        self.round.rtt_sum += sample.saturating_sub(unseen / 2);
        self.round.rtt_samples += 1;
        self.recent_rtts.rotate_right(1);
        self.recent_rtts[0] = sample.saturating_sub(unseen).try_into().unwrap_or(u32::MAX);
    }

    pub fn on_lost(&mut self) {
        self.round.lost += 1;
    }

    /// `largest` is the highest packet acknowledged, and `next` the next to be sent.
    #[inline]
    pub fn on_acked(&mut self, packets: u32, bytes: usize, largest: u64, next: u64) {
        self.round.acked += packets;
        self.round.acked_bytes += bytes;
        if largest >= self.round.until {
            self.end_round(next);
        }
        if self.age <= DRAINED || !self.is_used() {
            return;
        }
        let (least, most) =
            self.recent_rtts.iter().fold((u32::MAX, 0), |(a, b), &rtt| (rtt.min(a), rtt.max(b)));
        // A queue changes smoothly, so samples that scatter are discounted as jitter.
        let rtt = u64::from(least.saturating_sub((most - least) / 2));
        let queue = rtt.saturating_sub(self.base_rtt);
        if queue > FULL_QUEUE {
            return self.back_off(0.9 * self.base_rtt as f32 / rtt as f32, next);
        }
        let fastest =
            if queue > CALM_QUEUE { 0.0 } else { (OVERSHOOT / self.base_rtt.max(1) as f32).clamp(0.2, 1.0) };
        let growth = (self.calm_rounds.saturating_sub(CAUTIOUS_ROUNDS) as f32 * 0.04).min(fastest);
        // Scaled for the bytes that the path loses, which are never acknowledged.
        let bytes = bytes as f32 / (1.0 - self.loss.own());
        let gain = bytes * growth.max(ADDITIVE_STEP.min(self.window / 8) as f32 / self.window as f32);
        self.window = (self.window + gain as usize).min(MAX_WINDOW);
    }

    /// A window that is not being used is neither proven nor to blame.
    fn is_used(&self) -> bool {
        self.round.peak_in_flight.max(self.previous_peak) * 2 >= self.window
    }

    fn end_round(&mut self, next: u64) {
        let round = std::mem::replace(&mut self.round, Round { until: next, ..Round::default() });
        let age = self.age;
        (self.previous_peak, self.age) = (round.peak_in_flight, age.saturating_add(1));
        if let Some(mean) = round.rtt_sum.checked_div(round.rtt_samples.into()).filter(|_| age >= DRAINED) {
            if age == DRAINED && self.is_still_queueing(mean) {
                return self.back_off(0.9 * self.base_rtt as f32 / mean as f32, next);
            }
            self.base_rtt = if age == DRAINED { mean } else { self.base_rtt.min(mean) };
            let queueing = mean - self.base_rtt > 2 * CALM_QUEUE && self.is_used();
            self.calm_rounds = if queueing { 0 } else { self.calm_rounds.saturating_add(1) };
        }
        let (lost, total) = (round.lost as f32, (round.lost + round.acked) as f32);
        if LOSS_SAMPLED.contains(&age) {
            self.loss.learn(lost, total);
        } else if age > DRAINED && self.loss.is_caused(lost, total) && self.is_used() {
            // From what got through, since the window has grown on while the loss came to light.
            let carried = round.acked_bytes as f32 / (1.0 - self.loss.own());
            self.back_off(0.85 * (carried / self.window as f32).min(1.0), next);
        }
    }

    /// On a narrow path one back-off may not drain the queue. A much longer round trip than before is
    /// the path's own only once a further back-off has failed to shorten it.
    fn is_still_queueing(&mut self, rtt: u64) -> bool {
        let doubted = u64::from(std::mem::take(&mut self.doubted_rtt));
        let is_long = rtt.saturating_sub(self.base_rtt) > 2 * FULL_QUEUE && self.window > MIN_WINDOW;
        if is_long && self.is_used() && (doubted == 0 || rtt < doubted / 8 * 7) {
            self.doubted_rtt = rtt.try_into().unwrap_or(u32::MAX);
        }
        self.doubted_rtt > 0
    }

    /// `factor` is meant to go low enough to drain the queue.
    fn back_off(&mut self, factor: f32, next: u64) {
        self.window = ((self.window as f32 * factor.max(DEEPEST_CUT)) as usize).max(MIN_WINDOW);
        (self.round.until, self.age, self.calm_rounds) = (next, 0, 0);
    }
}

/// Tells the loss that sending causes from the path's own.
///
/// The path's own is measured only just after a back-off. Were it tracked all the time, loss that
/// creeps up with the rate would come to count as normal.
#[derive(Default)]
struct LossJudge {
    own_lost: f32,
    own_total: f32,
    /// The packets of the rounds since loss last stayed within what is tolerated.
    lost: f32,
    total: f32,
}

impl LossJudge {
    fn own(&self) -> f32 {
        (self.own_lost / self.own_total.max(1.0)).min(MAX_OWN_LOSS)
    }

    fn learn(&mut self, lost: f32, total: f32) {
        let kept = 1.0 / (1.0 + total / OWN_LOSS_PACKETS);
        *self = Self {
            own_lost: self.own_lost * kept + lost,
            own_total: self.own_total * kept + total,
            ..Self::default()
        };
    }

    /// Whether, with this round, more has been lost than chance explains.
    fn is_caused(&mut self, lost: f32, total: f32) -> bool {
        let tolerated = self.own() + TOLERATED_LOSS;
        (self.lost, self.total) = (self.lost + lost, self.total + total);
        let excess = self.lost - tolerated * self.total;
        let caused = excess > 3.0 + 3.0 * (tolerated * (1.0 - tolerated) * self.total).sqrt();
        if caused || excess <= 0.0 {
            (self.lost, self.total) = (0.0, 0.0);
        }
        caused
    }
}
