//! Opening the transports that a server's configuration names.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;

use super::ServerConfig;
use crate::base::limits::DEFAULT_PORT;
use crate::driver::{Address, HostName, Medium, Runtime, Scheme};
use crate::lifecycle::Customs;
use crate::transport::Transport;
use crate::{Error, Result};

/// Where a server listens. It shows as the part of a join string before the key.
#[derive(Default)]
pub(super) struct Addresses {
    pub native: Vec<SocketAddr>,
    pub dialects: Vec<SocketAddr>,
    /// The native ones that are not a game's own transports.
    pub sockets: Vec<(Scheme, SocketAddr)>,
    /// The first that is `tcp://`, and the first of the other native ones.
    tcp: Option<SocketAddr>,
    preferred: Option<SocketAddr>,
}

impl Addresses {
    pub fn first(&self) -> SocketAddr {
        *self.native.iter().chain(&self.dialects).next().expect("a server listens somewhere")
    }
}

impl fmt::Display for Addresses {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.preferred, self.tcp) {
            (Some(preferred), Some(tcp)) => write!(f, "{preferred},tcp://{tcp}"),
            (None, Some(tcp)) => write!(f, "tcp://{tcp}"),
            (_, None) => self.first().fmt(f),
        }
    }
}

/// A transport, and the dialect that its clients speak.
type Entrance = (Box<dyn Transport>, Option<Arc<Customs>>);

#[derive(Default)]
pub(super) struct Listening {
    pub transports: Vec<Entrance>,
    pub addresses: Addresses,
}

impl Listening {
    pub fn open(config: &mut ServerConfig, runtime: &Runtime) -> Result<Self> {
        if !config.password.is_empty() && !config.dialects.is_empty() {
            return Err(Error::Dialect(
                "its clients cannot give the server's password; check logins in on_player_approval",
            ));
        }
        if config.listen.is_empty() && config.transports.is_empty() && config.dialects.is_empty() {
            config.listen.push(format!("127.0.0.1:{DEFAULT_PORT}"));
        }
        let (mut listening, simulated) = (Self::default(), runtime.simulation.is_some());
        let bind = |address, medium| {
            let transport =
                runtime.bind(address, medium).map_err(|source| Error::Bind { address, source })?;
            Ok::<_, Error>(medium.worsen(transport, config.conditions))
        };
        let mut asked = Vec::new();
        for text in &config.listen {
            for (scheme, address) in listen_addresses(text)? {
                // A simulation has one kind of socket, which serves both schemes of a port.
                let is_tcp = scheme == Some(Scheme::Tcp);
                let shared = simulated && address.port() != 0 && asked.contains(&(!is_tcp, address));
                asked.push((is_tcp, address));
                if !shared {
                    listening
                        .add_native(bind(address, Medium::new(scheme, None)?)?, scheme.or(Some(Scheme::Udp)));
                }
            }
        }
        for transport in config.transports.drain(..) {
            listening.add_native(Medium::Native(Scheme::Udp).worsen(transport, config.conditions), None);
        }
        let dialects =
            config.dialects.iter().map(|(dialect, text)| Ok((dialect.clone().check(simulated)?, text)));
        for (customs, text) in &dialects.collect::<Result<Vec<_>>>()? {
            for (scheme, address) in listen_addresses(text)? {
                let transport = bind(address, Medium::new(scheme, Some(&customs.protocol))?)?;
                listening.addresses.dialects.push(transport.local_addr());
                listening.transports.push((transport, Some(customs.clone())));
            }
        }
        Ok(listening)
    }

    fn add_native(&mut self, transport: Box<dyn Transport>, scheme: Option<Scheme>) {
        let (address, Addresses { native, tcp, preferred, .. }) =
            (transport.local_addr(), &mut self.addresses);
        if scheme == Some(Scheme::Tcp) { tcp } else { preferred }.get_or_insert(address);
        native.push(address);
        self.addresses.sockets.extend(scheme.map(|scheme| (scheme, address)));
        self.transports.push((transport, None));
    }
}

/// A name stands for its first address.
fn listen_addresses(text: &str) -> Result<Vec<(Option<Scheme>, SocketAddr)>> {
    let refuse = |problem| Error::Address { text: text.into(), problem };
    let Address { key: None, ways, .. } = Address::parse(text)? else {
        return Err(refuse("a server takes its key from key_file, not after #"));
    };
    let resolve = |(scheme, host)| {
        let addresses = match host {
            HostName::Known(addresses) => addresses,
            HostName::Name(name, port) => HostName::look_up(&name, port).unwrap_or_default(),
        };
        let first = addresses
            .first()
            .ok_or_else(|| refuse("the name cannot be looked up; listen on an IP address"))?;
        Ok((scheme, *first))
    };
    ways.into_iter().map(resolve).collect()
}
