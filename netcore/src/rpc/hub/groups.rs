use std::collections::BTreeSet;

use crate::base::{Map, OrderedMap};
use crate::{GroupId, PlayerId};

/// Who is in which group. A group exists while it has members.
#[derive(Default)]
pub(super) struct Groups {
    members: Map<GroupId, OrderedMap<PlayerId, ()>>,
    by_player: BTreeSet<(PlayerId, GroupId)>,
}

impl Groups {
    pub fn add(&mut self, group: GroupId, player: PlayerId) {
        self.members.entry(group).or_default().insert(player, ());
        self.by_player.insert((player, group));
    }

    pub fn remove(&mut self, group: GroupId, player: PlayerId) {
        self.by_player.remove(&(player, group));
        let Some(members) = self.members.get_mut(&group) else { return };
        members.swap_remove(&player);
        if members.is_empty() {
            self.members.remove(&group);
        }
    }

    pub fn contains(&self, group: GroupId, player: PlayerId) -> bool {
        self.by_player.contains(&(player, group))
    }

    #[inline]
    pub fn members(&self, group: GroupId) -> impl Iterator<Item = PlayerId> {
        self.members.get(&group).into_iter().flat_map(|members| members.keys().copied())
    }

    pub fn size(&self, group: GroupId) -> usize {
        self.members.get(&group).map_or(0, OrderedMap::len)
    }

    pub fn of(&self, player: PlayerId) -> impl Iterator<Item = GroupId> {
        self.by_player.range((player, GroupId(0))..=(player, GroupId(u32::MAX))).map(|&(_, group)| group)
    }
}
