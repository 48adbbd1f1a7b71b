//! A client's way to one connection: hellos to every address of the server until one answers.

use std::io::ErrorKind;
use std::sync::Arc;

use subtle::ConstantTimeEq;

use super::handshake::{Answer, Initiator, Refusal, Token, answers_hello, reset_packet};
use super::packets::seal::Header;
use super::{Arrival, Connection, Conversation, Link, Protocol, PublicKey, Route, Settings};
use crate::base::entropy::Entropy;
use crate::transport::{Frames, StreamCommand, StreamEvent};
use crate::{DropReason, Drops, Limits, Time};

/// A hello is repeated after this long at first, then more slowly.
const FIRST_RETRY: u64 = 100_000;
const LAST_RETRY: u64 = 400_000;
/// How long the routes of one rank get before those of the next are tried too.
const FALLBACK_AFTER: u64 = 1_000_000;
/// However often the server answers, the handshake takes at most this many connect timeouts.
const MAX_TIMEOUTS: u64 = 3;

#[derive(Clone, Copy, Debug)]
pub(crate) enum DialError {
    Timeout,
    Unreachable(ErrorKind),
    Refused(Refusal),
}

/// What a handshake has shown of the server.
pub(crate) struct Proof {
    pub key: PublicKey,
    pub transcript: [u8; 32],
    reset: Token,
}

struct Greeting {
    initiator: Initiator,
    /// Each with its rank, the best first. Only one is left once it has answered.
    routes: Vec<(u8, Route)>,
    /// The worst rank being tried, and when the next joins it.
    rank: u8,
    fall_back_at: Time,
    hello_at: Time,
    retry: u64,
    silence_ends: Time,
    deadline: Time,
}

enum State {
    Greeting(Box<Greeting>),
    /// A foreign server proves nothing.
    Established(Box<Link>, Option<Proof>),
    Failed(DialError),
}

pub(crate) struct Dialer {
    state: State,
    settings: Arc<Settings>,
    entropy: Entropy,
    drops: Drops,
    commands: Vec<(Route, StreamCommand)>,
}

impl Dialer {
    pub fn new(now: Time, routes: Vec<(u8, Route)>, limits: &Limits, mut entropy: Entropy) -> Self {
        let settings = Arc::new(Settings::new(limits, false));
        let greeting = Greeting {
            initiator: Initiator::new(&mut entropy),
            rank: routes[0].0,
            fall_back_at: now.plus_micros(FALLBACK_AFTER),
            routes,
            hello_at: now,
            retry: FIRST_RETRY,
            silence_ends: now.plus_micros(settings.connect_timeout),
            deadline: now.plus_micros(settings.connect_timeout.saturating_mul(MAX_TIMEOUTS)),
        };
        Self::starting(State::Greeting(Box::new(greeting)), settings, entropy)
    }

    pub fn foreign(
        now: Time,
        routes: Vec<Route>,
        protocol: Arc<Protocol>,
        limits: &Limits,
        entropy: Entropy,
    ) -> Self {
        let settings = Arc::new(Settings::new(limits, false));
        let link = Link::Foreign(Conversation::towards(now, settings.clone(), protocol, routes).into());
        Self::starting(State::Established(link.into(), None), settings, entropy)
    }

    fn starting(state: State, settings: Arc<Settings>, entropy: Entropy) -> Self {
        Self { state, settings, entropy, drops: Drops::default(), commands: Vec::new() }
    }

    /// The connection, once its server has proved that it holds a key.
    #[inline]
    pub fn proven(&mut self) -> Option<(&mut Connection, &Proof)> {
        let State::Established(link, proof) = &mut self.state else { return None };
        link.native_mut().zip(proof.as_ref())
    }

    #[inline]
    pub fn link(&self) -> Option<&Link> {
        if let State::Established(link, _) = &self.state { Some(link) } else { None }
    }

    #[inline]
    pub fn link_mut(&mut self) -> Option<&mut Link> {
        if let State::Established(link, _) = &mut self.state { Some(link) } else { None }
    }

    pub fn error(&self) -> Option<DialError> {
        if let State::Failed(error) = self.state { Some(error) } else { None }
    }

    #[inline]
    pub fn handle_frame(&mut self, arrival: Arrival, route: Route, packet: &mut [u8]) {
        match &mut self.state {
            State::Established(link, proof) => match &mut **link {
                Link::Native(link) => match Header::read(packet, false) {
                    Some(header) => link.handle_packet(arrival, route, &header, packet, &mut self.entropy),
                    None if proof
                        .as_ref()
                        .is_some_and(|proof| packet.ct_eq(&reset_packet(&proof.reset)).into()) =>
                    {
                        link.lose()
                    }
                    None if answers_hello(packet) => link.drops.count(DropReason::Replayed),
                    None => link.drops.count(DropReason::Malformed),
                },
                Link::Foreign(link) => link.handle_frame_from(arrival.now, route, packet),
            },
            State::Greeting(_) => self.handle_answer(arrival.now, route, packet),
            State::Failed(_) => {}
        }
    }

    fn handle_answer(&mut self, now: Time, from: Route, packet: &[u8]) {
        let State::Greeting(greeting) = &mut self.state else { return };
        let Some(&(_, route)) = greeting.routes.iter().find(|(_, route)| route.carrier == from.carrier)
        else {
            return;
        };
        match greeting.initiator.read(packet) {
            Err(_) => self.drops.count(DropReason::Malformed),
            Ok(Answer::Refused(refusal)) => self.state = State::Failed(DialError::Refused(refusal)),
            Ok(Answer::Cookie(cookie)) => {
                if std::mem::replace(&mut greeting.initiator.hello.cookie, cookie) != cookie {
                    (greeting.hello_at, greeting.retry) = (now, FIRST_RETRY);
                }
                greeting.routes = vec![(0, route)];
                greeting.silence_ends = now.plus_micros(self.settings.connect_timeout);
            }
            Ok(Answer::Welcome { session, key, reset }) => {
                let transcript = session.transcript;
                let mut link = Connection::new(now, self.settings.clone(), route, session);
                link.drops.merge(&self.drops);
                self.state =
                    State::Established(Link::Native(link).into(), Some(Proof { key, transcript, reset }));
            }
        }
    }

    /// A route that cannot even be sent to is given up while greeting.
    pub fn handle_send_error(&mut self, carrier: u16, error: ErrorKind) {
        match &mut self.state {
            State::Greeting(greeting) => {
                greeting.routes.retain(|(_, route)| route.carrier.index != carrier);
                match greeting.routes.first() {
                    None => self.state = State::Failed(DialError::Unreachable(error)),
                    Some(&(rank, _)) if rank > greeting.rank => {
                        (greeting.rank, greeting.hello_at) = (rank, Time::ZERO)
                    }
                    Some(_) => {}
                }
            }
            State::Established(link, _) => {
                link.drops_mut().count(DropReason::SendFailed);
                if let Link::Foreign(link) = &mut **link {
                    link.strike_out(carrier, error);
                }
            }
            State::Failed(_) => {}
        }
    }

    pub fn handle_stream(&mut self, route: Route, event: StreamEvent) {
        match self.link_mut() {
            // A foreign link closes its stream itself, once it has sent all.
            Some(Link::Foreign(link)) => {
                if !link.handle_stream_of(route, event) && event != StreamEvent::Closed {
                    self.commands.push((route, StreamCommand::Abort));
                }
                return;
            }
            // A stream that filled up while it was being dialled is still full.
            Some(_) if event == StreamEvent::Opened => {}
            Some(link) if link.route().carrier == route.carrier => link.handle_stream(event),
            _ => {}
        }
        if let StreamEvent::Ended(error) = event {
            self.commands.push((route, StreamCommand::Abort));
            if self.link().is_none() {
                self.handle_send_error(route.carrier.index, error.unwrap_or(ErrorKind::ConnectionAborted));
            }
        }
    }

    #[inline]
    pub fn next_command(&mut self) -> Option<(Route, StreamCommand)> {
        self.commands.pop().or_else(|| self.link_mut()?.take_command())
    }

    #[inline]
    pub fn next_timer(&self) -> Time {
        match &self.state {
            State::Greeting(greeting) => greeting.hello_at.min(greeting.silence_ends).min(greeting.deadline),
            State::Established(link, _) => link.next_timer(),
            State::Failed(_) => Time::NEVER,
        }
    }

    #[inline]
    pub fn handle_time(&mut self, now: Time) {
        match &mut self.state {
            State::Greeting(greeting) if greeting.silence_ends.min(greeting.deadline) <= now => {
                self.state = State::Failed(DialError::Timeout);
            }
            State::Established(link, _) if link.next_timer() <= now => link.handle_time(now),
            _ => {}
        }
    }

    /// Writes what is due, and returns `false` if `out` filled up first.
    #[inline]
    pub fn transmit(&mut self, now: Time, out: &mut [Frames]) -> bool {
        match &mut self.state {
            State::Established(link, _) => return link.transmit(now, out),
            State::Greeting(greeting) if greeting.hello_at <= now => {
                let packet = greeting.initiator.hello.packet();
                if greeting.fall_back_at <= now {
                    greeting.rank = greeting.rank.saturating_add(1);
                    greeting.fall_back_at = now.plus_micros(FALLBACK_AFTER);
                }
                let tried = greeting.routes.iter().filter(|(rank, _)| *rank <= greeting.rank);
                tried.for_each(|(_, route)| route.frames(out).push(route.path, &packet));
                greeting.hello_at = now.plus_micros(greeting.retry);
                greeting.retry = (greeting.retry * 3 / 2).min(LAST_RETRY);
            }
            _ => {}
        }
        true
    }
}
