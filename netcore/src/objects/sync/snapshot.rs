//! The updates in a snapshot, in the order of their objects' numbers.

use crate::Time;
use crate::base::wire::{Malformed, Parsed, Reader, put_varint};
use crate::objects::fields::{Mask, Record};
use crate::objects::state::State;
use crate::objects::statement::{age, aged};
use crate::rpc::Topic;

const TAGGED: u64 = 1;
const AGED: u64 = 2;
/// The most that an update takes beside its fields, and what it usually does.
pub(super) const MAX_HEAD: usize = 5 + 8 + 8 + 8;
pub(super) const USUAL_HEAD: usize = 2;

pub(in crate::objects) struct Update<'a> {
    /// What the server has numbered the object for this client.
    pub number: usize,
    /// The event that stated the object, unless the receiver is known to have acted on that.
    pub tag: Option<u64>,
    pub at: Time,
    pub record: Record<'a>,
    sequence: u64,
    next_floor: u64,
}

impl Update<'_> {
    /// Whether it is newer than what an object with this `floor` has. If so, that is raised.
    #[inline]
    pub fn supersedes(&self, floor: &mut u64) -> bool {
        let newer = self.sequence >= *floor;
        *floor = self.next_floor.max(*floor);
        newer
    }
}

/// What an update is written relative to.
#[derive(Default)]
pub(super) struct Cursor {
    next_number: u64,
    age: u64,
}

impl Cursor {
    #[inline]
    pub fn write(
        &mut self,
        now: Time,
        number: u32,
        tag: Option<u64>,
        state: &State,
        mask: Mask,
        out: &mut Vec<u8>,
    ) {
        let (number, age) = (u64::from(number), age(now, state.at));
        let new_age = (age != self.age).then_some(age);
        put_varint(
            out,
            (number - self.next_number) << 2 | new_age.map_or(0, |_| AGED) | tag.map_or(0, |_| TAGGED),
        );
        tag.into_iter().chain(new_age).for_each(|value| put_varint(out, value));
        state.record().write(mask, out);
        *self = Self { next_number: number + 1, age };
    }
}

pub(in crate::objects) struct Updates<'a> {
    pub sequence: u64,
    next_floor: u64,
    sent_at: Time,
    cursor: Cursor,
    reader: Reader<'a>,
}

impl<'a> Updates<'a> {
    pub fn new(topic: Topic, sent_at: Time, mut reader: Reader<'a>) -> Parsed<Self> {
        let sequence = reader.varint()?;
        // A bulky change has the number of the snapshot after it.
        let next_floor = sequence + u64::from(topic == Topic::Snapshot);
        Ok(Self { sequence, next_floor, sent_at, cursor: Cursor::default(), reader })
    }

    #[inline]
    pub fn next(&mut self) -> Parsed<Option<Update<'a>>> {
        let Self { reader, cursor, .. } = self;
        if reader.0.is_empty() {
            return Ok(None);
        }
        let head = reader.varint()?;
        let number = u32::try_from(cursor.next_number + (head >> 2)).map_err(|_| Malformed)?;
        let tag = (head & TAGGED != 0).then(|| reader.varint()).transpose()?;
        let age = if head & AGED != 0 { reader.varint()? } else { cursor.age };
        *cursor = Cursor { next_number: u64::from(number) + 1, age };
        Ok(Some(Update {
            number: number as usize,
            tag,
            at: aged(self.sent_at, age),
            record: Record::read(reader)?,
            sequence: self.sequence,
            next_floor: self.next_floor,
        }))
    }
}
