//! Requests: each gets exactly one outcome.

use std::collections::VecDeque;
use std::fmt;
use std::marker::PhantomData;

use serde::Serialize;

use super::{ReplyStatus, Rpc, RpcInfo};
use crate::base::Map;
use crate::codec::{self, CodecError};
use crate::link::Lane;
use crate::{Error, Limits, PlayerId, Result, Time};

/// Tells which request a [`Reply`] answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RequestId(pub(super) u64);

/// Why a request has no reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RequestError {
    /// The handler failed or dropped its responder, or the reply does not decode.
    #[error("the request failed")]
    Failed,
    /// The other side has no handler for it, or another build of the type.
    #[error("the request is not supported")]
    Unsupported,
    /// No reply came within `Limits::request_timeout`.
    #[error("the request timed out")]
    Timeout,
    /// The connection ended first.
    #[error("disconnected before the reply")]
    Disconnected,
}

/// The outcome of a request of type `R`, as its `#[reply]` handler gets it.
#[non_exhaustive]
pub struct Reply<R: Rpc> {
    /// What `request` returned.
    pub id: RequestId,
    /// The reply, or why there is none.
    pub result: Result<R::Reply, RequestError>,
}

impl<R: Rpc<Reply: fmt::Debug>> fmt::Debug for Reply<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply").field("id", &self.id).field("result", &self.result).finish()
    }
}

pub(crate) type WriteReply<'a> = &'a dyn Fn(&mut Vec<u8>) -> Result<(), CodecError>;

/// Where a reply goes.
#[derive(Clone, Copy)]
pub struct ReplyAddress {
    /// The player's id on a server, and the number of the attempt on a client.
    pub(crate) peer: u64,
    pub(crate) lane: Lane,
    pub(crate) id: u64,
}

/// Either side, as something that sends replies. Not nameable outside the crate.
pub trait Replier: Send + Sync {
    fn send_reply(&self, to: ReplyAddress, status: ReplyStatus, value: WriteReply<'_>) -> Result<()>;
}

impl ReplyAddress {
    /// A reply that cannot be sent goes as a failure.
    pub(super) fn answer(self, side: &dyn Replier, value: &impl Serialize) -> Result<()> {
        side.send_reply(self, ReplyStatus::Answered, &|out| codec::encode_value(value, out))
            .inspect_err(|_| self.decline(side, ReplyStatus::Failed))
    }

    pub(super) fn decline(self, side: &dyn Replier, status: ReplyStatus) {
        // Only a full queue can refuse this, and then the caller's timeout answers instead.
        let _ = side.send_reply(self, status, &|_| Ok(()));
    }
}

/// Answers a request later, from any thread. Dropping it fails the request.
#[must_use = "a dropped responder fails the request"]
pub struct Responder<T> {
    /// `None` once it is used, and for a request that was sent as a plain call.
    route: Option<(Box<dyn Replier>, ReplyAddress)>,
    reply: PhantomData<fn(T)>,
}

impl<T: Serialize> Responder<T> {
    pub(super) fn new(route: Option<(Box<dyn Replier>, ReplyAddress)>) -> Self {
        Self { route, reply: PhantomData }
    }

    /// Sends the reply. If the caller has gone, this does nothing.
    pub fn reply(mut self, reply: &T) -> Result<()> {
        self.route.take().map_or(Ok(()), |(side, address)| address.answer(&*side, reply))
    }
}

impl<T> Drop for Responder<T> {
    fn drop(&mut self) {
        if let Some((side, address)) = self.route.take() {
            address.decline(&*side, ReplyStatus::Failed);
        }
    }
}

impl<T> fmt::Debug for Responder<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Responder").finish_non_exhaustive()
    }
}

#[derive(Clone, Copy)]
pub(super) struct Outcome {
    pub id: RequestId,
    pub info: &'static RpcInfo,
    pub peer: PlayerId,
    pub error: Option<RequestError>,
}

struct Open {
    info: &'static RpcInfo,
    peer: PlayerId,
    deadline: Time,
}

/// The requests that one side has made and that have no outcome yet.
#[derive(Default)]
pub(super) struct Requests {
    /// From the oldest that is open up to `last_id`. All wait equally long, so the first expires first.
    open: VecDeque<Option<Open>>,
    /// Ascending ids.
    by_peer: Map<PlayerId, VecDeque<u64>>,
    last_id: u64,
}

impl Requests {
    pub fn starting_after(last_id: u64) -> Self {
        Self { last_id, ..Self::default() }
    }

    /// The id that the next request to `peer` will have, if there is room for one.
    pub fn next_id(&self, peer: PlayerId, limits: &Limits) -> Result<u64> {
        if self.by_peer.get(&peer).map_or(0, VecDeque::len) >= limits.open_requests {
            let what = "open requests: wait for replies, or raise Limits::open_requests";
            return Err(Error::TooMany { what, limit: limits.open_requests });
        }
        Ok(self.last_id + 1)
    }

    pub fn open(&mut self, peer: PlayerId, info: &'static RpcInfo, deadline: Time) -> RequestId {
        self.last_id += 1;
        self.open.push_back(Some(Open { info, peer, deadline }));
        self.by_peer.entry(peer).or_default().push_back(self.last_id);
        RequestId(self.last_id)
    }

    /// `None` for a reply that comes late, twice or from the wrong peer.
    pub fn answer(&mut self, peer: PlayerId, id: u64, status: ReplyStatus) -> Option<Outcome> {
        self.close(
            peer,
            id,
            match status {
                ReplyStatus::Answered => None,
                ReplyStatus::Failed => Some(RequestError::Failed),
                ReplyStatus::Unsupported => Some(RequestError::Unsupported),
            },
        )
    }

    pub fn next_deadline(&self) -> Time {
        self.oldest().map_or(Time::NEVER, |open| open.deadline)
    }

    pub fn pop_expired(&mut self, now: Time) -> Option<Outcome> {
        let peer = self.oldest().filter(|open| open.deadline <= now)?.peer;
        self.close(peer, self.first_id(), Some(RequestError::Timeout))
    }

    pub fn postpone_all(&mut self, deadline: Time) {
        self.open.iter_mut().flatten().for_each(|open| open.deadline = deadline);
    }

    fn oldest(&self) -> Option<&Open> {
        self.open.front()?.as_ref()
    }

    fn first_id(&self) -> u64 {
        self.last_id + 1 - self.open.len() as u64
    }

    /// Fails one of the requests to a peer that has gone.
    pub fn pop_disconnected(&mut self, peer: PlayerId) -> Option<Outcome> {
        let Some(&id) = self.by_peer.get(&peer)?.front() else {
            self.by_peer.remove(&peer);
            return None;
        };
        self.close(peer, id, Some(RequestError::Disconnected))
    }

    fn close(&mut self, peer: PlayerId, id: u64, error: Option<RequestError>) -> Option<Outcome> {
        let ids = self.by_peer.get_mut(&peer)?;
        ids.remove(ids.binary_search(&id).ok()?);
        let index = (id - self.first_id()) as usize;
        let info = self.open[index].take()?.info;
        while self.open.pop_front_if(|open| open.is_none()).is_some() {}
        Some(Outcome { id: RequestId(id), info, peer, error })
    }
}
