//! A server's objects, and what each player has of them.

mod calls;
mod grid;
mod index;
mod interest;
mod life;
mod traffic;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::sync::Arc;

use slab::Slab;

pub use self::grid::Grid;
use self::grid::{Cell, Cells, View, Viewpoint};
use self::index::Index;
use super::fields::{ALL_FIELDS, Mask, Record};
use super::ledger::Ledger;
use super::notices::Notices;
use super::state::{Schedule, State};
use super::statement::Ownership;
use super::sync::{Draft, Exchange, Picks};
use super::{Object, ObjectInfo};
use crate::base::{Map, OrderedMap};
use crate::codec::CodecError;
use crate::rpc::{Hub, PeerType};
use crate::{Error, GroupId, Limits, ObjectId, PlayerId, Result, Time};

/// A type of object.
struct Kind {
    info: &'static ObjectInfo,
    /// Its place among the server's declarations.
    index: usize,
    declared: Arc<PeerType>,
    validate: fn(Record<'_>, usize) -> Result<(), CodecError>,
}

struct Entity {
    id: ObjectId,
    kind: Arc<Kind>,
    state: State,
    ownership: Ownership,
    /// The first of its owner's snapshots that is newer than `state`.
    floor: u64,
    /// Who sees it, and by which number.
    viewers: OrderedMap<u32, u32>,
    group: Option<GroupId>,
    position: Option<[f32; 2]>,
    cell: Option<Cell>,
    hidden: bool,
    outlives_owner: bool,
    outlives_level: bool,
}

impl Entity {
    /// The fields that `player` may know.
    fn fields_for(&self, player: PlayerId) -> Mask {
        if self.ownership.owner == Some(player) { ALL_FIELDS } else { !self.kind.info.owner_only }
    }
}

/// A player who can be shown objects.
struct Viewer {
    player: PlayerId,
    exchange: Exchange,
    /// Numbers that it has used and that name nothing now.
    free: Vec<u32>,
    viewpoint: Option<Viewpoint>,
    view: Option<View>,
    /// Its entry among the timers.
    timer: Time,
}

/// Objects and viewers are known by their keys in the slabs, which are reused.
pub(super) struct World {
    objects: Slab<Entity>,
    by_id: Map<ObjectId, u32>,
    last_id: u64,
    kinds: Map<u64, Arc<Kind>>,
    ledger: Ledger,
    pub notices: Notices,

    viewers: Slab<Viewer>,
    by_player: Map<PlayerId, u32>,
    by_owner: Index<PlayerId>,
    /// Under `None` are those in no group and on no grid.
    by_group: Index<Option<GroupId>>,
    cells: Cells,
    /// By object and viewer.
    overrides: BTreeMap<(u32, u32), bool>,
    overridden_for: Index<u32>,

    schedule: Schedule,
    /// When each viewer next has something to be sent. An entry counts while it equals its `timer`.
    timers: BinaryHeap<Reverse<(Time, u32)>>,

    draft: Draft,
    picks: Picks,
    fields: Vec<u8>,
    keys: Vec<u32>,
    recipients: (Vec<PlayerId>, Vec<u64>),
}

impl World {
    pub fn new(limits: &Limits) -> Self {
        Self {
            objects: Slab::new(),
            by_id: Map::default(),
            last_id: 0,
            kinds: Map::default(),
            ledger: Ledger::new(limits, true),
            notices: Notices::default(),
            viewers: Slab::new(),
            by_player: Map::default(),
            by_owner: Index::default(),
            by_group: Index::default(),
            cells: Cells::default(),
            overrides: BTreeMap::new(),
            overridden_for: Index::default(),
            schedule: Schedule::default(),
            timers: BinaryHeap::new(),
            draft: Draft::default(),
            picks: Picks::default(),
            fields: Vec::new(),
            keys: Vec::new(),
            recipients: Default::default(),
        }
    }

    #[inline]
    fn key(&self, id: ObjectId) -> Result<u32> {
        self.by_id.get(&id).copied().ok_or(Error::NoSuchObject)
    }

    fn get(&self, id: ObjectId) -> Option<&Entity> {
        self.by_id.get(&id).map(|&key| &self.objects[key as usize])
    }

    pub fn state<T: Object>(&self, id: ObjectId) -> Option<T> {
        let entity = self.get(id).filter(|entity| entity.kind.declared.id == T::INFO.identity.id)?;
        entity.state.record().decode(self.ledger.max_depth).ok()
    }

    pub fn owner(&self, id: ObjectId) -> Option<PlayerId> {
        self.get(id)?.ownership.owner
    }

    pub fn exists(&self, id: ObjectId) -> bool {
        self.by_id.contains_key(&id)
    }

    pub fn of_type(&self, type_id: u64) -> Vec<ObjectId> {
        let entities = self.objects.iter().map(|(_, entity)| entity);
        entities.filter(|entity| entity.kind.declared.id == type_id).map(|entity| entity.id).collect()
    }

    /// Oldest first.
    pub fn owned_by(&self, player: PlayerId) -> Vec<ObjectId> {
        let mut ids: Vec<_> = self.by_owner.get(player).map(|key| self.objects[key as usize].id).collect();
        ids.sort_unstable();
        ids
    }

    pub fn sees(&self, player: PlayerId, id: ObjectId) -> bool {
        self.get(id)
            .zip(self.by_player.get(&player))
            .is_some_and(|(entity, at)| entity.viewers.contains_key(at))
    }
}

/// The world at one moment, with the hub through which its players hear of it.
pub(crate) struct Scene<'a> {
    pub(super) world: &'a mut World,
    pub(super) hub: &'a mut Hub,
    pub(super) now: Time,
}
