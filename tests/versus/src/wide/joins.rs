//! Joins, with the server running on a thread of its own.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use netcore::prelude::*;
use serde::{Deserialize, Serialize};

use super::rig::{connect, server_config};
use crate::workloads::run::complete;

const RATE: u32 = 30;
const PLAYING: usize = 100;
const PLAYERS: GroupId = GroupId(0);

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(unreliable)]
struct Tick(u32);

#[derive(Rpc, Serialize, Deserialize)]
struct Placed {
    id: u32,
    position: [f32; 3],
}

struct World {
    started: mpsc::Sender<ServerNet>,
    ticks: u32,
    /// The longest that a tick has come after its time.
    latest: Duration,
}

impl ServerCallbacks for World {
    fn on_server_initialized(&mut self, net: &ServerNet) {
        self.started.send(net.clone()).unwrap();
    }

    fn on_tick(&mut self, net: &ServerNet, _: Duration) {
        self.ticks += 1;
        self.latest =
            self.latest.max(net.time() - (Time::ZERO + Duration::from_secs(self.ticks.into()) / RATE));
        net.rpc(PLAYERS, &Tick(self.ticks)).unwrap();
    }
}

#[derive(Default)]
struct View {
    ticks: Vec<u32>,
    placed: usize,
}

#[netcore::rpcs]
impl ClientCallbacks for View {
    fn on_failed_to_connect(&mut self, _: &ClientNet, reason: ConnectFailure) {
        panic!("a client could not join: {reason}");
    }

    #[rpc]
    fn tick(&mut self, _: &ClientNet, tick: Tick) {
        self.ticks.push(tick.0);
    }

    #[rpc]
    fn placed(&mut self, _: &ClientNet, placed: Placed) {
        self.placed += usize::from(placed.id as usize == self.placed);
    }
}

/// Runs `load` against a dedicated server. Returns its milliseconds, and those of the latest tick.
fn against_server(load: impl FnOnce(&ServerNet) -> Result<Duration>) -> Result<(f64, f64)> {
    let (started, net) = mpsc::channel();
    let serving = thread::spawn(|| {
        let mut world = World { started, ticks: 0, latest: Duration::ZERO };
        let config = server_config().listen("127.0.0.1:0").tick_rate(RATE).handle_signals(false);
        config.run(&mut world).map(|()| world.latest)
    });
    let net = net.recv()?;
    let time = load(&net);
    net.disconnect();
    let latest = serving.join().map_err(|_| anyhow!("the server panicked"))??;
    Ok((time?.as_secs_f64() * 1e3, latest.as_secs_f64() * 1e3))
}

/// Polls everyone, and returns how many are still outside.
fn outside(clients: &mut [(Client, View)]) -> usize {
    clients.iter_mut().for_each(|(client, view)| client.poll(view, Duration::ZERO).unwrap());
    clients.iter().filter(|(client, _)| !client.net().is_connected()).count()
}

fn run_rush(joiners: usize) -> Result<(f64, f64)> {
    against_server(|net| {
        let mut clients = (0..PLAYING).map(|_| connect(net)).collect::<Result<Vec<_>>>()?;
        complete(|| outside(&mut clients))?;
        net.players().into_iter().for_each(|player| net.join_group(player, PLAYERS));

        let start = Instant::now();
        for _ in 0..joiners {
            clients.push(connect(net)?);
        }
        complete(|| outside(&mut clients))?;
        let time = start.elapsed();
        let has_every_tick = |view: &View| view.ticks.array_windows().all(|[a, b]| a + 1 == *b);
        ensure!(clients[..PLAYING].iter().all(|(_, view)| has_every_tick(view)), "a player missed a tick");
        Ok(time)
    })
}

pub fn rush(joiners: usize) -> Result<f64> {
    Ok(run_rush(joiners)?.0)
}

pub fn rush_ticks(joiners: usize) -> Result<f64> {
    Ok(run_rush(joiners)?.1)
}

/// From `connect` until the last buffered call has run.
pub fn late_join(buffered: usize) -> Result<f64> {
    let times = against_server(|net| {
        (0..buffered as u32)
            .try_for_each(|id| net.rpc(Target::Buffer, &Placed { id, position: [1.0; 3] }))?;
        let start = Instant::now();
        let (mut client, mut view) = connect::<View>(net)?;
        complete(|| {
            client.poll(&mut view, Duration::from_millis(10)).unwrap();
            buffered - view.placed
        })?;
        Ok(start.elapsed())
    });
    Ok(times?.0)
}
