//! Links to peers that speak a protocol of their own: numbered messages in plaintext frames.

mod conversation;
mod spool;

use std::sync::Arc;

pub(crate) use conversation::Conversation;

use crate::transport::Framing;

/// What a protocol's links need to know of it.
#[derive(Clone)]
pub(crate) struct Protocol {
    pub framing: Arc<dyn Framing>,
    /// The codec of the types that it carries.
    pub format: &'static str,
    /// Whether each frame is a datagram, which may be lost.
    pub datagrams: bool,
    /// Whether a simulation carries its streams, as a datagram for each frame.
    pub simulates_streams: bool,
    pub serves_public: bool,
    /// The numbers of the login and of its answer.
    pub login: i32,
    pub answer: i32,
    /// What a server says first.
    pub greeting: Option<(i32, Vec<u8>)>,
    /// The number of the message that confirms an answer, and how its body follows from the answer's.
    pub confirmation: Option<(i32, Confirm)>,
}

impl Protocol {
    /// A transport reads no frame that is much longer.
    pub fn max_body(&self) -> usize {
        self.framing.max_body().min(u16::MAX.into())
    }
}

pub(crate) type Confirm = Arc<dyn Fn(&[u8]) -> Option<Vec<u8>> + Send + Sync>;
