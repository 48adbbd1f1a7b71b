use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

/// The result of a netcore operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Something that the game asked for cannot be done.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An address, join string or key cannot be read.
    #[error("cannot use {text:?}: {problem}")]
    Address {
        /// What was given.
        text: String,
        /// What is wrong with it.
        problem: &'static str,
    },
    /// A server's socket cannot be opened.
    #[error("cannot listen on {address}: {source}{}", bind_advice(source))]
    Bind {
        /// The address that was asked for.
        address: SocketAddr,
        /// The system's error.
        source: io::Error,
    },
    /// The server's key file cannot be read or made.
    #[error("cannot use the key file {}: {source}", path.display())]
    KeyFile {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        source: io::Error,
    },
    /// The [`Limits`](crate::Limits) contradict each other.
    #[error("bad limits: {0}")]
    Limits(&'static str),
    /// Two types have one identity, or one type has two handlers.
    #[error(
        "{first} and {second} are the same RPC: keep one handler for each type, \
         and tell types of one name apart with #[rpc(name = \"...\")]"
    )]
    Clash {
        /// The path of one type.
        first: &'static str,
        /// The path of the other.
        second: &'static str,
    },
    /// A value encodes to more than its limit.
    #[error("{what} takes {size} bytes but the limit is {limit}: send less, or raise Limits::{setting}")]
    TooLarge {
        /// The RPC's name, or the kind of data.
        what: &'static str,
        /// Its encoded size.
        size: usize,
        /// The largest size allowed.
        limit: usize,
        /// The field of [`Limits`](crate::Limits) that applies.
        setting: &'static str,
    },
    /// A count would pass its limit.
    #[error("more than {limit} {what}")]
    TooMany {
        /// What was counted, and what to do.
        what: &'static str,
        /// The largest count allowed.
        limit: usize,
    },
    /// A value cannot be encoded or decoded.
    #[error(transparent)]
    Codec(#[from] CodecError),
    /// Only reliable ordered calls on channel 0 can be buffered.
    #[error("{0} cannot be buffered: make it reliable ordered on channel 0, or use an unbuffered target")]
    NotBufferable(&'static str),
    /// The buffer, or the sender's share of it, is full. Nothing was sent or evicted.
    #[error("the RPC buffer is full: remove calls, give the type keep_last or a key, or raise Limits::{0}")]
    BufferFull(&'static str),
    /// The client's send queue is full. Nothing was sent or lost.
    #[error("the send queue is full: poll until the backlog shrinks, or raise Limits::send_queue")]
    QueueFull,
    /// The client is neither connected nor connecting.
    #[error("not connected: call reconnect first")]
    NotConnected,
    /// A request was made to a player who has left.
    #[error("the player has left, so a request to it could have no outcome")]
    PlayerLeft,
    /// The object has been destroyed, is of another type, or is out of this client's view.
    #[error("no such object: it has been destroyed, is of another type or is out of view")]
    NoSuchObject,
    /// An object was to be given to a player who is not connected.
    #[error("the owner is not connected: give objects to a player from on_player_connected on")]
    NoSuchOwner,
    /// A client set a state that is not its to set.
    #[error("only the server may set this state, until it grants it to the object's owner")]
    NotGranted,
    /// The target does not go with a call on an object, or with one on none.
    #[error("bad target: {0}")]
    BadTarget(&'static str),
    /// The peer's dialect has no way to carry this.
    #[error("{what} cannot go to this peer: {problem}")]
    NotCarried {
        /// The RPC's name, or the kind of data.
        what: &'static str,
        /// Why not.
        problem: &'static str,
    },
    /// A [`Dialect`](crate::dialect::Dialect) cannot work with the rest of the configuration.
    #[error("cannot use the dialect: {0}")]
    Dialect(&'static str),
    /// A server cannot be announced or registered, or a finder started, as it is configured.
    #[error("cannot list games: {0}")]
    Listing(&'static str),
    /// A master's store has a bad URL, or refuses it.
    #[error("cannot use the store: {0}")]
    Store(String),
    /// A player cannot be sent to another server.
    #[error("cannot redirect: {0}")]
    Redirect(&'static str),
    /// The system refused a thread, a poll or random numbers.
    #[error("system error: {0}")]
    Io(#[from] io::Error),
}

impl Error {
    pub(crate) fn check_size(what: &'static str, size: usize, limit: Limit) -> Result<()> {
        let Limit { bytes: limit, setting } = limit;
        if size > limit { Err(Error::TooLarge { what, size, limit, setting }) } else { Ok(()) }
    }
}

/// A size limit, with its name for error messages.
#[derive(Clone, Copy)]
pub(crate) struct Limit {
    pub bytes: usize,
    pub setting: &'static str,
}

fn bind_advice(error: &io::Error) -> &'static str {
    match error.kind() {
        io::ErrorKind::AddrInUse => "; stop the program that has this port, or choose another",
        io::ErrorKind::AddrNotAvailable => "; use an address of this machine, or 0.0.0.0 for all of them",
        io::ErrorKind::PermissionDenied => "; choose a port above 1023",
        _ => "",
    }
}

/// Why a value could not be turned into bytes or back.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", crate::printable(.0))]
// Boxed twice to be one word wide: every field that is decoded returns a result with this in it.
#[allow(clippy::box_collection)]
pub struct CodecError(Box<String>);

impl CodecError {
    /// An error with this text.
    #[cold]
    pub fn new(text: impl std::fmt::Display) -> Self {
        Self(Box::new(text.to_string()))
    }
}
