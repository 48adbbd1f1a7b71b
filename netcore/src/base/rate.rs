use std::hash::BuildHasher;
use std::net::IpAddr;
use std::time::Duration;

use super::time::Time;

/// An allowance of `count` in each `period`, of which up to `burst` can be saved up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    /// Picoseconds that one unit takes to earn.
    cost: u64,
    /// Nanoseconds that a full burst takes to earn.
    slack: u64,
}

impl Rate {
    /// No limit.
    pub const UNLIMITED: Rate = Rate { cost: 0, slack: 0 };

    /// `count` in each `period`, and `burst` at once. Zeros count as one.
    pub fn new(count: u64, period: Duration, burst: u64) -> Rate {
        let cost = (period.as_nanos() * 1000 / u128::from(count.max(1))).try_into().unwrap_or(u64::MAX);
        let rate = Rate { cost, slack: 0 };
        Rate { cost, slack: rate.nanos(burst.saturating_sub(1)) }
    }

    /// `count` a second, and five seconds' worth at once.
    pub fn per_second(count: u64) -> Rate {
        Rate::new(count, Duration::from_secs(1), count.saturating_mul(5))
    }

    fn nanos(&self, units: u64) -> u64 {
        self.cost.saturating_mul(units) / 1000
    }
}

/// What is left of a [`Rate`], kept as the nanosecond at which it will be full again.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Bucket(u64);

impl Bucket {
    /// When there will be something to spend.
    #[inline]
    pub fn open_at(self, rate: &Rate) -> Time {
        Time(self.0.saturating_sub(rate.slack).div_ceil(1000))
    }

    #[inline]
    pub fn is_open(self, rate: &Rate, now: Time) -> bool {
        self.0.saturating_sub(rate.slack) <= now.0 * 1000
    }

    pub fn full_at(self) -> Time {
        Time(self.0 / 1000)
    }

    /// May overdraw, which delays the next opening.
    #[inline]
    pub fn spend(&mut self, rate: &Rate, now: Time, units: u64) {
        self.0 = self.0.max(now.0 * 1000).saturating_add(rate.nanos(units));
    }

    pub fn try_spend(&mut self, rate: &Rate, now: Time) -> bool {
        let open = self.is_open(rate, now);
        if open {
            self.spend(rate, now, 1);
        }
        open
    }
}

/// A bucket for each address in a fixed amount of memory: addresses that collide share one.
pub(crate) struct AddressBuckets {
    buckets: Vec<Bucket>,
    hasher: foldhash::quality::FixedState,
}

impl AddressBuckets {
    const COUNT: usize = 16_384;

    pub fn new(seed: u64) -> Self {
        Self { buckets: Vec::new(), hasher: foldhash::quality::FixedState::with_seed(seed) }
    }

    pub fn of(&mut self, address: IpAddr) -> &mut Bucket {
        self.buckets.resize(Self::COUNT, Bucket::default());
        &mut self.buckets[self.hasher.hash_one(household(address)) as usize % Self::COUNT]
    }
}

/// The part of an address that its owner cannot vary: all of IPv4, the /64 of IPv6.
pub(crate) fn household(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(v6) => IpAddr::V6((v6.to_bits() >> 64 << 64).into()),
        v4 => v4,
    }
}

/// Whether an address is on this machine or its private network.
pub(crate) fn is_private(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(ip) => ip.is_loopback() || ip.is_private() || ip.is_link_local(),
        IpAddr::V6(ip) => ip.is_loopback() || ip.is_unique_local() || ip.is_unicast_link_local(),
    }
}
