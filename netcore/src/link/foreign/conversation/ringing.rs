//! How a client finds the address at which its server answers. It tries another each second, or as
//! soon as one fails.

use std::collections::VecDeque;
use std::io::ErrorKind;
use std::sync::Arc;

use super::Conversation;
use crate::link::{Ending, Protocol, Route, Settings};
use crate::transport::{Frames, StreamEvent};
use crate::{DropReason, Time};

const NEXT_AFTER: u64 = 1_000_000;

pub(super) struct Ringing {
    /// Those that have not failed, the next to try first.
    routes: VecDeque<Route>,
    /// A stream is dialled once, whereas datagrams go round and round.
    undialled: usize,
    next_at: Time,
    deadline: Time,
}

impl Conversation {
    /// A client's side. Nothing is written to a stream until it has opened.
    pub(in crate::link) fn towards(
        now: Time,
        settings: Arc<Settings>,
        protocol: Arc<Protocol>,
        routes: Vec<Route>,
    ) -> Self {
        let (first, stalled) = (routes[0], !protocol.datagrams);
        // Over datagrams it is the login's copies that run out.
        let deadline = if stalled { now.plus_micros(settings.connect_timeout) } else { Time::NEVER };
        let ringing = Ringing { undialled: routes.len(), routes: routes.into(), next_at: now, deadline };
        Self { ringing: Some(ringing.into()), stalled, ..Self::new(now, settings, protocol, first) }
    }

    pub(super) fn ring_at(&self) -> Time {
        self.ringing.as_ref().map_or(Time::NEVER, |ringing| ringing.next_at.min(ringing.deadline))
    }

    pub(super) fn rings_out(&self, now: Time) -> bool {
        self.ringing.as_ref().is_some_and(|ringing| ringing.deadline <= now)
    }

    pub(super) fn ring(&mut self, now: Time, out: &mut [Frames]) {
        let Some(ringing) = self.ringing.as_mut().filter(|ringing| ringing.next_at <= now) else { return };
        let has_next = self.protocol.datagrams || ringing.undialled > 0;
        let Some(route) = ringing.routes.pop_front_if(|_| has_next) else {
            return ringing.next_at = Time::NEVER;
        };
        ringing.routes.push_back(route);
        (self.route, ringing.next_at) = (route, now.plus_micros(NEXT_AFTER));
        if !self.protocol.datagrams {
            ringing.undialled -= 1;
            // A transport dials when it is given a frame, and an empty one writes nothing.
            route.frames(out).push(route.path, &[]);
        }
    }

    /// Returns whether the server has only now been reached.
    fn reach(&mut self, from: Route) -> bool {
        let mut routes = self.ringing.iter().flat_map(|ringing| &ringing.routes);
        let Some(&route) = routes.find(|route| is_same(**route, from)) else { return false };
        (self.route, self.ringing, self.stalled) = (route, None, false);
        true
    }

    /// Only the source tells a foreign server's datagrams from anyone's.
    pub(in crate::link) fn handle_frame_from(&mut self, now: Time, from: Route, frame: &[u8]) {
        if self.reach(from) && frame.is_empty() {
            return;
        }
        if is_same(self.route, from) {
            self.handle_frame(now, frame);
        } else {
            self.drops.count(DropReason::UnknownConnection);
        }
    }

    /// Returns whether the stream is still wanted.
    pub(in crate::link) fn handle_stream_of(&mut self, from: Route, event: StreamEvent) -> bool {
        match event {
            StreamEvent::Opened => _ = self.reach(from),
            StreamEvent::Ended(error) => {
                self.strike_out(from.carrier.index, error.unwrap_or(ErrorKind::ConnectionAborted))
            }
            _ => {}
        }
        let is_ours = self.ringing.is_none() && is_same(self.route, from);
        if is_ours {
            self.handle_stream(event);
        }
        is_ours
    }

    /// Gives up on an address that has failed before it answered.
    pub(in crate::link) fn strike_out(&mut self, carrier: u16, error: ErrorKind) {
        let Some(ringing) = &mut self.ringing else { return };
        ringing.routes.retain(|route| route.carrier.index != carrier);
        ringing.next_at = Time::ZERO;
        if ringing.routes.is_empty() {
            self.unreachable = Some(error);
            self.end(Ending::Lost);
        }
    }
}

fn is_same(route: Route, other: Route) -> bool {
    route.carrier == other.carrier && route.path.remote == other.path.remote
}
