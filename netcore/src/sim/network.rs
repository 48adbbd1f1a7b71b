//! The simulated network: a port for each socket, and a link from each node to the middle.

use std::collections::VecDeque;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::base::OrderedMap;
use crate::transport::{Frames, Path, Registry, Shaper, Transport, Waker};
use crate::{Conditions, Time};

/// A packet on the simulated network.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Datagram {
    /// Its source address.
    pub from: SocketAddr,
    /// Its destination address.
    pub to: SocketAddr,
    /// Its UDP payload.
    pub bytes: Vec<u8>,
}

/// What a socket's buffer holds; more is lost.
const SOCKET_BUFFER: usize = 4096;

struct Port {
    node: usize,
    /// The address that others see, which a NAT may change.
    address: SocketAddr,
    inbox: VecDeque<Datagram>,
    waker: Option<Waker>,
}

/// One node's connection to the rest.
pub(super) struct Link {
    pub ip: IpAddr,
    pub cut: bool,
    up: Shaper<Datagram>,
    down: Shaper<Datagram>,
}

impl Link {
    pub fn set_conditions(&mut self, conditions: Conditions, seed: u64) {
        self.up.set_conditions(conditions, seed);
        self.down.set_conditions(conditions, !seed);
    }
}

#[derive(Default)]
pub(super) struct Network {
    pub links: Vec<Link>,
    ports: OrderedMap<u64, Port>,
    by_address: OrderedMap<SocketAddr, u64>,
    last_socket: u64,
    last_port: u16,
    /// Sent since the simulator last looked, each with its node.
    pub sent: Vec<(usize, Datagram)>,
}

impl Network {
    pub fn add_link(&mut self, ip: IpAddr) {
        let perfect = || Shaper::new(Conditions::new(), 0);
        self.links.push(Link { ip, cut: false, up: perfect(), down: perfect() });
    }

    pub fn bind(
        shared: &Arc<Mutex<Network>>,
        node: usize,
        mut address: SocketAddr,
    ) -> io::Result<Box<dyn Transport>> {
        let network = &mut *shared.lock();
        if address.ip().is_unspecified() {
            address.set_ip(network.links[node].ip);
        }
        if address.port() == 0 {
            address = network.free_address(address.ip());
        }
        if network.by_address.contains_key(&address) {
            return Err(io::ErrorKind::AddrInUse.into());
        }
        network.last_socket += 1;
        let id = network.last_socket;
        network.by_address.insert(address, id);
        network.ports.insert(id, Port { node, address, inbox: VecDeque::new(), waker: None });
        Ok(Box::new(Socket { network: shared.clone(), id, address }))
    }

    fn free_address(&mut self, ip: IpAddr) -> SocketAddr {
        loop {
            self.last_port = (self.last_port + 1) % 30_000;
            let address = SocketAddr::new(ip, 30_000 + self.last_port);
            if !self.by_address.contains_key(&address) {
                return address;
            }
        }
    }

    pub fn address_of(&self, node: usize) -> Option<SocketAddr> {
        self.ports.values().find(|port| port.node == node).map(|port| port.address)
    }

    /// Moves a node's first socket to `address`, and its later ones to the same IP.
    pub fn rebind(&mut self, node: usize, address: SocketAddr) {
        assert!(!self.by_address.contains_key(&address), "{address} is in use");
        self.links[node].ip = address.ip();
        if let Some((&id, port)) = self.ports.iter_mut().find(|(_, port)| port.node == node) {
            self.by_address.swap_remove(&std::mem::replace(&mut port.address, address));
            self.by_address.insert(address, id);
        }
    }

    /// Puts a datagram on its sender's link.
    pub fn depart(&mut self, now: Time, node: usize, datagram: Datagram) {
        let link = &mut self.links[node];
        if !link.cut {
            link.up.push(now, datagram.bytes.len(), datagram);
        }
    }

    /// Puts a datagram on its receiver's link.
    pub fn forward(&mut self, now: Time, datagram: Datagram) {
        let Some(id) = self.by_address.get(&datagram.to) else { return };
        let link = &mut self.links[self.ports[id].node];
        if !link.cut {
            link.down.push(now, datagram.bytes.len(), datagram);
        }
    }

    /// Moves on whatever has crossed its link.
    pub fn deliver(&mut self, now: Time) {
        for node in 0..self.links.len() {
            while let Some(datagram) = self.links[node].up.pop(now) {
                self.forward(now, datagram);
            }
        }
        for link in &mut self.links {
            while let Some(datagram) = link.down.pop(now) {
                let port = self.by_address.get(&datagram.to).and_then(|id| self.ports.get_mut(id));
                if let Some(port) = port.filter(|port| port.inbox.len() < SOCKET_BUFFER && !link.cut) {
                    port.inbox.push_back(datagram);
                    port.waker.iter().for_each(Waker::wake);
                }
            }
        }
    }

    pub fn next_arrival(&self) -> Time {
        self.links
            .iter()
            .map(|link| link.up.next_arrival().min(link.down.next_arrival()))
            .min()
            .unwrap_or(Time::NEVER)
    }
}

struct Socket {
    network: Arc<Mutex<Network>>,
    id: u64,
    address: SocketAddr,
}

impl Transport for Socket {
    fn local_addr(&self) -> SocketAddr {
        self.address
    }

    fn register(&mut self, registry: &Registry) -> io::Result<()> {
        self.network.lock().ports[&self.id].waker = Some(registry.waker());
        Ok(())
    }

    fn receive(&mut self, _: Time, deliver: &mut dyn FnMut(Path, &mut [u8])) -> io::Result<bool> {
        let inbox = std::mem::take(&mut self.network.lock().ports[&self.id].inbox);
        inbox.into_iter().for_each(|mut datagram| deliver(datagram.from.into(), &mut datagram.bytes));
        Ok(false)
    }

    fn send(&mut self, _: Time, frames: &mut Frames) -> io::Result<()> {
        let network = &mut *self.network.lock();
        let Port { node, address, .. } = network.ports[&self.id];
        while let Some((path, frame)) = frames.front() {
            network.sent.push((node, Datagram { from: address, to: path.remote, bytes: frame.to_vec() }));
            frames.pop_front();
        }
        Ok(())
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        let network = &mut *self.network.lock();
        if let Some(port) = network.ports.shift_remove(&self.id) {
            network.by_address.swap_remove(&port.address);
        }
    }
}
