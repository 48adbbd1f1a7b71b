//! A client's calls during one attempt.

mod receive;
mod send;

use std::collections::VecDeque;
use std::sync::Arc;

use super::levels::Crossing;
use super::outbox::Outbox;
use super::requests::Requests;
use super::types::PeerTypes;
use super::{GroupId, Letter};
use crate::base::wire::Malformed;
use crate::lifecycle::{Attempt, Customs, Milestone};
use crate::link::Lane;
use crate::{DisconnectReason, Limits, PlayerId, Time};

/// The server, among the peers that requests go to.
const SERVER: PlayerId = PlayerId(0);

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
}
