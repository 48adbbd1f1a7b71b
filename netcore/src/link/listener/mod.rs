//! A server's connections. Each step costs what is active, not what is connected.

mod crowd;
mod routes;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use slab::Slab;

use self::crowd::Crowd;
use self::routes::Routes;
use super::handshake::gate::{Attempt, Gate};
use super::handshake::{Hello, Refusal};
use super::packets::seal::Header;
use super::{Arrival, Connection, Link, Route, ServerKey, Settings};
use crate::base::entropy::Entropy;
use crate::base::{Map, prefetch};
use crate::transport::{Frames, StreamEvent};
use crate::{DropReason, Drops, Limits, Time};

/// All receive buffers are added up each time this share of their limit has been received.
const AUDIT_SHARE: usize = 64;

/// Where a connection is kept. Slots are reused once they are released.
pub(crate) type Slot = usize;

struct Entry<T> {
    link: Link,
    /// What the floor above keeps for it, until that releases it.
    state: Option<T>,
    /// Until the client confirms the keys, its hello may come again.
    attempt: Option<Box<Attempt>>,
    timer: Time,
    heard_in: u32,
    in_dirty: bool,
    in_ready: bool,
}

/// An entry counts only while it equals its connection's `timer`.
type Timers = BinaryHeap<Reverse<(Time, Slot)>>;

impl<T> Entry<T> {
    /// A timer that moves later is left to fire early, which is cheaper than moving it.
    #[inline]
    fn arm(&mut self, timers: &mut Timers, slot: Slot, timer: Time) {
        if timer < self.timer {
            self.timer = timer;
            timers.push(Reverse((timer, slot)));
        }
    }
}

pub(crate) struct Listener<T> {
    entries: Slab<Entry<T>>,
    by_id: Map<u64, Slot>,
    routes: Routes,
    gate: Gate,
    crowd: Crowd,
    last_heard: Slot,
    /// Bytes received since all receive buffers were last added up, and what those may hold.
    unaudited: usize,
    max_inbound: usize,
    settings: Arc<Settings>,
    entropy: Entropy,
    /// Makes the state of a new connection from its handshake's transcript.
    new_state: fn([u8; 32]) -> T,
    timers: Timers,
    /// Connections that may have something to send.
    dirty: VecDeque<Slot>,
    /// Connections that may have something to read, or have ended.
    ready: VecDeque<Slot>,
    /// How many connections there may be.
    pub capacity: usize,
    /// What was dropped outside any connection, or on one that is gone.
    pub drops: Drops,
    /// The traffic of connections that are gone.
    pub past: crate::Stats,
}

impl<T> Listener<T> {
    pub fn new(key: ServerKey, limits: &Limits, mut entropy: Entropy, new_state: fn([u8; 32]) -> T) -> Self {
        Self {
            entries: Slab::new(),
            by_id: Map::default(),
            routes: Routes::default(),
            crowd: Crowd::default(),
            last_heard: 0,
            unaudited: 0,
            max_inbound: limits.all_receive_buffers,
            gate: Gate::new(key, limits, &mut entropy),
            settings: Arc::new(Settings::new(limits, true)),
            entropy,
            new_state,
            timers: BinaryHeap::new(),
            dirty: VecDeque::new(),
            ready: VecDeque::new(),
            capacity: limits.pending_connections,
            drops: Drops::default(),
            past: Default::default(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// How long the next wait should let packets gather, if at all. Asked once a poll.
    #[inline]
    pub fn gathering_time(&mut self) -> Option<Duration> {
        self.crowd.gathering_time()
    }

    /// Counts an attempt against its address, and returns whether that is within its rate.
    pub fn may_shake_hands(&mut self, now: Time, address: IpAddr) -> bool {
        self.gate.may_shake_hands(now, address)
    }

    pub fn stop_accepting(&mut self) {
        self.gate.refusing = Some(Refusal::ShuttingDown);
    }

    #[inline]
    pub fn get(&self, slot: Slot) -> Option<(&Link, &T)> {
        self.entries.get(slot).and_then(|entry| Some((&entry.link, entry.state.as_ref()?)))
    }

    /// The connection is looked at in the next transmission.
    #[inline]
    pub fn get_mut(&mut self, slot: Slot) -> Option<(&mut Link, &mut T)> {
        let entry = self.entries.get_mut(slot)?;
        enlist(&mut self.dirty, &mut entry.in_dirty, slot);
        Some((&mut entry.link, entry.state.as_mut()?))
    }

    /// As [`Self::get_mut`], for reading only. Call [`Self::review`] afterwards, as that frees credit.
    #[inline]
    pub fn get_to_read(&mut self, slot: Slot) -> Option<(&mut Link, &mut T)> {
        self.entries.get_mut(slot).and_then(|entry| Some((&mut entry.link, entry.state.as_mut()?)))
    }

    /// Every connection, with its state unless it has been released.
    pub fn iter(&self) -> impl Iterator<Item = (Slot, &Link, Option<&T>)> {
        self.entries.iter().map(|(slot, entry)| (slot, &entry.link, entry.state.as_ref()))
    }

    /// Gives up a slot. Its connection is closed for `reason` if it has not ended, and lingers.
    pub fn release(&mut self, now: Time, slot: Slot, reason: &[u8]) -> Option<T> {
        self.get_mut(slot)?.0.close(now, reason);
        self.entries[slot].state.take()
    }

    /// Gives up the data that a connection has queued, released or not.
    pub fn abandon_queue(&mut self, slot: Slot) {
        if let Some(entry) = self.entries.get_mut(slot) {
            entry.link.abandon_queue();
            enlist(&mut self.dirty, &mut entry.in_dirty, slot);
        }
    }

    pub fn drops_of(&mut self, slot: Option<Slot>) -> &mut Drops {
        slot.and_then(|slot| self.entries.get_mut(slot))
            .map_or(&mut self.drops, |entry| entry.link.drops_mut())
    }

    pub fn mark_ready(&mut self, slot: Slot) {
        if let Some(entry) = self.entries.get_mut(slot) {
            enlist(&mut self.ready, &mut entry.in_ready, slot);
        }
    }

    #[inline]
    pub fn has_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    #[inline]
    pub fn pop_ready(&mut self) -> Option<Slot> {
        let entries = &mut self.entries;
        std::iter::from_fn(|| self.ready.pop_front())
            .find(|&slot| entries.get_mut(slot).is_some_and(|entry| std::mem::take(&mut entry.in_ready)))
    }

    #[inline]
    pub fn handle_frame(&mut self, arrival: Arrival, route: Route, packet: &mut [u8], out: &mut [Frames]) {
        if self.routes.protocol(route).is_some() {
            return self.handle_foreign_frame(arrival.now, route, packet);
        }
        let Some(header) = Header::read(packet, true) else {
            return self.handle_unsealed(arrival.now, route, packet, out);
        };
        let id = header.connection.unwrap_or_default();
        let Some(&slot) = self.by_id.get(&id) else {
            self.drops.count(DropReason::UnknownConnection);
            return answer(route, out, || self.gate.reset(arrival.now, id));
        };
        let entry = &mut self.entries[slot];
        let is_cold = std::mem::replace(&mut self.last_heard, slot) != slot;
        if is_cold {
            prefetch::all(entry);
        }
        let Link::Native(link) = &mut entry.link else { return };
        if is_cold {
            link.prefetch_buffers();
        }
        self.crowd.hear(arrival.now, &mut entry.heard_in);
        let before = link.route();
        link.handle_packet(arrival, route, &header, packet, &mut self.entropy);
        if before != route && link.route() == route {
            self.routes.give_up(before, slot);
            self.routes.claim(route, slot);
        } else if link.is_stalled() && before == route && self.routes.claim(route, slot) {
            link.handle_stream(StreamEvent::Opened);
        }
        let confirmed =
            entry.attempt.take_if(|_| link.is_confirmed()).inspect(|attempt| self.gate.forget(attempt));
        if link.readable() != 0 || link.ending().is_some() || link.has_news() || confirmed.is_some() {
            enlist(&mut self.ready, &mut entry.in_ready, slot);
        }
        self.review(arrival.now, slot);
        self.count_received(packet.len());
    }

    #[inline]
    fn count_received(&mut self, bytes: usize) {
        self.unaudited += bytes;
        if self.unaudited > self.max_inbound / AUDIT_SHARE {
            self.audit();
        }
    }

    /// While all connections together hold too much that is unread or unfinished, the largest goes.
    #[cold]
    fn audit(&mut self) {
        self.unaudited = 0;
        let mut holders: BinaryHeap<_> =
            self.entries.iter().map(|(slot, entry)| (entry.link.inbound_memory(), slot)).collect();
        let mut total: usize = holders.iter().map(|&(memory, _)| memory).sum();
        while total > self.max_inbound
            && let Some((memory, slot)) = holders.pop()
        {
            total -= memory;
            self.entries[slot].link.overflow();
            self.mark_ready(slot);
        }
    }

    /// Sees to it that a connection is visited when it next has something to do.
    #[inline]
    pub fn review(&mut self, now: Time, slot: Slot) {
        let Some(entry) = self.entries.get_mut(slot).filter(|entry| !entry.in_dirty) else { return };
        let timer = entry.link.next_timer();
        if timer <= now || !entry.link.is_at_rest() {
            enlist(&mut self.dirty, &mut entry.in_dirty, slot);
        } else {
            entry.arm(&mut self.timers, slot, timer);
        }
    }

    fn handle_unsealed(&mut self, now: Time, route: Route, packet: &[u8], out: &mut [Frames]) {
        let Ok(hello) = Hello::read(packet) else {
            self.routes.reject(route);
            return self.drops.count(DropReason::Malformed);
        };
        let room = self.capacity.saturating_sub(self.entries.len());
        let packet = self.gate.handle_hello(now, route, hello, room, &mut self.drops);
        answer(route, out, || packet);
    }

    #[inline]
    pub fn next_timer(&self) -> Time {
        self.timers
            .peek()
            .map_or(Time::NEVER, |timer| timer.0.0)
            .min(self.gate.next_timer())
            .min(self.routes.next_timer())
    }

    #[inline]
    pub fn has_dirty(&self) -> bool {
        !self.dirty.is_empty() || !self.routes.commands.is_empty()
    }

    pub fn handle_time(&mut self, now: Time) {
        self.routes.handle_time(now);
        while let Some(&Reverse((time, slot))) = self.timers.peek().filter(|timer| timer.0.0 <= now) {
            self.timers.pop();
            let Some(entry) = self.entries.get_mut(slot).filter(|entry| entry.timer == time) else {
                continue;
            };
            entry.timer = Time::NEVER;
            entry.link.handle_time(now);
            if entry.link.ending().is_some() || entry.link.native().is_none_or(Connection::has_news) {
                enlist(&mut self.ready, &mut entry.in_ready, slot);
            }
            self.review(now, slot);
        }
    }

    /// Writes what is due, and returns `false` if `out` filled up first.
    pub fn transmit(&mut self, now: Time, out: &mut [Frames]) -> bool {
        while let Some(slot) = self.dirty.pop_front() {
            let ahead = |places| self.dirty.get(places).and_then(|&slot| self.entries.get(slot));
            ahead(1).inspect(|entry| prefetch::all(*entry));
            ahead(0).and_then(|entry| entry.link.native()).inspect(|link| link.prefetch_buffers());
            let Some(entry) = self.entries.get_mut(slot).filter(|entry| entry.in_dirty) else { continue };
            if !entry.link.transmit(now, out) {
                self.dirty.push_back(slot);
                return false;
            }
            entry.in_dirty = false;
            self.routes.commands.extend(entry.link.take_command());
            // A guest is not heard while its answers pile up.
            if entry.link.foreign_mut().is_some_and(|conversation| conversation.is_readable()) {
                enlist(&mut self.ready, &mut entry.in_ready, slot);
            }
            if entry.state.is_none() && entry.link.is_finished() {
                self.remove(slot);
            } else {
                entry.arm(&mut self.timers, slot, entry.link.next_timer());
            }
        }
        true
    }

    /// Answers the hellos whose turn has come, unless `out` has packets that should leave first.
    /// Returns whether it is done.
    #[inline]
    pub fn admit(&mut self, now: Time, out: &mut [Frames]) -> bool {
        if self.gate.next_timer() > now {
            return true;
        }
        let clear = out.iter().all(Frames::is_empty);
        if clear {
            self.answer_hellos(now, out);
        }
        clear
    }

    fn answer_hellos(&mut self, now: Time, out: &mut [Frames]) {
        while let Some((route, hello)) = self.gate.next_hello(now) {
            let attempt = (route.path.remote, hello.ephemeral);
            let id = std::iter::repeat_with(|| self.entropy.u64()).find(|id| !self.by_id.contains_key(id));
            let welcome = id
                .filter(|_| self.gate.refusing.is_none())
                .and_then(|id| self.gate.welcome(attempt, &hello, id, &mut self.entropy));
            let Some((session, packet)) = welcome else {
                self.gate.forget(&attempt);
                self.drops.count(DropReason::HandshakeRefused);
                answer(route, out, || self.gate.refusing.map(|refusal| hello.refusal_packet(refusal)));
                continue;
            };
            route.frames(out).push(route.path, &packet);
            let (id, transcript) = (session.connection, session.transcript);
            let link = Link::Native(Connection::new(now, self.settings.clone(), route, session));
            let slot = self.insert(link, transcript, Some(Box::new(attempt)));
            self.by_id.insert(id, slot);
            self.routes.claim(route, slot);
        }
    }

    fn insert(&mut self, link: Link, transcript: [u8; 32], attempt: Option<Box<Attempt>>) -> Slot {
        let (state, timer) = (Some((self.new_state)(transcript)), link.next_timer());
        let entry = Entry { link, state, attempt, timer, heard_in: 0, in_dirty: false, in_ready: false };
        let slot = self.entries.insert(entry);
        self.timers.push(Reverse((timer, slot)));
        slot
    }

    fn remove(&mut self, slot: Slot) {
        let entry = self.entries.remove(slot);
        entry.link.native().and_then(|link| self.by_id.remove(&link.id()));
        self.routes.give_up(entry.link.route(), slot);
        self.drops.merge(entry.link.drops());
        self.past.add_traffic(&entry.link.stats());
        if let Some(attempt) = entry.attempt {
            self.gate.forget(&attempt);
        }
    }
}

#[inline]
fn enlist(list: &mut VecDeque<Slot>, listed: &mut bool, slot: Slot) {
    if !std::mem::replace(listed, true) {
        list.push_back(slot);
    }
}

/// Answers a stranger, unless the transport is behind with what it already has.
fn answer(route: Route, out: &mut [Frames], packet: impl FnOnce() -> Option<Vec<u8>>) {
    let frames = route.frames(out);
    if !frames.is_overfull()
        && let Some(packet) = packet()
    {
        frames.push(route.path, &packet);
    }
}
