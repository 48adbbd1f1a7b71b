//! Stands between a real client and a real server, with keys of its own for each.

use std::collections::VecDeque;
use std::net::SocketAddr;

use crate::raw::Raw;
use crate::speaker::{Message, Speaker};
use crate::world::{World, stranger};

/// Handshakes are most of a run's cost.
const MAX_CONNECTIONS: u8 = 3;
const FRONT_PORT: u16 = 7100;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Victim {
    Server,
    Client,
}

pub struct Relay {
    victim: Victim,
    connections: u8,
    cipher: u8,
    /// The key in the last hello.
    ephemeral: Vec<u8>,
    /// The one that speaks to the victim, and the one that speaks to the other side.
    speakers: Option<(Speaker, Speaker)>,
    /// What the victim has yet to be told.
    pub queue: VecDeque<Message>,
    /// Whether the victim's packets go unacknowledged.
    pub is_deaf: bool,
}

/// Where the client finds the relay.
pub fn front() -> SocketAddr {
    stranger(1, FRONT_PORT)
}

impl Relay {
    pub fn new(victim: Victim, cipher: u8) -> Self {
        let (ephemeral, queue) = Default::default();
        Self { victim, connections: 0, cipher, ephemeral, speakers: None, queue, is_deaf: false }
    }

    pub fn liar(&mut self) -> Option<&mut Speaker> {
        self.speakers.as_mut().map(|(liar, _)| liar)
    }

    /// Reads what both sides have sent. What is for the victim waits in the queue.
    pub fn listen(&mut self, world: &mut World) {
        for datagram in world.take(|_| true) {
            let (bytes, is_from_client) = (&datagram.bytes, datagram.from != world.server.net().local_addr());
            if is_from_client && bytes[0] == 1 {
                self.connect(world, datagram.from, bytes);
            } else if let Some((liar, other)) = &mut self.speakers {
                let raw = if is_from_client == (self.victim == Victim::Client) {
                    &mut liar.raw
                } else {
                    &mut other.raw
                };
                // Each connection has an id of its own on one side, and a port of its own on the other.
                let is_current = if is_from_client {
                    bytes[1..9] == raw.id
                } else {
                    datagram.to.port() == raw.address.port()
                };
                if is_current {
                    raw.read(bytes);
                }
            }
        }
        let Some((liar, other)) = &mut self.speakers else { return };
        self.queue.extend(other.take_messages());
        liar.take_messages().iter().for_each(|message| other.say(world, message));
        other.answer(world);
        other.flush(world);
        liar.raw.closed.take().inspect(|reason| other.close(world, reason));
    }

    /// Passes the queue on to the victim, and returns what was in it.
    pub fn speak(&mut self, world: &mut World) -> Vec<Message> {
        let Some((liar, other)) = &mut self.speakers else { return Vec::new() };
        if !self.is_deaf {
            liar.answer(world);
        }
        self.queue.iter().for_each(|message| liar.say(world, message));
        liar.flush(world);
        other.raw.closed.take().inspect(|reason| liar.close(world, reason));
        self.queue.drain(..).collect()
    }

    fn connect(&mut self, world: &mut World, client: SocketAddr, hello: &[u8]) {
        if self.connections == MAX_CONNECTIONS || self.ephemeral == hello[10..42] {
            return;
        }
        self.connections += 1;
        self.ephemeral = hello[10..42].to_vec();
        let back = Raw::handshake(world, stranger(2, self.connections.into()), self.cipher);
        let payload = [&[self.cipher.min(hello[42])][..], &[self.connections; 24]].concat();
        let (front, welcome) = Raw::welcome(front(), hello, &payload);
        let (back, front) =
            (Speaker::new(back, world.server.net().local_addr()), Speaker::new(front, client));
        front.inject(world, welcome);
        self.speakers = Some(if self.victim == Victim::Server { (back, front) } else { (front, back) });
        self.queue.clear();
    }
}
