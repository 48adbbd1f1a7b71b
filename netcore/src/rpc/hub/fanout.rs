//! Gets one encoded message into many queues, within the queues' limits.
//!
//! Broadcasts that follow each other to the same players are gathered and handed over as one, so
//! that a tick of 200 small calls costs each player one push.

use super::Player;
use super::groups::Groups;
use super::throttle::Strain;
use crate::lifecycle::{Roster, Stage};
use crate::link::{Chunks, Lane, Link, Payload, Slot};
use crate::rpc::{RpcInfo, foreign};
use crate::{DisconnectReason, GroupId, PlayerId, Time};

const MAX_GATHERED: usize = 64 << 10;
/// All queues are added up each time this share of their limit has been queued.
const AUDIT_SHARE: usize = 16;
/// In an audit a replay, whose pages others usually share, counts for this share of its size.
const REPLAY_SHARE: usize = 4;

/// Who gets a message now.
#[derive(Clone, Copy)]
pub(super) enum Audience<'a> {
    Listed(&'a [PlayerId]),
    /// A group, or with `None` everyone.
    Everyone {
        group: Option<GroupId>,
        except: Option<PlayerId>,
    },
}

#[derive(Default)]
struct Gathered {
    group: Option<GroupId>,
    messages: Vec<u8>,
    /// Each millisecond in which some were sent, and where those end.
    moments: Vec<(Time, usize)>,
}

impl Gathered {
    #[inline]
    fn push(&mut self, group: Option<GroupId>, now: Time, message: &[u8]) {
        self.group = group;
        self.messages.extend_from_slice(message);
        self.moments.pop_if(|(sent_at, _)| sent_at.millis() == now.millis());
        self.moments.push((now, self.messages.len()));
    }
}

#[derive(Default)]
pub(super) struct Fanout {
    pub chunks: Chunks,
    /// The type of each index that has been announced.
    pub infos: Vec<&'static RpcInfo>,
    gathered: [Gathered; Lane::COUNT],
    /// The lanes on which something is gathered.
    gathering: u32,
    too_slow: Vec<PlayerId>,
    pub strain: Strain,
    /// Bytes queued since all queues were last added up.
    pub unaudited: usize,
}

impl Fanout {
    pub fn has_gathered(&self) -> bool {
        self.gathering != 0
    }

    #[inline]
    pub fn send(
        &mut self,
        roster: &mut Roster<Player>,
        groups: &Groups,
        audience: Audience<'_>,
        lane: Lane,
        now: Time,
        message: &[u8],
    ) {
        // Each unordered message needs a push of its own to be able to overtake.
        if let Audience::Everyone { group, except: None } = audience
            && !lane.is_unordered()
            && message.len() < MAX_GATHERED
        {
            let gathered = &self.gathered[lane.index()];
            if gathered.group != group || gathered.messages.len() > MAX_GATHERED {
                self.spill(roster, groups, lane.bit());
            }
            self.gathered[lane.index()].push(group, now, message);
            self.gathering |= lane.bit();
        } else {
            self.spill(roster, groups, lane.bit());
            self.hand_over(roster, groups, audience, lane, now, message);
        }
        self.close_the_slow(roster, now);
    }

    #[inline]
    pub fn spill(&mut self, roster: &mut Roster<Player>, groups: &Groups, lanes: u32) {
        while let Some(lane) = Lane::first_of(self.gathering & lanes) {
            self.spill_lane(roster, groups, lane);
        }
    }

    fn spill_lane(&mut self, roster: &mut Roster<Player>, groups: &Groups, lane: Lane) {
        self.gathering &= !lane.bit();
        let mut gathered = std::mem::take(&mut self.gathered[lane.index()]);
        let (audience, mut start) = (Audience::Everyone { group: gathered.group, except: None }, 0);
        for (sent_at, end) in gathered.moments.drain(..) {
            self.hand_over(roster, groups, audience, lane, sent_at, &gathered.messages[start..end]);
            start = end;
        }
        gathered.messages.clear();
        self.gathered[lane.index()] = gathered;
    }

    #[inline]
    fn hand_over(
        &mut self,
        roster: &mut Roster<Player>,
        groups: &Groups,
        audience: Audience<'_>,
        lane: Lane,
        sent_at: Time,
        messages: &[u8],
    ) {
        let chunk =
            if matches!(audience, Audience::Listed([] | [_])) { None } else { self.chunks.share(messages) };
        let payload = chunk.as_ref().map_or(Payload::Copied(messages), Payload::Shared);
        let mut send_to = |player: PlayerId| {
            if let Some(&slot) = roster.players.get(&player) {
                self.send_to_slot(roster, slot, lane, sent_at, payload);
            }
        };
        match audience {
            Audience::Listed(players) => players.iter().copied().for_each(send_to),
            Audience::Everyone { group: Some(group), except } => {
                groups.members(group).filter(|&player| Some(player) != except).for_each(&mut send_to);
            }
            Audience::Everyone { group: None, except } => {
                for index in 0..roster.players.len() {
                    if let Some((_, &slot)) =
                        roster.players.get_index(index).filter(|(player, _)| Some(**player) != except)
                    {
                        self.send_to_slot(roster, slot, lane, sent_at, payload);
                    }
                }
            }
        }
    }

    #[inline]
    pub fn send_to_slot(
        &mut self,
        roster: &mut Roster<Player>,
        slot: Slot,
        lane: Lane,
        sent_at: Time,
        payload: Payload<'_>,
    ) {
        let Some((id, link, player)) = Roster::player_at(&mut roster.links, slot) else { return };
        player.replay_backlog = player.replay_backlog.min(link.backlog());
        let is_shedding = match link {
            Link::Native(link) => {
                link.send(lane, sent_at, payload);
                link.is_shedding(sent_at)
            }
            Link::Foreign(_) if lane == Lane::CONTROL => return,
            Link::Foreign(link) => {
                foreign::forward(link, &self.infos, payload.bytes());
                false
            }
        };
        self.unaudited += payload.len();
        let (backlog, limit) =
            (link.backlog().saturating_sub(player.replay_backlog), roster.limits.send_queue);
        if backlog > limit / 2 || is_shedding {
            self.strain.note(sent_at, id);
            self.too_slow.extend((backlog > limit).then_some(id));
        }
    }

    /// Closes whoever overflowed a queue. Kept apart from sending, which walks the list of players.
    #[inline]
    pub fn close_the_slow(&mut self, roster: &mut Roster<Player>, now: Time) {
        while let Some(player) = self.too_slow.pop() {
            roster.close(now, player, DisconnectReason::TooSlow);
        }
        if self.unaudited > roster.limits.all_send_queues / AUDIT_SHARE {
            self.unaudited = 0;
            self.audit(roster, now);
        }
    }

    /// While all queues together hold too much, the longest goes. Shared bytes count once.
    #[cold]
    fn audit(&mut self, roster: &mut Roster<Player>, now: Time) {
        let mut own: usize = roster.links.iter().map(|(_, link, _)| link.queue_memory()).sum();
        if own + self.chunks.memory() <= roster.limits.all_send_queues {
            return;
        }
        let holders =
            roster.links.iter().filter(|(_, link, _)| link.backlog() > 0).map(|(slot, link, stage)| {
                let (player, replay) = match stage {
                    Some(Stage::Playing(id, player)) => {
                        (Some(*id), player.replay_backlog.min(link.backlog()))
                    }
                    _ => (None, 0),
                };
                (link.backlog() - replay + replay / REPLAY_SHARE, link.queue_memory(), slot, player)
            });
        let mut holders: Vec<_> = holders.collect();
        holders.sort_unstable();
        while own + self.chunks.memory() > roster.limits.all_send_queues
            && let Some((_, memory, slot, player)) = holders.pop()
        {
            own -= memory;
            match player {
                Some(player) => roster.close(now, player, DisconnectReason::TooSlow),
                None => roster.links.abandon_queue(slot),
            }
        }
    }
}
