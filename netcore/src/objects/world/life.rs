//! An object's life: it is made, changed, handed over and destroyed.

use std::sync::Arc;

use super::{Entity, Kind, Scene, World};
use crate::objects::fields::Record;
use crate::objects::notices::Notice;
use crate::objects::state::State;
use crate::objects::statement::Ownership;
use crate::objects::{Change, Object, ObjectRole, Spawn};
use crate::rpc::PeerType;
use crate::{Error, ObjectId, PlayerId, Result};

impl World {
    /// The viewer who sets an object's state, and its number for the object.
    #[inline]
    fn writer_of(&self, key: u32) -> Option<(u32, u32)> {
        let entity = &self.objects[key as usize];
        let viewer = *self.by_player.get(&entity.ownership.writer()?)?;
        Some((viewer, *entity.viewers.get(&viewer)?))
    }

    pub(super) fn notify(&mut self, key: u32, change: Change, cause: Option<PlayerId>) {
        let Entity { id, kind, state, ownership, .. } = &self.objects[key as usize];
        let notice = Notice { id: *id, change, role: ObjectRole::Authority, ownership: *ownership };
        self.notices.push(&kind.declared, notice, state, cause);
    }
}

impl Scene<'_> {
    pub fn instantiate<T: Object>(&mut self, state: &T, spawn: Spawn) -> Result<ObjectId> {
        self.check_owner(spawn.owner)?;
        let kind = self.kind::<T>()?;
        let world = &mut *self.world;
        let record = Record::encode(state, &mut world.fields)?;
        world.ledger.check_sendable(kind.info.identity.name, record.bytes.len())?;
        world.ledger.enter(None, record.bytes.len())?;
        world.last_id += 1;
        let id = ObjectId(world.last_id);
        let key = world.objects.insert(Entity {
            id,
            kind,
            state: State::new(self.now, record),
            ownership: Ownership { owner: spawn.owner, granted: spawn.granted },
            floor: 0,
            viewers: Default::default(),
            group: spawn.group,
            position: spawn.position,
            cell: spawn.position.and_then(|position| world.cells.grid.cell(position, 0.0)),
            hidden: spawn.hidden,
            outlives_owner: spawn.outlives_owner,
            outlives_level: spawn.outlives_level,
        }) as u32;
        world.by_id.insert(id, key);
        world.list(key, true);
        world.notify(key, Change::Appeared, None);
        self.review_object(key);
        Ok(id)
    }

    fn kind<T: Object>(&mut self) -> Result<Arc<Kind>> {
        let (info, index) = (T::INFO, self.hub.declare(self.now, &T::INFO.identity)?);
        let validate = |record: Record<'_>, max_depth| record.decode::<T>(max_depth).map(drop);
        let new = || Arc::new(Kind { info, index, declared: PeerType::of(&info.identity).into(), validate });
        Ok(self.world.kinds.entry(info.identity.id).or_insert_with(new).clone())
    }

    /// Nothing would ever clean up after an owner who is not there.
    fn check_owner(&self, owner: Option<PlayerId>) -> Result<()> {
        let is_there = |player| self.world.by_player.contains_key(&player) || self.hub.is_connected(player);
        if owner.is_none_or(is_there) { Ok(()) } else { Err(Error::NoSuchOwner) }
    }

    #[inline]
    pub fn set_state<T: Object>(&mut self, id: ObjectId, state: &T) -> Result<()> {
        let world = &mut *self.world;
        let key = world.key(id)?;
        let entity = &mut world.objects[key as usize];
        entity.kind.info.identity.check_same(&T::INFO.identity).or(Err(Error::NoSuchObject))?;
        let record = Record::encode(state, &mut world.fields)?;
        world.ledger.check_sendable(T::INFO.identity.name, record.bytes.len())?;
        world.ledger.enter(Some(entity.state.len()), record.bytes.len())?;
        let changed = entity.state.replace(self.now, record);
        if changed == 0 {
            return Ok(());
        }
        world.schedule.note(self.now, key, &mut entity.state, changed, T::INFO);
        world.schedule.hurry();
        if let Some((viewer, number)) = world.writer_of(key) {
            world.viewers[viewer as usize].exchange.sender.overrule(number);
        }
        Ok(())
    }

    pub fn set_owner(&mut self, id: ObjectId, owner: Option<PlayerId>) -> Result<()> {
        self.check_owner(owner)?;
        self.change_ownership(id, |ownership| Ownership { owner, ..ownership })
    }

    pub fn set_granted(&mut self, id: ObjectId, granted: bool) -> Result<()> {
        self.change_ownership(id, |ownership| Ownership { granted, ..ownership })
    }

    fn change_ownership(&mut self, id: ObjectId, change: impl FnOnce(Ownership) -> Ownership) -> Result<()> {
        let key = self.world.key(id)?;
        let before = self.world.objects[key as usize].ownership;
        let after = change(before);
        if after == before {
            return Ok(());
        }
        self.world.relist(key, |entity| entity.ownership = after);
        self.world.notify(key, Change::OwnerChanged { previous: before.owner }, None);
        for viewer in self.world.objects[key as usize].viewers.keys().copied().collect::<Vec<_>>() {
            if self.should_see(key, viewer, true) {
                self.restate(key, viewer);
            }
        }
        self.review_object(key);
        Ok(())
    }

    /// Returns whether it was there.
    pub fn destroy(&mut self, id: ObjectId) -> bool {
        let Some(key) = self.world.by_id.remove(&id) else { return false };
        while let Some((&viewer, _)) = self.world.objects[key as usize].viewers.last() {
            self.take_away(key, viewer, Change::Destroyed);
        }
        let world = &mut *self.world;
        world.notify(key, Change::Destroyed, None);
        world.list(key, false);
        for ((_, viewer), _) in world.overrides.extract_if((key, 0)..=(key, u32::MAX), |_, _| true) {
            world.overridden_for.remove(viewer, key);
        }
        world.ledger.remove(world.objects.remove(key as usize).state.len());
        self.hub.buffer.clear(id.into());
        true
    }

    /// Destroys them oldest first, and returns how many there were.
    fn destroy_all(&mut self, mut ids: Vec<ObjectId>) -> usize {
        ids.sort_unstable();
        ids.into_iter().filter(|&id| self.destroy(id)).count()
    }

    pub fn destroy_player_objects(&mut self, player: PlayerId) -> usize {
        self.destroy_all(self.world.owned_by(player))
    }

    /// Destroys the level's objects, and voids what owners have set on the others but not yet got through.
    pub fn end_level(&mut self) {
        let doomed = self.world.objects.iter().filter(|(_, entity)| !entity.outlives_level);
        self.destroy_all(doomed.map(|(_, entity)| entity.id).collect());
        for key in self.world.objects.iter().map(|(key, _)| key as u32).collect::<Vec<_>>() {
            if let Some((viewer, _)) = self.world.writer_of(key) {
                self.restate(key, viewer);
            }
        }
    }

    /// After a player's disconnect callback.
    pub(in crate::objects) fn forget(&mut self, player: PlayerId) {
        self.world.remove_viewer(player);
        for id in self.world.owned_by(player) {
            if self.world.get(id).is_some_and(|entity| entity.outlives_owner) {
                self.set_owner(id, None).expect("the object exists");
            } else {
                self.destroy(id);
            }
        }
    }
}
