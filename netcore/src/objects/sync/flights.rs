//! The snapshots that have not been answered, and what each carried.

use std::collections::VecDeque;

use super::ACK_WINDOW;
use crate::Time;

/// Beyond this many, the oldest are forgotten if they are overdue, and otherwise nothing is sent.
const MAX_FLIGHTS: usize = 512;

/// One version of one object, in one snapshot.
#[derive(Clone, Copy)]
pub(super) struct Cargo {
    pub number: u32,
    pub version: u64,
}

struct Flight {
    sent_at: Time,
    cargo: usize,
}

#[derive(Default)]
pub(super) struct Flights {
    /// The number of the next snapshot.
    pub next: u64,
    flights: VecDeque<Flight>,
    cargo: VecDeque<Cargo>,
    /// How many at the front have been given up, and their cargo. They are kept, since a peer that
    /// polls slowly answers every snapshot late.
    overdue: usize,
    overdue_cargo: usize,
    resumed_at: Time,
}

impl Flights {
    fn first(&self) -> u64 {
        self.next - self.flights.len() as u64
    }

    /// How many more may be sent.
    pub fn room(&self) -> usize {
        MAX_FLIGHTS.saturating_sub(self.flights.len() - self.overdue)
    }

    /// Whether the peer has been sent snapshots for so many microseconds, and has answered none.
    pub fn is_unanswered_for(&mut self, micros: u64, now: Time) -> bool {
        let is_old = |sent_at| now.micros_since(sent_at) > micros;
        // What was lost before a pause, and was not worth sending again, says nothing of the peer.
        if self.flights.back().is_some_and(|flight| is_old(flight.sent_at)) {
            self.resumed_at = now;
        }
        self.flights.front().is_some_and(|flight| is_old(flight.sent_at.max(self.resumed_at)))
    }

    #[inline]
    pub fn oldest_awaited(&self) -> Option<Time> {
        self.flights.get(self.overdue).map(|flight| flight.sent_at)
    }

    #[inline]
    pub fn load(&mut self, cargo: Cargo) {
        self.cargo.push_back(cargo);
    }

    /// Notes a snapshot with the last so many that were loaded.
    pub fn launch(&mut self, now: Time, cargo: usize) {
        while self.flights.len() >= MAX_FLIGHTS && self.overdue > 0 {
            self.pop(|_| {});
        }
        self.flights.push_back(Flight { sent_at: now, cargo });
        self.next += 1;
    }

    fn pop(&mut self, visit: impl FnMut(Cargo)) {
        let Some(flight) = self.flights.pop_front() else { return };
        self.cargo.drain(..flight.cargo).for_each(visit);
        if self.overdue > 0 {
            (self.overdue, self.overdue_cargo) = (self.overdue - 1, self.overdue_cargo - flight.cargo);
        }
    }

    /// Gives up those that are late. `settle` gets the snapshot, the cargo and whether it arrived.
    #[inline]
    pub fn give_up(&mut self, is_late: impl Fn(Time) -> bool, mut settle: impl FnMut(u64, Cargo, bool)) {
        while let Some(flight) = self.flights.get(self.overdue).filter(|flight| is_late(flight.sent_at)) {
            let (sequence, end) = (self.first() + self.overdue as u64, self.overdue_cargo + flight.cargo);
            self.cargo.range(self.overdue_cargo..end).for_each(|&cargo| settle(sequence, cargo, false));
            (self.overdue, self.overdue_cargo) = (self.overdue + 1, end);
        }
    }

    /// Settles every snapshot before `next`.
    pub fn answer(&mut self, next: u64, missing: u64, mut settle: impl FnMut(u64, Cargo, bool)) {
        while self.first() < next.min(self.next) {
            let (sequence, was_awaited) = (self.first(), self.overdue == 0);
            let back = next - 1 - sequence;
            let arrived = back < ACK_WINDOW && missing >> back & 1 == 0;
            self.pop(|cargo| {
                if arrived || was_awaited {
                    settle(sequence, cargo, arrived);
                }
            });
        }
    }
}
