//! quinn on a single-threaded tokio runtime: unreliable messages are datagrams, and reliable ones
//! share one stream each way.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use anyhow::Result;
use bytes::{Bytes, BytesMut};
use nix::sys::socket::{setsockopt, sockopt};
use quinn::rustls::RootCertStore;
use quinn::rustls::pki_types::PrivatePkcs8KeyDer;
use quinn::{
    ClientConfig, Connecting, Connection, EndpointConfig, SendStream, ServerConfig, TokioRuntime,
    TransportConfig,
};
use tokio::runtime::{self, Runtime};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::yield_now;

use super::api::{Client, Delivery, Endpoint, Handler, Invitation, Server, Setup};
use super::framing::{self, Reassembler};
use crate::os::socket;

const SERVER_NAME: &str = "localhost";
const CAP_BYTES: u32 = 64 << 20;
const ARENA_BYTES: usize = 16 << 10;

fn transport() -> Arc<TransportConfig> {
    let mut config = TransportConfig::default();
    config
        .stream_receive_window(CAP_BYTES.into())
        .send_window(CAP_BYTES.into())
        .datagram_send_buffer_size(CAP_BYTES as usize)
        .datagram_receive_buffer_size(Some(CAP_BYTES as usize))
        // Each stream that a peer may open costs memory, opened or not.
        .max_concurrent_uni_streams(1u8.into())
        .max_concurrent_bidi_streams(0u8.into());
    Arc::new(config)
}

/// What the tasks tell the game loop. Payloads are passed on without a copy.
enum Event {
    Joined(Connection, SendStream),
    Datagram(usize, Bytes),
    Chunk(usize, Bytes),
}

async fn join(connecting: Connecting, events: UnboundedSender<Event>) -> Result<()> {
    let connection = connecting.await?;
    let stream = connection.open_uni().await?;
    Ok(events.send(Event::Joined(connection, stream))?)
}

async fn read_datagrams(from: usize, connection: Connection, events: UnboundedSender<Event>) -> Result<()> {
    loop {
        events.send(Event::Datagram(from, connection.read_datagram().await?))?;
    }
}

async fn read_stream(from: usize, connection: Connection, events: UnboundedSender<Event>) -> Result<()> {
    let mut stream = connection.accept_uni().await?;
    while let Some(chunk) = stream.read_chunk(usize::MAX, true).await? {
        events.send(Event::Chunk(from, chunk.bytes))?;
    }
    Ok(())
}

struct Link {
    connection: Connection,
    stream: SendStream,
}

impl Link {
    fn send(&mut self, delivery: Delivery, payload: Bytes) {
        match delivery {
            Delivery::Unreliable => self.connection.send_datagram(payload).expect("quinn takes a datagram"),
            Delivery::Reliable => {
                // The windows are larger than anything a workload keeps in flight, so this never waits.
                let write =
                    pin!(self.stream.write_chunk(payload)).poll(&mut Context::from_waker(Waker::noop()));
                assert!(matches!(write, Poll::Ready(Ok(()))), "quinn refuses a write: {write:?}");
            }
        }
    }
}

/// Carves a payload from `arena`, so that few messages cost an allocation.
fn encode(arena: &mut BytesMut, delivery: Delivery, message: &[u8]) -> Bytes {
    let needed = framing::MAX_PREFIX + message.len();
    if arena.capacity() < needed {
        arena.reserve(needed.max(ARENA_BYTES));
    }
    match delivery {
        Delivery::Unreliable => arena.extend_from_slice(message),
        Delivery::Reliable => framing::put(arena, message),
    }
    arena.split().freeze()
}

/// A server or a client. Its runtime turns only inside `poll` and `flush`, so that a tick's messages
/// leave together.
pub struct Node {
    endpoint: quinn::Endpoint,
    links: Vec<Link>,
    streams_in: Vec<Reassembler>,
    arena: BytesMut,
    events: UnboundedReceiver<Event>,
    sender: UnboundedSender<Event>,
    runtime: Runtime,
}

impl Node {
    fn new(server: Option<ServerConfig>) -> Result<Self> {
        // With so long an interval, a yield lasts until every task has run dry.
        let runtime = runtime::Builder::new_current_thread().enable_all().event_interval(1 << 16).build()?;
        let _context = runtime.enter();
        let socket = socket::bind()?;
        let is_client = server.is_none();
        let endpoint = quinn::Endpoint::new(
            EndpointConfig::default(),
            server,
            socket.try_clone()?,
            Arc::new(TokioRuntime),
        )?;
        if is_client {
            // quinn has just turned it on.
            setsockopt(&socket, sockopt::UdpGroSegment, &false)?;
        }
        let (sender, events) = unbounded_channel();
        let arena = BytesMut::new();
        Ok(Self { endpoint, links: Vec::new(), streams_in: Vec::new(), arena, events, sender, runtime })
    }

    fn handle(&mut self, event: Event, handler: &mut impl Handler) {
        let mut deliver = |from: usize, message: &[u8]| {
            handler.on_message(from, message, |reply| {
                self.links[from].send(Delivery::Reliable, encode(&mut self.arena, Delivery::Reliable, reply));
            });
        };
        match event {
            Event::Datagram(from, message) => deliver(from, &message),
            Event::Chunk(from, chunk) => self.streams_in[from].feed(&chunk, |message| deliver(from, message)),
            Event::Joined(connection, stream) => {
                let player = self.links.len();
                self.runtime.spawn(read_datagrams(player, connection.clone(), self.sender.clone()));
                self.runtime.spawn(read_stream(player, connection.clone(), self.sender.clone()));
                self.links.push(Link { connection, stream });
                self.streams_in.push(Reassembler::default());
            }
        }
    }
}

impl Endpoint for Node {
    fn poll(&mut self, handler: &mut impl Handler, timeout: Duration) {
        let first = self.runtime.block_on(async {
            if timeout.is_zero() {
                // The first yield looks at the socket and the timers; the second runs what that woke.
                yield_now().await;
                yield_now().await;
                return None;
            }
            tokio::time::timeout(timeout, self.events.recv()).await.ok().flatten()
        });
        if let Some(event) = first {
            self.handle(event, handler);
        }
        while let Ok(event) = self.events.try_recv() {
            self.handle(event, handler);
        }
    }

    fn flush(&mut self) {
        self.runtime.block_on(yield_now());
    }
}

impl Server for Node {
    fn listen(_: &Setup) -> Result<(Self, Invitation)> {
        let identity = rcgen::generate_simple_self_signed([SERVER_NAME.to_owned()])?;
        let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
        let mut config = ServerConfig::with_single_cert(vec![identity.cert.der().clone()], key.into())?;
        config.transport_config(transport());

        let node = Self::new(Some(config))?;
        let (endpoint, events) = (node.endpoint.clone(), node.sender.clone());
        node.runtime.spawn(async move {
            while let Some(incoming) = endpoint.accept().await {
                if let Ok(connecting) = incoming.accept() {
                    tokio::spawn(join(connecting, events.clone()));
                }
            }
        });
        let address = node.endpoint.local_addr()?;
        Ok((node, Invitation { address, credentials: identity.cert.der().to_vec() }))
    }

    fn players(&self) -> usize {
        self.links.len()
    }

    fn send(&mut self, player: usize, delivery: Delivery, message: &[u8]) {
        self.links[player].send(delivery, encode(&mut self.arena, delivery, message));
    }

    fn broadcast(&mut self, delivery: Delivery, message: &[u8]) {
        let payload = encode(&mut self.arena, delivery, message);
        for link in &mut self.links {
            link.send(delivery, payload.clone());
        }
    }
}

impl Client for Node {
    fn connect(invitation: &Invitation) -> Result<Self> {
        let mut roots = RootCertStore::empty();
        roots.add(invitation.credentials.clone().into())?;
        let mut config = ClientConfig::with_root_certificates(Arc::new(roots))?;
        config.transport_config(transport());

        let node = Self::new(None)?;
        let _context = node.runtime.enter();
        let connecting = node.endpoint.connect_with(config, invitation.address, SERVER_NAME)?;
        node.runtime.spawn(join(connecting, node.sender.clone()));
        Ok(node)
    }

    fn is_connected(&self) -> bool {
        !self.links.is_empty()
    }

    fn send(&mut self, delivery: Delivery, message: &[u8]) {
        Server::send(self, 0, delivery, message);
    }
}
