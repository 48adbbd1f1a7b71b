//! The `sync` workload at other sizes, with ticks back to back.

use std::time::Duration;

use anyhow::Result;

use super::rig::{BATCH, mean_of, timed};
use crate::systems::sync::netcore::{Guest, Host};
use crate::systems::sync::{Authority, Replica};
use crate::workloads::run::complete;
use crate::workloads::sync::scene::Scene;
use crate::workloads::sync::{check, play, warn_if_skipped};

const OBJECTS: usize = 10_000;
const OBJECTS_PER_PLAYER: usize = 50;

/// The same thousand move, and all that are added stand among them, in the players' views.
pub fn unchanged(objects: usize) -> Result<f64> {
    let mut scene = Scene::new(OBJECTS, OBJECTS / OBJECTS_PER_PLAYER);
    scene.scatter(objects - OBJECTS);
    per_player(scene)
}

/// The area, the moving objects and the players all grow with the objects.
pub fn world(objects: usize) -> Result<f64> {
    per_player(Scene::new(objects, objects / OBJECTS_PER_PLAYER))
}

/// The server's microseconds per player per tick.
fn per_player(mut scene: Scene) -> Result<f64> {
    let (mut server, invitation) = Host::listen(&scene)?;
    let mut clients = Vec::new();
    // One at a time, so that they are seated in order.
    for _ in &scene.viewpoints {
        let mut client = Guest::connect(&invitation)?;
        complete(|| {
            server.receive(&scene);
            server.send();
            client.turn();
            usize::from(!client.is_connected())
        })?;
        clients.push(client);
    }
    settle(&mut server, &mut clients, &scene)?;
    let (opening, mut ticks) = (scene.clone(), 0);
    let seconds = mean_of(|| {
        ticks += 1;
        Ok(timed(|| play(&mut server, &mut scene)) + round(&mut server, &mut clients, &scene))
    })?;
    settle(&mut server, &mut clients, &scene)?;
    warn_if_skipped(clients.iter().map(Guest::updates).sum(), opening, ticks);
    Ok(seconds * 1e6 / clients.len() as f64)
}

/// Gives each client a turn, and returns the time that the server takes to read their answers.
fn round(server: &mut Host, clients: &mut [Guest], scene: &Scene) -> Duration {
    let batch = |batch: &mut [Guest]| {
        batch.iter_mut().for_each(Guest::turn);
        timed(|| server.receive(scene))
    };
    clients.chunks_mut(BATCH).map(batch).sum()
}

fn settle(server: &mut Host, clients: &mut [Guest], scene: &Scene) -> Result<()> {
    check(clients, scene, |clients| {
        round(server, clients, scene);
    })
}
