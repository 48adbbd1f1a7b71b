//! Tools for looking at a network: a ping for any netcore server, and a bad network for any UDP game.

mod ping;
mod proxy;

use std::net::SocketAddr;

pub use ping::Pinger;
#[cfg(feature = "discovery")]
pub use ping::measure_pings;
pub use proxy::Proxy;

use crate::driver::{Address, HostName, Scheme};
use crate::{Error, Result};

/// Never empty. It blocks for a name.
fn resolve(address: Address) -> Result<Vec<(Scheme, SocketAddr)>> {
    let look_up = |(scheme, host): (Option<Scheme>, _)| {
        let found = match host {
            HostName::Known(addresses) => addresses,
            HostName::Name(name, port) => HostName::look_up(&name, port).unwrap_or_default(),
        };
        found.into_iter().map(move |address| (scheme.unwrap_or(Scheme::Udp), address))
    };
    let found: Vec<_> = address.ways.into_iter().flat_map(look_up).collect();
    let problem = "the name cannot be looked up";
    if found.is_empty() { Err(Error::Address { text: address.text, problem }) } else { Ok(found) }
}
