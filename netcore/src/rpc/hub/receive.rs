//! Players are heard in turns, and one that talks too fast is made to wait.

use super::fanout::Audience;
use super::{Hub, Player};
use crate::base::wire::{Malformed, Parsed};
use crate::lifecycle::{Applicant, Roster, Turn};
use crate::link::{Connection, Lane, Slot};
use crate::rpc::Letter;
use crate::rpc::envelope::Envelope;
use crate::{DisconnectReason, DropReason, Limits, PlayerId, Time};

const CALLS_PER_TURN: u32 = 64;
/// How many times dearer a call's bytes are if it is passed on while a player is falling behind.
const STRAIN_FACTOR: u64 = 64;

pub(crate) enum HubEvent {
    Approval(Box<Applicant>),
    /// The letter holds this player's call, or the outcome of a request to it.
    Letter(PlayerId),
    Disconnected(PlayerId, Box<DisconnectReason>),
}

enum Heard {
    Letter,
    Nothing,
    ThrottledUntil(Time),
}

impl Hub {
    /// When [`Self::next_event`] or [`Self::next_timeout`] next has something.
    pub fn next_event_at(&self) -> Time {
        if self.turn.is_some() || self.roster.links.has_ready() || !self.roster.departures.is_empty() {
            return Time::ZERO;
        }
        let throttled = self.throttled.first().map_or(Time::NEVER, |&(until, _)| until);
        throttled.min(self.roster.next_deadline()).min(self.requests.next_deadline())
    }

    #[inline]
    pub fn next_event(&mut self, now: Time, letter: &mut Letter) -> Option<HubEvent> {
        loop {
            if !self.roster.departures.is_empty() {
                return self.next_departure(now, letter);
            }
            let (slot, left) = match self.turn.take() {
                Some((slot, 0)) => {
                    self.roster.links.mark_ready(slot);
                    continue;
                }
                Some(turn) => turn,
                None => (self.next_slot(now)?, CALLS_PER_TURN),
            };
            if let Some(event) = self.serve(now, slot, left, letter) {
                return Some(event);
            }
        }
    }

    /// Asked after the calls have been handled, so that a reply that has arrived beats its timeout.
    /// `heard_until` is when the transports were last read for them.
    pub fn next_timeout(&mut self, heard_until: Time, now: Time, letter: &mut Letter) -> Option<HubEvent> {
        self.roster.expire(heard_until, now);
        let Some(outcome) = self.requests.pop_expired(heard_until) else {
            return self.next_departure(now, letter);
        };
        letter.set_outcome(now, outcome);
        Some(HubEvent::Letter(outcome.peer))
    }

    /// Slows the player whose call is being passed on, so that it cannot flood a slower one out of the
    /// game. Those who say little notice nothing, so a player cannot mute them by falling behind.
    #[cold]
    pub(super) fn charge_for_strain(&mut self, now: Time, audience: Audience<'_>) {
        let Some((slot, _)) = self.turn else { return };
        let Some((id, _, player)) = Roster::player_at(&mut self.roster.links, slot) else { return };
        if !matches!(audience, Audience::Listed(listed) if listed.iter().all(|&other| other == id)) {
            let bytes = std::mem::take(&mut player.last_call_bytes);
            player.bytes.spend(&self.roster.limits.inbound_bytes, now, bytes * (STRAIN_FACTOR - 1));
        }
    }

    fn next_departure(&mut self, now: Time, letter: &mut Letter) -> Option<HubEvent> {
        let &(player, _) = self.roster.departures.front()?;
        if let Some(outcome) = self.requests.pop_disconnected(player) {
            letter.set_outcome(now, outcome);
            return Some(HubEvent::Letter(player));
        }
        self.roster
            .departures
            .pop_front()
            .map(|(player, reason)| HubEvent::Disconnected(player, reason.into()))
    }

    #[inline]
    fn next_slot(&mut self, now: Time) -> Option<Slot> {
        while let Some(&(_, slot)) = self.throttled.first().filter(|(until, _)| *until <= now) {
            self.throttled.pop_first();
            if let Some((_, _, player)) = Roster::player_at(&mut self.roster.links, slot) {
                player.throttled = false;
                self.roster.links.mark_ready(slot);
            }
        }
        self.roster.links.pop_ready()
    }

    #[inline]
    fn serve(&mut self, now: Time, slot: Slot, left: u32, letter: &mut Letter) -> Option<HubEvent> {
        let (id, link, player, limits) = match self.roster.take_turn(now, slot) {
            Turn::Nothing => return None,
            Turn::Approval(applicant) => return Some(HubEvent::Approval(applicant.into())),
            Turn::Player(id, link, player, limits) => (id, link, player, limits),
        };
        let reason = match player.hear(now, link, limits, letter) {
            Ok(Heard::Letter) => {
                self.turn = Some((slot, left - 1));
                if let Envelope::Reply(request, status) = letter.envelope {
                    letter.set_outcome(now, self.requests.answer(id, request, status)?);
                }
                return Some(HubEvent::Letter(id));
            }
            Ok(Heard::ThrottledUntil(until)) => {
                if !std::mem::replace(&mut player.throttled, true) {
                    self.throttled.insert((until, slot));
                }
                return None;
            }
            Ok(Heard::Nothing) => Roster::<Player>::reason_for(link.ending()?),
            Err(Malformed) => {
                link.drops.count(DropReason::Malformed);
                DisconnectReason::ProtocolViolation
            }
        };
        self.close(now, id, reason);
        None
    }
}

impl Player {
    /// Reliable calls beyond the rate stay unread, which withholds the player's credit.
    /// What a leaving player had already got through is bounded, and is read at once.
    #[inline]
    fn hear(
        &mut self,
        now: Time,
        link: &mut Connection,
        limits: &Limits,
        letter: &mut Letter,
    ) -> Parsed<Heard> {
        let open_at =
            self.calls.open_at(&limits.inbound_calls).max(self.bytes.open_at(&limits.inbound_bytes));
        if open_at > now && link.ending().is_none() {
            while link.read(Lane::UNRELIABLE.bit(), |_, _| Some(()))?.is_some() {
                link.drops.count(DropReason::RateLimited);
            }
            return Ok(if link.readable() == 0 { Heard::Nothing } else { Heard::ThrottledUntil(open_at) });
        }
        if !letter.read(link, &mut self.types, u32::MAX)? {
            return Ok(Heard::Nothing);
        }
        let allowed = match letter.envelope {
            Envelope::Call(None) | Envelope::Request(_) | Envelope::Relay => 0,
            Envelope::Reply(..) => 1,
            Envelope::Call(Some(_)) | Envelope::ReplayBegin(_) | Envelope::ReplayEnd => {
                return Err(Malformed);
            }
        } + if letter.lane == Lane::UNRELIABLE {
            limits.unreliable_message
        } else {
            limits.message_to_server
        };
        if letter.bytes.len() > allowed {
            return Err(Malformed);
        }
        self.calls.spend(&limits.inbound_calls, now, 1);
        self.last_call_bytes = letter.bytes.len() as u64;
        self.bytes.spend(&limits.inbound_bytes, now, self.last_call_bytes);
        letter.sent_at = Time(letter.sent_at.0.saturating_add_signed(-link.clock_offset())).min(now);
        Ok(Heard::Letter)
    }
}
