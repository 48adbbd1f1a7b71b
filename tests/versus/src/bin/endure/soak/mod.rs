//! Clients come and go for a long time. Every reliable call is accounted for, and the server must not grow.

mod audit;
mod calls;
mod server;
mod visitor;

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use self::audit::Audit;
pub use self::server::serve;
use self::server::{Report, Sample};
use self::visitor::Visitor;
use crate::child::{ServerProcess, Usage};

/// Each client is polled this often.
const FRAME: Duration = Duration::from_millis(50);
const ARRIVALS_PER_FRAME: usize = 20;
/// How long the server may take to let go of everything after the last client has ended.
const LETTING_GO: Duration = Duration::from_secs(70);
/// Memory is flat if the median of the last quarter is at most this much above that of the second.
const GROWTH: f64 = 0.05;
/// A shorter run is still warming up.
const LONG_ENOUGH: Duration = Duration::from_secs(600);

pub struct Plan {
    clients: usize,
    length: Duration,
    longest_stay: Duration,
    /// The mean time between one side's rounds of calls.
    pause: Duration,
    /// Of a bad link, each way.
    latency: Duration,
}

impl Plan {
    pub const QUICK: Self = Self {
        clients: 90,
        length: Duration::from_secs(2),
        longest_stay: Duration::from_secs(1),
        pause: Duration::from_millis(100),
        latency: Duration::from_millis(10),
    };

    pub fn full(length: Duration) -> Self {
        let seconds = Duration::from_secs;
        Self { clients: 1000, length, longest_stay: seconds(90), pause: seconds(2), latency: seconds(1) }
    }

    /// When the kernel ends both processes, whatever they are doing.
    fn lifetime(&self) -> Duration {
        self.length + self.longest_stay + 3 * LETTING_GO
    }
}

pub fn run(plan: &Plan) -> Result<()> {
    let mut server = ServerProcess::start(plan.lifetime())?;
    let mut audit = Audit::default();
    let before = next_sample(&server, &mut audit)?;
    let (start, mut arrivals, mut visitors, mut samples) = (Instant::now(), 0, Vec::new(), Vec::new());
    while start.elapsed() < plan.length || !visitors.is_empty() {
        let now = Instant::now();
        let is_open = now - start < plan.length;
        for _ in 0..if is_open { ARRIVALS_PER_FRAME.min(plan.clients - visitors.len()) } else { 0 } {
            visitors.push(Visitor::arrive(arrivals, plan, &server)?);
            arrivals += 1;
        }
        for index in (0..visitors.len()).rev() {
            if !visitors[index].turn(now, plan)? {
                let visitor = visitors.swap_remove(index);
                audit.file_client(visitor.serial, visitor.kind, visitor.into_account());
            }
        }
        for report in server.reports.try_iter() {
            match report {
                Report::Gone(serial, account) => audit.file_player(serial, *account),
                Report::Sample(sample) if is_open => {
                    samples.push(sample);
                    if samples.len() % 60 == 0 {
                        let (seconds, players, mib) =
                            ((now - start).as_secs(), sample.players, sample.usage.mib);
                        eprintln!("{seconds} s: {arrivals} arrivals, {players} players, {mib:.2} MiB");
                    }
                }
                Report::Sample(_) => {}
            }
        }
        server.check_alive()?;
        thread::sleep(FRAME.saturating_sub(now.elapsed()));
    }

    let held =
        |sample: &Sample| (sample.players, sample.objects, sample.usage.threads, sample.usage.descriptors);
    let (deadline, mut after) = (Instant::now() + LETTING_GO, next_sample(&server, &mut audit)?);
    while held(&after) != held(&before) && Instant::now() < deadline {
        after = next_sample(&server, &mut audit)?;
    }
    server.stop()?;
    audit.close();

    let quarters: Vec<_> = samples.chunks(samples.len().div_ceil(4).max(1)).collect();
    println!("{}\n\n{}\n", audit.table(), usage_table(before, &quarters, after));
    let share = |usage: Usage| 100.0 * usage.cpu.div_duration_f64(start.elapsed());
    println!(
        "Of a core, the server took {:.0}% and the clients {:.0}%.",
        share(after.usage),
        share(Usage::now())
    );
    ensure!(audit.faulty() == 0, "{} connections had faults", audit.faulty());
    ensure!(held(&after) == held(&before), "the server kept players, objects, threads or descriptors");
    if plan.length >= LONG_ENOUGH {
        let growth = median_mib(quarters[3]) / median_mib(quarters[1]) - 1.0;
        println!("From the second quarter to the last, memory changed by {:+.1}%.", 100.0 * growth);
        ensure!(growth <= GROWTH, "memory is not flat");
    }
    Ok(())
}

fn next_sample(server: &ServerProcess<Report>, audit: &mut Audit) -> Result<Sample> {
    loop {
        match server.reports.recv().context("the server has ended")? {
            Report::Gone(serial, account) => audit.file_player(serial, *account),
            Report::Sample(sample) => return Ok(sample),
        }
    }
}

fn median(samples: &[Sample], figure: fn(&Sample) -> f64) -> f64 {
    let mut figures: Vec<_> = samples.iter().map(figure).collect();
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

fn median_mib(samples: &[Sample]) -> f64 {
    median(samples, |sample| sample.usage.mib)
}

fn usage_table(before: Sample, quarters: &[&[Sample]], after: Sample) -> comfy_table::Table {
    let row = |label: String, samples: &[Sample]| {
        let most = |figure: fn(&Usage) -> f64| samples.iter().map(|it| figure(&it.usage)).fold(0.0, f64::max);
        [
            label,
            median(samples, |sample| sample.players as f64).to_string(),
            format!("{:.2}", median_mib(samples)),
            format!("{:.2}", most(|usage| usage.mib)),
            most(|usage| usage.threads as f64).to_string(),
            most(|usage| usage.descriptors as f64).to_string(),
        ]
    };
    let quarters = quarters.iter().zip(1..).map(|(samples, nth)| row(format!("quarter {nth}"), samples));
    let rows =
        [row("before".into(), &[before])].into_iter().chain(quarters).chain([row("after".into(), &[after])]);
    crate::table(
        ["server", "median players", "median MiB", "most MiB", "most threads", "most descriptors"],
        rows,
    )
}
