//! A list of games beyond the LAN: servers [register](crate::ServerConfig::register) with a
//! [`Master`], and clients [`list`] them.
//!
//! ```no_run
//! use netcore::{discovery::Filter, prelude::*};
//!
//! let games = netcore::master::list("127.0.0.1:7200", Filter::new().not_full())?;
//! let client = Client::builder().join(&games[0], &mut ())?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod browser;
mod guard;
pub mod protocol;
#[cfg(any(feature = "redis", fuzzing))]
pub(crate) mod record;
mod registrar;
mod service;
#[cfg(feature = "redis")]
mod store;
pub(crate) mod table;

pub use browser::{Browser, ListError, list};
pub use registrar::Registration;
pub use service::Master;
