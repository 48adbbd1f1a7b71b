//! A native client of the message server.

// These panic if nobody reads.
#![deny(clippy::print_stdout, clippy::print_stderr)]

mod console;
mod load;

use std::error::Error;
use std::process::ExitCode;

use clap::Parser;
use netcore_examples::output::exit_code;

/// A native client of message-server.
#[derive(Parser)]
enum Command {
    /// Show your messages, send each `NAME: text` line of the input, and leave when it ends.
    Talk(console::Options),
    /// Measure stored messages per second. It makes an account for each client, so use a spare database.
    Load(load::Options),
}

type Outcome = Result<(), Box<dyn Error>>;

fn main() -> ExitCode {
    env_logger::Builder::from_env(env_logger::Env::default().default_filter_or("warn")).init();
    let outcome = match Command::parse() {
        Command::Talk(options) => console::run(options),
        Command::Load(options) => load::run(options),
    };
    exit_code("message-client", outcome)
}
