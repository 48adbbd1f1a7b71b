use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use super::lingering;
use crate::Time;
use crate::base::entropy::Entropy;
use crate::base::time::micros;
use crate::transport::{Transport, Udp, Waker};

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
}

pub(crate) type Binder = Arc<dyn Fn(SocketAddr) -> io::Result<Box<dyn Transport>> + Send + Sync>;

/// All that an endpoint takes from the world, so that a simulation can stand in for it.
pub(crate) struct Runtime {
    pub clock: Clock,
    pub entropy: Entropy,
    pub waker: Waker,
    /// Opens a simulation's sockets. With one, no thread is started either.
    pub simulation: Option<Binder>,
}

impl Runtime {
    pub fn real(waker: Waker) -> io::Result<Self> {
        Ok(Self {
            clock: Clock::Real(Instant::now()),
            entropy: Entropy::from_system()?,
            waker,
            simulation: None,
        })
    }

    pub fn bind(&self, address: SocketAddr) -> io::Result<Box<dyn Transport>> {
        match &self.simulation {
            Some(bind) => bind(address),
            None => Ok(Box::new(Udp::bind(address).or_else(|_| {
                lingering::reclaim(address.port());
                Udp::bind(address)
            })?)),
        }
    }

    pub fn open_towards(&self, server: SocketAddr) -> io::Result<Box<dyn Transport>> {
        match &self.simulation {
            Some(bind) => bind(([0; 4], 0).into()),
            None => Ok(Box::new(Udp::towards(server)?)),
        }
    }
}
