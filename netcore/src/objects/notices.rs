//! Events that wait for their handlers. Each becomes a letter, and is routed as a call is.

use std::collections::VecDeque;
use std::sync::Arc;

use super::fields::{ALL_FIELDS, Record};
use super::state::State;
use super::statement::Ownership;
use super::{Change, ObjectRole};
use crate::base::wire::{Malformed, Parsed, Reader, put_varint};
use crate::rpc::{Letter, PeerType, shrink_scratch};
use crate::{ObjectId, PlayerId, Time};

/// A queue that has been longer than this gives its memory back.
const KEPT: usize = 4096;

pub(super) struct Notice {
    pub id: ObjectId,
    pub change: Change,
    pub role: ObjectRole,
    pub ownership: Ownership,
}

impl Notice {
    fn write(&self, out: &mut Vec<u8>) {
        let (change, previous) = match self.change {
            Change::Appeared => (0, None),
            Change::Updated => (1, None),
            Change::OwnerChanged { previous } => (2, previous),
            Change::Hidden => (3, None),
            Change::Destroyed => (4, None),
        };
        out.extend_from_slice(&[change, self.role as u8]);
        put_varint(out, previous.map_or(0, PlayerId::get));
        self.ownership.write(out);
    }

    #[inline]
    pub fn read(letter: &Letter) -> Parsed<(Self, Record<'_>)> {
        Self::read_from(letter, &mut Reader(&letter.bytes))
    }

    /// The notice, and the state before it if that came with it.
    pub fn read_earlier(letter: &Letter) -> Parsed<(Self, Option<State>)> {
        let mut reader = Reader(&letter.bytes);
        let (notice, _) = Self::read_from(letter, &mut reader)?;
        let at = reader.u64().map(Time);
        Ok((notice, at.and_then(|at| Ok(State::new(at, Record::read(&mut reader)?))).ok()))
    }

    #[inline]
    fn read_from<'a>(letter: &Letter, reader: &mut Reader<'a>) -> Parsed<(Self, Record<'a>)> {
        use Change::*;
        let [change, role] = reader.array()?.map(usize::from);
        let previous = Some(PlayerId(reader.varint()?)).filter(|player| player.0 != 0);
        let notice = Self {
            id: letter.object.ok_or(Malformed)?.id,
            change: [Appeared, Updated, OwnerChanged { previous }, Hidden, Destroyed][change],
            role: [ObjectRole::Authority, ObjectRole::Owner, ObjectRole::Proxy][role],
            ownership: Ownership::read(reader)?,
        };
        Ok((notice, Record::read(reader)?))
    }
}

struct Queued {
    declared: Arc<PeerType>,
    id: ObjectId,
    at: Time,
    cause: Option<PlayerId>,
    end: usize,
}

#[derive(Default)]
pub(super) struct Notices {
    queue: VecDeque<Queued>,
    bytes: Vec<u8>,
    /// Where the first in the queue starts, and how much has been cut off before `bytes`.
    start: usize,
    cut: usize,
    /// What goes with the next notice.
    earlier: Vec<u8>,
}

impl Notices {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    /// Keeps a state that is about to change with the next notice, in case the game cannot read the new one.
    #[inline]
    pub fn keep_earlier(&mut self, state: &State) {
        self.earlier.clear();
        self.earlier.extend_from_slice(&state.at.0.to_le_bytes());
        state.record().write(ALL_FIELDS, &mut self.earlier);
    }

    #[inline]
    pub fn forget_earlier(&mut self) {
        self.earlier.clear();
    }

    /// `cause` is the player whose message has brought it about.
    pub fn push(&mut self, declared: &Arc<PeerType>, notice: Notice, state: &State, cause: Option<PlayerId>) {
        notice.write(&mut self.bytes);
        state.record().write(ALL_FIELDS, &mut self.bytes);
        self.bytes.append(&mut self.earlier);
        let (declared, end) = (declared.clone(), self.cut + self.bytes.len());
        self.queue.push_back(Queued { declared, id: notice.id, at: state.at, cause, end });
    }

    /// Makes `letter` the next one, and returns its cause.
    #[inline]
    pub fn pop(&mut self, letter: &mut Letter) -> Option<Option<PlayerId>> {
        let Queued { declared, id, at, cause, end } = self.queue.pop_front()?;
        letter.set_notice(declared, id, at, &self.bytes[self.start - self.cut..end - self.cut]);
        self.start = end;
        if 2 * (end - self.cut) >= self.bytes.len() {
            self.bytes.drain(..end - std::mem::replace(&mut self.cut, end));
        }
        if self.queue.is_empty() {
            shrink_scratch(&mut self.bytes);
            self.queue.shrink_to(KEPT);
        }
        Some(cause)
    }
}
