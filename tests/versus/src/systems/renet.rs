//! renet over renet_netcode, in secure mode.

use std::net::{SocketAddr, UdpSocket};
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use bytes::Bytes;
use renet::{ChannelConfig, ClientId, ConnectionConfig, DefaultChannel, ServerEvent};
use renet_netcode::{
    ClientAuthentication, ConnectToken, NetcodeClientTransport, NetcodeServerTransport, ServerAuthentication,
    ServerConfig, generate_random_bytes,
};

use super::api::{Client, Delivery, Endpoint, Handler, Invitation, Server, Setup};
use crate::os::socket;

const PROTOCOL: u64 = 1;
/// Longer than any handshake may take, so that no client falls back to an address behind the relay.
const TIMEOUT_SECONDS: u16 = 300;
const CAP_BYTES: usize = 64 << 20;
const DELIVERIES: [Delivery; 2] = [Delivery::Unreliable, Delivery::Reliable];

pub fn channel(delivery: Delivery) -> u8 {
    match delivery {
        Delivery::Unreliable => DefaultChannel::Unreliable.into(),
        Delivery::Reliable => DefaultChannel::ReliableOrdered.into(),
    }
}

/// The default channels that are in use, with their caps raised.
fn config() -> ConnectionConfig {
    let channels: Vec<_> = DefaultChannel::config()
        .into_iter()
        .filter(|config| DELIVERIES.map(channel).contains(&config.channel_id))
        .map(|config| ChannelConfig { max_memory_usage_bytes: CAP_BYTES, ..config })
        .collect();
    ConnectionConfig {
        available_bytes_per_tick: CAP_BYTES as u64,
        server_channels_config: channels.clone(),
        client_channels_config: channels,
    }
}

/// renet neither blocks nor reads the clock, so this does both for it.
struct Waiter {
    socket: UdpSocket,
    last: Instant,
}

impl Waiter {
    fn new(socket: &UdpSocket) -> Result<Self> {
        Ok(Self { socket: socket.try_clone()?, last: Instant::now() })
    }

    /// Returns the time since the previous call returned.
    fn wait(&mut self, timeout: Duration) -> Duration {
        socket::wait(&self.socket, timeout);
        let previous = std::mem::replace(&mut self.last, Instant::now());
        self.last - previous
    }
}

pub struct RenetServer {
    pub server: renet::RenetServer,
    transport: NetcodeServerTransport,
    waiter: Waiter,
    pub players: Vec<ClientId>,
}

impl RenetServer {
    /// Reads the socket, and leaves the messages in their channels.
    pub fn receive(&mut self, timeout: Duration) {
        let elapsed = self.waiter.wait(timeout);
        self.server.update(elapsed);
        self.transport.update(elapsed, &mut self.server).expect("renet receives");
        while let Some(event) = self.server.get_event() {
            match event {
                ServerEvent::ClientConnected { client_id } => self.players.push(client_id),
                ServerEvent::ClientDisconnected { reason, .. } => panic!("renet lost a client: {reason}"),
            }
        }
    }
}

impl Endpoint for RenetServer {
    fn poll(&mut self, handler: &mut impl Handler, timeout: Duration) {
        self.receive(timeout);
        for (player, &id) in self.players.iter().enumerate() {
            for delivery in DELIVERIES {
                while let Some(message) = self.server.receive_message(id, channel(delivery)) {
                    handler.on_message(player, &message, |reply| {
                        self.server.send_message(
                            id,
                            channel(Delivery::Reliable),
                            Bytes::copy_from_slice(reply),
                        );
                    });
                }
            }
        }
    }

    fn flush(&mut self) {
        self.transport.send_packets(&mut self.server);
    }
}

impl Server for RenetServer {
    fn listen(setup: &Setup) -> Result<(Self, Invitation)> {
        let socket = socket::bind()?;
        let address = socket.local_addr()?;
        let private_key = generate_random_bytes();
        let netcode = ServerConfig {
            current_time: SystemTime::UNIX_EPOCH.elapsed()?,
            max_clients: setup.clients,
            protocol_id: PROTOCOL,
            public_addresses: vec![address],
            authentication: ServerAuthentication::Secure { private_key },
        };
        let server = Self {
            server: renet::RenetServer::new(config()),
            waiter: Waiter::new(&socket)?,
            transport: NetcodeServerTransport::new(netcode, socket)?,
            players: Vec::new(),
        };
        Ok((server, Invitation { address, credentials: serde_json::to_vec(&(private_key, address))? }))
    }

    fn players(&self) -> usize {
        self.players.len()
    }

    fn send(&mut self, player: usize, delivery: Delivery, message: &[u8]) {
        self.server.send_message(self.players[player], channel(delivery), Bytes::copy_from_slice(message));
    }

    fn broadcast(&mut self, delivery: Delivery, message: &[u8]) {
        self.server.broadcast_message(channel(delivery), Bytes::copy_from_slice(message));
    }
}

pub struct RenetClient {
    pub client: renet::RenetClient,
    transport: NetcodeClientTransport,
    waiter: Waiter,
}

impl RenetClient {
    /// Reads the socket, and leaves the messages in their channels.
    pub fn receive(&mut self, timeout: Duration) {
        let elapsed = self.waiter.wait(timeout);
        self.client.update(elapsed);
        self.transport.update(elapsed, &mut self.client).expect("renet receives");
    }
}

impl Endpoint for RenetClient {
    fn poll(&mut self, handler: &mut impl Handler, timeout: Duration) {
        self.receive(timeout);
        for delivery in DELIVERIES {
            while let Some(message) = self.client.receive_message(channel(delivery)) {
                handler.on_message(0, &message, |reply| self.send(Delivery::Reliable, reply));
            }
        }
    }

    fn flush(&mut self) {
        if self.is_connected() {
            self.transport.send_packets(&mut self.client).expect("renet sends");
        }
    }
}

impl Client for RenetClient {
    fn connect(invitation: &Invitation) -> Result<Self> {
        // The load generator stands in for the web service that would issue tokens.
        let (key, server): (_, SocketAddr) = serde_json::from_slice(&invitation.credentials)?;
        let now = SystemTime::UNIX_EPOCH.elapsed()?;
        let connect_token = ConnectToken::generate(
            now,
            PROTOCOL,
            TIMEOUT_SECONDS.into(),
            fastrand::u64(..),
            TIMEOUT_SECONDS.into(),
            vec![invitation.address, server],
            None,
            &key,
        )?;
        let socket = socket::bind()?;
        Ok(Self {
            client: renet::RenetClient::new(config()),
            waiter: Waiter::new(&socket)?,
            transport: NetcodeClientTransport::new(
                now,
                ClientAuthentication::Secure { connect_token },
                socket,
            )?,
        })
    }

    fn is_connected(&self) -> bool {
        self.client.is_connected()
    }

    fn send(&mut self, delivery: Delivery, message: &[u8]) {
        self.client.send_message(channel(delivery), Bytes::copy_from_slice(message));
    }
}
