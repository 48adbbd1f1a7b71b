use std::io::ErrorKind;
use std::sync::Arc;

use super::Protocol;
use super::spool::Spool;
use crate::link::{Ending, Route, Settings};
use crate::transport::{Frames, StreamCommand, StreamEvent};
use crate::{DropReason, Drops, Stats, Time};

/// With this much unread, a stream is paused and datagrams are dropped.
const MAX_UNREAD: usize = 64 << 10;
/// A datagram that must arrive is repeated after this many microseconds.
const REPEAT_AFTER: u64 = 250_000;
const ANSWER_COPIES: u64 = 20;
/// A longer datagram may be fragmented, so none may follow it in one batch of segments.
const MAX_SEGMENT: usize = 1200;

/// A login or its answer, for as long as it may have to be sent again.
struct Repeated {
    number: i32,
    body: Vec<u8>,
    /// The body of the confirmation that ends the copies.
    awaited: Option<Vec<u8>>,
    copies_left: u64,
    due: Time,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Guest,
    /// A login has been read and not answered.
    Deciding,
    /// The answer has been sent and not confirmed. Nothing else is sent meanwhile.
    Unconfirmed,
    Playing,
}

#[derive(Clone, Copy)]
enum Closing {
    Flushing {
        deadline: Time,
    },
    /// The transport has the rest, and has yet to report that the stream is gone.
    Told {
        deadline: Time,
    },
    Finished,
}

/// One foreign peer: what it has sent and is to be sent, and how far its login has come.
pub(crate) struct Conversation {
    protocol: Arc<Protocol>,
    settings: Arc<Settings>,
    route: Route,
    phase: Phase,
    inbox: Spool,
    outbox: Spool,
    repeated: Option<Repeated>,
    ending: Option<Ending>,
    closing: Option<Closing>,
    command: Option<StreamCommand>,
    paused: bool,
    stalled: bool,
    last_heard: Time,
    stats: Stats,
    /// When its owner wants to look at it again.
    pub remind_at: Time,
    /// What broke its stream.
    pub error: Option<ErrorKind>,
    pub drops: Drops,
}

impl Conversation {
    pub(in crate::link) fn new(
        now: Time,
        settings: Arc<Settings>,
        protocol: Arc<Protocol>,
        route: Route,
    ) -> Self {
        let mut outbox = Spool::default();
        if let Some((number, body)) = protocol.greeting.as_ref().filter(|_| settings.is_server) {
            outbox.push(*number, body);
        }
        Self {
            protocol,
            settings,
            route,
            phase: Phase::Guest,
            inbox: Spool::default(),
            outbox,
            repeated: None,
            ending: None,
            closing: None,
            command: None,
            paused: false,
            stalled: false,
            last_heard: now,
            stats: Stats::default(),
            remind_at: Time::NEVER,
            error: None,
            drops: Drops::default(),
        }
    }

    pub fn route(&self) -> Route {
        self.route
    }

    pub fn protocol(&self) -> &Protocol {
        &self.protocol
    }

    /// What arrived before the end is read first. A peer that only stopped sending gets its answer.
    pub fn ending(&self) -> Option<&Ending> {
        let awaits_answer = self.phase == Phase::Deciding && self.error.is_none();
        self.ending.as_ref().filter(|_| self.inbox.is_empty() && !awaits_answer)
    }

    pub fn is_readable(&self) -> bool {
        !self.inbox.is_empty()
    }

    pub fn has_heard(&self) -> bool {
        self.stats.packets_received > 0
    }

    pub fn backlog(&self) -> usize {
        self.outbox.len()
    }

    pub fn queue_memory(&self) -> usize {
        self.outbox.len()
    }

    pub(in crate::link) fn inbound_memory(&self) -> usize {
        self.inbox.len()
    }

    pub fn stats(&self) -> Stats {
        Stats { backlog: self.backlog(), drops: self.drops.clone(), ..self.stats }
    }

    pub fn read<T>(&mut self, take: impl FnOnce(i32, &[u8]) -> T) -> Option<T> {
        let taken = self.inbox.pop(take);
        if self.paused && self.inbox.len() < MAX_UNREAD / 2 {
            (self.paused, self.command) = (false, Some(StreamCommand::Resume));
        }
        taken
    }

    /// Queues a message that the framing can carry.
    pub fn send(&mut self, number: i32, body: &[u8]) {
        if self.closing.is_some() {
            return;
        }
        if self.protocol.datagrams && !self.settings.is_server && number == self.protocol.login {
            return self.repeat(number, body, None, self.settings.connect_timeout.div_ceil(REPEAT_AFTER));
        }
        self.outbox.push(number, body);
    }

    /// Says whether a login that has been read awaits its answer.
    pub fn set_deciding(&mut self, deciding: bool) {
        self.phase = if deciding { Phase::Deciding } else { Phase::Guest };
    }

    pub fn is_deciding(&self) -> bool {
        self.phase == Phase::Deciding
    }

    /// Ends the login. A server gives the answer to send, if there is one.
    pub fn admit(&mut self, answer: Option<&[u8]>) {
        (self.phase, self.repeated) = (Phase::Playing, None);
        let Some(answer) = answer else { return };
        let awaited = self.protocol.confirmation.as_ref().and_then(|(_, confirm)| confirm(answer));
        if awaited.is_some() {
            self.phase = Phase::Unconfirmed;
        }
        match self.protocol.datagrams || awaited.is_some() {
            true => self.repeat(self.protocol.answer, answer, awaited, ANSWER_COPIES),
            false => self.outbox.push(self.protocol.answer, answer),
        }
    }

    fn repeat(&mut self, number: i32, body: &[u8], awaited: Option<Vec<u8>>, copies_left: u64) {
        self.repeated = Some(Repeated { number, body: body.to_vec(), awaited, copies_left, due: Time::ZERO });
    }

    pub(in crate::link) fn handle_frame(&mut self, now: Time, frame: &[u8]) {
        let Ok(Some(cut)) = self.protocol.framing.read(frame) else {
            return self.drops.count(DropReason::Malformed);
        };
        let Some(body) = frame.get(cut.body).filter(|_| self.closing.is_none()) else { return };
        self.last_heard = now;
        self.stats.packets_received += 1;
        self.stats.bytes_received += frame.len() as u64;
        if self.takes_for_login(cut.number, body) {
            return;
        }
        if self.inbox.len() >= MAX_UNREAD && !self.protocol.has_streams {
            return self.drops.count(DropReason::Congested);
        }
        self.inbox.push(cut.number, body);
        if self.inbox.len() >= MAX_UNREAD && self.protocol.has_streams && !self.paused {
            (self.paused, self.command) = (true, Some(StreamCommand::Pause));
        }
    }

    /// Handles the confirmations and copies that a login over datagrams brings.
    fn takes_for_login(&mut self, number: i32, body: &[u8]) -> bool {
        let Protocol { datagrams, login, answer, confirmation, .. } = &*self.protocol;
        if !self.settings.is_server {
            if let Some((confirming, confirm)) = confirmation.as_ref().filter(|_| number == *answer) {
                confirm(body).inspect(|body| self.outbox.push(*confirming, body));
            }
            return *datagrams && number == *answer && self.phase == Phase::Playing;
        }
        let is_confirmation = confirmation.as_ref().is_some_and(|(confirming, _)| number == *confirming);
        let is_copy = *datagrams && number == *login && (self.phase != Phase::Guest || self.is_readable());
        match &mut self.repeated {
            Some(Repeated { awaited: Some(awaited), due, .. })
                if is_confirmation && body.starts_with(awaited) =>
            {
                (*due, self.phase) = (Time::NEVER, Phase::Playing);
            }
            // The peer has lost the answer, or has started again on the same port.
            Some(repeated) if is_copy && repeated.due == Time::NEVER => {
                (repeated.copies_left, repeated.due) = (ANSWER_COPIES, Time::ZERO);
            }
            _ => {}
        }
        is_confirmation || is_copy
    }

    pub(in crate::link) fn handle_stream(&mut self, event: StreamEvent) {
        match event {
            StreamEvent::Opened => {}
            StreamEvent::Full | StreamEvent::Drained => self.stalled = event == StreamEvent::Full,
            StreamEvent::Ended(error) => {
                self.error = error;
                self.ending = Some(match error {
                    None => Ending::Closed(Box::default()),
                    Some(ErrorKind::InvalidData | ErrorKind::UnexpectedEof) => {
                        self.drops.count(DropReason::Malformed);
                        Ending::Violation
                    }
                    Some(_) => Ending::Lost,
                });
            }
            StreamEvent::Closed => {
                self.ending.get_or_insert(Ending::Lost);
                (self.closing, self.command) = (Some(Closing::Finished), None);
            }
        }
    }

    /// Sends what is queued and hangs up. No dialect has a way to give the reason.
    pub fn close(&mut self, now: Time, _reason: &[u8]) {
        if self.phase == Phase::Unconfirmed || self.ending == Some(Ending::Lost) {
            self.abandon_queue();
        }
        (self.inbox, self.remind_at) = (Spool::default(), Time::NEVER);
        let deadline = now.plus_micros(self.settings.linger.saturating_mul(5));
        self.closing.get_or_insert(Closing::Flushing { deadline });
    }

    pub fn abandon_queue(&mut self) {
        self.outbox = Spool::default();
    }

    pub(in crate::link) fn overflow(&mut self) {
        self.inbox = Spool::default();
        self.handle_stream(StreamEvent::Ended(Some(ErrorKind::InvalidData)));
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.closing, Some(Closing::Finished))
    }

    pub(in crate::link) fn take_command(&mut self) -> Option<(Route, StreamCommand)> {
        Some((self.route, self.command.take()?))
    }

    fn can_send(&self) -> bool {
        !self.outbox.is_empty() && !self.stalled && self.phase != Phase::Unconfirmed && !self.is_finished()
    }

    pub(in crate::link) fn is_at_rest(&self) -> bool {
        self.closing.is_none() && !self.can_send() && self.command.is_none()
    }

    /// A stream's transport notices a player that has vanished, and clients have no way to.
    fn idle_at(&self) -> Time {
        let patience = match self.phase {
            _ if !self.settings.is_server => return Time::NEVER,
            Phase::Guest => self.settings.guest_timeout,
            Phase::Playing | Phase::Unconfirmed if self.protocol.datagrams => self.settings.idle_timeout,
            _ => return Time::NEVER,
        };
        self.last_heard.plus_micros(patience)
    }

    pub fn next_timer(&self) -> Time {
        match self.closing {
            Some(Closing::Flushing { deadline } | Closing::Told { deadline }) => deadline,
            Some(Closing::Finished) => Time::NEVER,
            None if self.ending == Some(Ending::Lost) => self.remind_at,
            None => {
                let repeat = self.repeated.as_ref().map_or(Time::NEVER, |repeated| repeated.due);
                repeat.min(self.idle_at()).min(self.remind_at)
            }
        }
    }

    pub fn handle_time(&mut self, now: Time) {
        if self.remind_at <= now {
            self.remind_at = Time::NEVER;
        }
        let spent =
            self.repeated.as_mut().filter(|repeated| repeated.copies_left == 0 && repeated.due <= now);
        let unanswered = spent.map(|spent| spent.due = Time::NEVER).is_some() && self.phase != Phase::Playing;
        if self.closing.is_some() {
            if self.next_timer() <= now {
                self.command =
                    matches!(self.closing, Some(Closing::Flushing { .. })).then_some(StreamCommand::Abort);
                self.closing = Some(Closing::Finished);
            }
        } else if unanswered || self.idle_at() <= now {
            (self.inbox, self.ending) = (Spool::default(), Some(Ending::Lost));
        }
    }

    /// Writes what is due, and returns `false` if `out` should be sent before the rest.
    pub(in crate::link) fn transmit(&mut self, now: Time, out: &mut [Frames]) -> bool {
        let (route, protocol) = (self.route, self.protocol.clone());
        let frames = route.frames(out);
        let mut write = |stats: &mut Stats, number, body: &[u8]| {
            frames.write(|out| {
                let start = out.len();
                protocol.framing.write(number, body, out);
                stats.packets_sent += 1;
                stats.bytes_sent += (out.len() - start) as u64;
                Some(route.path)
            });
            !(frames.is_full() || protocol.datagrams && body.len() >= MAX_SEGMENT)
        };
        if let Some(repeated) = self.repeated.as_mut().filter(|it| it.due <= now && it.copies_left > 0) {
            let awaits = repeated.awaited.is_some() || !self.settings.is_server;
            repeated.copies_left = if awaits && protocol.datagrams { repeated.copies_left - 1 } else { 0 };
            let patience = if protocol.datagrams { REPEAT_AFTER } else { self.settings.connect_timeout };
            repeated.due = now.plus_micros(patience);
            if !write(&mut self.stats, repeated.number, &repeated.body) {
                return false;
            }
        }
        while self.can_send() {
            if self.outbox.pop(|number, body| write(&mut self.stats, number, body)) == Some(false) {
                return false;
            }
        }
        if matches!(self.closing, Some(Closing::Flushing { .. })) && self.outbox.is_empty() {
            let told = Closing::Told { deadline: now.plus_micros(self.settings.linger) };
            self.closing = Some(if protocol.has_streams { told } else { Closing::Finished });
            self.command = Some(StreamCommand::Close);
        }
        true
    }
}
