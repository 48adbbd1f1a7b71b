use crate::codec::CodecError;
use crate::{DropReason, Error, printable};

/// A call that could not be handled, as `on_rpc_error` is told. The peer never sees its text.
#[derive(Debug, thiserror::Error)]
#[error("RPC {}: {kind}", printable(name))]
#[non_exhaustive]
pub struct RpcError {
    /// The call's name, as its sender gave it.
    pub name: String,
    /// What went wrong.
    pub kind: RpcErrorKind,
    /// What the default `on_rpc_error` logs it at: a warning, or debug while errors come in a flood.
    pub level: log::Level,
}

/// What went wrong with a call.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RpcErrorKind {
    /// This side has no handler for it.
    #[error(
        "no handler; add one marked #[rpc], #[reply] for the outcome of a request or #[object] for an object"
    )]
    Unknown,
    /// The sender's build of the type has other fields.
    #[error("the sender's fields differ from ours; only add fields at the end, marked #[serde(default)]")]
    Changed,
    /// The arguments do not decode.
    #[error("bad arguments: {0}")]
    BadArguments(CodecError),
    /// The handler returned an error, with this text.
    #[error("the handler failed: {}", printable(.0))]
    Handler(String),
    /// The handler panicked, which on a server costs the sender its connection.
    #[error("the handler panicked")]
    Panicked,
    /// A client asked for a relay that no hook covers, or to a group that it is not in.
    #[error(
        "relay refused: the type needs a #[relay] hook, or #[relay(buffered)] for a buffer, \
         and a group must have the sender as a member"
    )]
    RelayRefused,
    /// A client called an object that it does not own.
    #[error("only the object's owner may make this call, unless its type is marked #[rpc(anyone)]")]
    NotOwner,
    /// The handler takes an object, and the call is on none or on one of another type.
    #[error("the handler takes another object than the call is on; send it with rpc_on")]
    WrongObject,
    /// The reply or the relayed call could not be sent.
    #[error("cannot send on: {0}")]
    Send(Error),
}

impl RpcErrorKind {
    /// Under which reason it counts as the peer's bad input, if it does.
    pub(crate) fn drop_reason(&self) -> Option<DropReason> {
        match self {
            Self::Unknown => Some(DropReason::UnknownRpc),
            Self::Changed | Self::BadArguments(_) | Self::WrongObject => Some(DropReason::BadArguments),
            Self::RelayRefused | Self::NotOwner => Some(DropReason::Unauthorised),
            Self::Handler(_) | Self::Panicked | Self::Send(_) => None,
        }
    }
}
