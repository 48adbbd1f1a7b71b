use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Frames, Path, Registry, Transport, Waker};
use crate::Time;

const MAX_FRAME: usize = 16 << 10;
/// What may wait for one transport. Flow control keeps honest peers far below it.
const MAX_WAITING: usize = 64 << 20;

/// A network inside one process. Clones share it.
///
/// ```
/// # use netcore::{prelude::*, transport::MemoryNetwork};
/// let network = MemoryNetwork::new();
/// let server = Server::builder().transport(network.bind("127.0.0.1:7100".parse()?)?);
/// let client = Client::builder().transport(move |_| network.open());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Default)]
pub struct MemoryNetwork(Arc<Mutex<Ports>>);

#[derive(Default)]
struct Ports {
    bound: HashMap<SocketAddr, (Inbox, Option<Waker>)>,
    last_port: u16,
}

#[derive(Default)]
struct Inbox {
    bytes: Vec<u8>,
    frames: Vec<(SocketAddr, usize)>,
}

impl MemoryNetwork {
    /// An empty network.
    pub fn new() -> Self {
        Self::default()
    }

    /// A transport at `address`; port 0 picks a free port.
    pub fn bind(&self, mut address: SocketAddr) -> io::Result<MemoryTransport> {
        let mut ports = self.0.lock();
        if address.port() == 0 {
            for _ in 0..u16::MAX {
                ports.last_port = ports.last_port % u16::MAX + 1;
                address.set_port(ports.last_port);
                if !ports.bound.contains_key(&address) {
                    break;
                }
            }
        }
        if ports.bound.contains_key(&address) {
            return Err(io::ErrorKind::AddrInUse.into());
        }
        ports.bound.insert(address, Default::default());
        Ok(MemoryTransport { network: self.clone(), address, taken: Inbox::default() })
    }

    /// A transport at a free loopback address, as a client needs.
    pub fn open(&self) -> io::Result<MemoryTransport> {
        self.bind((Ipv4Addr::LOCALHOST, 0).into())
    }
}

/// One address on a [`MemoryNetwork`], which is free again once this is dropped.
pub struct MemoryTransport {
    network: MemoryNetwork,
    address: SocketAddr,
    taken: Inbox,
}

impl Transport for MemoryTransport {
    fn local_addr(&self) -> SocketAddr {
        self.address
    }

    fn register(&mut self, registry: &Registry) -> io::Result<()> {
        if let Some((_, waker)) = self.network.0.lock().bound.get_mut(&self.address) {
            *waker = Some(registry.waker());
        }
        Ok(())
    }

    fn receive(&mut self, _: Time, deliver: &mut dyn FnMut(Path, &mut [u8])) -> io::Result<bool> {
        if let Some((inbox, _)) = self.network.0.lock().bound.get_mut(&self.address) {
            std::mem::swap(inbox, &mut self.taken);
        }
        let mut start = 0;
        for (from, end) in self.taken.frames.drain(..) {
            deliver(from.into(), &mut self.taken.bytes[start..end]);
            start = end;
        }
        self.taken.bytes.clear();
        Ok(false)
    }

    fn send(&mut self, _: Time, frames: &mut Frames) -> io::Result<()> {
        let mut ports = self.network.0.lock();
        while let Some((path, frame)) = frames.front() {
            let (inbox, waker) = ports.bound.get_mut(&path.remote).ok_or(io::ErrorKind::HostUnreachable)?;
            if inbox.bytes.len() + inbox.frames.len() * size_of::<(SocketAddr, usize)>() > MAX_WAITING {
                return Err(io::ErrorKind::OutOfMemory.into());
            }
            inbox.bytes.extend_from_slice(frame);
            inbox.frames.push((self.address, inbox.bytes.len()));
            waker.iter().for_each(Waker::wake);
            frames.pop_front();
        }
        Ok(())
    }

    fn max_frame(&self) -> Option<usize> {
        Some(MAX_FRAME)
    }

    fn is_lossless(&self) -> bool {
        true
    }
}

impl Drop for MemoryTransport {
    fn drop(&mut self) {
        self.network.0.lock().bound.remove(&self.address);
    }
}
