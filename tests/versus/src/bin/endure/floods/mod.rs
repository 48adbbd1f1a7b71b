//! Each flood meets a fresh server, whose ordinary players time their requests meanwhile.

mod flooder;
mod hose;
mod players;
mod server;

use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};

use self::flooder::{Flood, Flooder};
use self::players::{Outcome, Players};
use self::server::Summary;
pub use self::server::serve;
use crate::child::ServerProcess;

const PLAYERS: usize = 48;
const TICK_RATE: u32 = 30;
const TICK: Duration = Duration::from_nanos(1_000_000_000 / TICK_RATE as u64);
const LENGTH: Duration = Duration::from_secs(3);
const QUICK_LENGTH: Duration = Duration::from_millis(100);
/// A flood goes on past its length until it is seen to work, but for no longer than this.
const PATIENCE: Duration = Duration::from_secs(20);
/// When the kernel ends a round's processes, whatever they are doing.
const LIFETIME: Duration = Duration::from_secs(90);

/// For the server's buffers and what its ordinary players need, in MiB.
const SLACK: f64 = 4.0;
/// The caps of docs/limits.md, in MiB.
const APPLICANTS: f64 = 8192.0 * 0.25;
const PLAYER: f64 = 71.0;

/// Each with its name, its cap, and the drop by which the server shows that it has met it.
const FLOODS: [(Flood, &str, f64, Option<&str>); 7] = [
    (Flood::Junk, "junk", 0.0, Some("Malformed")),
    (Flood::SealedJunk, "sealed junk", 0.0, Some("UnknownConnection")),
    (Flood::Replays, "replays", 0.0, Some("Replayed")),
    (Flood::Hellos, "hellos", 0.0, None),
    (Flood::Handshakes, "handshakes", APPLICANTS, None),
    (Flood::Passwords, "wrong passwords", APPLICANTS, None),
    (Flood::Calls, "calls", PLAYER, None),
];

struct Round {
    name: String,
    /// With whether it uses TCP.
    flood: Option<(Flood, bool)>,
    cap_mib: f64,
    drop: Option<&'static str>,
}

struct Figures {
    rate: f64,
    overflowed: u64,
    players: Outcome,
    server: Summary,
}

pub fn run(only: &str, limit: Option<u32>, quick: bool) -> Result<()> {
    let quiet = Round { name: "none".into(), flood: None, cap_mib: SLACK, drop: None };
    let floods = FLOODS.into_iter().flat_map(|(flood, name, cap, drop)| {
        [("UDP", false), ("TCP", true)].map(|(scheme, tcp)| Round {
            name: format!("{name}, {scheme}"),
            flood: Some((flood, tcp)),
            cap_mib: cap + SLACK,
            drop,
        })
    });
    let (mut rows, mut failed) = (Vec::new(), Vec::new());
    for round in [quiet].into_iter().chain(floods).filter(|round| round.name.contains(only)) {
        let Figures { rate, overflowed, players, server } =
            measure(&round, limit, if quick { QUICK_LENGTH } else { LENGTH }).context(round.name.clone())?;
        let times = &players.round_trips;
        let percentile = |nth: usize| times.get((times.len() * nth).div_ceil(100).max(1) - 1);
        let millis =
            |nth| percentile(nth).map_or("-".into(), |time| format!("{:.1}", time.as_secs_f64() * 1e3));
        let checks = [
            (players.disconnects == 0, "disconnects"),
            (players.unanswered == 0, "unanswered"),
            (server.growth_mib <= round.cap_mib, "memory"),
            (quick || percentile(99).is_some_and(|&time| time <= TICK), "p99"),
        ];
        let faults: Vec<_> = checks.iter().filter(|check| !check.0).map(|check| check.1).collect();
        rows.push([
            round.name.clone(),
            format!("{rate:.0}"),
            format!("{:.0}%", 100.0 * server.load),
            overflowed.to_string(),
            millis(50),
            millis(99),
            millis(100),
            format!("{:.0}", server.longest_tick_ms),
            players.disconnects.to_string(),
            format!("{:.1}", server.growth_mib),
            round.cap_mib.to_string(),
            if faults.is_empty() { "yes".into() } else { format!("NO: {}", faults.join(", ")) },
        ]);
        failed.extend((!faults.is_empty()).then_some(round.name));
    }
    ensure!(!rows.is_empty(), "no flood's name contains {only:?}");
    let header = [
        "flood",
        "a second",
        "server's core",
        "overflowed",
        "p50 ms",
        "p99 ms",
        "max ms",
        "longest tick ms",
        "disconnects",
        "growth MiB",
        "cap MiB",
        "holds",
    ];
    println!("{}", crate::table(header, rows));
    ensure!(failed.is_empty(), "it does not hold for: {}", failed.join("; "));
    Ok(())
}

fn measure(round: &Round, limit: Option<u32>, length: Duration) -> Result<Figures> {
    let mut server = ServerProcess::<Summary>::start(LIFETIME)?;
    let mut players = Players::join(&server)?;
    let (start, overheard) = (Instant::now(), players.overheard.clone());
    let flood = round.flood.map(|(flood, tcp)| (flood, server.door(tcp).clone()));
    let flooder = thread::spawn(move || {
        let Some((flood, door)) = flood else { return Ok(0.0) };
        let goes_on = |proofs| start.elapsed() < if proofs == 0 { PATIENCE } else { length };
        let sent = Flooder { door: &door, overheard: &overheard, limit, goes_on: &goes_on }.run(flood)?;
        ensure!(start.elapsed() < PATIENCE, "the server never answered the flood");
        Ok(sent as f64 / start.elapsed().as_secs_f64())
    });
    players.play(|| start.elapsed() < length || !flooder.is_finished())?;
    let rate = flooder.join().expect("the flooder does not panic")?;
    let players = players.finish()?;
    let overflowed = overflowed(server.udp.address.port())?;
    server.stop()?;
    let server = server.reports.recv().context("the server has not reported")?;
    let has_dropped = |reason| server.drops.iter().any(|drop| drop == reason);
    ensure!(round.drop.is_none_or(has_dropped), "the flood did not reach the server");
    Ok(Figures { rate, overflowed, players, server })
}

/// How many datagrams the system has dropped because the socket at `port` was full.
fn overflowed(port: u16) -> Result<u64> {
    // A read may skip a line if another socket closes meanwhile, so it takes several.
    let sockets: String = (0..4).map(|_| fs::read_to_string("/proc/net/udp")).collect::<Result<_, _>>()?;
    let suffix = format!(":{port:04X}");
    let is_it = |line: &&str| line.split_whitespace().nth(1).is_some_and(|local| local.ends_with(&suffix));
    let drops = sockets.lines().find(is_it).and_then(|line| line.split_whitespace().last());
    Ok(drops.context("the server's socket is gone")?.parse()?)
}
