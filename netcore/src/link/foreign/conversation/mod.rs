//! One foreign peer: what it has sent and is to be sent, and how its connection ends.

mod login;
mod ringing;

use std::io::ErrorKind;
use std::sync::Arc;

use self::login::{Phase, Repeated};
use self::ringing::Ringing;
use super::Protocol;
use super::spool::Spool;
use crate::link::{Ending, Route, Settings};
use crate::transport::{Frames, StreamCommand, StreamEvent};
use crate::{DropReason, Drops, Stats, Time};

/// With this much unread, a stream is paused and datagrams are dropped.
const MAX_UNREAD: usize = 64 << 10;

#[derive(Clone, Copy)]
enum Closing {
    /// What is queued has until then to leave.
    Flushing(Time),
    /// The transport has the rest, and has until then to report that the stream is gone.
    Told(Time),
    Finished,
}

pub(crate) struct Conversation {
    protocol: Arc<Protocol>,
    settings: Arc<Settings>,
    route: Route,
    phase: Phase,
    inbox: Spool,
    outbox: Spool,
    /// What follows the answer, until that is confirmed.
    withheld: Spool,
    repeated: Option<Repeated>,
    /// A client's, until it has reached its server.
    ringing: Option<Box<Ringing>>,
    ending: Option<Ending>,
    closing: Option<Closing>,
    command: Option<StreamCommand>,
    paused: bool,
    stalled: bool,
    /// A simulated stream begins and ends with an empty frame. This says that its first is due.
    owes_opening: bool,
    last_heard: Time,
    /// A client that has only stopped sending may be waiting for an answer from another thread.
    listens_until: Option<Time>,
    stats: Stats,
    /// When its owner wants to look at it again.
    pub remind_at: Time,
    /// Why a client could reach none of its server's addresses.
    pub unreachable: Option<ErrorKind>,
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
            owes_opening: settings.is_server && protocol.simulates_streams,
            protocol,
            settings,
            route,
            phase: Phase::Guest,
            inbox: Spool::default(),
            outbox,
            withheld: Spool::default(),
            repeated: None,
            ringing: None,
            ending: None,
            closing: None,
            command: None,
            paused: false,
            stalled: false,
            last_heard: now,
            listens_until: None,
            stats: Stats::default(),
            remind_at: Time::NEVER,
            unreachable: None,
            drops: Drops::default(),
        }
    }

    pub fn route(&self) -> Route {
        self.route
    }

    pub fn protocol(&self) -> &Protocol {
        &self.protocol
    }

    /// What arrived before the end is read first, and a login is answered if the peer can still hear.
    pub fn ending(&self) -> Option<&Ending> {
        let awaits_answer = |ending: &Ending| self.is_deciding() && *ending != Ending::Lost;
        self.ending
            .as_ref()
            .filter(|ending| self.inbox.is_empty() && !awaits_answer(ending) && self.listens_until.is_none())
    }

    pub fn is_readable(&self) -> bool {
        !self.inbox.is_empty()
    }

    pub fn backlog(&self) -> usize {
        self.outbox.len() + self.withheld.len()
    }

    pub fn queue_memory(&self) -> usize {
        self.outbox.memory() + self.withheld.memory()
    }

    pub(in crate::link) fn inbound_memory(&self) -> usize {
        self.inbox.memory()
    }

    pub fn stats(&self) -> Stats {
        Stats { backlog: self.backlog(), drops: self.drops.clone(), ..self.stats }
    }

    pub fn read<T>(&mut self, take: impl FnOnce(i32, &[u8]) -> T) -> Option<T> {
        let taken = self.inbox.pop(take);
        self.set_paused(self.paused && self.inbox.len() >= MAX_UNREAD / 2);
        taken
    }

    /// Queues a message that the framing can carry.
    pub fn send(&mut self, number: i32, body: &[u8]) {
        if self.closing.is_none() && !self.repeats_login(number, body) {
            let spool = if self.phase == Phase::Unconfirmed { &mut self.withheld } else { &mut self.outbox };
            spool.push(number, body);
        }
    }

    pub(in crate::link) fn handle_frame(&mut self, now: Time, frame: &[u8]) {
        if frame.is_empty() && self.protocol.simulates_streams {
            return self.handle_stream(StreamEvent::Ended(None));
        }
        let cut = self.protocol.framing.read(frame).ok().flatten();
        let Some((number, body)) = cut.and_then(|cut| Some((cut.number, frame.get(cut.body)?))) else {
            return self.drops.count(DropReason::Malformed);
        };
        if self.closing.is_some() || self.ending.is_some() {
            return;
        }
        self.last_heard = now;
        self.stats.packets_received += 1;
        self.stats.bytes_received += frame.len() as u64;
        if self.takes_for_login(number, body) {
            return;
        }
        if self.protocol.datagrams && self.inbox.len() >= MAX_UNREAD {
            return self.drops.count(DropReason::Congested);
        }
        self.inbox.push(number, body);
        self.set_paused(self.paused || !self.protocol.datagrams && self.inbox.len() >= MAX_UNREAD);
    }

    fn set_paused(&mut self, paused: bool) {
        if std::mem::replace(&mut self.paused, paused) != paused {
            self.command = Some(if paused { StreamCommand::Pause } else { StreamCommand::Resume });
        }
    }

    pub(in crate::link) fn handle_stream(&mut self, event: StreamEvent) {
        let ending = match event {
            StreamEvent::Opened | StreamEvent::Drained => return self.stalled = false,
            StreamEvent::Full => return self.stalled = true,
            StreamEvent::Ended(None) => {
                let has_asked = self.settings.is_server && self.stats.packets_received > 0;
                self.listens_until =
                    has_asked.then_some(self.last_heard.plus_micros(self.settings.linger / 2));
                Ending::Closed(Box::default())
            }
            StreamEvent::Ended(Some(ErrorKind::InvalidData | ErrorKind::UnexpectedEof)) => {
                self.drops.count(DropReason::Malformed);
                Ending::Violation
            }
            StreamEvent::Ended(Some(_)) => Ending::Lost,
            StreamEvent::Closed => {
                (self.closing, self.command, self.listens_until) = (Some(Closing::Finished), None, None);
                Ending::Lost
            }
        };
        self.ending.get_or_insert(ending);
    }

    /// Sends what is queued and hangs up. No dialect has a way to give the reason.
    pub fn close(&mut self, now: Time, _reason: &[u8]) {
        if self.closing.is_some() {
            return;
        }
        if self.ending == Some(Ending::Lost) {
            self.abandon_queue();
        }
        (self.inbox, self.withheld, self.repeated) = Default::default();
        // A peer that is kept from writing may never get round to reading.
        self.set_paused(false);
        self.closing = Some(Closing::Flushing(now.plus_micros(self.settings.linger.saturating_mul(5))));
        if self.ringing.take().is_some() {
            self.give_up();
        }
    }

    fn give_up(&mut self) {
        (self.closing, self.command) = (Some(Closing::Finished), Some(StreamCommand::Abort));
    }

    pub fn abandon_queue(&mut self) {
        (self.outbox, self.withheld) = Default::default();
    }

    pub(in crate::link) fn overflow(&mut self) {
        self.end(Ending::Violation);
    }

    fn end(&mut self, ending: Ending) {
        (self.inbox, self.repeated, self.ending) = (Spool::default(), None, Some(ending));
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.closing, Some(Closing::Finished))
    }

    pub(in crate::link) fn take_command(&mut self) -> Option<(Route, StreamCommand)> {
        Some((self.route, self.command.take()?))
    }

    fn can_send(&self) -> bool {
        !self.outbox.is_empty() && !self.stalled
    }

    pub(in crate::link) fn is_at_rest(&self) -> bool {
        self.closing.is_none() && !self.can_send() && self.command.is_none() && !self.owes_opening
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
        let for_owner = self.listens_until.unwrap_or(Time::NEVER).min(self.remind_at);
        match self.closing {
            Some(Closing::Flushing(deadline) | Closing::Told(deadline)) => deadline,
            Some(Closing::Finished) => Time::NEVER,
            None if self.ending == Some(Ending::Lost) => for_owner,
            None => self.repeat_at().min(self.ring_at()).min(self.idle_at()).min(for_owner),
        }
    }

    pub fn handle_time(&mut self, now: Time) {
        let is_due = self.next_timer() <= now;
        self.listens_until.take_if(|until| *until <= now);
        if self.remind_at <= now {
            self.remind_at = Time::NEVER;
        }
        match self.closing {
            Some(Closing::Flushing(_)) if is_due => self.give_up(),
            Some(Closing::Told(_)) if is_due => self.closing = Some(Closing::Finished),
            None if self.idle_at() <= now || self.goes_unanswered(now) || self.rings_out(now) => {
                self.end(Ending::Lost)
            }
            _ => {}
        }
    }

    /// Writes what is due, and returns `false` if `out` filled up first.
    pub(in crate::link) fn transmit(&mut self, now: Time, out: &mut [Frames]) -> bool {
        if matches!(self.closing, Some(Closing::Told(_) | Closing::Finished)) {
            return true;
        }
        self.ring(now, out);
        self.queue_copy(now);
        let (frames, path) = (self.route.frames(out), self.route.path);
        if std::mem::take(&mut self.owes_opening) {
            frames.push(path, &[]);
        }
        let mut write = |number, body: &[u8]| {
            frames.write(|out| {
                let start = out.len();
                self.protocol.framing.write(number, body, out);
                self.stats.packets_sent += 1;
                self.stats.bytes_sent += (out.len() - start) as u64;
                Some(path)
            });
            !frames.is_full()
        };
        while !self.stalled
            && let Some(has_room) = self.outbox.pop(&mut write)
        {
            if !has_room {
                return false;
            }
        }
        if self.closing.is_some() && self.outbox.is_empty() {
            self.hang_up(now, frames);
        }
        true
    }

    fn hang_up(&mut self, now: Time, frames: &mut Frames) {
        self.closing = Some(Closing::Finished);
        if self.protocol.simulates_streams {
            // To answer the peer's empty frame with another would open a new stream.
            if !matches!(self.ending, Some(Ending::Closed(_))) {
                frames.push(self.route.path, &[]);
            }
        } else if !self.protocol.datagrams {
            self.closing = Some(Closing::Told(now.plus_micros(self.settings.linger)));
            self.command = Some(StreamCommand::Close);
        }
    }
}
