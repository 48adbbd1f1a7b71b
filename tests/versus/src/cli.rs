//! The command line.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Parser;
use clap::builder::{PossibleValuesParser, RangedU64ValueParser};

use crate::harness::Plan;
use crate::systems::{SYSTEMS, System};
use crate::workloads::message::HEADER;
use crate::workloads::{Params, WORKLOADS, Workload};

const ATTEMPTS: usize = 3;
const SIZES: &str = "Other sizes";
const PROFILING: &str = "To profile one system:
  perf record -g versus --runs 1 --systems enet tick
  perf report --comms server";

/// Times netcore beside other game-networking libraries and raw UDP.
#[derive(Parser)]
#[command(after_help = PROFILING)]
pub struct Cli {
    /// The workloads to run [default: all]
    #[arg(value_name = "WORKLOAD", value_parser = PossibleValuesParser::new(WORKLOADS.iter().map(|w| w.metric.name)))]
    workloads: Vec<String>,
    /// The systems to run, with commas between [default: all]
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(SYSTEMS.iter().map(|s| s.name)))]
    systems: Vec<String>,
    /// Time netcore alone, through its other interfaces, in these cases [default: all]
    #[arg(long, value_name = "CASE", num_args = 0.., value_parser = PossibleValuesParser::new(crate::wide::names()))]
    #[arg(conflicts_with_all = ["workloads", "systems", "json", "chart"])]
    pub wide: Option<Vec<String>>,
    /// Runs to take the median of [default: 5, or 1 with --quick]
    #[arg(long, value_name = "N")]
    runs: Option<NonZeroUsize>,
    /// Only check, briefly and without retries, that every message arrives intact
    #[arg(long)]
    pub quick: bool,
    /// Write the medians as JSON
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Draw the medians as SVG
    #[arg(long, value_name = "FILE.svg")]
    pub chart: Option<PathBuf>,

    /// Clients (ping and bulk always have one)
    #[arg(long, value_name = "N", help_heading = SIZES)]
    clients: Option<NonZeroUsize>,
    /// Messages per tick, or in all for bulk and idle
    #[arg(long, value_name = "N", help_heading = SIZES)]
    messages: Option<NonZeroUsize>,
    /// Unanswered messages per client in echo, ping and bulk
    #[arg(long, value_name = "N", help_heading = SIZES)]
    in_flight: Option<NonZeroUsize>,
    /// Bytes per message
    #[arg(long, value_name = "N", help_heading = SIZES)]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(HEADER as u64..))]
    size: Option<usize>,
    /// Objects in sync, whose world grows with them
    #[arg(long, value_name = "N", help_heading = SIZES)]
    objects: Option<NonZeroUsize>,
    /// Measured seconds per run (bulk takes as long as it takes)
    #[arg(long, value_name = "N", help_heading = SIZES, value_parser = clap::value_parser!(u16).range(1..))]
    seconds: Option<u16>,

    /// Makes this process a server or a load generator.
    #[arg(long, hide = true)]
    pub job: Option<String>,
}

impl Cli {
    pub fn plan(&self) -> Plan {
        let chosen =
            |names: &[String], name: &str| names.is_empty() || names.iter().any(|given| given == name);
        let workloads = WORKLOADS.iter().filter(|workload| chosen(&self.workloads, workload.metric.name));
        let takes_part =
            |system: &&System| workloads.clone().any(|workload| system.life(&workload.metric).is_some());
        let systems =
            SYSTEMS.iter().filter(|system| chosen(&self.systems, system.name)).filter(takes_part).collect();
        Plan {
            workloads: workloads.map(|workload| (workload, self.params(workload))).collect(),
            systems,
            runs: self.runs.map_or(if self.quick { 1 } else { 5 }, usize::from),
            attempts: if self.quick { 1 } else { ATTEMPTS },
        }
    }

    fn params(&self, workload: &Workload) -> Params {
        let usual = if self.quick { workload.params.quick() } else { workload.params };
        Params {
            clients: self.clients.filter(|_| !workload.has_one_client()).map_or(usual.clients, usize::from),
            messages: self.messages.map_or(usual.messages, usize::from),
            in_flight: self.in_flight.map_or(usual.in_flight, usize::from),
            size: self.size.unwrap_or(usual.size),
            objects: self.objects.map_or(usual.objects, usize::from),
            seconds: self.seconds.map_or(usual.seconds, f64::from),
            warm_up: usual.warm_up,
        }
    }
}
