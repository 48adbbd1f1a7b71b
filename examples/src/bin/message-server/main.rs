//! A message server for native, fixed-pack and command-stream clients at once.
//!
//! The loop in `lobby` only hands work on. Passwords go to the threads of `accounts`, and whatever
//! touches the disk to the thread of `post`. Both answer through a clone of the net.

// These panic if nobody reads.
#![deny(clippy::print_stdout, clippy::print_stderr)]

mod accounts;
mod http;
mod lobby;
mod name;
mod password;
mod post;
#[cfg(test)]
mod tests;

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use netcore::dialect::Dialect;
use netcore::prelude::*;
use netcore_examples::output::{announce, exit_code, note};
use netcore_examples::{commands, packs};

use crate::http::BackEnd;
use crate::lobby::Lobby;
use crate::post::Database;

const MAX_PLAYERS: usize = 20_000;
/// Far more than a text that fits a pack, so that a longer one is refused and its sender stays.
const MAX_CALL: usize = 64 << 10;

/// Stores direct messages until their recipients acknowledge them. Port 0 picks a free port.
#[derive(Parser)]
struct Options {
    /// The SQLite file for accounts, rooms and waiting messages. It is made if it is missing.
    #[arg(long, value_name = "FILE")]
    db: PathBuf,
    /// Serve native clients; may be repeated. Without any address for clients, 127.0.0.1:7100.
    #[arg(long, value_name = "ADDR")]
    listen: Vec<String>,
    /// Serve fixed-pack clients, in plaintext.
    #[arg(long, value_name = "ADDR")]
    packs: Option<String>,
    /// Serve command-stream clients, in plaintext.
    #[arg(long, value_name = "ADDR")]
    commands: Option<String>,
    /// Serve a web back end that has the token in the variable PUSH_TOKEN.
    #[arg(long, value_name = "ADDR")]
    http: Option<String>,
    /// Where to keep the key that native clients pin, across restarts.
    #[arg(long, value_name = "FILE")]
    key_file: Option<PathBuf>,
}

fn main() -> ExitCode {
    env_logger::Builder::from_env(env_logger::Env::default().default_filter_or("warn")).init();
    exit_code("message-server", run(Options::parse()))
}

fn config() -> ServerConfig {
    let mut config = Server::builder().max_players(MAX_PLAYERS).tick_rate(0);
    config.limits.message_to_server = MAX_CALL;
    config
}

fn run(options: Options) -> Result<(), Box<dyn Error>> {
    // Each TCP client takes a file, and the usual soft limit is 1,024.
    if let Err(error) = rlimit::increase_nofile_limit(2 * MAX_PLAYERS as u64) {
        log::warn!("cannot raise the limit on open files: {error}");
    }
    let back_end = options.http.as_deref().map(BackEnd::bind).transpose()?;
    let database_error = |error| format!("cannot use the database {}: {error}", options.db.display());
    let database = Database::open(&options.db).map_err(database_error)?;

    let mut config = config();
    (config.listen, config.key_file) = (options.listen, options.key_file);
    let dialects = [
        (
            options.packs,
            "packs",
            Dialect::fixed_packs::<packs::Login>().greeting(&packs::Connected::default()),
        ),
        (options.commands, "commands", Dialect::command_stream::<commands::LoginReq>()),
    ];
    let mut labels = Vec::new();
    for (address, label, dialect) in dialects {
        if let Some(address) = address {
            // Each address between commas gets a socket.
            labels.extend(address.split(',').map(|_| label));
            config = config.listen_dialect(dialect, address);
        }
    }

    let (post, clerk) = post::open(database);
    let mut working = None;
    let mut lobby = Lobby::new(post.clone(), |net| {
        working = Some(clerk.start(net.clone()));
        for address in net.local_addrs() {
            announce(format_args!("{address} (native)"));
        }
        for (address, label) in net.dialect_addrs().iter().zip(labels) {
            announce(format_args!("{address} ({label})"));
        }
        if let Some(back_end) = back_end {
            announce(format_args!("{} (http)", back_end.address));
            back_end.start(post.clone());
        }
        if !net.local_addrs().is_empty() {
            note(format_args!("native clients can pin the key {}", net.public_key()));
        }
    });
    let served = config.run(&mut lobby);
    drop(lobby);
    post.close();
    if let Some(clerk) = working {
        clerk
            .join()
            .map_err(|_| "the database's thread panicked")?
            .map_err(|error| database_error(error.into()))?;
    }
    Ok(served?)
}
