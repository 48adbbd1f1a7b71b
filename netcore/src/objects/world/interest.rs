//! Who sees what. Each change looks only at the pairs of object and viewer that it can affect.

use super::grid::{Cells, Viewpoint};
use super::{Entity, Grid, Scene, Viewer, World};
use crate::objects::Change;
use crate::objects::sync::Exchange;
use crate::rpc::Opening;
use crate::{GroupId, ObjectId, PlayerId, Result, Time};

impl World {
    /// Enters an object in the indices, or takes it out of them.
    pub(super) fn list(&mut self, key: u32, present: bool) {
        let entity = &self.objects[key as usize];
        if let Some(owner) = entity.ownership.owner {
            self.by_owner.set(owner, key, present);
        }
        if entity.group.is_some() || entity.position.is_none() {
            self.by_group.set(entity.group, key, present);
        }
        if let Some(cell) = entity.cell {
            self.cells.objects.set((entity.group, cell), key, present);
        }
    }

    pub(super) fn relist(&mut self, key: u32, change: impl FnOnce(&mut Entity)) {
        self.list(key, false);
        change(&mut self.objects[key as usize]);
        self.list(key, true);
    }

    pub fn add_viewer(&mut self, player: PlayerId) {
        let (exchange, free) = (Exchange::new(true), Vec::new());
        let viewer = Viewer { player, exchange, free, viewpoint: None, view: None, timer: Time::NEVER };
        self.by_player.insert(player, self.viewers.insert(viewer) as u32);
    }

    pub(super) fn remove_viewer(&mut self, player: PlayerId) {
        let Some(viewer) = self.by_player.remove(&player) else { return };
        self.place_viewer(viewer, None, Vec::new);
        for key in self.viewers.remove(viewer as usize).exchange.sender.keys() {
            self.objects[key as usize].viewers.swap_remove(&viewer);
        }
        for key in self.overridden_for.get(viewer).collect::<Vec<_>>() {
            self.overrides.remove(&(key, viewer));
            self.overridden_for.remove(viewer, key);
        }
    }

    /// Adds the objects that this may bring into view, or take out of it, to `keys`.
    fn place_viewer(&mut self, at: u32, viewpoint: Option<Viewpoint>, groups: impl FnOnce() -> Vec<GroupId>) {
        let (viewer, cells) = (&mut self.viewers[at as usize], &mut self.cells);
        viewer.viewpoint = viewpoint;
        let new = viewpoint.and_then(|viewpoint| cells.grid.view(viewpoint));
        let old = std::mem::replace(&mut viewer.view, new);
        self.keys.clear();
        if old != new {
            old.into_iter().for_each(|view| cells.list_viewer(at, view, false));
            new.into_iter().for_each(|view| cells.list_viewer(at, view, true));
            let has_objects = |group: &Option<GroupId>| self.by_group.get(*group).next().is_some();
            for group in groups().into_iter().map(Some).filter(has_objects).chain([None]) {
                cells.find(group, old.map(|view| view.far), new.map(|view| view.far), &mut self.keys);
                cells.find(group, new.map(|view| view.near), old.map(|view| view.near), &mut self.keys);
            }
        }
    }
}

impl Scene<'_> {
    pub(super) fn should_see(&self, key: u32, at: u32, sees: bool) -> bool {
        let (entity, viewer) = (&self.world.objects[key as usize], &self.world.viewers[at as usize]);
        let is_in_view = || {
            let area = viewer.view.map(|view| if sees { view.far } else { view.near });
            area.zip(entity.cell).is_some_and(|(area, cell)| area.contains(cell))
        };
        entity.ownership.owner == Some(viewer.player)
            || self.world.overrides.get(&(key, at)).copied().unwrap_or_else(|| {
                !entity.hidden
                    && (entity.position.is_none() || is_in_view())
                    && entity.group.is_none_or(|group| self.hub.is_member(viewer.player, group))
            })
    }

    /// Hides the object if that is due, and returns whether it is to be shown.
    fn hide_or_want(&mut self, key: u32, viewer: u32) -> bool {
        let sees = self.world.objects[key as usize].viewers.contains_key(&viewer);
        let should = self.should_see(key, viewer, sees);
        if sees && !should {
            self.take_away(key, viewer, Change::Hidden);
        }
        should && !sees
    }

    fn review(&mut self, key: u32, viewer: u32) {
        if self.hide_or_want(key, viewer) {
            self.show(key, viewer);
        }
    }

    pub(super) fn review_object(&mut self, key: u32) {
        let world = &mut *self.world;
        let (entity, mut viewers) = (&world.objects[key as usize], std::mem::take(&mut world.keys));
        let viewer_of = |player| world.by_player.get(&player).copied();
        viewers.clear();
        viewers.extend(entity.viewers.keys().copied().chain(entity.ownership.owner.and_then(viewer_of)));
        let around = || entity.cell.iter().flat_map(|&at| world.cells.viewers_around(at));
        let is_fewer = |group| around().nth(self.hub.group_size(group)).is_some();
        match (entity.position, entity.group) {
            _ if entity.hidden => {}
            (position, Some(group)) if position.is_none() || is_fewer(group) => {
                viewers.extend(self.hub.members(group).filter_map(viewer_of))
            }
            (None, _) => viewers.extend(world.viewers.iter().map(|(viewer, _)| viewer as u32)),
            (Some(_), _) => viewers.extend(around()),
        }
        viewers.iter().for_each(|&viewer| self.review(key, viewer));
        self.world.keys = viewers;
    }

    /// Reviews the objects in the world's `keys`, and has `show` bring in those that are due, oldest first.
    fn review_keys(&mut self, viewer: u32, mut show: impl FnMut(&mut Self, u32)) {
        let mut keys = std::mem::take(&mut self.world.keys);
        keys.retain(|&key| self.hide_or_want(key, viewer));
        keys.sort_unstable_by_key(|&key| self.world.objects[key as usize].id);
        keys.iter().for_each(|&key| show(self, key));
        self.world.keys = keys;
    }

    /// What `player` comes to see on joining a group, or with `None` the server, to open its replay.
    /// After leaving a group there is nothing, and the group's objects are hidden.
    pub(in crate::objects) fn review_group(&mut self, player: PlayerId, group: Option<GroupId>) -> Opening {
        let mut opening = Opening::default();
        let Some(&viewer) = self.world.by_player.get(&player) else { return opening };
        self.world.keys.clear();
        self.world.keys.extend(self.world.by_group.get(group));
        self.review_keys(viewer, |Scene { world, now, .. }, key| {
            opening.objects.push(world.objects[key as usize].id);
            opening.messages.extend_from_slice(world.write_appearance(*now, key, viewer));
        });
        opening
    }

    pub fn set_group(&mut self, id: ObjectId, group: Option<GroupId>) -> Result<()> {
        let key = self.world.key(id)?;
        self.world.relist(key, |entity| entity.group = group);
        self.review_object(key);
        Ok(())
    }

    #[inline]
    pub fn set_position(&mut self, id: ObjectId, position: Option<[f32; 2]>) -> Result<()> {
        let key = self.world.key(id)?;
        let entity = &mut self.world.objects[key as usize];
        let cell = position.and_then(|position| self.world.cells.grid.cell(position, 0.0));
        if cell == entity.cell && position.is_some() == entity.position.is_some() {
            entity.position = position;
        } else {
            self.world.relist(key, |entity| (entity.position, entity.cell) = (position, cell));
            self.review_object(key);
        }
        Ok(())
    }

    pub fn set_visible(&mut self, id: ObjectId, player: PlayerId, visible: Option<bool>) -> Result<()> {
        let key = self.world.key(id)?;
        let Some(&viewer) = self.world.by_player.get(&player) else { return Ok(()) };
        match visible {
            Some(visible) => self.world.overrides.insert((key, viewer), visible),
            None => self.world.overrides.remove(&(key, viewer)),
        };
        self.world.overridden_for.set(viewer, key, visible.is_some());
        self.review(key, viewer);
        Ok(())
    }

    pub fn set_viewpoint(&mut self, player: PlayerId, viewpoint: Option<Viewpoint>) {
        if let Some(&viewer) = self.world.by_player.get(&player) {
            self.world.place_viewer(viewer, viewpoint, || self.hub.groups_of(player));
            self.review_keys(viewer, |scene, key| scene.show(key, viewer));
        }
    }

    pub fn set_grid(&mut self, grid: Grid) {
        let world = &mut *self.world;
        world.cells = Cells::new(grid);
        for (at, viewer) in &mut world.viewers {
            viewer.view = viewer.viewpoint.and_then(|viewpoint| grid.view(viewpoint));
            viewer.view.into_iter().for_each(|view| world.cells.list_viewer(at as u32, view, true));
        }
        let mut keys: Vec<_> = world.objects.iter().map(|(key, entity)| (entity.id, key as u32)).collect();
        keys.sort_unstable();
        for (_, key) in keys {
            self.world.relist(key, |entity| entity.cell = entity.position.and_then(|at| grid.cell(at, 0.0)));
            self.review_object(key);
        }
    }
}
