//! A top-down shooter for the terminal, with an authoritative server.

// These panic if nobody reads.
#![deny(clippy::print_stdout, clippy::print_stderr)]

mod client;
mod game;
mod options;
mod server;
mod terminal;
#[cfg(test)]
mod tests;

use std::error::Error;
use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use clap::Parser;
use netcore::prelude::*;
use netcore_examples::output::{exit_code, print};

use crate::client::squad::Squad;
use crate::client::view::View;
use crate::game::Level;
use crate::options::{Command, PlayerOptions, ServerOptions};
use crate::server::Referee;
use crate::terminal::Screen;

const GAME_TYPE: &str = "arena";

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

fn main() -> ExitCode {
    let command = Command::parse();
    // A log line would land in the middle of the picture.
    if !(matches!(command, Command::Play { .. } | Command::Host { .. }) && io::stderr().is_terminal()) {
        env_logger::Builder::from_env(env_logger::Env::default().default_filter_or("warn")).init();
    }
    let outcome = match command {
        Command::Server(options) => serve(options),
        Command::Play { address, player } => play(address, &player),
        Command::Host { server, player, bots } => host(server, &player, bots),
        Command::Bots { address, count, seconds, network } => {
            bots(&network.config(), &address, count, seconds)
        }
    };
    exit_code("arena", outcome)
}

fn serve(options: ServerOptions) -> Outcome {
    let config = options.config();
    #[cfg(feature = "agones")]
    let config = config.agones();
    Ok(config.run(&mut Referee::new(Level::standard(), fastrand::u64(..)))?)
}

fn play(address: Option<String>, player: &PlayerOptions) -> Outcome {
    Screen::check()?;
    let (mut screen, mut view) = (Screen::open()?, View::default());
    let (mut client, title) = match address {
        Some(address) => (player.config().connect(&address, &mut view)?, without_key(&address).into()),
        None => match screen.pick()? {
            Some(game) => (player.config().join(&game, &mut view)?, game.name),
            None => return Ok(()),
        },
    };
    let net = client.net().clone();
    screen.play(&net, &title, &mut view, |view, timeout| client.poll(view, timeout))?;
    Ok(client.stop(&mut view)?)
}

fn host(server: ServerOptions, player: &PlayerOptions, bots: u16) -> Outcome {
    Screen::check()?;
    let (mut referee, mut view) = (Referee::new(Level::standard(), fastrand::u64(..)), View::default());
    let mut host = server.config().host(player.config(), &mut referee, &mut view)?;
    let (net, title) = (host.client().clone(), host.server().join_address());
    let mut squad = Squad::connect(&Client::builder(), &host.server().join_string(), bots)?;
    Screen::open()?.play(&net, &title, &mut view, |view, timeout| {
        squad.poll()?;
        host.poll(&mut referee, view, timeout)
    })?;
    drop(squad);
    Ok(host.stop(&mut referee, &mut view)?)
}

fn bots(config: &ClientConfig, address: &str, count: u16, duration: Duration) -> Outcome {
    let mut squad = Squad::connect(config, address, count)?;
    let outcome = squad.play(duration, &Quit::on_signal()?);
    let printed = print(&squad);
    squad.stop()?;
    outcome?;
    Ok(printed?)
}

fn without_key(join_string: &str) -> &str {
    join_string.split('#').next().unwrap_or_default()
}

/// Notes Ctrl-C, SIGTERM and SIGHUP, so that the program can leave in good order.
struct Quit(Arc<AtomicBool>);

impl Quit {
    fn on_signal() -> Outcome<Self> {
        let asked = Arc::<AtomicBool>::default();
        let quit = Self(asked.clone());
        ctrlc::set_handler(move || asked.store(true, Relaxed))?;
        Ok(quit)
    }

    fn is_asked(&self) -> bool {
        self.0.load(Relaxed)
    }
}
