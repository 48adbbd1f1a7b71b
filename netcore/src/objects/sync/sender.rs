//! What one peer has of each object, and which changes go to it next.

use super::flights::{Cargo, Flights};
use super::snapshot::{Cursor, MAX_HEAD, USUAL_HEAD};
use super::{ACK_DELAY, Budget, Draft};
use crate::Time;
use crate::base::wire::{Malformed, Parsed, put_varint};
use crate::link::{Gauge, Lane};
use crate::objects::fields::{ALL_FIELDS, Mask};
use crate::objects::state::{State, TICK};
use crate::rpc::Topic;

/// A peer that has answered nothing for this many microseconds is sent one snapshot at a time.
const SILENCE: u64 = 1_000_000;
/// The bytes of bulky changes that may await their confirmation.
const MAX_BULK: usize = 256 << 10;
/// The most that a snapshot's length, envelope and number take.
const SNAPSHOT_HEAD: usize = 2 + 2 + 8;
/// What a budget is charged for the packet around a snapshot.
const PACKET_COST: usize = 32;

/// One object as the peer has it, in one cache line.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(in crate::objects) struct Track {
    pub key: u32,
    is_open: bool,
    /// It is sent nothing until `needs` is confirmed.
    waits: bool,
    /// The peer sets its state, and has yet to be told that this side has done so.
    pub is_overruled: bool,
    /// The fields that the peer is sent.
    pub visible: Mask,
    /// The peer has this version or a newer one.
    pub acked: u64,
    /// The server's event that last stated the object.
    pub tag: u64,
    /// The event of ours without which its updates mean nothing.
    needs: u64,
    /// The first snapshot since it was opened, and the last that carried it.
    first: u64,
    last: u64,
}

/// The numbers of the objects that may have something to send, each with the time since which.
#[derive(Default)]
struct Backlog {
    /// Apart from the tracks, so that marking a change for many peers stays in the cache.
    listed: Vec<bool>,
    due: Vec<(u32, Time)>,
    waiting: Vec<(u32, Time)>,
    look_at: Option<Time>,
}

impl Backlog {
    #[inline]
    fn add(&mut self, now: Time, number: u32) {
        self.look_at = Some(Time::ZERO);
        if !std::mem::replace(&mut self.listed[number as usize], true) {
            self.due.push((number, now));
        }
    }
}

#[derive(Clone, Copy)]
struct Pick {
    number: u32,
    size: u32,
    mask: Mask,
    since: Time,
    urgency: f32,
    is_bulky: bool,
}

/// The changes that are going out. All of a side's connections share it.
#[derive(Default)]
pub(in crate::objects) struct Picks(Vec<Pick>);

#[derive(Default)]
pub(in crate::objects) struct Sender {
    pub budget: Option<Budget>,
    /// What to add to this side's clock to get the server's, which states are timed by.
    pub clock_offset: i64,
    /// The keys of overruled objects whose turn has come, for the caller of `transmit` to state anew.
    pub to_restate: Vec<u32>,
    is_server: bool,
    tracks: Vec<Track>,
    backlog: Backlog,
    flights: Flights,
    /// How long an acknowledgement may take, in microseconds.
    patience: u64,
    events: u64,
    confirmed: u64,
    /// The last event that was a bulky change, and the bytes of all such that may be unconfirmed.
    bulk: (u64, usize),
}

impl Sender {
    pub fn new(is_server: bool) -> Self {
        Self { is_server, ..Self::default() }
    }

    /// Returns the number of the event that is about to be sent, counting from 1.
    pub fn next_event(&mut self) -> u64 {
        self.events += 1;
        self.events
    }

    pub fn next_snapshot(&self) -> u64 {
        self.flights.next
    }

    /// Starts an object afresh from `version`, which the server's event `tag` has stated.
    pub fn open(&mut self, number: u32, key: u32, visible: Mask, version: u64, tag: u64) {
        let len = self.tracks.len().max(number as usize + 1);
        self.tracks.resize(len, Track::default());
        self.backlog.listed.resize(len, false);
        let (needs, first) = (if self.is_server { tag } else { 0 }, self.flights.next);
        self.tracks[number as usize] = Track {
            key,
            is_open: true,
            waits: false,
            is_overruled: false,
            visible,
            acked: version,
            tag,
            needs,
            first,
            last: first,
        };
    }

    pub fn close(&mut self, number: u32) -> Track {
        self.tracks.get_mut(number as usize).map(std::mem::take).unwrap_or_default()
    }

    #[inline]
    pub fn track(&self, number: usize) -> Option<&Track> {
        self.tracks.get(number).filter(|track| track.is_open)
    }

    pub fn keys(&self) -> impl Iterator<Item = u32> {
        self.tracks.iter().filter(|track| track.is_open).map(|track| track.key)
    }

    /// One more than the highest number that has been used.
    pub fn numbers(&self) -> u32 {
        self.tracks.len() as u32
    }

    /// The object's changes then queue like bulky ones, so that they too are paced and leave no backlog.
    pub fn overrule(&mut self, number: u32) {
        let track = &mut self.tracks[number as usize];
        (track.is_overruled, track.waits, track.visible) = (true, true, ALL_FIELDS);
    }

    #[inline]
    pub fn mark_changed(&mut self, now: Time, number: u32) {
        self.backlog.add(now, number);
    }

    #[inline]
    pub fn next_at(&self) -> Time {
        let late = self.flights.oldest_awaited().map_or(Time::NEVER, |sent| sent.plus_micros(self.patience));
        late.min(self.backlog.look_at.unwrap_or(Time::NEVER))
    }

    pub(super) fn confirm(&mut self, events: u64) -> Parsed<()> {
        if events <= self.confirmed || events > self.events {
            return Err(Malformed);
        }
        self.confirmed = events;
        if events >= self.bulk.0 {
            self.bulk.1 = 0;
        }
        if !self.backlog.waiting.is_empty() {
            self.backlog.due.append(&mut self.backlog.waiting);
            self.backlog.look_at = Some(Time::ZERO);
        }
        Ok(())
    }

    pub(super) fn acknowledge(&mut self, now: Time, next: u64, missing: u64) -> Parsed<()> {
        if next > self.flights.next {
            return Err(Malformed);
        }
        self.flights.answer(next, missing, settle(now, &mut self.tracks, &mut self.backlog));
        Ok(())
    }

    /// Returns whether it sent anything.
    pub(super) fn transmit<'a>(
        &mut self,
        now: Time,
        gauge: Gauge,
        draft: &mut Draft,
        Picks(picks): &mut Picks,
        state_of: impl Fn(u32) -> &'a State,
        mut emit: impl FnMut(Lane, &[u8]),
    ) -> bool {
        self.patience = gauge.patience + ACK_DELAY + TICK;
        let is_late = |sent_at: Time| sent_at.plus_micros(self.patience) <= now;
        self.flights.give_up(is_late, settle(now, &mut self.tracks, &mut self.backlog));
        if self.backlog.look_at.take_if(|at| *at <= now).is_none() {
            return false;
        }
        picks.clear();
        let room = self.room(now, gauge);
        if room > 0 {
            self.pick(now, room, gauge, &state_of, picks);
        }
        let mut rest = &picks[..];
        while let Some(first) = rest.first() {
            let size = if let Track { is_overruled: true, key, .. } = self.tracks[first.number as usize] {
                self.backlog.listed[first.number as usize] = false;
                self.bulk = (self.events + 1, self.bulk.1 + first.size as usize);
                self.to_restate.push(key);
                rest = &rest[1..];
                first.size as usize + MAX_HEAD
            } else {
                let topic = if first.is_bulky { Topic::Bulky } else { Topic::Snapshot };
                let message =
                    draft.write(topic, 0, |out| self.write(now, gauge.message, &mut rest, &state_of, out));
                emit(topic.lane(), message);
                message.len()
            };
            if let Some(budget) = &mut self.budget {
                budget.spend(now, size + PACKET_COST);
            }
        }
        self.backlog.look_at = (!self.backlog.due.is_empty()).then_some(now.plus_micros(TICK));
        !picks.is_empty()
    }

    /// The bytes that the link, the budget and the peer's answers allow.
    fn room(&mut self, now: Time, gauge: Gauge) -> usize {
        let is_silent = self.flights.is_unanswered_for(SILENCE + self.patience, now);
        let snapshots = if is_silent {
            usize::from(self.flights.oldest_awaited().is_none())
        } else {
            self.flights.room()
        };
        let budget = self.budget.as_ref().map_or(usize::MAX, |budget| budget.room(now));
        gauge.room.min(budget).min(snapshots * gauge.message / 2)
    }

    /// Moves the changes that fit `room` from the backlog to `picks`, in the order of sending.
    fn pick<'a>(
        &mut self,
        now: Time,
        room: usize,
        gauge: Gauge,
        state_of: impl Fn(u32) -> &'a State,
        picks: &mut Vec<Pick>,
    ) {
        let Backlog { listed, due, waiting, .. } = &mut self.backlog;
        let largest = gauge.message - SNAPSHOT_HEAD - MAX_HEAD;
        // Calls would wait behind more. Calls that fill the lane themselves do not count.
        let is_lane_full = self.bulk.1.min(gauge.unsent) >= gauge.room;
        // Tracks are rarely in the cache. With no branch between them, their loads overlap.
        picks.extend(due.drain(..).map(|(number, since)| {
            let mask = self.tracks[number as usize].visible;
            Pick { number, size: 0, mask, since, urgency: 0.0, is_bulky: false }
        }));
        let mut total = 0;
        picks.retain_mut(|pick| {
            let track = &self.tracks[pick.number as usize];
            let state = track.is_open.then(|| state_of(track.key));
            pick.mask &= state.map_or(0, |state| state.changed_since(track.acked));
            let Some(state) = state.filter(|_| pick.mask != 0) else {
                listed[pick.number as usize] = false;
                return false;
            };
            let size = state.record().size(if track.is_overruled { ALL_FIELDS } else { pick.mask });
            (pick.size, pick.is_bulky) = (size as u32, size > largest || track.is_overruled);
            if (track.waits && track.needs > self.confirmed) || (pick.is_bulky && self.bulk.1 > MAX_BULK) {
                waiting.push((pick.number, pick.since));
                return false;
            }
            if pick.is_bulky && is_lane_full {
                due.push((pick.number, pick.since));
                return false;
            }
            // It grows with the wait, so the lowest priority wins in the end.
            pick.urgency = state.priority * (now.micros_since(pick.since) + TICK) as f32;
            total += size + USUAL_HEAD;
            true
        });
        if total > room {
            picks.sort_unstable_by(|a, b| b.urgency.total_cmp(&a.urgency));
            let mut used = 0;
            let fits = |pick: &&Pick| {
                let before = used;
                used += pick.size as usize + USUAL_HEAD;
                before < room
            };
            let count = picks.iter().take_while(fits).count();
            due.extend(picks.drain(count..).map(|pick| (pick.number, pick.since)));
        }
        picks.sort_unstable_by_key(|pick| u64::from(pick.is_bulky) << 32 | u64::from(pick.number));
    }

    /// Writes one bulky change, or as many others as fit a snapshot, and takes them off `picks`.
    #[inline]
    fn write<'a>(
        &mut self,
        now: Time,
        limit: usize,
        picks: &mut &[Pick],
        state_of: impl Fn(u32) -> &'a State,
        out: &mut Vec<u8>,
    ) {
        let (mut cursor, mut count) = (Cursor::default(), 0);
        let server_time = Time(now.0.saturating_add_signed(self.clock_offset));
        put_varint(out, self.flights.next);
        while let Some(&Pick { number, size, mask, is_bulky, .. }) = picks.first() {
            if count > 0 && (is_bulky || out.len() + MAX_HEAD + size as usize >= limit) {
                break;
            }
            *picks = &picks[1..];
            self.backlog.listed[number as usize] = false;
            let track = &mut self.tracks[number as usize];
            let state = state_of(track.key);
            let tag = (!self.is_server || track.needs > self.confirmed).then_some(track.tag);
            cursor.write(server_time, number, tag, state, mask, out);
            if is_bulky {
                // It is sure to arrive, and nothing follows it until it has.
                self.events += 1;
                (track.acked, track.needs, track.waits) = (state.version, self.events, true);
                self.bulk = (self.events, self.bulk.1 + size as usize);
                return;
            }
            (track.last, count) = (self.flights.next, count + 1);
            self.flights.load(Cargo { number, version: state.version });
        }
        self.flights.launch(now, count);
    }
}

/// What to do with the fate of an update.
fn settle(now: Time, tracks: &mut [Track], backlog: &mut Backlog) -> impl FnMut(u64, Cargo, bool) {
    move |sequence, Cargo { number, version }, arrived| {
        let track = &mut tracks[number as usize];
        if !track.is_open || sequence < track.first {
            return;
        }
        if arrived {
            track.acked = track.acked.max(version);
            return;
        }
        // If the peer has yet to hear of the object, that may be why.
        track.waits = true;
        // Otherwise a later snapshot holds all that this one did.
        if track.last == sequence {
            backlog.add(now, number);
        }
    }
}
