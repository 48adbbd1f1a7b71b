//! The header that says what a message on an RPC lane is.

use super::{Addressee, GroupId, ObjectId, Target};
use crate::PlayerId;
use crate::base::wire::{Malformed, Parsed, Reader, put_varint};
use crate::link::Lane;

const FROM: u8 = 0;
const REQUEST: u8 = 1;
const REPLY: u8 = 2;
const RELAY: u8 = 3;
const REPLAY_BEGIN: u8 = 4;
const REPLAY_END: u8 = 5;
/// Only a call on an object needs this kind.
const PLAIN: u8 = 6;
const LEVEL: u8 = 7;
/// Added to the kind of a call, a request or a relay.
const ON_OBJECT: u8 = 0x80;

/// What a message of the objects' own is about. These are its kinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Topic {
    Appear = 8,
    Restate,
    Hide,
    Destroy,
    Bulky,
    Confirm,
    Snapshot,
    Ack,
}

impl Topic {
    fn of_kind(kind: u8) -> Option<Self> {
        use Topic::*;
        [Appear, Restate, Hide, Destroy, Bulky, Confirm, Snapshot, Ack]
            .into_iter()
            .find(|&it| it as u8 == kind)
    }

    #[inline]
    pub fn write(self, type_index: usize, out: &mut Vec<u8>) {
        Envelope::Objects(self).write(type_index, None, None, out);
    }

    #[inline]
    pub fn lane(self) -> Lane {
        if matches!(self, Self::Snapshot | Self::Ack) { Lane::UNRELIABLE } else { Lane::DEFAULT }
    }

    /// Whether it is among the messages that both sides count.
    pub fn is_event(self) -> bool {
        self as u8 <= Self::Bulky as u8
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplyStatus {
    Answered,
    Failed,
    Unsupported,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Envelope {
    /// The sender is set where the server passes on a player's call.
    Call(Option<PlayerId>),
    Request(u64),
    Reply(u64, ReplyStatus),
    /// The target follows.
    Relay,
    ReplayBegin(Option<GroupId>),
    ReplayEnd,
    /// A fence follows. The next call on its lane starts a new level.
    Level,
    Objects(Topic),
    /// Never sent: what has happened to an object, on its way to a handler.
    Notice,
}

impl Envelope {
    /// Whether the message is of a declared type.
    #[inline]
    pub fn has_type(self) -> bool {
        matches!(self, Self::Call(_) | Self::Request(_) | Self::Relay | Self::Objects(Topic::Appear))
    }

    #[inline]
    pub fn may_take(self, lane: Lane) -> bool {
        match self {
            Self::Call(_) | Self::Relay => true,
            Self::Objects(topic) => topic.lane() == lane,
            Self::Level => lane == Lane::DEFAULT,
            _ => lane != Lane::UNRELIABLE,
        }
    }

    #[inline]
    pub fn write(
        self,
        type_index: usize,
        on: Option<Addressee>,
        relay: Option<&Target<'_>>,
        out: &mut Vec<u8>,
    ) {
        let (kind, number) = match self {
            Self::Call(None) if on.is_none() => return put_varint(out, type_index as u64 * 2),
            Self::Call(None) => (PLAIN, None),
            Self::Call(Some(sender)) => (FROM, Some(sender.0 & ((1 << 56) - 1))),
            Self::Request(id) => (REQUEST, Some(id)),
            Self::Reply(id, _) => (REPLY, Some(id)),
            Self::Relay => (RELAY, None),
            Self::ReplayBegin(group) => (REPLAY_BEGIN, Some(group.map_or(0, |group| u64::from(group.0) + 1))),
            Self::ReplayEnd => (REPLAY_END, None),
            Self::Level => (LEVEL, None),
            Self::Objects(topic) => (topic as u8, None),
            Self::Notice => unreachable!("a notice is never sent"),
        };
        put_varint(out, type_index as u64 * 2 + 1);
        out.push(kind | on.map_or(0, |_| ON_OBJECT));
        if let Some(Addressee { id, after, .. }) = on {
            put_varint(out, id.0);
            put_varint(out, after);
        }
        if let Some(number) = number {
            put_varint(out, number);
        }
        if let Self::Reply(_, status) = self {
            out.push(status as u8);
        }
        if let Some(target) = relay {
            target.write(out);
        }
    }

    /// Returns the envelope, the type's index and the object. A relay's target is left to read.
    #[inline]
    pub fn read(reader: &mut Reader<'_>) -> Parsed<(Self, usize, Option<Addressee>)> {
        let head = reader.bounded(2 * super::types::MAX_TYPES - 1)?;
        if head % 2 == 0 {
            return Ok((Self::Call(None), head / 2, None));
        }
        let (kind, mut on) = (reader.u8()?, None);
        if matches!(kind ^ ON_OBJECT, PLAIN | FROM | REQUEST | RELAY) {
            on = Some(Addressee::new(ObjectId(reader.varint()?), reader.varint()?));
        }
        let envelope = match kind ^ on.map_or(0, |_| ON_OBJECT) {
            PLAIN if on.is_some() => Self::Call(None),
            FROM => Self::Call(Some(PlayerId(reader.varint()?))),
            REQUEST => Self::Request(reader.varint()?),
            REPLY => {
                let statuses = [ReplyStatus::Answered, ReplyStatus::Failed, ReplyStatus::Unsupported];
                Self::Reply(reader.varint()?, *statuses.get(usize::from(reader.u8()?)).ok_or(Malformed)?)
            }
            RELAY => Self::Relay,
            REPLAY_BEGIN => {
                let group =
                    reader.varint()?.checked_sub(1).map(u32::try_from).transpose().map_err(|_| Malformed)?;
                Self::ReplayBegin(group.map(GroupId))
            }
            REPLAY_END => Self::ReplayEnd,
            LEVEL => Self::Level,
            kind => Self::Objects(Topic::of_kind(kind).ok_or(Malformed)?),
        };
        Ok((envelope, head / 2, on))
    }
}
