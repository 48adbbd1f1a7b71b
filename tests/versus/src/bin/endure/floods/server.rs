//! The flooded server: a 30 Hz game behind a password, which answers requests and counts the rest.

use std::fs;
use std::time::Instant;

use anyhow::Result;
use netcore::Drops;
use netcore::prelude::*;
use serde::{Deserialize, Serialize};

use super::{LIFETIME, PLAYERS, TICK_RATE};
use crate::child;
use crate::os::process;

pub const PASSWORD: &str = "open sesame";

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(reply = u32)]
pub struct Ping(pub u32);

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(unreliable)]
pub struct Snapshot(pub [u64; 8]);

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(reply = ())]
pub struct Nag;

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(unreliable)]
pub struct Nudge;

/// The server's last words.
#[derive(Serialize, Deserialize)]
pub struct Summary {
    /// From when the players had joined to the peak.
    pub growth_mib: f64,
    pub longest_tick_ms: f64,
    /// Its share of a core, over its whole life.
    pub load: f64,
    pub drops: Vec<String>,
}

#[derive(Default)]
struct Arena {
    settled_mib: Option<f64>,
    ticked_at: Option<Instant>,
    longest_tick_ms: f64,
    drops: Drops,
}

pub fn serve() -> Result<()> {
    let (mut arena, start) = (Arena::default(), Instant::now());
    child::configure(LIFETIME)?.password(PASSWORD).tick_rate(TICK_RATE).run(&mut arena)?;
    child::report(&Summary {
        growth_mib: (status_mib("VmHWM:") - arena.settled_mib.unwrap_or_default()).max(0.0),
        longest_tick_ms: arena.longest_tick_ms,
        load: process::cpu_time()?.div_duration_f64(start.elapsed()),
        drops: arena.drops.iter().map(|(reason, _)| format!("{reason:?}")).collect(),
    });
    Ok(())
}

/// The kernel keeps the peak, which samples would miss.
fn status_mib(field: &str) -> f64 {
    let status = fs::read_to_string("/proc/self/status").expect("/proc is mounted");
    let kib =
        status.lines().find_map(|line| line.strip_prefix(field)?.trim_end_matches("kB").trim().parse().ok());
    kib.map(|kib: f64| kib / 1024.0).expect("Linux has this field")
}

#[netcore::rpcs]
impl ServerCallbacks for Arena {
    fn on_server_initialized(&mut self, net: &ServerNet) {
        child::announce(net);
    }

    fn on_player_connected(&mut self, net: &ServerNet, _: PlayerId) {
        if net.player_count() >= PLAYERS {
            self.settled_mib.get_or_insert_with(|| status_mib("VmRSS:"));
        }
    }

    fn on_tick(&mut self, net: &ServerNet, _: std::time::Duration) {
        if let Some(last) = self.ticked_at.replace(Instant::now()) {
            self.longest_tick_ms = self.longest_tick_ms.max(last.elapsed().as_secs_f64() * 1e3);
        }
        net.rpc(Target::All, &Snapshot([u64::MAX; 8])).expect("it fits");
    }

    fn on_server_uninitialized(&mut self, net: &ServerNet) {
        self.drops = net.drops();
    }

    #[rpc]
    fn ping(&mut self, _: &ServerNet, ping: Ping) -> u32 {
        ping.0
    }

    #[rpc]
    fn nag(&mut self, _: &ServerNet, _: Nag) {}

    #[rpc]
    fn nudge(&mut self, _: &ServerNet, _: Nudge) {}
}
