//! The listings, in memory. With a store, this is its mirror.

use std::collections::{BTreeMap, HashMap};
use std::net::{IpAddr, SocketAddr};
use std::ops::Bound;

use ring::hmac;
use serde::{Deserialize, Serialize};

use super::protocol::{ListingId, Page, Query, Refusal};
use crate::Time;
use crate::discovery::GameEntry;

pub(super) const PAGE: usize = 1000;
/// Listings looked at for one page, so that a query costs no more in a longer list.
const SCAN: usize = 16_384;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Listing {
    pub entry: GameEntry,
    /// The address whose share it counts against. Holders of the token have none.
    pub household: Option<IpAddr>,
}

impl ListingId {
    /// With the address in it, a secret that leaks is of no use from anywhere else.
    pub(super) fn of(secret: &[u8; 32], address: SocketAddr) -> Self {
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret), address.to_string().as_bytes());
        Self(*tag.as_ref().first_chunk().expect("SHA-256 gives 32 bytes"))
    }
}

pub(crate) struct Table {
    pub max_listings: usize,
    pub max_per_address: usize,
    listings: BTreeMap<ListingId, (Listing, Time)>,
    shares: HashMap<Option<IpAddr>, usize>,
    /// With a store, what it has yet to be told, and until when that matters. `None` is a withdrawal.
    pub unsaved: Option<HashMap<ListingId, (Option<Listing>, Time)>>,
}

impl Table {
    pub fn new() -> Self {
        let (listings, shares) = Default::default();
        Self { max_listings: 100_000, max_per_address: 256, listings, shares, unsaved: None }
    }

    /// Lists or withdraws for a client of this master.
    pub fn change(&mut self, id: ListingId, listing: Option<Listing>, until: Time) -> Result<(), Refusal> {
        let matters = listing.is_some() || self.listings.contains_key(&id);
        let copy = self.unsaved.is_some().then(|| listing.clone());
        self.mirror(id, listing, until)?;
        // Past the cap, the next renewal or the end of the lease puts the store right.
        if let Some((unsaved, copy)) = self.unsaved.as_mut().zip(copy).filter(|_| matters)
            && (unsaved.len() / 2 < self.max_listings || unsaved.contains_key(&id))
        {
            unsaved.insert(id, (copy, until));
        }
        Ok(())
    }

    /// As [`Self::change`], without telling the store.
    pub fn mirror(&mut self, id: ListingId, listing: Option<Listing>, until: Time) -> Result<(), Refusal> {
        let known = self.listings.get(&id).map(|(known, _)| known.household);
        if let Some(listing) = listing.as_ref().filter(|listing| known != Some(listing.household)) {
            self.check_room(listing.household)?;
        }
        if let Some((old, _)) = self.listings.remove(&id) {
            release(&mut self.shares, &old);
        }
        if let Some(listing) = listing {
            *self.shares.entry(listing.household).or_default() += 1;
            self.listings.insert(id, (listing, until));
        }
        Ok(())
    }

    /// Holders of the token have a list of their own to fill, so that strangers cannot crowd them out.
    fn check_room(&self, household: Option<IpAddr>) -> Result<(), Refusal> {
        let share = |household| self.shares.get(&household).copied().unwrap_or(0);
        let alike = if household.is_some() { self.listings.len() - share(None) } else { share(None) };
        if household.is_some() && share(household) >= self.max_per_address {
            Err(Refusal::AddressFull)
        } else if alike >= self.max_listings {
            Err(Refusal::ListFull)
        } else {
            Ok(())
        }
    }

    pub fn expire(&mut self, now: Time) {
        for (_, (listing, _)) in self.listings.extract_if(.., |_, (_, until)| *until <= now) {
            release(&mut self.shares, &listing);
        }
        self.unsaved.iter_mut().for_each(|unsaved| unsaved.retain(|_, (_, until)| now < *until));
    }

    /// A loopback address means something only to an asker on this machine.
    pub fn page(&self, query: &Query, asker: IpAddr) -> Page {
        let start = query.after.map_or(Bound::Unbounded, Bound::Excluded);
        let mut games = Vec::new();
        for (seen, (id, (Listing { entry, .. }, _))) in
            self.listings.range((start, Bound::Unbounded)).enumerate()
        {
            if (asker.is_loopback() || !entry.address.ip().is_loopback()) && query.filter.matches(entry) {
                games.push(entry.clone());
            }
            if games.len() == PAGE || seen + 1 == SCAN {
                return Page { games, next: Some(*id) };
            }
        }
        Page { games, next: None }
    }
}

fn release(shares: &mut HashMap<Option<IpAddr>, usize>, listing: &Listing) {
    match shares.get_mut(&listing.household) {
        Some(share) if *share > 1 => *share -= 1,
        _ => _ = shares.remove(&listing.household),
    }
}
