//! ENet, the C library (Debian's `libenet-dev`). It does not encrypt.

mod ffi;

use std::net::{SocketAddr, UdpSocket};
use std::os::fd::AsFd;
use std::time::Duration;

use anyhow::{Result, bail};

use super::api::{Client, Delivery, Endpoint, Handler, Invitation, Server, Setup};
use crate::os::socket;
use ffi::RawHost;

/// One round of ENet's reads at most 256 datagrams: this many peers' worth, at four each.
const PEERS_PER_ROUND: usize = 64;

/// A server or a client: ENet makes no difference.
pub struct Host(RawHost);

impl Host {
    fn new(capacity: usize) -> Result<Self> {
        let host = RawHost::new(capacity)?;
        socket::raise_buffers(&host)?;
        Ok(Self(host))
    }
}

impl Endpoint for Host {
    fn poll(&mut self, handler: &mut impl Handler, timeout: Duration) {
        // Waiting here spares ENet a walk over its peers and a failed read.
        socket::wait(&self.0, timeout);
        for round in 0..self.0.peers().div_ceil(PEERS_PER_ROUND).max(1) {
            if round > 0 && !socket::readable(&self.0, Duration::ZERO) {
                break;
            }
            self.0.service(|host, from, message| {
                handler.on_message(from, message, |reply| host.send(from, Delivery::Reliable, reply));
            });
        }
    }

    fn flush(&mut self) {
        self.0.flush();
    }
}

impl Server for Host {
    fn listen(setup: &Setup) -> Result<(Self, Invitation)> {
        let host = Self::new(setup.clients)?;
        let address = UdpSocket::from(host.0.as_fd().try_clone_to_owned()?).local_addr()?;
        Ok((host, Invitation { address, credentials: Vec::new() }))
    }

    fn players(&self) -> usize {
        self.0.peers()
    }

    fn send(&mut self, player: usize, delivery: Delivery, message: &[u8]) {
        self.0.send(player, delivery, message);
    }

    fn broadcast(&mut self, delivery: Delivery, message: &[u8]) {
        self.0.broadcast(delivery, message);
    }
}

impl Client for Host {
    fn connect(invitation: &Invitation) -> Result<Self> {
        let SocketAddr::V4(address) = invitation.address else { bail!("ENet speaks only IPv4") };
        let mut host = Self::new(1)?;
        host.0.connect(address)?;
        Ok(host)
    }

    fn is_connected(&self) -> bool {
        self.0.peers() > 0
    }

    fn send(&mut self, delivery: Delivery, message: &[u8]) {
        self.0.send(0, delivery, message);
    }
}
