//! Tells the sender what has been applied, which the link's own acknowledgements cannot: a client
//! that holds or stalls drops snapshots that have arrived.

use super::{ACK_DELAY, ACK_WINDOW, Draft};
use crate::Time;
use crate::base::wire::put_varint;
use crate::link::Lane;
use crate::rpc::Topic;

/// An acknowledgement is made for every so many snapshots, so that three cover each.
const ACK_EVERY: u32 = 16;

#[derive(Clone, Copy, Default)]
struct Ack {
    /// One more than the newest snapshot.
    next: u64,
    /// A bit for each of those before `next` that was not applied, the newest lowest.
    missing: u64,
}

#[derive(Default)]
pub(in crate::objects) struct Receiver {
    /// How many events have been acted on, and how many of them the sender has been told of.
    pub events: u64,
    confirmed: u64,
    ack: Ack,
    unacknowledged: u32,
    made: Vec<Ack>,
    due: Option<Time>,
}

impl Receiver {
    #[inline]
    pub fn next_at(&self) -> Time {
        self.due.unwrap_or(Time::NEVER)
    }

    /// Returns the event's number, counting from 1.
    pub fn note_event(&mut self, now: Time) -> u64 {
        self.due.get_or_insert(now.plus_micros(ACK_DELAY));
        self.events += 1;
        self.events
    }

    pub(super) fn note_snapshot(&mut self, now: Time, sequence: u64, applied: bool) {
        let Ack { next, missing } = &mut self.ack;
        let shows_loss = sequence > *next;
        let ahead = (sequence + 1).saturating_sub(*next).min(ACK_WINDOW);
        *missing = !(!*missing << ahead) & ((1 << ACK_WINDOW) - 1);
        *next = (sequence + 1).max(*next);
        *missing &= !(u64::from(applied) << (*next - 1 - sequence).min(ACK_WINDOW));
        self.unacknowledged += 1;
        if self.unacknowledged == ACK_EVERY {
            self.make_ack();
        }
        let delay = if shows_loss || !self.made.is_empty() { 0 } else { ACK_DELAY };
        self.due = Some(self.next_at().min(now.plus_micros(delay)));
    }

    fn make_ack(&mut self) {
        self.made.extend((std::mem::take(&mut self.unacknowledged) > 0).then_some(self.ack));
    }

    #[inline]
    pub(super) fn transmit(&mut self, draft: &mut Draft, mut emit: impl FnMut(Lane, &[u8])) {
        if self.due.take().is_none() {
            return;
        }
        if std::mem::replace(&mut self.confirmed, self.events) != self.events {
            emit(Lane::DEFAULT, draft.write(Topic::Confirm, 0, |out| put_varint(out, self.events)));
        }
        self.make_ack();
        for Ack { next, missing } in self.made.drain(..) {
            let write = |out: &mut _| [next, missing].into_iter().for_each(|value| put_varint(out, value));
            emit(Lane::UNRELIABLE, draft.write(Topic::Ack, 0, write));
        }
    }
}
