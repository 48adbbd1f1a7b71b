//! A client's calls during one attempt: those it makes, and those it replays, holds and runs.

use std::collections::VecDeque;
use std::sync::Arc;

use super::envelope::Envelope;
use super::letter::Progress;
use super::levels::{Crossing, Relation};
use super::outbox::Outbox;
use super::requests::Requests;
use super::target::MAX_RELAY_LIST;
use super::types::PeerTypes;
use super::{
    Addressee, AnyRpc, GroupId, Letter, ObjectId, ReplyAddress, ReplyStatus, RequestId, Target, Topic,
    WriteReply, foreign,
};
use crate::base::wire::{Malformed, Parsed, Reader};
use crate::lifecycle::{Attempt, Customs, Milestone};
use crate::link::{Fence, Lane, Link, Payload};
use crate::{DisconnectReason, DropReason, Error, Limits, PlayerId, Result, Time};

/// The server, among the peers that requests go to.
const SERVER: PlayerId = PlayerId(0);
/// What a call made before acceptance is counted as, beyond its bytes.
const EARLY_BOOKKEEPING: usize = 64;

pub(crate) enum SessionEvent {
    /// The letter holds a call, or the outcome of a request.
    Letter,
    Replay(Option<GroupId>, Vec<Letter>),
    Milestone(Milestone),
}

enum Waiting {
    Letter(Letter),
    Replay(Option<GroupId>, Vec<Letter>),
}

pub(crate) struct Session {
    /// Counts the client's attempts, so that nothing meant for one reaches the next.
    pub number: u64,
    pub attempt: Attempt,
    pub held: bool,
    outbox: Outbox,
    early: Vec<(Lane, Time, Vec<u8>)>,
    early_memory: usize,
    requests: Requests,
    types: PeerTypes,
    /// A replay whose end has not arrived.
    replay: Option<(Option<GroupId>, Vec<Letter>)>,
    /// Live calls wait for the first replay.
    replayed: bool,
    /// How many events of objects have been read, not counting those of an unfinished replay.
    events: u64,
    crossing: Crossing,
    /// The objects of the replay that was last shown, which appear before anything else runs.
    appearing: VecDeque<Letter>,
    waiting: VecDeque<Waiting>,
    waiting_memory: usize,
    /// Reported once every open request has been failed.
    last_word: Option<Milestone>,
}

impl Session {
    pub fn new(number: u64, limits: Limits, dialect: Option<Arc<Customs>>) -> Self {
        let mut attempt = Attempt::new(limits);
        attempt.dialect = dialect;
        Self {
            number,
            held: false,
            outbox: Outbox::new(&attempt.limits, false),
            attempt,
            early: Vec::new(),
            early_memory: 0,
            // Ids stay distinct across attempts, for a game that keeps a table of them.
            requests: Requests::starting_after((number % (1 << 20)) << 35),
            types: PeerTypes::default(),
            replay: None,
            replayed: false,
            events: 0,
            crossing: Crossing::default(),
            appearing: VecDeque::new(),
            waiting: VecDeque::new(),
            waiting_memory: 0,
            last_word: None,
        }
    }

    pub fn set_limits(&mut self, limits: Limits) {
        self.outbox.set_limits(&limits, false);
        self.attempt.limits = limits;
    }

    /// Whether its last callback has been handed out.
    pub fn is_over(&self) -> bool {
        self.attempt.is_over() && self.last_word.is_none()
    }

    #[inline]
    pub fn backlog(&self) -> usize {
        self.early_memory + self.attempt.link().map_or(0, |link| link.backlog())
    }

    #[inline]
    pub fn call(&mut self, now: Time, on: Option<ObjectId>, call: &dyn AnyRpc) -> Result<()> {
        let lane = self.write_call(Envelope::Call(None), on, None, call)?;
        self.post(now, lane)
    }

    #[inline]
    fn write_call(
        &mut self,
        envelope: Envelope,
        on: Option<ObjectId>,
        relay: Option<&Target<'_>>,
        call: &dyn AnyRpc,
    ) -> Result<Lane> {
        let lane = self.outbox.write_call(envelope, on.map(|id| Addressee::new(id, 0)), relay, call)?;
        if let Some(customs) = &self.attempt.dialect {
            self.outbox.check_carried(&customs.protocol, envelope, call.info())?;
        }
        Ok(lane)
    }

    pub fn send_as_guest(&mut self, now: Time, call: &dyn AnyRpc) -> Result<()> {
        let customs =
            self.attempt.dialect.as_ref().ok_or(Error::Dialect("only a dialect's client is ever a guest"))?;
        let (number, body) = customs.protocol.encode(call)?;
        self.check_room(body.len())?;
        self.attempt.say(now, number, body.into());
        Ok(())
    }

    pub fn relay(
        &mut self,
        now: Time,
        on: Option<ObjectId>,
        target: Target<'_>,
        call: &dyn AnyRpc,
    ) -> Result<()> {
        target.check(on.is_some())?;
        if target.named().len() > MAX_RELAY_LIST {
            return Err(Error::TooMany { what: "players in a relay: use a group", limit: MAX_RELAY_LIST });
        }
        let lane = self.write_call(Envelope::Relay, on, Some(&target), call)?;
        if target.is_buffered() {
            call.info().check_bufferable()?;
        }
        self.post(now, lane)
    }

    pub fn request(&mut self, now: Time, on: Option<ObjectId>, call: &dyn AnyRpc) -> Result<RequestId> {
        let id = self.requests.next_id(SERVER, &self.attempt.limits)?;
        let lane = self.write_call(Envelope::Request(id), on, None, call)?;
        self.post(now, lane)?;
        Ok(self.requests.open(SERVER, call.info(), now + self.attempt.limits.request_timeout))
    }

    pub fn reply(
        &mut self,
        now: Time,
        to: ReplyAddress,
        status: ReplyStatus,
        value: WriteReply<'_>,
    ) -> Result<()> {
        if to.peer != self.number || !self.attempt.is_connected() {
            return Ok(());
        }
        self.outbox.write_reply(to.id, status, value)?;
        self.post(now, to.lane)
    }

    /// Queues the outbox's message.
    #[inline]
    fn post(&mut self, now: Time, lane: Lane) -> Result<()> {
        self.check_room(if lane == Lane::UNRELIABLE { 0 } else { self.outbox.message.len() })?;
        let connected = self.attempt.is_connected();
        if let Some(link) = self.attempt.link_mut().filter(|_| connected) {
            hand_over(link, &mut self.outbox, lane, now);
        } else if lane != Lane::UNRELIABLE {
            self.early_memory += self.outbox.message.len() + EARLY_BOOKKEEPING;
            self.early.push((lane, now, self.outbox.message.clone()));
        }
        self.outbox.shrink();
        Ok(())
    }

    #[inline]
    fn check_room(&self, bytes: usize) -> Result<()> {
        if !self.attempt.is_alive() {
            Err(Error::NotConnected)
        } else if bytes > 0 && self.backlog() + bytes > self.attempt.limits.send_queue {
            Err(Error::QueueFull)
        } else {
            Ok(())
        }
    }

    fn send_early_calls(&mut self, now: Time) {
        self.requests.postpone_all(now + self.attempt.limits.request_timeout);
        let Some(link) = self.attempt.link_mut() else { return };
        self.early_memory = 0;
        for (lane, sent_at, message) in std::mem::take(&mut self.early) {
            self.outbox.message = message;
            hand_over(link, &mut self.outbox, lane, sent_at);
        }
    }

    /// Requests time out only while their replies could run.
    #[inline]
    fn is_running(&self) -> bool {
        self.attempt.is_connected() && !self.held
    }

    /// When [`Self::next_event`] next has something.
    pub fn next_event_at(&self) -> Time {
        let running = self.is_running();
        let readable = self.attempt.link().is_some_and(|link| link.readable() & self.lanes() != 0);
        if self.last_word.is_some()
            || (running && !(self.waiting.is_empty() && self.appearing.is_empty()))
            || (self.attempt.is_connected() && readable)
        {
            return Time::ZERO;
        }
        self.attempt.next_event().min(if running { self.requests.next_deadline() } else { Time::NEVER })
    }

    #[inline]
    pub fn next_event(&mut self, now: Time, letter: &mut Letter) -> Option<SessionEvent> {
        if self.attempt.is_connected() {
            if let Some(news) = self.attempt.take_news() {
                return Some(SessionEvent::Milestone(news));
            }
            match self.next_call(now, letter) {
                Ok(None) => {}
                Ok(event) => return event,
                Err(Malformed) => self.attempt.close(now, DisconnectReason::ProtocolViolation),
            }
        }
        match self.attempt.poll(now) {
            Some(connected @ Milestone::Connected { .. }) => {
                self.send_early_calls(now);
                return Some(SessionEvent::Milestone(connected));
            }
            Some(step @ (Milestone::Remark(_) | Milestone::Redirected { was_connected: false, .. })) => {
                return Some(SessionEvent::Milestone(step));
            }
            Some(ending) => {
                (self.waiting, self.appearing, self.replay, self.early) = Default::default();
                (self.early_memory, self.last_word) = (0, Some(ending));
            }
            None => {}
        }
        let outcome = match self.last_word {
            Some(_) => self.requests.pop_disconnected(SERVER),
            None => self.requests.pop_expired(if self.is_running() { now } else { Time::ZERO }),
        };
        let Some(outcome) = outcome else { return self.last_word.take().map(SessionEvent::Milestone) };
        letter.set_outcome(now, outcome);
        Some(SessionEvent::Letter)
    }

    /// Takes back the last milestone, to be reported after what the floor above has yet to say.
    pub fn postpone(&mut self, ending: Milestone) {
        self.last_word = Some(ending);
    }

    #[inline]
    fn is_full(&self) -> bool {
        self.waiting_memory > self.attempt.limits.held_calls
    }

    /// The lanes to read. A full hold reads none, and flow control then makes the server wait.
    #[inline]
    fn lanes(&self) -> u32 {
        match (self.held && self.is_full(), self.replayed) {
            (true, _) => 0,
            (false, true) => Lane::CONTROL.bit() | self.crossing.lanes(),
            (false, false) => Lane::CONTROL.bit() | Lane::DEFAULT.bit(),
        }
    }

    #[inline]
    fn next_call(&mut self, now: Time, letter: &mut Letter) -> Parsed<Option<SessionEvent>> {
        loop {
            let appearing = self.appearing.pop_front_if(|_| !self.held).map(Waiting::Letter);
            match appearing.or_else(|| self.waiting.pop_front_if(|_| !self.held)) {
                Some(Waiting::Replay(group, mut letters)) => {
                    self.appearing.extend(letters.extract_if(.., |letter| letter.topic().is_some()));
                    self.waiting_memory -=
                        letters.iter().map(Letter::memory).sum::<usize>() + size_of::<Waiting>();
                    return Ok(Some(SessionEvent::Replay(group, letters)));
                }
                Some(Waiting::Letter(stored)) => {
                    self.waiting_memory -= stored.memory();
                    *letter = stored;
                }
                None if !self.read(now, letter)? => return Ok(None),
                // A replay is shown whole, so one that does not fit cannot be waited out.
                None if self.replay.is_some() && self.is_full() => {
                    self.attempt.close(now, DisconnectReason::TooSlow);
                    return Ok(None);
                }
                None if self.set_aside(letter)? => continue,
                None => {}
            }
            if letter.relation == Relation::Opens
                && let Some(link) = self.attempt.connection()
            {
                link.level = link.level.next();
            }
            if let Envelope::Reply(id, status) = letter.envelope {
                let Some(outcome) = self.requests.answer(SERVER, id, status) else { continue };
                letter.set_outcome(now, outcome);
            }
            return Ok(Some(SessionEvent::Letter));
        }
    }

    #[inline]
    fn read(&mut self, now: Time, letter: &mut Letter) -> Parsed<bool> {
        let lanes = self.lanes();
        let link = match self.attempt.link_mut() {
            Some(Link::Native(link)) => link,
            Some(Link::Foreign(link)) => {
                return Ok(lanes != 0 && letter.read_foreign(now, link, &mut self.types));
            }
            None => return Ok(false),
        };
        if lanes != 0 && self.crossing.pass_fence(link) {
            return self.read(now, letter);
        }
        let progress = Progress { events: self.events, level: self.crossing.level };
        let mut read = |lanes| Ok(lanes != 0 && letter.read(link, &mut self.types, lanes, progress)?);
        // Snapshots are read last, or they would overtake the objects that have come with them.
        if (self.events > 0 && read(lanes & !Lane::UNRELIABLE.bit())?) || read(lanes)? {
            if self.replay.is_none() && letter.topic().is_some_and(Topic::is_event) {
                self.events += 1;
                link.recheck();
            }
            // On this lane the order says which level a message is from.
            if letter.lane == Lane::DEFAULT {
                letter.relation = if self.crossing.opens(link) { Relation::Opens } else { Relation::Current };
            }
            return Ok(true);
        }
        // Passing calls that had overtaken moves a lane on with nothing to show for it.
        if lanes != 0 && self.crossing.pass_fence(link) {
            return self.read(now, letter);
        }
        link.discard_unreliable(DropReason::NotReady)?;
        Ok(false)
    }

    /// Takes a letter that is not to run now, and returns whether it did.
    #[inline]
    fn set_aside(&mut self, letter: &Letter) -> Parsed<bool> {
        let replay = self.replay.as_mut().filter(|_| letter.lane == Lane::DEFAULT);
        match (letter.envelope, replay) {
            (Envelope::Call(_) | Envelope::Request(_) | Envelope::Reply(..) | Envelope::Objects(_), None)
                if !self.held =>
            {
                return Ok(false);
            }
            (Envelope::Call(_) | Envelope::Objects(_), None) if letter.lane == Lane::UNRELIABLE => {
                self.attempt.link_mut().ok_or(Malformed)?.drops_mut().count(DropReason::NotReady);
            }
            (Envelope::Call(_) | Envelope::Request(_) | Envelope::Reply(..) | Envelope::Objects(_), None) => {
                self.waiting_memory += letter.memory();
                self.waiting.push_back(Waiting::Letter(letter.stored()));
            }
            (Envelope::Call(_) | Envelope::Objects(Topic::Appear), Some((_, letters))) => {
                self.waiting_memory += letter.memory();
                letters.push(letter.stored());
            }
            (Envelope::ReplayBegin(group), None) if letter.lane == Lane::DEFAULT => {
                self.replay = Some((group, Vec::new()))
            }
            (Envelope::Level, None) if self.replayed => {
                self.crossing.begin(Fence::read(&mut Reader(&letter.bytes))?)
            }
            (Envelope::ReplayEnd, Some((group, letters))) => {
                self.events += letters.iter().filter(|letter| letter.topic().is_some()).count() as u64;
                self.attempt.connection().ok_or(Malformed)?.recheck();
                self.waiting.push_back(Waiting::Replay(*group, std::mem::take(letters)));
                self.waiting_memory += size_of::<Waiting>();
                (self.replay, self.replayed) = (None, true);
            }
            _ => return Err(Malformed),
        }
        Ok(true)
    }

    /// Runs a call once the objects of its replay have appeared. It is given back if they have.
    pub fn run_after_objects(&mut self, letter: Letter) -> Option<Letter> {
        if self.appearing.front().is_none_or(|next| next.topic().is_none()) {
            return Some(letter);
        }
        self.waiting_memory += letter.memory();
        self.appearing.push_back(letter);
        None
    }

    /// Puts what the game left of a replay ahead of everything but its objects.
    pub fn run_first(&mut self, letters: impl DoubleEndedIterator<Item = Letter>) {
        for letter in letters.rev() {
            self.waiting_memory += letter.memory();
            self.waiting.push_front(Waiting::Letter(letter));
        }
    }
}

/// Queues the outbox's message, after any declaration that it needs.
#[inline]
fn hand_over(link: &mut Link, outbox: &mut Outbox, lane: Lane, sent_at: Time) {
    match link {
        Link::Native(link) => {
            if let Some(declarations) = outbox.new_declarations() {
                link.send(Lane::CONTROL, sent_at, Payload::Copied(declarations));
            }
            link.send(lane, sent_at, Payload::Copied(&outbox.message));
        }
        Link::Foreign(link) => foreign::forward(link, &outbox.types.infos, &outbox.message),
    }
}
