//! A server and its clients on loopback, taking turns on one thread so that each side is timed alone.

use std::time::{Duration, Instant};

use anyhow::Result;
use netcore::Rate;
use netcore::prelude::*;
use netcore::transport::Udp;

use crate::workloads::run::complete;

/// Handshakes at once while a rig fills up.
const WAVE: usize = 64;
pub const BATCH: usize = 128;
const WARM_UP: Duration = Duration::from_millis(50);
const MEASURED: Duration = Duration::from_millis(200);

/// A game that counts the calls that it has handled.
pub trait Counts: Default {
    fn count(&self) -> usize;
}

#[derive(Default)]
pub struct Cost {
    pub server: Duration,
    pub clients: Duration,
}

pub struct Rig<G, V> {
    pub server: Server,
    pub game: G,
    pub clients: Vec<(Client, V)>,
    pub players: Vec<PlayerId>,
}

pub fn server_config() -> ServerConfig {
    let mut config = Server::builder().max_players(usize::MAX);
    (config.limits.inbound_calls, config.limits.inbound_bytes) = (Rate::UNLIMITED, Rate::UNLIMITED);
    config
}

/// A client that is one of thousands in its process, and so has no keeper thread.
pub fn connect<V: ClientCallbacks + Default>(server: &ServerNet) -> Result<(Client, V)> {
    let (mut config, mut view) = (Client::builder(), V::default());
    config.limits.max_stall = Duration::ZERO;
    Ok((config.connect(server.join_string(), &mut view)?, view))
}

impl<G: ServerCallbacks + Counts, V: ClientCallbacks + Counts> Rig<G, V> {
    pub fn new(players: usize, portable: bool) -> Result<Self> {
        let (socket, mut game) = (Udp::bind(([127, 0, 0, 1], 0).into())?, G::default());
        let server =
            server_config().transport(if portable { socket.portable() } else { socket }).start(&mut game)?;
        let mut rig = Self { server, game, clients: Vec::new(), players: Vec::new() };
        while rig.clients.len() < players {
            let first = rig.clients.len();
            for _ in first..players.min(first + WAVE) {
                rig.clients.push(connect(rig.server.net())?);
            }
            complete(|| {
                rig.poll(first);
                rig.clients[first..].iter().filter(|(client, _)| !client.net().is_connected()).count()
            })?;
        }
        rig.players = rig.server.net().players();
        Ok(rig)
    }

    /// Gives the clients from the `first` on a turn each, and the server one after every batch, so
    /// that its socket buffer holds what they send.
    pub fn round(&mut self, first: usize, turn: impl Fn(&mut Client, &mut V)) -> Cost {
        let mut cost = Cost::default();
        for batch in self.clients[first..].chunks_mut(BATCH) {
            cost.clients += timed(|| batch.iter_mut().for_each(|(client, view)| turn(client, view)));
            cost.server += timed(|| self.server.poll(&mut self.game, Duration::ZERO).unwrap());
        }
        cost
    }

    pub fn poll(&mut self, first: usize) -> Cost {
        self.round(first, |client, view| client.poll(view, Duration::ZERO).unwrap())
    }

    pub fn delivered(&self) -> usize {
        self.clients.iter().map(|(_, view)| view.count()).sum()
    }
}

pub fn timed(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

/// The mean, in seconds, of what `round` reports over a fifth of a second and at least five rounds.
pub fn mean_of(mut round: impl FnMut() -> Result<Duration>) -> Result<f64> {
    let mut repeat = |time: Duration, least: u32| {
        let (start, mut total, mut rounds) = (Instant::now(), Duration::ZERO, 0);
        while rounds < least || start.elapsed() < time {
            total += round()?;
            rounds += 1;
        }
        Ok(total.as_secs_f64() / f64::from(rounds))
    };
    repeat(WARM_UP, 3).and_then(|_| repeat(MEASURED, 5))
}
