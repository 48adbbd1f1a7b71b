//! A server's calls: to whom they go, what is kept for later, and whose turn it is to be heard.

mod buffer;
mod fanout;
mod groups;
mod receive;
mod send;
mod throttle;

use std::collections::BTreeSet;
use std::net::IpAddr;

use self::buffer::Buffer;
use self::fanout::Fanout;
use self::groups::Groups;
pub(crate) use self::receive::HubEvent;
use self::throttle::{Allowance, Debts};
use super::envelope::Envelope;
use super::outbox::Outbox;
use super::requests::Requests;
use super::types::PeerTypes;
use super::{GroupId, foreign};
use crate::lifecycle::Roster;
use crate::link::{Lane, Link, Payload, Slot};
use crate::{DisconnectReason, PlayerId, Time};

/// What is kept for each player.
#[derive(Default)]
pub(crate) struct Player {
    types: PeerTypes,
    allowance: Allowance,
    /// Whether it is listed among the throttled.
    throttled: bool,
    /// How much of its backlog is replays, which the queue's limit does not cover.
    replay_backlog: usize,
}

pub(crate) struct Hub {
    pub roster: Roster<Player>,
    pub buffer: Buffer,
    groups: Groups,
    outbox: Outbox,
    fanout: Fanout,
    requests: Requests,
    debts: Debts,
    /// The connection being read, and how many more calls it may make in this turn.
    turn: Option<(Slot, u32)>,
    /// When each throttled player may be heard again.
    throttled: BTreeSet<(Time, Slot)>,
}

impl Hub {
    pub fn new(roster: Roster<Player>) -> Self {
        Self {
            buffer: Buffer::new(&roster.limits),
            groups: Groups::default(),
            outbox: Outbox::new(&roster.limits, true),
            fanout: Fanout::default(),
            requests: Requests::default(),
            debts: Debts::default(),
            turn: None,
            throttled: BTreeSet::new(),
            roster,
        }
    }

    /// Makes a player of an applicant, and cuts the buffer for it. Returns whether it is in.
    pub fn accept(&mut self, now: Time, player: PlayerId, approval_data: &[u8]) -> bool {
        self.announce_types(now);
        self.spill(now);
        let Some(slot) = self.roster.accept(now, player, approval_data) else { return false };
        let Some((_, link, state)) = Roster::player_at(&mut self.roster.links, slot) else { return false };
        state.allowance = self.debts.inherit(link.route().path.remote.ip());
        if let Some(link) = link.native_mut().filter(|_| !self.outbox.types.declarations.is_empty()) {
            link.send(Lane::CONTROL, now, Payload::Copied(&self.outbox.types.declarations));
        }
        self.replay(now, slot, None);
        true
    }

    fn replay(&mut self, now: Time, slot: Slot, group: Option<GroupId>) {
        let most = self.roster.limits.buffer.saturating_mul(2);
        let Some((_, link, player)) = Roster::player_at(&mut self.roster.links, slot) else { return };
        let before = link.backlog();
        if let Link::Native(link) = link {
            let begin = self.outbox.write_signal(Envelope::ReplayBegin(group));
            link.send(Lane::DEFAULT, now, Payload::Copied(begin));
        }
        self.buffer.for_each_page(group, &self.fanout.chunks, |page| match link {
            Link::Native(link) => link.send_marked(Payload::Shared(page)),
            Link::Foreign(link) => foreign::forward(link, &self.outbox.types.infos, page.bytes()),
        });
        let replayed = link.backlog() - before;
        player.replay_backlog = most.min(player.replay_backlog.min(before) + replayed);
        self.fanout.unaudited += replayed;
        self.outbox.write_signal(Envelope::ReplayEnd);
        self.fanout.send_to_slot(
            &mut self.roster,
            slot,
            Lane::DEFAULT,
            now,
            Payload::Copied(&self.outbox.message),
        );
        self.fanout.close_the_slow(&mut self.roster, now);
    }

    pub fn join_group(&mut self, now: Time, player: PlayerId, group: GroupId) {
        let Some(&slot) = self.roster.players.get(&player).filter(|_| !self.groups.contains(group, player))
        else {
            return;
        };
        self.spill(now);
        self.groups.add(group, player);
        self.replay(now, slot, Some(group));
    }

    pub fn leave_group(&mut self, now: Time, player: PlayerId, group: GroupId) {
        self.spill(now);
        self.groups.remove(group, player);
    }

    pub fn is_member(&self, player: PlayerId, group: GroupId) -> bool {
        self.groups.contains(group, player)
    }

    pub fn members(&self, group: GroupId) -> impl Iterator<Item = PlayerId> {
        self.groups.members(group).filter(|player| self.roster.players.contains_key(player))
    }

    pub fn groups_of(&self, player: PlayerId) -> Vec<GroupId> {
        self.groups.of(player).collect()
    }

    /// Drops the last of what is known about a player, after its disconnect callback.
    pub fn forget(&mut self, player: PlayerId) {
        self.groups_of(player).into_iter().for_each(|group| self.groups.remove(group, player));
    }

    pub fn close(&mut self, now: Time, player: PlayerId, reason: DisconnectReason) {
        self.spill(now);
        self.roster.close(now, player, reason);
    }

    pub fn ban(&mut self, now: Time, address: IpAddr) {
        self.spill(now);
        self.roster.ban(now, address);
    }

    pub fn stop(&mut self, now: Time) {
        self.spill(now);
        self.roster.stop(now);
    }

    /// Hands gathered broadcasts to their recipients. Needed before those change, and before sending.
    #[inline]
    pub fn spill(&mut self, now: Time) {
        self.fanout.spill(&mut self.roster, &self.groups, u32::MAX);
        self.fanout.close_the_slow(&mut self.roster, now);
    }

    pub fn has_gathered(&self) -> bool {
        self.fanout.has_gathered()
    }
}
