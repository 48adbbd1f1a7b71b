//! The part of [`ServerNet`] that concerns objects.

use super::ServerNet;
use crate::objects::Scene;
use crate::{Grid, GroupId, Handle, Object, ObjectId, PlayerId, Result, Rpc, Spawn, Target};

impl ServerNet {
    #[inline]
    fn scene<T>(&self, change: impl FnOnce(&mut Scene<'_>) -> T) -> T {
        self.endpoint().change_quickly(|authority, now| change(&mut authority.scene(now)))
    }

    /// For what has nothing to do in a game without objects.
    fn scene_in_use<T: Default>(&self, change: impl FnOnce(&mut Scene<'_>) -> T) -> T {
        self.endpoint().change_quickly(|authority, now| {
            authority.scene_in_use(now).as_mut().map(change).unwrap_or_default()
        })
    }

    /// Makes an object. It appears to those who see it in order with the calls on channel 0.
    pub fn instantiate<T: Object>(&self, state: &T, spawn: Spawn) -> Result<Handle<T>> {
        self.scene(|scene| scene.instantiate(state, spawn)).map(Handle::from_id)
    }

    /// Destroys an object with its buffered calls, and returns whether it was still there.
    pub fn destroy(&self, object: impl Into<ObjectId>) -> bool {
        let id = object.into();
        self.scene_in_use(|scene| scene.destroy(id))
    }

    /// Destroys all that `player` owns, even what would outlive it, and returns how many.
    pub fn destroy_player_objects(&self, player: PlayerId) -> usize {
        self.scene_in_use(|scene| scene.destroy_player_objects(player))
    }

    /// Starts a new level with `call`, which every player gets, and every later one before anything else.
    ///
    /// It destroys the objects but those with [`Spawn::outlives_level`], and empties the buffers of the
    /// server and its groups. A client gets all that was sent reliably before the call first, and nothing
    /// of the old level after it. What a client sends before it runs the call is dropped, but for
    /// types marked `#[rpc(any_level)]`, which also stay in their buffers.
    pub fn change_level(&self, call: &impl Rpc) -> Result<()> {
        self.endpoint().change(|authority, now| {
            let message = authority.write_level_call(now, call)?;
            authority.end_level(now);
            if let Some(mut scene) = authority.scene_in_use(now) {
                scene.end_level();
            }
            authority.start_level(now, message);
            Ok(())
        })
    }

    /// Sends the fields that differ from the last state, if any do. A change overrules a granted owner.
    #[inline]
    pub fn set_state<T: Object>(&self, object: Handle<T>, state: &T) -> Result<()> {
        self.scene(|scene| scene.set_state(object.id(), state))
    }

    /// An object's state as its owner gets it: rounded to its steps, and without skipped fields.
    pub fn state<T: Object>(&self, object: Handle<T>) -> Option<T> {
        self.endpoint().read(|authority| authority.state(object.id()))
    }

    /// Whether an object has not been destroyed.
    pub fn exists(&self, object: impl Into<ObjectId>) -> bool {
        let id = object.into();
        self.endpoint().read(|authority| authority.exists(id))
    }

    /// Every object of type `T`, oldest first.
    pub fn objects<T: Object>(&self) -> Vec<Handle<T>> {
        let mut ids = self.endpoint().read(|authority| authority.of_type(T::INFO.identity.id));
        ids.sort_unstable();
        ids.into_iter().map(Handle::from_id).collect()
    }

    /// The objects that `player` owns, oldest first.
    pub fn player_objects(&self, player: PlayerId) -> Vec<ObjectId> {
        self.endpoint().read(|authority| authority.owned_by(player))
    }

    /// The player who owns an object.
    pub fn owner(&self, object: impl Into<ObjectId>) -> Option<PlayerId> {
        let id = object.into();
        self.endpoint().read(|authority| authority.owner(id))
    }

    /// Gives an object to a player, or with `None` to nobody. A grant passes to the new owner.
    pub fn set_owner(&self, object: impl Into<ObjectId>, owner: impl Into<Option<PlayerId>>) -> Result<()> {
        let (id, owner) = (object.into(), owner.into());
        self.scene(|scene| scene.set_owner(id, owner))
    }

    /// Lets an object's owner set its state, or takes that back.
    pub fn set_granted(&self, object: impl Into<ObjectId>, granted: bool) -> Result<()> {
        let id = object.into();
        self.scene(|scene| scene.set_granted(id, granted))
    }

    /// Moves an object into a group, or with `None` out of its group.
    pub fn set_group(&self, object: impl Into<ObjectId>, group: impl Into<Option<GroupId>>) -> Result<()> {
        let (id, group) = (object.into(), group.into());
        self.scene(|scene| scene.set_group(id, group))
    }

    /// Moves an object on the [`Grid`]. With `None` it leaves the grid, and is seen from anywhere.
    #[inline]
    pub fn set_position(
        &self,
        object: impl Into<ObjectId>,
        position: impl Into<Option<[f32; 2]>>,
    ) -> Result<()> {
        let (id, position) = (object.into(), position.into());
        self.scene(|scene| scene.set_position(id, position))
    }

    /// Shows an object to `player` or hides it, whatever its group and position. `None` lets those
    /// decide again. An owner always sees its object.
    pub fn set_visible(
        &self,
        object: impl Into<ObjectId>,
        player: PlayerId,
        visible: impl Into<Option<bool>>,
    ) -> Result<()> {
        let (id, visible) = (object.into(), visible.into());
        self.scene(|scene| scene.set_visible(id, player, visible))
    }

    /// Whether `player` sees an object.
    pub fn sees(&self, player: PlayerId, object: impl Into<ObjectId>) -> bool {
        let id = object.into();
        self.endpoint().read(|authority| authority.sees(player, id))
    }

    /// Replaces the grid. Positions and viewpoints stay.
    pub fn set_grid(&self, grid: Grid) {
        self.scene(|scene| scene.set_grid(grid));
    }

    /// Shows `player` the objects on the grid that are within `radius` of `position`.
    pub fn set_viewpoint(&self, player: PlayerId, position: [f32; 2], radius: f32) {
        self.scene(|scene| scene.set_viewpoint(player, Some((position, radius))));
    }

    /// Shows `player` nothing on the grid, as before it had a viewpoint.
    pub fn clear_viewpoint(&self, player: PlayerId) {
        self.scene_in_use(|scene| scene.set_viewpoint(player, None));
    }

    /// Limits the changes of state that `player` is sent to so many bytes a second, or lifts the limit.
    pub fn set_budget(&self, player: PlayerId, bytes_per_second: impl Into<Option<u32>>) {
        let budget = bytes_per_second.into();
        self.scene(|scene| scene.set_budget(player, budget));
    }

    /// Calls an object, on those of `target` who see it. A buffered call stays with the object, and
    /// runs for whoever comes to see it.
    pub fn rpc_on<'a>(
        &self,
        object: impl Into<ObjectId>,
        target: impl Into<Target<'a>>,
        call: &impl Rpc,
    ) -> Result<()> {
        let (id, target) = (object.into(), target.into());
        self.scene(|scene| scene.call(None, id, target, call))
    }

    /// As [`Self::rpc_on`], on behalf of `sender`, as with [`Self::rpc_from`].
    pub fn rpc_from_on<'a>(
        &self,
        sender: PlayerId,
        object: impl Into<ObjectId>,
        target: impl Into<Target<'a>>,
        call: &impl Rpc,
    ) -> Result<()> {
        let (id, target) = (object.into(), target.into());
        self.scene(|scene| scene.call(Some(sender), id, target, call))
    }

    /// Removes the buffered calls on an object, and returns how many.
    pub fn remove_rpcs_on(&self, object: impl Into<ObjectId>) -> usize {
        let id = object.into();
        self.endpoint().change_quickly(|authority, _| authority.buffer.clear(id.into()))
    }
}
