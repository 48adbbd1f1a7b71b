//! The objects that a client sees, during one connection.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::fields::{ALL_FIELDS, Record};
use super::ledger::Ledger;
use super::notices::{Notice, Notices};
use super::state::{Schedule, State};
use super::statement::{Ownership, Statement, aged};
use super::sync::{Draft, Exchange, Incoming, Picks};
use super::{Change, Object, ObjectRole};
use crate::base::wire::{Malformed, Parsed, Reader};
use crate::link::{Connection, Payload};
use crate::rpc::{Letter, PeerType, Standing, Topic};
use crate::{Error, Limits, ObjectId, PlayerId, Result, Time};

struct Replica {
    id: ObjectId,
    declared: Arc<PeerType>,
    state: State,
    ownership: Ownership,
    /// The events by which it appeared, and by which it was last stated.
    born: u64,
    tag: u64,
    /// The first snapshot that is newer than `state`.
    floor: u64,
    /// The game could not read its state, and so does not have it in view.
    is_withheld: bool,
}

pub(crate) struct Replicas {
    me: PlayerId,
    by_number: Vec<Option<Replica>>,
    /// The server chooses ids, so this map has the standard library's hardened hash.
    by_id: HashMap<ObjectId, u32>,
    unreadable: BTreeSet<u64>,
    /// The objects whose last state was set in a level that had ended, and whether the game has left it since.
    set_too_late: BTreeSet<u32>,
    has_crossed: bool,
    ledger: Ledger,
    notices: Notices,
    exchange: Exchange,
    schedule: Schedule,
    draft: Draft,
    picks: Picks,
    fields: Vec<u8>,
    merged: Vec<u8>,
}

impl Replicas {
    pub fn new(me: PlayerId, limits: &Limits) -> Self {
        Self {
            me,
            by_number: Vec::new(),
            by_id: HashMap::new(),
            unreadable: BTreeSet::new(),
            set_too_late: BTreeSet::new(),
            has_crossed: false,
            ledger: Ledger::new(limits, false),
            notices: Notices::default(),
            exchange: Exchange::new(false),
            schedule: Schedule::default(),
            draft: Draft::default(),
            picks: Picks::default(),
            fields: Vec::new(),
            merged: Vec::new(),
        }
    }

    fn get(&self, id: ObjectId) -> Option<&Replica> {
        self.by_number[*self.by_id.get(&id)? as usize].as_ref()
    }

    pub fn exists(&self, id: ObjectId) -> bool {
        self.by_id.contains_key(&id)
    }

    pub fn owner(&self, id: ObjectId) -> Option<PlayerId> {
        self.get(id)?.ownership.owner
    }

    pub fn state<T: Object>(&self, id: ObjectId) -> Option<T> {
        let replica = self.get(id).filter(|replica| replica.declared.agrees_with(&T::INFO.identity))?;
        replica.state.record().decode(self.ledger.max_depth).ok()
    }

    pub fn of_type(&self, type_id: u64) -> Vec<ObjectId> {
        let replicas = self.by_number.iter().flatten();
        replicas.filter(|replica| replica.declared.id == type_id).map(|replica| replica.id).collect()
    }

    /// Finds the object of a call, unless the call was for an earlier appearance.
    #[inline]
    pub fn resolve(&self, letter: &mut Letter) {
        let Some(addressee) = &mut letter.object else { return };
        let is_meant = |replica: &&Replica| {
            !replica.is_withheld && (addressee.after == 0 || replica.born <= addressee.after)
        };
        if let Some(replica) = self.get(addressee.id).filter(is_meant) {
            (addressee.type_id, addressee.standing) = (replica.declared.id, Standing::Free);
        }
    }

    /// Returns whether the game has yet to be told that it cannot read this type.
    pub fn is_first_complaint(&mut self, type_id: u64) -> bool {
        self.unreadable.insert(type_id)
    }

    /// A stale state is dropped here, as it would be sent again in the next level.
    pub fn set_state<T: Object>(
        &mut self,
        now: Time,
        link: &Connection,
        id: ObjectId,
        state: &T,
        is_stale: bool,
    ) -> Result<()> {
        let number = *self.by_id.get(&id).ok_or(Error::NoSuchObject)?;
        let replica = self.by_number[number as usize].as_mut();
        let replica =
            replica.filter(|it| it.declared.agrees_with(&T::INFO.identity)).ok_or(Error::NoSuchObject)?;
        if replica.ownership.writer() != Some(self.me) {
            return Err(Error::NotGranted);
        }
        if is_stale {
            self.set_too_late.insert(number);
            self.has_crossed = false;
            return Ok(());
        }
        // The server's build says which fields there are.
        let record =
            replica.state.record().overlaid(Record::encode(state, &mut self.fields)?, &mut self.merged);
        self.ledger.check_sendable(T::INFO.identity.name, record.bytes.len())?;
        self.ledger.enter(Some(replica.state.len()), record.bytes.len())?;
        self.set_too_late.remove(&number);
        let changed = replica.state.replace(Time(now.0.saturating_add_signed(link.clock_offset())), record);
        if changed != 0 {
            self.schedule.note(now, number, &mut replica.state, changed, T::INFO);
        }
        Ok(())
    }

    /// The game is about to run the call that starts a level.
    pub fn open_level(&mut self) {
        self.has_crossed = true;
    }

    #[inline]
    pub fn has_notices(&self) -> bool {
        !self.notices.is_empty() || (!self.set_too_late.is_empty() && self.has_crossed)
    }

    /// Makes `letter` the next event for the game.
    #[inline]
    pub fn pop_notice(&mut self, letter: &mut Letter) {
        // One at a time, since any handler may set a newer state.
        if self.notices.is_empty()
            && let Some(number) = self.set_too_late.pop_first()
        {
            self.notify(number as usize, Change::Updated);
        }
        self.notices.pop(letter);
    }

    /// The state in this notice has not decoded, as when a newer server's enum has another variant. The
    /// object goes from the game's view with the state before, until one comes that does decode.
    pub fn withhold(&mut self, letter: &Letter) {
        let Ok((notice, earlier)) = Notice::read_earlier(letter) else { return };
        let replica = self.by_id.get(&notice.id).and_then(|&number| self.by_number[number as usize].as_mut());
        replica.into_iter().for_each(|replica| replica.is_withheld = true);
        if let Some(earlier) = earlier.filter(|_| notice.change != Change::Appeared) {
            let change = if notice.change.is_gone() { notice.change } else { Change::Hidden };
            self.notices.push(&letter.declared, Notice { change, ..notice }, &earlier, None);
        }
    }

    fn notify(&mut self, number: usize, change: Change) {
        let Some(Replica { id, declared, state, ownership, is_withheld, .. }) = &mut self.by_number[number]
        else {
            return;
        };
        let change = match std::mem::take(is_withheld) {
            false => change,
            true if change.is_gone() => return self.notices.forget_earlier(),
            true => Change::Appeared,
        };
        let role = if ownership.owner == Some(self.me) { ObjectRole::Owner } else { ObjectRole::Proxy };
        self.notices.push(declared, Notice { id: *id, change, role, ownership: *ownership }, state, None);
    }

    /// The connection has ended, so everything goes out of view.
    pub fn hide_all(&mut self) {
        let mut numbers: Vec<_> = self.by_id.iter().map(|(&id, &number)| (id, number as usize)).collect();
        numbers.sort_unstable();
        numbers.into_iter().for_each(|(_, number)| self.remove(number, Change::Hidden));
    }

    fn remove(&mut self, number: usize, change: Change) {
        self.notify(number, change);
        if let Some(replica) = self.by_number[number].take() {
            self.by_id.remove(&replica.id);
            self.set_too_late.remove(&(number as u32));
            self.ledger.remove(replica.state.len());
            self.exchange.sender.close(number as u32);
        }
    }

    pub fn handle(&mut self, now: Time, topic: Topic, letter: &Letter) -> Parsed<()> {
        if !matches!(topic, Topic::Appear | Topic::Restate | Topic::Hide | Topic::Destroy) {
            return self.handle_sync(now, Incoming::read(topic, letter)?);
        }
        let (mut reader, event) = (Reader(&letter.bytes), self.exchange.receiver.note_event(now));
        let number = reader.bounded(self.by_number.len().min(self.ledger.most_objects()))?;
        self.by_number.resize_with(self.by_number.len().max(number + 1), || None);
        let known = self.by_number[number].as_ref().map(|it| (it.id, it.born, it.ownership, it.state.len()));
        match (topic, known) {
            (Topic::Appear, None) => {
                let id = ObjectId(reader.varint()?);
                if self.exists(id) {
                    return Err(Malformed);
                }
                self.take_statement(number, (id, event, None), letter.declared.clone(), letter, reader)?;
                self.by_id.insert(id, number as u32);
                self.notify(number, Change::Appeared);
            }
            (Topic::Restate, Some((id, born, before, size))) => {
                let declared = self.by_number[number].as_ref().ok_or(Malformed)?.declared.clone();
                match self.take_statement(number, (id, born, Some(size)), declared, letter, reader)? {
                    (after, _) if after != before => {
                        self.notify(number, Change::OwnerChanged { previous: before.owner })
                    }
                    (_, true) => self.notify(number, Change::Updated),
                    (_, false) => self.notices.forget_earlier(),
                }
            }
            (Topic::Hide, Some(_)) => self.remove(number, Change::Hidden),
            (Topic::Destroy, Some(_)) => {
                let at = aged(letter.sent_at, reader.varint()?);
                self.apply(number, at, Record::read(&mut reader)?)?;
                self.remove(number, Change::Destroyed);
            }
            _ => return Err(Malformed),
        }
        Ok(())
    }

    /// Puts the object that a statement describes under `number`, in place of a state of `size`.
    /// Returns its ownership, and whether the state differs.
    fn take_statement(
        &mut self,
        number: usize,
        (id, born, size): (ObjectId, u64, Option<usize>),
        declared: Arc<PeerType>,
        letter: &Letter,
        mut reader: Reader<'_>,
    ) -> Parsed<(Ownership, bool)> {
        let Statement { floor, ownership, at, record } = Statement::read(letter.sent_at, &mut reader)?;
        self.ledger.enter(size, record.bytes.len()).or(Err(Malformed))?;
        let (state, tag) = (State::new(at, record), self.exchange.receiver.events);
        let before =
            self.by_number[number].as_ref().inspect(|before| self.notices.keep_earlier(&before.state));
        let is_withheld = before.is_some_and(|before| before.is_withheld);
        let differs = before.is_none_or(|before| {
            (before.state.record().mask, before.state.record().bytes) != (record.mask, record.bytes)
        });
        self.by_number[number] =
            Some(Replica { id, declared, state, ownership, born, tag, floor, is_withheld });
        self.exchange.sender.close(number as u32);
        if ownership.writer() == Some(self.me) {
            self.exchange.sender.open(number as u32, number as u32, ALL_FIELDS, 0, tag);
        }
        Ok((ownership, differs))
    }

    fn handle_sync(&mut self, now: Time, mut incoming: Incoming<'_>) -> Parsed<()> {
        let mut whole = true;
        while let Some(update) = incoming.next_update()? {
            whole &= update.tag.is_none_or(|tag| tag <= self.exchange.receiver.events);
            if let Some(Some(replica)) = self.by_number.get_mut(update.number)
                && update.tag.is_none_or(|tag| tag == replica.tag)
                && update.supersedes(&mut replica.floor)
                && self.apply(update.number, update.at, update.record)?
            {
                self.notify(update.number, Change::Updated);
            }
        }
        self.exchange.finish(now, incoming, whole)
    }

    /// Returns whether it changed anything.
    fn apply(&mut self, number: usize, at: Time, changes: Record<'_>) -> Parsed<bool> {
        let state = &mut self.by_number[number].as_mut().ok_or(Malformed)?.state;
        let record = state.record().overlaid(changes, &mut self.merged);
        self.ledger.enter(Some(state.len()), record.bytes.len()).or(Err(Malformed))?;
        self.notices.keep_earlier(state);
        let has_changed = state.replace(at, record) != 0;
        if !has_changed {
            self.notices.forget_earlier();
        }
        Ok(has_changed)
    }

    /// When [`Self::transmit`] next has work.
    #[inline]
    pub fn next_timer(&self) -> Time {
        self.exchange.next_at().min(self.schedule.next_at())
    }

    pub fn transmit(&mut self, now: Time, link: &mut Connection) {
        let sender = &mut self.exchange.sender;
        for number in self.schedule.take_due(now) {
            let replica = self.by_number[number as usize].as_mut();
            if replica.is_some_and(|replica| replica.state.publish(now) != 0) {
                sender.mark_changed(now, number);
            }
        }
        sender.clock_offset = link.clock_offset();
        self.exchange.transmit(
            now,
            link.gauge(),
            (&mut self.draft, &mut self.picks),
            |number| &self.by_number[number as usize].as_ref().expect("its track is open").state,
            |lane, message| link.send(lane, now, Payload::Copied(message)),
        );
    }
}
