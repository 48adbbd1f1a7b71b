//! One game: a spell of random deeds and mishaps, a calm in which all must settle, and a shutdown.

mod client;
mod messages;
mod network;
mod server;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use fastrand::Rng;
use netcore::prelude::*;
use netcore::sim::{Node, Simulator};
use netcore::{Conditions, Limits, ServerKey};

use self::client::ClientGame;
use self::messages::{Thing, any_kind};
use self::network::{Line, Network, SITES, Socket};
use self::server::ServerGame;
use crate::journal::{End, Entry, Event, Journal, Kind, Process, Record, Run, Step};

/// The longest that a game which is not stalled goes without polling.
pub const LONGEST_FRAME: Duration = ms(50);

const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

pub fn play(seed: u64) -> Record {
    let mut stage = Stage::new(seed);
    (0..stage.rng.usize(1..=2)).for_each(|site| stage.start_server(site));
    (0..stage.rng.u8(1..=3)).for_each(|_| stage.add_client());
    for _ in 0..stage.rng.u8(20..90) {
        stage.act();
        let longest = [0, 0, 2, 30, 100, 400][stage.rng.usize(..6)];
        let pause = Duration::from_micros(stage.rng.u64(..=longest * 1000));
        stage.wait(pause);
    }
    stage.settle();
    stage.shut_down()
}

struct Site {
    run: Run,
    node: Node<ServerNet, ServerGame>,
    key: u8,
    own_player: Option<usize>,
    is_alive: bool,
}

struct Seat {
    node: Node<ClientNet, ClientGame>,
    is_local: bool,
    is_alive: bool,
}

struct Stage {
    sim: Simulator,
    rng: Rng,
    limits: Limits,
    journal: Journal,
    entries: Vec<Entry>,
    network: Rc<RefCell<Network>>,
    sites: Vec<Site>,
    seats: Vec<Seat>,
    runs: usize,
    stalled_until: Duration,
}

impl Stage {
    fn new(seed: u64) -> Self {
        let (mut sim, mut rng, mut limits) = (Simulator::new(seed), Rng::with_seed(seed), Limits::default());
        // Short timeouts let a short game reach them.
        if rng.u8(..16) > 0 {
            (limits.keep_alive, limits.interruption, limits.idle_timeout) = (ms(400), ms(1200), ms(2500));
            (limits.connect_timeout, limits.approval_timeout) = (ms(2000), ms(2000));
            limits.request_timeout = ms(3000);
        }
        let network = Rc::new(RefCell::new(Network::new(rng.fork())));
        let shared = network.clone();
        sim.intercept(move |datagram| shared.borrow_mut().carries(datagram));
        let (journal, entries, sites, seats, runs, stalled_until) = Default::default();
        Self { sim, rng, limits, journal, entries, network, sites, seats, runs, stalled_until }
    }

    fn now(&self) -> Duration {
        self.sim.now().since_start()
    }

    fn wait(&mut self, duration: Duration) {
        let Self { sim, journal, entries, network, seats, .. } = self;
        sim.run_until(duration, |sim| {
            let (network, known) = (&mut *network.borrow_mut(), entries.len());
            network.now = sim.now().since_start();
            journal.date(network.now, entries);
            for entry in &entries[known..] {
                if let Event::At(End::Attempt(client, _), Step::Dialled { dial, .. }) = entry.event
                    && let Some(address) = sim.address(&seats[client].node)
                {
                    network.sockets.entry(address).or_insert(Socket { client, dial, has_moved: false });
                }
            }
            false
        });
    }

    fn act(&mut self) {
        let (site, client) = (self.rng.usize(..self.sites.len()), self.rng.usize(..self.seats.len()));
        let (server, seat) = (self.sites[site].node.clone(), self.seats[client].node.clone());
        let (is_up, is_playing) = (self.sites[site].is_alive, self.seats[client].is_alive);
        let is_remote = is_playing && !self.seats[client].is_local;
        match self.rng.u8(..200) {
            ..90 if is_up => self.sim[&server].act(server.net()),
            ..25 => self.restart(site),
            90..96 if is_up && is_playing => self.flurry(&server, &seat),
            90..168 if is_playing => self.sim[&seat].act(seat.net()),
            168..170 if is_remote => self.sim[&seat].rejoin(seat.net(), Some(&server.net().join_string())),
            170..177 => self.partition(client..client + 1),
            177 => self.partition(0..self.seats.len()),
            178..183 if is_remote => self.change_address(client),
            183..186 if is_playing => self.stall(Process::Client(client), &seat),
            186..189 if is_up => self.stall(Process::Server(self.sites[site].run), &server),
            189..191 => self.network.borrow_mut().lines[client].loss = self.rng.f32() / 2.0,
            191..195 if self.seats.len() < 5 => self.add_client(),
            195..197 if is_remote => {
                let crashes = self.rng.bool();
                self.end_client(client, crashes);
            }
            197 if is_up => self.stop(site),
            198 if is_up => self.end_server(site, false),
            199 => self.restart(site),
            _ => {}
        }
    }

    /// Packets in quick succession both ways, so that they overtake each other, and at times what must
    /// not overtake them.
    fn flurry(&mut self, server: &Node<ServerNet, ServerGame>, seat: &Node<ClientNet, ClientGame>) {
        let kind = if self.rng.bool() { Kind::Sequenced } else { any_kind(&mut self.rng) };
        for _ in 0..5 {
            self.sim[server].broadcast(server.net(), kind);
            self.sim[server].set_a_state(server.net());
            self.sim[seat].send(seat.net(), kind);
            self.sim[seat].set_states(seat.net());
            self.wait(ms(8));
        }
        match self.rng.u8(..8) {
            0 | 1 => self.sim[server].change_level(server.net()),
            2 => self.sim[server].kick_someone(server.net()),
            3 => self.sim[seat].disconnect(seat.net()),
            _ => {}
        }
    }

    fn start_server(&mut self, site: usize) {
        let (run, places, is_host) = (self.runs, self.rng.usize(1..6), site == 0 && self.rng.u8(..4) == 0);
        self.runs += 1;
        let kept_key = self.sites.get(site).map(|old| old.key).filter(|_| self.rng.bool());
        let key = kept_key.unwrap_or(run as u8);
        let has_new_key = kept_key.is_none() && site < self.sites.len();
        let config = Server::builder().listen(SITES[site]).key(ServerKey::from_secret([key; 32]));
        let config = config.max_players(places).tick_rate(0).limits(self.limits.clone());
        let start = Event::Initialized { run, site, places, is_host, has_new_key };
        let game = ServerGame::new(self.journal.clone(), self.rng.fork(), run, start);
        let (node, own_player) = if is_host {
            let (player, view) = self.new_client(None);
            let (server, node) = self.sim.add_host(config, player, game, view).expect("the port is free");
            self.seats.push(Seat { node, is_local: true, is_alive: true });
            (server, Some(self.seats.len() - 1))
        } else {
            (self.sim.add_server(config, game).expect("the port is free"), None)
        };
        self.choose_frame(&node);
        self.network.borrow_mut().runs[site] = run;
        let started = Site { run, node, key, own_player, is_alive: true };
        self.sites.splice(site..self.sites.len().min(site + 1), [started]);
        if let [first, second] = &self.sites[..] {
            self.sim[&first.node].neighbour = Some(second.node.net().join_string());
            self.sim[&second.node].neighbour = Some(first.node.net().join_string());
        }
    }

    fn new_client(&mut self, delay: Option<Duration>) -> (ClientConfig, ClientGame) {
        let client = self.seats.len();
        let loss = [0.0, 0.0, 0.0, 0.03, 0.15, 0.35][self.rng.usize(..6)];
        self.network.borrow_mut().lines.push(Line { loss, ..Line::default() });
        self.journal.write(Event::Linked { client, delay });
        let game = ClientGame::new(self.journal.clone(), self.rng.fork(), client);
        (Client::builder().limits(self.limits.clone()), game)
    }

    fn add_client(&mut self) {
        let (latency, disorder) =
            [(0, 0), (0, 0), (15, 0), (15, 10), (40, 30), (120, 60)][self.rng.usize(..6)];
        let (latency, disorder, share) = (ms(latency), ms(disorder), disorder as f64 / 240.0);
        let link = Conditions::new().latency(latency).jitter(disorder);
        let (config, game) = self.new_client(Some(latency + 2 * disorder));
        let address = self.sites[self.rng.usize(..self.sites.len())].node.net().join_string();
        let node = self.sim.add_client(config, address, game).expect("a join string is an address");
        self.sim.set_conditions(&node, link.reordering(share, disorder).duplicates(share));
        self.choose_frame(&node);
        self.seats.push(Seat { node, is_local: false, is_alive: true });
        self.wait(Duration::ZERO);
    }

    fn choose_frame<N, G>(&mut self, node: &Node<N, G>) {
        if self.rng.u8(..8) == 0 {
            self.sim.set_frame_time(node, LONGEST_FRAME / self.rng.u32(1..=3));
        }
    }

    /// From a blink to well over the idle timeout.
    fn outage(&mut self) -> Duration {
        self.limits.idle_timeout.mul_f32(self.rng.f32() * [0.2, 0.9, 0.9, 1.6][self.rng.usize(..4)])
    }

    fn partition(&mut self, clients: std::ops::Range<usize>) {
        let until = self.now() + self.outage();
        let directions = [0..2, 0..2, 0..1, 1..2][self.rng.usize(..4)].clone();
        for line in &mut self.network.borrow_mut().lines[clients] {
            line.cut_until[directions.clone()].fill(until);
        }
    }

    fn stall<N, G>(&mut self, process: Process, node: &Node<N, G>) {
        let duration = self.outage().min(ms(4000)).mul_f32(self.rng.f32().sqrt());
        self.sim.stall(node, duration);
        self.stalled_until = self.stalled_until.max(self.now() + duration);
        self.journal.write(Event::Stalled(process, duration));
    }

    fn change_address(&mut self, client: usize) {
        let node = &self.seats[client].node;
        let Some(old) = self.sim.address(node) else { return };
        let new = SocketAddr::from(([10, 1, client as u8, self.rng.u8(1..3)], self.journal.new_id() as u16));
        self.sim.rebind(node, new);
        let sockets = &mut self.network.borrow_mut().sockets;
        let socket = sockets[&old];
        sockets.extend([(new, socket), (old, Socket { has_moved: true, ..socket })]);
        self.journal.write(Event::Moved(client));
    }

    fn end<N, G>(&mut self, process: Process, node: &Node<N, G>, crashes: bool) {
        if crashes {
            self.sim.kill(node)
        } else {
            self.sim.drop_node(node)
        }
        self.journal.write(if crashes { Event::Killed(process) } else { Event::Stopped(process) });
        self.journal.write(Event::Ended(process));
    }

    fn end_client(&mut self, client: usize, crashes: bool) {
        self.seats[client].is_alive = false;
        self.end(Process::Client(client), &self.seats[client].node.clone(), crashes);
    }

    fn end_server(&mut self, site: usize, crashes: bool) {
        let Site { run, ref node, own_player, .. } = self.sites[site];
        self.end(Process::Server(run), &node.clone(), crashes);
        own_player.into_iter().for_each(|client| self.end_client(client, crashes));
        self.sites[site].is_alive = false;
    }

    fn stop(&mut self, site: usize) {
        let site = &mut self.sites[site];
        site.node.net().disconnect();
        site.is_alive = false;
        self.journal.write(Event::Stopped(Process::Server(site.run)));
    }

    fn restart(&mut self, site: usize) {
        self.end_server(site, true);
        self.wait(Duration::ZERO);
        self.start_server(site);
    }

    fn settle(&mut self) {
        self.network.borrow_mut().lines.iter_mut().for_each(|line| line.loss = 0.0);
        self.sites.iter().for_each(|site| self.sim[&site.node].calm_down());
        self.seats.iter().for_each(|seat| self.sim[&seat.node].calm_down(seat.node.net()));
        let cuts = self.network.borrow().lines.iter().flat_map(|line| line.cut_until).max();
        let troubled = self.stalled_until.max(cuts.unwrap_or_default()).saturating_sub(self.now());
        self.wait(troubled + self.limits.linger * 2 + self.limits.idle_timeout + self.limits.connect_timeout);

        let (mut players, mut objects) = (Vec::new(), BTreeMap::new());
        macro_rules! things {
            ($net:expr) => {{
                let read = |handle| Some($net.state::<Thing>(handle)?.replica($net.owner(handle)));
                $net.objects()
                    .into_iter()
                    .map(|handle| (handle.id(), read(handle).expect("it is listed")))
                    .collect()
            }};
        }
        for Site { run, node, .. } in self.sites.iter().filter(|site| site.is_alive) {
            players.extend(node.net().players().into_iter().map(|player| End::Player(*run, player)));
            objects.insert(Process::Server(*run), things!(node.net()));
        }
        for (client, seat) in self.seats.iter().enumerate().filter(|(_, seat)| seat.is_alive) {
            objects.insert(Process::Client(client), things!(seat.node.net()));
        }
        self.journal.write(Event::Settled { players, objects });
    }

    fn shut_down(mut self) -> Record {
        (0..self.sites.len()).for_each(|site| self.stop(site));
        self.wait(self.limits.linger);
        let packets = std::mem::take(&mut self.network.borrow_mut().packets);
        Record { limits: self.limits, entries: self.entries, packets }
    }
}
