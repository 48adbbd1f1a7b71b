#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod linux;

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use mio::net::UdpSocket;
use socket2::Type;

use super::socket::{self, grow_buffer, is_congestion, is_one_datagrams_error};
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
    /// What the portable path reads into, once it is used.
    buffer: Vec<u8>,
    #[cfg(target_os = "linux")]
    batches: Option<linux::Batches>,
}

impl Udp {
    /// Listens on `address`. `[::]` serves IPv4 as well.
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        let socket = socket::bind(address, Type::DGRAM, |socket| {
            grow_buffer(SOCKET_BUFFER, |bytes| socket.set_recv_buffer_size(bytes));
            grow_buffer(SOCKET_BUFFER, |bytes| socket.set_send_buffer_size(bytes));
        })?;
        let socket = UdpSocket::from_std(socket.into());
        let address = socket.local_addr()?;
        Ok(Self {
            address,
            buffer: Vec::new(),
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
        Self::bind((local, 0).into())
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
        self.buffer = vec![0; u16::MAX.into()];
        #[cfg(target_os = "linux")]
        self.batches.iter_mut().for_each(|batches| batches.set_max_datagram(self.buffer.len()));
        self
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
        self.buffer.resize(self.buffer.len().max(MAX_DATAGRAM), 0);
        for _ in 0..BATCH {
            match self.socket.recv_from(&mut self.buffer) {
                Ok((len, peer)) => deliver(from_socket(peer).into(), &mut self.buffer[..len]),
                Err(error) if is_one_datagrams_error(&error) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(true)
    }

    fn send(&mut self, _: Time, frames: &mut Frames) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        if let Some(batches) = &mut self.batches {
            return batches.send(&self.socket, self.address, frames);
        }
        while let Some((path, frame)) = frames.front() {
            match self.socket.send_to(frame, for_socket(self.address, path.remote)) {
                Err(error) if !is_congestion(&error) => return Err(error),
                _ => frames.pop_front(),
            }
        }
        Ok(())
    }
}
