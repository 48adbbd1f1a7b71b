//! A plain server: from its game's deeds, what each player is due and may see.

use std::collections::{BTreeMap, BTreeSet};

use netcore::prelude::*;

use super::history::{History, Moment, events};
use crate::journal::{Audience, Deed, End, Event, Id, Kind, Note, Placement, Run, Step};

/// The objects that a player sees, with their owners.
pub type View = BTreeMap<ObjectId, Option<PlayerId>>;
pub type Worlds = BTreeMap<Run, World>;

/// A call or a replay that is on its way.
pub struct Parcel {
    pub sent: Moment,
    /// What the receiver is to be told.
    pub step: Step,
    pub level: Id,
    /// What a client sees when it is told, where that is promised.
    pub view: Option<View>,
}

#[derive(Default)]
pub struct Player {
    groups: BTreeSet<GroupId>,
    cells: Option<(u8, u8)>,
    is_gone: bool,
    pub first_level: Id,
    pub due: Vec<Parcel>,
    /// Each state that an object had while this player saw it, and whether it was the owner.
    pub shown: BTreeSet<(ObjectId, Id, bool)>,
}

pub struct Object {
    pub placement: Placement,
    pub state: Id,
    exceptions: BTreeMap<PlayerId, bool>,
}

#[derive(Default)]
pub struct World {
    pub players: BTreeMap<PlayerId, Player>,
    objects: BTreeMap<ObjectId, Object>,
    buffers: BTreeMap<Option<GroupId>, Vec<Note>>,
    pub levels: Vec<(Moment, Id)>,
    /// Objects whose state an owner may set.
    pub granted: BTreeSet<ObjectId>,
    pub destroyed: BTreeSet<ObjectId>,
    /// The state of each object, and each player's view, once all has settled.
    pub final_states: BTreeMap<ObjectId, Id>,
    pub final_views: BTreeMap<PlayerId, View>,
}

pub fn replay(history: &History) -> Worlds {
    let mut worlds = Worlds::new();
    for (now, event) in events(history.record) {
        match *event {
            Event::At(End::Player(run, player), Step::Connected(_)) => {
                worlds.entry(run).or_default().admit(now, player)
            }
            Event::Did(run, ref deed) => worlds.entry(run).or_default().apply(now, deed),
            Event::Settled { .. } => worlds.values_mut().for_each(World::settle),
            _ => {}
        }
    }
    worlds
}

impl World {
    pub fn level(&self, at: Moment) -> Id {
        self.levels.iter().rev().find(|&&(changed, _)| changed <= at).map_or(0, |&(_, level)| level)
    }

    fn sees(&self, id: PlayerId, Object { placement, exceptions, .. }: &Object) -> bool {
        let player = &self.players[&id];
        let is_in_reach =
            |cell: u8| player.cells.is_some_and(|(centre, reach)| cell.abs_diff(centre) <= reach);
        let by_rule = !placement.hidden
            && placement.group.is_none_or(|group| player.groups.contains(&group))
            && placement.cell.is_none_or(is_in_reach);
        placement.owner == Some(id) || exceptions.get(&id).copied().unwrap_or(by_rule)
    }

    fn view(&self, player: PlayerId) -> View {
        let seen = self.objects.iter().filter(|(_, object)| self.sees(player, object));
        seen.map(|(&id, object)| (id, object.placement.owner)).collect()
    }

    fn present(&self) -> Vec<PlayerId> {
        self.players.iter().filter(|(_, player)| !player.is_gone).map(|(&id, _)| id).collect()
    }

    fn player(&mut self, id: PlayerId) -> &mut Player {
        self.players.entry(id).or_default()
    }

    fn object(&mut self, id: ObjectId) -> &mut Object {
        self.objects.get_mut(&id).unwrap_or_else(|| panic!("the server still has {id:?}"))
    }

    fn post(&mut self, now: Moment, player: PlayerId, step: Step) {
        let is_call = matches!(step, Step::Received(note) if note.kind <= Kind::Request);
        let parcel =
            Parcel { sent: now, step, level: self.level(now), view: is_call.then(|| self.view(player)) };
        self.player(player).due.push(parcel);
    }

    fn admit(&mut self, now: Moment, player: PlayerId) {
        let level = self.level(now);
        self.player(player).first_level = level;
        if level > 0 {
            self.post(now, player, Step::Received(Note { id: level, kind: Kind::Load }));
        }
        self.replay_buffer(now, player, None);
        self.show();
    }

    fn replay_buffer(&mut self, now: Moment, player: PlayerId, group: Option<GroupId>) {
        let notes = self.buffers.get(&group).cloned().unwrap_or_default();
        self.post(now, player, Step::Replay(group, notes.iter().map(|note| note.id).collect()));
        notes.into_iter().for_each(|note| self.post(now, player, Step::Received(note)));
    }

    fn send(&mut self, now: Moment, audience: Audience, note: Note) {
        for player in self.present() {
            let is_reached = match audience {
                Audience::All | Audience::Buffered(None) => true,
                Audience::One(one) => player == one,
                Audience::AllExcept(one) => player != one,
                Audience::Group(group) | Audience::Buffered(Some(group)) => {
                    self.players[&player].groups.contains(&group)
                }
                Audience::Seeing(object) => self.view(player).contains_key(&object),
            };
            if is_reached {
                self.post(now, player, Step::Received(note));
            }
        }
        if let Audience::Buffered(group) = audience {
            let buffer = self.buffers.entry(group).or_default();
            buffer.push(note);
            let alike: Vec<_> = (0..buffer.len()).filter(|&index| buffer[index].kind == note.kind).collect();
            if matches!((note.kind, alike.len()), (Kind::LastTwo, 3) | (Kind::Keyed(_), 2)) {
                buffer.remove(alike[0]);
            }
        }
    }

    fn destroy(&mut self, which: impl Fn(ObjectId, &Placement) -> bool) {
        let doomed = self.objects.extract_if(.., |&id, object| which(id, &object.placement));
        self.destroyed.extend(doomed.map(|(id, _)| id));
    }

    fn apply(&mut self, now: Moment, deed: &Deed) {
        match *deed {
            Deed::Send(audience, note) => return self.send(now, audience, note),
            Deed::ClearBuffer(group) => _ = self.buffers.remove(&group),
            Deed::Join(player, group) => {
                if self.player(player).groups.insert(group) {
                    self.replay_buffer(now, player, Some(group));
                }
            }
            Deed::Leave(player, group) => _ = self.player(player).groups.remove(&group),
            Deed::Look { player, cell, reach } => self.player(player).cells = Some((cell, reach)),
            Deed::Spawn(id, state, ref placement) => {
                let object = Object { placement: placement.clone(), state, exceptions: BTreeMap::new() };
                let is_new = self.objects.insert(id, object).is_none() && !self.destroyed.contains(&id);
                assert!(is_new, "{id:?} is given twice");
                self.granted.extend(placement.granted.then_some(id));
            }
            Deed::Destroy(id) => self.destroy(|other, _| other == id),
            Deed::SetState(id, state) => self.object(id).state = state,
            Deed::SetOwner(id, owner) => self.object(id).placement.owner = owner,
            Deed::SetGroup(id, group) => self.object(id).placement.group = group,
            Deed::SetCell(id, cell) => self.object(id).placement.cell = Some(cell),
            Deed::SetVisible(id, player, Some(visible)) => {
                _ = self.object(id).exceptions.insert(player, visible)
            }
            Deed::SetVisible(id, player, None) => _ = self.object(id).exceptions.remove(&player),
            Deed::ChangeLevel(level) => {
                self.destroy(|_, placement| !placement.outlives_level);
                self.buffers.clear();
                self.levels.push((now, level));
                self.send(now, Audience::All, Note { id: level, kind: Kind::Load });
            }
            Deed::Forget(player) => {
                self.player(player).is_gone = true;
                self.destroy(|_, placement| placement.owner == Some(player) && !placement.outlives_owner);
                self.objects
                    .values_mut()
                    .for_each(|object| _ = object.placement.owner.take_if(|owner| *owner == player));
            }
        }
        self.show();
    }

    fn show(&mut self) {
        for player in self.present() {
            for (id, owner) in self.view(player) {
                let shown = (id, self.objects[&id].state, owner == Some(player));
                self.player(player).shown.insert(shown);
            }
        }
    }

    fn settle(&mut self) {
        self.final_states = self.objects.iter().map(|(&id, object)| (id, object.state)).collect();
        self.final_views = self.present().into_iter().map(|player| (player, self.view(player))).collect();
    }
}
