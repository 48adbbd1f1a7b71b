//! State sync: each tick the server moves some of its objects, and each client is sent those that it sees.

pub mod scene;

use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};

use super::run::{BLOCK, Run, complete, sleep_until};
use super::tick::{RATE, warn_if_late};
use crate::harness::child::{self, Job};
use crate::harness::control::{self, Report};
use crate::os::process::cpu_time;
use crate::systems::sync::{Authority, Replica};
use scene::{Scene, Unit};

/// The life of either child. The clock starts once every client holds its first view.
pub fn run<A: Authority, R: Replica>(job: &Job) -> Result<()> {
    let scene = Scene::new(job.params.objects, job.params.clients);
    let run = |start| Run { params: job.params, start, memory_before: 0.0 };
    let Some(invitation) = &job.invitation else {
        let (mut server, invitation) = A::listen(&scene)?;
        control::report(&Report::Listening(invitation))?;
        let start = control::await_start(|| rest(&mut server, &scene))?;
        return child::conclude(Some(serve(&mut server, scene, &run(start))?));
    };

    let mut clients =
        child::join(job.params.clients, || R::connect(invitation), R::is_connected, keep_alive)?;
    take_seats(&mut clients, &scene)?;
    let start = control::await_start(|| keep_alive(&mut clients))?;
    load(&mut clients, scene, &run(start))?;
    child::conclude(None)
}

/// A tick in which nothing moves.
fn rest(server: &mut impl Authority, scene: &Scene) {
    thread::sleep(Duration::from_secs(1) / RATE as u32);
    server.receive(scene);
    server.send();
}

fn keep_alive(clients: &mut [impl Replica]) {
    thread::sleep(BLOCK);
    clients.iter_mut().for_each(Replica::turn);
}

/// Measures microseconds of CPU per client per tick, the game's own work included.
fn serve(server: &mut impl Authority, mut scene: Scene, run: &Run) -> Result<f64> {
    let (measured, mut cpu_before) = (run.ticks(RATE), Duration::ZERO);
    for tick in 0..measured.end {
        if tick == measured.start {
            cpu_before = cpu_time()?;
        }
        sleep_until(run.due(tick as f64, RATE));
        play(server, &mut scene);
    }
    let cpu = cpu_time()? - cpu_before;
    warn_if_late("server", run);
    while !control::has_order() {
        rest(server, &scene);
    }
    Ok(cpu.as_secs_f64() * 1e6 / (run.params.clients * measured.len()) as f64)
}

/// One tick of the server.
pub fn play(server: &mut impl Authority, scene: &mut Scene) {
    server.receive(scene);
    scene.step();
    server.apply_moves(scene);
    server.send();
}

fn load(clients: &mut [impl Replica], mut scene: Scene, run: &Run) -> Result<()> {
    let (ticks, opening) = (run.ticks(RATE).end, scene.clone());
    let updates = |clients: &[_]| clients.iter().map(Replica::updates).sum::<usize>();
    let updates_before = updates(clients);
    for tick in 0..ticks {
        sleep_until(run.due(tick as f64 + 0.5, RATE));
        clients.iter_mut().for_each(Replica::turn);
    }
    warn_if_late("load generator", run);

    (0..ticks).for_each(|_| scene.step());
    // A server that has fallen behind is given time for as long as its updates keep coming.
    let mut heard = updates(clients);
    while let Err(error) = check(clients, &scene, keep_alive) {
        if std::mem::replace(&mut heard, updates(clients)) == heard {
            return Err(error);
        }
    }
    warn_if_skipped(updates(clients) - updates_before, opening, ticks);
    Ok(())
}

/// Repeats `turn` until each client holds exactly the objects of its seat's view, in their present state.
pub fn check<R: Replica>(clients: &mut [R], scene: &Scene, mut turn: impl FnMut(&mut [R])) -> Result<()> {
    let mut wrong: Vec<_> = (0..clients.len()).map(|seat| (seat, scene.view(seat))).collect();
    complete(|| {
        wrong.retain(|(seat, view)| holdings(&mut clients[*seat]) != *view);
        if !wrong.is_empty() {
            turn(clients);
        }
        wrong.len()
    })
    .with_context(|| format!("{} clients do not hold what the server does", wrong.len()))
}

/// The server seats its clients as they come. This waits for their views, and puts them in that order.
fn take_seats(clients: &mut [impl Replica], scene: &Scene) -> Result<()> {
    let views: Vec<_> = (0..clients.len()).map(|seat| scene.view(seat)).collect();
    let mut seated = 0;
    complete(|| {
        keep_alive(clients);
        let mut held: Vec<_> = clients.iter_mut().map(holdings).collect();
        while let Some(found) = held[seated..].iter().position(|held| *held == views[seated]) {
            clients.swap(seated, seated + found);
            held.swap(seated, seated + found);
            seated += 1;
        }
        clients.len() - seated
    })
    .context("a client never got its first view")
}

fn holdings(client: &mut impl Replica) -> Vec<Unit> {
    let mut units = client.units();
    units.sort_unstable_by_key(|unit| unit.number);
    units
}

/// Skipping states is allowed, but it makes a system look cheaper than it is. This plays `ticks` from
/// `scene`, and holds the moves within views against the updates that were `seen`.
pub fn warn_if_skipped(seen: usize, mut scene: Scene, ticks: usize) {
    let mut due = 0;
    for _ in 0..ticks {
        let before: Vec<_> = scene.moved().map(|(_, unit)| unit.position).collect();
        scene.step();
        for ((_, unit), &before) in scene.moved().zip(&before) {
            let stays = |&seat: &usize| scene.sees(seat, unit.position) && scene.sees(seat, before);
            due += (0..scene.viewpoints.len()).filter(stays).count();
        }
    }
    let share = seen as f64 / due as f64;
    if share < 0.95 {
        eprintln!("warning: the clients saw only {:.0}% of the moves in their views", share * 100.0);
    }
}
