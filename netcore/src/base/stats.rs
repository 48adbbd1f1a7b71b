use std::fmt;
use std::time::Duration;

/// How one connection is doing.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Stats {
    /// The smoothed round trip.
    pub rtt: Duration,
    /// The mean deviation of the round trip.
    pub jitter: Duration,
    /// The share of recently sent packets that were lost, from 0 to 1.
    pub loss: f32,
    /// Bytes sent, with netcore's headers but without UDP's and IP's.
    pub bytes_sent: u64,
    /// Bytes received, counted likewise.
    pub bytes_received: u64,
    /// Packets sent.
    pub packets_sent: u64,
    /// Packets received.
    pub packets_received: u64,
    /// Reliable bytes that the peer has yet to acknowledge.
    pub backlog: usize,
    /// What was dropped on this connection.
    pub drops: Drops,
}

impl Stats {
    pub(crate) fn add_traffic(&mut self, other: &Stats) {
        self.bytes_sent += other.bytes_sent;
        self.bytes_received += other.bytes_received;
        self.packets_sent += other.packets_sent;
        self.packets_received += other.packets_received;
    }
}

/// Why a packet or a call was dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DropReason {
    /// A packet that is not netcore's, or that breaks the protocol.
    Malformed,
    /// A sealed packet for a connection that does not exist.
    UnknownConnection,
    /// A packet that failed authentication.
    Forged,
    /// A packet that was received before, or is too old to tell.
    Replayed,
    /// A packet that would have left too many gaps to track. Its data is sent again.
    TooFragmented,
    /// A handshake of another wire version, or one that the server had no room for.
    HandshakeRefused,
    /// A handshake or an unreliable call beyond its rate.
    RateLimited,
    /// An unreliable call that found its queue full, or waited too long for a congested link.
    Congested,
    /// A sequenced call older than one already delivered, or a state from an object's former owner.
    Superseded,
    /// An unreliable call that came while its receiver was joining or holding.
    NotReady,
    /// A call of a type that has no handler.
    UnknownRpc,
    /// A call whose type differs between the two builds, or whose arguments do not decode.
    BadArguments,
    /// A relay that was refused, or a call or a state for another's object.
    Unauthorised,
    /// A packet that the transport could not send.
    SendFailed,
    /// A broadcast or buffered call that a player's dialect cannot carry.
    NotCarried,
    /// A call that was made in another level than the one that its receiver is in.
    OtherLevel,
    /// A call on an object that has been destroyed, or that the player does not see.
    NoSuchObject,
}

impl DropReason {
    const ALL: [DropReason; 17] = [
        Self::Malformed,
        Self::UnknownConnection,
        Self::Forged,
        Self::Replayed,
        Self::TooFragmented,
        Self::HandshakeRefused,
        Self::RateLimited,
        Self::Congested,
        Self::Superseded,
        Self::NotReady,
        Self::UnknownRpc,
        Self::BadArguments,
        Self::Unauthorised,
        Self::SendFailed,
        Self::NotCarried,
        Self::OtherLevel,
        Self::NoSuchObject,
    ];
}

/// A counter for each [`DropReason`].
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Drops([u64; DropReason::ALL.len()]);

impl Drops {
    /// How many were dropped for `reason`.
    pub fn get(&self, reason: DropReason) -> u64 {
        self.0[reason as usize]
    }

    /// How many were dropped for any reason.
    pub fn total(&self) -> u64 {
        self.0.iter().sum()
    }

    /// Each reason that occurred, with its count.
    pub fn iter(&self) -> impl Iterator<Item = (DropReason, u64)> {
        DropReason::ALL.into_iter().zip(self.0).filter(|&(_, count)| count > 0)
    }

    pub(crate) fn count(&mut self, reason: DropReason) {
        self.add(reason, 1);
    }

    pub(crate) fn add(&mut self, reason: DropReason, count: u64) {
        self.0[reason as usize] += count;
    }

    pub(crate) fn merge(&mut self, other: &Drops) {
        other.iter().for_each(|(reason, count)| self.add(reason, count));
    }
}

impl fmt::Debug for Drops {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
