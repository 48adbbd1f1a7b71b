//! message-io without its node and threads, and with the game packing what it has for a peer into one send.
//!
//! `FramedTcp` writes each length and each message apart. With `FRAMED` off, the game uses plain `Tcp` and
//! cuts the stream itself, which spares a system call. Neither can turn Nagle's algorithm off.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use message_io::network::{
    self, NetEvent, NetworkController, NetworkProcessor, ResourceId, SendStatus, Transport,
};

use super::api::{Client, Delivery, Endpoint, Handler, Invitation, Server, Setup};
use super::framing::{self, Reassembler};

pub struct Node<const FRAMED: bool> {
    controller: NetworkController,
    processor: NetworkProcessor,
    peers: Vec<Peer>,
    numbers: HashMap<ResourceId, usize, foldhash::fast::RandomState>,
    /// The peers with something packed.
    dirty: Vec<usize>,
    /// Broadcasts, packed once for all.
    shared: Vec<u8>,
}

struct Peer {
    endpoint: network::Endpoint,
    inbound: Reassembler,
    packed: Vec<u8>,
}

impl<const FRAMED: bool> Node<FRAMED> {
    const TRANSPORT: Transport = if FRAMED { Transport::FramedTcp } else { Transport::Tcp };

    fn new() -> Self {
        let (controller, processor) = network::split();
        let (peers, numbers, dirty, shared) = Default::default();
        Self { controller, processor, peers, numbers, dirty, shared }
    }

    fn queue(&mut self, number: usize, message: &[u8]) {
        pack(&mut self.dirty, number, &mut self.peers[number].packed, message);
    }
}

fn pack(dirty: &mut Vec<usize>, number: usize, packed: &mut Vec<u8>, message: &[u8]) {
    if packed.is_empty() {
        dirty.push(number);
    }
    framing::put(packed, message);
}

impl<const FRAMED: bool> Endpoint for Node<FRAMED> {
    fn poll(&mut self, handler: &mut impl Handler, timeout: Duration) {
        self.processor.process_poll_event(Some(timeout), |event| match event {
            NetEvent::Accepted(endpoint, _) | NetEvent::Connected(endpoint, true) => {
                self.numbers.insert(endpoint.resource_id(), self.peers.len());
                self.peers.push(Peer { endpoint, inbound: Reassembler::default(), packed: Vec::new() });
            }
            NetEvent::Message(endpoint, bytes) => {
                let from = self.numbers[&endpoint.resource_id()];
                let Peer { inbound, packed, .. } = &mut self.peers[from];
                inbound.feed(bytes, |message| {
                    handler.on_message(from, message, |reply| pack(&mut self.dirty, from, packed, reply));
                });
            }
            NetEvent::Connected(_, false) => panic!("message-io could not connect"),
            NetEvent::Disconnected(_) => {}
        });
    }

    fn flush(&mut self) {
        let send =
            |peer: &Peer, bytes| assert_eq!(self.controller.send(peer.endpoint, bytes), SendStatus::Sent);
        self.dirty.iter().map(|&number| &self.peers[number]).for_each(|peer| send(peer, &peer.packed));
        if !self.shared.is_empty() {
            self.peers.iter().for_each(|peer| send(peer, &self.shared));
        }
        self.dirty.drain(..).for_each(|number| self.peers[number].packed.clear());
        self.shared.clear();
    }
}

impl<const FRAMED: bool> Server for Node<FRAMED> {
    fn listen(_: &Setup) -> Result<(Self, Invitation)> {
        let node = Self::new();
        let (_, address) = node.controller.listen(Self::TRANSPORT, "127.0.0.1:0")?;
        Ok((node, Invitation { address, credentials: Vec::new() }))
    }

    fn players(&self) -> usize {
        self.peers.len()
    }

    fn send(&mut self, player: usize, _: Delivery, message: &[u8]) {
        self.queue(player, message);
    }

    fn broadcast(&mut self, _: Delivery, message: &[u8]) {
        framing::put(&mut self.shared, message);
    }
}

impl<const FRAMED: bool> Client for Node<FRAMED> {
    fn connect(invitation: &Invitation) -> Result<Self> {
        let node = Self::new();
        node.controller.connect(Self::TRANSPORT, invitation.address)?;
        Ok(node)
    }

    fn is_connected(&self) -> bool {
        !self.peers.is_empty()
    }

    fn send(&mut self, _: Delivery, message: &[u8]) {
        self.queue(0, message);
    }
}
