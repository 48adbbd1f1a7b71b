//! How a stream of bytes is cut into frames.

use std::ops::{Range, RangeInclusive};

/// What a frame may add to its body.
pub(super) const MAX_OVERHEAD: usize = 1024;

/// Marks where each frame of a byte stream begins and ends. It keeps no state, as one value serves
/// every stream of a [`Tcp`](super::Tcp).
pub trait Framing: Send + Sync + 'static {
    /// The longest body. A frame may add up to 1,024 bytes to it.
    fn max_body(&self) -> usize;

    /// The message numbers that a frame can carry. netcore's own protocol uses 0.
    fn numbers(&self) -> RangeInclusive<i32> {
        0..=0
    }

    /// Appends a frame to `out`. The number is among [`Self::numbers`], and the body is no longer than
    /// [`Self::max_body`].
    fn write(&self, number: i32, body: &[u8], out: &mut Vec<u8>);

    /// Finds the frame at the start of `bytes`. `None` waits for more of it.
    ///
    /// An error ends the stream, and should come as soon as the bytes show it.
    fn read(&self, bytes: &[u8]) -> Result<Option<Cut>, BadFrame>;
}

/// A frame that [`Framing::read`] has found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cut {
    /// Its message number.
    pub number: i32,
    /// Where its body lies.
    pub body: Range<usize>,
    /// Its whole length, and so where the next frame starts.
    pub len: usize,
}

/// The bytes cannot be the start of a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the bytes are not a frame: check that both sides use the same framing")]
pub struct BadFrame;

/// The default framing: the body's length as a big-endian `u32`, at most 65,535, and then the body.
///
/// A frame starts with two zeros, so HTTP and TLS are refused at their first byte.
#[derive(Clone, Copy, Debug, Default)]
pub struct LengthPrefix;

impl Framing for LengthPrefix {
    fn max_body(&self) -> usize {
        u16::MAX.into()
    }

    fn write(&self, _: i32, body: &[u8], out: &mut Vec<u8>) {
        out.extend_from_slice(&(body.len() as u32).to_be_bytes());
        out.extend_from_slice(body);
    }

    fn read(&self, bytes: &[u8]) -> Result<Option<Cut>, BadFrame> {
        match *bytes {
            [1..=u8::MAX, ..] | [_, 1..=u8::MAX, ..] => Err(BadFrame),
            [_, _, high, low, ..] => {
                let len = 4 + usize::from(u16::from_be_bytes([high, low]));
                Ok((len <= bytes.len()).then_some(Cut { number: 0, body: 4..len, len }))
            }
            _ => Ok(None),
        }
    }
}

/// The command stream's framing: the whole frame's length and a command, each a big-endian `i16`, and
/// then the body.
#[derive(Clone, Copy, Debug, Default)]
pub struct CommandFrames;

impl CommandFrames {
    const HEADER: usize = 4;
}

impl Framing for CommandFrames {
    fn max_body(&self) -> usize {
        i16::MAX as usize - Self::HEADER
    }

    fn numbers(&self) -> RangeInclusive<i32> {
        i16::MIN.into()..=i16::MAX.into()
    }

    fn write(&self, number: i32, body: &[u8], out: &mut Vec<u8>) {
        out.extend_from_slice(&((Self::HEADER + body.len()) as i16).to_be_bytes());
        out.extend_from_slice(&(number as i16).to_be_bytes());
        out.extend_from_slice(body);
    }

    fn read(&self, bytes: &[u8]) -> Result<Option<Cut>, BadFrame> {
        let len = match *bytes {
            [0x80..=u8::MAX, ..] | [0, 0..4, ..] => return Err(BadFrame),
            [high, low, ..] => usize::from(u16::from_be_bytes([high, low])),
            _ => return Ok(None),
        };
        Ok(bytes.get(..len).map(|frame| Cut {
            number: i16::from_be_bytes([frame[2], frame[3]]).into(),
            body: Self::HEADER..len,
            len,
        }))
    }
}

/// Packs of exactly 1,024 bytes: a type and the body's length, each a little-endian `i32`, then the
/// body, then zeros. A length of 0 means "not given", and the body is all 1,016 bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct FixedPacks;

impl FixedPacks {
    const HEADER: usize = 8;
    const LEN: usize = 1024;
}

impl Framing for FixedPacks {
    fn max_body(&self) -> usize {
        Self::LEN - Self::HEADER
    }

    fn numbers(&self) -> RangeInclusive<i32> {
        i32::MIN..=i32::MAX
    }

    fn write(&self, number: i32, body: &[u8], out: &mut Vec<u8>) {
        let end = out.len() + Self::LEN;
        out.extend_from_slice(&number.to_le_bytes());
        out.extend_from_slice(&(body.len() as i32).to_le_bytes());
        out.extend_from_slice(body);
        out.resize(end, 0);
    }

    fn read(&self, bytes: &[u8]) -> Result<Option<Cut>, BadFrame> {
        let ([number, length, ..], _) = bytes.as_chunks() else { return Ok(None) };
        let end = match u32::from_le_bytes(*length) as usize {
            0 => Self::LEN,
            length if length <= self.max_body() => Self::HEADER + length,
            _ => return Err(BadFrame),
        };
        let cut = Cut { number: i32::from_le_bytes(*number), body: Self::HEADER..end, len: Self::LEN };
        Ok((Self::LEN <= bytes.len()).then_some(cut))
    }
}

/// A type byte, and a body that runs to the end. It frames datagrams, and cannot cut a stream.
#[derive(Clone, Copy, Debug, Default)]
pub struct TypeByte;

impl Framing for TypeByte {
    fn max_body(&self) -> usize {
        // What IPv4 lets a datagram hold, less the type.
        65_507 - 1
    }

    fn numbers(&self) -> RangeInclusive<i32> {
        0..=u8::MAX.into()
    }

    fn write(&self, number: i32, body: &[u8], out: &mut Vec<u8>) {
        out.push(number as u8);
        out.extend_from_slice(body);
    }

    fn read(&self, bytes: &[u8]) -> Result<Option<Cut>, BadFrame> {
        Ok(bytes.first().map(|&number| Cut { number: number.into(), body: 1..bytes.len(), len: bytes.len() }))
    }
}

/// Cuts a stream as another framing does, but leaves each frame whole, for its number to be read later.
pub(crate) struct WholeFrames(pub std::sync::Arc<dyn Framing>);

impl Framing for WholeFrames {
    fn max_body(&self) -> usize {
        self.0.max_body().saturating_add(MAX_OVERHEAD)
    }

    fn write(&self, _: i32, frame: &[u8], out: &mut Vec<u8>) {
        out.extend_from_slice(frame);
    }

    fn read(&self, bytes: &[u8]) -> Result<Option<Cut>, BadFrame> {
        Ok(self.0.read(bytes)?.map(|cut| Cut { body: 0..cut.len, ..cut }))
    }
}
