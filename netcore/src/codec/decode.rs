use bincode::de::read::{BorrowReader, Reader};
use bincode::de::{BorrowDecode, DecoderImpl};
use bincode::error::DecodeError;
use serde::de::{self, Deserialize, DeserializeSeed, IntoDeserializer, Visitor};

use super::{CodecError, Input};

type Decoded<T> = Result<T, CodecError>;

/// Elements allowed beyond one for each byte, since some types take no bytes.
const SPARE_ELEMENTS: usize = 4096;
/// Collections and boxes may fill this much memory, and so much more for each byte of input.
const SPARE_MEMORY: usize = 16 << 20;
const MEMORY_PER_BYTE: usize = 64;

#[inline]
#[doc(hidden)]
pub fn decode<'de, T: Deserialize<'de>>(input: Input<'de>) -> Decoded<T> {
    let len = input.bytes.len();
    let mut decoder = Decoder {
        rest: Rest(input.bytes),
        sender_fields: input.sender_fields,
        sender_has_more: false,
        room: size_of::<T>(),
        depth: input.max_depth,
        elements: len + SPARE_ELEMENTS,
        memory: len.saturating_mul(MEMORY_PER_BYTE).saturating_add(SPARE_MEMORY),
    };
    let value = T::deserialize(&mut decoder)?;
    if decoder.rest.0.is_empty() || decoder.sender_has_more {
        Ok(value)
    } else {
        Err(CodecError::new("bytes are left over: the sender's type differs from ours"))
    }
}

impl de::Error for CodecError {
    fn custom<T: std::fmt::Display>(text: T) -> Self {
        Self::new(text)
    }
}

/// The unread input, in the form that bincode reads from.
struct Rest<'de>(&'de [u8]);

impl Reader for Rest<'_> {
    #[inline]
    fn read(&mut self, bytes: &mut [u8]) -> Result<(), DecodeError> {
        bytes.copy_from_slice(self.take_bytes(bytes.len())?);
        Ok(())
    }

    #[inline]
    fn peek_read(&mut self, len: usize) -> Option<&[u8]> {
        self.0.get(..len)
    }

    #[inline]
    fn consume(&mut self, len: usize) {
        self.0 = self.0.get(len..).unwrap_or_default();
    }
}

impl<'de> BorrowReader<'de> for Rest<'de> {
    #[inline]
    fn take_bytes(&mut self, len: usize) -> Result<&'de [u8], DecodeError> {
        let additional = len.saturating_sub(self.0.len());
        self.0.split_off(..len).ok_or(DecodeError::UnexpectedEnd { additional })
    }
}

/// `depth`, `elements` and `memory` are budgets that count down.
struct Decoder<'de> {
    rest: Rest<'de>,
    /// Applies to the outermost value only.
    sender_fields: Option<usize>,
    sender_has_more: bool,
    /// The size of the place that the next value goes in. A larger value is in a box.
    room: usize,
    depth: usize,
    elements: usize,
    memory: usize,
}

#[cold]
fn describe(error: DecodeError) -> CodecError {
    match error {
        DecodeError::UnexpectedEnd { .. } => CodecError::new("the data ends before the value does"),
        other => CodecError::new(other),
    }
}

#[inline]
fn spend(budget: &mut usize, amount: usize, complaint: &str) -> Decoded<()> {
    *budget = budget.checked_sub(amount).ok_or_else(|| CodecError::new(complaint))?;
    Ok(())
}

impl<'de> Decoder<'de> {
    #[inline]
    fn get<T: BorrowDecode<'de, ()>>(&mut self) -> Decoded<T> {
        let mut bincode = DecoderImpl::new(Rest(self.rest.0), bincode::config::standard(), ());
        let value = T::borrow_decode(&mut bincode).map_err(describe)?;
        self.rest.0 = bincode::de::Decoder::reader(&mut bincode).0;
        Ok(value)
    }

    #[inline]
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Decoded<T>) -> Decoded<T> {
        self.sender_fields = None;
        spend(&mut self.depth, 1, "the value nests deeper than Limits::decode_depth")?;
        self.place::<T>()?;
        let value = read(self);
        self.depth += 1;
        value
    }

    /// Counts the memory of a `T` that is about to be read, unless what holds it already has.
    #[inline]
    fn place<T>(&mut self) -> Decoded<()> {
        let boxed = size_of::<T>() > std::mem::replace(&mut self.room, size_of::<T>());
        if boxed { self.allocate::<T>() } else { Ok(()) }
    }

    #[inline]
    fn allocate<T>(&mut self) -> Decoded<()> {
        // Smaller values are already bounded by their count.
        if size_of::<T>() <= MEMORY_PER_BYTE / 4 {
            return Ok(());
        }
        spend(&mut self.memory, size_of::<T>(), "the value would fill too much memory")
    }

    #[inline]
    fn fill<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Decoded<T::Value> {
        self.room = size_of::<T::Value>();
        seed.deserialize(self)
    }

    /// Offers `visitor` the fields that the sender wrote. Only the visitor knows how many we have:
    /// `at_most` counts aliases too.
    #[inline]
    fn fields<V: Visitor<'de>>(&mut self, at_most: usize, visitor: V) -> Decoded<V::Value> {
        let theirs = self.sender_fields;
        self.nested(|decoder| {
            let mut fields = Items::<false> { decoder, left: theirs.unwrap_or(at_most) };
            let value = visitor.visit_seq(&mut fields);
            fields.decoder.sender_has_more |= theirs.is_some() && fields.left > 0;
            value
        })
    }

    #[inline]
    fn collection(&mut self) -> Decoded<Items<'_, 'de, true>> {
        let left = self.get()?;
        spend(&mut self.elements, left, "a count is larger than the data")?;
        Ok(Items { decoder: self, left })
    }
}

macro_rules! primitives {
    ($($method:ident => $visit:ident)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
            visitor.$visit(self.get()?)
        }
    )*};
}

impl<'de> de::Deserializer<'de> for &mut Decoder<'de> {
    type Error = CodecError;

    // Owned strings and bytes are read as borrowed ones, so nothing is allocated on a claimed length.
    primitives! {
        deserialize_bool => visit_bool deserialize_char => visit_char
        deserialize_f32 => visit_f32 deserialize_f64 => visit_f64
        deserialize_u8 => visit_u8 deserialize_u16 => visit_u16 deserialize_u32 => visit_u32
        deserialize_u64 => visit_u64 deserialize_u128 => visit_u128
        deserialize_i8 => visit_i8 deserialize_i16 => visit_i16 deserialize_i32 => visit_i32
        deserialize_i64 => visit_i64 deserialize_i128 => visit_i128
        deserialize_str => visit_borrowed_str deserialize_string => visit_borrowed_str
        deserialize_bytes => visit_borrowed_bytes deserialize_byte_buf => visit_borrowed_bytes
        deserialize_identifier => visit_u32
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Decoded<V::Value> {
        Err(CodecError::new("the format does not describe itself: avoid untagged, tag and flatten in serde"))
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        self.deserialize_any(visitor)
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        self.place::<V::Value>()?;
        if self.get()? { self.nested(|inner| visitor.visit_some(inner)) } else { visitor.visit_none() }
    }

    #[inline]
    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        visitor.visit_unit()
    }

    #[inline]
    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Decoded<V::Value> {
        self.sender_has_more |= self.sender_fields > Some(0);
        visitor.visit_unit()
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Decoded<V::Value> {
        if self.sender_fields == Some(0) {
            return self.fields(1, visitor);
        }
        self.sender_has_more |= self.sender_fields > Some(1);
        self.nested(|inner| visitor.visit_newtype_struct(inner))
    }

    #[inline]
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        self.nested(|inner| visitor.visit_seq(inner.collection()?))
    }

    #[inline]
    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        self.nested(|inner| visitor.visit_map(inner.collection()?))
    }

    #[inline]
    fn deserialize_tuple<V: Visitor<'de>>(self, left: usize, visitor: V) -> Decoded<V::Value> {
        self.nested(|decoder| visitor.visit_seq(Items::<false> { decoder, left }))
    }

    #[inline]
    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        len: usize,
        visitor: V,
    ) -> Decoded<V::Value> {
        self.fields(len, visitor)
    }

    #[inline]
    fn deserialize_struct<V>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Decoded<V::Value>
    where
        V: Visitor<'de>,
    {
        self.deserialize_tuple_struct(name, fields.len(), visitor)
    }

    #[inline]
    fn deserialize_enum<V>(self, _: &'static str, _: &'static [&'static str], visitor: V) -> Decoded<V::Value>
    where
        V: Visitor<'de>,
    {
        self.nested(|inner| visitor.visit_enum(inner))
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

/// The fields of a struct or tuple or, when `ON_HEAP`, the elements of a collection.
struct Items<'a, 'de, const ON_HEAP: bool> {
    decoder: &'a mut Decoder<'de>,
    left: usize,
}

impl<'de, const ON_HEAP: bool> Items<'_, 'de, ON_HEAP> {
    #[inline]
    fn read<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Decoded<T::Value> {
        if ON_HEAP {
            self.decoder.allocate::<T::Value>()?;
        }
        self.decoder.fill(seed)
    }
}

impl<'de, const ON_HEAP: bool> de::SeqAccess<'de> for Items<'_, 'de, ON_HEAP> {
    type Error = CodecError;

    #[inline]
    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Decoded<Option<T::Value>> {
        let Some(left) = self.left.checked_sub(1) else { return Ok(None) };
        self.left = left;
        self.read(seed).map(Some)
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        Some(self.left.min(self.decoder.rest.0.len()))
    }
}

impl<'de> de::MapAccess<'de> for Items<'_, 'de, true> {
    type Error = CodecError;

    fn next_key_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Decoded<Option<T::Value>> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    fn next_value_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Decoded<T::Value> {
        self.read(seed)
    }

    fn size_hint(&self) -> Option<usize> {
        de::SeqAccess::size_hint(self)
    }
}

impl<'de> de::EnumAccess<'de> for &mut Decoder<'de> {
    type Error = CodecError;
    type Variant = Self;

    #[inline]
    fn variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Decoded<(T::Value, Self)> {
        let index: u32 = self.get()?;
        Ok((seed.deserialize(IntoDeserializer::<CodecError>::into_deserializer(index))?, self))
    }
}

impl<'de> de::VariantAccess<'de> for &mut Decoder<'de> {
    type Error = CodecError;

    fn unit_variant(self) -> Decoded<()> {
        Ok(())
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Decoded<T::Value> {
        self.fill(seed)
    }

    fn tuple_variant<V: Visitor<'de>>(self, left: usize, visitor: V) -> Decoded<V::Value> {
        visitor.visit_seq(Items::<false> { decoder: self, left })
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Decoded<V::Value> {
        self.tuple_variant(fields.len(), visitor)
    }
}
