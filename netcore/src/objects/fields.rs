//! A state as the library knows it: each field's bytes after their length. It is kept as it is sent.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Object, Quantise};
use crate::base::wire::{Parsed, Reader, put_varint};
use crate::codec::{self, CodecError, Input};
use crate::link::put_message;

/// A set of fields, with the first as the lowest bit.
pub(super) type Mask = u64;

pub(super) const ALL_FIELDS: Mask = Mask::MAX;

/// Some of an object's fields.
#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    pub mask: Mask,
    pub bytes: &'a [u8],
}

impl<'a> Record<'a> {
    /// All the fields of `state`, in `out`.
    #[inline]
    pub fn encode<T: Object>(state: &T, out: &'a mut Vec<u8>) -> Result<Self, CodecError> {
        out.clear();
        state.write_fields(&mut FieldWriter(out))?;
        Ok(Self { mask: (1 << T::INFO.identity.fields.len()) - 1, bytes: out })
    }

    #[inline]
    pub fn decode<T: Object>(self, max_depth: usize) -> Result<T, CodecError> {
        T::read_fields(&mut FieldReader { mask: self.mask, rest: Reader(self.bytes), max_depth })
    }

    #[inline]
    pub fn read(reader: &mut Reader<'a>) -> Parsed<Self> {
        let (mask, start) = (reader.varint()?, reader.0);
        for _ in 0..mask.count_ones() {
            take_field(reader)?;
        }
        Ok(Self { mask, bytes: &start[..start.len() - reader.0.len()] })
    }

    /// Writes those of its fields that are `wanted`.
    #[inline]
    pub fn write(self, wanted: Mask, out: &mut Vec<u8>) {
        put_varint(out, self.mask & wanted);
        self.only(wanted).for_each(|(_, field)| out.extend_from_slice(field));
    }

    #[inline]
    pub fn size(self, wanted: Mask) -> usize {
        self.only(wanted).map(|(_, field)| field.len()).sum()
    }

    /// The same fields, in `out`, with the values of `newer` where it has one.
    pub fn overlaid<'b>(self, newer: Record<'_>, out: &'b mut Vec<u8>) -> Record<'b> {
        out.clear();
        let mut newer = newer.only(self.mask).peekable();
        for (bit, old) in self.only(ALL_FIELDS) {
            out.extend_from_slice(newer.next_if(|&(other, _)| other == bit).map_or(old, |(_, new)| new));
        }
        Record { mask: self.mask, bytes: out }
    }

    /// Which fields differ from those of `other`, which has the same ones.
    #[inline]
    pub fn difference(self, other: Record<'_>) -> Mask {
        if self.bytes == other.bytes {
            return 0;
        }
        let pairs = self.only(ALL_FIELDS).zip(other.only(ALL_FIELDS));
        pairs.filter(|(ours, theirs)| ours != theirs).fold(0, |mask, ((bit, _), _)| mask | bit)
    }

    /// The bit of each wanted field, and its bytes with their length.
    #[inline]
    fn only(self, wanted: Mask) -> impl Iterator<Item = (Mask, &'a [u8])> {
        let (mut left, mut reader) = (self.mask, Reader(self.bytes));
        std::iter::from_fn(move || {
            while left & wanted != 0 {
                let (bit, start) = (left & left.wrapping_neg(), reader.0);
                left ^= bit;
                take_field(&mut reader).ok()?;
                if bit & wanted != 0 {
                    return Some((bit, &start[..start.len() - reader.0.len()]));
                }
            }
            None
        })
    }
}

#[inline]
fn take_field<'a>(reader: &mut Reader<'a>) -> Parsed<&'a [u8]> {
    let len = reader.bounded(usize::MAX)?;
    reader.take(len)
}

/// Takes a state's fields in order.
#[doc(hidden)]
pub struct FieldWriter<'a>(&'a mut Vec<u8>);

#[doc(hidden)]
impl FieldWriter<'_> {
    #[inline]
    pub fn plain<T: Serialize>(&mut self, value: &T) -> Result<(), CodecError> {
        put_message(self.0, |out| codec::encode(value, out))
    }

    #[inline]
    pub fn stepped<T: Quantise>(&mut self, value: &T, step: f64) -> Result<(), CodecError> {
        put_message(self.0, |out| {
            value.write(step, out);
            Ok(())
        })
    }
}

/// Gives a state's fields in order: `None` for one that was withheld, or that the sender's build lacks.
#[doc(hidden)]
pub struct FieldReader<'a> {
    mask: Mask,
    rest: Reader<'a>,
    max_depth: usize,
}

#[doc(hidden)]
impl<'a> FieldReader<'a> {
    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        let present = self.mask & 1 == 1;
        self.mask >>= 1;
        if present { take_field(&mut self.rest).ok() } else { None }
    }

    #[inline]
    pub fn plain<T: DeserializeOwned>(&mut self) -> Result<Option<T>, CodecError> {
        let max_depth = self.max_depth;
        self.next().map(|bytes| codec::decode(Input { bytes, sender_fields: None, max_depth })).transpose()
    }

    #[inline]
    pub fn stepped<T: Quantise>(&mut self, step: f64) -> Result<Option<T>, CodecError> {
        let read = |mut bytes: &[u8]| T::read(step, &mut bytes).filter(|_| bytes.is_empty());
        self.next()
            .map(|bytes| read(bytes).ok_or_else(|| CodecError::new("not a stepped number")))
            .transpose()
    }

    #[cold]
    pub fn missing(name: &str) -> CodecError {
        CodecError::new(format_args!("the sender has no field `{name}`; mark it #[object(default)]"))
    }
}
