use super::{Connection, Ending, QUIET, settle};
use crate::base::entropy::Entropy;
use crate::base::wire::{Malformed, Parsed, Reader};
use crate::link::frame::Frame;
use crate::link::inbound::Inbound;
use crate::link::packets::acks::ack_delay;
use crate::link::packets::seal::Header;
use crate::link::{Arrival, Lane, Route};
use crate::{DropReason, Time};

/// What a packet's frames amounted to.
#[derive(Default)]
struct Contents<'a> {
    wants_ack: bool,
    reliable: bool,
    has_ack: bool,
    echoed: Option<Time>,
    too_fragmented: bool,
    /// The frames from the first unreliable one on.
    unreliable: Option<Reader<'a>>,
}

impl Connection {
    #[inline]
    pub(in crate::link) fn handle_packet(
        &mut self,
        arrival: Arrival,
        route: Route,
        header: &Header,
        packet: &mut [u8],
        entropy: &mut Entropy,
    ) {
        let (now, size, expected) = (arrival.now, packet.len(), self.received.expected());
        let Some(number) = header.number(expected).filter(|&number| !self.received.has_seen(number)) else {
            return self.drops.count(DropReason::Replayed);
        };
        let Some(frames) = self.open.open(header, number, packet) else {
            return self.drops.count(DropReason::Forged);
        };
        (self.last_heard, self.silence.is_long) = (now, false);
        self.poll_interval = arrival.unseen_micros;
        self.packets_received += 1;
        self.bytes_received += size as u64;
        if route != self.route && self.settings.is_server && number >= expected {
            self.migration.consider(now, route, entropy);
        }
        match self.handle_frames(arrival, route, number, Reader(frames)) {
            Ok(Contents { too_fragmented: true, .. }) => self.drops.count(DropReason::TooFragmented),
            Ok(contents) => {
                self.advance_close(now);
                let delay = if header.ack_now || !self.is_open() { 0 } else { ack_delay(contents.reliable) };
                self.received.record(number, arrival, contents.wants_ack.then_some(delay));
            }
            Err(Malformed) => {
                self.drops.count(DropReason::Malformed);
                if self.is_open() {
                    self.end(Ending::Violation);
                }
            }
        }
    }

    #[inline]
    fn handle_frames<'a>(
        &mut self,
        arrival: Arrival,
        route: Route,
        number: u64,
        mut frames: Reader<'a>,
    ) -> Parsed<Contents<'a>> {
        let mut contents = Contents::default();
        loop {
            let from_here = frames;
            let Some(frame) = Frame::read(&mut frames)? else { break };
            contents.wants_ack |= !matches!(frame, Frame::Ack(_) | Frame::Clock(_));
            contents.reliable |=
                matches!(frame, Frame::Stream(_) | Frame::Credit { .. } | Frame::Close { .. });
            match frame {
                Frame::Ping => {}
                // One can cost a walk over every packet in flight.
                Frame::Ack(_) if contents.has_ack => return Err(Malformed),
                Frame::Ack(ack) => {
                    contents.has_ack = true;
                    let (inbound, outbound, closing) =
                        (&mut self.inbound, &mut self.outbound, &mut self.closing);
                    contents.echoed = self.sent.on_ack(&ack, arrival, |cargo, fate| {
                        settle(inbound, outbound, closing, cargo, fate)
                    })?;
                }
                Frame::Credit { lane, limit } => self.outbound.allow(lane, limit),
                Frame::Clock(theirs) => self.clock.observe(arrival.now, theirs, contents.echoed),
                Frame::Challenge(token) => self.migration.response = Some(token),
                Frame::Response(token) => self.migrate(route, token),
                Frame::Close { total, reason } => {
                    // A late copy must not undo the peer's giving up on its data.
                    let total = self.peer_close.as_ref().map_or(total, |(earlier, _)| total.min(*earlier));
                    self.peer_close = Some((total, reason.into()));
                }
                Frame::Stream(_) | Frame::Messages(_) | Frame::Fragment(_) if !self.is_open() => {}
                Frame::Stream(stream) if self.lanes_open || stream.lane == Lane::CONTROL => {
                    contents.too_fragmented |= !self.inbound.insert(&stream, &self.settings)?;
                    self.shrink_at = arrival.now.plus_micros(QUIET);
                }
                Frame::Messages(_) | Frame::Fragment(_) if self.lanes_open => {
                    contents.unreliable.get_or_insert(from_here);
                }
                Frame::Stream(_) | Frame::Messages(_) | Frame::Fragment(_) => return Err(Malformed),
            }
        }
        // Unlike the rest, these must not be taken twice, so they wait until the packet is accepted.
        if let Some(frames) = contents.unreliable.filter(|_| !contents.too_fragmented) {
            self.handle_unreliable(number, frames)?;
            self.shrink_at = arrival.now.plus_micros(QUIET);
        }
        Ok(contents)
    }

    #[inline]
    fn handle_unreliable(&mut self, number: u64, mut frames: Reader<'_>) -> Parsed<()> {
        while let Some(frame) = Frame::read(&mut frames)? {
            let dropped = match frame {
                Frame::Messages(messages) => self.inbound.unreliable().push(number, messages),
                Frame::Fragment(fragment) => self.inbound.unreliable().push_fragment(
                    number,
                    &fragment,
                    self.settings.max_unreliable,
                )?,
                _ => 0,
            };
            if dropped > 0 {
                self.drops.add(DropReason::Congested, dropped);
            }
        }
        Ok(())
    }

    pub(in crate::link) fn inbound_memory(&self) -> usize {
        self.inbound.memory()
    }

    /// Ends it for holding too much, and frees that.
    pub(in crate::link) fn overflow(&mut self) {
        (self.inbound, self.ending) = (Inbound::new(), None);
        self.end(Ending::Violation);
    }

    fn migrate(&mut self, route: Route, token: u64) {
        if !self.migration.accept(route, token) {
            return;
        }
        if (route.path.remote.ip(), route.carrier) != (self.route.path.remote.ip(), self.route.carrier) {
            self.sent.forget_path();
        }
        (self.route, self.stalled, self.ping_due) = (route, false, true);
    }
}
