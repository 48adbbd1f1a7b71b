use std::fmt;

use crate::{Error, PublicKey, printable};

/// Longer reason texts are cut.
pub(super) const MAX_TEXT: usize = 512;

fn shortened(text: &str) -> String {
    text[..text.floor_char_boundary(MAX_TEXT)].to_owned()
}

/// The game's own code and text, as `: text (code 7)`.
fn detail(code: &u32, text: &str) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        if !text.is_empty() {
            write!(f, ": {}", printable(text))?;
        }
        if *code == 0 { Ok(()) } else { write!(f, " (code {code})") }
    })
}

/// Why an attempt to connect failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ConnectFailure {
    /// The server's name could not be looked up.
    #[error("cannot look up the server's name: {0}")]
    Unresolved(String),
    /// No packet could be sent to the server.
    #[error("the server's address is unreachable: {0}")]
    Unreachable(String),
    /// The server did not answer, or stopped answering.
    #[error("timed out: the server does not answer; check its address and that it is running")]
    Timeout,
    /// The server has no room.
    #[error("the server is full")]
    ServerFull,
    /// The password is wrong or missing.
    #[error("wrong password")]
    WrongPassword,
    /// This address has tried too many wrong passwords, or a dialect's login too often.
    #[error("too many attempts to log in; try again in a minute")]
    TooManyAttempts,
    /// This address is banned.
    #[error("banned from this server")]
    Banned,
    /// The two builds cannot play together.
    #[error(transparent)]
    IncompatibleVersion(VersionMismatch),
    /// The server holds none of the pinned keys. Nothing was sent to it.
    #[error("server key mismatch: the server's key is {0}, which is not the pinned one")]
    ServerKeyMismatch(PublicKey),
    /// The address is not local and no key is pinned. Nothing was sent.
    #[error("unverified server: join with its key, as host:port#key, or call allow_unverified_server")]
    UnverifiedServer,
    /// The server could not read the login data.
    #[error("bad login data")]
    BadLoginData,
    /// The server did not decide in time.
    #[error("timed out waiting for approval")]
    ApprovalTimeout,
    /// The server is stopping.
    #[error("the server shut down")]
    ServerShutDown,
    /// The client called `disconnect` first.
    #[error("cancelled")]
    Cancelled,
    /// One side broke the protocol.
    #[error("protocol violation")]
    ProtocolViolation,
    /// A later attempt's configuration has a mistake that `connect` would have returned as an error.
    #[error("{0}")]
    BadConfig(String),
    /// The data that another server sent this client on with has expired, was used before or was not
    /// sealed for this server.
    #[error("the redirect is not valid here, or has expired; join the first server again")]
    BadRedirect,
    /// Servers have passed the client on more than eight times in a row.
    #[error("too many redirects: the servers send this client round in a loop")]
    TooManyRedirects,
    /// The game denied the player.
    #[error("denied{}", detail(code, text))]
    Denied {
        /// The game's own code, or 0.
        code: u32,
        /// The game's own text.
        text: String,
    },
}

/// Which versions differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum VersionMismatch {
    /// The two sides use different versions of netcore's protocol.
    #[error("incompatible wire version: the server speaks {server} and this client {client}")]
    Wire {
        /// The client's.
        client: u16,
        /// The server's.
        server: u16,
    },
    /// The server does not accept the client's version of the game.
    #[error("incompatible game version: the server accepts {oldest} to {newest} and this client is {client}")]
    Game {
        /// The client's.
        client: u32,
        /// The oldest that the server accepts.
        oldest: u32,
        /// The newest that the server accepts.
        newest: u32,
    },
}

/// Why a connection ended. Both sides are given the same reason, if it can reach them.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DisconnectReason {
    /// The client called `disconnect`, or was dropped.
    #[error("left")]
    Left,
    /// The server called `close_connection`.
    #[error("kicked{}", detail(code, text))]
    Kicked {
        /// The game's own code, or 0.
        code: u32,
        /// The game's own text.
        text: String,
    },
    /// The server stopped.
    #[error("the server shut down")]
    ServerShutDown,
    /// The other side fell silent, or restarted.
    #[error("connection lost")]
    ConnectionLost,
    /// The client did not take what it was sent.
    #[error("too slow to keep up")]
    TooSlow,
    /// One side broke the protocol or a size limit.
    #[error("protocol violation")]
    ProtocolViolation,
    /// A handler on the server panicked on this client's call.
    #[error("the server failed to handle a call")]
    ServerError,
    /// The server called `redirect`. The client goes on to the other server.
    #[error("redirected to another server")]
    Redirected,
}

/// A server's reason for turning a player away.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Denial(pub(crate) ConnectFailure);

impl Denial {
    /// The client sees [`ConnectFailure::ServerFull`].
    pub const SERVER_FULL: Denial = Denial(ConnectFailure::ServerFull);
    /// The client sees [`ConnectFailure::WrongPassword`].
    pub const WRONG_PASSWORD: Denial = Denial(ConnectFailure::WrongPassword);
    /// The client sees [`ConnectFailure::Banned`].
    pub const BANNED: Denial = Denial(ConnectFailure::Banned);
    /// The client sees [`ConnectFailure::BadLoginData`].
    pub const BAD_LOGIN_DATA: Denial = Denial(ConnectFailure::BadLoginData);
    /// For failures whose details are not the client's business.
    pub(crate) const UNEXPLAINED: Denial = Denial(ConnectFailure::Denied { code: 0, text: String::new() });

    /// The game's own text, of which the first 512 bytes are sent.
    pub fn because(text: impl AsRef<str>) -> Denial {
        Denial::with_code(0, text)
    }

    /// The game's own code and text.
    pub fn with_code(code: u32, text: impl AsRef<str>) -> Denial {
        Denial(ConnectFailure::Denied { code, text: shortened(text.as_ref()) })
    }
}

/// Lets `?` deny. The error is logged, and its text does not reach the client.
impl From<Error> for Denial {
    fn from(error: Error) -> Denial {
        log::warn!("denying a player: {error}");
        Denial::UNEXPLAINED
    }
}

/// A server's reason for closing a connection: a text, or a code and a text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kick(pub(crate) DisconnectReason);

impl<T: AsRef<str>> From<(u32, T)> for Kick {
    fn from((code, text): (u32, T)) -> Kick {
        Kick(DisconnectReason::Kicked { code, text: shortened(text.as_ref()) })
    }
}

impl From<&str> for Kick {
    fn from(text: &str) -> Kick {
        (0, text).into()
    }
}

impl From<String> for Kick {
    fn from(text: String) -> Kick {
        (0, text).into()
    }
}
