//! The primitives of netcore's own wire format.

use bytes::Buf;

/// The peer sent bytes that the protocol does not allow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Malformed;

pub(crate) type Parsed<T> = Result<T, Malformed>;

/// Varints end here, so that adding a few of them cannot overflow.
const MAX_VARINT_LEN: usize = 8;

#[inline]
pub(crate) fn put_varint(out: &mut Vec<u8>, value: u64) {
    write_varint(value, |byte| out.push(byte));
}

#[inline]
pub(crate) fn write_varint(mut value: u64, mut push: impl FnMut(u8)) {
    while value >= 0x80 {
        push(value as u8 | 0x80);
        value >>= 7;
    }
    push(value as u8);
}

pub(crate) fn varint_len(value: u64) -> usize {
    (value | 1).ilog2() as usize / 7 + 1
}

/// Writes `bytes` after their length.
pub(crate) fn put_counted(out: &mut Vec<u8>, bytes: &[u8]) {
    put_varint(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

/// Reads fields off the front of a peer's bytes.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub fn take(&mut self, len: usize) -> Parsed<&'a [u8]> {
        self.0.split_off(..len).ok_or(Malformed)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Parsed<[u8; N]> {
        let (head, rest) = self.0.split_first_chunk().ok_or(Malformed)?;
        self.0 = rest;
        Ok(*head)
    }

    #[inline]
    pub fn u8(&mut self) -> Parsed<u8> {
        self.0.try_get_u8().or(Err(Malformed))
    }

    #[inline]
    pub fn u16(&mut self) -> Parsed<u16> {
        self.0.try_get_u16_le().or(Err(Malformed))
    }

    #[inline]
    pub fn u32(&mut self) -> Parsed<u32> {
        self.0.try_get_u32_le().or(Err(Malformed))
    }

    #[inline]
    pub fn u64(&mut self) -> Parsed<u64> {
        self.0.try_get_u64_le().or(Err(Malformed))
    }

    #[inline]
    pub fn varint(&mut self) -> Parsed<u64> {
        self.partial_varint()?.ok_or(Malformed)
    }

    /// As [`Self::varint`], but `None` if the bytes end before it does.
    #[inline]
    pub fn partial_varint(&mut self) -> Parsed<Option<u64>> {
        let mut value = 0;
        for index in 0..MAX_VARINT_LEN {
            let Ok(byte) = self.u8() else { return Ok(None) };
            value |= u64::from(byte & 0x7f) << (7 * index);
            if byte < 0x80 {
                return Ok(Some(value));
            }
        }
        Err(Malformed)
    }

    /// A varint that may not exceed `max`.
    #[inline]
    pub fn bounded(&mut self, max: usize) -> Parsed<usize> {
        usize::try_from(self.varint()?).ok().filter(|&value| value <= max).ok_or(Malformed)
    }

    /// At most `max` bytes of UTF-8, after their length.
    pub fn text(&mut self, max: usize) -> Parsed<&'a str> {
        let len = self.bounded(max)?;
        str::from_utf8(self.take(len)?).map_err(|_| Malformed)
    }
}
