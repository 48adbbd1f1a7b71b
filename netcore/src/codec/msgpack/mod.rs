//! rmp writes and reads the single values. The structure is walked here, because rmp-serde can
//! neither sort members nor keep to signed integers.

mod read;
mod write;

use std::cmp::Ordering;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Codec, CodecError, Input};

/// The name by which the codec knows a [`Flag`].
const FLAG: &str = "netcore::codec::Flag";

/// Serde values in MessagePack, as the default serializer of C#'s MsgPack-Cli lays them out.
///
/// A struct is an array of its members, in the alphabetical order of their serde names.
/// Integers take the shortest signed form, and `None` is nil. An enum goes by name, and can hold nothing.
/// Reading takes any integer form, and str or bin for a string. It ignores a struct's extra items,
/// and bytes after the value.
#[derive(Clone, Copy, Debug)]
pub struct MsgPack;

impl<'de, T: Serialize + Deserialize<'de>> Codec<'de, T> for MsgPack {
    const FORMAT: Option<&'static str> = Some("msgpack");

    fn encode(value: &T, out: &mut Vec<u8>) -> Result<(), CodecError> {
        value.serialize(write::Writer(out))
    }

    fn decode(input: Input<'de>) -> Result<T, CodecError> {
        T::deserialize(&mut read::Reader::new::<T>(input))
    }
}

/// A member that is always the `i32` `N`, such as a pack's own type. Any other value is refused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Number<const N: i32>;

impl<const N: i32> Serialize for Number<N> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_i32(N)
    }
}

impl<'de, const N: i32> Deserialize<'de> for Number<N> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match i32::deserialize(deserializer)? {
            number if number == N => Ok(Self),
            other => Err(de::Error::custom(format_args!("a member that must be {N} is {other}"))),
        }
    }
}

/// A boolean member that only some peers' classes have.
///
/// With [`MsgPack`], `None` takes no place in the array, and is what is read unless a boolean stands there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "netcore::codec::Flag")]
pub struct Flag(pub Option<bool>);

/// C# sorts names as a dictionary does: `token` comes before `toUser`, and `a_z` before `a1`.
fn alphabetical(a: &str, b: &str) -> Ordering {
    let rank = |byte: u8| if byte == b'_' { 0 } else { byte.to_ascii_lowercase() };
    a.bytes().map(rank).cmp(b.bytes().map(rank)).then_with(|| b.cmp(a))
}

fn misplaced_flag() -> CodecError {
    CodecError::new("only a struct's member can be a Flag")
}
