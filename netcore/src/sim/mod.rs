//! A whole game on a virtual clock: no sockets, no threads, and the same run for the same seed.
//!
//! ```
//! use std::time::Duration;
//! use netcore::{prelude::*, sim::Simulator};
//!
//! let mut sim = Simulator::new(7);
//! let server = sim.add_server(Server::builder(), ())?;
//! let ada = sim.add_client(Client::builder(), server.net().join_string(), ())?;
//! assert!(sim.run_until(Duration::from_secs(1), |_| ada.net().is_connected()));
//!
//! sim.cut(&ada);
//! sim.run_for(Duration::from_secs(30));
//! assert_eq!(server.net().player_count(), 0);
//! # Ok::<(), netcore::Error>(())
//! ```

mod network;
mod node;

use std::marker::PhantomData;
use std::net::{Ipv4Addr, SocketAddr};
use std::ops::{Index, IndexMut};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

pub use self::network::Datagram;
use self::network::Network;
pub use self::node::Node;
use self::node::{Process, Program};
use crate::base::entropy::Entropy;
use crate::driver::{Clock, Runtime};
use crate::transport::Waker;
use crate::{Client, ClientCallbacks, ClientConfig, ClientNet, Conditions, Host, Result, Role};
use crate::{Server, ServerCallbacks, ServerConfig, ServerNet, Time};

/// Every step takes this many microseconds, so that time passes even while games answer each other.
const STEP: u64 = 10;
/// Node `n` has the address after this one by `n`.
const FIRST_IP: Ipv4Addr = Ipv4Addr::new(10, 0, 0, 1);

type Interceptor = Box<dyn FnMut(&mut Datagram) -> bool>;

/// A listen server's two halves.
pub type HostNodes<S, C> = (Node<ServerNet, S>, Node<ClientNet, C>);

/// Runs servers and clients against each other. Its keys come from the seed, so they are for tests only.
pub struct Simulator {
    clock: Arc<AtomicU64>,
    entropy: Entropy,
    network: Arc<Mutex<Network>>,
    /// `None` where a start failed.
    processes: Vec<Option<Process>>,
    interceptor: Option<Interceptor>,
}

impl Simulator {
    /// An empty world with a perfect network.
    pub fn new(seed: u64) -> Self {
        let (clock, network) = Default::default();
        Self {
            clock,
            entropy: Entropy::from_test_seed(seed),
            network,
            processes: Vec::new(),
            interceptor: None,
        }
    }

    /// The time since the simulation began. Each node's own clock starts when it is added.
    pub fn now(&self) -> Time {
        Time(self.clock.load(Ordering::Relaxed))
    }

    /// Starts a server, on simulated sockets at the addresses that it listens on.
    pub fn add_server<G: ServerCallbacks + 'static>(
        &mut self,
        mut config: ServerConfig,
        mut game: G,
    ) -> Result<Node<ServerNet, G>> {
        game.on_pre_start_network(Role::Server, &mut config);
        let (index, runtime) = self.new_runtime();
        let server = Server::start(config, &mut game, runtime, None)?;
        Ok(self.install_server(index, server, game))
    }

    /// Starts a client, with a private IP address of its own.
    pub fn add_client<G: ClientCallbacks + 'static>(
        &mut self,
        config: ClientConfig,
        address: impl ToString,
        mut game: G,
    ) -> Result<Node<ClientNet, G>> {
        let (index, runtime) = self.new_runtime();
        let client = Client::start(config, &address.to_string(), Role::Client, &mut game, runtime)?;
        Ok(self.install_client(index, client, game))
    }

    /// Starts a listen server.
    pub fn add_host<S, C>(
        &mut self,
        mut config: ServerConfig,
        player: ClientConfig,
        mut game: S,
        mut view: C,
    ) -> Result<HostNodes<S, C>>
    where
        S: ServerCallbacks + 'static,
        C: ClientCallbacks + 'static,
    {
        game.on_pre_start_network(Role::Host, &mut config);
        let [(first, server), (second, client)] = [self.new_runtime(), self.new_runtime()];
        let Host { server, client, .. } =
            Host::start(config, player, &mut game, &mut view, [server, client])?;
        Ok((self.install_server(first, server, game), self.install_client(second, client, view)))
    }

    /// Lets `duration` pass.
    pub fn run_for(&mut self, duration: Duration) {
        self.run_until(duration, |_| false);
    }

    /// Runs until `done` holds or `timeout` has passed, and returns whether it holds.
    pub fn run_until(&mut self, timeout: Duration, mut done: impl FnMut(&Self) -> bool) -> bool {
        let end = self.now() + timeout;
        while !done(self) {
            self.carry_traffic();
            let now = self.now();
            let runs = self.processes.iter().flatten().map(|process| process.next_run(now));
            let next = runs.fold(self.network.lock().next_arrival(), Time::min).max(now.plus_micros(STEP));
            self.clock.store(next.min(end).0, Ordering::Relaxed);
            if next > end {
                return done(self);
            }
            self.network.lock().deliver(next);
            self.processes
                .iter_mut()
                .flatten()
                .filter(|process| process.next_run(next) <= next)
                .for_each(|process| process.run(next));
        }
        true
    }

    /// Sets the quality of a node's link, in both directions. A server's link is shared by its players.
    pub fn set_conditions<N, G>(&mut self, node: &Node<N, G>, conditions: Conditions) {
        self.network.lock().links[node.index].set_conditions(conditions, self.entropy.u64());
    }

    /// Loses everything to and from a node.
    pub fn cut<N, G>(&mut self, node: &Node<N, G>) {
        self.network.lock().links[node.index].cut = true;
    }

    /// Undoes [`Self::cut`].
    pub fn mend<N, G>(&mut self, node: &Node<N, G>) {
        self.network.lock().links[node.index].cut = false;
    }

    /// The address that others see a node at, while it has a socket.
    pub fn address<N, G>(&self, node: &Node<N, G>) -> Option<SocketAddr> {
        self.network.lock().address_of(node.index)
    }

    /// Changes the address that others see a node at, as a NAT or a new network does.
    ///
    /// # Panics
    /// If the address is in use.
    pub fn rebind<N, G>(&mut self, node: &Node<N, G>, address: SocketAddr) {
        let network = &mut *self.network.lock();
        network
            .sent
            .iter_mut()
            .filter(|(from, _)| *from == node.index)
            .for_each(|(_, datagram)| datagram.from = address);
        network.rebind(node.index, address);
    }

    /// Keeps a node's game from polling for `duration`, as a level load does. Its keeper takes over.
    pub fn stall<N, G>(&mut self, node: &Node<N, G>, duration: Duration) {
        let now = self.now();
        let process = self.process(node);
        (process.stalled_until, process.due) = (process.stalled_until.max(now + duration), now);
    }

    /// Has a node poll once in each `frame`, as a rendering game does, and not whenever there is work.
    pub fn set_frame_time<N, G>(&mut self, node: &Node<N, G>, frame: Duration) {
        let now = self.now();
        let process = self.process(node);
        (process.frame, process.due) = (Some(frame), now);
    }

    /// Drops a node's server or client, which tells its peers. The game can still be read.
    pub fn drop_node<N, G>(&mut self, node: &Node<N, G>) {
        self.stall(node, Duration::MAX);
        self.process(node).program.end(true);
    }

    /// Ends a node without a word, as a crash does. The game can still be read.
    pub fn kill<N, G>(&mut self, node: &Node<N, G>) {
        self.stall(node, Duration::MAX);
        self.process(node).program.end(false);
    }

    /// Shows every datagram to `interceptor` as it is sent, which may change it and returns whether
    /// it goes on. This replaces any earlier one.
    pub fn intercept(&mut self, interceptor: impl FnMut(&mut Datagram) -> bool + 'static) {
        self.interceptor = Some(Box::new(interceptor));
    }

    /// Sends a datagram from outside any node.
    pub fn inject(&mut self, datagram: Datagram) {
        self.network.lock().forward(self.now(), datagram);
    }

    fn carry_traffic(&mut self) {
        let (now, sent) = (self.now(), std::mem::take(&mut self.network.lock().sent));
        for (node, mut datagram) in sent {
            if self.interceptor.as_mut().is_none_or(|interceptor| interceptor(&mut datagram)) {
                self.network.lock().depart(now, node, datagram);
            }
        }
    }

    fn new_runtime(&mut self) -> (usize, Runtime) {
        let (index, network) = (self.processes.len(), self.network.clone());
        self.processes.push(None);
        network.lock().add_link(Ipv4Addr::from_bits(FIRST_IP.to_bits() + index as u32).into());
        let runtime = Runtime {
            clock: Clock::Virtual(self.clock.clone(), self.now().0),
            entropy: self.entropy.fork(),
            waker: Waker::new(),
            simulation: Some(Arc::new(move |address| Network::bind(&network, index, address))),
            dialler: None,
        };
        (index, runtime)
    }

    fn install_server<G: ServerCallbacks + 'static>(
        &mut self,
        index: usize,
        server: Server,
        game: G,
    ) -> Node<ServerNet, G> {
        let net = server.net().clone();
        self.install(index, net.endpoint().waker.clone(), net, (server, game))
    }

    fn install_client<G: ClientCallbacks + 'static>(
        &mut self,
        index: usize,
        client: Client,
        game: G,
    ) -> Node<ClientNet, G> {
        let net = client.net().clone();
        self.install(index, net.endpoint().waker.clone(), net, (client, game))
    }

    fn install<N, G>(
        &mut self,
        index: usize,
        waker: Waker,
        net: N,
        program: impl Program + 'static,
    ) -> Node<N, G> {
        let process = Process {
            program: Box::new(program),
            waker,
            due: Time::ZERO,
            stalled_until: Time::ZERO,
            frame: None,
        };
        self.processes[index] = Some(process);
        Node { index, net, game: PhantomData }
    }

    fn process<N, G>(&mut self, node: &Node<N, G>) -> &mut Process {
        self.processes[node.index].as_mut().expect(FOREIGN_NODE)
    }
}

const FOREIGN_NODE: &str = "the node belongs to another simulator";

impl<N, G: 'static> Index<&Node<N, G>> for Simulator {
    type Output = G;

    fn index(&self, node: &Node<N, G>) -> &G {
        self.processes[node.index]
            .as_ref()
            .and_then(|process| process.program.game().downcast_ref())
            .expect(FOREIGN_NODE)
    }
}

impl<N, G: 'static> IndexMut<&Node<N, G>> for Simulator {
    fn index_mut(&mut self, node: &Node<N, G>) -> &mut G {
        self.process(node).program.game_mut().downcast_mut().expect(FOREIGN_NODE)
    }
}

/// No keeper lingers after a simulation, so its sockets are closed outright.
impl Drop for Simulator {
    fn drop(&mut self) {
        self.processes.iter_mut().flatten().for_each(|process| process.program.end(false));
    }
}
