//! How fast each player is heard. Reliable calls beyond the rate stay unread, which withholds the
//! player's credit; unreliable ones are dropped.

use std::collections::HashMap;
use std::net::IpAddr;

use super::fanout::Audience;
use super::groups::Groups;
use crate::base::Map;
use crate::base::rate::{Bucket, household};
use crate::link::Lane;
use crate::{Limits, PlayerId, Time};

/// A call that is passed on to a player who is falling behind counts this many times its bytes.
/// That stops a flood, while those who say little notice nothing.
const STRAIN_FACTOR: u64 = 64;
/// How long a player still counts as falling behind, in microseconds.
const STRAIN_MEMORY: u64 = 5_000_000;

#[derive(Clone, Copy, Default)]
pub(super) struct Allowance {
    calls: Bucket,
    bytes: Bucket,
    /// For reliable and for unreliable calls, so that a large upload does not cost a player its input.
    straining: [Bucket; 2],
    /// The bytes of the call being handled, and whether it is unreliable.
    last_call: (u32, bool),
}

impl Allowance {
    /// When reliable calls may next be heard, and when unreliable ones.
    #[inline]
    pub fn open_at(&self, now: Time, limits: &Limits) -> [Time; 2] {
        let bytes = self.bytes.max(self.straining[0]).max(self.straining[1]);
        if self.calls.is_open(&limits.inbound_calls, now) && bytes.is_open(&limits.inbound_bytes, now) {
            return [now; 2];
        }
        let both = self.calls.open_at(&limits.inbound_calls).max(self.bytes.open_at(&limits.inbound_bytes));
        self.straining.map(|bucket| both.max(bucket.open_at(&limits.inbound_bytes)))
    }

    #[inline]
    pub fn spend(&mut self, now: Time, limits: &Limits, lane: Lane, bytes: usize) {
        self.calls.spend(&limits.inbound_calls, now, 1);
        self.bytes.spend(&limits.inbound_bytes, now, bytes as u64);
        self.last_call = (bytes as u32, lane == Lane::UNRELIABLE);
    }

    /// Charges the call being handled, once however often it is passed on.
    pub fn spend_on_strain(&mut self, now: Time, limits: &Limits) {
        let bytes = u64::from(std::mem::take(&mut self.last_call.0)) * STRAIN_FACTOR;
        self.straining[usize::from(self.last_call.1)].spend(&limits.inbound_bytes, now, bytes);
    }

    fn full_at(&self) -> Time {
        [self.calls, self.bytes]
            .into_iter()
            .chain(self.straining)
            .fold(Time::ZERO, |at, bucket| at.max(bucket.full_at()))
    }
}

/// The spent allowances of players who have left, so that joining again does not refill one.
#[derive(Default)]
pub(super) struct Debts(HashMap<IpAddr, Allowance>);

impl Debts {
    pub fn leave(&mut self, now: Time, address: IpAddr, allowance: Allowance) {
        if self.0.len() == self.0.capacity() {
            self.0.retain(|_, debt| debt.full_at() > now);
            self.0.reserve(self.0.len());
        }
        let debt = self.0.entry(household(address)).or_default();
        *debt = std::cmp::max_by_key(*debt, allowance, Allowance::full_at);
    }

    pub fn inherit(&self, address: IpAddr) -> Allowance {
        self.0.get(&household(address)).copied().unwrap_or_default()
    }
}

/// The players who are falling behind with what they are sent.
#[derive(Default)]
pub(super) struct Strain {
    until: Map<PlayerId, Time>,
    any_until: Time,
}

impl Strain {
    #[cold]
    pub fn note(&mut self, now: Time, player: PlayerId) {
        self.any_until = self.any_until.max(now.plus_micros(STRAIN_MEMORY));
        self.until.insert(player, self.any_until);
    }

    pub fn forget(&mut self, player: PlayerId) {
        self.until.remove(&player);
    }

    #[inline]
    pub fn exists(&self, now: Time) -> bool {
        now < self.any_until
    }

    /// Whether `audience` has one of them, other than `talker`.
    pub fn touches(&self, now: Time, audience: Audience<'_>, groups: &Groups, talker: PlayerId) -> bool {
        let is_behind =
            |player| player != talker && self.until.get(&player).is_some_and(|&until| now < until);
        match audience {
            Audience::Listed(players) => players.iter().copied().any(is_behind),
            Audience::Everyone { group: Some(group), .. } => groups.members(group).any(is_behind),
            Audience::Everyone { group: None, .. } => {
                self.until.iter().any(|(&player, &until)| player != talker && now < until)
            }
        }
    }
}
