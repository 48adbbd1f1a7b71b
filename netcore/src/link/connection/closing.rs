//! Ending a connection: the reason follows the data, and both are repeated until a deadline.

use super::{Connection, Ending};
use crate::Time;
use crate::base::wire::{put_counted, put_varint};
use crate::link::frame;
use crate::link::inbound::Inbound;
use crate::link::outbound::Outbound;

/// The linger time stretches to this many round trips, but at most tenfold.
const LINGER_ROUND_TRIPS: u64 = 10;
/// What a path is taken for while data waits and no round trip has been measured, in microseconds.
const SLOW_PATH: u64 = 1_500_000;
/// It starts again whenever data gets through, up to this many times the setting in all.
const MAX_LINGERS: u64 = 30;
/// A close is repeated each round trip, but at least this many times within the linger time.
const MIN_REPEATS: u64 = 32;

pub(super) struct Closing {
    reason: Vec<u8>,
    /// When undelivered data is given up, which leaves time for the reason alone to get through.
    give_up_at: Time,
    deadline: Time,
    last_deadline: Time,
    linger: u64,
    /// What was unacknowledged when the deadline was set.
    backlog: usize,
    repeat_at: Time,
    due: bool,
    pub acknowledged: bool,
    finished: bool,
}

impl Closing {
    fn extend(&mut self, now: Time, backlog: usize, linger: u64) {
        (self.backlog, self.linger) = (backlog, linger);
        self.deadline = now.plus_micros(self.linger).min(self.last_deadline);
        self.give_up_at = Time(self.deadline.0.saturating_sub(self.linger / 4));
    }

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
        let linger = self.linger();
        let unanswerable = !self.is_confirmed() && self.settings.is_server;
        self.inbound = Inbound::new();
        self.ending.take_if(|ending| *ending == Ending::Violation);
        self.closing = Some(Box::new(Closing {
            reason: reason.to_vec(),
            give_up_at: now.plus_micros(linger / 4 * 3),
            deadline: now.plus_micros(if unanswerable { linger / 8 } else { linger }),
            last_deadline: now.plus_micros(self.settings.linger.saturating_mul(MAX_LINGERS)),
            linger,
            backlog: self.outbound.backlog(),
            repeat_at: Time::NEVER,
            due: true,
            acknowledged: false,
            finished: self.ending.is_some(),
        }));
    }

    fn linger(&self) -> u64 {
        let is_unknown = self.sent.rtt.least.is_none() && self.lanes_open && self.outbound.backlog() > 0;
        let rtt = if is_unknown { SLOW_PATH } else { self.sent.rtt.smoothed };
        (LINGER_ROUND_TRIPS * rtt).clamp(self.settings.linger, self.settings.linger.saturating_mul(10))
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
        if self.closing.is_none() {
            return;
        }
        let (backlog, linger) = (self.outbound.backlog(), self.linger());
        let Some(closing) = &mut self.closing else { return };
        if backlog < closing.backlog && closing.give_up_at != Time::NEVER {
            closing.extend(now, backlog, linger);
        }
        if closing.deadline <= now || (closing.acknowledged && self.outbound.backlog() == 0) {
            closing.finished = true;
        } else if closing.give_up_at <= now {
            self.abandon_queue();
        } else if closing.repeat_at <= now {
            (closing.repeat_at, closing.due) = (Time::NEVER, true);
            // On a slow path a round trip is too long to wait before each new try.
            if !self.route.carrier.lossless {
                self.outbound.repeat_oldest();
                self.probes = 1;
            }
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
        closing.repeat_at =
            now.plus_micros(self.sent.rtt.patience().min(closing.linger / MIN_REPEATS).max(1000));
        true
    }
}
