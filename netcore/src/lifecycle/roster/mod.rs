//! The server's side of the lifecycle: who is joining, who plays and who has left.

mod guests;

use std::collections::{BTreeSet, VecDeque};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use self::guests::Guests;
pub(crate) use self::guests::Remark;
use super::control::{Login, accept_message};
use super::{Admission, ConnectFailure, Customs, DisconnectReason, GuestId, PlayerId, Redirect};
use crate::base::entropy::Entropy;
use crate::base::wire::Malformed;
use crate::base::{Map, OrderedMap};
use crate::link::{Ending, Lane, Link, Listener, Payload, ServerKey, Slot};
use crate::{Drops, Limits, Time};

/// How far a connection has come. `P` is what the floor above keeps for a player.
pub(crate) enum Stage<P> {
    Joining { transcript: [u8; 32], deadline: Option<Time> },
    Pending { player: PlayerId, deadline: Time },
    Playing(PlayerId, P),
}

/// A client that has passed the server's own checks and awaits the game's decision.
pub(crate) struct Applicant {
    pub player: PlayerId,
    pub address: SocketAddr,
    pub game_version: u32,
    pub is_local: bool,
    pub login: Vec<u8>,
    pub pass: Vec<u8>,
    pub dialect: Option<Arc<Customs>>,
}

pub(crate) struct Departure<P> {
    pub player: PlayerId,
    pub reason: DisconnectReason,
    pub address: IpAddr,
    pub state: P,
}

/// What a connection with news needs from the floor above.
pub(crate) enum Turn<'a, P> {
    Nothing,
    Approval(Applicant),
    Guest(GuestId, Remark),
    Player(PlayerId, &'a mut Link, &'a mut P, &'a Limits),
}

pub(crate) struct Roster<P> {
    pub links: Listener<Stage<P>>,
    pub admission: Admission,
    pub limits: Limits,
    pub players: OrderedMap<PlayerId, Slot>,
    /// Players whose disconnect has yet to be reported.
    pub departures: VecDeque<Departure<P>>,
    guests: Guests,
    pending: Map<PlayerId, Slot>,
    deadlines: BTreeSet<(Time, Slot)>,
    local_player: Option<PlayerId>,
    last_player: u64,
    stopping: bool,
}

impl<P: Default + 'static> Roster<P> {
    pub fn new(key: ServerKey, admission: Admission, limits: Limits, entropy: Entropy) -> Self {
        Self {
            links: Listener::new(key, &limits, entropy, |transcript| Stage::Joining {
                transcript,
                deadline: None,
            }),
            admission,
            limits,
            players: OrderedMap::default(),
            departures: VecDeque::new(),
            guests: Guests::default(),
            pending: Map::default(),
            deadlines: BTreeSet::new(),
            local_player: None,
            last_player: 0,
            stopping: false,
        }
    }

    pub fn link(&self, player: PlayerId) -> Option<&Link> {
        self.links.get(*self.players.get(&player)?).map(|(link, _)| link)
    }

    /// Where a player or an applicant is.
    pub fn address(&self, player: PlayerId) -> Option<SocketAddr> {
        Some(self.links.get(self.slot(player)?)?.0.route().path.remote)
    }

    fn slot(&self, player: PlayerId) -> Option<Slot> {
        self.players.get(&player).or(self.pending.get(&player)).copied()
    }

    /// A player's counters, or the server's own once it has gone.
    pub fn drops_of(&mut self, player: PlayerId) -> &mut Drops {
        self.links.drops_of(self.players.get(&player).copied())
    }

    #[inline]
    pub fn player_at(links: &mut Listener<Stage<P>>, slot: Slot) -> Option<(PlayerId, &mut Link, &mut P)> {
        match links.get_mut(slot)? {
            (link, Stage::Playing(player, state)) => Some((*player, link, state)),
            _ => None,
        }
    }

    /// Moves the connection in `slot` on, as far as that needs nobody else. A player's turn ends with
    /// a review of its link.
    #[inline]
    pub fn take_turn(&mut self, now: Time, slot: Slot) -> Turn<'_, P> {
        if !matches!(self.links.get(slot), Some((_, Stage::Playing(..)))) {
            return self.advance_join(now, slot).unwrap_or(Turn::Nothing);
        }
        match self.links.get_to_read(slot) {
            Some((link, Stage::Playing(id, state))) => Turn::Player(*id, link, state, &self.limits),
            _ => Turn::Nothing,
        }
    }

    fn advance_join(&mut self, now: Time, slot: Slot) -> Option<Turn<'static, P>> {
        if self.customs(slot).is_some() {
            return self.hear_guest(now, slot);
        }
        let applicant = self.read_login(now, slot).inspect_err(|failure| self.refuse(now, slot, failure));
        applicant.ok()?.map(Turn::Approval)
    }

    fn read_login(&mut self, now: Time, slot: Slot) -> Result<Option<Applicant>, ConnectFailure> {
        let Some((any_link, stage)) = self.links.get_mut(slot) else { return Ok(None) };
        let is_local = self.admission.is_local(any_link);
        let Link::Native(link) = any_link else { return Ok(None) };
        if link.ending().is_some() {
            return Err(ConnectFailure::ProtocolViolation);
        }
        let Stage::Joining { transcript, deadline } = stage else { return Ok(None) };
        let deadline = *deadline.get_or_insert(now + self.limits.connect_timeout.saturating_mul(2));
        self.deadlines.insert((deadline, slot));
        let message = link.read(Lane::CONTROL.bit(), |_, message| Some(message.bytes.to_vec()));
        let Some(message) = message.map_err(|Malformed| ConnectFailure::BadLoginData)? else {
            return Ok(None);
        };
        let login =
            Login::read(&message).ok().filter(|login| self.limits.check_greeting("", login.data).is_ok());
        let login = login.ok_or(ConnectFailure::BadLoginData)?;
        let address = link.route().path.remote;
        if !is_local {
            self.admission.check(now, address.ip(), &login, transcript)?;
        }
        self.check_room(is_local)?;
        self.deadlines.remove(&(deadline, slot));
        let (player, game_version) = (self.await_decision(now, slot), login.game_version);
        Ok(Some(Applicant {
            player,
            address,
            game_version,
            is_local,
            login: login.data.to_vec(),
            pass: login.pass.to_vec(),
            dialect: None,
        }))
    }

    fn await_decision(&mut self, now: Time, slot: Slot) -> PlayerId {
        self.last_player += 1;
        let (player, deadline) = (PlayerId(self.last_player), now + self.limits.approval_timeout);
        if let Some((_, stage)) = self.links.get_mut(slot) {
            *stage = Stage::Pending { player, deadline };
        }
        self.deadlines.insert((deadline, slot));
        self.pending.insert(player, slot);
        player
    }

    fn check_room(&self, is_local: bool) -> Result<(), ConnectFailure> {
        let reserved = self.admission.local_carrier.is_some() && self.local_player.is_none();
        let full = !is_local && self.players.len() + usize::from(reserved) >= self.admission.max_players;
        if full { Err(ConnectFailure::ServerFull) } else { Ok(()) }
    }

    /// Makes a player of an applicant, unless it has gone or the server has filled up meanwhile.
    pub fn accept(&mut self, now: Time, player: PlayerId, approval_data: &[u8]) -> Option<Slot> {
        let slot = *self.pending.get(&player)?;
        let (link, _) = self.links.get(slot)?;
        let is_local = self.admission.is_local(link);
        let room =
            if link.ending().is_some() { Err(ConnectFailure::Cancelled) } else { self.check_room(is_local) };
        if let Err(failure) = room {
            self.turn_away(now, slot, &failure);
            return None;
        }
        if self.answer_guest(now, slot, Ok(approval_data)).is_some() {
            // What it sent after its login has been waiting.
            self.links.mark_ready(slot);
        }
        let (link, stage) = self.links.get_mut(slot)?;
        if let Link::Native(link) = link {
            link.open_lanes();
            link.times_out = !is_local;
            link.send(Lane::CONTROL, now, Payload::Copied(&accept_message(player, approval_data)));
        }
        let before = std::mem::replace(stage, Stage::Playing(player, P::default()));
        self.forget_join(slot, &before);
        self.players.insert(player, slot);
        self.make_room();
        self.local_player = self.local_player.or(is_local.then_some(player));
        Some(slot)
    }

    pub fn deny(&mut self, now: Time, player: PlayerId, failure: &ConnectFailure) {
        if let Some(&slot) = self.pending.get(&player) {
            self.turn_away(now, slot, failure);
        }
    }

    fn refuse(&mut self, now: Time, slot: Slot, failure: &ConnectFailure) {
        self.answer_guest(now, slot, Err(failure));
        self.guests.forget(slot);
        if let Some(stage) = self.links.release(now, slot, &failure.to_bytes()) {
            self.forget_join(slot, &stage);
        }
    }

    fn forget_join(&mut self, slot: Slot, stage: &Stage<P>) {
        if let Stage::Joining { deadline: Some(deadline), .. } | Stage::Pending { deadline, .. } = stage {
            self.deadlines.remove(&(*deadline, slot));
        }
        if let Stage::Pending { player, .. } = stage {
            self.pending.remove(player);
        }
    }

    /// Tells a player or an applicant where to go once it is closed. One that has left is told nothing.
    pub fn announce_redirect(
        &mut self,
        now: Time,
        player: PlayerId,
        redirect: &Redirect,
    ) -> Result<(), &'static str> {
        let Some((link, _)) = self.slot(player).and_then(|slot| self.links.get_mut(slot)) else {
            return Ok(());
        };
        if self.admission.is_local(link) {
            return Err("a host's own player cannot join another server");
        }
        let link = link.native_mut().ok_or("a dialect has no redirects")?;
        link.send(Lane::CONTROL, now, Payload::Copied(&redirect.message().ok_or("the address is too long")?));
        Ok(())
    }

    /// Ends a player's connection, or denies an applicant for the same reason.
    pub fn close(&mut self, now: Time, player: PlayerId, reason: DisconnectReason) {
        let Some(slot) = self.players.swap_remove(&player) else {
            return self.deny(now, player, &ConnectFailure::from_bytes(&reason.to_bytes()));
        };
        let address = self.links.get(slot).map(|(link, _)| link.route().path.remote.ip());
        let is_native = self.customs(slot).is_none();
        self.guests.forget(slot);
        let stage = self.links.release(now, slot, &reason.to_bytes());
        // A foreign client's answers to what it said before a bad frame are still its due.
        if reason == DisconnectReason::TooSlow || (reason == DisconnectReason::ProtocolViolation && is_native)
        {
            self.links.abandon_queue(slot);
        }
        self.make_room();
        self.local_player.take_if(|local| *local == player);
        if let (Some(address), Some(Stage::Playing(_, state))) = (address, stage) {
            self.departures.push_back(Departure { player, reason, address, state });
        }
    }

    /// Players do not count among the pending connections.
    fn make_room(&mut self) {
        self.links.capacity = self.limits.pending_connections.saturating_add(self.players.len());
    }

    /// A client is believed only about its own leaving.
    pub fn reason_for(ending: &Ending) -> DisconnectReason {
        match ending {
            Ending::Lost => DisconnectReason::ConnectionLost,
            Ending::Violation => DisconnectReason::ProtocolViolation,
            Ending::Closed(reason) => match DisconnectReason::from_bytes(reason) {
                own @ (DisconnectReason::ProtocolViolation | DisconnectReason::TooSlow) => own,
                _ => DisconnectReason::Left,
            },
        }
    }

    pub fn ban(&mut self, now: Time, address: IpAddr) {
        self.admission.set_banned(address, true);
        let is_banned = |admission: &Admission, link: &Link| {
            !admission.is_local(link) && admission.is_banned(link.route().path.remote.ip())
        };
        self.dismiss(now, is_banned, &ConnectFailure::Banned, &crate::Kick::from("banned").0);
    }

    pub fn stop(&mut self, now: Time) {
        if std::mem::replace(&mut self.stopping, true) {
            return;
        }
        self.links.stop_accepting();
        self.dismiss(now, |_, _| true, &ConnectFailure::ServerShutDown, &DisconnectReason::ServerShutDown);
    }

    fn dismiss(
        &mut self,
        now: Time,
        which: impl Fn(&Admission, &Link) -> bool,
        failure: &ConnectFailure,
        reason: &DisconnectReason,
    ) {
        let chosen = self.links.iter().filter(|(_, link, _)| which(&self.admission, link));
        let player =
            |stage: &Stage<P>| if let Stage::Playing(player, _) = stage { Some(*player) } else { None };
        let mut chosen: Vec<_> = chosen.filter_map(|(slot, _, stage)| Some((player(stage?), slot))).collect();
        chosen.sort_unstable();
        for (player, slot) in chosen {
            match player {
                Some(player) => self.close(now, player, reason.clone()),
                None => self.refuse(now, slot, failure),
            }
        }
    }

    /// Whether the server has stopped and every connection has finished lingering.
    pub fn is_stopped(&self) -> bool {
        self.stopping && self.links.is_empty()
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping
    }

    pub fn next_deadline(&self) -> Time {
        self.deadlines.first().map_or(Time::NEVER, |&(deadline, _)| deadline)
    }

    pub fn expire(&mut self, due_by: Time, now: Time) {
        while self.next_deadline() <= due_by
            && let Some((_, slot)) = self.deadlines.pop_first()
        {
            let pending = matches!(self.links.get(slot), Some((_, Stage::Pending { .. })));
            self.turn_away(
                now,
                slot,
                if pending { &ConnectFailure::ApprovalTimeout } else { &ConnectFailure::Timeout },
            );
        }
    }
}
