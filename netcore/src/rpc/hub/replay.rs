//! What a player is sent of the past: on joining the server or a group, and with an object.

use super::Hub;
use super::buffer::Scope;
use crate::lifecycle::Roster;
use crate::link::{Lane, Link, Payload};
use crate::rpc::envelope::Envelope;
use crate::rpc::foreign;
use crate::{GroupId, ObjectId, PlayerId, Time};

/// The objects that a replay starts with. Their buffered calls are a part of it.
#[derive(Default)]
pub(crate) struct Opening {
    pub objects: Vec<ObjectId>,
    /// Their appearances.
    pub messages: Vec<u8>,
}

impl Hub {
    /// Sends a group's buffer, or with `None` the server's.
    pub fn replay(&mut self, now: Time, player: PlayerId, group: Option<GroupId>, opening: Opening) {
        let Opening { objects, messages } = opening;
        let begin = [self.outbox.write_signal(Envelope::ReplayBegin(group)), &messages].concat();
        self.send_buffer(now, player, &begin, group.into(), &objects);
        let end = self.outbox.write_signal(Envelope::ReplayEnd).to_vec();
        self.send_to(now, player, Lane::DEFAULT, &end);
    }

    /// Sends the buffered calls of an object that has just appeared, as if they were live.
    pub fn replay_object(&mut self, now: Time, player: PlayerId, object: ObjectId) {
        if self.buffer.has(object.into()) {
            self.send_buffer(now, player, &[], object.into(), &[]);
        }
    }

    /// None of this counts against the queue's limit.
    fn send_buffer(&mut self, now: Time, player: PlayerId, first: &[u8], scope: Scope, objects: &[ObjectId]) {
        let limits = &self.roster.limits;
        let most = limits.buffer.saturating_mul(2).saturating_add(if objects.is_empty() {
            0
        } else {
            limits.all_objects
        });
        let Some(&slot) = self.roster.players.get(&player) else { return };
        let Some((_, link, state)) = Roster::player_at(&mut self.roster.links, slot) else { return };
        let before = link.backlog();
        if let Some(link) = link.native_mut().filter(|_| !first.is_empty()) {
            link.send(Lane::DEFAULT, now, Payload::Copied(first));
        }
        self.buffer.for_each_page(scope, objects, &self.fanout.chunks, |page| match link {
            Link::Native(link) => link.send_marked(page),
            Link::Foreign(link) => foreign::forward(link, &self.outbox.types.infos, page.bytes()),
        });
        let (replayed, earlier) = (link.backlog() - before, state.replay_backlog.min(before));
        state.replay_backlog = most.max(earlier).min(earlier + replayed);
        self.fanout.unaudited += replayed;
    }
}
