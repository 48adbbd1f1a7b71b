//! A safe face on the parts of ENet 1.3 that are needed. All unsafe code of the benchmark is here.

#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::net::{Ipv4Addr, SocketAddrV4};
use std::os::fd::{AsFd, BorrowedFd};
use std::ptr::{self, NonNull};

use anyhow::{Context, Result, ensure};

use crate::systems::api::Delivery;

const CHANNELS: usize = 2;
const FLAG_RELIABLE: u32 = 1;
const EVENT_CONNECT: c_int = 1;
const EVENT_RECEIVE: c_int = 3;

#[repr(C)]
struct ENetAddress {
    host: [u8; 4],
    port: u16,
    padding: [u32; 0],
}

// ENet allocates the next three, so only their leading fields are declared.
#[repr(C)]
struct ENetHost {
    socket: c_int,
}

#[repr(C)]
struct ENetPeer {
    dispatch_list: [*mut c_void; 2],
    host: *mut ENetHost,
    outgoing_peer_id: u16,
    incoming_peer_id: u16,
}

#[repr(C)]
struct ENetPacket {
    reference_count: usize,
    flags: u32,
    data: *mut u8,
    data_length: usize,
}

#[repr(C)]
#[derive(Default)]
struct ENetEvent {
    kind: c_int,
    peer: *mut ENetPeer,
    channel: u8,
    data: u32,
    packet: *mut ENetPacket,
}

#[link(name = "enet")]
unsafe extern "C" {
    safe fn enet_initialize() -> c_int;
    fn enet_host_create(
        at: *const ENetAddress,
        peers: usize,
        channels: usize,
        down: u32,
        up: u32,
    ) -> *mut ENetHost;
    fn enet_host_destroy(host: *mut ENetHost);
    fn enet_host_connect(
        host: *mut ENetHost,
        to: *const ENetAddress,
        channels: usize,
        data: u32,
    ) -> *mut ENetPeer;
    fn enet_host_service(host: *mut ENetHost, event: *mut ENetEvent, timeout: u32) -> c_int;
    fn enet_host_check_events(host: *mut ENetHost, event: *mut ENetEvent) -> c_int;
    fn enet_host_flush(host: *mut ENetHost);
    fn enet_host_broadcast(host: *mut ENetHost, channel: u8, packet: *mut ENetPacket);
    fn enet_peer_send(peer: *mut ENetPeer, channel: u8, packet: *mut ENetPacket) -> c_int;
    fn enet_peer_throttle_configure(peer: *mut ENetPeer, interval: u32, acceleration: u32, deceleration: u32);
    fn enet_packet_create(data: *const u8, length: usize, flags: u32) -> *mut ENetPacket;
    fn enet_packet_destroy(packet: *mut ENetPacket);
}

impl From<SocketAddrV4> for ENetAddress {
    fn from(address: SocketAddrV4) -> Self {
        Self { host: address.ip().octets(), port: address.port(), padding: [] }
    }
}

/// An ENet host and its connected peers.
pub struct RawHost {
    host: NonNull<ENetHost>,
    /// Pointers into the host's own array, in the order of joining.
    peers: Vec<*mut ENetPeer>,
    /// For each slot of that array, its place in `peers`.
    places: Vec<usize>,
}

impl RawHost {
    /// Binds a free loopback port, with no limit on bandwidth.
    pub fn new(capacity: usize) -> Result<Self> {
        ensure!(enet_initialize() == 0, "ENet does not start");
        let address = SocketAddrV4::new(Ipv4Addr::LOCALHOST, 0).into();
        // SAFETY: ENet copies the address, and checks the counts.
        let host = unsafe { enet_host_create(&address, capacity, CHANNELS, 0, 0) };
        let host = NonNull::new(host).context("ENet refuses to create a host")?;
        Ok(Self { host, peers: Vec::new(), places: vec![0; capacity] })
    }

    pub fn connect(&mut self, to: SocketAddrV4) -> Result<()> {
        // SAFETY: the host is live, and ENet copies the address.
        let peer = unsafe { enet_host_connect(self.host.as_ptr(), &to.into(), CHANNELS, 0) };
        ensure!(!peer.is_null(), "ENet refuses to connect");
        Ok(())
    }

    pub fn peers(&self) -> usize {
        self.peers.len()
    }

    /// Does one round of I/O without blocking, then takes the events it queued without any more.
    pub fn service(&mut self, mut on_message: impl FnMut(&mut Self, usize, &[u8])) {
        let mut event = ENetEvent::default();
        // SAFETY: the host is live, and the event is ours to write.
        let mut status = unsafe { enet_host_service(self.host.as_ptr(), &mut event, 0) };
        while status > 0 {
            // SAFETY: every event names a peer of this host.
            let slot = usize::from(unsafe { (*event.peer).incoming_peer_id });
            match event.kind {
                EVENT_CONNECT => self.admit(slot, event.peer),
                // SAFETY: a received packet is ours until we destroy it, and no workload sends an
                // empty one, whose data would be null.
                EVENT_RECEIVE => unsafe {
                    let message =
                        std::slice::from_raw_parts((*event.packet).data, (*event.packet).data_length);
                    on_message(self, self.places[slot], message);
                    enet_packet_destroy(event.packet);
                },
                _ => panic!("ENet lost a peer"),
            }
            // SAFETY: as for the first event.
            status = unsafe { enet_host_check_events(self.host.as_ptr(), &mut event) };
        }
        assert_eq!(status, 0, "ENet fails to receive");
    }

    fn admit(&mut self, slot: usize, peer: *mut ENetPeer) {
        self.places[slot] = self.peers.len();
        self.peers.push(peer);
        // The defaults, but for the last: the throttle would drop unreliable messages on any jitter.
        // SAFETY: the peer lives as long as the host.
        unsafe { enet_peer_throttle_configure(peer, 5000, 2, 0) };
    }

    pub fn send(&mut self, peer: usize, delivery: Delivery, message: &[u8]) {
        // SAFETY: the peer lives as long as the host, and takes over the new packet.
        let status = unsafe { enet_peer_send(self.peers[peer], delivery as u8, packet(delivery, message)) };
        assert_eq!(status, 0, "ENet refuses a message");
    }

    pub fn broadcast(&mut self, delivery: Delivery, message: &[u8]) {
        // SAFETY: the host is live, and takes over the new packet.
        unsafe { enet_host_broadcast(self.host.as_ptr(), delivery as u8, packet(delivery, message)) };
    }

    pub fn flush(&mut self) {
        // SAFETY: the host is live.
        unsafe { enet_host_flush(self.host.as_ptr()) };
    }
}

fn packet(delivery: Delivery, message: &[u8]) -> *mut ENetPacket {
    let flags = match delivery {
        Delivery::Unreliable => 0,
        Delivery::Reliable => FLAG_RELIABLE,
    };
    // SAFETY: with these flags ENet copies the bytes.
    let packet = unsafe { enet_packet_create(message.as_ptr(), message.len(), flags) };
    assert_ne!(packet, ptr::null_mut(), "ENet is out of memory");
    packet
}

impl AsFd for RawHost {
    fn as_fd(&self) -> BorrowedFd<'_> {
        // SAFETY: the host keeps its socket open until it is destroyed.
        unsafe { BorrowedFd::borrow_raw(self.host.as_ref().socket) }
    }
}

impl Drop for RawHost {
    fn drop(&mut self) {
        // SAFETY: nothing uses the host or its peers after this.
        unsafe { enet_host_destroy(self.host.as_ptr()) };
    }
}
