//! Transports move frames, and do nothing else.
//!
//! The handshake, encryption and reliability run above every transport alike. [`Udp`] is the default,
//! [`Tcp`] takes any [`Framing`], [`MemoryNetwork`] connects the parts of one process, and
//! [`Conditions`] makes any of them worse.

mod conditioned;
mod conditions;
mod frames;
mod framing;
mod memory;
pub(crate) mod socket;
mod stream;
pub(crate) mod tcp;
mod udp;
mod wake;

use std::io;
use std::net::{IpAddr, SocketAddr};

pub use conditions::Conditions;
pub(crate) use conditions::Shaper;
pub use frames::Frames;
pub(crate) use framing::WholeFrames;
pub use framing::{BadFrame, CommandFrames, Cut, FixedPacks, Framing, LengthPrefix, TypeByte};
pub use memory::{MemoryNetwork, MemoryTransport};
pub use stream::{StreamCommand, StreamEvent};
pub use tcp::Tcp;
pub use udp::Udp;
pub use wake::{Registry, Waker};

use crate::Time;

/// Where a frame came from or goes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Path {
    /// The peer. A transport without IP addresses makes one up for each peer.
    pub remote: SocketAddr,
    /// Which of this machine's addresses the peer wrote to, where there is a choice.
    pub local: Option<IpAddr>,
}

impl From<SocketAddr> for Path {
    fn from(remote: SocketAddr) -> Self {
        Self { remote, local: None }
    }
}

/// Something that carries frames between addresses. No method may block.
pub trait Transport: Send {
    /// The address that peers reach this transport at.
    fn local_addr(&self) -> SocketAddr;

    /// Arranges for the event loop to wake when frames arrive. Called once, before the loop first
    /// waits, and so never in a game that polls with a timeout of zero.
    fn register(&mut self, registry: &Registry) -> io::Result<()>;

    /// Passes frames that have arrived to `deliver`, and returns whether more may be waiting.
    ///
    /// A call should deliver a bounded batch. [`io::ErrorKind::WouldBlock`] counts as `false`, and
    /// any other error as `true`, since it may concern one peer only.
    fn receive(&mut self, now: Time, deliver: &mut dyn FnMut(Path, &mut [u8])) -> io::Result<bool>;

    /// Sends frames from the front of `frames` until none is left.
    ///
    /// After [`io::ErrorKind::WouldBlock`] the rest are offered again shortly. Any other error
    /// costs the frame at the front.
    fn send(&mut self, now: Time, frames: &mut Frames) -> io::Result<()>;

    /// The largest frame that it carries, at least 640 bytes. `None` means `Limits::udp_payload`.
    fn max_frame(&self) -> Option<usize> {
        None
    }

    /// Whether every frame arrives, so that congestion control can stand aside.
    fn is_lossless(&self) -> bool {
        false
    }

    /// When [`Self::receive`] should next be called even if nothing wakes the loop.
    fn next_timer(&self) -> Time {
        Time::NEVER
    }

    /// The oldest news of its streams, if it has any. Asked after each `receive`, `send` and `command`.
    fn next_stream_event(&mut self) -> Option<(Path, StreamEvent)> {
        None
    }

    /// Acts on the stream at `path`, if there is one.
    fn command(&mut self, _now: Time, _path: Path, _command: StreamCommand) {}
}

/// For a game that chooses its transport at run time.
impl Transport for Box<dyn Transport> {
    fn local_addr(&self) -> SocketAddr {
        (**self).local_addr()
    }

    fn register(&mut self, registry: &Registry) -> io::Result<()> {
        (**self).register(registry)
    }

    fn receive(&mut self, now: Time, deliver: &mut dyn FnMut(Path, &mut [u8])) -> io::Result<bool> {
        (**self).receive(now, deliver)
    }

    fn send(&mut self, now: Time, frames: &mut Frames) -> io::Result<()> {
        (**self).send(now, frames)
    }

    fn max_frame(&self) -> Option<usize> {
        (**self).max_frame()
    }

    fn is_lossless(&self) -> bool {
        (**self).is_lossless()
    }

    fn next_timer(&self) -> Time {
        (**self).next_timer()
    }

    fn next_stream_event(&mut self) -> Option<(Path, StreamEvent)> {
        (**self).next_stream_event()
    }

    fn command(&mut self, now: Time, path: Path, command: StreamCommand) {
        (**self).command(now, path, command);
    }
}
