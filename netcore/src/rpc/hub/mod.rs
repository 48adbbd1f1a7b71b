//! A server's calls: to whom they go, what is kept for later, and whose turn it is to be heard.

mod buffer;
mod fanout;
mod groups;
mod levels;
mod receive;
mod replay;
mod send;
mod throttle;

use std::collections::BTreeSet;
use std::net::IpAddr;

use self::buffer::Buffer;
use self::fanout::Fanout;
use self::groups::Groups;
pub(crate) use self::receive::HubEvent;
pub(crate) use self::replay::Opening;
use self::throttle::{Allowance, Debts};
use super::GroupId;
use super::outbox::Outbox;
use super::requests::Requests;
use super::types::PeerTypes;
use crate::lifecycle::Roster;
use crate::link::{Lane, Payload, Slot};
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
    /// The call that started the level, for those who join in it.
    level_call: Vec<u8>,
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
            level_call: Vec::new(),
            turn: None,
            throttled: BTreeSet::new(),
            roster,
        }
    }

    /// Makes a player of an applicant, which must be sent its replay next. Returns whether it is in.
    pub fn admit(&mut self, now: Time, player: PlayerId, approval_data: &[u8]) -> bool {
        self.announce_types(now);
        self.spill(now);
        let Some(slot) = self.roster.accept(now, player, approval_data) else { return false };
        let Some((_, link, state)) = Roster::player_at(&mut self.roster.links, slot) else { return false };
        state.allowance = self.debts.inherit(link.route().path.remote.ip());
        if let Some(link) = link.native_mut().filter(|_| !self.outbox.types.declarations.is_empty()) {
            link.send(Lane::CONTROL, now, Payload::Copied(&self.outbox.types.declarations));
        }
        if !self.level_call.is_empty() {
            self.fanout.send_to_slot(
                &mut self.roster,
                slot,
                Lane::DEFAULT,
                now,
                Payload::Copied(&self.level_call),
            );
        }
        true
    }

    pub fn is_connected(&self, player: PlayerId) -> bool {
        self.roster.players.contains_key(&player)
    }

    /// Returns whether it is new to the group, and so must be sent the group's replay next.
    pub fn add_member(&mut self, now: Time, player: PlayerId, group: GroupId) -> bool {
        let is_new = self.is_connected(player) && !self.groups.contains(group, player);
        if is_new {
            self.spill(now);
            self.groups.add(group, player);
        }
        is_new
    }

    /// Returns whether it was in the group.
    pub fn remove_member(&mut self, now: Time, player: PlayerId, group: GroupId) -> bool {
        let was_in = self.groups.contains(group, player);
        self.spill(now);
        self.groups.remove(group, player);
        was_in
    }

    pub fn is_member(&self, player: PlayerId, group: GroupId) -> bool {
        self.groups.contains(group, player)
    }

    pub fn members(&self, group: GroupId) -> impl Iterator<Item = PlayerId> {
        self.groups.members(group).filter(|player| self.roster.players.contains_key(player))
    }

    pub fn group_size(&self, group: GroupId) -> usize {
        self.groups.size(group)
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
