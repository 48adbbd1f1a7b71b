//! Messages that are sent once. One that fits a packet is never split; a larger one is lost with
//! any of its fragments.

mod receive;
mod send;

pub(super) use receive::UnreliableInbox;
pub(super) use send::UnreliableQueue;

/// What may wait in either direction, unless one message is larger. Beyond it the oldest go.
const MAX_WAITING: usize = 1 << 20;
/// What a block of messages is counted as, beyond its bytes.
const BLOCK_COST: usize = 64;
