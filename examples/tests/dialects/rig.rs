//! A netcore server or client on loopback, which is polled while a raw socket waits for it.

use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};

use netcore::dialect::Dialect;
use netcore::prelude::*;
use netcore::{DropReason, Limits};
use netcore_tests::{ms, poll_until};

use crate::game::{Game, View};
use crate::wire::Kind;

pub const LOOPBACK: &str = "127.0.0.1:0";

pub fn limits(change: impl FnOnce(&mut Limits)) -> Limits {
    let mut limits = Limits::default();
    change(&mut limits);
    limits
}

pub struct Peer(pub TcpStream);

impl Peer {
    pub fn new(socket: TcpStream) -> Self {
        socket.set_nonblocking(true).and(socket.set_nodelay(true)).unwrap();
        Self(socket)
    }

    pub fn finish(&self) {
        self.0.shutdown(Shutdown::Write).unwrap();
    }

    /// Returns how much the socket took.
    pub fn offer(&self, bytes: &[u8]) -> usize {
        match (&self.0).write(bytes) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => 0,
            written => written.unwrap(),
        }
    }

    /// Reads until `bytes` has `len`, as far as they have come. Returns whether that or the end is reached.
    pub fn fill(&self, bytes: &mut Vec<u8>, len: usize) -> bool {
        match (&self.0).take((len - bytes.len()) as u64).read_to_end(bytes) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => false,
            read => read.map(|_| true).unwrap(),
        }
    }
}

pub trait Polled: Sized {
    fn poll(&mut self);

    #[track_caller]
    fn until(&mut self, mut done: impl FnMut(&mut Self) -> bool) {
        poll_until(|| {
            done(self) || {
                self.poll();
                false
            }
        });
    }

    #[track_caller]
    fn send(&mut self, peer: &Peer, mut bytes: &[u8]) {
        self.until(|_| {
            bytes = &bytes[peer.offer(bytes)..];
            bytes.is_empty()
        });
    }

    /// Fewer than `len` only at the end of the stream.
    #[track_caller]
    fn read(&mut self, peer: &Peer, len: usize) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.until(|_| peer.fill(&mut bytes, len));
        bytes
    }

    #[track_caller]
    fn expect(&mut self, peer: &Peer, bytes: &[u8]) {
        assert_same(&self.read(peer, bytes.len()), bytes);
    }

    /// These bytes, and then a clean end.
    #[track_caller]
    fn expect_last(&mut self, peer: &Peer, bytes: &[u8]) {
        assert_same(&self.read(peer, bytes.len() + 1), bytes);
    }
}

#[track_caller]
fn assert_same(got: &[u8], expected: &[u8]) {
    let at = got.iter().zip(expected).take_while(|(a, b)| a == b).count();
    let from_there = |bytes: &[u8]| bytes[at..].iter().take(40).copied().collect::<Vec<_>>();
    assert_eq!(from_there(got), from_there(expected), "from byte {at}");
}

pub struct Rig {
    pub server: Server,
    pub game: Game,
}

impl Rig {
    pub fn new(kind: Kind) -> Self {
        Self::with(Server::builder(), kind.dialect())
    }

    pub fn with(config: ServerConfig, dialect: Dialect) -> Self {
        Self::start(config.listen_dialect(dialect, LOOPBACK))
    }

    pub fn start(config: ServerConfig) -> Self {
        let mut game = Game::default();
        Self { server: config.start(&mut game).unwrap(), game }
    }

    pub fn net(&self) -> &ServerNet {
        self.server.net()
    }

    pub fn address(&self) -> SocketAddr {
        self.net().dialect_addrs()[0]
    }

    pub fn drops(&self, reason: DropReason) -> u64 {
        self.net().drops().get(reason)
    }

    pub fn connect(&self) -> Peer {
        Peer::new(TcpStream::connect(self.address()).unwrap())
    }

    /// A new connection that has sent `bytes`.
    pub fn open(&mut self, bytes: &[u8]) -> Peer {
        let peer = self.connect();
        self.send(&peer, bytes);
        peer
    }

    #[track_caller]
    pub fn join(&mut self, kind: Kind) -> (Peer, PlayerId) {
        self.join_at(0, kind)
    }

    #[track_caller]
    pub fn join_at(&mut self, listener: usize, kind: Kind) -> (Peer, PlayerId) {
        let peer = Peer::new(TcpStream::connect(self.net().dialect_addrs()[listener]).unwrap());
        self.send(&peer, &kind.login("ada"));
        self.expect(&peer, &kind.welcome("ada"));
        (peer, *self.game.joined.last().unwrap())
    }

    /// Shows that a player is served, and that nothing else was on its way to it.
    #[track_caller]
    pub fn echo(&mut self, kind: Kind, peer: &Peer) {
        self.send(peer, &kind.text("still here"));
        self.expect(peer, &kind.text("still here"));
    }

    #[track_caller]
    pub fn ticket(&mut self) -> Ticket {
        self.until(|rig| !rig.game.tickets.is_empty());
        self.game.tickets.remove(0)
    }

    #[track_caller]
    pub fn expect_departure(&mut self, player: PlayerId, reason: DisconnectReason) {
        self.until(|rig| !rig.game.left.is_empty());
        assert_eq!(std::mem::take(&mut self.game.left), [(player, reason)]);
    }

    /// Polls a netcore client as well.
    #[track_caller]
    pub fn until_seen(&mut self, caller: &mut Caller, done: impl Fn(&View) -> bool) {
        self.until(|_| {
            caller.poll();
            done(&caller.view)
        });
    }
}

impl Polled for Rig {
    fn poll(&mut self) {
        self.server.poll(&mut self.game, ms(1)).unwrap();
    }
}

pub struct Caller {
    pub client: Client,
    pub view: View,
}

impl Caller {
    pub fn new(config: ClientConfig, address: impl ToString) -> Self {
        let mut view = View::default();
        Self { client: config.connect(address.to_string(), &mut view).unwrap(), view }
    }

    pub fn net(&self) -> &ClientNet {
        self.client.net()
    }
}

impl Polled for Caller {
    fn poll(&mut self) {
        self.client.poll(&mut self.view, ms(1)).unwrap();
    }
}
