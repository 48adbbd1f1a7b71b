//! A simulated server, and a tap for the addresses that the fuzzer speaks from.

use std::cell::RefCell;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use netcore::prelude::*;
use netcore::sim::{Datagram, Node, Simulator};

use crate::game::Game;

pub const MOMENT: Duration = Duration::from_millis(1);
/// After this much virtual time a script's pauses are cut short.
const LONGEST_RUN: Duration = Duration::from_secs(100);

/// An address in the simulation at which there is no node. Every fourth is a public one.
pub fn stranger(host: u8, port: u16) -> SocketAddr {
    (if host % 4 == 3 { [192, 0, 2, host] } else { [192, 168, 0, host] }, port).into()
}

pub struct World<G = Game> {
    pub sim: Simulator,
    pub server: Node<ServerNet, G>,
    to_strangers: Rc<RefCell<Vec<Datagram>>>,
}

impl<G: ServerCallbacks + 'static> World<G> {
    pub fn new(config: ServerConfig, game: G) -> Self {
        let (mut sim, to_strangers) = (Simulator::new(1), Rc::new(RefCell::new(Vec::new())));
        let tap = to_strangers.clone();
        sim.intercept(move |datagram| {
            if matches!(datagram.to, SocketAddr::V4(to) if to.ip().octets()[0] == 192) {
                tap.borrow_mut().push(datagram.clone());
            }
            true
        });
        let server = sim.add_server(config.listen("0.0.0.0:7100"), game).unwrap();
        Self { sim, server, to_strangers }
    }

    /// Lets time pass. A node that finds work at every step would spin a real processor.
    pub fn run(&mut self, pause: Duration) {
        let pause = if self.sim.now().since_start() < LONGEST_RUN { pause } else { pause.min(MOMENT) };
        let mut steps = 0..2000 + 4 * pause.as_millis();
        assert!(!self.sim.run_until(pause, |_| steps.next().is_none()), "a node never sleeps");
    }

    pub fn inject(&mut self, from: SocketAddr, to: SocketAddr, bytes: Vec<u8>) {
        self.sim.inject(Datagram { from, to, bytes });
    }

    /// What has been sent to the strangers that `is_wanted` picks.
    pub fn take(&mut self, is_wanted: impl Fn(SocketAddr) -> bool) -> Vec<Datagram> {
        self.to_strangers.borrow_mut().extract_if(.., |datagram| is_wanted(datagram.to)).collect()
    }
}

/// What [`raw`](crate::raw) needs of a server.
pub trait Reach {
    /// Sends the server a packet, and returns all that has been sent to `from` a moment later.
    fn exchange(&mut self, from: SocketAddr, bytes: &[u8]) -> Vec<Vec<u8>>;
    fn server_key(&self) -> String;
}

impl Reach for World {
    fn exchange(&mut self, from: SocketAddr, bytes: &[u8]) -> Vec<Vec<u8>> {
        self.inject(from, self.server.net().local_addr(), bytes.to_vec());
        self.run(MOMENT);
        self.take(|to| to == from).into_iter().map(|datagram| datagram.bytes).collect()
    }

    fn server_key(&self) -> String {
        self.server.net().public_key().to_string()
    }
}
