//! What is known about a game, and the LAN protocol that spreads it.
//!
//! Nothing here touches a socket or a clock: [`lan`](crate::lan) and [`master`](crate::master) do.

mod beacon;
mod entry;
mod filter;
mod list;
mod question;

// These are public for the tests and the fuzzer, which feed them datagrams.
#[doc(hidden)]
pub use beacon::{Beacon, BeaconError};
pub(crate) use entry::Advert;
pub use entry::GameEntry;
pub use filter::Filter;
#[doc(hidden)]
pub use list::{Change, GameList};
pub(crate) use question::Question;

/// Where beacons go, unless a game chooses another port.
pub const BEACON_PORT: u16 = 8014;
/// The port of a game whose beacon names none, unless the finder is given another.
pub const DEFAULT_GAME_PORT: u16 = crate::base::limits::DEFAULT_PORT;

/// The largest beacon or answer, and the size of a question.
pub(crate) const MAX_DATAGRAM: usize = 1200;

/// Questions have a port of their own, as other listeners take whatever comes to theirs for a beacon.
pub(crate) fn question_port(beacon_port: u16) -> u16 {
    if beacon_port == 8015 { 8016 } else { 8015 }
}
