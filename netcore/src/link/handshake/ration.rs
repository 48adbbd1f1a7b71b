//! How much a server does for strangers. Answering a packet costs several times as much as reading
//! it, so a server that answered all of a flood would fall behind and lose its players' packets.

use std::time::Duration;

use crate::base::rate::Bucket;
use crate::{Rate, Time};

/// What is answered however busy the server is, so that a rush of joins loses nothing.
const PER_SECOND: u64 = 10_000;
const AT_ONCE: u64 = 4096;
/// What each poll answers beyond that. A server that keeps up has short polls, and so answers all.
const PER_POLL: u32 = 256;
/// A flood counts as over when nothing has been left out for this long, in microseconds.
const CALM: u64 = 20_000;

/// The allowance for one kind of packet.
pub(super) struct Ration {
    assured: (Bucket, Rate),
    /// The time that a poll's packets share, and what is left for them.
    poll: (Time, u32),
    calm_at: Time,
}

impl Ration {
    pub fn new() -> Self {
        let rate = Rate::new(PER_SECOND, Duration::from_secs(1), AT_ONCE);
        Self { assured: (Bucket::default(), rate), poll: (Time::NEVER, 0), calm_at: Time::ZERO }
    }

    /// Whether to answer one more.
    pub fn take(&mut self, now: Time) -> bool {
        if self.assured.0.try_spend(&self.assured.1, now) {
            return true;
        }
        let left = if self.poll.0 == now { self.poll.1 } else { PER_POLL };
        self.poll = (now, left.saturating_sub(1));
        if left == 0 {
            self.calm_at = now.plus_micros(CALM);
        }
        left > 0
    }

    pub fn is_flooded(&self, now: Time) -> bool {
        now < self.calm_at
    }
}
