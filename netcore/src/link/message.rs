//! Messages as they lie in a lane: each after its length, with time marks between them.

use std::ops::Range;

use crate::Time;
use crate::base::wire::{Malformed, Parsed, Reader, put_varint, varint_len, write_varint};

/// A whole message that has arrived.
#[derive(Clone, Copy)]
pub(crate) struct Message<'a> {
    pub bytes: &'a [u8],
    /// On the sender's clock.
    pub sent_at: Time,
    /// The level that its sender was in.
    pub level: Level,
    /// For an unreliable message, a number that does not fall in the order of sending.
    pub sequence: u64,
}

impl<'a> Message<'a> {
    #[inline]
    pub(super) fn new(bytes: &'a [u8], mark: Mark, sequence: u64) -> Self {
        Self { bytes, sent_at: mark.time(), level: mark.level(), sequence }
    }
}

/// How many level changes a connection has seen. It wraps round.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Level(u16);

impl Level {
    #[must_use]
    pub fn next(self) -> Self {
        Self(self.0.wrapping_add(1))
    }

    #[inline]
    pub fn is_after(self, other: Level) -> bool {
        self.0.wrapping_sub(other.0) as i16 > 0
    }
}

/// When the messages after it were sent, and in which level.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Mark(u64);

impl Mark {
    /// Enough for 34 years of milliseconds. The level is above them, and costs nothing while it is 0.
    const TIME_BITS: u32 = 40;
    const TIME: u64 = (1 << Self::TIME_BITS) - 1;

    #[inline]
    pub fn new(sent_at: Time, level: Level) -> Self {
        Self(sent_at.millis() & Self::TIME | u64::from(level.0) << Self::TIME_BITS)
    }

    #[inline]
    pub fn time(self) -> Time {
        Time::from_millis(self.0 & Self::TIME)
    }

    #[inline]
    pub fn level(self) -> Level {
        Level((self.0 >> Self::TIME_BITS) as u16)
    }

    #[inline]
    pub fn with_bytes(self, take: impl FnOnce(&[u8])) {
        let (mut mark, mut len) = ([0; 11], 1);
        write_varint(self.0, |byte| (mark[len], len) = (byte, len + 1));
        take(&mark[..len]);
    }

    pub fn put(self, out: &mut Vec<u8>) {
        self.with_bytes(|mark| out.extend_from_slice(mark));
    }
}

/// Says when the messages after it were sent. It names no level, so it is for a server's default lane.
pub(crate) fn put_mark(out: &mut Vec<u8>, sent_at: Time) {
    Mark::new(sent_at, Level::default()).put(out);
}

/// Appends the message that `write` produces, which may not be empty. An error leaves `out` as it was.
#[inline]
pub(crate) fn put_message<E>(
    out: &mut Vec<u8>,
    write: impl FnOnce(&mut Vec<u8>) -> Result<(), E>,
) -> Result<(), E> {
    let start = out.len();
    out.push(0);
    write(out).inspect_err(|_| out.truncate(start))?;
    let len = out.len() - start - 1;
    if len < 0x80 {
        out[start] = len as u8;
    } else {
        // The length is only known now, so it goes on the end and is turned round to the front.
        out.remove(start);
        put_varint(out, len as u64);
        out[start..].rotate_right(varint_len(len as u64));
    }
    Ok(())
}

/// A place between two messages, and the mark that holds there.
#[derive(Clone, Copy, Default)]
pub(super) struct Cursor {
    pub at: usize,
    pub mark: Mark,
}

impl Cursor {
    /// Moves past any time marks, and says where the next message lies once its length is there.
    /// The range may reach beyond `bytes`.
    #[inline]
    pub fn locate(&mut self, bytes: &[u8], max_len: usize) -> Parsed<Option<Range<usize>>> {
        loop {
            let mut reader = Reader(&bytes[self.at..]);
            match reader.partial_varint()? {
                None => return Ok(None),
                Some(0) => {
                    let Some(mark) = reader.partial_varint()? else { return Ok(None) };
                    *self = Cursor { at: bytes.len() - reader.0.len(), mark: Mark(mark) };
                }
                Some(len) if len > max_len as u64 => return Err(Malformed),
                Some(len) => {
                    let start = bytes.len() - reader.0.len();
                    return Ok(Some(start..start + len as usize));
                }
            }
        }
    }
}

/// The size, length included, of the first of some messages that [`put_message`] wrote.
#[inline]
pub(super) fn first_size(messages: &[u8]) -> usize {
    let mut reader = Reader(messages);
    let len = reader.varint().expect("our own message has a length");
    messages.len() - reader.0.len() + len as usize
}

/// Each of the messages that [`put_message`] wrote, without the time marks between them.
pub(crate) fn messages(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut cursor = Cursor::default();
    std::iter::from_fn(move || {
        let range = cursor.locate(bytes, usize::MAX).ok()??;
        cursor.at = range.end;
        bytes.get(range)
    })
}
