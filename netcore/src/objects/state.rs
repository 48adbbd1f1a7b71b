//! An object's current fields, when each last changed, and when changes are made known.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::ObjectInfo;
use super::fields::{Mask, Record};
use crate::Time;

/// How long something that is due waits for the next tick's packet, in microseconds.
pub(super) const TICK: u64 = 35_000;
/// The least time between two sendings of owners' changes, which come whenever their frames do.
const GATHER: u64 = 10_000;

pub(super) struct State {
    mask: Mask,
    bytes: Vec<u8>,
    /// When it was set, on the server's clock.
    pub at: Time,
    /// Counts the changes that this side has made or passed on.
    pub version: u64,
    /// The version in which each field last changed. Empty until one has.
    changed_in: Vec<u64>,
    pub priority: f32,
    interval: u32,
    unpublished: Mask,
    publish_from: Time,
    is_ready: bool,
}

impl State {
    pub fn new(at: Time, record: Record<'_>) -> Self {
        Self {
            mask: record.mask,
            bytes: record.bytes.to_vec(),
            at,
            version: 0,
            changed_in: Vec::new(),
            priority: 1.0,
            interval: 0,
            unpublished: 0,
            publish_from: Time::ZERO,
            is_ready: false,
        }
    }

    #[inline]
    pub fn record(&self) -> Record<'_> {
        Record { mask: self.mask, bytes: &self.bytes }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Takes new values for the same fields, and returns which differ.
    #[inline]
    pub fn replace(&mut self, at: Time, record: Record<'_>) -> Mask {
        let changed = self.record().difference(record);
        if changed != 0 {
            self.at = self.at.max(at);
            self.bytes.clear();
            self.bytes.extend_from_slice(record.bytes);
            if self.bytes.capacity() > 2 * self.bytes.len() + 32 {
                self.bytes.shrink_to_fit();
            }
        }
        changed
    }

    #[inline]
    pub fn changed_since(&self, version: u64) -> Mask {
        self.changed_in.iter().rev().fold(0, |mask, &changed_in| mask << 1 | Mask::from(changed_in > version))
    }

    /// Returns the fields that have changed since it was last published.
    #[inline]
    pub fn publish(&mut self, now: Time) -> Mask {
        self.is_ready = false;
        // Periods start together for all objects of a type, so that they share packets.
        if let Some(period) = now.0.checked_div(self.interval.into()).filter(|_| self.unpublished != 0) {
            self.publish_from = Time((period + 1) * u64::from(self.interval));
        }
        std::mem::take(&mut self.unpublished)
    }
}

/// The keys of the states that have changed. Nothing else is looked at in a tick.
#[derive(Default)]
pub(super) struct Schedule {
    ready: Vec<u32>,
    /// Before this, what is ready waits for more.
    gather_until: Time,
    /// Those that their type's rate holds back.
    later: BinaryHeap<Reverse<(Time, u32)>>,
}

impl Schedule {
    /// Makes a new version of `state`, in which the fields of `changed` are new.
    #[inline]
    pub fn note(&mut self, now: Time, key: u32, state: &mut State, changed: Mask, info: &ObjectInfo) {
        (state.version, state.priority, state.interval) = (state.version + 1, info.priority, info.interval);
        state.changed_in.resize(info.identity.fields.len(), 0);
        for (field, changed_in) in state.changed_in.iter_mut().enumerate() {
            if changed >> field & 1 == 1 {
                *changed_in = state.version;
            }
        }
        if now < state.publish_from {
            self.later.extend((state.unpublished == 0).then_some(Reverse((state.publish_from, key))));
        } else if !std::mem::replace(&mut state.is_ready, true) {
            self.ready.push(key);
        }
        state.unpublished |= changed;
    }

    /// Lets what is ready go without waiting, as at the end of a server's tick.
    #[inline]
    pub fn hurry(&mut self) {
        self.gather_until = Time::ZERO;
    }

    #[inline]
    pub fn next_at(&self) -> Time {
        let later = self.later.peek().map_or(Time::NEVER, |Reverse((from, _))| from.plus_micros(TICK));
        if self.ready.is_empty() { later } else { later.min(self.gather_until) }
    }

    /// The keys to publish now. Some may be listed twice, or be those of objects that are gone.
    pub fn take_due(&mut self, now: Time) -> impl Iterator<Item = u32> {
        if self.next_at() > now {
            return self.ready.drain(..0);
        }
        while let Some(&Reverse((_, key))) = self.later.peek().filter(|next| next.0.0 <= now) {
            self.later.pop();
            self.ready.push(key);
        }
        self.gather_until = now.plus_micros(GATHER);
        self.ready.drain(..)
    }
}
