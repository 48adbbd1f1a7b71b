use super::fields::{Mask, Record};
use crate::base::wire::{Parsed, Reader, put_varint};
use crate::{PlayerId, Time};

/// Who owns an object, and whether that player may set its state.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Ownership {
    pub owner: Option<PlayerId>,
    pub granted: bool,
}

impl Ownership {
    /// The player who sets the state in the server's place.
    #[inline]
    pub fn writer(self) -> Option<PlayerId> {
        self.owner.filter(|_| self.granted)
    }

    pub fn write(self, out: &mut Vec<u8>) {
        put_varint(out, self.owner.map_or(0, PlayerId::get) << 1 | u64::from(self.granted));
    }

    pub fn read(reader: &mut Reader<'_>) -> Parsed<Self> {
        let number = reader.varint()?;
        Ok(Self { owner: (number > 1).then_some(PlayerId(number >> 1)), granted: number & 1 == 1 })
    }
}

/// All that a client may know of an object, as it is told when that appears or changes hands.
pub(super) struct Statement<'a> {
    /// The first snapshot that is newer.
    pub floor: u64,
    pub ownership: Ownership,
    pub at: Time,
    pub record: Record<'a>,
}

impl<'a> Statement<'a> {
    pub fn write(&self, now: Time, visible: Mask, out: &mut Vec<u8>) {
        put_varint(out, self.floor);
        self.ownership.write(out);
        put_varint(out, age(now, self.at));
        self.record.write(visible, out);
    }

    pub fn read(sent_at: Time, reader: &mut Reader<'a>) -> Parsed<Self> {
        let (floor, ownership) = (reader.varint()?, Ownership::read(reader)?);
        Ok(Self { floor, ownership, at: aged(sent_at, reader.varint()?), record: Record::read(reader)? })
    }
}

/// How a state's time travels: in milliseconds before that of its message.
#[inline]
pub(super) fn age(now: Time, at: Time) -> u64 {
    now.millis().saturating_sub(at.millis())
}

#[inline]
pub(super) fn aged(sent_at: Time, age: u64) -> Time {
    Time(sent_at.micros_since(Time::from_millis(age)))
}
