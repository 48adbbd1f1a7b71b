use super::Connection;
use crate::base::limits::MAX_DATAGRAM;
use crate::link::Lane;

/// How far ahead of the path unreliable messages may be queued, in microseconds.
const AHEAD: u64 = 50_000;
/// What a packet keeps for its header, its tag, a frame's header and the usual acknowledgement.
const PACKET_ROOM: usize = 72;

/// What a sender of unreliable messages needs to know to keep within the path's means.
#[derive(Clone, Copy)]
pub(crate) struct Gauge {
    /// The bytes that would leave soon.
    pub room: usize,
    /// The bytes that wait on the default lane.
    pub unsent: usize,
    /// The largest message that takes one packet.
    pub message: usize,
    /// The microseconds in which a prompt answer to such a message comes.
    pub patience: u64,
    /// Whether a packet is about to leave anyway.
    pub has_queued: bool,
}

impl Connection {
    #[inline]
    pub fn gauge(&self) -> Gauge {
        let window = self.sent.congestion.window(self.route.carrier.lossless) as u64;
        let soon = window * AHEAD / self.sent.rtt.smoothed.max(AHEAD);
        Gauge {
            room: (soon as usize).saturating_sub(self.outbound.unreliable.waiting()),
            unsent: self.outbound.unsent(Lane::DEFAULT),
            message: usize::from(self.route.carrier.max_frame).min(MAX_DATAGRAM) - PACKET_ROOM,
            patience: self.sent.rtt.patience() + AHEAD,
            has_queued: self.outbound.can_send(),
        }
    }
}
