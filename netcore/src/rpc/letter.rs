//! A message that has been taken off its link, to be handled without the lock.

use std::sync::Arc;

use super::envelope::Envelope;
use super::levels::Relation;
use super::requests::Outcome;
use super::target::RelayTarget;
use super::types::{PeerType, PeerTypes};
use super::{Addressee, Decode, ObjectId, RpcErrorKind, Standing, Topic};
use crate::base::wire::{Malformed, Parsed, Reader};
use crate::codec::Input;
use crate::lifecycle::is_redirect;
use crate::link::{Connection, Conversation, Lane, Level, Message};
use crate::{DropReason, PlayerId, Time};

/// What a stored letter is counted as, beyond its bytes.
const BOOKKEEPING: usize = 128;

#[derive(Clone)]
pub(crate) struct Letter {
    pub(super) envelope: Envelope,
    pub(super) lane: Lane,
    pub(super) relation: Relation,
    /// On the server's clock.
    pub sent_at: Time,
    pub declared: Arc<PeerType>,
    pub object: Option<Addressee>,
    pub bytes: Vec<u8>,
    pub max_depth: usize,
    /// What only relays and replies need.
    pub(super) extra: Option<Box<Extra>>,
}

#[derive(Clone, Default)]
pub(super) struct Extra {
    pub relay: RelayTarget,
    pub outcome: Option<Outcome>,
}

/// How far a reader has come, which decides what must wait.
#[derive(Clone, Copy)]
pub(super) struct Progress {
    /// How many events of objects have been read.
    pub events: u64,
    pub level: Level,
}

/// What became of a message.
enum Taken {
    Letter,
    Declaration,
    Dropped(DropReason),
}

impl Letter {
    pub fn new(max_depth: usize) -> Self {
        let (declared, bytes) = (Arc::default(), Vec::new());
        Self {
            envelope: Envelope::ReplayEnd,
            lane: Lane::DEFAULT,
            relation: Relation::Current,
            sent_at: Time::ZERO,
            declared,
            object: None,
            bytes,
            max_depth,
            extra: None,
        }
    }

    pub fn name(&self) -> &str {
        self.outcome().map_or(&self.declared.name, |outcome| outcome.info.name)
    }

    /// The identity of the call, or of the request that this answers.
    #[inline]
    pub fn id(&self) -> u64 {
        self.outcome().map_or(self.declared.id, |outcome| outcome.info.id)
    }

    #[inline]
    pub fn sender(&self) -> Option<PlayerId> {
        if let Envelope::Call(sender) = self.envelope { sender } else { None }
    }

    /// What it is about, if it is one of the objects' own messages.
    #[inline]
    pub fn topic(&self) -> Option<Topic> {
        if let Envelope::Objects(topic) = self.envelope { Some(topic) } else { None }
    }

    #[inline]
    pub fn opens_level(&self) -> bool {
        self.relation == Relation::Opens
    }

    #[inline]
    pub fn is_notice(&self) -> bool {
        self.envelope == Envelope::Notice
    }

    /// Becomes word of something that has happened to an object.
    #[inline]
    pub fn set_notice(&mut self, declared: Arc<PeerType>, id: ObjectId, at: Time, bytes: &[u8]) {
        self.object = Some(Addressee { id, after: 0, type_id: declared.id, standing: Standing::Free });
        (self.envelope, self.sent_at, self.declared) = (Envelope::Notice, at, declared);
        self.relation = Relation::Current;
        bytes.clone_into(&mut self.bytes);
    }

    #[inline]
    pub(super) fn outcome(&self) -> Option<&Outcome> {
        self.extra.as_ref().filter(|_| matches!(self.envelope, Envelope::Reply(..)))?.outcome.as_ref()
    }

    pub(super) fn set_outcome(&mut self, now: Time, outcome: Outcome) {
        if outcome.error.is_some() {
            (self.envelope, self.sent_at) = (Envelope::Reply(outcome.id.0, super::ReplyStatus::Failed), now);
        }
        (self.object, self.relation) = (None, Relation::Current);
        self.extra.get_or_insert_default().outcome = Some(outcome);
    }

    /// A copy to keep, which takes [`Self::memory`].
    pub(super) fn stored(&self) -> Self {
        Self { declared: self.declared.clone(), bytes: self.bytes.clone(), extra: None, ..*self }
    }

    pub(super) fn memory(&self) -> usize {
        self.bytes.len() + BOOKKEEPING
    }

    pub fn shrink(&mut self) {
        super::shrink_scratch(&mut self.bytes);
    }

    #[inline]
    pub fn decode<'a, R: Decode<'a>>(&'a self) -> Result<R, RpcErrorKind> {
        let sender_fields = match self.declared.fingerprint == R::INFO.fingerprint {
            true => None,
            false => self.declared.fields_if_compatible(R::INFO)?,
        };
        R::decode(Input { bytes: &self.bytes, sender_fields, max_depth: self.max_depth })
            .map_err(RpcErrorKind::BadArguments)
    }

    /// Becomes the next message on `lanes`, and returns whether there was one.
    #[inline]
    pub(super) fn read(
        &mut self,
        link: &mut Connection,
        types: &mut PeerTypes,
        lanes: u32,
        progress: Progress,
    ) -> Parsed<bool> {
        loop {
            let taken = link.read(lanes | Lane::CONTROL.bit(), |lane, message| {
                self.take(lane, message, types, progress).transpose()
            });
            match taken?.transpose()? {
                None => return Ok(false),
                Some(Taken::Letter) => return Ok(true),
                Some(Taken::Declaration) => link.recheck(),
                Some(Taken::Dropped(reason)) => link.drops.count(reason),
            }
        }
    }

    /// As [`Self::read`], for a foreign peer, which does not say when it sent anything.
    pub(super) fn read_foreign(&mut self, now: Time, link: &mut Conversation, types: &mut PeerTypes) -> bool {
        let format = link.protocol().format;
        let read = link.read(|number, body| {
            let declared = types.foreign(format, number);
            if !Arc::ptr_eq(declared, &self.declared) {
                self.declared = declared.clone();
            }
            (self.envelope, self.lane, self.sent_at) = (Envelope::Call(None), Lane::DEFAULT, now);
            (self.object, self.relation) = (None, Relation::Current);
            body.clone_into(&mut self.bytes);
        });
        read.is_some()
    }

    /// `None` leaves a reliable call to wait for its declaration, object or level, which travel on other lanes.
    #[inline]
    fn take(
        &mut self,
        lane: Lane,
        message: Message<'_>,
        types: &mut PeerTypes,
        progress: Progress,
    ) -> Parsed<Option<Taken>> {
        if lane == Lane::CONTROL {
            // It is for the lifecycle, once the connection has ended.
            if is_redirect(message.bytes) {
                return Ok(None);
            }
            return types.declare(message.bytes).map(|()| Some(Taken::Declaration));
        }
        let mut reader = Reader(message.bytes);
        let (envelope, index, object) = Envelope::read(&mut reader)?;
        if envelope == Envelope::Relay {
            self.extra.get_or_insert_default().relay.read(&mut reader)?;
        }
        let unreliable = lane == Lane::UNRELIABLE;
        if !envelope.may_take(lane) {
            return Err(Malformed);
        }
        if !unreliable && lane != Lane::DEFAULT && message.level.is_after(progress.level) {
            return Ok(None);
        }
        // A reply is owed whatever the level, and the objects' own reliable messages are counted.
        let is_bound =
            unreliable || matches!(envelope, Envelope::Call(_) | Envelope::Request(_) | Envelope::Relay);
        let is_stale = is_bound && message.level != progress.level;
        if is_stale && !envelope.has_type() {
            return Ok(Some(Taken::Dropped(DropReason::OtherLevel)));
        }
        if envelope.has_type() {
            let has_overtaken = object.is_some_and(|object| object.after > progress.events);
            let Some((declared, newest)) = types.get(index).filter(|_| !has_overtaken) else {
                return Ok(unreliable.then_some(Taken::Dropped(DropReason::NotReady)));
            };
            if unreliable && declared.sequenced {
                if message.sequence < *newest {
                    return Ok(Some(Taken::Dropped(DropReason::Superseded)));
                }
                *newest = message.sequence;
            }
            if !Arc::ptr_eq(declared, &self.declared) {
                self.declared = declared.clone();
            }
        }
        (self.envelope, self.lane, self.sent_at, self.object) = (envelope, lane, message.sent_at, object);
        self.relation = if is_stale { Relation::Stale } else { Relation::Current };
        self.bytes.clear();
        self.bytes.extend_from_slice(reader.0);
        Ok(Some(Taken::Letter))
    }
}
