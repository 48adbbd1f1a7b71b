//! The calls that a client reads, replays and holds.

use super::{SERVER, Session, SessionEvent, Waiting};
use crate::base::wire::{Malformed, Parsed, Reader};
use crate::link::{Fence, Lane, Link};
use crate::rpc::envelope::Envelope;
use crate::rpc::letter::Progress;
use crate::rpc::levels::Relation;
use crate::rpc::{Letter, Topic};
use crate::{DisconnectReason, DropReason, Time};

impl Session {
    #[inline]
    fn is_full(&self) -> bool {
        self.waiting_memory > self.attempt.limits.held_calls
    }

    /// Whether the server is known to have ended the level that the game is in.
    pub fn is_leaving_level(&mut self) -> bool {
        self.attempt.connection().is_some_and(|link| self.crossing.is_leaving(link.level))
    }

    /// The lanes to read. A full hold reads none, and flow control then makes the server wait.
    #[inline]
    pub(super) fn lanes(&self) -> u32 {
        match (self.held && self.is_full(), self.replayed) {
            (true, _) => 0,
            (false, true) => Lane::CONTROL.bit() | self.crossing.lanes(),
            (false, false) => Lane::CONTROL.bit() | Lane::DEFAULT.bit(),
        }
    }

    #[inline]
    pub(super) fn next_call(&mut self, now: Time, letter: &mut Letter) -> Parsed<Option<SessionEvent>> {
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
            if letter.opens_level()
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
                letter.relation = if letter.topic().is_none() && self.crossing.opens(link) {
                    Relation::Opens
                } else {
                    Relation::Current
                };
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
