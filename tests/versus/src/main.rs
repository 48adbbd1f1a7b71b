//! Times netcore beside other game-networking libraries and raw UDP. Linux only.

mod cli;
mod harness;
mod os;
mod report;
mod systems;
mod wide;
mod workloads;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use clap::Parser;

use cli::Cli;

fn main() -> Result<()> {
    let cli = Cli::parse();
    if let Some(job) = &cli.job {
        return harness::child::live(&serde_json::from_str(job)?);
    }

    let network = os::namespace::enter()?;
    if os::process::cores()?.len() < 2 {
        eprintln!("warning: the server and the load generator share one core");
    }
    if os::socket::buffers_are_capped()? {
        eprintln!(
            "warning: net.core.rmem_max is under {}, so runs may lose messages",
            os::socket::BUFFER_BYTES
        );
    }
    let plan = cli.plan();
    let sizes = if cli.quick { " at sizes too small to mean anything" } else { "" };
    let caption = format!("Median of {}{sizes}, on {network}.", plan.runs);
    eprintln!("{caption}");

    if let Some(cases) = &cli.wide {
        println!("{}\n{caption}", wide::run(cases, plan.runs, cli.quick)?);
        return Ok(());
    }
    let results = plan.run();
    println!("{}\n{caption}", report::table::render(&results));
    if let Some(path) = &cli.json {
        write(path, &results.to_json()?)?;
    }
    if let Some(path) = &cli.chart {
        write(path, &report::chart::render(&results, &caption))?;
    }
    ensure!(results.failures.is_empty(), "runs given up: {}", results.failures.join(", "));
    Ok(())
}

fn write(path: &Path, text: &str) -> Result<()> {
    fs::write(path, format!("{text}\n")).with_context(|| format!("cannot write {}", path.display()))
}
