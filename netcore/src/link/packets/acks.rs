//! Which packets have arrived: the replay window and the source of acknowledgements in one.

use std::ops::Range;

use crate::Time;
use crate::base::prefetch;
use crate::base::wire::{Malformed, Parsed, Reader, put_varint};
use crate::link::ranges::Ranges;
use crate::link::{Arrival, frame};

/// How long an acknowledgement waits for data to ride on: one tick of a 20 Hz game, or of a 5 Hz one
/// if the packet held nothing that would be sent again.
pub(in crate::link) const fn ack_delay(reliable: bool) -> u64 {
    if reliable { 55_000 } else { 220_000 }
}

/// An acknowledgement does not wait once it covers this many packets.
const MAX_UNACKNOWLEDGED: u32 = 16;
/// Packets before this many gaps count as replayed.
const MAX_KEPT_RANGES: usize = 256;
const MAX_REPORTED_RANGES: usize = 64;
/// How many acknowledgements report each packet, in case some are lost.
const REPORTS: usize = 4;
/// Delays travel in units of this many microseconds.
const DELAY_UNIT: u64 = 64;
const MAX_DELAY_UNITS: u64 = 1 << 21;

pub(in crate::link) struct Received {
    ranges: Ranges,
    /// Everything below counts as seen.
    floor: u64,
    newest: Arrival,
    /// The lowest packet that arrived before each of the last few acknowledgements, latest first.
    news: [u64; REPORTS],
    unacknowledged: u32,
    ack_at: Time,
}

impl Received {
    pub fn new() -> Self {
        Self {
            ranges: Ranges::default(),
            floor: 0,
            newest: Arrival { now: Time::ZERO, unseen_micros: 0 },
            news: [u64::MAX; REPORTS],
            unacknowledged: 0,
            ack_at: Time::NEVER,
        }
    }

    /// One more than the largest packet number so far.
    #[inline]
    pub fn expected(&self) -> u64 {
        self.ranges.as_slice().last().map_or(0, |range| range.end)
    }

    #[inline]
    pub fn has_seen(&self, number: u64) -> bool {
        number < self.expected() && (number < self.floor || self.ranges.contains(number))
    }

    #[inline]
    pub fn record(&mut self, number: u64, arrival: Arrival, ack_within: Option<u64>) {
        let expected = self.expected();
        if number >= expected {
            self.newest = arrival;
        }
        self.ranges.insert(number..number + 1);
        if self.ranges.as_slice().len() > MAX_KEPT_RANGES {
            self.floor = self.ranges.pop_first_if(|_| true).map_or(0, |oldest| oldest.end);
        }
        self.news[0] = self.news[0].min(number);
        if let Some(delay) = ack_within {
            self.unacknowledged += 1;
            let urgent = number != expected || self.unacknowledged >= MAX_UNACKNOWLEDGED;
            self.ack_at = self.ack_at.min(arrival.now.plus_micros(if urgent { 0 } else { delay }));
        }
    }

    #[inline]
    pub fn prefetch(&self) {
        prefetch::line(self.ranges.as_slice().as_ptr());
    }

    /// When an acknowledgement must leave even with nothing to ride on.
    #[inline]
    pub fn ack_at(&self) -> Time {
        self.ack_at
    }

    /// Writes an acknowledgement of at most about `room` bytes, if one is owed.
    #[inline]
    pub fn write_ack(&mut self, now: Time, out: &mut Vec<u8>, room: usize) {
        if self.unacknowledged == 0 {
            return;
        }
        let (start, oldest_news) = (out.len(), self.news.into_iter().min().unwrap_or(0));
        out.push(frame::ACK);
        put_varint(out, self.expected() - 1);
        for micros in [now.micros_since(self.newest.now), self.newest.unseen_micros] {
            put_varint(out, (micros / DELAY_UNIT).min(MAX_DELAY_UNITS));
        }
        let count_at = out.len();
        out.push(0);
        let mut above = None;
        for range in self.ranges.as_slice().iter().rev().take(MAX_REPORTED_RANGES) {
            if let Some(above) = above {
                if range.end <= oldest_news || out.len() - start >= room {
                    break;
                }
                put_varint(out, above - range.end);
            }
            put_varint(out, range.end - range.start);
            out[count_at] += 1;
            above = Some(range.start);
        }
        self.news.rotate_right(1);
        self.news[0] = u64::MAX;
        self.cancel_ack();
    }

    #[inline]
    pub fn cancel_ack(&mut self) {
        self.unacknowledged = 0;
        self.ack_at = Time::NEVER;
    }
}

/// A peer's acknowledgement, its ranges already checked.
pub(in crate::link) struct Ack<'a> {
    pub largest: u64,
    /// How long the peer held the acknowledgement back, in microseconds.
    pub delay: u64,
    /// How much longer the packet may have lain unread at the peer.
    pub unseen: u64,
    count: u8,
    encoded: Reader<'a>,
}

impl<'a> Ack<'a> {
    #[inline]
    pub fn read(reader: &mut Reader<'a>) -> Parsed<Self> {
        let largest = reader.varint()?;
        let mut micros = || reader.varint().map(|units| units.min(MAX_DELAY_UNITS) * DELAY_UNIT);
        let (delay, unseen) = (micros()?, micros()?);
        let ack = Ack { largest, delay, unseen, count: reader.u8()?, encoded: *reader };
        *reader = ack.for_each_range(|_| ())?;
        Ok(ack)
    }

    /// Visits the ranges from the highest down, and returns what follows them.
    #[inline]
    pub fn for_each_range(&self, mut visit: impl FnMut(Range<u64>)) -> Parsed<Reader<'a>> {
        let (mut reader, mut position) = (self.encoded, self.largest + 1);
        for index in 0..self.count {
            let gap = if index == 0 { 0 } else { reader.varint()? };
            let end = position.checked_sub(gap).ok_or(Malformed)?;
            position = end.checked_sub(reader.varint()?).ok_or(Malformed)?;
            visit(position..end);
        }
        Ok(reader)
    }
}
