use super::Hub;
use super::fanout::Audience;
use crate::lifecycle::GuestId;
use crate::link::{Gauge, Lane, Link, Protocol};
use crate::rpc::envelope::Envelope;
use crate::rpc::{
    Addressee, AnyRpc, ObjectId, ReplyAddress, ReplyStatus, RequestId, RpcInfo, Target, WriteReply,
};
use crate::{Error, PlayerId, Result, Time};

impl Hub {
    #[inline]
    pub fn call(
        &mut self,
        now: Time,
        sender: Option<PlayerId>,
        target: Target<'_>,
        call: &dyn AnyRpc,
    ) -> Result<()> {
        use Target::*;
        target.check(false)?;
        let lane = self.outbox.write_call(Envelope::Call(sender), None, None, call)?;
        if let Player(player) = target {
            self.check_carried(player, Envelope::Call(sender), call)?;
        }
        let group = target.group();
        if target.is_buffered() {
            call.info().check_bufferable()?;
            self.buffer.add(now, group.into(), sender, call, &self.outbox.message)?;
        }
        self.post(
            now,
            lane,
            match target {
                Player(_) | Players(_) | PlayersBuffered(_) | Buffer | GroupBuffer(_) => {
                    Audience::Listed(target.named())
                }
                Others | OthersBuffered => Audience::Everyone { group, except: sender },
                _ => Audience::Everyone { group, except: target.named().first().copied() },
            },
        );
        Ok(())
    }

    /// Each recipient comes with the number of its event that the call must not overtake.
    pub fn call_on(
        &mut self,
        now: Time,
        sender: Option<PlayerId>,
        object: ObjectId,
        is_buffered: bool,
        (players, events): (&[PlayerId], &[u64]),
        call: &dyn AnyRpc,
    ) -> Result<()> {
        let write = |hub: &mut Self, after| {
            hub.outbox.write_call(Envelope::Call(sender), Some(Addressee::new(object, after)), None, call)
        };
        let lane = write(self, 0)?;
        if is_buffered {
            call.info().check_bufferable()?;
            self.buffer.add(now, object.into(), sender, call, &self.outbox.message)?;
        }
        if lane == Lane::DEFAULT {
            self.post(now, lane, Audience::Listed(players));
            return Ok(());
        }
        for (&player, &after) in players.iter().zip(events) {
            write(self, after)?;
            self.post(now, lane, Audience::Listed(&[player]));
        }
        Ok(())
    }

    /// Tells every player of a type, unless they know it, and returns its index.
    pub fn declare(&mut self, now: Time, info: &'static RpcInfo) -> Result<usize> {
        self.outbox.types.index(info).inspect(|_| self.announce_types(now))
    }

    /// Queues whole messages that the floor above has written.
    #[inline]
    pub fn send_to(&mut self, now: Time, player: PlayerId, lane: Lane, messages: &[u8]) {
        self.fanout.send(&mut self.roster, &self.groups, Audience::Listed(&[player]), lane, now, messages);
    }

    /// `None` unless `player` is connected and native.
    #[inline]
    pub fn gauge(&self, player: PlayerId) -> Option<Gauge> {
        Some(self.roster.link(player)?.native()?.gauge())
    }

    pub fn request(&mut self, now: Time, player: PlayerId, call: &dyn AnyRpc) -> Result<RequestId> {
        if !self.roster.players.contains_key(&player) {
            return Err(Error::PlayerLeft);
        }
        let id = self.requests.next_id(player, &self.roster.limits)?;
        let lane = self.outbox.write_call(Envelope::Request(id), None, None, call)?;
        self.check_carried(player, Envelope::Request(id), call)?;
        self.post(now, lane, Audience::Listed(&[player]));
        Ok(self.requests.open(player, call.info(), now + self.roster.limits.request_timeout))
    }

    /// The dialect of `player`, if it is connected and foreign.
    #[inline]
    pub fn protocol(&self, player: PlayerId) -> Option<&Protocol> {
        let link = self.roster.has_dialects().then(|| self.roster.link(player))??;
        if let Link::Foreign(conversation) = link { Some(conversation.protocol()) } else { None }
    }

    #[inline]
    fn check_carried(&self, player: PlayerId, envelope: Envelope, call: &dyn AnyRpc) -> Result<()> {
        self.protocol(player)
            .map_or(Ok(()), |protocol| self.outbox.check_carried(protocol, envelope, call.info()))
    }

    pub fn send_to_guest(&mut self, now: Time, guest: GuestId, call: &dyn AnyRpc) -> Result<()> {
        self.spill(now);
        let limit = self.roster.limits.send_queue;
        let conversation = self.roster.guest_slot(guest).and_then(|slot| self.roster.conversation(slot));
        let Some(conversation) = conversation else { return Ok(()) };
        let (number, body) = conversation.protocol().encode(call)?;
        if conversation.backlog() + body.len() > limit {
            return Err(Error::QueueFull);
        }
        conversation.send(number, &body);
        self.fanout.unaudited += body.len();
        Ok(())
    }

    pub fn reply(
        &mut self,
        now: Time,
        to: ReplyAddress,
        status: ReplyStatus,
        value: WriteReply<'_>,
    ) -> Result<()> {
        self.outbox.write_reply(to.id, status, value)?;
        self.post(now, to.lane, Audience::Listed(&[PlayerId(to.peer)]));
        Ok(())
    }

    /// Queues the outbox's message.
    #[inline]
    fn post(&mut self, now: Time, lane: Lane, audience: Audience<'_>) {
        self.announce_types(now);
        self.fanout.send(&mut self.roster, &self.groups, audience, lane, now, &self.outbox.message);
        self.outbox.shrink();
        if self.fanout.strain.exists(now) {
            self.charge_for_strain(now, audience);
        }
    }

    #[inline]
    pub(super) fn announce_types(&mut self, now: Time) {
        if let Some(declarations) = self.outbox.new_declarations() {
            let everyone = Audience::Everyone { group: None, except: None };
            self.fanout.send(&mut self.roster, &self.groups, everyone, Lane::CONTROL, now, declarations);
            self.fanout.infos.extend(&self.outbox.types.infos[self.fanout.infos.len()..]);
        }
    }
}
