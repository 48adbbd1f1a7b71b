//! Foreign clients before their login. They may say other things first, and try again when denied.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use zeroize::Zeroizing;

use super::{Applicant, Roster, Stage, Turn};
use crate::base::rate::Bucket;
use crate::lifecycle::{ConnectFailure, Customs, GuestId};
use crate::link::{Conversation, Link, Slot};
use crate::{DropReason, Limits, PlayerId, Time};

/// A guest is not heard while this much waits to be sent to it.
const MAX_BACKLOG: usize = 64 << 10;

/// A message other than a login.
pub(crate) struct Remark {
    pub format: &'static str,
    pub number: i32,
    pub body: Zeroizing<Vec<u8>>,
}

struct Guest {
    id: GuestId,
    calls: Bucket,
    bytes: Bucket,
    /// The login that awaits its answer.
    login: Zeroizing<Vec<u8>>,
}

/// Every foreign client, players too: an answer for a guest may come after its login.
#[derive(Default)]
pub(super) struct Guests {
    /// For each transport, its dialect.
    customs: BTreeMap<u16, Arc<Customs>>,
    by_slot: crate::base::Map<Slot, Guest>,
    slots: crate::base::Map<GuestId, Slot>,
    /// Those that are not players and await no answer, oldest first.
    idle: BTreeMap<GuestId, Slot>,
    last_id: u64,
}

impl Guests {
    pub fn forget(&mut self, slot: Slot) {
        if let Some(guest) = self.by_slot.remove(&slot) {
            self.slots.remove(&guest.id);
            self.idle.remove(&guest.id);
        }
    }
}

impl<P: Default + 'static> Roster<P> {
    /// Says that the clients on transport `carrier` speak a dialect.
    pub fn set_dialect(&mut self, carrier: u16, customs: Arc<Customs>) {
        self.links.set_protocol(carrier, customs.protocol.clone());
        self.guests.customs.insert(carrier, customs);
    }

    #[inline]
    pub fn has_dialects(&self) -> bool {
        !self.guests.customs.is_empty()
    }

    /// The dialect of the client in `slot`, if it is foreign.
    pub fn customs(&self, slot: Slot) -> Option<&Arc<Customs>> {
        self.guests.customs.get(&self.links.get(slot)?.0.route().carrier.index)
    }

    pub fn guest_slot(&self, guest: GuestId) -> Option<Slot> {
        self.guests.slots.get(&guest).copied()
    }

    pub fn close_guest(&mut self, now: Time, guest: GuestId) {
        let is_guest = |slot: &Slot| !matches!(self.links.get(*slot), Some((_, Stage::Playing(..))));
        if let Some(slot) = self.guest_slot(guest).filter(is_guest) {
            self.refuse(now, slot, &crate::Denial::UNEXPLAINED.0);
        }
    }

    pub fn conversation(&mut self, slot: Slot) -> Option<&mut Conversation> {
        self.links.get_mut(slot)?.0.foreign_mut()
    }

    pub(super) fn hear_guest(&mut self, now: Time, slot: Slot) -> Option<Turn<'static, P>> {
        let customs = self.customs(slot)?.clone();
        if !self.guests.by_slot.contains_key(&slot) {
            self.greet(now, slot);
        }
        let (guest, (link, stage)) = self.guests.by_slot.get_mut(&slot).zip(self.links.get_to_read(slot))?;
        let (Link::Foreign(conversation), is_guest) = (link, matches!(stage, Stage::Joining { .. })) else {
            return None;
        };
        // Datagrams give no sign of leaving, so nothing is kept for one who is not logging in.
        let is_idle = is_guest && customs.protocol.datagrams && !conversation.is_readable();
        if conversation.ending().is_some() || is_idle {
            self.refuse(now, slot, &ConnectFailure::Cancelled);
            return None;
        }
        if !is_guest || !conversation.is_readable() || conversation.backlog() > MAX_BACKLOG {
            return None;
        }
        let Limits { inbound_calls, inbound_bytes, .. } = &self.limits;
        let open_at = guest.calls.open_at(inbound_calls).max(guest.bytes.open_at(inbound_bytes));
        if open_at > now {
            conversation.remind_at = open_at;
            return None;
        }
        let (number, body) = conversation.read(|number, body| (number, Zeroizing::new(body.to_vec())))?;
        guest.calls.spend(inbound_calls, now, 1);
        guest.bytes.spend(inbound_bytes, now, body.len() as u64);
        let (id, address) = (guest.id, conversation.route().path.remote);
        let is_login = number == customs.protocol.login;
        if is_login && (customs.is_login)(&body) {
            conversation.begin_deciding();
        } else if is_login {
            conversation.drops.count(DropReason::BadArguments);
        }
        let turn = if conversation.is_deciding() {
            let login = [&customs.login_tag[..], &body].concat();
            guest.login = body;
            self.guests.idle.remove(&id);
            self.log_in(now, slot, address.ip()).map(|player| {
                let dialect = Some(customs);
                Turn::Approval(Applicant {
                    player,
                    address,
                    game_version: 0,
                    is_local: false,
                    login,
                    pass: Vec::new(),
                    dialect,
                })
            })
        } else if self.admission.is_banned(address.ip()) {
            self.refuse(now, slot, &ConnectFailure::Banned);
            None
        } else {
            (!is_login).then(|| Turn::Guest(id, Remark { format: customs.protocol.format, number, body }))
        };
        self.links.mark_ready(slot);
        turn
    }

    /// The oldest idle guest makes room, so that idle sockets cannot keep anyone out.
    fn greet(&mut self, now: Time, slot: Slot) {
        if self.guests.idle.len() >= self.limits.pending_connections.div_ceil(2)
            && let Some((_, oldest)) = self.guests.idle.pop_first()
        {
            self.refuse(now, oldest, &ConnectFailure::ServerFull);
        }
        let guests = &mut self.guests;
        guests.last_id += 1;
        let (id, bucket) = (GuestId(guests.last_id), Bucket::default());
        guests.by_slot.insert(slot, Guest { id, calls: bucket, bytes: bucket, login: Zeroizing::default() });
        guests.slots.insert(id, slot);
        guests.idle.insert(id, slot);
    }

    /// Makes the server's own checks of a login.
    fn log_in(&mut self, now: Time, slot: Slot, address: IpAddr) -> Option<PlayerId> {
        if self.admission.is_banned(address) {
            self.refuse(now, slot, &ConnectFailure::Banned);
            return None;
        }
        // Each login counts as a handshake, since a guest needs no new connection to guess again.
        let within_rate = self.links.may_shake_hands(now, address);
        let allowed = if within_rate { self.check_room(false) } else { Err(ConnectFailure::TooManyAttempts) };
        allowed.inspect_err(|failure| self.turn_away(now, slot, failure)).ok()?;
        Some(self.await_decision(now, slot))
    }

    /// Answers a foreign login, if one awaits that. Returns whether the client was told anything.
    pub(super) fn answer_guest(
        &mut self,
        now: Time,
        slot: Slot,
        verdict: Result<&[u8], &ConnectFailure>,
    ) -> Option<bool> {
        let customs = self.customs(slot)?.clone();
        let guest = self.guests.by_slot.get_mut(&slot)?;
        let conversation = self.links.get_mut(slot)?.0.foreign_mut().filter(|it| it.is_deciding())?;
        let login = std::mem::take(&mut guest.login);
        let answer = match verdict.map(|data| data.strip_prefix(&customs.answer_tag)) {
            Ok(Some(body)) => Some(body.to_vec()),
            verdict => (customs.answer)(&login, verdict.map(drop)),
        };
        let answer = answer.filter(|body| body.len() <= customs.protocol.max_body());
        if verdict.is_ok() {
            conversation.admit(now, answer.as_deref());
        } else {
            self.guests.idle.insert(guest.id, slot);
            conversation.deny(now, answer.as_deref());
        }
        Some(answer.is_some())
    }

    /// Denies a login. A foreign client that can be told so may try again.
    pub(super) fn turn_away(&mut self, now: Time, slot: Slot, failure: &ConnectFailure) {
        if self.answer_guest(now, slot, Err(failure)) != Some(true) {
            return self.refuse(now, slot, failure);
        }
        if let Some((_, stage)) = self.links.get_mut(slot) {
            let before = std::mem::replace(stage, Stage::Joining { transcript: [0; 32], deadline: None });
            self.forget_join(slot, &before);
            self.links.mark_ready(slot);
        }
    }
}
