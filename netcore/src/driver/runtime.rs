use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant, UNIX_EPOCH};

use super::{Scheme, lingering};
use crate::base::entropy::Entropy;
use crate::base::time::micros;
use crate::link::Protocol;
use crate::transport::{LengthPrefix, Tcp, Transport, Udp, Waker, WholeFrames};
use crate::{Conditions, Error, Result, Time};

#[derive(Clone)]
pub(crate) enum Clock {
    Real(Instant),
    /// A simulation's microseconds, and their value when this clock started.
    Virtual(Arc<AtomicU64>, u64),
}

impl Clock {
    #[inline]
    pub fn now(&self) -> Time {
        match self {
            Clock::Real(start) => Time(micros(start.elapsed())),
            Clock::Virtual(now, start) => Time(now.load(Ordering::Relaxed) - start),
        }
    }

    /// The time since an epoch that other machines share. Unlike [`Self::now`], it can jump.
    pub fn date(&self) -> Duration {
        match self {
            Clock::Real(_) => UNIX_EPOCH.elapsed().unwrap_or_default(),
            Clock::Virtual(now, _) => Duration::from_micros(now.load(Ordering::Relaxed)),
        }
    }
}

pub(crate) type Binder = Arc<dyn Fn(SocketAddr) -> io::Result<Box<dyn Transport>> + Send + Sync>;
pub(crate) type Dialler = Box<dyn Fn(Scheme, SocketAddr) -> io::Result<Box<dyn Transport>> + Send + Sync>;

/// All that an endpoint takes from the world, so that a simulation can stand in for it.
pub(crate) struct Runtime {
    pub clock: Clock,
    pub entropy: Entropy,
    pub waker: Waker,
    /// Opens a simulation's sockets. With one, no thread is started either.
    pub simulation: Option<Binder>,
    /// Opens the sockets of a native client that must choose its own address.
    pub dialler: Option<Dialler>,
}

impl Runtime {
    pub fn real(waker: Waker) -> io::Result<Self> {
        Ok(Self {
            clock: Clock::Real(Instant::now()),
            entropy: Entropy::from_system()?,
            waker,
            simulation: None,
            dialler: None,
        })
    }

    pub fn bind(&self, address: SocketAddr, medium: Medium<'_>) -> io::Result<Box<dyn Transport>> {
        if let Some(bind) = &self.simulation {
            return bind(address);
        }
        let bind = || -> io::Result<Box<dyn Transport>> {
            Ok(match medium {
                Medium::Native(Scheme::Tcp) => Box::new(Tcp::listen(address, LengthPrefix)?),
                Medium::Foreign(protocol) if !protocol.datagrams => {
                    Box::new(Tcp::listen(address, WholeFrames(protocol.framing.clone()))?)
                }
                Medium::Foreign(_) => Box::new(Udp::bind(address)?.of_any_size()),
                Medium::Native(Scheme::Udp) => Box::new(Udp::bind(address)?),
            })
        };
        bind().or_else(|_| {
            lingering::reclaim(address.port());
            bind()
        })
    }

    pub fn open_towards(&self, server: SocketAddr, medium: Medium<'_>) -> io::Result<Box<dyn Transport>> {
        if let Some(bind) = &self.simulation {
            return bind(([0; 4], 0).into());
        }
        if let (Some(dial), Medium::Native(scheme)) = (&self.dialler, medium) {
            return dial(scheme, server);
        }
        Ok(match medium {
            Medium::Native(Scheme::Udp) => Box::new(Udp::towards(server)?),
            Medium::Native(Scheme::Tcp) => Box::new(Tcp::towards(server, LengthPrefix)?),
            Medium::Foreign(protocol) if protocol.datagrams => Box::new(Udp::towards(server)?.of_any_size()),
            Medium::Foreign(protocol) => {
                Box::new(Tcp::towards(server, WholeFrames(protocol.framing.clone()))?)
            }
        })
    }
}

/// What kind of socket is needed.
#[derive(Clone, Copy)]
pub(crate) enum Medium<'a> {
    Native(Scheme),
    Foreign(&'a Protocol),
}

impl<'a> Medium<'a> {
    pub fn new(scheme: Option<Scheme>, protocol: Option<&'a Protocol>) -> Result<Self> {
        match (scheme, protocol) {
            (_, None) => Ok(Self::Native(scheme.unwrap_or(Scheme::Udp))),
            (Some(scheme), Some(protocol)) if (scheme == Scheme::Udp) != protocol.datagrams => {
                Err(Error::Dialect("the address has another scheme than the dialect; leave the scheme out"))
            }
            (_, Some(protocol)) => Ok(Self::Foreign(protocol)),
        }
    }

    /// Puts `transport` behind `conditions`, unless it is a foreign stream, which cannot lose frames.
    pub fn worsen(self, transport: Box<dyn Transport>, conditions: Option<Conditions>) -> Box<dyn Transport> {
        match conditions.filter(|_| !matches!(self, Self::Foreign(protocol) if !protocol.datagrams)) {
            Some(conditions) => conditions.wrap(transport),
            None => transport,
        }
    }
}
