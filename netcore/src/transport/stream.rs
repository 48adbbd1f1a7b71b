//! What a transport that keeps a stream for each peer, as TCP does, reports and is told.

use std::io;

/// What has happened to one peer's stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StreamEvent {
    /// A peer has connected, or a dialling has got through.
    Opened,
    /// Enough waits to be written. What is already on its way to `send` must still be taken.
    Full,
    /// There is room again.
    Drained,
    /// Nothing more will be read, because the peer has finished or because of this error:
    /// `InvalidData` for a bad frame, and `UnexpectedEof` for half of one. The stream stays until
    /// it is told to close.
    Ended(Option<io::ErrorKind>),
    /// The stream is gone, and its path may be used again.
    Closed,
}

/// What a transport should do with one peer's stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StreamCommand {
    /// Stop reading, so that the peer has to wait.
    Pause,
    /// Read again.
    Resume,
    /// Deliver no more, write what waits, and close.
    Close,
    /// Close at once.
    Abort,
}
