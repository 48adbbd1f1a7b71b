//! The header that says what a message on an RPC lane is.

use super::{GroupId, Target};
use crate::PlayerId;
use crate::base::wire::{Malformed, Parsed, Reader, put_varint};

const FROM: u8 = 0;
const REQUEST: u8 = 1;
const REPLY: u8 = 2;
const RELAY: u8 = 3;
const REPLAY_BEGIN: u8 = 4;
const REPLAY_END: u8 = 5;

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
}

impl Envelope {
    /// Whether the message is of a declared type.
    #[inline]
    pub fn has_type(self) -> bool {
        matches!(self, Self::Call(_) | Self::Request(_) | Self::Relay)
    }

    #[inline]
    pub fn write(self, type_index: usize, relay: Option<&Target<'_>>, out: &mut Vec<u8>) {
        let (kind, number) = match self {
            Self::Call(None) => return put_varint(out, type_index as u64 * 2),
            Self::Call(Some(sender)) => (FROM, Some(sender.0 & ((1 << 56) - 1))),
            Self::Request(id) => (REQUEST, Some(id)),
            Self::Reply(id, _) => (REPLY, Some(id)),
            Self::Relay => (RELAY, None),
            Self::ReplayBegin(group) => (REPLAY_BEGIN, Some(group.map_or(0, |group| u64::from(group.0) + 1))),
            Self::ReplayEnd => (REPLAY_END, None),
        };
        put_varint(out, type_index as u64 * 2 + 1);
        out.push(kind);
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

    /// Returns the envelope and the type's index. A relay's target is left to read.
    #[inline]
    pub fn read(reader: &mut Reader<'_>) -> Parsed<(Self, usize)> {
        let head = reader.bounded(2 * super::types::MAX_TYPES - 1)?;
        if head % 2 == 0 {
            return Ok((Self::Call(None), head / 2));
        }
        let envelope = match reader.u8()? {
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
            _ => return Err(Malformed),
        };
        Ok((envelope, head / 2))
    }
}
