//! What works beside a server from its start until its stop: an announcer, a registrar, an exporter.

use std::net::SocketAddr;
use std::time::Duration;

use super::ServerNet;
use super::listening::Addresses;
use crate::driver::worker::Worker;
use crate::driver::{Scheme, Signals};
use crate::{Result, ServerKey};

type Start = Box<dyn FnOnce(&ServerNet, &Site) -> Result<Worker> + Send>;
type RunLoop = fn(&ServerNet, Option<Signals>, &mut dyn FnMut(Duration) -> Result<bool>) -> Result<()>;

/// The attendants of a server that has yet to start.
#[derive(Default)]
pub(crate) struct Attendants {
    pub starts: Vec<Start>,
    /// Takes the place of the loop in `run`.
    pub run_loop: Option<RunLoop>,
    #[cfg(feature = "discovery")]
    pub advert: crate::discovery::Advert,
}

/// The attendants of a running server, which end when this is dropped, and what they share.
#[derive(Default)]
pub(super) struct Attending {
    workers: Vec<Worker>,
    pub is_draining: bool,
    #[cfg(feature = "discovery")]
    pub advert: crate::discovery::Advert,
}

/// What an attendant is told beyond what the net shows.
#[derive(Clone)]
pub(crate) struct Site {
    /// Where players may be sent: the native sockets or, with none, the dialects'.
    pub sockets: Vec<(Scheme, SocketAddr)>,
    pub is_native: bool,
    pub key: ServerKey,
}

impl Site {
    pub(super) fn new(addresses: &Addresses, key: &ServerKey) -> Self {
        let is_native = !addresses.sockets.is_empty();
        // A dialect chooses its own kind of socket for an address without a scheme, as UDP's is written.
        let dialects = addresses.dialects.iter().map(|&address| (Scheme::Udp, address));
        let sockets = if is_native { addresses.sockets.clone() } else { dialects.collect() };
        Self { sockets, is_native, key: key.clone() }
    }
}

impl Attendants {
    /// They use real threads and sockets, so a simulated server has none.
    pub(super) fn start(self, net: &ServerNet, site: &Site, is_real: bool) -> Result<()> {
        #[cfg(feature = "discovery")]
        net.change_advert(|advert| *advert = self.advert)?;
        let workers = self.starts.into_iter().filter(|_| is_real).map(|start| start(net, site));
        let workers = workers.collect::<Result<_>>()?;
        net.desk().attending.workers = workers;
        Ok(())
    }
}

#[cfg(feature = "agones")]
impl ServerNet {
    /// Refuses newcomers from now on, and is no longer listed.
    pub(crate) fn drain(&self) {
        self.desk().attending.is_draining = true;
        self.endpoint().change(|hub, _| hub.roster.links.stop_accepting());
    }
}
