//! How fast to send: a paced window that gives way to queueing delay, and to loss that sending causes.
//!
//! Loss that stays the same whatever the rate is the path's own, and is no reason to slow down.

use crate::Time;

const PACKET: usize = 1200;
const INITIAL_WINDOW: usize = 32 * PACKET;
const MIN_WINDOW: usize = 8 * PACKET;
const MAX_WINDOW: usize = 4 << 20;
/// What the window gains in a round trip while there is some queue.
const ADDITIVE_STEP: usize = 2 * PACKET;
/// The pacer lets at least this much go at once.
const MIN_BURST: usize = 12 * PACKET;

/// Queueing delays, in microseconds: below one the path counts as empty, above the other as full.
const CALM_QUEUE: u64 = 4_000;
const FULL_QUEUE: u64 = 18_000;
/// The queue that a round of fast growth may build before its effect is seen.
const OVERSHOOT: f32 = 25_000.0;
/// Calm rounds after a back-off before growth speeds up. Until then it is additive, which makes
/// flows converge on equal shares.
const CAUTIOUS_ROUNDS: u32 = 6;
/// Delay that outlasts this many back-offs is not our queue but the path.
const FUTILE_BACK_OFFS: u8 = 3;
/// The path's own loss is averaged over about this many packets.
const AMBIENT_PACKETS: f32 = 1000.0;

#[derive(Clone, Copy, Default)]
struct Round {
    /// The round ends when this packet, or a later one, is acknowledged.
    until: u64,
    acked: u32,
    lost: u32,
    peak_in_flight: usize,
    /// Its packets were sent before the last back-off, so they tell nothing new.
    stale: bool,
    /// Its packets were the first at a reduced rate.
    reduced: bool,
}

pub(in crate::link) struct Congestion {
    window: usize,
    base_rtt: u64,
    /// The last few round trips, less any time spent waiting for a poll.
    recent_rtts: [u32; 4],
    round: Round,
    previous_peak: usize,
    calm_rounds: u32,
    back_offs: u8,
    ambient_lost: f32,
    ambient_total: f32,
    /// Bytes that the pacer would let go at `paced_at`.
    allowance: i64,
    paced_at: Time,
}

impl Congestion {
    pub fn new() -> Self {
        Self {
            window: INITIAL_WINDOW,
            base_rtt: u64::MAX,
            recent_rtts: [0; 4],
            round: Round::default(),
            previous_peak: 0,
            calm_rounds: 100,
            back_offs: 0,
            ambient_lost: 0.0,
            ambient_total: 0.0,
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

    #[inline]
    pub fn on_rtt(&mut self, sample: u64, unseen: u64) {
        self.base_rtt = self.base_rtt.min(sample);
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
        if largest >= self.round.until {
            self.end_round(next);
        }
        // A window that is not being used is neither proven nor to blame.
        if self.round.stale || self.peak() * 2 < self.window {
            return;
        }
        let rtt = u64::from(self.recent_rtts.into_iter().min().unwrap_or(0));
        let queue = rtt.saturating_sub(self.base_rtt);
        if queue > FULL_QUEUE {
            // Go low enough to drain the queue, so that the base round trip is seen again.
            self.back_off(0.9 * self.base_rtt as f32 / rtt as f32, next);
            self.back_offs += 1;
            if self.back_offs > FUTILE_BACK_OFFS {
                self.base_rtt = rtt;
            }
            return;
        }
        self.back_offs = 0;
        if queue > CALM_QUEUE {
            self.calm_rounds = 0;
        }
        let fastest = (OVERSHOOT / self.base_rtt.max(1) as f32).clamp(0.25, 1.0);
        let growth = (self.calm_rounds.saturating_sub(CAUTIOUS_ROUNDS) as f32 * 0.04).min(fastest);
        let gain = (bytes * ADDITIVE_STEP / self.window).max((bytes as f32 * growth) as usize);
        self.window = (self.window + gain).min(MAX_WINDOW);
    }

    fn peak(&self) -> usize {
        self.round.peak_in_flight.max(self.previous_peak)
    }

    fn end_round(&mut self, next: u64) {
        let round = self.round;
        self.previous_peak = round.peak_in_flight;
        self.round = Round { until: next, reduced: round.stale, ..Round::default() };
        self.calm_rounds = self.calm_rounds.saturating_add(1);
        let (lost, total) = (round.lost as f32, (round.lost + round.acked) as f32);
        if round.stale || total == 0.0 {
            return;
        }
        let (loss, ambient) = (lost / total, self.ambient_lost / self.ambient_total.max(1.0));
        let by_chance = || {
            let pooled = (self.ambient_lost + lost) / (self.ambient_total + total);
            let likely = pooled.max(loss.min(0.5));
            3.0 * (likely * (1.0 - likely) / total).sqrt()
        };
        let caused = round.lost > 0 && loss > ambient + 0.02 + by_chance() && self.peak() * 2 >= self.window;
        if !caused || round.reduced {
            let kept = ((AMBIENT_PACKETS - total) / self.ambient_total.max(1.0)).clamp(0.5, 1.0);
            self.ambient_lost = self.ambient_lost * kept + lost;
            self.ambient_total = self.ambient_total * kept + total;
        }
        if caused {
            self.back_off(0.85 * (1.0 - loss) / (1.0 - ambient), next);
        }
    }

    fn back_off(&mut self, factor: f32, next: u64) {
        self.window = ((self.window as f32 * factor.max(0.5)) as usize).max(MIN_WINDOW);
        self.round = Round { until: next, stale: true, ..self.round };
        self.calm_rounds = 0;
    }
}
