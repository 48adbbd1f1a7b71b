//! A client's way to one connection: hellos to every address of the server until one answers.

use std::io::ErrorKind;
use std::sync::Arc;

use subtle::ConstantTimeEq;

use super::handshake::{Answer, Initiator, Refusal, Token, answers_hello, reset_packet};
use super::packets::seal::Header;
use super::{Arrival, Connection, PublicKey, Route, Settings};
use crate::base::entropy::Entropy;
use crate::transport::Frames;
use crate::{DropReason, Drops, Limits, Time};

/// A hello is repeated after this long at first, then more slowly.
const FIRST_RETRY: u64 = 100_000;
const LAST_RETRY: u64 = 400_000;
/// However often the server answers, the handshake takes at most this many connect timeouts.
const MAX_TIMEOUTS: u64 = 3;

#[derive(Clone, Copy, Debug)]
pub(crate) enum DialError {
    Timeout,
    Unreachable(ErrorKind),
    Refused(Refusal),
}

/// A connection whose server has proved that it holds `key`.
pub(crate) struct Established {
    pub link: Connection,
    pub key: PublicKey,
    pub transcript: [u8; 32],
    reset: Token,
}

struct Greeting {
    initiator: Initiator,
    /// Only one is left once it has answered.
    routes: Vec<Route>,
    hello_at: Time,
    retry: u64,
    silence_ends: Time,
    deadline: Time,
}

enum State {
    Greeting(Box<Greeting>),
    Established(Box<Established>),
    Failed(DialError),
}

pub(crate) struct Dialer {
    state: State,
    settings: Arc<Settings>,
    entropy: Entropy,
    drops: Drops,
}

impl Dialer {
    pub fn new(now: Time, routes: Vec<Route>, limits: &Limits, mut entropy: Entropy) -> Self {
        let settings = Arc::new(Settings::new(limits, false));
        let greeting = Greeting {
            initiator: Initiator::new(&mut entropy),
            routes,
            hello_at: now,
            retry: FIRST_RETRY,
            silence_ends: now.plus_micros(settings.connect_timeout),
            deadline: now.plus_micros(settings.connect_timeout.saturating_mul(MAX_TIMEOUTS)),
        };
        Self { state: State::Greeting(Box::new(greeting)), settings, entropy, drops: Drops::default() }
    }

    #[inline]
    pub fn established(&mut self) -> Option<&mut Established> {
        if let State::Established(established) = &mut self.state { Some(established) } else { None }
    }

    #[inline]
    pub fn link(&self) -> Option<&Connection> {
        if let State::Established(established) = &self.state { Some(&established.link) } else { None }
    }

    pub fn error(&self) -> Option<DialError> {
        if let State::Failed(error) = self.state { Some(error) } else { None }
    }

    #[inline]
    pub fn handle_frame(&mut self, arrival: Arrival, route: Route, packet: &mut [u8]) {
        match &mut self.state {
            State::Established(established) => match Header::read(packet, false) {
                Some(header) => {
                    established.link.handle_packet(arrival, route, &header, packet, &mut self.entropy)
                }
                None if packet.ct_eq(&reset_packet(&established.reset)).into() => established.link.lose(),
                None if answers_hello(packet) => established.link.drops.count(DropReason::Replayed),
                None => established.link.drops.count(DropReason::Malformed),
            },
            State::Greeting(_) => self.handle_answer(arrival.now, route, packet),
            State::Failed(_) => {}
        }
    }

    fn handle_answer(&mut self, now: Time, from: Route, packet: &[u8]) {
        let State::Greeting(greeting) = &mut self.state else { return };
        let Some(&route) = greeting.routes.iter().find(|route| route.carrier == from.carrier) else { return };
        match greeting.initiator.read(packet) {
            Err(_) => self.drops.count(DropReason::Malformed),
            Ok(Answer::Refused(refusal)) => self.state = State::Failed(DialError::Refused(refusal)),
            Ok(Answer::Cookie(cookie)) => {
                if std::mem::replace(&mut greeting.initiator.hello.cookie, cookie) != cookie {
                    (greeting.hello_at, greeting.retry) = (now, FIRST_RETRY);
                }
                greeting.routes = vec![route];
                greeting.silence_ends = now.plus_micros(self.settings.connect_timeout);
            }
            Ok(Answer::Welcome { session, key, reset }) => {
                let transcript = session.transcript;
                let mut link = Connection::new(now, self.settings.clone(), route, session);
                link.drops.merge(&self.drops);
                self.state = State::Established(Box::new(Established { link, key, transcript, reset }));
            }
        }
    }

    /// A route that cannot even be sent to is given up while greeting.
    pub fn handle_send_error(&mut self, carrier: u16, error: ErrorKind) {
        match &mut self.state {
            State::Greeting(greeting) => {
                greeting.routes.retain(|route| route.carrier.index != carrier);
                if greeting.routes.is_empty() {
                    self.state = State::Failed(DialError::Unreachable(error));
                }
            }
            State::Established(established) => established.link.drops.count(DropReason::SendFailed),
            State::Failed(_) => {}
        }
    }

    #[inline]
    pub fn next_timer(&self) -> Time {
        match &self.state {
            State::Greeting(greeting) => greeting.hello_at.min(greeting.silence_ends).min(greeting.deadline),
            State::Established(established) => established.link.next_timer(),
            State::Failed(_) => Time::NEVER,
        }
    }

    #[inline]
    pub fn handle_time(&mut self, now: Time) {
        match &mut self.state {
            State::Greeting(greeting) if greeting.silence_ends.min(greeting.deadline) <= now => {
                self.state = State::Failed(DialError::Timeout);
            }
            State::Established(established) if established.link.next_timer() <= now => {
                established.link.handle_time(now)
            }
            _ => {}
        }
    }

    /// Writes what is due, and returns `false` if `out` filled up first.
    #[inline]
    pub fn transmit(&mut self, now: Time, out: &mut [Frames]) -> bool {
        match &mut self.state {
            State::Established(established) => return established.link.transmit(now, out),
            State::Greeting(greeting) if greeting.hello_at <= now => {
                let packet = greeting.initiator.hello.packet();
                greeting.routes.iter().for_each(|route| route.frames(out).push(route.path, &packet));
                greeting.hello_at = now.plus_micros(greeting.retry);
                greeting.retry = (greeting.retry * 3 / 2).min(LAST_RETRY);
            }
            _ => {}
        }
        true
    }
}
