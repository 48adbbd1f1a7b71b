use std::hash::Hash;

use foldhash::fast::FixedState;
use indexmap::IndexSet;

use crate::base::OrderedMap;

/// How many emptied sets are kept, so that objects can cross a sparse grid without allocating.
const SPARE_SETS: usize = 1024;
const SPARE_CAPACITY: usize = 64;

type Set = IndexSet<u32, FixedState>;

/// The keys of objects or of viewers, by something that they have in common.
pub(super) struct Index<K> {
    sets: OrderedMap<K, Set>,
    spare: Vec<Set>,
}

impl<K> Default for Index<K> {
    fn default() -> Self {
        Self { sets: OrderedMap::default(), spare: Vec::new() }
    }
}

impl<K: Copy + Eq + Hash> Index<K> {
    pub fn insert(&mut self, under: K, key: u32) {
        self.sets.entry(under).or_insert_with(|| self.spare.pop().unwrap_or_default()).insert(key);
    }

    pub fn remove(&mut self, under: K, key: u32) {
        let Some(set) = self.sets.get_mut(&under) else { return };
        set.swap_remove(&key);
        if set.is_empty() {
            let is_kept = |set: &Set| set.capacity() <= SPARE_CAPACITY && self.spare.len() < SPARE_SETS;
            self.spare.extend(self.sets.swap_remove(&under).filter(is_kept));
        }
    }

    pub fn set(&mut self, under: K, key: u32, present: bool) {
        if present { self.insert(under, key) } else { self.remove(under, key) }
    }

    pub fn get(&self, under: K) -> impl Iterator<Item = u32> {
        self.sets.get(&under).into_iter().flatten().copied()
    }

    /// All that has some key under it.
    pub fn headings(&self) -> impl ExactSizeIterator<Item = K> {
        self.sets.keys().copied()
    }
}
