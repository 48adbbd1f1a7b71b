//! The ordinary players. Each asks once a tick, whether or not it has been answered.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{io, thread};

use anyhow::{Result, ensure};
use netcore::prelude::*;
use netcore::transport::{Frames, Path, Registry, Transport, Udp};

use super::server::{PASSWORD, Ping, Snapshot, Summary};
use super::{PLAYERS, TICK};
use crate::child::{Door, ServerProcess};

/// The pause between polls, which each round trip includes.
const NAP: Duration = Duration::from_micros(500);

pub struct Players {
    players: Vec<(Client, Game)>,
    /// What the first player has sent, as someone on its path would see it.
    pub overheard: Arc<Mutex<Vec<Vec<u8>>>>,
}

pub struct Outcome {
    /// Shortest first.
    pub round_trips: Vec<Duration>,
    pub unanswered: usize,
    pub disconnects: usize,
}

/// A client with no keeper thread, as one thread polls many.
pub fn join(door: &Door, password: &str, game: &mut impl ClientCallbacks) -> netcore::Result<Client> {
    config(password).connect(&door.join_string, game)
}

fn config(password: &str) -> ClientConfig {
    let mut config = Client::builder().password(password);
    config.limits.max_stall = Duration::ZERO;
    config
}

impl Players {
    /// One in four uses TCP.
    pub fn join(server: &ServerProcess<Summary>) -> Result<Self> {
        let mut all = Self { players: Vec::new(), overheard: Arc::default() };
        for index in 0..PLAYERS {
            let (mut game, mut config, tape) = (Game::default(), config(PASSWORD), all.overheard.clone());
            if index == 0 {
                config = config.transport(move |server| Ok(Tapped(Udp::towards(server)?, tape.clone())));
            }
            all.players.push((config.connect(&server.door(index % 4 == 3).join_string, &mut game)?, game));
        }
        while all.players.iter().any(|(client, _)| !client.net().is_connected()) {
            ensure!(all.players.iter().all(|(client, _)| client.is_running()), "a player could not join");
            all.poll()?;
        }
        Ok(all)
    }

    pub fn play(&mut self, goes_on: impl Fn() -> bool) -> Result<()> {
        let (start, spacing) = (Instant::now(), TICK / PLAYERS as u32);
        let mut asked = 0;
        while goes_on() {
            while spacing * asked <= start.elapsed() {
                let (client, game) = &mut self.players[asked as usize % PLAYERS];
                if client.net().request(&Ping(game.asked_at.len() as u32)).is_ok() {
                    client.net().flush();
                }
                game.asked_at.push(Instant::now());
                asked += 1;
            }
            self.poll()?;
        }
        Ok(())
    }

    /// Waits for the outcome of every request, and leaves.
    pub fn finish(mut self) -> Result<Outcome> {
        while self
            .players
            .iter()
            .any(|(client, game)| client.is_running() && game.outcomes < game.asked_at.len())
        {
            self.poll()?;
        }
        let games = || self.players.iter().map(|(_, game)| game);
        let mut round_trips: Vec<_> = games().flat_map(|game| game.round_trips.clone()).collect();
        round_trips.sort();
        Ok(Outcome {
            unanswered: games().map(|game| game.asked_at.len()).sum::<usize>() - round_trips.len(),
            disconnects: self.players.iter().filter(|(client, _)| !client.net().is_connected()).count(),
            round_trips,
        })
    }

    fn poll(&mut self) -> Result<()> {
        thread::sleep(NAP);
        Ok(self.players.iter_mut().try_for_each(|(client, game)| client.poll(game, Duration::ZERO))?)
    }
}

#[derive(Default)]
struct Game {
    asked_at: Vec<Instant>,
    outcomes: usize,
    round_trips: Vec<Duration>,
}

#[netcore::rpcs]
impl ClientCallbacks for Game {
    #[reply]
    fn pong(&mut self, _: &ClientNet, reply: Reply<Ping>) {
        if reply.result == Ok(self.outcomes as u32) {
            self.round_trips.push(self.asked_at[self.outcomes].elapsed());
        }
        self.outcomes += 1;
    }

    #[rpc]
    fn snapshot(&mut self, _: &ClientNet, _: Snapshot) {}
}

/// A socket that keeps a copy of what it sends.
struct Tapped(Udp, Arc<Mutex<Vec<Vec<u8>>>>);

impl Transport for Tapped {
    fn local_addr(&self) -> std::net::SocketAddr {
        self.0.local_addr()
    }

    fn register(&mut self, registry: &Registry) -> io::Result<()> {
        self.0.register(registry)
    }

    fn receive(&mut self, now: Time, deliver: &mut dyn FnMut(Path, &mut [u8])) -> io::Result<bool> {
        self.0.receive(now, deliver)
    }

    fn send(&mut self, now: Time, frames: &mut Frames) -> io::Result<()> {
        while let Some((path, frame)) = frames.front() {
            let mut one = Frames::default();
            one.push(path, frame);
            self.0.send(now, &mut one)?;
            self.1.lock().expect("nobody panics with it").push(frame.to_vec());
            frames.pop_front();
        }
        Ok(())
    }
}
