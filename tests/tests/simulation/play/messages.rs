//! A call of each kind, and an object.

use std::collections::BTreeMap;

use fastrand::Rng;
use netcore::RequestId;
use netcore::prelude::*;
use serde::{Deserialize, Serialize};

use crate::journal::{End, Id, Kind, Replica, Step};

#[derive(Rpc, Serialize, Deserialize)]
pub struct Plain(pub Id);

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(keep_last = 2)]
pub struct LastTwo(pub Id);

#[derive(Rpc, Serialize, Deserialize)]
pub struct Keyed {
    #[rpc(key)]
    pub key: u8,
    pub id: Id,
}

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(reply = Id)]
pub struct Ask(pub Id);

#[derive(Rpc, Serialize, Deserialize)]
pub struct Load(pub Id);

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(channel = 1)]
pub struct SecondChannel(pub Id);

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(channel = 7)]
pub struct Download(pub Padded);

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(unordered)]
pub struct Unordered(pub Padded);

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(unreliable)]
pub struct Unreliable(pub Padded);

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(sequenced)]
pub struct Sequenced(pub Id);

/// An id with text that follows from it, and that often takes several packets.
#[derive(Serialize, Deserialize)]
pub struct Padded(Id, String);

impl Padded {
    pub fn new(id: Id) -> Self {
        Self(id, format!("{id:07},").repeat([0, 3, 40, 170, 400][id as usize % 5]))
    }

    /// Damaged text gives an id that was never sent.
    pub fn id(&self) -> Id {
        if self.1 == Self::new(self.0).1 { self.0 } else { Id::MAX }
    }
}

#[derive(Object)]
pub struct Thing {
    state: Id,
    #[object(owner_only)]
    secret: Id,
    /// Changes less often than the rest, so that a change that builds on the wrong state shows.
    coarse: Id,
}

impl Thing {
    pub fn new(state: Id) -> Self {
        Self { state, secret: state, coarse: state / 16 }
    }

    pub fn replica(&self, owner: Option<PlayerId>) -> Replica {
        let state = if self.coarse == self.state / 16 { self.state } else { Id::MAX };
        Replica { owner, state, secret: self.secret }
    }
}

pub fn bufferable_kind(rng: &mut Rng) -> Kind {
    [Kind::Plain, Kind::LastTwo, Kind::Keyed(rng.u8(..2))][rng.usize(..3)]
}

pub fn any_kind(rng: &mut Rng) -> Kind {
    use Kind::*;
    [Plain, Plain, SecondChannel, Download, Unordered, Unreliable, Sequenced][rng.usize(..7)]
}

/// Evaluates `$send` with `$call` as the message for a note.
macro_rules! with_call {
    ($note:expr, |$call:ident| $send:expr) => {
        with_call!($note.kind, $call, $send,
            Kind::Plain => Plain($note.id),
            Kind::LastTwo => LastTwo($note.id),
            Kind::Keyed(key) => Keyed { key, id: $note.id },
            Kind::Request => Ask($note.id),
            Kind::Load => Load($note.id),
            Kind::SecondChannel => SecondChannel($note.id),
            Kind::Download => Download(Padded::new($note.id)),
            Kind::Unordered => Unordered(Padded::new($note.id)),
            Kind::Unreliable => Unreliable(Padded::new($note.id)),
            Kind::Sequenced => Sequenced($note.id))
    };
    ($kind:expr, $call:ident, $send:expr, $($pattern:pat => $message:expr),*) => {
        match $kind {
            $($pattern => {
                let $call = &$message;
                $send
            })*
        }
    };
}

/// Hands each call that is not a request to `$receive`, as a kind and an id.
macro_rules! route_notes {
    ($call:ident, $receive:expr) => {
        let mut receive = $receive;
        $call.handle(|Plain(id)| receive(Kind::Plain, id));
        $call.handle(|LastTwo(id)| receive(Kind::LastTwo, id));
        $call.handle(|Keyed { key, id }| receive(Kind::Keyed(key), id));
        $call.handle(|Load(id)| receive(Kind::Load, id));
        $call.handle(|SecondChannel(id)| receive(Kind::SecondChannel, id));
        $call.handle(|Download(padded)| receive(Kind::Download, padded.id()));
        $call.handle(|Unordered(padded)| receive(Kind::Unordered, padded.id()));
        $call.handle(|Unreliable(padded)| receive(Kind::Unreliable, padded.id()));
        $call.handle(|Sequenced(id)| receive(Kind::Sequenced, id));
    };
}

pub(super) use {route_notes, with_call};

/// The requests that one game has made, and those that it has yet to answer.
#[derive(Default)]
pub struct Desk {
    pub asked: BTreeMap<RequestId, (End, Id)>,
    pub unanswered: Vec<(End, Id, Responder<Id>)>,
}

impl Desk {
    /// Answers the newest request, or drops its responder.
    pub fn answer(&mut self, rng: &mut Rng) -> Option<(End, Step)> {
        let (end, id, responder) = self.unanswered.pop()?;
        if rng.u8(..5) == 0 {
            return Some((end, Step::Ignored(id)));
        }
        responder.reply(&id).ok().map(|()| (end, Step::Answered(id)))
    }

    pub fn outcome(&self, reply: Reply<Ask>) -> (End, Step) {
        let (end, id) = self.asked[&reply.id];
        (end, Step::Outcome(reply.result, id))
    }
}
