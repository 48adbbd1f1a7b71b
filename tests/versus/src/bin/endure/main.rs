//! Puts a server of its own through a soak or through floods, on loopback. Linux only.

mod child;
mod floods;
#[path = "../../os/mod.rs"]
#[allow(dead_code, reason = "the benchmark uses the rest")]
mod os;
mod soak;

use std::time::Duration;

use anyhow::Result;
use clap::{Parser, Subcommand};
use comfy_table::{CellAlignment, Table, presets};

/// Puts a netcore server of its own through a soak or through floods, on loopback.
#[derive(Parser)]
struct Cli {
    #[command(subcommand)]
    trial: Trial,
    /// Take a few seconds, and judge only correctness
    #[arg(long, global = true)]
    quick: bool,
    /// Be the child process
    #[arg(long, global = true, hide = true)]
    serve: bool,
}

#[derive(Subcommand)]
enum Trial {
    /// 1,000 clients come and go, some on a bad network
    Soak {
        /// For how long
        #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u64).range(1..=1440))]
        minutes: u64,
    },
    /// 48 players time their requests during each kind of flood
    Floods {
        /// Only the floods whose names contain this
        #[arg(default_value = "", hide_default_value = true)]
        only: String,
        /// At most so many packets a second, for the floods that are made of packets
        #[arg(long, value_parser = clap::value_parser!(u32).range(10_000..))]
        rate: Option<u32>,
    },
}

fn main() -> Result<()> {
    let cli = Cli::parse();
    if !cli.serve {
        eprintln!("On {}.", os::namespace::enter()?);
    }
    match cli.trial {
        Trial::Soak { minutes } => {
            let length = Duration::from_secs(60 * minutes);
            let plan = if cli.quick { soak::Plan::QUICK } else { soak::Plan::full(length) };
            if cli.serve { soak::serve(&plan) } else { soak::run(&plan) }
        }
        Trial::Floods { .. } if cli.serve => floods::serve(),
        Trial::Floods { only, rate } => floods::run(&only, rate, cli.quick),
    }
}

/// A Markdown table with labels in its first column.
fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Table {
    let mut table = Table::new();
    table.load_style(presets::ASCII_MARKDOWN);
    table.set_header(header).add_rows(rows);
    table.column_iter_mut().skip(1).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    table
}
