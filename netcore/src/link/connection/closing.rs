//! Ending a connection: the reason follows the data, and both are repeated until a deadline.

use super::{Connection, Ending};
use crate::Time;
use crate::base::wire::{put_counted, put_varint};
use crate::link::frame;
use crate::link::inbound::Inbound;
use crate::link::outbound::Outbound;

/// The linger time stretches to this many round trips, but at most fivefold.
const LINGER_ROUND_TRIPS: u64 = 10;
/// A close is repeated each round trip, but at least this many times within the linger time.
const MIN_REPEATS: u64 = 32;

pub(super) struct Closing {
    reason: Vec<u8>,
    /// When undelivered data is given up, which leaves time for the reason alone to get through.
    give_up_at: Time,
    deadline: Time,
    longest_pause: u64,
    repeat_at: Time,
    due: bool,
    pub acknowledged: bool,
    finished: bool,
}

impl Closing {
    pub fn next_timer(&self) -> Time {
        if self.finished { Time::NEVER } else { self.repeat_at.min(self.give_up_at).min(self.deadline) }
    }
}

impl Connection {
    /// Delivers what is queued, then `reason`. Nothing more is read.
    pub fn close(&mut self, now: Time, reason: &[u8]) {
        if self.closing.is_some() {
            return;
        }
        let shortest = self.settings.linger;
        let linger =
            (LINGER_ROUND_TRIPS * self.sent.rtt.smoothed).clamp(shortest, shortest.saturating_mul(5));
        let unanswerable = !self.is_confirmed() && self.settings.is_server;
        self.inbound = Inbound::new();
        self.ending.take_if(|ending| *ending == Ending::Violation);
        self.closing = Some(Box::new(Closing {
            reason: reason.to_vec(),
            give_up_at: now.plus_micros(linger / 4 * 3),
            deadline: now.plus_micros(if unanswerable { linger / 8 } else { linger }),
            longest_pause: linger / MIN_REPEATS,
            repeat_at: Time::NEVER,
            due: true,
            acknowledged: false,
            finished: self.ending.is_some(),
        }));
    }

    /// Gives up what is queued, so that a close need not wait for it.
    pub fn abandon_queue(&mut self) {
        self.outbound = Outbound::new();
        if let Some(closing) = &mut self.closing {
            // A close that was sent before promised data that will now never come.
            self.sent.manifest.withdraw_closes();
            (closing.give_up_at, closing.acknowledged, closing.due) = (Time::NEVER, false, true);
        }
    }

    /// Whether it has ended and owes the peer nothing more.
    #[inline]
    pub fn is_finished(&self) -> bool {
        self.is_spent() && self.received.ack_at() == Time::NEVER
    }

    /// Ends it at once, as the peer is gone. A close that had been announced still gives the reason.
    pub(in crate::link) fn lose(&mut self) {
        let ending = self.peer_close.take().map_or(Ending::Lost, |(_, reason)| Ending::Closed(reason));
        self.end(ending);
        self.received.cancel_ack();
    }

    pub(super) fn end(&mut self, ending: Ending) {
        self.ending.get_or_insert(ending);
        self.outbound = Outbound::new();
        if let Some(closing) = &mut self.closing {
            closing.finished = true;
        }
    }

    /// Whether it can only still acknowledge.
    #[inline]
    pub(super) fn is_spent(&self) -> bool {
        self.closing.as_ref().map_or(self.ending.is_some(), |closing| closing.finished)
    }

    #[inline]
    pub(super) fn advance_close(&mut self, now: Time) {
        if let Some((total, _)) = self.peer_close
            && (self.closing.is_some() || self.inbound.total() >= total)
            && let Some((_, reason)) = self.peer_close.take()
        {
            self.end(Ending::Closed(reason));
        }
        let Some(closing) = &mut self.closing else { return };
        if closing.deadline <= now || (closing.acknowledged && self.outbound.backlog() == 0) {
            closing.finished = true;
        } else if closing.give_up_at <= now {
            self.abandon_queue();
        } else if closing.acknowledged {
            closing.repeat_at = Time::NEVER;
        } else if closing.repeat_at <= now {
            (closing.repeat_at, closing.due) = (Time::NEVER, true);
        }
    }

    #[inline]
    pub(super) fn close_due(&self) -> bool {
        self.closing.as_ref().is_some_and(|closing| closing.due && !closing.finished)
            && self.outbound.total_if_sent().is_some()
    }

    /// Writes the close if it is due and fits, and returns whether it did.
    #[inline]
    pub(super) fn write_close(&mut self, now: Time, out: &mut Vec<u8>, limit: usize) -> bool {
        let Some(closing) = self.closing.as_mut().filter(|closing| closing.due) else { return false };
        let fits = out.len() + closing.reason.len() + 11 <= limit;
        let Some(total) = self.outbound.total_if_sent().filter(|_| fits) else { return false };
        out.push(frame::CLOSE);
        put_varint(out, total);
        put_counted(out, &closing.reason);
        closing.due = false;
        closing.repeat_at = now.plus_micros(self.sent.rtt.patience().min(closing.longest_pause).max(1000));
        true
    }
}
