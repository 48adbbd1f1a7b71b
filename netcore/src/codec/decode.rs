use bincode::de::read::{BorrowReader, Reader};
use bincode::de::{BorrowDecode, DecoderImpl};
use bincode::error::DecodeError;
use serde::de::{self, Deserialize, DeserializeSeed, IntoDeserializer, Visitor};

use super::budget::Budget;
use super::packed::{self, TAIL};
use super::{CodecError, Input};

type Decoded<T> = Result<T, CodecError>;

#[inline]
#[doc(hidden)]
pub fn decode<'de, T: Deserialize<'de>>(input: Input<'de>) -> Decoded<T> {
    let mut decoder = Decoder::<false>::new::<T>(input);
    let value = T::deserialize(&mut decoder)?;
    if decoder.rest.0.is_empty() || decoder.sender_has_more {
        Ok(value)
    } else {
        Err(CodecError::new("bytes are left over: the sender's type differs from ours"))
    }
}

#[inline]
pub(super) fn decode_packed<'de, T: Deserialize<'de>>(input: Input<'de>) -> Decoded<T> {
    T::deserialize(&mut Decoder::<true>::new::<T>(input))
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

/// Reads bincode's standard format or, when `PACKED`, that of [`Packed`](super::Packed).
struct Decoder<'de, const PACKED: bool> {
    rest: Rest<'de>,
    /// Applies to the outermost value only.
    sender_fields: Option<usize>,
    sender_has_more: bool,
    budget: Budget,
}

#[cold]
fn describe(error: DecodeError) -> CodecError {
    match error {
        DecodeError::UnexpectedEnd { .. } => CodecError::new("the data ends before the value does"),
        other => CodecError::new(other),
    }
}

impl<'de, const PACKED: bool> Decoder<'de, PACKED> {
    #[inline]
    fn new<T>(input: Input<'de>) -> Self {
        let budget = Budget::new::<T>(&input);
        Self { rest: Rest(input.bytes), sender_fields: input.sender_fields, sender_has_more: false, budget }
    }

    #[inline]
    fn get<T: BorrowDecode<'de, ()>>(&mut self) -> Decoded<T> {
        if PACKED { self.get_as(packed::NUMBERS) } else { self.get_as(bincode::config::standard()) }
    }

    #[inline]
    fn get_as<T: BorrowDecode<'de, ()>>(&mut self, config: impl bincode::config::Config) -> Decoded<T> {
        let mut bincode = DecoderImpl::new(Rest(self.rest.0), config, ());
        let value = T::borrow_decode(&mut bincode).map_err(describe)?;
        self.rest.0 = bincode::de::Decoder::reader(&mut bincode).0;
        Ok(value)
    }

    #[inline]
    fn flag(&mut self) -> Decoded<bool> {
        if PACKED { self.get().map(|byte: u8| byte != 0) } else { self.get() }
    }

    #[inline]
    fn float<T: BorrowDecode<'de, ()> + Into<f64> + Copy>(&mut self) -> Decoded<T> {
        if PACKED { self.get().and_then(packed::finite) } else { self.get() }
    }

    #[inline]
    fn count(&mut self) -> Decoded<usize> {
        if PACKED { self.get().map(|count: u32| count as usize) } else { self.get() }
    }

    #[inline]
    fn bytes(&mut self) -> Decoded<&'de [u8]> {
        let len = self.count()?;
        self.rest.take_bytes(len).map_err(describe)
    }

    #[inline]
    fn text(&mut self) -> Decoded<&'de str> {
        if PACKED { str::from_utf8(self.bytes()?).map_err(CodecError::new) } else { self.get() }
    }

    #[inline]
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Decoded<T>) -> Decoded<T> {
        self.sender_fields = None;
        self.budget.enter::<T>()?;
        let value = read(self);
        self.budget.leave();
        value
    }

    #[inline]
    fn fill<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Decoded<T::Value> {
        self.budget.expect::<T::Value>();
        seed.deserialize(self)
    }

    /// Offers `visitor` the fields that the sender wrote. Only the visitor knows how many we have:
    /// `at_most` counts aliases too.
    #[inline]
    fn fields<V: Visitor<'de>>(&mut self, at_most: usize, visitor: V) -> Decoded<V::Value> {
        let theirs = self.sender_fields;
        self.nested(|decoder| {
            let mut fields = Items::<false, PACKED> { decoder, left: theirs.unwrap_or(at_most) };
            let value = visitor.visit_seq(&mut fields);
            fields.decoder.sender_has_more |= theirs.is_some() && fields.left > 0;
            value
        })
    }

    #[inline]
    fn collection(&mut self) -> Decoded<Items<'_, 'de, true, PACKED>> {
        let left = self.count()?;
        self.budget.count(left)?;
        Ok(Items { decoder: self, left })
    }
}

macro_rules! primitives {
    ($($read:ident: $($method:ident => $visit:ident)*;)*) => {$($(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
            visitor.$visit(self.$read()?)
        }
    )*)*};
}

impl<'de, const PACKED: bool> de::Deserializer<'de> for &mut Decoder<'de, PACKED> {
    type Error = CodecError;

    // Owned strings and bytes are read as borrowed ones, so nothing is allocated on a claimed length.
    primitives! {
        get: deserialize_char => visit_char deserialize_identifier => visit_u32
        deserialize_u8 => visit_u8 deserialize_u16 => visit_u16 deserialize_u32 => visit_u32
        deserialize_u64 => visit_u64 deserialize_u128 => visit_u128
        deserialize_i8 => visit_i8 deserialize_i16 => visit_i16 deserialize_i32 => visit_i32
        deserialize_i64 => visit_i64 deserialize_i128 => visit_i128;
        flag: deserialize_bool => visit_bool;
        float: deserialize_f32 => visit_f32 deserialize_f64 => visit_f64;
        text: deserialize_str => visit_borrowed_str deserialize_string => visit_borrowed_str;
        bytes: deserialize_bytes => visit_borrowed_bytes deserialize_byte_buf => visit_borrowed_bytes;
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Decoded<V::Value> {
        Err(CodecError::new("the format does not describe itself: avoid untagged, tag and flatten in serde"))
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        self.deserialize_any(visitor)
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        self.budget.place::<V::Value>()?;
        if self.flag()? { self.nested(|inner| visitor.visit_some(inner)) } else { visitor.visit_none() }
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
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Decoded<V::Value> {
        if PACKED && name == TAIL {
            return visitor.visit_borrowed_bytes(std::mem::take(&mut self.rest.0));
        }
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
        self.nested(|decoder| visitor.visit_seq(Items::<false, PACKED> { decoder, left }))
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
struct Items<'a, 'de, const ON_HEAP: bool, const PACKED: bool> {
    decoder: &'a mut Decoder<'de, PACKED>,
    left: usize,
}

impl<'de, const ON_HEAP: bool, const PACKED: bool> Items<'_, 'de, ON_HEAP, PACKED> {
    #[inline]
    fn read<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Decoded<T::Value> {
        if ON_HEAP {
            self.decoder.budget.allocate::<T::Value>()?;
        }
        self.decoder.fill(seed)
    }
}

impl<'de, const ON_HEAP: bool, const PACKED: bool> de::SeqAccess<'de> for Items<'_, 'de, ON_HEAP, PACKED> {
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

impl<'de, const PACKED: bool> de::MapAccess<'de> for Items<'_, 'de, true, PACKED> {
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

impl<'de, const PACKED: bool> de::EnumAccess<'de> for &mut Decoder<'de, PACKED> {
    type Error = CodecError;
    type Variant = Self;

    #[inline]
    fn variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Decoded<(T::Value, Self)> {
        let index: u32 = self.get()?;
        Ok((seed.deserialize(IntoDeserializer::<CodecError>::into_deserializer(index))?, self))
    }
}

impl<'de, const PACKED: bool> de::VariantAccess<'de> for &mut Decoder<'de, PACKED> {
    type Error = CodecError;

    fn unit_variant(self) -> Decoded<()> {
        Ok(())
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Decoded<T::Value> {
        self.fill(seed)
    }

    fn tuple_variant<V: Visitor<'de>>(self, left: usize, visitor: V) -> Decoded<V::Value> {
        visitor.visit_seq(Items::<false, PACKED> { decoder: self, left })
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Decoded<V::Value> {
        self.tuple_variant(fields.len(), visitor)
    }
}
