//! Connections that have each carried a reliable message both ways, and then rest.

use std::thread;
use std::time::{Duration, Instant};

use super::message::{Checker, Mirror, Pattern, Writer};
use super::run::{BLOCK, Figure, Run, complete, outlast_clients, sleep_until, turn};
use crate::os::process::resident_kib;
use crate::systems::api::{Client, Delivery, Server};

/// Measures KiB per connection. What a server sets aside when it starts is counted too.
pub fn serve(server: &mut impl Server, run: &Run) -> Figure {
    let mut mirror = Mirror(Checker::new(&Pattern::new(run.params.size), run.params.clients));
    outlast_clients(server, &mut mirror);
    Ok(Some((resident_kib()? - run.memory_before) / run.params.clients as f64))
}

pub fn load(clients: &mut [impl Client], run: &Run) -> Figure {
    let pattern = Pattern::new(run.params.size);
    let mut players: Vec<_> = clients.iter_mut().map(|client| (client, Checker::new(&pattern, 1))).collect();
    sleep_until(run.start);
    // A few at a time: a burst would leave the server's heap at its high-water mark.
    for wave in players.chunks_mut(32) {
        for (client, _) in &mut *wave {
            let mut writer = Writer::new(&pattern, Delivery::Reliable);
            (0..run.params.messages).for_each(|_| client.send(Delivery::Reliable, writer.next()));
            client.flush();
        }
        for (client, checker) in wave {
            complete(|| {
                turn(*client, checker, BLOCK);
                run.params.messages - checker.received
            })?;
        }
    }
    let end = run.params.window(Instant::now()).end;
    while Instant::now() < end {
        players.iter_mut().for_each(|(client, checker)| turn(*client, checker, Duration::ZERO));
        thread::sleep(BLOCK);
    }
    Ok(None)
}
