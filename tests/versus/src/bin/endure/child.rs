//! The server's process: this program again, which reports in lines of JSON and cannot outlive its parent.

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use netcore::{Server, ServerConfig};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::os::process;

/// The parent's end, which hears reports of type `R`.
pub struct ServerProcess<R> {
    child: Child,
    pub reports: Receiver<R>,
    pub udp: Door,
    pub tcp: Door,
}

/// One of the ways into the child.
#[derive(Clone, Serialize, Deserialize)]
pub struct Door {
    pub address: SocketAddr,
    pub is_tcp: bool,
    pub join_string: String,
}

impl<R: DeserializeOwned + Send + 'static> ServerProcess<R> {
    /// Starts the server on the first core, and moves this process to the second.
    pub fn start(lifetime: Duration) -> Result<Self> {
        // A child inherits the pinning, which an earlier start has narrowed.
        static CORES: LazyLock<nix::Result<CpuSet>> = LazyLock::new(|| sched_getaffinity(Pid::this()));
        sched_setaffinity(Pid::this(), &(*CORES)?)?;
        let mut command = Command::new(env::current_exe()?);
        let mut child = command.args(env::args_os().skip(1)).arg("--serve").stdout(Stdio::piped()).spawn()?;
        process::confine(c"endure", 1, lifetime)?;

        let mut lines = BufReader::new(child.stdout.take().context("no pipe")?).lines().map_while(Result::ok);
        let [udp, tcp] = serde_json::from_str(&lines.next().context("the server did not start")?)?;
        let (sender, reports) = mpsc::channel();
        thread::spawn(move || {
            lines.map_while(|line| serde_json::from_str(&line).ok()).try_for_each(|line| sender.send(line))
        });
        Ok(Self { child, reports, udp, tcp })
    }

    pub fn door(&self, tcp: bool) -> &Door {
        if tcp { &self.tcp } else { &self.udp }
    }

    pub fn check_alive(&mut self) -> Result<()> {
        let status = self.child.try_wait()?;
        ensure!(status.is_none(), "the server has ended: {status:?}");
        Ok(())
    }

    /// Stops it as an operator would.
    pub fn stop(&mut self) -> Result<()> {
        kill(Pid::from_raw(self.child.id().try_into()?), Signal::SIGTERM)?;
        let status = self.child.wait()?;
        ensure!(status.success(), "the server did not stop cleanly: {status}");
        Ok(())
    }
}

/// Confines the child, and returns its configuration: UDP and TCP on free loopback ports, with default limits.
pub fn configure(lifetime: Duration) -> Result<ServerConfig> {
    process::confine(c"endure server", 0, lifetime)?;
    Ok(Server::builder().listen("udp://127.0.0.1:0").listen("tcp://127.0.0.1:0"))
}

/// The child's first words.
pub fn announce(net: &netcore::ServerNet) {
    let door = |scheme, address| {
        let join_string = format!("{scheme}://{address}#{}", net.public_key());
        Door { address, is_tcp: scheme == "tcp", join_string }
    };
    report(&[door("udp", net.local_addrs()[0]), door("tcp", net.local_addrs()[1])]);
}

pub fn report(report: &impl Serialize) {
    println!("{}", serde_json::to_string(report).expect("reports are plain data"));
}

/// What a process holds.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Usage {
    pub mib: f64,
    pub threads: usize,
    pub descriptors: usize,
    pub cpu: Duration,
}

impl Usage {
    pub fn now() -> Self {
        let count = |folder| fs::read_dir(folder).expect("/proc is mounted").count();
        Self {
            mib: process::resident_kib().expect("/proc is mounted") / 1024.0,
            threads: count("/proc/self/task"),
            descriptors: count("/proc/self/fd"),
            cpu: process::cpu_time().expect("Linux has this clock"),
        }
    }
}
