//! What each packet on its way carries.

use std::collections::VecDeque;
use std::ops::Range;

use crate::Time;
use crate::base::prefetch;
use crate::link::Lane;

/// Stream bytes that a packet carried.
#[derive(Clone, Copy)]
pub(in crate::link) struct Span {
    pub lane: Lane,
    pub offset: u64,
    pub len: u16,
}

impl Span {
    pub fn range(&self) -> Range<u64> {
        self.offset..self.offset + u64::from(self.len)
    }
}

/// Something in a packet that must arrive.
#[derive(Clone, Copy)]
pub(in crate::link) enum Cargo {
    Stream(Span),
    Credit,
    Close,
    Withdrawn,
}

/// The cargo of all logged packets in one queue, so that no packet allocates.
#[derive(Default)]
pub(in crate::link) struct Manifest {
    items: VecDeque<Cargo>,
    /// The wrapping numbers of the first item, and of the first that no logged packet has yet.
    first: u32,
    unclaimed: u32,
}

impl Manifest {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// Adds to the packet that is being written.
    #[inline]
    pub fn add(&mut self, cargo: Cargo) {
        self.items.push_back(cargo);
    }

    #[inline]
    pub(super) fn claim(&mut self, sent_at: Time, size: usize) -> Packet {
        let end = self.first.wrapping_add(self.items.len() as u32);
        let first_item = std::mem::replace(&mut self.unclaimed, end);
        Packet { sent_at, size: size as u16, first_item, items: end.wrapping_sub(first_item) as u16 }
    }

    #[inline]
    pub(super) fn settle(&self, packet: &Packet, fate: Fate, settle: &mut impl FnMut(Cargo, Fate)) {
        let start = packet.first_item.wrapping_sub(self.first) as usize;
        (start..start + usize::from(packet.items)).for_each(|index| settle(self.items[index], fate));
    }

    #[inline]
    pub(super) fn release(&mut self, oldest: &Packet) {
        (0..oldest.items).for_each(|_| _ = self.items.pop_front());
        self.first = self.first.wrapping_add(oldest.items.into());
    }

    /// Keeps the closes sent so far from counting when they are acknowledged.
    pub fn withdraw_closes(&mut self) {
        self.items
            .iter_mut()
            .filter(|cargo| matches!(cargo, Cargo::Close))
            .for_each(|cargo| *cargo = Cargo::Withdrawn);
    }

    #[inline]
    pub fn prefetch(&self) {
        prefetch::ends(&self.items);
    }

    pub(super) fn shrink(&mut self) {
        self.items.shrink_to(4);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::link) enum Fate {
    Arrived,
    Lost,
}

pub(super) struct Packet {
    pub sent_at: Time,
    /// Zero once settled, and for a packet that asks for no acknowledgement.
    pub size: u16,
    first_item: u32,
    items: u16,
}
