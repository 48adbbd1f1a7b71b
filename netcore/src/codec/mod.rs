//! Values to bytes and back, with limits.
//!
//! Games rarely need this module: `#[derive(Rpc)]` uses [`Bincode`] unless `#[rpc(codec = ...)]`
//! names another [`Codec`].

mod budget;
mod decode;
mod encode;
#[cfg(feature = "msgpack")]
mod msgpack;
mod packed;
#[cfg(feature = "protobuf")]
mod protobuf;

use serde::{Deserialize, Serialize};

pub use self::decode::decode;
#[cfg(feature = "msgpack")]
pub use self::msgpack::{Flag, MsgPack, Number};
pub use self::packed::{Packed, Tail};
#[cfg(feature = "protobuf")]
pub use self::protobuf::Protobuf;
pub use crate::base::error::CodecError;
use crate::base::error::Limit;
use crate::{Error, Limits};

/// A way to turn a `T` into bytes and back. Decoded values may borrow from the bytes.
pub trait Codec<'de, T> {
    /// Names the format, if foreign peers speak it. A dialect carries the numbered types of its format.
    const FORMAT: Option<&'static str> = None;

    /// Appends `value` to `out`.
    fn encode(value: &T, out: &mut Vec<u8>) -> Result<(), CodecError>;

    /// Reads a value. The bytes come from a peer, so trust no length in them.
    fn decode(input: Input<'de>) -> Result<T, CodecError>;
}

/// One encoded value, with what is known about it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Input<'de> {
    /// The whole encoded value.
    pub bytes: &'de [u8],
    /// How many fields the sender's build of the struct has, where that may differ from ours.
    pub sender_fields: Option<usize>,
    /// How deeply the value may nest.
    pub max_depth: usize,
}

impl<'de> Input<'de> {
    /// Bytes from this build, under the default limits: for testing a codec.
    pub fn new(bytes: &'de [u8]) -> Self {
        Self { bytes, sender_fields: None, max_depth: Limits::default().decode_depth }
    }
}

/// The default codec: serde values in bincode's standard format.
///
/// Numbers and strings are read and written by bincode. The structure around them is walked here,
/// because bincode's own serde layer bounds neither depth nor counts and cannot stop a struct early.
#[derive(Clone, Copy, Debug)]
pub struct Bincode;

impl<'de, T: Serialize + Deserialize<'de>> Codec<'de, T> for Bincode {
    #[inline]
    fn encode(value: &T, out: &mut Vec<u8>) -> Result<(), CodecError> {
        encode(value, out)
    }

    #[inline]
    fn decode(input: Input<'de>) -> Result<T, CodecError> {
        decode::decode(input)
    }
}

#[doc(hidden)]
#[inline]
pub fn encode<T: Serialize + ?Sized>(value: &T, out: &mut Vec<u8>) -> Result<(), CodecError> {
    encode::encode(value, out).map(drop)
}

/// Encodes a value that no RPC declaration describes: login data, approval data or a reply.
/// A leading byte counts a struct's fields, so that these too can gain fields.
pub(crate) fn encode_value<T: Serialize + ?Sized>(value: &T, out: &mut Vec<u8>) -> Result<(), CodecError> {
    let count_at = out.len();
    out.push(0);
    let fields = encode::encode(value, out)?;
    out[count_at] = fields.and_then(|fields| u8::try_from(fields).ok()).unwrap_or(0);
    Ok(())
}

impl Limits {
    /// Checks the size of login or approval data, less the byte that counts its fields.
    pub(crate) fn check_greeting(&self, what: &'static str, bytes: &[u8]) -> crate::Result<()> {
        Error::check_size(
            what,
            bytes.len().saturating_sub(1),
            Limit { bytes: self.login_data, setting: "login_data" },
        )
    }

    pub(crate) fn encode_greeting(
        &self,
        what: &'static str,
        data: &(impl Serialize + ?Sized),
    ) -> crate::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        encode_value(data, &mut bytes)?;
        self.check_greeting(what, &bytes).map(|()| bytes)
    }
}

/// Reads what [`encode_value`] wrote. No bytes at all read as `()`.
pub(crate) fn decode_value<'de, T: Deserialize<'de>>(
    bytes: &'de [u8],
    max_depth: usize,
) -> Result<T, CodecError> {
    let (&fields, bytes) = bytes.split_first().unwrap_or((&0, &[]));
    // A count of 0 before some bytes means that they are not a struct.
    let sender_fields = (fields > 0 || bytes.is_empty()).then_some(fields.into());
    decode::decode(Input { bytes, sender_fields, max_depth })
}
