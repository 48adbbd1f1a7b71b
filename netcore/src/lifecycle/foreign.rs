//! What the lifecycle needs to know of a foreign protocol's login.

use std::sync::Arc;

use super::ConnectFailure;
use crate::link::Protocol;

/// What comes before a message that serves as login or approval data: a zero, and its type's identity.
pub(crate) type Tag = [u8; 9];

/// One foreign protocol, with the game's own login and answer. The functions take and give bodies.
#[derive(Clone)]
pub(crate) struct Customs {
    pub protocol: Arc<Protocol>,
    pub login_tag: Tag,
    pub answer_tag: Tag,
    pub is_login: fn(&[u8]) -> bool,
    pub answer: fn(&[u8], Verdict<&ConnectFailure>) -> Option<Vec<u8>>,
    /// `None` if the answer does not decode.
    pub verdict: fn(&[u8]) -> Option<Verdict<ConnectFailure>>,
}

type Verdict<E> = Result<(), E>;

/// A dialect's client that has not logged in. A server never gives the same id twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GuestId(pub(super) u64);
