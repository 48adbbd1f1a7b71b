//! The life of a child process: the server, or the load generator with all the clients.

use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::control::{self, Report};
use crate::os::process;
use crate::systems::System;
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

impl Job {
    fn workload(&self) -> Result<&'static Workload> {
        Workload::named(&self.workload).context("no such workload")
    }
}

pub fn live(job: &Job) -> Result<()> {
    let (name, core) = if job.invitation.is_none() { (c"server", 0) } else { (c"load", 1) };
    process::confine(name, core, ALLOWANCE + Duration::from_secs_f64(job.params.seconds))?;
    let (system, workload) = (System::named(&job.system).context("no such system")?, job.workload()?);
    system.life(&workload.metric).context("the system cannot run this workload")?(job)
}

/// The life of either child in a workload of messages.
pub fn run<S: Server, C: Client>(job: &Job) -> Result<()> {
    match &job.invitation {
        None => serve::<S>(job.workload()?, job.params),
        Some(invitation) => load::<C>(job.workload()?, job.params, invitation),
    }
}

fn serve<S: Server>(workload: &Workload, params: Params) -> Result<()> {
    let memory_before = process::resident_kib()?;
    let setup = Setup { clients: params.clients, wire: workload.metric.wire, lossy: workload.is_lossy() };
    let (mut server, invitation) = S::listen(&setup)?;
    control::report(&Report::Listening(invitation))?;
    while server.players() < params.clients {
        turn(&mut server, &mut Silence, NAP);
    }
    let start = control::await_start(|| turn(&mut server, &mut Silence, NAP))?;
    let run = Run { params, start, memory_before };
    conclude(workload.serve(&mut server, &run)?)
}

pub fn conclude(figure: Option<f64>) -> Result<()> {
    control::report(&Report::Done(figure))?;
    // Closing now would look like a failure to the other side. The parent ends both processes.
    loop {
        thread::park();
    }
}

fn load<C: Client>(workload: &Workload, params: Params, invitation: &Invitation) -> Result<()> {
    let mut clients = join(params.clients, || C::connect(invitation), C::is_connected, keep_alive)?;
    let start = control::await_start(|| keep_alive(&mut clients))?;
    let run = Run { params, start, memory_before: 0.0 };
    control::report(&Report::Done(workload.load(&mut clients, &run)?))?;
    // The server may still be waiting for what the clients have queued.
    while !control::has_order() {
        keep_alive(&mut clients);
    }
    Ok(())
}

pub fn join<C>(
    count: usize,
    connect: impl Fn() -> Result<C>,
    is_connected: fn(&C) -> bool,
    keep_alive: fn(&mut [C]),
) -> Result<Vec<C>> {
    let mut clients = Vec::with_capacity(count);
    loop {
        let joining = clients.iter().filter(|client| !is_connected(client)).count();
        if clients.len() - joining == count {
            return Ok(clients);
        }
        for _ in 0..(HANDSHAKES_AT_ONCE - joining).min(count - clients.len()) {
            clients.push(connect()?);
        }
        keep_alive(&mut clients);
    }
}

fn keep_alive(clients: &mut [impl Client]) {
    thread::sleep(NAP);
    clients.iter_mut().for_each(|client| turn(client, &mut Silence, Duration::ZERO));
}
