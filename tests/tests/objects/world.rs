//! A simulated server, and a tap on its network.

use std::cell::RefCell;
use std::net::SocketAddr;
use std::rc::Rc;

use netcore::prelude::*;
use netcore::sim::{Datagram, Node, Simulator};
use netcore::{DropReason, Limits};
use netcore_tests::{join, ms, secs};

use crate::game::{Diary, Game, Seen, Ship, View, ship};

pub const TICK: std::time::Duration = ms(33);

#[derive(Default)]
struct Tap {
    to_strangers: Vec<Datagram>,
    /// How many of the next packets from the server are lost.
    losing: usize,
}

pub struct World {
    pub sim: Simulator,
    pub server: Node<ServerNet, Game>,
    pub net: ServerNet,
    limits: Limits,
    tap: Rc<RefCell<Tap>>,
}

pub struct Player<G = View> {
    pub node: Node<ClientNet, G>,
    pub net: ClientNet,
    pub id: PlayerId,
}

impl World {
    pub fn new(seed: u64) -> Self {
        Self::with_limits(seed, Limits::default())
    }

    pub fn with_limits(seed: u64, limits: Limits) -> Self {
        let (mut sim, tap) = (Simulator::new(seed), Rc::new(RefCell::new(Tap::default())));
        let config =
            Server::builder().listen("0.0.0.0:7100").tick_rate(0).max_players(500).limits(limits.clone());
        let server = sim.add_server(config, Game::default()).unwrap();
        let shared = tap.clone();
        sim.intercept(move |datagram| {
            let tap = &mut *shared.borrow_mut();
            if matches!(datagram.to, SocketAddr::V4(to) if to.ip().octets()[0] == 192) {
                tap.to_strangers.push(datagram.clone());
            }
            let lost = datagram.from.port() == 7100 && tap.losing > 0;
            tap.losing -= usize::from(lost);
            !lost
        });
        Self { sim, net: server.net().clone(), server, limits, tap }
    }

    /// A player whose diary starts after its join.
    pub fn join(&mut self) -> Player {
        let player = self.join_as(View::default());
        self.take(&player);
        player
    }

    pub fn join_as<G: ClientCallbacks + 'static>(&mut self, game: G) -> Player<G> {
        let (node, id) =
            join(&mut self.sim, &self.server, Client::builder().limits(self.limits.clone()), game);
        self.settle();
        Player { net: node.net().clone(), node, id }
    }

    pub fn start_joining(&mut self) -> Node<ClientNet, View> {
        self.sim.add_client(Client::builder(), self.net.join_string(), View::default()).unwrap()
    }

    pub fn spawn(&self, spawn: Spawn) -> Handle<Ship> {
        self.net.instantiate(&ship(0), spawn).unwrap()
    }

    pub fn tick(&mut self) {
        self.sim.run_for(TICK);
    }

    pub fn settle(&mut self) {
        self.sim.run_for(secs(1));
    }

    pub fn game(&mut self) -> &mut Game {
        &mut self.sim[&self.server]
    }

    pub fn diary(&self, player: &Player) -> &Diary {
        &self.sim[&player.node].diary
    }

    /// All that a player has seen since this was last asked, once the network is quiet.
    pub fn take(&mut self, player: &Player) -> Vec<Seen> {
        self.settle();
        std::mem::take(&mut self.sim[&player.node].diary.seen)
    }

    pub fn take_own(&mut self) -> Vec<Seen> {
        self.settle();
        std::mem::take(&mut self.game().diary.seen)
    }

    pub fn lose_next(&self, packets: usize) {
        self.tap.borrow_mut().losing = packets;
    }

    pub fn drops(&self, reason: DropReason) -> u64 {
        self.net.drops().get(reason)
    }

    /// The bytes and packets that the server has sent to a player.
    pub fn sent(&self, player: PlayerId) -> (u64, u64) {
        self.net.stats(player).map(|stats| (stats.bytes_sent, stats.packets_sent)).unwrap()
    }
}

/// What a raw client needs of a server.
pub trait Reach {
    /// Sends the server a packet, and returns all that it has sent to `from` a moment later.
    fn exchange(&mut self, from: SocketAddr, bytes: &[u8]) -> Vec<Vec<u8>>;
    fn server_key(&self) -> String;
}

impl Reach for World {
    fn server_key(&self) -> String {
        self.net.public_key().to_string()
    }

    fn exchange(&mut self, from: SocketAddr, bytes: &[u8]) -> Vec<Vec<u8>> {
        self.sim.inject(Datagram { from, to: self.net.local_addr(), bytes: bytes.to_vec() });
        self.sim.run_for(ms(1));
        let sent = &mut self.tap.borrow_mut().to_strangers;
        sent.extract_if(.., |datagram| datagram.to == from).map(|datagram| datagram.bytes).collect()
    }
}
