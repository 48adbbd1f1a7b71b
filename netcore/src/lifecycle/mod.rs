//! Joining and leaving, as state machines over links. They run no callback; they only report.

mod admission;
mod attempt;
mod control;
mod foreign;
mod reasons;
mod redirect;
mod roster;

use std::fmt;

pub(crate) use admission::Admission;
pub use attempt::Security;
pub(crate) use attempt::{Attempt, Credentials, Milestone};
pub(crate) use control::{DECLARE, is_redirect};
pub use foreign::GuestId;
pub(crate) use foreign::{Customs, Tag};
pub use reasons::{ConnectFailure, Denial, DisconnectReason, Kick, VersionMismatch};
pub(crate) use redirect::{Passes, Redirect};
pub(crate) use roster::{Applicant, Departure, Remark, Roster, Stage, Turn};

/// One connection of one player. A server never gives the same id twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct PlayerId(pub(crate) u64);

impl PlayerId {
    /// The id as a number, counting from 1.
    pub fn get(self) -> u64 {
        self.0
    }
}

impl fmt::Display for PlayerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "player {}", self.0)
    }
}

/// What is starting, as `on_pre_start_network` is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// A server with no player of its own.
    Server,
    /// A client that is not a listen server's own player.
    Client,
    /// Either half of a listen server.
    Host,
}
