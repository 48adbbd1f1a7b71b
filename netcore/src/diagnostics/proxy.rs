use std::collections::{BTreeSet, HashMap};
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use mio::net::UdpSocket;
use mio::{Events, Interest, Poll, Token};
use slab::Slab;
use socket2::SockRef;

use super::resolve;
use crate::driver::{Address, Clock, Scheme};
use crate::transport::socket::grow_buffer;
use crate::transport::{Frames, Path, Shaper, Transport, Udp};
use crate::{Conditions, Error, Result, Time};

const FRONT: Token = Token(usize::MAX);
/// Datagrams read from one socket before the others have their turn.
const BATCH: usize = 64;
/// What all delayed datagrams may hold, each counted with its bookkeeping. More are lost.
const MAX_HELD: usize = 256 << 20;
const BOOKKEEPING: usize = 128;

/// A bad network in front of any UDP server. Each client gets its own [`Conditions`], and its own
/// socket towards the server, as behind a NAT.
pub struct Proxy {
    poll: Poll,
    events: Events,
    front: Udp,
    server: SocketAddr,
    conditions: Conditions,
    max_clients: usize,
    idle_timeout: Duration,
    clients: Slab<Client>,
    by_path: HashMap<Path, usize>,
    timers: BTreeSet<(Time, usize)>,
    /// Sockets that may have more to read.
    readable: BTreeSet<Token>,
    /// How many clients there have been, which gives each its own random numbers.
    served: u64,
    held: Arc<AtomicUsize>,
    buffer: Vec<u8>,
    clock: Clock,
}

struct Client {
    path: Path,
    socket: UdpSocket,
    to_server: Shaper<Arc<Held>>,
    to_client: Shaper<Arc<Held>>,
    active_at: Time,
    timer: Time,
}

/// A datagram, which counts against [`MAX_HELD`] until it is sent or lost.
struct Held(Vec<u8>, Arc<AtomicUsize>);

impl Drop for Held {
    fn drop(&mut self) {
        self.1.fetch_sub(self.0.len() + BOOKKEEPING, Relaxed);
    }
}

impl Proxy {
    /// Listens on `listen` for the clients of the server at `to`. A name stands for its first address.
    pub fn new(listen: &str, to: &str, conditions: Conditions) -> Result<Self> {
        let (address, server) = (first_udp(Address::parse(listen)?)?, first_udp(Address::parse_server(to)?)?);
        let covers_server =
            address.ip() == server.ip() || (address.ip().is_unspecified() && server.ip().is_loopback());
        if covers_server && address.port() == server.port() {
            return Err(Error::Address { text: to.into(), problem: "this is the proxy's own address" });
        }
        let poll = Poll::new()?;
        let mut front = Udp::bind(address).map_err(|source| Error::Bind { address, source })?.of_any_size();
        poll.registry().register(front.source(), FRONT, Interest::READABLE)?;
        Ok(Self {
            poll,
            events: Events::with_capacity(256),
            front,
            server,
            conditions,
            max_clients: 1000,
            idle_timeout: Duration::from_secs(60),
            clients: Slab::new(),
            by_path: HashMap::new(),
            timers: BTreeSet::new(),
            readable: BTreeSet::new(),
            served: 0,
            held: Arc::default(),
            buffer: vec![0; 1 << 16],
            clock: Clock::Real(Instant::now()),
        })
    }

    /// Sets how many clients are served at once, in place of 1,000. Others are ignored.
    pub fn max_clients(self, max_clients: usize) -> Self {
        Self { max_clients, ..self }
    }

    /// Sets how long a client is kept without traffic either way, in place of a minute.
    pub fn idle_timeout(self, idle_timeout: Duration) -> Self {
        Self { idle_timeout, ..self }
    }

    /// Where it listens, with its real port.
    pub fn local_addr(&self) -> Result<SocketAddr> {
        Ok(self.front.local_addr())
    }

    /// How many clients it serves now.
    pub fn client_count(&self) -> usize {
        self.clients.len()
    }

    /// Waits up to `timeout` for datagrams, and passes on those that are due.
    pub fn poll(&mut self, timeout: Duration) -> Result<()> {
        let due = self.timers.first().map_or(Time::NEVER, |&(due, _)| due);
        let pause =
            if self.readable.is_empty() { timeout.min(due - self.clock.now()) } else { Duration::ZERO };
        match self.poll.poll(&mut self.events, Some(pause)) {
            Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error.into()),
            _ => self.readable.extend(self.events.iter().map(|event| event.token())),
        }
        for token in std::mem::take(&mut self.readable) {
            let has_more = if token == FRONT {
                self.hear_clients()
            } else {
                (0..BATCH).all(|_| self.hear_server(token.0))
            };
            if has_more {
                self.readable.insert(token);
            }
        }
        let now = self.clock.now();
        while let Some(&(_, index)) = self.timers.first().filter(|(due, _)| *due <= now) {
            self.serve(now, index);
        }
        Ok(())
    }

    /// Takes a batch of datagrams from clients, and returns whether there may be more.
    fn hear_clients(&mut self) -> bool {
        let mut batch = Vec::new();
        let more =
            self.front.receive(self.clock.now(), &mut |path, bytes| batch.push((path, bytes.to_vec())));
        for (path, bytes) in batch {
            if let Some(index) = self.client_at(path) {
                self.pass(index, bytes, |client| &mut client.to_server);
            }
        }
        more.unwrap_or_else(|error| error.kind() != ErrorKind::WouldBlock)
    }

    /// Takes one datagram for a client, and returns whether there may be another.
    fn hear_server(&mut self, index: usize) -> bool {
        let Some(client) = self.clients.get(index) else { return false };
        match client.socket.recv(&mut self.buffer) {
            Ok(len) => self.pass(index, self.buffer[..len].to_vec(), |client| &mut client.to_client),
            Err(error) => return error.kind() != ErrorKind::WouldBlock,
        }
        true
    }

    fn pass(&mut self, index: usize, bytes: Vec<u8>, way: fn(&mut Client) -> &mut Shaper<Arc<Held>>) {
        let (now, client, len) = (self.clock.now(), &mut self.clients[index], bytes.len());
        client.active_at = now;
        let has_room = self.held.fetch_add(len + BOOKKEEPING, Relaxed) < MAX_HELD;
        let datagram = Held(bytes, self.held.clone());
        if has_room {
            way(client).push(now, len, Arc::new(datagram));
        }
        self.serve(now, index);
    }

    fn client_at(&mut self, path: Path) -> Option<usize> {
        match self.by_path.get(&path) {
            Some(&index) => Some(index),
            None if self.clients.len() >= self.max_clients => None,
            None => self
                .add_client(path)
                .inspect_err(|error| log::debug!("cannot serve {}: {error}", path.remote))
                .ok(),
        }
    }

    fn add_client(&mut self, path: Path) -> io::Result<usize> {
        let local = match self.server {
            server if server.ip().is_loopback() => SocketAddr::new(server.ip(), 0),
            SocketAddr::V4(_) => (Ipv4Addr::UNSPECIFIED, 0).into(),
            SocketAddr::V6(_) => (Ipv6Addr::UNSPECIFIED, 0).into(),
        };
        let socket = open(&self.poll, local, Token(self.clients.vacant_key()))?;
        socket.connect(self.server)?;
        self.served += 1;
        let [to_server, to_client] = [0, 1].map(|way| Shaper::new(self.conditions, 2 * self.served + way));
        let (active_at, timer) = (Time::ZERO, Time::NEVER);
        let index = self.clients.insert(Client { path, socket, to_server, to_client, active_at, timer });
        self.by_path.insert(path, index);
        Ok(index)
    }

    /// Sends what is due, and sets the client's timer or forgets it. A failed send is one more loss.
    fn serve(&mut self, now: Time, index: usize) {
        let client = &mut self.clients[index];
        self.timers.remove(&(client.timer, index));
        while let Some(datagram) = client.to_server.pop(now) {
            (_, client.active_at) = (client.socket.send(&datagram.0), now);
        }
        while let Some(datagram) = client.to_client.pop(now) {
            let mut frames = Frames::default();
            frames.push(client.path, &datagram.0);
            (_, client.active_at) = (self.front.send(now, &mut frames), now);
        }
        client.timer = match client.to_server.next_arrival().min(client.to_client.next_arrival()) {
            Time::NEVER => client.active_at + self.idle_timeout,
            arrival => arrival,
        };
        if now < client.timer {
            self.timers.insert((client.timer, index));
        } else {
            self.by_path.remove(&self.clients.remove(index).path);
        }
    }
}

fn first_udp(address: Address) -> Result<SocketAddr> {
    let refusal = Error::Address { text: address.text.clone(), problem: "the proxy carries only UDP" };
    let found = resolve(address)?.into_iter().find(|(scheme, _)| *scheme == Scheme::Udp);
    found.map(|(_, address)| address).ok_or(refusal)
}

fn open(poll: &Poll, address: SocketAddr, token: Token) -> io::Result<UdpSocket> {
    let mut socket = UdpSocket::bind(address)?;
    // The only losses should be those that were asked for. A smaller buffer works too.
    grow_buffer(4 << 20, |bytes| SockRef::from(&socket).set_recv_buffer_size(bytes));
    poll.registry().register(&mut socket, token, Interest::READABLE)?;
    Ok(socket)
}
