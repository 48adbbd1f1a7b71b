//! The floor: what the kernel and the cipher cost, with no acks, resends or congestion control.
//!
//! It is a yardstick, not a protocol: a client's hello is its key, in the clear. On a lossy link the
//! server blindly repeats every packet, which gives the least delay that ticks allow.

mod batch;
mod cipher;

use std::collections::{HashMap, VecDeque};
use std::net::{SocketAddr, SocketAddrV4, UdpSocket};
use std::time::{Duration, Instant};

use anyhow::Result;
use nix::sys::socket::{SockaddrIn, setsockopt, sockopt};

use super::api::{Client, Delivery, Endpoint, Handler, Invitation, Server, Setup};
use super::framing::{self, Reassembler};
use crate::os::socket;
use batch::{Incoming, Outgoing, SEGMENT};
use cipher::{Cipher, Key};

/// At 5% loss, one packet in 64 million loses all its copies.
const REPEATS: usize = 5;
const HELLO_INTERVAL: Duration = Duration::from_millis(200);

type Packet = (SockaddrIn, Vec<u8>);

struct Link {
    address: SockaddrIn,
    cipher: Cipher,
    stream_in: Reassembler,
}

/// Framed messages that wait for a flush. Broadcasts leave ahead of the others.
#[derive(Default)]
struct Queues {
    everyone: Vec<u8>,
    each: Vec<Vec<u8>>,
    waiting: Vec<usize>,
}

impl Queues {
    fn push(&mut self, player: usize, message: &[u8]) {
        if self.each[player].is_empty() {
            self.waiting.push(player);
        }
        framing::put(&mut self.each[player], message);
    }
}

/// A server, or a client with one link.
pub struct Node {
    socket: UdpSocket,
    incoming: Incoming,
    outgoing: Outgoing,
    links: Vec<Link>,
    players: HashMap<SockaddrIn, usize>,
    queues: Queues,
    /// On a lossy link, the packets of the last flushes.
    history: Option<VecDeque<Vec<Packet>>>,
    /// On a client that has no answer yet, its hello.
    hello: Option<Hello>,
    is_server: bool,
}

struct Hello {
    key: Key,
    to: SocketAddr,
    due: Instant,
}

impl Node {
    fn new(hello: Option<Hello>, lossy: bool) -> Result<Self> {
        let socket = socket::bind()?;
        setsockopt(&socket, sockopt::UdpGsoSegment, &(SEGMENT as i32))?;
        Ok(Self {
            socket,
            incoming: Incoming::new(),
            outgoing: Outgoing::new(),
            links: Vec::new(),
            players: HashMap::new(),
            queues: Queues::default(),
            history: lossy.then(VecDeque::new),
            is_server: hello.is_none(),
            hello,
        })
    }
}

impl Endpoint for Node {
    fn poll(&mut self, handler: &mut impl Handler, timeout: Duration) {
        if let Some(hello) = self.hello.as_mut().filter(|hello| hello.due <= Instant::now()) {
            self.socket.send_to(&hello.key, hello.to).expect("the floor sends a hello");
            hello.due += HELLO_INTERVAL;
        }
        socket::wait(&self.socket, timeout);
        self.incoming.drain(&self.socket, |address, datagram| {
            // A packet is always longer than a key. The server answers a hello by returning it.
            if let Ok(key) = Key::try_from(&*datagram) {
                self.players.entry(address).or_insert_with(|| {
                    let cipher = Cipher::new(&key, self.is_server);
                    self.links.push(Link { address, cipher, stream_in: Reassembler::default() });
                    self.queues.each.push(Vec::new());
                    self.links.len() - 1
                });
                self.hello = None;
                if self.is_server {
                    self.socket
                        .send_to(&key, SocketAddrV4::from(address))
                        .expect("the floor answers a hello");
                }
            } else if let Some(&from) = self.players.get(&address)
                && let link = &mut self.links[from]
                && let Some(chunk) = link.cipher.open(datagram)
            {
                link.stream_in.feed(chunk, |message| {
                    handler.on_message(from, message, |reply| self.queues.push(from, reply));
                });
            }
        });
    }

    fn flush(&mut self) {
        for (address, packet) in self.history.iter().flatten().flatten() {
            self.outgoing.push(&self.socket, *address, |out| out.extend_from_slice(packet));
        }
        let mut copies = Vec::new();
        let mut transmit = |link: &mut Link, stream: &[u8]| {
            for chunk in stream.chunks(SEGMENT - cipher::OVERHEAD) {
                self.outgoing.push(&self.socket, link.address, |out| {
                    let start = out.len();
                    link.cipher.seal(chunk, out);
                    if self.history.is_some() {
                        copies.push((link.address, out[start..].to_vec()));
                    }
                });
            }
        };
        if !self.queues.everyone.is_empty() {
            self.links.iter_mut().for_each(|link| transmit(link, &self.queues.everyone));
            self.queues.everyone.clear();
        }
        for player in self.queues.waiting.drain(..) {
            transmit(&mut self.links[player], &self.queues.each[player]);
            self.queues.each[player].clear();
        }
        self.outgoing.send(&self.socket);

        if let Some(history) = &mut self.history {
            history.push_back(copies);
            if history.len() > REPEATS {
                history.pop_front();
            }
        }
    }
}

impl Server for Node {
    fn listen(setup: &Setup) -> Result<(Self, Invitation)> {
        let node = Self::new(None, setup.lossy)?;
        let address = node.socket.local_addr()?;
        Ok((node, Invitation { address, credentials: Vec::new() }))
    }

    fn players(&self) -> usize {
        self.links.len()
    }

    fn send(&mut self, player: usize, _: Delivery, message: &[u8]) {
        self.queues.push(player, message);
    }

    fn broadcast(&mut self, _: Delivery, message: &[u8]) {
        framing::put(&mut self.queues.everyone, message);
    }
}

impl Client for Node {
    fn connect(invitation: &Invitation) -> Result<Self> {
        let key = fastrand::u128(..).to_le_bytes();
        Self::new(Some(Hello { key, to: invitation.address, due: Instant::now() }), false)
    }

    fn is_connected(&self) -> bool {
        !self.links.is_empty()
    }

    fn send(&mut self, _: Delivery, message: &[u8]) {
        self.queues.push(0, message);
    }
}
