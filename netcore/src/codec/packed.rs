use std::fmt;

use bincode::config::{Configuration, Fixint, LittleEndian};
use serde::de::{Deserialize, Deserializer, Visitor};
use serde::ser::{Serialize, SerializeTuple, Serializer};

use super::{Codec, CodecError, Input, decode, encode};

pub(super) const NUMBERS: Configuration<LittleEndian, Fixint> = bincode::config::legacy();
/// The name by which the decoder knows a [`Tail`].
pub(super) const TAIL: &str = "netcore::codec::Tail";

/// Serde values as little-endian fields with no padding.
///
/// A `u32` counts the items of a sequence and the bytes of a string. Any non-zero `bool` is true.
/// Floats must be finite. Bytes after the value are ignored.
#[derive(Clone, Copy, Debug)]
pub struct Packed;

impl<'de, T: Serialize + Deserialize<'de>> Codec<'de, T> for Packed {
    const FORMAT: Option<&'static str> = Some("packed");

    #[inline]
    fn encode(value: &T, out: &mut Vec<u8>) -> Result<(), CodecError> {
        encode::encode_packed(value, out)
    }

    #[inline]
    fn decode(input: Input<'de>) -> Result<T, CodecError> {
        decode::decode_packed(Input { sender_fields: None, ..input })
    }
}

#[inline]
pub(super) fn finite<T: Into<f64> + Copy>(float: T) -> Result<T, CodecError> {
    if float.into().is_finite() { Ok(float) } else { Err(CodecError::new("a float is not finite")) }
}

/// The last field of a [`Packed`] message, if it has no count and runs to the end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tail<'a>(pub &'a [u8]);

impl Serialize for Tail<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut bytes = serializer.serialize_tuple(self.0.len())?;
        self.0.iter().try_for_each(|byte| bytes.serialize_element(byte))?;
        bytes.end()
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Tail<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Bytes;

        impl<'de> Visitor<'de> for Bytes {
            type Value = Tail<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a Tail, which only the Packed codec can read")
            }

            fn visit_borrowed_bytes<E>(self, bytes: &'de [u8]) -> Result<Tail<'de>, E> {
                Ok(Tail(bytes))
            }
        }

        deserializer.deserialize_newtype_struct(TAIL, Bytes)
    }
}
