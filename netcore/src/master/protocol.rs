//! What is said to a master, for a program that lists servers on their behalf.
//!
//! A client logs in with the operator's token as a string, or with nothing.

use std::net::IpAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Rpc;
use crate::discovery::{Filter, GameEntry};

/// How long a listing lasts unless it is registered again.
pub const LEASE: Duration = Duration::from_secs(20);

/// The most bytes in a call to a master, or in its login data.
pub(super) const MAX_CALL: usize = 4 << 10;

/// Where a page ends. It tells nothing of the secret behind the listing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ListingId(pub(super) [u8; 16]);

/// Lists a game for one [`LEASE`].
#[derive(Rpc, Clone, Serialize, Deserialize)]
#[rpc(name = "netcore.Register", reply = Result<(), Refusal>)]
pub struct Register {
    /// A listing is known by this and its address, so nobody without it can change or remove it.
    pub secret: [u8; 32],
    /// The game. A wildcard IP address stands for the one that the master sees.
    pub entry: GameEntry,
}

/// Ends a listing at once.
#[derive(Rpc, Clone, Serialize, Deserialize)]
#[rpc(name = "netcore.Withdraw")]
pub struct Withdraw {
    /// As it was registered.
    pub secret: [u8; 32],
    /// As it was registered.
    pub address: std::net::SocketAddr,
}

/// Asks for a page of the games that pass a filter.
#[derive(Rpc, Clone, Serialize, Deserialize)]
#[rpc(name = "netcore.Query", reply = Result<Page, Refusal>)]
pub struct Query {
    /// Which games.
    pub filter: Filter,
    /// The last page's `next`, or nothing for the first.
    pub after: Option<ListingId>,
}

/// Some of the games that were asked for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Page {
    /// Up to 1,000 games, and perhaps none although more follow.
    pub games: Vec<GameEntry>,
    /// Where to go on, unless this is the last page.
    pub next: Option<ListingId>,
}

/// Why a master says no.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// Without the token, only the address that the master sees can be listed.
    #[error("the master sees this server at {0}, and lists another address only for its token")]
    NotYourAddress(IpAddr),
    /// The entry is over its limits, or has no port.
    #[error("the entry is too large, or has port 0")]
    BadEntry,
    /// This address has as many listings as the master allows.
    #[error("this address may list no more servers without the master's token")]
    AddressFull,
    /// The master has as many listings as it allows.
    #[error("the master's list is full")]
    ListFull,
    /// This address has asked too often.
    #[error("too many requests from this address; try again in a few seconds")]
    TooFast,
}
