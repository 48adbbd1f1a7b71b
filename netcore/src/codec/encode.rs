use bincode::enc::write::Writer;
use bincode::error::EncodeError;
use serde::ser::{self, Serialize};

use super::{CodecError, packed};

type Done = Result<(), CodecError>;

/// Appends `value`, and returns its number of fields if it is a struct.
#[inline]
pub(super) fn encode<T: Serialize + ?Sized>(
    value: &T,
    out: &mut Vec<u8>,
) -> Result<Option<usize>, CodecError> {
    let mut encoder = Encoder::<_, false> { out, outermost: true, fields: None };
    value.serialize(&mut encoder)?;
    Ok(encoder.fields)
}

#[inline]
pub(super) fn encode_packed<T: Serialize>(value: &T, out: &mut Vec<u8>) -> Done {
    value.serialize(&mut Encoder::<_, true> { out, outermost: false, fields: None })
}

impl ser::Error for CodecError {
    fn custom<T: std::fmt::Display>(text: T) -> Self {
        Self::new(text)
    }
}

/// Writes bincode's standard format or, when `PACKED`, that of [`Packed`](super::Packed).
struct Encoder<'a, O, const PACKED: bool> {
    out: &'a mut O,
    /// No compound value has begun yet.
    outermost: bool,
    fields: Option<usize>,
}

/// Where bytes go: a vector, or a single byte, which is how a `u8` is got out of a generic item.
trait Output {
    fn append(&mut self, bytes: &[u8]);
    fn append_each(&mut self, bytes: impl Iterator<Item = u8>);
}

impl Output for Vec<u8> {
    #[inline]
    fn append(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }

    #[inline]
    fn append_each(&mut self, bytes: impl Iterator<Item = u8>) {
        self.extend(bytes);
    }
}

impl Output for u8 {
    #[inline]
    fn append(&mut self, bytes: &[u8]) {
        self.append_each(bytes.iter().copied());
    }

    #[inline]
    fn append_each(&mut self, bytes: impl Iterator<Item = u8>) {
        *self = bytes.last().unwrap_or_default();
    }
}

struct Append<'a, O>(&'a mut O);

impl<O: Output> Writer for Append<'_, O> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> Result<(), EncodeError> {
        self.0.append(bytes);
        Ok(())
    }
}

impl<O: Output, const PACKED: bool> Encoder<'_, O, PACKED> {
    #[inline]
    fn put(&mut self, value: impl bincode::Encode) -> Done {
        let written = match PACKED {
            true => bincode::encode_into_writer(value, Append(self.out), packed::NUMBERS),
            false => bincode::encode_into_writer(value, Append(self.out), bincode::config::standard()),
        };
        written.map_err(CodecError::new)
    }

    #[inline]
    fn float(&mut self, value: impl bincode::Encode + Into<f64> + Copy) -> Done {
        self.put(if PACKED { packed::finite(value)? } else { value })
    }

    #[inline]
    fn bytes(&mut self, bytes: impl AsRef<[u8]>) -> Done {
        self.begin_counted(Some(bytes.as_ref().len()))?.out.append(bytes.as_ref());
        Ok(())
    }

    /// Begins a compound value after its tag or length, if it has one.
    #[inline]
    fn begin(&mut self, head: impl bincode::Encode) -> Result<&mut Self, CodecError> {
        self.outermost = false;
        self.put(head)?;
        Ok(self)
    }

    #[inline]
    fn begin_counted(&mut self, len: Option<usize>) -> Result<&mut Self, CodecError> {
        match len.ok_or_else(|| CodecError::new("the length must be known: avoid #[serde(flatten)]"))? {
            len if PACKED => self.begin(u32::try_from(len).map_err(CodecError::new)?),
            // The same byte, without a call into bincode's general integer encoder.
            short @ ..=250 => self.begin(short as u8),
            len => self.begin(len),
        }
    }
}

macro_rules! primitives {
    ($($write:ident: $($method:ident($type:ty))*;)*) => {$($(
        #[inline]
        fn $method(self, value: $type) -> Done {
            self.$write(value)
        }
    )*)*};
}

impl<O: Output, const PACKED: bool> ser::Serializer for &mut Encoder<'_, O, PACKED> {
    type Ok = ();
    type Error = CodecError;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    primitives! {
        put: serialize_bool(bool) serialize_char(char)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128);
        float: serialize_f32(f32) serialize_f64(f64);
        bytes: serialize_str(&str) serialize_bytes(&[u8]);
    }

    #[inline]
    fn serialize_none(self) -> Done {
        self.put(0u8)
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Done {
        value.serialize(self.begin(1u8)?)
    }

    #[inline]
    fn serialize_unit(self) -> Done {
        Ok(())
    }

    #[inline]
    fn serialize_unit_struct(self, name: &'static str) -> Done {
        self.serialize_struct(name, 0).map(drop)
    }

    #[inline]
    fn serialize_unit_variant(self, _: &'static str, index: u32, _: &'static str) -> Done {
        self.put(index)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: &'static str, value: &T) -> Done {
        value.serialize(self.serialize_struct(name, 1)?)
    }

    #[inline]
    fn serialize_newtype_variant<T>(self, _: &'static str, index: u32, _: &'static str, value: &T) -> Done
    where
        T: Serialize + ?Sized,
    {
        value.serialize(self.begin(index)?)
    }

    #[inline]
    fn serialize_seq(self, len: Option<usize>) -> Result<Self, CodecError> {
        self.begin_counted(len).map(drop).map(|()| self)
    }

    /// serde hands over `[u8]` and `Vec<u8>` a byte at a time. Written this way, that compiles to one copy.
    #[inline]
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Done {
        let mut items = items.into_iter();
        let (least, most) = items.size_hint();
        self.begin_counted(most.filter(|&most| most == least))?;
        if typeid::of::<I::Item>() != typeid::of::<&u8>() {
            return items.try_for_each(|item| item.serialize(&mut *self));
        }
        self.out.append_each(items.map(|item| {
            let mut byte = 0u8;
            item.serialize(&mut Encoder::<_, PACKED> { out: &mut byte, outermost: false, fields: None })
                .map_or(0, |()| byte)
        }));
        Ok(())
    }

    #[inline]
    fn serialize_map(self, len: Option<usize>) -> Result<Self, CodecError> {
        self.serialize_seq(len)
    }

    #[inline]
    fn serialize_tuple(self, _: usize) -> Result<Self, CodecError> {
        self.outermost = false;
        Ok(self)
    }

    #[inline]
    fn serialize_struct(self, _: &'static str, len: usize) -> Result<Self, CodecError> {
        if self.outermost {
            self.fields = Some(len);
        }
        self.serialize_tuple(len)
    }

    #[inline]
    fn serialize_tuple_struct(self, name: &'static str, len: usize) -> Result<Self, CodecError> {
        self.serialize_struct(name, len)
    }

    #[inline]
    fn serialize_tuple_variant(
        self,
        _: &'static str,
        index: u32,
        _: &'static str,
        _: usize,
    ) -> Result<Self, CodecError> {
        self.begin(index).map(drop).map(|()| self)
    }

    #[inline]
    fn serialize_struct_variant(
        self,
        name: &'static str,
        index: u32,
        variant: &'static str,
        len: usize,
    ) -> Result<Self, CodecError> {
        self.serialize_tuple_variant(name, index, variant, len)
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

macro_rules! compounds {
    ($($trait:ident { $($method:ident($($key:ty)?))* $(; $extra:item)? })*) => {$(
        impl<O: Output, const PACKED: bool> ser::$trait for &mut Encoder<'_, O, PACKED> {
            type Ok = ();
            type Error = CodecError;

            $(#[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $(_: $key,)? value: &T) -> Done {
                value.serialize(&mut **self)
            })*

            $($extra)?

            #[inline]
            fn end(self) -> Done {
                Ok(())
            }
        }
    )*};
}

compounds! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key() serialize_value() }
    SerializeStruct { serialize_field(&'static str); fn skip_field(&mut self, name: &'static str) -> Done { skipped(name) } }
    SerializeStructVariant { serialize_field(&'static str); fn skip_field(&mut self, name: &'static str) -> Done { skipped(name) } }
}

/// Fields are known by position, so leaving one out would shift the rest.
pub(super) fn skipped(field: &str) -> Done {
    Err(CodecError::new(format_args!("remove skip_serializing_if from `{field}`: every field must be sent")))
}
