//! The calls that a client makes.

use super::{SERVER, Session};
use crate::link::{Lane, Link, Payload};
use crate::rpc::envelope::Envelope;
use crate::rpc::outbox::Outbox;
use crate::rpc::target::MAX_RELAY_LIST;
use crate::rpc::{
    Addressee, AnyRpc, ObjectId, ReplyAddress, ReplyStatus, RequestId, Target, WriteReply, foreign,
};
use crate::{Error, Result, Time};

/// What a call made before acceptance is counted as, beyond its bytes.
const EARLY_BOOKKEEPING: usize = 64;

impl Session {
    #[inline]
    pub fn call(&mut self, now: Time, on: Option<ObjectId>, call: &dyn AnyRpc) -> Result<()> {
        let lane = self.write_call(Envelope::Call(None), on, None, call)?;
        self.post(now, lane)
    }

    #[inline]
    fn write_call(
        &mut self,
        envelope: Envelope,
        on: Option<ObjectId>,
        relay: Option<&Target<'_>>,
        call: &dyn AnyRpc,
    ) -> Result<Lane> {
        let lane = self.outbox.write_call(envelope, on.map(|id| Addressee::new(id, 0)), relay, call)?;
        if let Some(customs) = &self.attempt.dialect {
            self.outbox.check_carried(&customs.protocol, envelope, call.info())?;
        }
        Ok(lane)
    }

    pub fn send_as_guest(&mut self, now: Time, call: &dyn AnyRpc) -> Result<()> {
        let customs =
            self.attempt.dialect.as_ref().ok_or(Error::Dialect("only a dialect's client is ever a guest"))?;
        let (number, body) = customs.protocol.encode(call)?;
        self.check_room(body.len())?;
        self.attempt.say(now, number, body.into());
        Ok(())
    }

    pub fn relay(
        &mut self,
        now: Time,
        on: Option<ObjectId>,
        target: Target<'_>,
        call: &dyn AnyRpc,
    ) -> Result<()> {
        target.check(on.is_some())?;
        if target.named().len() > MAX_RELAY_LIST {
            return Err(Error::TooMany { what: "players in a relay: use a group", limit: MAX_RELAY_LIST });
        }
        let lane = self.write_call(Envelope::Relay, on, Some(&target), call)?;
        if target.is_buffered() {
            call.info().check_bufferable()?;
        }
        self.post(now, lane)
    }

    pub fn request(&mut self, now: Time, on: Option<ObjectId>, call: &dyn AnyRpc) -> Result<RequestId> {
        let id = self.requests.next_id(SERVER, &self.attempt.limits)?;
        let lane = self.write_call(Envelope::Request(id), on, None, call)?;
        self.post(now, lane)?;
        Ok(self.requests.open(SERVER, call.info(), now + self.attempt.limits.request_timeout))
    }

    pub fn reply(
        &mut self,
        now: Time,
        to: ReplyAddress,
        status: ReplyStatus,
        value: WriteReply<'_>,
    ) -> Result<()> {
        if to.peer != self.number || !self.attempt.is_connected() {
            return Ok(());
        }
        self.outbox.write_reply(to.id, status, value)?;
        self.post(now, to.lane)
    }

    /// Queues the outbox's message.
    #[inline]
    fn post(&mut self, now: Time, lane: Lane) -> Result<()> {
        self.check_room(if lane == Lane::UNRELIABLE { 0 } else { self.outbox.message.len() })?;
        let connected = self.attempt.is_connected();
        if let Some(link) = self.attempt.link_mut().filter(|_| connected) {
            hand_over(link, &mut self.outbox, lane, now);
        } else if lane != Lane::UNRELIABLE {
            self.early_memory += self.outbox.message.len() + EARLY_BOOKKEEPING;
            self.early.push((lane, now, self.outbox.message.clone()));
        }
        self.outbox.shrink();
        Ok(())
    }

    #[inline]
    fn check_room(&self, bytes: usize) -> Result<()> {
        if !self.attempt.is_alive() {
            Err(Error::NotConnected)
        } else if bytes > 0 && self.backlog() + bytes > self.attempt.limits.send_queue {
            Err(Error::QueueFull)
        } else {
            Ok(())
        }
    }

    pub(super) fn send_early_calls(&mut self, now: Time) {
        self.requests.postpone_all(now + self.attempt.limits.request_timeout);
        let Some(link) = self.attempt.link_mut() else { return };
        self.early_memory = 0;
        for (lane, sent_at, message) in std::mem::take(&mut self.early) {
            self.outbox.message = message;
            hand_over(link, &mut self.outbox, lane, sent_at);
        }
    }
}

/// Queues the outbox's message, after any declaration that it needs.
#[inline]
fn hand_over(link: &mut Link, outbox: &mut Outbox, lane: Lane, sent_at: Time) {
    match link {
        Link::Native(link) => {
            if let Some(declarations) = outbox.new_declarations() {
                link.send(Lane::CONTROL, sent_at, Payload::Copied(declarations));
            }
            link.send(lane, sent_at, Payload::Copied(&outbox.message));
        }
        Link::Foreign(link) => foreign::forward(link, &outbox.types.infos, &outbox.message),
    }
}
