use super::unordered::Overtakers;
use super::{Assembly, INITIAL_CREDIT};
use crate::base::wire::{Malformed, Parsed, put_varint};
use crate::link::Lane;
use crate::link::frame::{self, Stream};
use crate::link::message::{Cursor, Message};

/// A lane may have one gap for this many bytes of its window, and a few hundred in any case.
const BYTES_PER_GAP: u64 = 2048;
const MIN_GAPS: u64 = 256;

/// The receiving end of a reliable lane.
pub(in crate::link) struct ReceiveStream {
    pub lane: Lane,
    assembly: Assembly,
    cursor: Cursor,
    overtakers: Option<Box<Overtakers>>,
    max_len: usize,
    window: u64,
    /// The offset up to which the peer may send.
    credit: u64,
    /// The peer may not know of `credit` yet.
    pub credit_due: bool,
}

impl ReceiveStream {
    pub fn new(lane: Lane, max_len: usize, window: u64) -> Self {
        Self {
            lane,
            assembly: Assembly::default(),
            cursor: Cursor::default(),
            overtakers: None,
            max_len,
            window,
            credit: INITIAL_CREDIT,
            credit_due: false,
        }
    }

    /// How many bytes have arrived without a gap.
    pub fn received(&self) -> u64 {
        self.assembly.end
    }

    /// How many bytes have been read in turn. What overtook them was read before.
    pub fn consumed(&self) -> u64 {
        self.assembly.end - (self.assembly.bytes.len() - self.cursor.at) as u64
    }

    /// Returns `false` if the frame would leave too many gaps.
    #[inline]
    pub fn insert(&mut self, frame: &Stream<'_>) -> Parsed<bool> {
        if frame.offset + frame.data.len() as u64 > self.credit {
            return Err(Malformed);
        }
        if self.cursor.at * 4 >= self.assembly.bytes.len() - self.cursor.at {
            self.assembly.bytes.drain(..self.cursor.at);
            self.cursor.at = 0;
        }
        let max_gaps = (self.window / BYTES_PER_GAP).max(MIN_GAPS) as usize;
        let stored = self.assembly.insert(frame.offset, frame.data, max_gaps);
        if stored && self.lane.is_unordered() && frame.offset > self.assembly.end {
            self.overtakers.get_or_insert_default().search(
                &self.assembly,
                frame,
                self.max_len,
                self.cursor.mark.level(),
            )?;
        }
        Ok(stored)
    }

    /// Offers the next message to `take`, and moves on if that returns something.
    #[inline]
    pub fn read<T>(&mut self, take: impl FnOnce(Message<'_>) -> Option<T>) -> Parsed<Option<T>> {
        if let Some(overtakers) = &mut self.overtakers
            && let Some((mark, bytes)) = overtakers.ready.front()
        {
            return Ok(take(Message::new(bytes, *mark, 0)).inspect(|_| overtakers.pop_ready()));
        }
        loop {
            let base = self.assembly.end - self.assembly.bytes.len() as u64;
            let located = self.cursor.locate(&self.assembly.bytes, self.max_len)?;
            // A message larger than the window gets the credit that it needs to complete.
            self.grant(
                base + self.cursor.at as u64,
                located.as_ref().map_or(0, |range| base + range.end as u64),
            );
            let Some(range) = located.filter(|range| range.end <= self.assembly.bytes.len()) else {
                return Ok(None);
            };
            if self.overtakers.as_mut().is_some_and(|overtakers| overtakers.take(base + range.end as u64)) {
                self.cursor.at = range.end;
                continue;
            }
            let message = Message::new(&self.assembly.bytes[range.clone()], self.cursor.mark, 0);
            return Ok(take(message).inspect(|_| self.cursor.at = range.end));
        }
    }

    #[inline]
    fn grant(&mut self, consumed: u64, needed: u64) {
        let possible = consumed + self.window;
        let running_low = consumed > INITIAL_CREDIT / 8 && possible >= self.credit + self.window / 4;
        if running_low || needed > self.credit {
            self.credit = possible.max(needed);
            self.credit_due = true;
        }
    }

    pub fn write_credit(&mut self, out: &mut Vec<u8>) {
        out.extend_from_slice(&[frame::CREDIT, self.lane.0]);
        put_varint(out, self.credit);
        self.credit_due = false;
    }

    pub fn memory(&self) -> usize {
        self.assembly.memory() + self.overtakers.as_ref().map_or(0, |overtakers| overtakers.memory())
    }

    pub fn shrink(&mut self) {
        if self.cursor.at == self.assembly.bytes.len() {
            self.assembly.bytes.clear();
            self.assembly.bytes.shrink_to(256);
            self.cursor.at = 0;
        }
    }
}
