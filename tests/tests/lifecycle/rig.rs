//! One way to start, poll and cut off servers and clients, whatever carries their packets.

use std::io;
use std::net::SocketAddr;
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use netcore::Limits;
use netcore::prelude::*;
use netcore::sim::{Node, Simulator};
use netcore::transport::MemoryNetwork;
pub use netcore_tests::{Wire, side_by_side};
use netcore_tests::{ms, poll_until, secs};

use crate::cable::{Cable, Meddler};
use crate::games::{Game, Log, Trace, View};

const WIRES: [Wire; 7] = [
    Wire::Simulated,
    Wire::Udp,
    Wire::PortableUdp,
    Wire::Memory,
    Wire::Tcp,
    Wire::TcpCommands,
    Wire::TcpPacks,
];
pub const ANY_PORT: &str = "127.0.0.1:0";
/// The timeouts of [`impatient`].
pub const TIMEOUT: Duration = ms(1500);

/// Limits whose timeouts can be waited out on a real clock.
pub fn impatient() -> Limits {
    let mut limits = Limits::default();
    (limits.idle_timeout, limits.connect_timeout, limits.approval_timeout) = (TIMEOUT, TIMEOUT, TIMEOUT);
    limits
}

pub fn on_every_wire(scenario: impl Fn(&mut Rig) + Sync) {
    side_by_side(WIRES, |wire| scenario(&mut Rig::new(wire)));
}

pub fn on_real_wires(scenario: impl Fn(&mut Rig) + Sync) {
    side_by_side(Wire::REAL, |wire| scenario(&mut Rig::new(wire)));
}

/// As [`on_every_wire`], and again with the client of [`Rig::pair`] as a listen server's own player.
pub fn in_every_seat(scenario: impl Fn(&mut Rig) + Sync) {
    let remote = WIRES.map(|wire| (wire, Role::Client));
    let own = [(Wire::Simulated, Role::Host), (Wire::Udp, Role::Host)];
    side_by_side(remote.into_iter().chain(own), |(wire, seat)| scenario(&mut Rig { seat, ..Rig::new(wire) }));
}

/// A server or client on a rig. It dereferences to its net.
pub struct Peer<N, G> {
    net: N,
    pub trace: Trace,
    place: Place<N, G>,
}

enum Place<N, G> {
    Simulated(Node<N, G>),
    Real { index: usize, cut: Arc<AtomicBool> },
}

pub type ServerPeer = Peer<ServerNet, Game>;
pub type ClientPeer = Peer<ClientNet, View>;

impl<N, G> Deref for Peer<N, G> {
    type Target = N;

    fn deref(&self) -> &N {
        &self.net
    }
}

impl<N: Clone, G> Peer<N, G> {
    fn simulated(node: Node<N, G>, trace: Trace) -> Self {
        Self { net: node.net().clone(), trace, place: Place::Simulated(node) }
    }

    pub fn node(&self) -> &Node<N, G> {
        let Place::Simulated(node) = &self.place else { panic!("only on the simulated wire") };
        node
    }
}

pub struct Rig {
    pub wire: Wire,
    pub sim: Simulator,
    /// Where the next server listens, or the next client sends from.
    pub next_address: Option<SocketAddr>,
    /// Every frame that a peer on a real wire has received.
    pub heard: Log<Vec<u8>>,
    pub meddler: Arc<Mutex<Meddler>>,
    seat: Role,
    memory: MemoryNetwork,
    polls: Vec<Box<dyn FnMut()>>,
}

impl Rig {
    pub fn new(wire: Wire) -> Self {
        let (sim, memory) = (Simulator::new(1), MemoryNetwork::new());
        Self {
            wire,
            sim,
            next_address: None,
            heard: Log::default(),
            meddler: Arc::default(),
            seat: Role::Client,
            memory,
            polls: Vec::new(),
        }
    }

    pub fn simulated(seed: u64) -> Self {
        Self { sim: Simulator::new(seed), ..Self::new(Wire::Simulated) }
    }

    pub fn serve(&mut self, config: ServerConfig, mut game: Game) -> ServerPeer {
        let (trace, (config, cut)) = (game.trace.clone(), self.listening(config));
        if self.wire == Wire::Simulated {
            return Peer::simulated(self.sim.add_server(config, game).unwrap(), trace);
        }
        let mut server = config.start(&mut game).unwrap();
        let net = server.net().clone();
        Peer { net, trace, place: self.keep(cut, move || server.poll(&mut game, Duration::ZERO).unwrap()) }
    }

    pub fn connect(&mut self, config: ClientConfig, address: impl ToString, mut view: View) -> ClientPeer {
        let (trace, from) = (view.trace.clone(), self.next_address.take());
        if self.wire == Wire::Simulated {
            let node = self.sim.add_client(config, address, view).unwrap();
            from.inspect(|&from| self.sim.rebind(&node, from));
            return Peer::simulated(node, trace);
        }
        let (open, cut) = self.opener(from);
        let mut client =
            config.transport(move |server| open(Some(server))).connect(address, &mut view).unwrap();
        let net = client.net().clone();
        Peer { net, trace, place: self.keep(cut, move || client.poll(&mut view, Duration::ZERO).unwrap()) }
    }

    pub fn host(
        &mut self,
        config: ServerConfig,
        mut game: Game,
        player: ClientConfig,
        mut view: View,
    ) -> (ServerPeer, ClientPeer) {
        let (served, seen, (config, cut)) = (game.trace.clone(), view.trace.clone(), self.listening(config));
        if self.wire == Wire::Simulated {
            let (server, client) = self.sim.add_host(config, player, game, view).unwrap();
            return (Peer::simulated(server, served), Peer::simulated(client, seen));
        }
        let mut host = config.host(player, &mut game, &mut view).unwrap();
        let (server, client) = (host.server().clone(), host.client().clone());
        let place = self.keep(cut, move || host.poll(&mut game, &mut view, Duration::ZERO).unwrap());
        let beside = self.keep(Arc::default(), || {});
        (Peer { net: server, trace: served, place }, Peer { net: client, trace: seen, place: beside })
    }

    /// Starts a server and a client in this rig's seat. The roles that they are told are all that differs.
    pub fn pair_with(
        &mut self,
        config: ServerConfig,
        game: Game,
        player: ClientConfig,
        view: View,
    ) -> (ServerPeer, ClientPeer) {
        let roles = [game.roles.clone(), view.roles.clone()];
        let (pair, expected) = if self.seat == Role::Host {
            (self.host(config, game, player, view), [[Role::Host], [Role::Host]])
        } else {
            let server = self.serve(config, game);
            let client = self.connect(player, server.join_string(), view);
            ((server, client), [[Role::Server], [Role::Client]])
        };
        assert_eq!(roles.each_ref().map(Log::all), expected);
        pair
    }

    pub fn pair(&mut self, game: Game, view: View) -> (ServerPeer, ClientPeer) {
        self.pair_with(Server::builder(), game, Client::builder(), view)
    }

    /// A pair whose client is in.
    pub fn playing(&mut self) -> (ServerPeer, ClientPeer) {
        let (server, client) = self.pair(Game::default(), View::default());
        self.until_seen(&client, "buffered");
        (server, client)
    }

    /// Starts a client, and runs until it is in or has failed.
    #[track_caller]
    pub fn try_join(&mut self, config: ClientConfig, address: impl ToString) -> ClientPeer {
        let client = self.connect(config, address, View::default());
        self.until(|| client.trace.has("buffered") || client.trace.has("failed"));
        client
    }

    /// The last line of a client that tries to join: [`IN`], or its failure.
    #[track_caller]
    pub fn outcome(&mut self, config: ClientConfig, server: &ServerNet) -> String {
        self.try_join(config, server.join_string()).trace.last()
    }

    #[track_caller]
    pub fn join(&mut self, server: &ServerNet) -> ClientPeer {
        let client = self.try_join(Client::builder(), server.join_string());
        assert!(client.trace.has("connected"), "{:?}", client.trace.all());
        client
    }

    #[track_caller]
    pub fn until(&mut self, mut done: impl FnMut() -> bool) {
        if self.wire == Wire::Simulated {
            return assert!(self.sim.run_until(secs(300), |_| done()), "it did not happen in five minutes");
        }
        poll_until(|| {
            done() || {
                self.polls.iter_mut().for_each(|poll| poll());
                // The rest of a frame.
                std::thread::sleep(ms(1));
                false
            }
        });
    }

    #[track_caller]
    pub fn until_seen<N, G>(&mut self, peer: &Peer<N, G>, prefix: &str) {
        self.until(|| peer.trace.has(prefix));
    }

    pub fn pass(&mut self, duration: Duration) {
        let end = Instant::now() + duration;
        if self.wire == Wire::Simulated {
            self.sim.run_for(duration)
        } else {
            self.until(|| Instant::now() >= end)
        }
    }

    /// Loses everything to and from a peer, or stops doing so.
    pub fn set_cut<N, G>(&mut self, peer: &Peer<N, G>, is_cut: bool) {
        match &peer.place {
            Place::Simulated(node) if is_cut => self.sim.cut(node),
            Place::Simulated(node) => self.sim.mend(node),
            Place::Real { cut, .. } => cut.store(is_cut, SeqCst),
        }
    }

    /// Lets `filter` change each packet, and loses those that it does not approve.
    pub fn filter(&mut self, mut filter: impl FnMut(&mut [u8]) -> bool + Send + 'static) {
        match self.wire {
            Wire::Simulated => self.sim.intercept(move |datagram| filter(&mut datagram.bytes)),
            _ => self.meddler.lock().unwrap().filter = Some(Box::new(filter)),
        }
    }

    /// Has the next client that sends on a real wire send these too, from its own socket.
    pub fn smuggle(&mut self, frames: Vec<Vec<u8>>) {
        self.meddler.lock().unwrap().smuggled = frames;
    }

    pub fn drop_peer<N, G>(&mut self, peer: &Peer<N, G>) {
        match &peer.place {
            Place::Simulated(node) => self.sim.drop_node(node),
            Place::Real { index, .. } => self.polls[*index] = Box::new(|| {}),
        }
    }

    /// Ends a peer without a word. On a real wire its port is free at once if it has [`keeperless`] limits.
    pub fn kill<N, G>(&mut self, peer: &Peer<N, G>) {
        if let Place::Simulated(node) = &peer.place {
            return self.sim.kill(node);
        }
        self.set_cut(peer, true);
        self.drop_peer(peer);
    }

    fn keep<N, G>(&mut self, cut: Arc<AtomicBool>, poll: impl FnMut() + 'static) -> Place<N, G> {
        self.polls.push(Box::new(poll));
        Place::Real { index: self.polls.len() - 1, cut }
    }

    fn listening(&mut self, config: ServerConfig) -> (ServerConfig, Arc<AtomicBool>) {
        let address = self.next_address.take();
        if self.wire == Wire::Simulated {
            return (config.listen(address.map_or(ANY_PORT.into(), |at| at.to_string())), Arc::default());
        }
        let (open, cut) = self.opener(address);
        (config.transport(open(None).unwrap()), cut)
    }

    /// Opens a client's transport towards a server, or else a server's.
    fn opener(
        &self,
        address: Option<SocketAddr>,
    ) -> (impl Fn(Option<SocketAddr>) -> io::Result<Cable> + use<>, Arc<AtomicBool>) {
        let (wire, memory, cut) = (self.wire, self.memory.clone(), Arc::<AtomicBool>::default());
        let (address, switch) = (address.unwrap_or(ANY_PORT.parse().unwrap()), cut.clone());
        let (heard, meddler) = (self.heard.clone(), self.meddler.clone());
        let open = move |server: Option<SocketAddr>| {
            let (inner, meddler) = (wire.open(&memory, address, server)?, meddler.clone());
            Ok(Cable { inner, is_client: server.is_some(), cut: cut.clone(), heard: heard.clone(), meddler })
        };
        (open, switch)
    }
}

/// The last line of a client that has just joined.
pub const IN: &str = "buffered 0";

/// Limits with no keeper thread, so that nothing lingers after a drop.
pub fn keeperless() -> Limits {
    let mut limits = Limits::default();
    limits.max_stall = Duration::ZERO;
    limits
}
