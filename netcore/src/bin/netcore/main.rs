//! The `netcore` command: finds games, runs a master, and looks at networks.

// These panic if nobody reads.
#![deny(clippy::print_stdout, clippy::print_stderr)]

mod games;
mod master;
mod ping;
mod proxy;

use std::error::Error;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use netcore::ServerKey;

type Outcome = Result<(), Box<dyn Error>>;

/// Find games, run a master server and test networks.
#[derive(Parser)]
#[command(name = "netcore", version, after_help = "An ADDR is host:port. A server's may end in #key.")]
enum Command {
    /// List the games on the local network.
    ///
    /// It broadcasts a question on every IPv4 interface, and listens for beacons.
    Discover(games::Discover),
    /// Run a master server, with which game servers register.
    ///
    /// It prints its join string, and runs until Ctrl-C or SIGTERM. The operator's token, which lets a
    /// server list any address, comes from --token-file or NETCORE_MASTER_TOKEN.
    Master(master::Options),
    /// List the games that a master server knows.
    List(games::List),
    /// Write a new server key to a file, and print its public half.
    ///
    /// Only its owner can read the file, and one that exists is never overwritten.
    Keygen {
        /// The file to make.
        file: PathBuf,
    },
    /// Measure the round trip to a netcore server, without joining it.
    ///
    /// It fails if no ping is answered.
    Ping(ping::Options),
    /// Put a bad network in front of any UDP game.
    ///
    /// Each setting applies to each direction, so a round trip takes twice the latency.
    Proxy(proxy::Options),
}

fn main() -> ExitCode {
    env_logger::Builder::from_env(env_logger::Env::default().default_filter_or("netcore=info")).init();
    let outcome = match Command::parse() {
        Command::Discover(options) => options.run(),
        Command::Master(options) => options.run(),
        Command::List(options) => options.run(),
        Command::Keygen { file } => keygen(file),
        Command::Ping(options) => options.run(),
        Command::Proxy(options) => options.run(),
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    note(format_args!("netcore: {error}"));
    ExitCode::FAILURE
}

/// Returns whether anyone still reads. A reader such as `head` may have seen enough, which is no failure.
fn print(line: impl Display) -> Result<bool, String> {
    match writeln!(io::stdout(), "{line}") {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        Err(error) => Err(format!("cannot write the output: {error}")),
    }
}

fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// A server is of use even without an output, so it goes on.
fn announce(address: impl Display) {
    if print(format_args!("listening on {address}")) != Ok(true) {
        note(format_args!("cannot write the output; listening on {address}"));
    }
}

fn keygen(file: PathBuf) -> Outcome {
    print(ServerKey::create_new(file)?.public())?;
    Ok(())
}

/// A number from 0 to `most`, which may have a fraction and be followed by its `unit`.
fn amount(text: &str, unit: &str, most: f64) -> Result<f64, String> {
    let text = text.trim();
    let number = text.strip_suffix(unit).unwrap_or(text).trim_end().parse().ok();
    number.filter(|number| (0.0..=most).contains(number)).ok_or(format!("give a number from 0 to {most}"))
}

fn seconds(text: &str) -> Result<Duration, String> {
    amount(text, "s", 86_400.0).map(Duration::from_secs_f64)
}

fn in_millis(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1000.0
}
