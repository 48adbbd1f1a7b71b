//! The part of [`ServerNet`] that concerns calls, groups and the buffer.

use super::ServerNet;
use crate::rpc::{
    Answer, Call, Decode, Keyed, Replier, ReplyAddress, ReplyStatus, Request, RpcErrorKind, Side, WriteReply,
};
use crate::{GroupId, PlayerId, RequestId, Result, Rpc, Target, codec};

impl ServerNet {
    /// Sends a call. Players who have left are skipped; one whose queue overflows is closed as too slow.
    #[inline]
    pub fn rpc<'a>(&self, target: impl Into<Target<'a>>, call: &impl Rpc) -> Result<()> {
        let target = target.into();
        self.endpoint().change_quickly(|hub, now| hub.call(now, None, target, call))
    }

    /// Sends a call on behalf of `sender`. Clients see who it is from, [`Target::Others`] leaves the
    /// sender out, and a buffered call counts against its share and goes with [`Self::remove_rpcs`].
    pub fn rpc_from<'a>(
        &self,
        sender: PlayerId,
        target: impl Into<Target<'a>>,
        call: &impl Rpc,
    ) -> Result<()> {
        let target = target.into();
        self.endpoint().change_quickly(|hub, now| hub.call(now, Some(sender), target, call))
    }

    /// Asks `player`. The type's `#[reply]` handler gets exactly one outcome, with the returned id.
    pub fn request(&self, player: PlayerId, request: &impl Request) -> Result<RequestId> {
        self.endpoint().change(|hub, now| hub.request(now, player, request))
    }

    /// Adds `player` to `group` and sends it the group's objects and buffer, unless it is in already.
    pub fn join_group(&self, player: PlayerId, group: GroupId) {
        self.endpoint().change_quickly(|hub, now| hub.join_group(now, player, group));
    }

    /// Takes `player` out of `group`, and hides its objects. The group's buffer stays, even with nobody left.
    pub fn leave_group(&self, player: PlayerId, group: GroupId) {
        self.endpoint().change_quickly(|hub, now| hub.leave_group(now, player, group));
    }

    /// The connected members of `group`, oldest player first.
    pub fn members(&self, group: GroupId) -> Vec<PlayerId> {
        let mut members: Vec<_> = self.endpoint().read(|hub| hub.members(group).collect());
        members.sort_unstable();
        members
    }

    /// The groups that `player` is in.
    pub fn groups(&self, player: PlayerId) -> Vec<GroupId> {
        self.endpoint().read(|hub| hub.groups_of(player))
    }

    /// Removes the calls that `sender` made from every buffer, and returns how many.
    pub fn remove_rpcs(&self, sender: PlayerId) -> usize {
        self.endpoint().change_quickly(|hub, _| hub.buffer.remove_sender(sender))
    }

    /// Removes the calls of type `R` from a group's buffer, or with `None` from the server's.
    pub fn remove_rpcs_by_type<R: Rpc>(&self, group: Option<GroupId>) -> usize {
        self.endpoint().change_quickly(|hub, _| hub.buffer.remove_type(group.into(), R::INFO.id))
    }

    /// Removes the call of type `R` with this key from a group's buffer, or with `None` from the server's.
    pub fn remove_rpcs_by_key<R: Keyed>(&self, group: Option<GroupId>, key: &R::Key) -> usize {
        let mut bytes = Vec::new();
        // A key that does not encode was never buffered.
        let Ok(()) = codec::encode(key, &mut bytes) else { return 0 };
        self.endpoint().change_quickly(|hub, _| hub.buffer.remove_key(group.into(), R::INFO.id, &bytes))
    }

    /// Empties a group's buffer, or with `None` the server's, and returns how many calls it held.
    pub fn remove_all_rpcs(&self, group: Option<GroupId>) -> usize {
        self.endpoint().change_quickly(|hub, _| hub.buffer.clear(group.into()))
    }
}

impl Side for ServerNet {
    type Sender = PlayerId;
}

impl Replier for ServerNet {
    fn send_reply(&self, to: ReplyAddress, status: ReplyStatus, value: WriteReply<'_>) -> Result<()> {
        self.endpoint().change_quickly(|hub, now| hub.reply(now, to, status, value))
    }
}

impl<'a> Call<'a, ServerNet> {
    /// Runs `hook` if a client asks for an `R` to be relayed. The hook may change the arguments, and
    /// returns whether the call goes on. Buffered targets are refused.
    pub fn handle_relay<R: Decode<'a>, A: Answer<bool, M>, M>(
        &mut self,
        hook: impl FnOnce(Target<'a>, &mut R) -> A,
    ) {
        self.relay(false, hook);
    }

    /// As [`Self::handle_relay`], but the client may also write to a buffer.
    pub fn handle_buffered_relay<R: Decode<'a>, A: Answer<bool, M>, M>(
        &mut self,
        hook: impl FnOnce(Target<'a>, &mut R) -> A,
    ) {
        self.relay(true, hook);
    }

    fn relay<R: Decode<'a>, A: Answer<bool, M>, M>(
        &mut self,
        may_buffer: bool,
        hook: impl FnOnce(Target<'a>, &mut R) -> A,
    ) {
        let (net, sender, object) = (self.net, self.sender(), self.object());
        let is_outside = |group| !net.endpoint().read(|hub| hub.is_member(sender, group));
        self.run_relay(|target, mut call: R| {
            if target.check(object.is_some()).is_err()
                || (target.is_buffered() && !may_buffer)
                || target.group().is_some_and(is_outside)
            {
                return Err(RpcErrorKind::RelayRefused);
            }
            let allowed = hook(target, &mut call).into_result().map_err(RpcErrorKind::Handler)?;
            if allowed {
                let sent = match object {
                    Some(object) => net.rpc_from_on(sender, object, target, &call),
                    None => net.rpc_from(sender, target, &call),
                };
                sent.map_err(RpcErrorKind::Send)?;
            }
            Ok(allowed)
        });
    }
}
