//! Calls that are kept for those who join later.
//!
//! A join is sent shared pages of entries. A page is built when first needed and dropped when one of
//! its entries changes, so a joiner keeps the cut it was given and a join costs what is live.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::base::Map;
use crate::link::{Chunk, Chunks, Payload, put_mark};
use crate::rpc::{AnyRpc, RpcInfo};
use crate::{Error, GroupId, Limits, ObjectId, PlayerId, Result, Time};

/// What an entry is counted as, beyond its bytes.
const BOOKKEEPING: usize = 256;
/// A page covers this many consecutive entry numbers of one buffer.
const PAGE_ENTRIES: u64 = 256;

/// Whose buffer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Scope {
    Server,
    Group(GroupId),
    Object(ObjectId),
}

impl From<Option<GroupId>> for Scope {
    fn from(group: Option<GroupId>) -> Self {
        group.map_or(Self::Server, Self::Group)
    }
}

impl From<ObjectId> for Scope {
    fn from(object: ObjectId) -> Self {
        Self::Object(object)
    }
}

struct Entry {
    /// Its place among the entries of all buffers.
    order: u64,
    type_id: u64,
    any_level: bool,
    sender: Option<PlayerId>,
    sent_at: Time,
    key: Option<Box<[u8]>>,
    message: Box<[u8]>,
}

impl Entry {
    fn cost(&self) -> usize {
        self.message.len() + 2 * self.key.as_ref().map_or(0, |key| key.len()) + BOOKKEEPING
    }
}

#[derive(Default)]
struct OfType {
    numbers: BTreeSet<u64>,
    /// Players may choose keys, so this map has the standard library's hardened hash.
    by_key: HashMap<Box<[u8]>, u64>,
}

#[derive(Default)]
struct Log {
    entries: BTreeMap<u64, Entry>,
    next: u64,
    by_type: Map<u64, OfType>,
    pages: Map<u64, Chunk>,
}

#[derive(Default)]
struct Share {
    cost: usize,
    entries: BTreeSet<(Scope, u64)>,
}

pub(crate) struct Buffer {
    logs: Map<Scope, Log>,
    shares: Map<PlayerId, Share>,
    last_order: u64,
    cost: usize,
    max_cost: usize,
    max_share: usize,
}

impl Buffer {
    pub(super) fn new(limits: &Limits) -> Self {
        let (logs, shares) = Default::default();
        Self {
            logs,
            shares,
            last_order: 0,
            cost: 0,
            max_cost: limits.buffer,
            max_share: limits.buffer_per_player,
        }
    }

    /// Keeps `message`, in place of the entry that its key or `keep_last` pushes out.
    pub(super) fn add(
        &mut self,
        now: Time,
        scope: Scope,
        sender: Option<PlayerId>,
        call: &dyn AnyRpc,
        message: &[u8],
    ) -> Result<()> {
        let (info, mut key) = (call.info(), Vec::new());
        call.write_key(&mut key)?;
        let key = info.keyed.then(|| key.into_boxed_slice());
        self.last_order += 1;
        let entry = Entry {
            order: self.last_order,
            type_id: info.id,
            any_level: info.any_level,
            sender,
            sent_at: now,
            key,
            message: message.into(),
        };

        let replaced = self
            .logs
            .get(&scope)
            .and_then(|log| log.replaced_by(info, &entry).map(|number| (number, &log.entries[&number])));
        let freed = replaced.map_or(0, |(_, old)| old.cost());
        if self.cost - freed + entry.cost() > self.max_cost {
            return Err(Error::BufferFull("buffer"));
        }
        if let Some(player) = sender {
            let freed = replaced.filter(|(_, old)| old.sender == sender).map_or(0, |_| freed);
            if self.shares.get(&player).map_or(0, |share| share.cost) - freed + entry.cost() > self.max_share
            {
                return Err(Error::BufferFull("buffer_per_player"));
            }
        }
        if let Some((number, _)) = replaced {
            self.remove(scope, number);
        }
        self.insert(scope, entry);
        Ok(())
    }

    fn insert(&mut self, scope: Scope, entry: Entry) {
        let log = self.logs.entry(scope).or_default();
        let (number, of_type) = (log.next, log.by_type.entry(entry.type_id).or_default());
        log.next += 1;
        log.pages.remove(&(number / PAGE_ENTRIES));
        of_type.numbers.insert(number);
        of_type.by_key.extend(entry.key.clone().map(|key| (key, number)));
        if let Some(share) = entry.sender.map(|player| self.shares.entry(player).or_default()) {
            share.cost += entry.cost();
            share.entries.insert((scope, number));
        }
        self.cost += entry.cost();
        log.entries.insert(number, entry);
    }

    fn remove(&mut self, scope: Scope, number: u64) {
        let Some(log) = self.logs.get_mut(&scope) else { return };
        let Some(entry) = log.entries.remove(&number) else { return };
        log.pages.remove(&(number / PAGE_ENTRIES));
        if let Some(of_type) = log.by_type.get_mut(&entry.type_id) {
            of_type.numbers.remove(&number);
            entry.key.as_ref().and_then(|key| of_type.by_key.remove(key));
        }
        if log.entries.is_empty() {
            self.logs.remove(&scope);
        }
        self.cost -= entry.cost();
        if let Some((player, share)) =
            entry.sender.and_then(|player| Some((player, self.shares.get_mut(&player)?)))
        {
            share.cost -= entry.cost();
            share.entries.remove(&(scope, number));
            if share.entries.is_empty() {
                self.shares.remove(&player);
            }
        }
    }

    /// Removes the entries that `choose` picks from one buffer, and returns how many.
    fn remove_from(&mut self, scope: Scope, choose: impl FnOnce(&Log) -> Option<Vec<u64>>) -> usize {
        let numbers = self.logs.get(&scope).and_then(choose).unwrap_or_default();
        numbers.iter().for_each(|&number| self.remove(scope, number));
        numbers.len()
    }

    pub fn remove_sender(&mut self, player: PlayerId) -> usize {
        let entries = self.shares.remove(&player).unwrap_or_default().entries;
        entries.iter().for_each(|&(scope, number)| self.remove(scope, number));
        entries.len()
    }

    pub fn remove_type(&mut self, scope: Scope, type_id: u64) -> usize {
        self.remove_from(scope, |log| Some(log.by_type.get(&type_id)?.numbers.iter().copied().collect()))
    }

    pub fn remove_key(&mut self, scope: Scope, type_id: u64, key: &[u8]) -> usize {
        self.remove_from(scope, |log| Some(vec![*log.by_type.get(&type_id)?.by_key.get(key)?]))
    }

    pub fn clear(&mut self, scope: Scope) -> usize {
        self.remove_from(scope, |log| Some(log.entries.keys().copied().collect()))
    }

    /// An object's calls go with the object, and stay if it does.
    pub(super) fn clear_level(&mut self) {
        for scope in
            self.logs.keys().copied().filter(|scope| !matches!(scope, Scope::Object(_))).collect::<Vec<_>>()
        {
            self.remove_from(scope, |log| {
                Some(
                    log.entries
                        .iter()
                        .filter(|(_, entry)| !entry.any_level)
                        .map(|(&number, _)| number)
                        .collect(),
                )
            });
        }
    }

    pub(super) fn has(&self, scope: Scope) -> bool {
        self.logs.contains_key(&scope)
    }

    /// Visits the entries of a buffer and of those of `objects` in their original order, as pages of
    /// messages with their time marks. A page is shared unless an object's entry falls within it.
    pub(super) fn for_each_page(
        &mut self,
        scope: Scope,
        objects: &[ObjectId],
        chunks: &Chunks,
        mut visit: impl FnMut(Payload<'_>),
    ) {
        let mut log = self.logs.remove(&scope).unwrap_or_default();
        let logs = objects.iter().filter_map(|&object| self.logs.get(&object.into()));
        let mut others: Vec<_> = logs.flat_map(|log| log.entries.values()).collect();
        others.sort_unstable_by_key(|entry| entry.order);
        let (mut others, mut from) = (&others[..], 0);
        while let Some((&first, _)) = log.entries.range(from..).next() {
            let page = first / PAGE_ENTRIES;
            from = (page + 1) * PAGE_ENTRIES;
            let own = log.entries.range(first..from).map(|(_, entry)| entry);
            let last = own.clone().next_back().map_or(0, |entry| entry.order);
            let within;
            (within, others) = others.split_at(others.partition_point(|entry| entry.order < last));
            if within.is_empty() {
                visit(Payload::Shared(
                    log.pages.entry(page).or_insert_with(|| chunks.adopt(write_page(own))),
                ));
            } else {
                let mut mixed: Vec<_> = own.chain(within.iter().copied()).collect();
                mixed.sort_by_key(|entry| entry.order);
                visit(Payload::Copied(&write_page(mixed.into_iter())));
            }
        }
        for page in others.chunks(PAGE_ENTRIES as usize) {
            visit(Payload::Copied(&write_page(page.iter().copied())));
        }
        if !log.entries.is_empty() {
            self.logs.insert(scope, log);
        }
    }
}

fn write_page<'a>(entries: impl Iterator<Item = &'a Entry>) -> Vec<u8> {
    let (mut bytes, mut marked) = (Vec::new(), None);
    for entry in entries {
        if marked.replace(entry.sent_at.millis()) != Some(entry.sent_at.millis()) {
            put_mark(&mut bytes, entry.sent_at);
        }
        bytes.extend_from_slice(&entry.message);
    }
    bytes.shrink_to_fit();
    bytes
}

impl Log {
    fn replaced_by(&self, info: &RpcInfo, entry: &Entry) -> Option<u64> {
        let of_type = self.by_type.get(&info.id)?;
        let same_key = entry.key.as_ref().and_then(|key| of_type.by_key.get(key));
        let oldest = of_type
            .numbers
            .first()
            .filter(|_| info.keep_last.is_some_and(|kept| of_type.numbers.len() >= kept));
        same_key.or(oldest).copied()
    }
}
