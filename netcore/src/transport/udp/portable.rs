//! One system call for each datagram, on any system.

use std::io::{self, IoSliceMut};
use std::net::SocketAddr;

use mio::net::UdpSocket;
use quinn_udp::{RecvMeta, Transmit, UdpSocketState};

use super::{BATCH, MAX_DATAGRAM, for_socket, from_socket};
use crate::transport::socket::{is_congestion, is_one_datagrams_error};
use crate::transport::{Frames, Path};

#[derive(Default)]
pub(super) struct Singles {
    /// Empty until it is used.
    buffer: Vec<u8>,
    /// Whether `sources` is still to be made. That forbids the socket to fragment, so it waits for the first read.
    pub must_choose_source: bool,
    /// Learns which address a datagram was sent to, and answers from it.
    sources: Option<UdpSocketState>,
}

impl Singles {
    /// Datagrams above the path's size have to fragment, so the system chooses their source.
    pub fn set_max_datagram(&mut self, bytes: usize) {
        (self.buffer, self.must_choose_source) = (vec![0; bytes], false);
    }

    pub fn receive(
        &mut self,
        socket: &UdpSocket,
        deliver: &mut dyn FnMut(Path, &mut [u8]),
    ) -> io::Result<bool> {
        if self.must_choose_source {
            // The system may join datagrams from now on.
            self.set_max_datagram(u16::MAX.into());
            self.sources = UdpSocketState::new(socket.into())
                .inspect_err(|error| log::warn!("the system will choose the address of each answer: {error}"))
                .ok();
        }
        self.buffer.resize(self.buffer.len().max(MAX_DATAGRAM), 0);
        for _ in 0..BATCH {
            match self.receive_one(socket, deliver) {
                Err(error) if !is_one_datagrams_error(&error) => return Err(error),
                _ => {}
            }
        }
        Ok(true)
    }

    fn receive_one(
        &mut self,
        socket: &UdpSocket,
        deliver: &mut dyn FnMut(Path, &mut [u8]),
    ) -> io::Result<()> {
        let Some(sources) = &self.sources else {
            let (len, peer) = socket.recv_from(&mut self.buffer)?;
            deliver(from_socket(peer).into(), &mut self.buffer[..len]);
            return Ok(());
        };
        let mut read = [RecvMeta::default()];
        socket.try_io(|| sources.recv(socket.into(), &mut [IoSliceMut::new(&mut self.buffer)], &mut read))?;
        let [RecvMeta { addr, dst_ip, len, stride, .. }] = read;
        let path = Path { remote: from_socket(addr), local: dst_ip };
        self.buffer[..len].chunks_mut(stride.max(1)).for_each(|frame| deliver(path, frame));
        Ok(())
    }

    pub fn send(&self, socket: &UdpSocket, address: SocketAddr, frames: &mut Frames) -> io::Result<()> {
        while let Some((path, contents)) = frames.front() {
            let destination = for_socket(address, path.remote);
            let transmit =
                Transmit { destination, contents, src_ip: path.local, ecn: None, segment_size: None };
            let sent = match &self.sources {
                Some(sources) => socket.try_io(|| sources.try_send(socket.into(), &transmit)),
                None => socket.send_to(contents, destination).map(drop),
            };
            match sent {
                Err(error) if !is_congestion(&error) => return Err(error),
                _ => frames.pop_front(),
            }
        }
        Ok(())
    }
}
