//! A console chat, as a dedicated server, a client or a listen server.

// These panic if nobody reads.
#![deny(clippy::print_stdout, clippy::print_stderr)]

mod messages;
mod room;
mod window;

use std::error::Error;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Args, Parser};
use netcore::prelude::*;
use netcore_examples::output::exit_code;

use crate::room::Room;
use crate::window::Window;

/// A console chat over netcore.
#[derive(Parser)]
enum Command {
    /// Run a dedicated server until Ctrl-C.
    Server(ServerOptions),
    /// Join a server, say each line of the input, and leave when it ends.
    Client {
        /// The server, as host:port or tcp://host:port, perhaps with #key after it. Given
        /// udp://host:port,tcp://host:port, it falls back to TCP when UDP gets no answer.
        address: String,
        /// What the others call you.
        #[arg(long)]
        name: String,
        /// The server's password.
        #[arg(long)]
        password: Option<String>,
        /// Join a server outside the local network without its key.
        #[arg(long)]
        allow_unverified_server: bool,
    },
    /// Run a server and chat on it, until the input ends.
    Host {
        #[command(flatten)]
        server: ServerOptions,
        /// What the others call you.
        #[arg(long)]
        name: String,
    },
}

#[derive(Args)]
struct ServerOptions {
    /// The address to listen on, as host:port or tcp://host:port, or both with a comma between; port 0
    /// picks a free one.
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7100")]
    listen: String,
    /// A password that clients must know.
    #[arg(long)]
    password: Option<String>,
    /// The most people at once, the host included.
    #[arg(long, value_name = "N", default_value = "64")]
    max_players: NonZeroUsize,
    /// Where to keep the server's key across restarts.
    #[arg(long, value_name = "FILE")]
    key_file: Option<PathBuf>,
    /// Announce the server under this name, on the networks that it listens on.
    #[arg(long, value_name = "NAME")]
    announce: Option<String>,
}

impl ServerOptions {
    fn config(self) -> ServerConfig {
        let mut config =
            Server::builder().listen(self.listen).max_players(self.max_players.get()).tick_rate(0);
        config.password = self.password.unwrap_or_default();
        config.key_file = self.key_file;
        config.limits.message_to_server = messages::MAX_CALL;
        match self.announce {
            Some(name) => config.game_type("chat").announce(name),
            None => config,
        }
    }
}

fn main() -> ExitCode {
    env_logger::Builder::from_env(env_logger::Env::default().default_filter_or("warn")).init();
    exit_code("chat", run(Command::parse()))
}

fn run(command: Command) -> Result<(), Box<dyn Error>> {
    match command {
        Command::Server(options) => Ok(options.config().run(&mut Room)?),
        Command::Client { address, name, password, allow_unverified_server } => {
            let mut config = Client::builder().login(&name).password(password.unwrap_or_default());
            config.allow_unverified_server = allow_unverified_server;
            let mut window = Window::default();
            let mut client = config.connect(address, &mut window)?;
            let net = client.net().clone();
            ctrlc::set_handler(move || net.disconnect())?;
            while client.is_running() {
                client.poll(&mut window, Duration::MAX)?;
            }
            window.dialogue.outcome()
        }
        Command::Host { server, name } => {
            let mut window = Window::default();
            let mut host = server.config().host(Client::builder().login(&name), &mut Room, &mut window)?;
            window.own_server = Some(host.server().clone());
            host.run(&mut Room, &mut window)?;
            window.dialogue.outcome()
        }
    }
}
