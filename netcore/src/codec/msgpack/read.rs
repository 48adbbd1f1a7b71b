use rmp::{Marker, decode};
use serde::de::{self, DeserializeSeed, IgnoredAny, IntoDeserializer, Visitor};

use super::{FLAG, alphabetical, misplaced_flag};
use crate::codec::budget::Budget;
use crate::codec::{CodecError, Input};

type Decoded<T> = Result<T, CodecError>;

pub(super) struct Reader<'de> {
    rest: &'de [u8],
    budget: Budget,
}

#[cold]
fn ended<E>(_: E) -> CodecError {
    CodecError::new("the data ends before the value does")
}

impl<'de> Reader<'de> {
    pub fn new<T>(input: Input<'de>) -> Self {
        Self { rest: input.bytes, budget: Budget::new::<T>(&input) }
    }

    fn peek(&self) -> Decoded<Marker> {
        self.rest.first().map(|&byte| Marker::from_u8(byte)).ok_or(()).map_err(ended)
    }

    /// Reads with one of rmp's functions. The marker is known to suit it, so only the data can run out.
    fn get<T, E>(&mut self, read: impl FnOnce(&mut &'de [u8]) -> Result<T, E>) -> Decoded<T> {
        read(&mut self.rest).map_err(ended)
    }

    fn take(&mut self, len: u32) -> Decoded<&'de [u8]> {
        self.get(|rest| rest.split_off(..len as usize).ok_or(()))
    }

    fn text_or_bytes(&mut self) -> Decoded<&'de [u8]> {
        let len = match self.peek()? {
            Marker::FixStr(_) | Marker::Str8 | Marker::Str16 | Marker::Str32 => {
                self.get(decode::read_str_len)
            }
            Marker::Bin8 | Marker::Bin16 | Marker::Bin32 => self.get(decode::read_bin_len),
            other => Err(CodecError::new(format_args!("expected a string, found {other:?}"))),
        };
        self.take(len?)
    }

    fn text(&mut self) -> Decoded<&'de str> {
        str::from_utf8(self.text_or_bytes()?).map_err(CodecError::new)
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Decoded<T>) -> Decoded<T> {
        self.budget.enter::<T>()?;
        let value = read(self);
        self.budget.leave();
        value
    }

    /// Lets `read` take what it wants of the next `count` items, and skips the others.
    fn items<T>(&mut self, count: usize, read: impl FnOnce(&mut Items<'_, 'de>) -> Decoded<T>) -> Decoded<T> {
        self.budget.count(count)?;
        self.nested(|reader| {
            let mut items = Items { reader, left: count };
            let value = read(&mut items)?;
            while de::SeqAccess::next_element::<IgnoredAny>(&mut items)?.is_some() {}
            Ok(value)
        })
    }

    fn array<T>(&mut self, read: impl FnOnce(&mut Items<'_, 'de>) -> Decoded<T>) -> Decoded<T> {
        let count = match self.peek()? {
            Marker::FixArray(_) | Marker::Array16 | Marker::Array32 => self.get(decode::read_array_len)?,
            other => return Err(CodecError::new(format_args!("expected an array, found {other:?}"))),
        };
        self.items(count as usize, read)
    }
}

impl<'de> de::Deserializer<'de> for &mut Reader<'de> {
    type Error = CodecError;

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string identifier unit seq tuple tuple_struct map
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        use Marker::*;
        match self.peek()? {
            Null => self.take(1).and_then(|_| visitor.visit_unit()),
            True | False => visitor.visit_bool(self.get(decode::read_bool)?),
            FixPos(_) | U8 | U16 | U32 | U64 => visitor.visit_u64(self.get(decode::read_int)?),
            FixNeg(_) | I8 | I16 | I32 | I64 => visitor.visit_i64(self.get(decode::read_int)?),
            F32 => visitor.visit_f32(self.get(decode::read_f32)?),
            F64 => visitor.visit_f64(self.get(decode::read_f64)?),
            FixStr(_) | Str8 | Str16 | Str32 | Bin8 | Bin16 | Bin32 => {
                // Either may hold text or bytes: early versions of MessagePack had one type for both.
                let bytes = self.text_or_bytes()?;
                match str::from_utf8(bytes) {
                    Ok(text) => visitor.visit_borrowed_str(text),
                    Err(_) => visitor.visit_borrowed_bytes(bytes),
                }
            }
            FixArray(_) | Array16 | Array32 => self.array(|items| visitor.visit_seq(items)),
            FixMap(_) | Map16 | Map32 => {
                let pairs = self.get(decode::read_map_len)? as usize;
                self.items(pairs.saturating_mul(2), |items| visitor.visit_map(items))
            }
            other => Err(CodecError::new(format_args!("no type can be read from {other:?}"))),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        use Marker::*;
        if !matches!(self.peek()?, FixExt1 | FixExt2 | FixExt4 | FixExt8 | FixExt16 | Ext8 | Ext16 | Ext32) {
            return self.deserialize_any(visitor);
        }
        let size = self.get(decode::read_ext_meta)?.size;
        self.take(size).and_then(|_| visitor.visit_unit())
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        visitor.visit_borrowed_bytes(self.text_or_bytes()?)
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        self.deserialize_bytes(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        self.budget.place::<V::Value>()?;
        match self.peek()? {
            Marker::Null => self.take(1).and_then(|_| visitor.visit_none()),
            _ => self.nested(|inner| visitor.visit_some(inner)),
        }
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Decoded<V::Value> {
        self.array(|_| visitor.visit_unit())
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Decoded<V::Value> {
        if name == FLAG
            && !matches!(self.rest.first().copied().map(Marker::from_u8), Some(Marker::True | Marker::False))
        {
            return visitor.visit_newtype_struct(().into_deserializer());
        }
        self.nested(|inner| visitor.visit_newtype_struct(inner))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Decoded<V::Value> {
        self.array(|items| visitor.visit_map(Members { items, names, current: None }))
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Decoded<V::Value> {
        self.budget.place::<V::Value>()?;
        visitor.visit_enum(self.text()?.into_deserializer())
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

/// The unread items of an array, or keys and values of a map.
struct Items<'a, 'de> {
    reader: &'a mut Reader<'de>,
    left: usize,
}

impl<'de> Items<'_, 'de> {
    /// Reads an item, or only a missing `Flag`, which takes none.
    fn read<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Decoded<T::Value> {
        if self.left == 0 {
            let nothing = seed.deserialize(&mut Reader::new::<T::Value>(Input::new(&[])));
            return nothing.map_err(|_| CodecError::new("the array lacks items"));
        }
        let before = self.reader.rest.len();
        self.reader.budget.expect::<T::Value>();
        let value = seed.deserialize(&mut *self.reader)?;
        self.left -= usize::from(self.reader.rest.len() < before);
        Ok(value)
    }
}

impl<'de> de::SeqAccess<'de> for Items<'_, 'de> {
    type Error = CodecError;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Decoded<Option<T::Value>> {
        let before = self.left;
        if before == 0 {
            return Ok(None);
        }
        self.reader.budget.allocate::<T::Value>()?;
        let element = self.read(seed)?;
        if self.left < before { Ok(Some(element)) } else { Err(misplaced_flag()) }
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.left.min(self.reader.rest.len()))
    }
}

impl<'de> de::MapAccess<'de> for Items<'_, 'de> {
    type Error = CodecError;

    fn next_key_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Decoded<Option<T::Value>> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    fn next_value_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Decoded<T::Value> {
        de::SeqAccess::next_element_seed(self, seed)?.ok_or(()).map_err(ended)
    }
}

/// Presents an array as a map from a struct's member names, in sorted order.
struct Members<'a, 'b, 'de> {
    items: &'a mut Items<'b, 'de>,
    names: &'static [&'static str],
    current: Option<&'static str>,
}

impl<'de> de::MapAccess<'de> for Members<'_, '_, 'de> {
    type Error = CodecError;

    fn next_key_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Decoded<Option<T::Value>> {
        let later = self
            .names
            .iter()
            .copied()
            .filter(|name| self.current.is_none_or(|last| alphabetical(name, last).is_gt()));
        let Some(name) = later.min_by(|a, b| alphabetical(a, b)) else { return Ok(None) };
        self.current = Some(name);
        seed.deserialize(name.into_deserializer()).map(Some)
    }

    fn next_value_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Decoded<T::Value> {
        self.items.read(seed)
    }
}
