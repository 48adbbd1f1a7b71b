//! Game loops, with ticks back to back: the server sends, and each client answers with an input.

use std::time::{Duration, Instant};

use anyhow::Result;
use netcore::prelude::*;
use serde::{Deserialize, Serialize};

use super::rig::{Cost, Counts, Rig, mean_of, timed};
use crate::workloads::run::complete;

const CALLS: usize = 20;
const GROUP: usize = 10;
const CROWD: usize = 200;

/// 32 bytes.
#[derive(Rpc, Serialize, Deserialize)]
#[rpc(unreliable)]
struct State {
    position: [f32; 3],
    rotation: [f32; 4],
    speed: f32,
}

const STATE: State = State { position: [1.0, 2.0, 3.0], rotation: [0.5; 4], speed: 4.0 };

#[derive(Rpc, Serialize, Deserialize)]
struct Event(State);

#[derive(Default)]
pub struct Counter(usize);

impl Counts for Counter {
    fn count(&self) -> usize {
        self.0
    }
}

#[netcore::rpcs]
impl ServerCallbacks for Counter {
    #[rpc]
    fn input(&mut self, _: &ServerNet, state: State) {
        self.0 += usize::from(state.speed == STATE.speed);
    }
}

#[netcore::rpcs]
impl ClientCallbacks for Counter {
    #[rpc]
    fn state(&mut self, _: &ClientNet, state: State) {
        self.0 += usize::from(state.speed == STATE.speed);
    }

    #[rpc]
    fn event(&mut self, net: &ClientNet, event: Event) {
        self.state(net, event.0);
    }
}

type Game = Rig<Counter, Counter>;

impl Game {
    /// One tick, in which `send` gives each player `calls` calls, and each player reads them and answers.
    fn tick(&mut self, calls: usize, send: impl Fn(&ServerNet, &[PlayerId])) -> Result<Cost> {
        let players = self.players.len();
        let expected = self.game.count() + self.delivered() + (1 + calls) * players;
        let sending = timed(|| {
            send(self.server.net(), &self.players);
            self.server.net().flush();
        });
        let mut cost = self.round(0, |client, view| {
            client.net().rpc(&STATE).unwrap();
            client.poll(view, Duration::ZERO).unwrap();
        });
        cost.server += sending;
        complete(|| {
            let missing = expected - self.game.count() - self.delivered();
            if missing > 0 {
                let more = self.poll(0);
                (cost.server, cost.clients) = (cost.server + more.server, cost.clients + more.clients);
            }
            missing
        })?;
        Ok(cost)
    }

    /// The server's microseconds per player per tick.
    fn per_player(&mut self, calls: usize, send: impl Fn(&ServerNet, &[PlayerId])) -> Result<f64> {
        Ok(mean_of(|| Ok(self.tick(calls, &send)?.server))? * 1e6 / self.players.len() as f64)
    }

    fn usual_tick(&mut self) -> Result<f64> {
        self.per_player(CALLS + 2, |net, _| {
            broadcast(net, CALLS);
            (0..2).for_each(|_| net.rpc(Target::All, &Event(STATE)).unwrap());
        })
    }
}

fn broadcast(net: &ServerNet, calls: usize) {
    (0..calls).for_each(|_| net.rpc(Target::All, &STATE).unwrap());
}

pub fn broadcasts(players: usize) -> Result<f64> {
    Game::new(players, false)?.usual_tick()
}

pub fn portable(players: usize) -> Result<f64> {
    Game::new(players, true)?.usual_tick()
}

pub fn per_player(players: usize) -> Result<f64> {
    Game::new(players, false)?.per_player(CALLS, |net, players| {
        for &player in players {
            (0..CALLS).for_each(|_| {
                net.rpc(player, &State { position: [player.get() as f32; 3], ..STATE }).unwrap()
            });
        }
    })
}

pub fn groups(players: usize) -> Result<f64> {
    let (mut game, groups) = (Game::new(players, false)?, (players / GROUP) as u32);
    for (&player, number) in game.players.iter().zip(0..) {
        game.server.net().join_group(player, GroupId(number % groups));
    }
    // The groups take turns, so no two calls in a row have the same recipients.
    game.per_player(CALLS, |net, _| {
        (0..CALLS as u32 * groups).for_each(|call| net.rpc(GroupId(call % groups), &STATE).unwrap())
    })
}

pub fn all_but_one(players: usize) -> Result<f64> {
    let send = |net: &ServerNet, players: &[PlayerId]| {
        players.iter().for_each(|&player| net.rpc_from(player, Target::Others, &STATE).unwrap());
    };
    Ok(Game::new(players, false)?.per_player(players - 1, send)? * 1e3 / (players - 1) as f64)
}

pub fn crowd_tuned(calls: usize) -> Result<f64> {
    Game::new(CROWD, false)?.per_player(calls, |net, _| broadcast(net, calls))
}

pub fn crowd_portable(calls: usize) -> Result<f64> {
    Game::new(CROWD, true)?.per_player(calls, |net, _| broadcast(net, calls))
}

pub fn crowd_client(calls: usize) -> Result<f64> {
    let mut game = Game::new(CROWD, false)?;
    Ok(mean_of(|| Ok(game.tick(calls, |net, _| broadcast(net, calls))?.clients))? * 1e6 / CROWD as f64)
}

/// A poll that handles one player's call and sends it one. The idle players' pings are timed apart.
pub fn idle_poll(idle: usize) -> Result<f64> {
    let mut game = Game::new(idle + 1, false)?;
    // A word each way with everyone puts the next keep-alives a second away.
    game.tick(1, |net, _| broadcast(net, 1))?;
    let active = game.clients[idle].0.net().player_id();
    let seconds = mean_of(|| {
        game.clients[idle].0.net().rpc(&STATE)?;
        game.server.net().rpc(active.as_slice(), &STATE)?;
        Ok(game.poll(idle).server)
    });
    Ok(seconds? * 1e6)
}

pub fn keep_alive(idle: usize) -> Result<f64> {
    let mut game = Game::new(idle, false)?;
    let mut rest = |time: Duration| {
        let (start, mut cost) = (Instant::now(), Duration::ZERO);
        while start.elapsed() < time {
            std::thread::sleep(Duration::from_millis(10));
            cost += game.poll(0).server;
        }
        cost.as_secs_f64() / start.elapsed().as_secs_f64()
    };
    rest(Duration::from_millis(200));
    Ok(rest(Duration::from_secs(2)) * 1e6 / idle as f64)
}
