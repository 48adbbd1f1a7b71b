//! Decides which of the peers that connect get a stream.

use std::collections::hash_map::Entry;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use foldhash::HashMap;
use mio::net::{TcpListener, TcpStream};
use mio::{Interest, Registry, Token};

use super::socket;
use super::streams::Streams;
use crate::Time;
use crate::base::rate::household;

/// Peers accepted in one call of `receive`.
const BATCH: usize = 64;
/// How soon accepting is tried again after it has failed, as it does without file descriptors.
const RETRY: Duration = Duration::from_millis(50);

pub struct Door {
    listener: TcpListener,
    pub max_streams: usize,
    pub max_per_address: usize,
    /// When to accept next.
    pub due: Time,
    /// Whether a peer is known to wait.
    knocked: bool,
    per_address: HashMap<IpAddr, usize>,
    /// Peers that are back on the same port before their last stream has closed.
    returned: HashMap<SocketAddr, TcpStream>,
}

impl Door {
    pub const TOKEN: Token = Token(usize::MAX - 1);

    pub fn new(mut listener: TcpListener, registry: &Registry) -> io::Result<Self> {
        registry.register(&mut listener, Self::TOKEN, Interest::READABLE)?;
        Ok(Self {
            listener,
            max_streams: 65_536,
            max_per_address: 256,
            due: Time::NEVER,
            knocked: false,
            per_address: HashMap::default(),
            returned: HashMap::default(),
        })
    }

    pub fn knock(&mut self) {
        (self.due, self.knocked) = (Time::ZERO, true);
    }

    /// Accepts a batch if it is due, and returns whether it was.
    pub fn accept(&mut self, now: Time, registry: &Registry, streams: &mut Streams) -> bool {
        if now < self.due {
            return false;
        }
        for _ in 0..BATCH {
            let accepted = socket::accept(&self.listener);
            self.knocked &= accepted.is_err();
            match accepted {
                Ok((socket, peer)) if streams.contains(peer) => drop(self.returned.insert(peer, socket)),
                Ok((socket, peer)) => self.admit(now, registry, streams, peer, socket),
                Err(error) => {
                    let Some(due) = self.recover(now, registry, streams, error) else { continue };
                    self.due = due;
                    break;
                }
            }
        }
        true
    }

    /// Returns when to accept again, unless that is at once.
    fn recover(
        &mut self,
        now: Time,
        registry: &Registry,
        streams: &mut Streams,
        error: io::Error,
    ) -> Option<Time> {
        match error.kind() {
            ErrorKind::ConnectionAborted | ErrorKind::ConnectionReset | ErrorKind::Interrupted => None,
            ErrorKind::WouldBlock => Some(Time::NEVER),
            // Without descriptors, accepting fails even if nobody waits. The poll can tell.
            _ if !self.knocked
                && registry.reregister(&mut self.listener, Self::TOKEN, Interest::READABLE).is_ok() =>
            {
                Some(Time::NEVER)
            }
            _ if streams.make_room(now) => None,
            _ => {
                log::debug!("cannot accept: {error}");
                Some(now + RETRY)
            }
        }
    }

    /// Frees the place of a stream that has closed.
    pub fn release(&mut self, now: Time, registry: &Registry, streams: &mut Streams, peer: SocketAddr) {
        if let Entry::Occupied(mut count) = self.per_address.entry(household(peer.ip())) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
        if let Some(socket) = self.returned.remove(&peer) {
            self.admit(now, registry, streams, peer, socket);
        }
    }

    fn admit(
        &mut self,
        now: Time,
        registry: &Registry,
        streams: &mut Streams,
        peer: SocketAddr,
        socket: TcpStream,
    ) {
        let from_there = self.per_address.get(&household(peer.ip())).copied().unwrap_or(0);
        let crowded = from_there >= self.max_per_address && !peer.ip().is_loopback();
        if crowded || (streams.len() >= self.max_streams && !streams.make_room(now)) {
            log::debug!("refused {peer}: too many streams");
            return socket::reset(socket);
        }
        self.per_address.insert(household(peer.ip()), from_there + 1);
        streams.add(now, registry, peer, Ok(socket), true);
    }
}
