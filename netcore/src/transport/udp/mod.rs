#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod linux;
mod portable;

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use mio::net::UdpSocket;
use socket2::Type;

use super::socket::{self, grow_buffer};
use super::{Frames, Path, Registry, Transport};
use crate::Time;
use crate::base::limits::MAX_DATAGRAM;

/// Datagrams read in one call of `receive`.
const BATCH: usize = 32;
/// Asked of the system for each direction, which may grant less.
const SOCKET_BUFFER: usize = 4 << 20;

/// A UDP socket, IPv4 or IPv6.
///
/// On Linux it batches with `recvmmsg`, `sendmmsg` and GSO. Elsewhere it takes the portable path
/// of one system call for each datagram.
pub struct Udp {
    socket: UdpSocket,
    address: SocketAddr,
    singles: portable::Singles,
    #[cfg(target_os = "linux")]
    batches: Option<linux::Batches>,
}

impl Udp {
    /// Listens on `address`. `[::]` serves IPv4 as well.
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        let mut udp = Self::open(address)?;
        udp.singles.must_choose_source = address.ip().is_unspecified();
        Ok(udp)
    }

    fn open(address: SocketAddr) -> io::Result<Self> {
        let socket = socket::bind(address, Type::DGRAM, |socket| {
            grow_buffer(SOCKET_BUFFER, |bytes| socket.set_recv_buffer_size(bytes));
            grow_buffer(SOCKET_BUFFER, |bytes| socket.set_send_buffer_size(bytes));
        })?;
        let socket = UdpSocket::from_std(socket.into());
        let address = socket.local_addr()?;
        Ok(Self {
            address,
            singles: portable::Singles::default(),
            #[cfg(target_os = "linux")]
            batches: Some(linux::Batches::new(&socket, address)?),
            socket,
        })
    }

    /// A socket on a free port from which `server` can be reached: on loopback if the server is.
    pub fn towards(server: SocketAddr) -> io::Result<Self> {
        let local: IpAddr = match (server.is_ipv4(), server.ip().is_loopback()) {
            (true, true) => Ipv4Addr::LOCALHOST.into(),
            (true, false) => Ipv4Addr::UNSPECIFIED.into(),
            (false, true) => Ipv6Addr::LOCALHOST.into(),
            (false, false) => Ipv6Addr::UNSPECIFIED.into(),
        };
        Self::open((local, 0).into())
    }

    /// Takes the portable path on every system.
    pub fn portable(self) -> Self {
        Self {
            #[cfg(target_os = "linux")]
            batches: None,
            ..self
        }
    }

    /// Reads datagrams whole however large they are, as a foreign peer may send such.
    pub(crate) fn of_any_size(mut self) -> Self {
        self.singles.set_max_datagram(u16::MAX.into());
        #[cfg(target_os = "linux")]
        self.batches.iter_mut().for_each(|batches| batches.set_max_datagram(u16::MAX.into()));
        self
    }

    /// For a loop that has a poll of its own.
    #[cfg(feature = "diagnostics")]
    pub(crate) fn source(&mut self) -> &mut impl mio::event::Source {
        &mut self.socket
    }
}

/// IPv4 peers of a dual-stack socket are shown by their IPv4 address.
fn from_socket(mut peer: SocketAddr) -> SocketAddr {
    peer.set_ip(peer.ip().to_canonical());
    peer
}

fn for_socket(socket: SocketAddr, peer: SocketAddr) -> SocketAddr {
    match peer {
        SocketAddr::V4(v4) if socket.is_ipv6() => (v4.ip().to_ipv6_mapped(), v4.port()).into(),
        _ => peer,
    }
}

impl Transport for Udp {
    fn local_addr(&self) -> SocketAddr {
        self.address
    }

    fn register(&mut self, registry: &Registry) -> io::Result<()> {
        registry.watch(&mut self.socket)
    }

    fn receive(&mut self, _: Time, deliver: &mut dyn FnMut(Path, &mut [u8])) -> io::Result<bool> {
        #[cfg(target_os = "linux")]
        if let Some(batches) = &mut self.batches {
            return batches.receive(&self.socket, deliver);
        }
        self.singles.receive(&self.socket, deliver)
    }

    fn send(&mut self, _: Time, frames: &mut Frames) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        if let Some(batches) = &mut self.batches {
            return batches.send(&self.socket, self.address, frames);
        }
        self.singles.send(&self.socket, self.address, frames)
    }
}
