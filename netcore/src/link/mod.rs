//! Links to peers: in the native protocol, sealed and acknowledged messages over frames that may be
//! lost, and under `foreign` the plain frames of other protocols.
//!
//! Nothing here touches a socket or a clock. docs/wire-format.md specifies the bytes.

mod any;
mod chunk;
mod connection;
mod dialer;
mod foreign;
mod frame;
mod handshake;
mod inbound;
mod listener;
mod message;
mod outbound;
mod packets;
#[cfg(feature = "diagnostics")]
pub(crate) mod probe;
mod ranges;
mod stream;
mod unreliable;

pub(crate) use any::Link;
pub(crate) use chunk::{Chunk, Chunks, Payload};
pub(crate) use connection::{Connection, Ending, Fence, Gauge};
pub(crate) use dialer::{DialError, Dialer};
pub(crate) use foreign::{Conversation, Protocol};
pub use handshake::keys::{PublicKey, ServerKey};
pub(crate) use handshake::{Refusal, WIRE_VERSION};
pub(crate) use listener::{Listener, Slot};
pub(crate) use message::{Level, Message, messages, put_mark, put_message};
pub use packets::seal::Cipher;
pub(crate) use packets::seal::derive;

use crate::Limits;
use crate::base::time::{Time, micros};
use crate::transport::{Frames, Path};

/// Each channel has an ordered and an unordered lane.
pub(crate) const CHANNELS: u8 = 8;

/// Room that a message may take beyond its limit, for the header of the floor above.
const HEADER_ROOM: usize = 4096;

/// An independent flow of messages within a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Lane(u8);

impl Lane {
    pub const CONTROL: Lane = Lane(0);
    pub const DEFAULT: Lane = Lane::ordered(0);
    pub const UNRELIABLE: Lane = Lane(1 + 2 * CHANNELS);
    pub const COUNT: usize = Lane::UNRELIABLE.index() + 1;

    pub const fn ordered(channel: u8) -> Lane {
        Lane(1 + 2 * channel)
    }

    pub const fn unordered(channel: u8) -> Lane {
        Lane(2 + 2 * channel)
    }

    pub const fn index(self) -> usize {
        self.0 as usize
    }

    /// This lane as a member of a set of lanes.
    pub const fn bit(self) -> u32 {
        1 << self.0
    }

    pub fn first_of(set: u32) -> Option<Lane> {
        (set != 0).then(|| Lane(set.trailing_zeros() as u8))
    }

    pub fn is_unordered(self) -> bool {
        self.0 > 0 && self.0.is_multiple_of(2)
    }
}

/// The first lane of `set` after `last`, going round.
#[inline]
fn next_lane(set: u32, last: Lane) -> Option<Lane> {
    Lane::first_of(set & (!1 << last.0)).or(Lane::first_of(set))
}

/// A path on one of an endpoint's transports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Route {
    pub carrier: Carrier,
    pub path: Path,
}

/// What the link knows about a transport.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Carrier {
    /// Its place among the endpoint's transports, and among their outgoing frames.
    pub index: u16,
    pub max_frame: u16,
    pub lossless: bool,
}

impl Route {
    fn frames<'a>(&self, out: &'a mut [Frames]) -> &'a mut Frames {
        &mut out[usize::from(self.carrier.index)]
    }
}

/// When a frame was read, and for how long before that it may have lain unseen.
#[derive(Clone, Copy)]
pub(crate) struct Arrival {
    pub now: Time,
    pub unseen_micros: u64,
}

/// The limits as one side's links need them. Times are in microseconds.
struct Settings {
    is_server: bool,
    max_control: usize,
    max_reliable: usize,
    max_unreliable: usize,
    /// Unread bytes that the peer may put on each lane.
    window: u64,
    keep_alive: u64,
    connect_timeout: u64,
    interruption: u64,
    idle_timeout: u64,
    guest_timeout: u64,
    linger: u64,
}

impl Settings {
    fn new(limits: &Limits, is_server: bool) -> Self {
        let reliable = if is_server { limits.message_to_server } else { limits.message_to_client };
        Self {
            is_server,
            // A redirected client brings that much again.
            max_control: limits.login_data * if is_server { 2 } else { 1 } + 2 * HEADER_ROOM,
            max_reliable: reliable + HEADER_ROOM,
            max_unreliable: limits.unreliable_message + HEADER_ROOM,
            window: if is_server { 256 << 10 } else { 4 << 20 },
            keep_alive: micros(limits.keep_alive.min(limits.idle_timeout / 4).min(limits.interruption / 3)),
            interruption: micros(limits.interruption),
            connect_timeout: micros(limits.connect_timeout),
            idle_timeout: micros(limits.idle_timeout),
            guest_timeout: micros(limits.guest_timeout),
            linger: micros(limits.linger),
        }
    }
}
