//! Games on the local network: a server [announces](crate::ServerConfig::announce) itself, a
//! [`Finder`] lists it, and a client [joins](crate::ClientConfig::join) the entry.
//!
//! ```no_run
//! use std::time::Duration;
//! use netcore::{lan::Finder, prelude::*};
//!
//! let mut finder = Finder::builder().start()?;
//! while finder.games().is_empty() {
//!     finder.poll(&mut (), Duration::from_secs(1));
//! }
//! let client = Client::builder().join(&finder.games()[0], &mut ())?;
//! # Ok::<(), netcore::Error>(())
//! ```

mod announcer;
mod finder;
mod interfaces;
mod scout;

use std::time::Duration;

pub use finder::{Finder, FinderCallbacks, FinderConfig};

/// How often beacons and questions are sent, and the interfaces are looked at.
const ROUND: Duration = Duration::from_secs(2);
