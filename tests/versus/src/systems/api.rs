//! What a system offers the workloads.
//!
//! Only the constructors return errors. A library that refuses a later call may panic, or drop the
//! message: either way the run does not count.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug)]
pub enum Delivery {
    Unreliable,
    /// Reliable and in order.
    Reliable,
}

/// What carries a workload.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Wire {
    Udp,
    Tcp,
}

/// What a server knows beforehand.
pub struct Setup {
    pub clients: usize,
    pub wire: Wire,
    /// The link will lose packets. Only the floor, which has no acks to tell it, may use this.
    pub lossy: bool,
}

/// What a client needs to join.
#[derive(Clone, Serialize, Deserialize)]
pub struct Invitation {
    /// Where to send: the server, or a relay in front of it.
    pub address: SocketAddr,
    /// A key or certificate, in the system's own format.
    pub credentials: Vec<u8>,
}

pub trait Handler {
    /// Takes one message. Players are numbered from 0 without gaps; on a client, `from` is 0.
    /// `reply` queues a reliable message to the sender.
    fn on_message(&mut self, from: usize, message: &[u8], reply: impl FnMut(&[u8]));
}

/// What servers and clients have in common.
pub trait Endpoint: Sized {
    /// Waits up to `timeout` for traffic, then hands every message that has arrived to `handler`.
    /// It may return early, and it may flush.
    fn poll(&mut self, handler: &mut impl Handler, timeout: Duration);

    /// Sends what is queued.
    fn flush(&mut self);
}

pub trait Server: Endpoint {
    /// Listens on a free loopback port.
    fn listen(setup: &Setup) -> Result<(Self, Invitation)>;

    /// How many clients have joined.
    fn players(&self) -> usize;

    fn send(&mut self, player: usize, delivery: Delivery, message: &[u8]);

    fn broadcast(&mut self, delivery: Delivery, message: &[u8]);
}

pub trait Client: Endpoint {
    /// Starts to join from a socket of its own, with GRO off. Polling completes the handshake.
    fn connect(invitation: &Invitation) -> Result<Self>;

    fn is_connected(&self) -> bool;

    fn send(&mut self, delivery: Delivery, message: &[u8]);
}
