use std::collections::VecDeque;
use std::io::ErrorKind;

use super::clock::SmoothClock;
use super::redirects::Destination;
use crate::driver::{Address, Machine};
use crate::link::{Arrival, Route};
use crate::rpc::Session;
use crate::transport::{Frames, StreamCommand, StreamEvent};
use crate::{ConnectFailure, DisconnectReason, Role, Time};

/// A client's attempts: the one that has the network, and those that wait for it to end.
pub(crate) struct Sessions {
    pub role: Role,
    pub current: Session,
    pub queued: VecDeque<(Destination, Session)>,
    /// The address that the game last gave.
    pub address: Address,
    /// The client is being stopped, so a callback that always tries again must not get its way.
    pub stopping: bool,
    /// Something may have been queued since the last transmission.
    dirty: bool,
    /// The server's clock, and the same as of what is arriving.
    clocks: [SmoothClock; 2],
    /// Where the current attempt has been sent on to.
    detour: Option<Destination>,
}

impl Sessions {
    pub fn new(role: Role, address: Address, current: Session) -> Self {
        Self {
            role,
            current,
            queued: VecDeque::new(),
            address,
            stopping: false,
            dirty: true,
            clocks: Default::default(),
            detour: None,
        }
    }

    /// The attempt that the game's calls are meant for.
    #[inline]
    pub fn newest(&mut self) -> &mut Session {
        self.dirty = true;
        self.queued.back_mut().map_or(&mut self.current, |(_, session)| session)
    }

    pub fn is_running(&self) -> bool {
        !self.current.is_over() || !self.queued.is_empty()
    }

    pub fn disconnect(&mut self, now: Time) {
        self.newest().attempt.close(now, DisconnectReason::Left);
    }

    pub fn reconnect(&mut self, now: Time, address: Option<Address>) {
        if self.stopping || (address.is_none() && self.is_redirecting()) {
            return;
        }
        self.disconnect(now);
        self.address = address.unwrap_or_else(|| self.address.clone());
        self.enqueue(Destination { address: self.address.clone(), referral: None });
    }

    fn enqueue(&mut self, destination: Destination) {
        let newest = self.newest();
        let session =
            Session::new(newest.number + 1, newest.attempt.limits.clone(), newest.attempt.dialect.clone());
        self.queued.push_back((destination, session));
    }

    /// Returns whether it is followed, which it is not if the game has other plans.
    pub fn redirect(&mut self, now: Time, destination: Result<Destination, ConnectFailure>) -> bool {
        if self.stopping || !self.queued.is_empty() {
            return false;
        }
        let (destination, failure) = match destination {
            Ok(destination) => (destination, None),
            Err(failure) => (Destination { address: self.address.clone(), referral: None }, Some(failure)),
        };
        if self.current.attempt.is_waiting() {
            self.detour = Some(destination);
        } else {
            self.enqueue(destination);
        }
        failure.map(|failure| self.newest().attempt.fail(now, failure)).is_none()
    }

    pub fn is_redirecting(&self) -> bool {
        let (destination, session) = match self.queued.back() {
            Some((destination, session)) => (Some(destination), session),
            None => (self.detour.as_ref(), &self.current),
        };
        destination.is_some_and(|destination| destination.referral.is_some()) && session.attempt.is_waiting()
    }

    /// Gives the network to the next attempt if the last has ended, and returns where that goes.
    #[inline]
    pub fn advance(&mut self) -> Option<Destination> {
        if let Some(detour) = self.detour.take().filter(|_| self.current.attempt.is_waiting()) {
            (self.current.attempt.dialer, self.clocks) = Default::default();
            return Some(detour);
        }
        let (destination, session) = self.queued.pop_front_if(|_| self.current.is_over())?;
        (self.current, self.clocks) = (session, Default::default());
        Some(destination)
    }

    pub fn read_clock(&mut self, now: Time, as_of_arrival: bool) -> Time {
        let offset = self.current.attempt.connection().filter(|link| link.is_confirmed()).map(|link| {
            link.want_clock();
            link.clock_offset() - if as_of_arrival { link.transit() as i64 } else { 0 }
        });
        self.clocks[usize::from(as_of_arrival)].read(now, offset)
    }
}

impl Machine for Sessions {
    #[inline]
    fn handle_frame(&mut self, arrival: Arrival, route: Route, frame: &mut [u8], _: &mut [Frames]) {
        self.current.attempt.handle_frame(arrival, route, frame);
    }

    fn handle_send_error(&mut self, carrier: u16, error: ErrorKind) {
        if let Some(dialer) = &mut self.current.attempt.dialer {
            dialer.handle_send_error(carrier, error);
        }
    }

    fn handle_stream(&mut self, _: Time, route: Route, event: StreamEvent) {
        if let Some(dialer) = &mut self.current.attempt.dialer {
            dialer.handle_stream(route, event);
            self.dirty = true;
        }
    }

    #[inline]
    fn next_command(&mut self) -> Option<(Route, StreamCommand)> {
        self.current.attempt.dialer.as_mut()?.next_command()
    }

    #[inline]
    fn handle_time(&mut self, now: Time) {
        if let Some(dialer) = &mut self.current.attempt.dialer {
            dialer.handle_time(now);
        }
    }

    #[inline]
    fn transmit(&mut self, now: Time, out: &mut [Frames]) -> bool {
        self.dirty = false;
        self.current.attempt.dialer.as_mut().is_none_or(|dialer| dialer.transmit(now, out))
    }

    #[inline]
    fn next_timer(&self) -> Time {
        let dialer = self.current.attempt.dialer.as_ref();
        dialer.map_or(Time::NEVER, |dialer| if self.dirty { Time::ZERO } else { dialer.next_timer() })
    }

    #[inline]
    fn next_event(&self) -> Time {
        if self.current.is_over() && !self.queued.is_empty() {
            Time::ZERO
        } else {
            self.current.next_event_at()
        }
    }

    fn abandon(&mut self, now: Time) {
        self.stopping = true;
        self.queued.clear();
        self.disconnect(now);
    }

    fn is_finished(&self) -> bool {
        self.current.attempt.link().is_none_or(|link| link.is_finished())
    }
}
