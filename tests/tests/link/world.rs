//! A simulated server with one well-behaved player, and a tap on the network.

use std::cell::RefCell;
use std::net::SocketAddr;
use std::rc::Rc;

use netcore::prelude::*;
use netcore::sim::{Datagram, Node, Simulator};
use netcore::{DropReason, Limits};
use netcore_tests::{join, ms};

use crate::game::{Game, Kind, View};

type Filter = Box<dyn FnMut(&mut Datagram) -> bool>;

#[derive(Default)]
struct Tap {
    to_strangers: Vec<Datagram>,
    filter: Option<Filter>,
}

pub struct World {
    pub sim: Simulator,
    pub server: Node<ServerNet, Game>,
    pub client: Node<ClientNet, View>,
    pub player: PlayerId,
    tap: Rc<RefCell<Tap>>,
}

/// An address in the simulation at which there is no node.
pub fn stranger(host: u8, port: u16) -> SocketAddr {
    ([192, 0, 2, host], port).into()
}

/// A way for a client that is written by hand to reach a server.
pub trait Reach {
    fn exchange(&mut self, from: SocketAddr, bytes: &[u8]) -> Vec<Vec<u8>>;
    fn server_key(&self) -> String;
}

impl Reach for World {
    fn exchange(&mut self, from: SocketAddr, bytes: &[u8]) -> Vec<Vec<u8>> {
        World::exchange(self, from, bytes)
    }

    fn server_key(&self) -> String {
        self.server.net().public_key().to_string()
    }
}

impl World {
    pub fn new(seed: u64) -> Self {
        Self::with_limits(seed, Limits::default())
    }

    pub fn with_limits(seed: u64, limits: Limits) -> Self {
        Self::with(seed, Server::builder().limits(limits.clone()), Client::builder().limits(limits))
    }

    pub fn with(seed: u64, server: ServerConfig, client: ClientConfig) -> Self {
        let (mut sim, tap) = (Simulator::new(seed), Rc::new(RefCell::new(Tap::default())));
        let shared = tap.clone();
        sim.intercept(move |datagram| {
            let tap = &mut *shared.borrow_mut();
            if matches!(datagram.to, SocketAddr::V4(to) if to.ip().octets()[0] == 192) {
                tap.to_strangers.push(datagram.clone());
            }
            tap.filter.as_mut().is_none_or(|filter| filter(datagram))
        });
        let server = sim.add_server(server.listen("0.0.0.0:7100").tick_rate(0), Game::default()).unwrap();
        let (client, player) = join(&mut sim, &server, client, View::default());
        sim.run_for(ms(100));
        Self { sim, server, client, player, tap }
    }

    pub fn address(&self) -> SocketAddr {
        self.server.net().local_addr()
    }

    pub fn game(&self) -> &Game {
        &self.sim[&self.server]
    }

    pub fn view(&self) -> &Game {
        &self.sim[&self.client].0
    }

    pub fn drops(&self, reason: DropReason) -> u64 {
        self.server.net().drops().get(reason)
    }

    pub fn add_client(&mut self, config: ClientConfig) -> Node<ClientNet, View> {
        self.sim.add_client(config, self.server.net().join_string(), View::default()).unwrap()
    }

    pub fn send_both_ways(&self, kind: Kind, bytes: &[u8]) {
        kind.to_server(self.client.net(), bytes).unwrap();
        kind.to_client(self.server.net(), self.player, bytes).unwrap();
    }

    /// Lets through only what `filter` approves. This replaces any earlier filter or recording.
    pub fn filter(&mut self, filter: impl FnMut(&mut Datagram) -> bool + 'static) {
        self.tap.borrow_mut().filter = Some(Box::new(filter));
    }

    /// Collects all that is sent from now on, and lets it through if `pass`.
    pub fn record(&mut self, pass: bool) -> Rc<RefCell<Vec<Datagram>>> {
        let log = Rc::new(RefCell::new(Vec::new()));
        let shared = log.clone();
        self.filter(move |datagram| {
            shared.borrow_mut().push(datagram.clone());
            pass
        });
        log
    }

    /// Sends the server a packet, and returns all that it has sent to `from` a moment later.
    pub fn exchange(&mut self, from: SocketAddr, bytes: &[u8]) -> Vec<Vec<u8>> {
        self.sim.inject(Datagram { from, to: self.address(), bytes: bytes.to_vec() });
        self.sim.run_for(ms(1));
        self.take_sent_to(from)
    }

    pub fn take_sent_to(&mut self, address: SocketAddr) -> Vec<Vec<u8>> {
        let sent = &mut self.tap.borrow_mut().to_strangers;
        sent.extract_if(.., |datagram| datagram.to == address).map(|datagram| datagram.bytes).collect()
    }

    /// The well-behaved player has had no callback and no drop, and its calls pass at once.
    #[track_caller]
    pub fn assert_player_noticed_nothing(&mut self) {
        let before = (self.game().calls.len(), self.view().calls.len());
        self.send_both_ways(Kind::Ordered, b"still here");
        self.sim.run_for(ms(1));
        let expected = [(Kind::Ordered, b"still here".to_vec())];
        assert_eq!(self.game().calls[before.0..], expected);
        assert_eq!(self.view().calls[before.1..], expected);
        assert_eq!((self.view().connects, &self.view().disconnects[..]), (1, &[][..]));
        assert_eq!(self.client.net().stats().drops.total(), 0);
        assert_eq!(self.server.net().stats(self.player).unwrap().drops.total(), 0);
    }
}
