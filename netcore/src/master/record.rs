//! A record of the store's stream: a listing or its withdrawal, and the milliseconds that it holds
//! for from when the store got it.

use std::time::Duration;

use super::protocol::{LEASE, ListingId};
use super::table::Listing;
use crate::codec;

/// The change, and how much longer it holds. `None` if it is unreadable or has run out.
pub(crate) fn read(
    stream_id: &str,
    record: &[u8],
    store_time: u64,
) -> Option<(ListingId, Option<Listing>, Duration)> {
    let written: u64 = stream_id.split('-').next()?.parse().ok()?;
    let (id, listing, holds_for): (_, _, u64) = codec::decode_value(record, 16).ok()?;
    let left = Duration::from_millis(holds_for.saturating_sub(store_time.saturating_sub(written)));
    (!left.is_zero()).then(|| (id, listing, left.min(LEASE)))
}
