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
    /// For an unreliable message, a number that does not fall in the order of sending.
    pub sequence: u64,
}

/// Says when the messages after it were sent.
pub(crate) fn put_mark(out: &mut Vec<u8>, sent_at: Time) {
    with_mark(sent_at, |mark| out.extend_from_slice(mark));
}

#[inline]
pub(super) fn with_mark(sent_at: Time, take: impl FnOnce(&[u8])) {
    let (mut mark, mut len) = ([0; 11], 1);
    write_varint(sent_at.millis(), |byte| (mark[len], len) = (byte, len + 1));
    take(&mark[..len]);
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

/// A place between two messages, and the time that holds there.
#[derive(Clone, Copy, Default)]
pub(super) struct Cursor {
    pub at: usize,
    pub sent_at: Time,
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
                    let Some(millis) = reader.partial_varint()? else { return Ok(None) };
                    *self = Cursor { at: bytes.len() - reader.0.len(), sent_at: Time::from_millis(millis) };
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
