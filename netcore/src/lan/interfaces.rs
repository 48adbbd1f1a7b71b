//! This machine's IPv4 interfaces as they come and go, and the sockets that broadcasts need.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};

use if_addrs::IfAddr;
use mio::net::UdpSocket;
use socket2::{Domain, Socket, Type};

use crate::discovery::MAX_DATAGRAM;
use crate::transport::Registry;
use crate::transport::socket::grow_buffer;

/// Datagrams read from one socket at a time, so that a flood does not hold up the rest.
const BATCH: usize = 256;
/// Reaches every listener on this machine, and no other machine.
pub(super) const LOOPBACK_BROADCAST: Ipv4Addr = Ipv4Addr::new(127, 255, 255, 255);

/// One address of this machine, on its subnet.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Interface {
    pub ip: Ipv4Addr,
    netmask: Ipv4Addr,
}

impl Interface {
    pub fn all() -> Vec<Self> {
        let found =
            if_addrs::get_if_addrs().inspect_err(|error| log::warn!("cannot list interfaces: {error}"));
        let ipv4 = |interface: if_addrs::Interface| match interface.addr {
            IfAddr::V4(address) => Some(Self { ip: address.ip, netmask: address.netmask }),
            IfAddr::V6(_) => None,
        };
        found.into_iter().flatten().filter_map(ipv4).collect()
    }

    /// All of 127.0.0.0/8 is this machine, though only one address of it is reported.
    pub fn loopback(ip: Ipv4Addr) -> Self {
        Self { ip, netmask: Ipv4Addr::new(255, 0, 0, 0) }
    }

    /// Whether `other` is one machine on the same subnet.
    pub fn is_neighbour(self, other: Ipv4Addr) -> bool {
        // The two smallest subnets have no broadcast address.
        let is_broadcast = self.netmask.to_bits().count_zeros() > 1 && (other | self.netmask).is_broadcast();
        other & self.netmask == self.ip & self.netmask && !is_broadcast
    }
}

/// A socket on a free port of each interface. Its address chooses the way that a broadcast leaves.
#[derive(Default)]
pub(super) struct Outlets(pub BTreeMap<Interface, UdpSocket>);

impl Outlets {
    /// Keeps a socket for each of `interfaces` and no other. One that fails is tried again next time.
    pub fn update(&mut self, interfaces: Vec<Interface>, registry: Option<&Registry>) {
        let mut old = std::mem::take(&mut self.0);
        for interface in interfaces {
            let open = || open(SocketAddrV4::new(interface.ip, 0), registry);
            match old.remove(&interface).map_or_else(open, Ok) {
                Ok(socket) => drop(self.0.insert(interface, socket)),
                Err(error) => log::debug!("cannot use the interface at {}: {error}", interface.ip),
            }
        }
    }

    /// Broadcasts on each interface what `datagram` makes for its address.
    pub fn broadcast(&self, port: u16, mut datagram: impl FnMut(Ipv4Addr) -> Option<Vec<u8>>) {
        for (interface, socket) in &self.0 {
            let everyone = if interface.ip.is_loopback() { LOOPBACK_BROADCAST } else { Ipv4Addr::BROADCAST };
            if let Some(datagram) = datagram(interface.ip) {
                send(socket, &datagram, SocketAddrV4::new(everyone, port));
            }
        }
    }
}

/// A fixed port is shared with every other program that allows it, and each hears every broadcast.
pub(super) fn open(address: SocketAddrV4, registry: Option<&Registry>) -> io::Result<UdpSocket> {
    let socket = Socket::new(Domain::IPV4, Type::DGRAM, None)?;
    socket.set_nonblocking(true)?;
    socket.set_broadcast(true)?;
    if address.port() != 0 {
        socket.set_reuse_address(true)?;
        #[cfg(any(target_vendor = "apple", target_os = "freebsd"))]
        socket.set_reuse_port(true)?;
    }
    // Every server answers at once. A smaller buffer works too.
    grow_buffer(1 << 20, |bytes| socket.set_recv_buffer_size(bytes));
    socket.bind(&address.into())?;
    let mut socket = UdpSocket::from_std(socket.into());
    registry.map(|registry| registry.watch(&mut socket)).transpose()?;
    Ok(socket)
}

/// A failure is no worse than a loss: the next round sends again.
pub(super) fn send(socket: &UdpSocket, datagram: &[u8], to: SocketAddrV4) {
    if let Err(error) = socket.send_to(datagram, to.into()) {
        log::debug!("cannot send to {to}: {error}");
    }
}

/// Passes on a batch of datagrams, and returns whether more may wait.
pub(super) fn receive(socket: &UdpSocket, mut deliver: impl FnMut(SocketAddrV4, &[u8])) -> bool {
    // One byte more shows that a datagram is too large.
    let mut buffer = [0; MAX_DATAGRAM + 1];
    for _ in 0..BATCH {
        match socket.recv_from(&mut buffer) {
            Ok((len, SocketAddr::V4(source))) => deliver(source, &buffer[..len]),
            Err(error) if error.kind() == ErrorKind::WouldBlock => return false,
            _ => {}
        }
    }
    true
}
