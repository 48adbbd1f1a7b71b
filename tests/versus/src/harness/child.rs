//! The life of a child process: the server, or the load generator with all the clients.

use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::control::{self, Report};
use crate::os::process;
use crate::systems::api::{Client, Invitation, Server, Setup};
use crate::workloads::message::Silence;
use crate::workloads::run::{NAP, Run, turn};
use crate::workloads::{Params, Workload};

/// What a run may take beyond its measured seconds, before the kernel ends it.
const ALLOWANCE: Duration = Duration::from_secs(60);
/// Clients join a few at a time, as a rush is not what is measured.
const HANDSHAKES_AT_ONCE: usize = 32;

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub system: String,
    pub workload: String,
    pub params: Params,
    /// The load generator has one, and the server has none.
    pub invitation: Option<Invitation>,
}

pub fn run<S: Server, C: Client>(job: &Job) -> Result<()> {
    let workload = Workload::named(&job.workload).context("no such workload")?;
    let lifetime = ALLOWANCE + Duration::from_secs_f64(job.params.seconds);
    match &job.invitation {
        None => {
            process::confine(c"server", 0, lifetime)?;
            serve::<S>(workload, job.params)
        }
        Some(invitation) => {
            process::confine(c"load", 1, lifetime)?;
            load::<C>(workload, job.params, invitation)
        }
    }
}

fn serve<S: Server>(workload: &Workload, params: Params) -> Result<()> {
    let memory_before = process::resident_kib()?;
    let setup = Setup {
        clients: params.clients,
        wire: workload.metric.wire,
        lossy: workload.relayed_rate(&params).is_some(),
    };
    let (mut server, invitation) = S::listen(&setup)?;
    control::report(&Report::Listening(invitation))?;
    while server.players() < params.clients {
        turn(&mut server, &mut Silence, NAP);
    }
    let start = control::await_start(|| turn(&mut server, &mut Silence, NAP))?;
    let run = Run { params, start, memory_before };
    control::report(&Report::Done(workload.serve(&mut server, &run)?))?;
    // Closing now would look like a failure to the clients. The parent ends both processes.
    loop {
        thread::park();
    }
}

fn load<C: Client>(workload: &Workload, params: Params, invitation: &Invitation) -> Result<()> {
    let mut clients: Vec<C> = Vec::with_capacity(params.clients);
    loop {
        let joining = clients.iter().filter(|client| !client.is_connected()).count();
        if clients.len() - joining == params.clients {
            break;
        }
        for _ in 0..(HANDSHAKES_AT_ONCE - joining).min(params.clients - clients.len()) {
            clients.push(C::connect(invitation)?);
        }
        keep_alive(&mut clients);
    }
    let start = control::await_start(|| keep_alive(&mut clients))?;
    let run = Run { params, start, memory_before: 0.0 };
    control::report(&Report::Done(workload.load(&mut clients, &run)?))?;
    // The server may still be waiting for what the clients have queued.
    while !control::has_order() {
        keep_alive(&mut clients);
    }
    Ok(())
}

fn keep_alive(clients: &mut [impl Client]) {
    thread::sleep(NAP);
    clients.iter_mut().for_each(|client| turn(client, &mut Silence, Duration::ZERO));
}
