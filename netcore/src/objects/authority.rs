//! A server's hub with its objects. A game that has none pays for one empty pointer.

use std::ops::{Deref, DerefMut};

use super::Object;
use super::world::{Scene, World};
use crate::base::wire::Malformed;
use crate::rpc::{Hub, HubEvent, Letter, Opening};
use crate::{DisconnectReason, DropReason, GroupId, ObjectId, PlayerId, Time};

pub(crate) enum AuthorityEvent {
    Hub(HubEvent),
    /// The letter holds an event of an object, which this player has caused.
    Notice(Option<PlayerId>),
}

pub(crate) struct Authority {
    hub: Hub,
    world: Option<Box<World>>,
}

/// What does not concern objects goes straight to the hub.
impl Deref for Authority {
    type Target = Hub;

    #[inline]
    fn deref(&self) -> &Hub {
        &self.hub
    }
}

impl DerefMut for Authority {
    #[inline]
    fn deref_mut(&mut self) -> &mut Hub {
        &mut self.hub
    }
}

impl Authority {
    pub fn new(hub: Hub) -> Self {
        Self { hub, world: None }
    }

    #[inline]
    pub fn scene(&mut self, now: Time) -> Scene<'_> {
        let hub = &mut self.hub;
        let world = self.world.get_or_insert_with(|| {
            let mut world = Box::new(World::new(&hub.roster.limits));
            let players = hub.roster.players.keys().copied();
            players.filter(|&player| hub.gauge(player).is_some()).for_each(|player| world.add_viewer(player));
            world
        });
        Scene { world, hub, now }
    }

    /// The scene, if the game has used objects.
    #[inline]
    pub fn scene_in_use(&mut self, now: Time) -> Option<Scene<'_>> {
        Some(Scene { world: self.world.as_mut()?, hub: &mut self.hub, now })
    }

    pub fn state<T: Object>(&self, id: ObjectId) -> Option<T> {
        self.world.as_ref()?.state(id)
    }

    pub fn owner(&self, id: ObjectId) -> Option<PlayerId> {
        self.world.as_ref()?.owner(id)
    }

    pub fn exists(&self, id: ObjectId) -> bool {
        self.world.as_ref().is_some_and(|world| world.exists(id))
    }

    pub fn sees(&self, player: PlayerId, id: ObjectId) -> bool {
        self.world.as_ref().is_some_and(|world| world.sees(player, id))
    }

    pub fn of_type(&self, type_id: u64) -> Vec<ObjectId> {
        self.world.as_ref().map(|world| world.of_type(type_id)).unwrap_or_default()
    }

    pub fn owned_by(&self, player: PlayerId) -> Vec<ObjectId> {
        self.world.as_ref().map(|world| world.owned_by(player)).unwrap_or_default()
    }

    /// Makes a player of an applicant, and cuts the objects and the buffer for it. Returns whether it is in.
    pub fn accept(&mut self, now: Time, player: PlayerId, approval_data: &[u8]) -> bool {
        if !self.hub.admit(now, player, approval_data) {
            return false;
        }
        if let Some(world) = self.world.as_mut().filter(|_| self.hub.gauge(player).is_some()) {
            world.add_viewer(player);
        }
        self.replay(now, player, None);
        true
    }

    pub fn join_group(&mut self, now: Time, player: PlayerId, group: GroupId) {
        if self.hub.add_member(now, player, group) {
            self.replay(now, player, Some(group));
        }
    }

    pub fn leave_group(&mut self, now: Time, player: PlayerId, group: GroupId) {
        if self.hub.remove_member(now, player, group) {
            self.review(now, player, Some(group));
        }
    }

    fn replay(&mut self, now: Time, player: PlayerId, group: Option<GroupId>) {
        let opening = self.review(now, player, group);
        self.hub.replay(now, player, group, opening);
    }

    fn review(&mut self, now: Time, player: PlayerId, group: Option<GroupId>) -> Opening {
        self.scene_in_use(now).map(|mut scene| scene.review_group(player, group)).unwrap_or_default()
    }

    /// Drops the last of what is known about a player, after its disconnect callback.
    pub fn forget(&mut self, now: Time, player: PlayerId) {
        self.hub.forget(player);
        if let Some(mut scene) = self.scene_in_use(now) {
            scene.forget(player);
        }
    }

    /// Queues the state that is due.
    #[inline]
    pub fn sync(&mut self, now: Time) {
        if let Some(mut scene) = self.scene_in_use(now) {
            scene.transmit();
        }
    }

    #[inline]
    pub fn next_sync(&self) -> Time {
        self.world.as_ref().map_or(Time::NEVER, |world| world.next_timer())
    }

    #[inline]
    pub fn has_notices(&self) -> bool {
        self.world.as_ref().is_some_and(|world| !world.notices.is_empty())
    }

    /// The next event of an object, or else the next of those from `next` that is for the game.
    #[inline]
    pub fn next_for_game(
        &mut self,
        now: Time,
        letter: &mut Letter,
        mut next: impl FnMut(&mut Hub, &mut Letter) -> Option<HubEvent>,
    ) -> Option<AuthorityEvent> {
        loop {
            if let Some(cause) = self.world.as_mut().and_then(|world| world.notices.pop(letter)) {
                return Some(AuthorityEvent::Notice(cause));
            }
            match next(&mut self.hub, letter)? {
                HubEvent::Letter(player) if self.intercept(now, player, letter) => {}
                event => return Some(AuthorityEvent::Hub(event)),
            }
        }
    }

    /// Returns whether the letter was about state, and not for a handler.
    #[inline]
    fn intercept(&mut self, now: Time, player: PlayerId, letter: &mut Letter) -> bool {
        if let Some((addressee, world)) = letter.object.as_mut().zip(self.world.as_ref()) {
            world.resolve(player, addressee);
        }
        let Some(topic) = letter.topic() else { return false };
        let scene = self.scene_in_use(now).ok_or(Malformed);
        if scene.and_then(|mut scene| scene.handle(player, topic, letter)).is_err() {
            self.hub.roster.drops_of(player).count(DropReason::Malformed);
            self.hub.close(now, player, DisconnectReason::ProtocolViolation);
        }
        true
    }
}
