//! What a viewer is sent about objects, and what it sends back.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{Scene, Viewer, World};
use crate::base::wire::{Malformed, Parsed, put_varint};
use crate::link::Lane;
use crate::objects::Change;
use crate::objects::fields::ALL_FIELDS;
use crate::objects::statement::{Statement, age};
use crate::objects::sync::{Budget, Incoming, Update};
use crate::rpc::{Letter, Topic};
use crate::{DropReason, PlayerId, Time};

impl Viewer {
    /// A timer that moves later is left to fire early, which is cheaper than moving it.
    #[inline]
    fn arm(&mut self, at: u32, timers: &mut BinaryHeap<Reverse<(Time, u32)>>, timer: Time) {
        if timer < self.timer {
            self.timer = timer;
            timers.push(Reverse((timer, at)));
        }
    }
}

impl World {
    /// When [`Scene::transmit`] next has work.
    #[inline]
    pub fn next_timer(&self) -> Time {
        self.timers.peek().map_or(Time::NEVER, |timer| timer.0.0).min(self.schedule.next_at())
    }

    /// Gives an object a number for a viewer, and returns the message that says so.
    pub(super) fn write_appearance(&mut self, now: Time, key: u32, at: u32) -> &[u8] {
        let viewer = &mut self.viewers[at as usize];
        let number = viewer.free.pop().unwrap_or(viewer.exchange.sender.numbers());
        self.objects[key as usize].viewers.insert(at, number);
        self.write_statement(now, key, at, number, Topic::Appear)
    }

    fn write_statement(&mut self, now: Time, key: u32, at: u32, number: u32, topic: Topic) -> &[u8] {
        let (entity, viewer) = (&mut self.objects[key as usize], &mut self.viewers[at as usize]);
        let (visible, sender) = (entity.fields_for(viewer.player), &mut viewer.exchange.sender);
        // Its own changes are not sent back to a writer.
        let is_writer = entity.ownership.writer() == Some(viewer.player);
        let tag = sender.next_event();
        sender.open(number, key, if is_writer { 0 } else { visible }, entity.state.version, tag);
        if is_writer {
            entity.floor = 0;
        }
        let (floor, ownership, state) = (sender.next_snapshot(), entity.ownership, &entity.state);
        let appears = topic == Topic::Appear;
        self.draft.write(topic, if appears { entity.kind.index } else { 0 }, |out| {
            put_varint(out, number.into());
            if appears {
                put_varint(out, entity.id.0);
            }
            Statement { floor, ownership, at: state.at, record: state.record() }.write(now, visible, out);
        })
    }

    /// Marks what has changed for those who see it.
    fn publish(&mut self, now: Time) {
        for key in self.schedule.take_due(now) {
            let Some(entity) = self.objects.get_mut(key as usize) else { continue };
            let changed = entity.state.publish(now);
            for (&at, &number) in &entity.viewers {
                let viewer = &mut self.viewers[at as usize];
                if changed & entity.fields_for(viewer.player) != 0 {
                    viewer.exchange.sender.mark_changed(now, number);
                    viewer.arm(at, &mut self.timers, Time::ZERO);
                }
            }
        }
    }

    /// Takes a change that `player` has made to the object with `key`, unless it is out of date.
    fn take_update(
        &mut self,
        now: Time,
        player: PlayerId,
        key: u32,
        update: Update<'_>,
    ) -> Result<(), DropReason> {
        let entity = &mut self.objects[key as usize];
        if entity.ownership.writer() != Some(player) {
            return Err(DropReason::Unauthorised);
        }
        if !update.supersedes(&mut entity.floor) {
            return Ok(());
        }
        let record = entity.state.record().overlaid(update.record, &mut self.fields);
        let validate = AssertUnwindSafe(|| (entity.kind.validate)(record, self.ledger.max_depth));
        let is_valid = self.ledger.check_sendable("", record.bytes.len()).is_ok()
            && matches!(catch_unwind(validate), Ok(Ok(())))
            && self.ledger.enter(Some(entity.state.len()), record.bytes.len()).is_ok();
        if !is_valid {
            return Err(DropReason::BadArguments);
        }
        let changed = entity.state.replace(update.at, record);
        if changed != 0 {
            self.schedule.note(now, key, &mut entity.state, changed, entity.kind.info);
            self.notify(key, Change::Updated, Some(player));
        }
        Ok(())
    }
}

impl Scene<'_> {
    pub(super) fn show(&mut self, key: u32, at: u32) {
        let (player, id) = (self.world.viewers[at as usize].player, self.world.objects[key as usize].id);
        self.hub.send_to(self.now, player, Lane::DEFAULT, self.world.write_appearance(self.now, key, at));
        self.hub.replay_object(self.now, player, id);
    }

    /// Tells a viewer everything anew, and voids the updates that are in flight either way.
    pub(super) fn restate(&mut self, key: u32, at: u32) {
        let (player, number) =
            (self.world.viewers[at as usize].player, self.world.objects[key as usize].viewers[&at]);
        let message = self.world.write_statement(self.now, key, at, number, Topic::Restate);
        self.hub.send_to(self.now, player, Lane::DEFAULT, message);
    }

    pub(super) fn take_away(&mut self, key: u32, at: u32, change: Change) {
        let World { objects, viewers, draft, .. } = &mut *self.world;
        let (entity, viewer) = (&mut objects[key as usize], &mut viewers[at as usize]);
        let Some(number) = entity.viewers.swap_remove(&at) else { return };
        let (sender, state) = (&mut viewer.exchange.sender, &entity.state);
        let track = sender.close(number);
        sender.next_event();
        viewer.free.push(number);
        // A destroyed object's last changes go with it. Those of a hidden one may be why it is hidden.
        let topic = if change == Change::Destroyed { Topic::Destroy } else { Topic::Hide };
        let message = draft.write(topic, 0, |out| {
            put_varint(out, number.into());
            if topic == Topic::Destroy {
                put_varint(out, age(self.now, state.at));
                // A writer may hold what the server never took.
                let is_writer = entity.ownership.writer() == Some(viewer.player);
                let unknown = state.changed_since(track.acked) & track.visible;
                state.record().write(if is_writer { ALL_FIELDS } else { unknown }, out);
            }
        });
        self.hub.send_to(self.now, viewer.player, Lane::DEFAULT, message);
    }

    pub fn set_budget(&mut self, player: PlayerId, bytes_per_second: Option<u32>) {
        let Some(&at) = self.world.by_player.get(&player) else { return };
        let budget = &mut self.world.viewers[at as usize].exchange.sender.budget;
        *budget = bytes_per_second.map(|rate| Budget::new(self.now, rate, budget.as_ref()));
    }

    pub(in crate::objects) fn transmit(&mut self) {
        let Scene { world, hub, now } = self;
        world.publish(*now);
        while let Some(&Reverse((time, at))) = world.timers.peek() {
            let viewer = world.viewers.get_mut(at as usize).filter(|viewer| viewer.timer == time);
            // An entry that no longer counts goes at once, or it would wake the server for nothing.
            if viewer.is_some() && time > *now {
                return;
            }
            world.timers.pop();
            let Some(viewer) = viewer else { continue };
            viewer.timer = Time::NEVER;
            let Some(gauge) = hub.gauge(viewer.player) else { continue };
            viewer.exchange.transmit(
                *now,
                gauge,
                (&mut world.draft, &mut world.picks),
                |key| &world.objects[key as usize].state,
                |lane, message| hub.send_to(*now, viewer.player, lane, message),
            );
            viewer.arm(at, &mut world.timers, viewer.exchange.next_at());
            for key in std::mem::take(&mut viewer.exchange.sender.to_restate) {
                Scene { world, hub, now: *now }.restate(key, at);
            }
        }
    }

    pub(in crate::objects) fn handle(
        &mut self,
        player: PlayerId,
        topic: Topic,
        letter: &Letter,
    ) -> Parsed<()> {
        let Scene { world, hub, now } = self;
        let at = *world.by_player.get(&player).ok_or(Malformed)?;
        let mut incoming = Incoming::read(topic, letter)?;
        while let Some(update) = incoming.next_update()? {
            // An update for another statement than the last is from before the object changed hands or was overruled.
            let track = world.viewers[at as usize].exchange.sender.track(update.number);
            let taken = match track.filter(|track| Some(track.tag) == update.tag && !track.is_overruled) {
                Some(track) => world.take_update(*now, player, track.key, update),
                None => Err(DropReason::Superseded),
            };
            taken.unwrap_or_else(|reason| hub.roster.drops_of(player).count(reason));
        }
        let viewer = &mut world.viewers[at as usize];
        viewer.exchange.finish(*now, incoming, true)?;
        viewer.arm(at, &mut world.timers, viewer.exchange.next_at());
        Ok(())
    }
}
