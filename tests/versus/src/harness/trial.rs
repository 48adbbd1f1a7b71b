//! One run of one workload on one system, as the parent sees it.

use std::env;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, bail};

use super::child::Job;
use super::control::Report;
use super::relay::Relay;
use crate::systems::System;
use crate::workloads::{Metric, Params, Workload};

/// Time for both children to hear of the start and prepare.
const LEAD: Duration = Duration::from_millis(20);

/// Returns the figures of a run in which every message arrived intact. `seed` decides the relay's losses.
pub fn run(
    system: &System,
    workload: &'static Workload,
    params: Params,
    seed: u64,
) -> Result<Vec<(&'static Metric, f64)>> {
    let job = |invitation| Job {
        system: system.name.into(),
        workload: workload.metric.name.into(),
        params,
        invitation,
    };
    let (sender, reports) = mpsc::sync_channel(0);

    let mut server = Process::spawn("server", &job(None), sender.clone())?;
    let Report::Listening(mut invitation) = next(&reports)? else { bail!("the server does not listen") };
    let mut relay = None;
    if let Some(meter) = workload.metered(&params) {
        let started = Relay::start(invitation.address, workload.is_lossy(), seed)?;
        invitation.address = started.address;
        relay = Some((started, meter));
    }
    let mut load = Process::spawn("load generator", &job(Some(invitation)), sender)?;

    let mut order_both = |order: &dyn Fn() -> String| -> Result<()> {
        next(&reports).and_then(|_| next(&reports))?;
        let order = order();
        server.order(&order).and_then(|()| load.order(&order))
    };
    order_both(&|| "halt".into())?;
    order_both(&|| serde_json::json!(SystemTime::now() + LEAD).to_string())?;
    let start = Instant::now() + LEAD;

    let Report::Done(of_load) = next(&reports)? else { bail!("the load generator is out of step") };
    // A server that falls behind still owes every tick's bytes, so `sync` is counted to its end.
    let counted = if workload.metric.objects { start..Instant::now() } else { params.window(start) };
    server.order("finish")?;
    let Report::Done(of_server) = next(&reports)? else { bail!("the server is out of step") };
    let mut figures = vec![(&workload.metric, of_load.or(of_server).unwrap_or(f64::NAN))];
    if let Some((relay, (metric, units))) = relay {
        figures.retain(|(other, _)| other.name != metric.name);
        figures.push((metric, relay.finish(counted)? as f64 / units));
    }
    Ok(figures)
}

/// The next report of either child, or an error as soon as one of them ends.
fn next(reports: &Receiver<Result<Report>>) -> Result<Report> {
    reports.recv()?
}

/// A child, which is killed when this is dropped.
struct Process(Child);

impl Process {
    fn spawn(name: &'static str, job: &Job, reports: SyncSender<Result<Report>>) -> Result<Self> {
        let mut child = Command::new(env::current_exe()?)
            .args(["--job", &serde_json::to_string(job)?])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let mut lines = BufReader::new(child.stdout.take().context("no pipe")?).lines().map_while(Result::ok);
        thread::spawn(move || {
            loop {
                let line = lines.next().with_context(|| format!("the {name} failed or ran out of time"));
                if reports.send(line.and_then(|line| Ok(serde_json::from_str(&line)?))).is_err() {
                    break;
                }
            }
        });
        Ok(Self(child))
    }

    fn order(&mut self, order: &str) -> Result<()> {
        Ok(self.0.stdin.as_mut().context("no pipe")?.write_all(format!("{order}\n").as_bytes())?)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
