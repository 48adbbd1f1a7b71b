//! State on its way over one connection. Server and client each run both halves.
//!
//! A **snapshot** is an unreliable, numbered message with, for some objects, every field that has
//! changed since the version that the peer has acknowledged. An **event** is a reliable message:
//! an object appears, changes hands or goes, or has a change too large for a packet. Both sides
//! count the events, and the receiver confirms how many it has acted on.

mod budget;
mod flights;
mod receiver;
mod sender;
mod snapshot;

use std::convert::Infallible;

pub(super) use self::budget::Budget;
pub(super) use self::receiver::Receiver;
pub(super) use self::sender::{Picks, Sender};
pub(super) use self::snapshot::Update;
use self::snapshot::Updates;
use super::state::State;
use crate::Time;
use crate::base::wire::{Malformed, Parsed, Reader};
use crate::link::{Gauge, Lane, put_message};
use crate::rpc::{Letter, Topic, shrink_scratch};

/// How long an acknowledgement waits for a packet to ride in, in microseconds.
const ACK_DELAY: u64 = 70_000;
/// How many snapshots an acknowledgement covers.
const ACK_WINDOW: u64 = 56;

/// Where messages are written, one at a time. All of a side's connections share it.
#[derive(Default)]
pub(super) struct Draft(Vec<u8>);

impl Draft {
    #[inline]
    pub fn write(&mut self, topic: Topic, type_index: usize, body: impl FnOnce(&mut Vec<u8>)) -> &[u8] {
        shrink_scratch(&mut self.0);
        self.0.clear();
        let Ok(()) = put_message::<Infallible>(&mut self.0, |out| {
            topic.write(type_index, out);
            body(out);
            Ok(())
        });
        &self.0
    }
}

pub(super) struct Exchange {
    pub sender: Sender,
    pub receiver: Receiver,
}

impl Exchange {
    pub fn new(is_server: bool) -> Self {
        Self { sender: Sender::new(is_server), receiver: Receiver::default() }
    }

    /// When [`Self::transmit`] next has work.
    #[inline]
    pub fn next_at(&self) -> Time {
        self.sender.next_at().min(self.receiver.next_at())
    }

    /// Hands `emit` what is due. `state_of` finds a state by the key that its track was opened with.
    pub fn transmit<'a>(
        &mut self,
        now: Time,
        gauge: Gauge,
        (draft, picks): (&mut Draft, &mut Picks),
        state_of: impl Fn(u32) -> &'a State,
        mut emit: impl FnMut(Lane, &[u8]),
    ) {
        let sent = self.sender.transmit(now, gauge, draft, picks, state_of, &mut emit);
        if sent || gauge.has_queued || self.receiver.next_at() <= now {
            self.receiver.transmit(draft, emit);
        }
    }

    /// Ends the handling of a message, once its updates have been taken. `whole` is `false` if one of
    /// them has overtaken the event that it depends on.
    pub fn finish(&mut self, now: Time, incoming: Incoming<'_>, whole: bool) -> Parsed<()> {
        match incoming {
            Incoming::Ack { next, missing } => self.sender.acknowledge(now, next, missing)?,
            Incoming::Confirm(events) => self.sender.confirm(events)?,
            Incoming::Snapshot(updates) => self.receiver.note_snapshot(now, updates.sequence, whole),
            Incoming::Bulky(_) => _ = self.receiver.note_event(now),
        }
        Ok(())
    }
}

/// A message that either side may send.
pub(super) enum Incoming<'a> {
    Ack { next: u64, missing: u64 },
    Confirm(u64),
    Snapshot(Updates<'a>),
    Bulky(Updates<'a>),
}

impl<'a> Incoming<'a> {
    pub fn read(topic: Topic, letter: &'a Letter) -> Parsed<Self> {
        let mut reader = Reader(&letter.bytes);
        Ok(match topic {
            Topic::Ack => Self::Ack { next: reader.varint()?, missing: reader.varint()? },
            Topic::Confirm => Self::Confirm(reader.varint()?),
            Topic::Snapshot => Self::Snapshot(Updates::new(topic, letter.sent_at, reader)?),
            Topic::Bulky => Self::Bulky(Updates::new(topic, letter.sent_at, reader)?),
            _ => return Err(Malformed),
        })
    }

    #[inline]
    pub fn next_update(&mut self) -> Parsed<Option<Update<'a>>> {
        match self {
            Self::Snapshot(updates) | Self::Bulky(updates) => updates.next(),
            _ => Ok(None),
        }
    }
}
