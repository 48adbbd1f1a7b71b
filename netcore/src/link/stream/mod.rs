//! A reliable lane is a stream of bytes, so that packets fill exactly and large messages need no
//! special case.

mod assembly;
mod receive;
mod send;
mod unordered;

pub(super) use assembly::{Assembly, append};
pub(super) use receive::ReceiveStream;
pub(super) use send::SendStream;

/// What may be sent on a lane before any credit arrives.
const INITIAL_CREDIT: u64 = 64 << 10;
