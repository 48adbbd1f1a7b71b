//! Multiplayer networking for games: callbacks and typed RPCs over encrypted, reliable UDP.
//!
//! A game implements [`ServerCallbacks`] and [`ClientCallbacks`], derives [`Rpc`](macro@Rpc) for its
//! messages and marks their handlers under [`macro@rpcs`].
//!
//! ```no_run
//! use netcore::prelude::*;
//! use serde::{Deserialize, Serialize};
//!
//! #[derive(Rpc, Serialize, Deserialize)]
//! #[rpc(keep_last = 50)]
//! struct Say<'a> { text: &'a str }
//!
//! struct Lobby;
//!
//! #[netcore::rpcs]
//! impl ServerCallbacks for Lobby {
//!     #[rpc]
//!     fn say(&mut self, net: &ServerNet, from: PlayerId, say: Say<'_>) -> netcore::Result<()> {
//!         // To everyone now, and to whoever joins later.
//!         net.rpc_from(from, Target::AllBuffered, &say)
//!     }
//! }
//!
//! Server::builder().listen("127.0.0.1:7100").run(&mut Lobby)?;
//! # Ok::<(), netcore::Error>(())
//! ```
//!
//! | To | Start at |
//! |---|---|
//! | run a dedicated or embedded server | [`Server::builder`], then [`ServerNet`] |
//! | join one | [`Client::builder`], then [`ClientNet`] |
//! | run a listen server | [`ServerConfig::host`] |
//! | share objects and their state | [`macro@Object`], then [`ServerNet::instantiate`] |
//! | test a game without sockets | [`sim::Simulator`] |
//! | find games on the LAN or through a master | `lan` and `master`, with the feature `discovery` |
//! | try a bad network | [`Conditions`] |
//! | serve or join clients of another protocol | [`dialect::Dialect`] |
//! | carry the protocol over something else | [`transport::Transport`] |

// The derive names this crate, for the master's own calls too.
#[cfg(feature = "discovery")]
extern crate self as netcore;

// From the top floor down: each uses only those after it.
#[cfg(all(fuzzing, feature = "discovery"))]
pub mod fuzzing;
pub mod sim;

#[cfg(feature = "diagnostics")]
pub mod diagnostics;
mod hosting;
#[cfg(feature = "discovery")]
pub mod lan;
#[cfg(feature = "discovery")]
pub mod master;

mod client;
mod host;
mod server;

mod driver;

pub mod dialect;

pub mod objects;

pub mod rpc;

mod lifecycle;

#[cfg(feature = "discovery")]
pub mod discovery;
mod link;

pub mod codec;
pub mod transport;

mod base;

pub use base::error::{Error, Result};
pub use base::interpolation::Interpolation;
pub use base::limits::Limits;
pub use base::rate::Rate;
pub use base::stats::{DropReason, Drops, Stats};
pub use base::text::printable;
pub use base::time::Time;
pub use client::{ApprovalData, BufferedRpc, Client, ClientCallbacks, ClientConfig, ClientNet};
pub use host::Host;
pub use lifecycle::{
    ConnectFailure, Denial, DisconnectReason, Kick, PlayerId, Role, Security, VersionMismatch,
};
pub use link::{Cipher, PublicKey, ServerKey};
pub use netcore_macros::{Object, Rpc, rpcs};
pub use objects::{Change, Grid, Handle, Object, ObjectEvent, ObjectRole, Spawn};
pub use rpc::{
    GroupId, ObjectId, Reply, RequestError, RequestId, Responder, Rpc, RpcError, RpcErrorKind, Target,
};
pub use server::{Approval, Server, ServerCallbacks, ServerConfig, ServerNet, Ticket, TimerId};
pub use transport::Conditions;

/// What most files of a game need.
pub mod prelude {
    pub use crate::{
        Approval, ApprovalData, BufferedRpc, Change, Client, ClientCallbacks, ClientConfig, ClientNet,
        ConnectFailure, Denial, DisconnectReason, Grid, GroupId, Handle, Host, Object, ObjectEvent, ObjectId,
        ObjectRole, PlayerId, Reply, Responder, Role, Rpc, RpcError, Security, Server, ServerCallbacks,
        ServerConfig, ServerNet, Spawn, Target, Ticket, Time, TimerId,
    };
}
