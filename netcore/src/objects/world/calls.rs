//! Calls on an object go to those who see it, and come from those who do.

use super::{Scene, World};
use crate::rpc::{Addressee, AnyRpc, Standing};
use crate::{ObjectId, PlayerId, Result, Target};

impl World {
    /// Finds the object of a call from `player`.
    pub fn resolve(&self, player: PlayerId, addressee: &mut Addressee) {
        if let Some(entity) = self.get(addressee.id).filter(|_| self.sees(player, addressee.id)) {
            let standing =
                if entity.ownership.owner == Some(player) { Standing::Free } else { Standing::NotOwner };
            (addressee.type_id, addressee.standing) = (entity.kind.declared.id, standing);
        }
    }
}

impl Scene<'_> {
    pub fn call(
        &mut self,
        sender: Option<PlayerId>,
        id: ObjectId,
        target: Target<'_>,
        call: &dyn AnyRpc,
    ) -> Result<()> {
        use Target::*;
        let key = self.world.key(id)?;
        target.check(true)?;
        let World { objects, viewers, by_player, recipients, .. } = &mut *self.world;
        let entity = &objects[key as usize];
        let recipient = |(&at, &number): (&u32, &u32)| {
            let viewer = &viewers[at as usize];
            Some((viewer.player, viewer.exchange.sender.track(number as usize)?.tag))
        };
        let (listed, except) = match target {
            Player(_) | Players(_) | PlayersBuffered(_) | Buffer => (Some(target.named()), None),
            Owner => (Some(entity.ownership.owner.as_slice()), None),
            AllExceptOwner | AllExceptOwnerBuffered => (None, entity.ownership.owner),
            Others | OthersBuffered => (None, sender),
            _ => (None, target.named().first().copied()),
        };
        recipients.0.clear();
        recipients.1.clear();
        if let Some(players) = listed {
            let sights =
                players.iter().filter_map(|player| entity.viewers.get_key_value(by_player.get(player)?));
            recipients.extend(sights.filter_map(recipient));
        } else {
            let is_meant = |&(player, _): &(PlayerId, u64)| {
                Some(player) != except && target.group().is_none_or(|group| self.hub.is_member(player, group))
            };
            recipients.extend(entity.viewers.iter().filter_map(recipient).filter(is_meant));
        }
        self.hub.call_on(self.now, sender, id, target.is_buffered(), (&recipients.0, &recipients.1), call)
    }
}
