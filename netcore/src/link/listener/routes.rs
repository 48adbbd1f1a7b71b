//! Peers that are known by their route: those on a stream, and foreign ones.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use super::{Listener, Slot};
use crate::base::rate::is_private;
use crate::link::{Conversation, Link, Protocol, Route};
use crate::transport::{StreamCommand, StreamEvent};
use crate::{DropReason, Time};

/// Unclaimed streams are looked over this often, in microseconds.
const SWEEP: u64 = 500_000;

#[derive(Default)]
pub(super) struct Routes {
    /// For each transport, its protocol if that is foreign.
    protocols: Vec<Option<Arc<Protocol>>>,
    slots: HashMap<Route, Slot>,
    /// Streams on which no handshake has been completed, and until when they may stay so.
    unclaimed: HashMap<Route, Time>,
    sweep_at: Time,
    pub commands: VecDeque<(Route, StreamCommand)>,
}

impl Routes {
    #[inline]
    pub fn protocol(&self, route: Route) -> Option<&Arc<Protocol>> {
        self.protocols.get(usize::from(route.carrier.index))?.as_ref()
    }

    /// A connection now uses `route`. Returns whether that is a stream which had none.
    pub fn claim(&mut self, route: Route, slot: Slot) -> bool {
        self.unclaimed.remove(&route).inspect(|_| _ = self.slots.insert(route, slot)).is_some()
    }

    /// A connection no longer does.
    pub fn give_up(&mut self, route: Route, slot: Slot) {
        if self.slots.get(&route) == Some(&slot) {
            self.slots.remove(&route);
            self.commands.push_back((route, StreamCommand::Close));
        }
    }

    /// Closes a stream that has brought something other than netcore's protocol.
    pub fn reject(&mut self, route: Route) {
        if self.unclaimed.remove(&route).is_some() {
            self.commands.push_back((route, StreamCommand::Abort));
        }
    }

    #[inline]
    pub fn next_timer(&self) -> Time {
        if self.unclaimed.is_empty() { Time::NEVER } else { self.sweep_at }
    }

    #[inline]
    pub fn handle_time(&mut self, now: Time) {
        if self.next_timer() <= now {
            self.sweep_at = now.plus_micros(SWEEP);
            let expired = self.unclaimed.extract_if(|_, deadline| *deadline <= now);
            self.commands.extend(expired.map(|(route, _)| (route, StreamCommand::Abort)));
        }
    }
}

impl<T> Listener<T> {
    /// Says that the peers on transport `carrier` speak `protocol`.
    pub fn set_protocol(&mut self, carrier: u16, protocol: Arc<Protocol>) {
        let protocols = &mut self.routes.protocols;
        protocols.resize(protocols.len().max(usize::from(carrier) + 1), None);
        protocols[usize::from(carrier)] = Some(protocol);
    }

    #[inline]
    pub fn next_command(&mut self) -> Option<(Route, StreamCommand)> {
        self.routes.commands.pop_front()
    }

    pub fn handle_stream(&mut self, now: Time, route: Route, event: StreamEvent) {
        let (slot, foreign) = (self.routes.slots.get(&route).copied(), self.routes.protocol(route).is_some());
        match (event, slot) {
            (StreamEvent::Opened, None) if foreign => drop(self.converse(now, route)),
            (StreamEvent::Opened, None) => {
                let deadline = now.plus_micros(self.settings.connect_timeout.saturating_mul(2));
                self.routes.unclaimed.insert(route, deadline);
            }
            // A stranger that does not read its answers.
            (StreamEvent::Full, None) => self.routes.reject(route),
            (StreamEvent::Ended(error), _) if !foreign => {
                if error == Some(std::io::ErrorKind::InvalidData) {
                    self.drops.count(DropReason::Malformed);
                }
                self.routes.commands.push_back((route, StreamCommand::Close));
            }
            (StreamEvent::Closed, _) => {
                self.routes.slots.remove(&route);
                self.routes.unclaimed.remove(&route);
            }
            _ => {}
        }
        if let Some(slot) = slot {
            self.entries[slot].link.handle_stream(event);
            self.look_at(now, slot);
        }
    }

    pub(super) fn handle_foreign_frame(&mut self, now: Time, route: Route, frame: &[u8]) {
        let known = self.routes.slots.get(&route).copied();
        if known.is_none() && !self.may_start(route, frame) {
            return;
        }
        let Some(slot) = known.or_else(|| self.converse(now, route)) else { return };
        if known.is_none() && frame.is_empty() {
            // It has only opened a simulated stream.
            return;
        }
        let entry = &mut self.entries[slot];
        self.crowd.hear(now, &mut entry.heard_in);
        if let Some(conversation) = entry.link.foreign_mut() {
            conversation.handle_frame(now, frame);
        }
        self.routes.commands.extend(entry.link.take_command());
        self.look_at(now, slot);
        self.count_received(frame.len());
    }

    /// Nothing proves a datagram's source, and a login's answer is far larger than the login.
    fn may_start(&mut self, route: Route, frame: &[u8]) -> bool {
        let Some(protocol) = self.routes.protocol(route).filter(|protocol| protocol.datagrams) else {
            return true;
        };
        self.drops.count(match protocol.framing.read(frame) {
            Ok(Some(cut)) if cut.number != protocol.login => DropReason::UnknownConnection,
            Ok(Some(_)) if protocol.serves_public || is_private(route.path.remote.ip()) => return true,
            Ok(Some(_)) => DropReason::HandshakeRefused,
            _ => DropReason::Malformed,
        });
        false
    }

    fn converse(&mut self, now: Time, route: Route) -> Option<Slot> {
        if self.gate.refusing.is_some() || self.entries.len() >= self.capacity {
            self.drops.count(DropReason::HandshakeRefused);
            self.routes.commands.push_back((route, StreamCommand::Abort));
            return None;
        }
        let protocol = self.routes.protocol(route)?.clone();
        let conversation = Conversation::new(now, self.settings.clone(), protocol, route);
        let slot = self.insert(Link::Foreign(conversation.into()), [0; 32], None);
        self.routes.slots.insert(route, slot);
        self.look_at(now, slot);
        Some(slot)
    }

    fn look_at(&mut self, now: Time, slot: Slot) {
        self.mark_ready(slot);
        self.review(now, slot);
    }
}
