//! Typed calls: their identity, routing, requests, groups and the buffer.
//!
//! A game meets these traits through `#[derive(Rpc)]` and `#[netcore::rpcs]`, and needs them by name
//! only to write generic code or to route calls by hand with [`Call`].

mod addressee;
mod call;
mod envelope;
mod error;
mod foreign;
mod hub;
mod info;
mod letter;
mod levels;
mod outbox;
mod requests;
mod session;
mod target;
mod types;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use addressee::ObjectId;
pub(crate) use addressee::{Addressee, Standing};
pub use call::{Answer, Call, FromCall, Side};
#[doc(hidden)]
pub use call::{Purpose, marker};
pub(crate) use call::{Verdict, check_routes};
pub(crate) use envelope::{ReplyStatus, Topic};
pub use error::{RpcError, RpcErrorKind};
#[doc(hidden)]
pub use foreign::GuestMessage;
pub(crate) use foreign::{read_tagged, tag, tagged};
pub(crate) use hub::{Hub, HubEvent, Opening};
pub use info::{Delivery, RpcInfo};
pub(crate) use letter::Letter;
pub(crate) use requests::{Replier, ReplyAddress, WriteReply};
pub use requests::{Reply, RequestError, RequestId, Responder};
pub(crate) use session::{Session, SessionEvent};
pub use target::{GroupId, Target};
pub(crate) use types::PeerType;

use crate::codec::{CodecError, Input};

/// A type that can be sent as a call. Derive it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an RPC",
    note = "add #[derive(Rpc, Serialize, Deserialize)] to it"
)]
pub trait Rpc {
    /// Its identity and delivery.
    const INFO: &'static RpcInfo;

    /// What its handler answers with: `()` unless it is a [`Request`].
    type Reply: Serialize + DeserializeOwned + 'static;

    /// Appends the arguments.
    fn encode(&self, out: &mut Vec<u8>) -> Result<(), CodecError>;

    /// Appends the key, if the type is [`Keyed`].
    fn encode_key(&self, _out: &mut Vec<u8>) -> Result<(), CodecError> {
        Ok(())
    }
}

/// An [`Rpc`] that can be read from, and may borrow from, bytes that live for `'de`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an RPC",
    note = "add #[derive(Rpc, Serialize, Deserialize)] to it"
)]
pub trait Decode<'de>: Rpc + Sized {
    /// Reads the arguments.
    fn decode(input: Input<'de>) -> Result<Self, CodecError>;
}

/// An [`Rpc`] with `#[rpc(reply = ...)]`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no reply",
    note = "add #[rpc(reply = YourType)] to it"
)]
pub trait Request: Rpc {}

/// An [`Rpc`] with a field marked `#[rpc(key)]`.
#[diagnostic::on_unimplemented(message = "`{Self}` has no key", note = "mark one of its fields #[rpc(key)]")]
pub trait Keyed: Rpc {
    /// The type of that field.
    type Key: Serialize;
}

/// Any call, without its type, so that sending is compiled once.
pub(crate) trait AnyRpc {
    fn info(&self) -> &'static RpcInfo;
    fn write(&self, out: &mut Vec<u8>) -> Result<(), CodecError>;
    fn write_key(&self, out: &mut Vec<u8>) -> Result<(), CodecError>;
}

impl<R: Rpc> AnyRpc for R {
    #[inline]
    fn info(&self) -> &'static RpcInfo {
        R::INFO
    }

    #[inline]
    fn write(&self, out: &mut Vec<u8>) -> Result<(), CodecError> {
        self.encode(out)
    }

    fn write_key(&self, out: &mut Vec<u8>) -> Result<(), CodecError> {
        self.encode_key(out)
    }
}

/// Gives back the memory of a reused buffer that an unusually large message has grown.
#[inline]
pub(crate) fn shrink_scratch(buffer: &mut Vec<u8>) {
    const KEPT_CAPACITY: usize = 256 << 10;
    if buffer.capacity() > KEPT_CAPACITY {
        *buffer = Vec::new();
    }
}
