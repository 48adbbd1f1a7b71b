//! A [`Raw`] that plays the server to a real client.

use std::net::SocketAddr;

use netcore::sim::Datagram;
use netcore_tests::ms;

use crate::raw::*;
use crate::world::World;

pub struct Impostor {
    raw: Raw,
    to: SocketAddr,
}

impl Impostor {
    pub fn welcome(world: &mut World, from: SocketAddr, to: SocketAddr) -> Self {
        world.sim.run_for(ms(1));
        let (raw, bytes) = Raw::welcome(from, &world.take_sent_to(from)[0], &[CHACHA; 25]);
        world.sim.inject(Datagram { from, to, bytes });
        Self { raw, to }
    }

    pub fn send(&mut self, world: &mut World, frames: Vec<u8>) {
        world.sim.inject(Datagram { from: self.raw.address, to: self.to, bytes: self.raw.seal(&frames) });
        world.sim.run_for(ms(1));
    }

    pub fn write(&mut self, world: &mut World, lane: u8, body: &[u8]) {
        let (offset, bytes) = (self.raw.sent[usize::from(lane)], message(body));
        self.raw.sent[usize::from(lane)] += bytes.len() as u64;
        self.send(world, stream(lane, offset, &bytes));
    }
}

/// What a server starts with, by lane: the accept, a declaration and an empty replay.
pub fn opening(declared: &str) -> [(u8, Vec<u8>); 4] {
    [(0, [&[2][..], &[1; 8]].concat()), (0, verbatim(declared)), (1, vec![1, 4, 0]), (1, vec![1, 5])]
}
