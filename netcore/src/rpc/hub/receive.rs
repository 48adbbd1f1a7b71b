//! Players are heard in turns, and one that talks too fast is made to wait.

use super::fanout::Audience;
use super::{Hub, Player};
use crate::base::wire::{Malformed, Parsed};
use crate::lifecycle::{Applicant, Departure, GuestId, Remark, Roster, Turn};
use crate::link::{Lane, Link, Slot};
use crate::rpc::Letter;
use crate::rpc::envelope::Envelope;
use crate::rpc::letter::Progress;
use crate::{DisconnectReason, DropReason, Limits, PlayerId, Time};

const CALLS_PER_TURN: u32 = 64;

pub(crate) enum HubEvent {
    Approval(Box<Applicant>),
    Guest(GuestId, Box<Remark>),
    /// The player has fallen silent, or with `false` is back.
    Interrupted(PlayerId, bool),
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
                    self.roster.links.review(now, slot);
                    continue;
                }
                Some(turn) => turn,
                None => (self.next_slot(now)?, CALLS_PER_TURN),
            };
            if let Some(event) = self.serve(now, slot, left, letter) {
                return Some(event);
            }
            self.roster.links.review(now, slot);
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

    /// Slows the player whose call is being passed on to one who is falling behind, so that it cannot
    /// flood that one out of the game.
    #[cold]
    pub(super) fn charge_for_strain(&mut self, now: Time, audience: Audience<'_>) {
        let talker = self.turn.and_then(|(slot, _)| Roster::player_at(&mut self.roster.links, slot));
        if let Some((id, _, player)) = talker
            && self.fanout.strain.touches(now, audience, &self.groups, id)
        {
            player.allowance.spend_on_strain(now, &self.roster.limits);
        }
    }

    fn next_departure(&mut self, now: Time, letter: &mut Letter) -> Option<HubEvent> {
        let player = self.roster.departures.front()?.player;
        if let Some(outcome) = self.requests.pop_disconnected(player) {
            letter.set_outcome(now, outcome);
            return Some(HubEvent::Letter(player));
        }
        let Departure { reason, address, state, .. } = self.roster.departures.pop_front()?;
        self.debts.leave(now, address, state.allowance);
        self.fanout.strain.forget(player);
        Some(HubEvent::Disconnected(player, reason.into()))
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
            Turn::Guest(guest, remark) => return Some(HubEvent::Guest(guest, remark.into())),
            Turn::Player(id, link, player, limits) => (id, link, player, limits),
        };
        if let Some(interrupted) = link.take_news() {
            self.turn = Some((slot, left));
            return Some(HubEvent::Interrupted(id, interrupted));
        }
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
                link.drops_mut().count(DropReason::Malformed);
                DisconnectReason::ProtocolViolation
            }
        };
        self.close(now, id, reason);
        None
    }
}

impl Player {
    #[inline]
    fn hear(&mut self, now: Time, link: &mut Link, limits: &Limits, letter: &mut Letter) -> Parsed<Heard> {
        let [reliable_at, unreliable_at] = self.allowance.open_at(now, limits);
        let heard = match link {
            Link::Native(link) => {
                if unreliable_at > now {
                    link.discard_unreliable(DropReason::RateLimited)?;
                }
                let lanes = if reliable_at > now { Lane::UNRELIABLE.bit() } else { u32::MAX };
                letter.read(link, &mut self.types, lanes, Progress { events: u64::MAX, level: link.level })?
            }
            Link::Foreign(link) => reliable_at <= now && letter.read_foreign(now, link, &mut self.types),
        };
        if !heard {
            return Ok(if link.readable() == 0 {
                Heard::Nothing
            } else {
                Heard::ThrottledUntil(reliable_at)
            });
        }
        let limit = if letter.lane == Lane::UNRELIABLE {
            limits.unreliable_message
        } else {
            limits.message_to_server
        };
        match letter.envelope {
            Envelope::Call(None) | Envelope::Request(_) | Envelope::Relay if letter.bytes.len() <= limit => {}
            // A reply has a byte more, which counts its fields.
            Envelope::Reply(..) if letter.bytes.len() <= limit + 1 => {}
            Envelope::Objects(_) => {}
            _ => return Err(Malformed),
        }
        self.allowance.spend(now, limits, letter.lane, letter.bytes.len());
        let offset = link.native().map_or(0, |link| link.clock_offset());
        letter.sent_at = Time(letter.sent_at.0.saturating_add_signed(-offset)).min(now);
        Ok(Heard::Letter)
    }
}
