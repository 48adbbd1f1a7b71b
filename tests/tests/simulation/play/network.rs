//! Loses packets itself, so that the model knows which got through. Delays are left to the simulator.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use fastrand::Rng;
use netcore::sim::Datagram;

use crate::journal::{Fate, Id, Packet, Run};

const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
/// Where the two servers listen.
pub const SITES: [SocketAddr; 2] = [SocketAddr::new(LOOPBACK, 7100), SocketAddr::new(LOOPBACK, 7101)];

#[derive(Default)]
pub struct Line {
    pub loss: f32,
    /// Until when nothing reaches the client, and nothing reaches a server.
    pub cut_until: [Duration; 2],
}

#[derive(Clone, Copy)]
pub struct Socket {
    pub client: usize,
    pub dial: Id,
    pub has_moved: bool,
}

pub struct Network {
    pub rng: Rng,
    pub now: Duration,
    /// One for each client.
    pub lines: Vec<Line>,
    pub sockets: BTreeMap<SocketAddr, Socket>,
    /// The latest at each site.
    pub runs: [Run; 2],
    pub packets: Vec<Packet>,
}

impl Network {
    pub fn new(rng: Rng) -> Self {
        let (now, lines, sockets, runs, packets) = Default::default();
        Self { rng, now, lines, sockets, runs, packets }
    }

    pub fn carries(&mut self, datagram: &Datagram) -> bool {
        let to_server = SITES.contains(&datagram.to);
        let (client, server) =
            if to_server { (datagram.from, datagram.to) } else { (datagram.to, datagram.from) };
        let Socket { client, dial, has_moved } = self.sockets[&client];
        let line = &self.lines[client];
        let fate = if self.now < line.cut_until[usize::from(to_server)] || self.rng.f32() < line.loss {
            Fate::Lost
        } else if has_moved && !to_server {
            Fate::Misdirected
        } else {
            Fate::Passed
        };
        let run = self.runs[usize::from(server == SITES[1])];
        self.packets.push(Packet { at: self.now, dial, run, to_server, fate, bytes: datagram.bytes.clone() });
        fate == Fate::Passed
    }
}
