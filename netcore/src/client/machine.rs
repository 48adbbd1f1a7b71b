use std::collections::VecDeque;
use std::io::ErrorKind;

use super::clock::SmoothClock;
use super::redirects::Destination;
use crate::driver::{Address, Machine};
use crate::link::{Arrival, Route};
use crate::objects::Replicas;
use crate::rpc::{Letter, Session, SessionEvent};
use crate::transport::{Frames, StreamCommand, StreamEvent};
use crate::{ConnectFailure, DisconnectReason, Error, ObjectId, Result, Role, Time};

/// A client's attempts: the one that has the network, and those that wait for it to end.
pub(crate) struct Sessions {
    pub role: Role,
    pub current: Session,
    /// The objects of the current attempt, once there has been one.
    pub replicas: Option<Box<Replicas>>,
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
            replicas: None,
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

    /// The attempt in which this client sees `object`.
    pub fn seeing(&mut self, object: ObjectId) -> Result<&mut Session> {
        self.replicas.as_ref().filter(|replicas| replicas.exists(object)).ok_or(Error::NoSuchObject)?;
        self.dirty = true;
        Ok(&mut self.current)
    }

    /// A hold ends with the connection.
    #[inline]
    fn has_notices(&self) -> bool {
        self.replicas.as_ref().is_some_and(|replicas| replicas.has_notices())
            && (!self.current.held || self.current.attempt.is_over())
    }

    /// The next thing for the game. Messages about state are acted on here, and come out as notices.
    #[inline]
    pub fn next_for_game(&mut self, now: Time, letter: &mut Letter) -> Option<SessionEvent> {
        loop {
            if self.has_notices() {
                self.replicas.as_mut()?.pop_notice(letter);
                return Some(SessionEvent::Letter);
            }
            match (self.current.next_event(now, letter)?, &mut self.replicas) {
                (SessionEvent::Letter, replicas) if let Some(topic) = letter.topic() => {
                    let attempt = &mut self.current.attempt;
                    let me = attempt.player?;
                    let replicas = replicas.get_or_insert_with(|| Replicas::new(me, &attempt.limits).into());
                    if replicas.handle(now, topic, letter).is_err() {
                        attempt.close(now, DisconnectReason::ProtocolViolation);
                    }
                }
                (SessionEvent::Milestone(ending), Some(replicas)) if self.current.attempt.is_over() => {
                    replicas.hide_all();
                    if !replicas.has_notices() {
                        self.replicas = None;
                    }
                    self.current.postpone(ending);
                }
                (SessionEvent::Letter, Some(replicas)) => {
                    if letter.opens_level() {
                        replicas.open_level();
                    }
                    replicas.resolve(letter);
                    return Some(SessionEvent::Letter);
                }
                (event, _) => return Some(event),
            }
        }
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
        if let Some(replicas) = self.replicas.as_mut().filter(|_| self.current.attempt.is_connected())
            && let Some(link) = self.current.attempt.connection()
        {
            replicas.transmit(now, link);
        }
        self.current.attempt.dialer.as_mut().is_none_or(|dialer| dialer.transmit(now, out))
    }

    #[inline]
    fn next_timer(&self) -> Time {
        let dialer = self.current.attempt.dialer.as_ref();
        let link =
            dialer.map_or(Time::NEVER, |dialer| if self.dirty { Time::ZERO } else { dialer.next_timer() });
        let replicas = self.replicas.as_ref().filter(|_| self.current.attempt.is_connected());
        replicas.map_or(link, |replicas| replicas.next_timer().min(link))
    }

    #[inline]
    fn next_event(&self) -> Time {
        if (self.current.is_over() && !self.queued.is_empty()) || self.has_notices() {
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
