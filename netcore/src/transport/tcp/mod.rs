mod door;
pub(crate) mod reader;
mod socket;
mod stream;
mod streams;

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use mio::{Events, Poll};

use self::door::Door;
use self::streams::Streams;
use super::{Frames, Framing, Path, Registry, StreamCommand, StreamEvent, Transport};
use crate::Time;

/// The least time between two diallings.
const REDIAL: Duration = Duration::from_millis(100);
/// After this much work `receive` lets the loop go on, since a batch can hold very many tiny frames.
const POLL_WORK: usize = 16 << 20;
/// How often the sockets are looked at where they cannot wake the loop.
const LOOK: Duration = Duration::from_millis(1);

enum Role {
    Listener(Door),
    Dialler { server: SocketAddr, source: Option<IpAddr>, not_before: Time },
}

/// TCP, IPv4 or IPv6, with a [`Framing`] to mark the frames.
///
/// ```
/// use netcore::transport::{FixedPacks, Tcp};
///
/// let tcp = Tcp::listen("127.0.0.1:0".parse()?, FixedPacks)?;
/// let server = netcore::Server::builder().transport(tcp);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Tcp {
    role: Role,
    address: SocketAddr,
    streams: Streams,
    /// Its own, as the loop's does not say which socket is ready, and need not exist.
    poll: Poll,
    events: Events,
    looked_at: Time,
    /// Whether the poll may have more to say.
    unfinished: bool,
    work: usize,
}

impl Tcp {
    /// Listens on `address`. `[::]` serves IPv4 as well.
    pub fn listen(address: SocketAddr, framing: impl Framing) -> io::Result<Self> {
        let (poll, listener) = (Poll::new()?, socket::listen(address)?);
        let (address, door) = (listener.local_addr()?, Door::new(listener, poll.registry())?);
        Ok(Self::new(address, Role::Listener(door), poll, Box::new(framing)))
    }

    /// Dials `server` when there is first something to send, and again whenever the stream has closed.
    pub fn towards(server: SocketAddr, framing: impl Framing) -> io::Result<Self> {
        Self::between(None, server, framing)
    }

    /// As [`Self::towards`], from `source` if there is one.
    pub(crate) fn between(
        source: Option<IpAddr>,
        server: SocketAddr,
        framing: impl Framing,
    ) -> io::Result<Self> {
        let role = Role::Dialler { server, source, not_before: Time::ZERO };
        Ok(Self::new((Ipv4Addr::UNSPECIFIED, 0).into(), role, Poll::new()?, Box::new(framing)))
    }

    /// Sets how many streams a listener keeps: in all, and from one IPv4 address or IPv6 /64 other than
    /// loopback. The defaults are 65,536 and 256. Behind a proxy, all peers share one address.
    pub fn max_streams(mut self, in_all: usize, per_address: usize) -> Self {
        if let Role::Listener(door) = &mut self.role {
            (door.max_streams, door.max_per_address) = (in_all, per_address);
        }
        self
    }

    fn new(address: SocketAddr, role: Role, poll: Poll, framing: Box<dyn Framing>) -> Self {
        let events = Events::with_capacity(if let Role::Listener(_) = role { 1024 } else { 4 });
        Self {
            role,
            address,
            streams: Streams::new(framing),
            poll,
            events,
            looked_at: Time::ZERO,
            unfinished: false,
            work: 0,
        }
    }
}

impl Transport for Tcp {
    fn local_addr(&self) -> SocketAddr {
        self.address
    }

    #[cfg(unix)]
    fn register(&mut self, registry: &Registry) -> io::Result<()> {
        registry.watch(&mut mio::unix::SourceFd(&std::os::fd::AsRawFd::as_raw_fd(&self.poll)))
    }

    #[cfg(not(unix))]
    fn register(&mut self, _: &Registry) -> io::Result<()> {
        Ok(())
    }

    fn receive(&mut self, now: Time, deliver: &mut dyn FnMut(Path, &mut [u8])) -> io::Result<bool> {
        self.looked_at = now;
        self.poll.poll(&mut self.events, Some(Duration::ZERO))?;
        self.events.iter().for_each(|event| self.streams.prefetch(event));
        for event in &self.events {
            match &mut self.role {
                Role::Listener(door) if event.token() == Door::TOKEN => door.knock(),
                _ => self.streams.notice(event),
            }
        }
        self.work += self.streams.read(deliver);
        self.streams.expire(now);
        // Newcomers are read in the next call, so that `Opened` comes before their frames.
        let accepted = match &mut self.role {
            Role::Listener(door) => door.accept(now, self.poll.registry(), &mut self.streams),
            Role::Dialler { .. } => false,
        };
        self.unfinished = accepted || self.events.iter().count() == self.events.capacity();
        let more = (self.unfinished || self.streams.has_ready()) && self.work < POLL_WORK;
        if !more {
            self.work = 0;
        }
        Ok(more)
    }

    fn send(&mut self, now: Time, frames: &mut Frames) -> io::Result<()> {
        if let Role::Dialler { server, source, not_before } = &mut self.role
            && self.streams.len() == 0
            && *not_before <= now
            && !frames.is_empty()
        {
            *not_before = now + REDIAL;
            let socket = socket::dial(*source, *server);
            self.address = socket.iter().find_map(|socket| socket.local_addr().ok()).unwrap_or(self.address);
            self.streams.add(now, self.poll.registry(), *server, socket, false);
        }
        self.streams.send(frames)
    }

    fn max_frame(&self) -> Option<usize> {
        Some(self.streams.max_body())
    }

    fn is_lossless(&self) -> bool {
        true
    }

    fn next_timer(&self) -> Time {
        let door = if let Role::Listener(door) = &self.role { door.due } else { Time::NEVER };
        let look = match self.unfinished {
            true => Time::ZERO,
            false if cfg!(unix) => Time::NEVER,
            false => self.looked_at + LOOK,
        };
        self.streams.next_timer().min(door).min(look)
    }

    fn next_stream_event(&mut self) -> Option<(Path, StreamEvent)> {
        let (path, event) = self.streams.next_event()?;
        if let (StreamEvent::Closed, Role::Listener(door)) = (event, &mut self.role) {
            door.release(self.looked_at, self.poll.registry(), &mut self.streams, path.remote);
        }
        Some((path, event))
    }

    fn command(&mut self, now: Time, path: Path, command: StreamCommand) {
        self.streams.command(now, path, command);
    }
}
