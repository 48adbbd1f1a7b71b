//! The command line.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, value_parser};
use netcore::Conditions;
use netcore::prelude::*;
use netcore_examples::classic;

use crate::GAME_TYPE;
use crate::game::TICK_RATE;

/// A top-down shooter over netcore. To try it: arena host --bots 5
#[derive(Parser)]
#[command(name = "arena")]
pub enum Command {
    /// Run a dedicated server until Ctrl-C.
    Server(ServerOptions),
    /// Join a server and play.
    Play {
        /// The server, as host:port or tcp://host:port, perhaps with #key after it. Without one, pick
        /// from the games on the LAN.
        address: Option<String>,
        #[command(flatten)]
        player: PlayerOptions,
    },
    /// Run a server and play on it.
    Host {
        #[command(flatten)]
        server: ServerOptions,
        #[command(flatten)]
        player: PlayerOptions,
        /// How many bots join too.
        #[arg(long, value_name = "N", default_value = "0", value_parser = value_parser!(u16).range(..=1000))]
        bots: u16,
    },
    /// Have bots play on a server for a while, and print what they did.
    Bots {
        /// The server, as for play.
        address: String,
        /// How many.
        #[arg(long, value_name = "N", default_value = "5", value_parser = value_parser!(u16).range(1..=1000))]
        count: u16,
        /// How long they play once all have joined.
        #[arg(long, value_name = "S", default_value = "60", value_parser = seconds)]
        seconds: Duration,
        #[command(flatten)]
        network: NetworkOptions,
    },
}

#[derive(Args)]
pub struct ServerOptions {
    /// The address to listen on, as host:port or tcp://host:port, or both with a comma between; port 0
    /// picks a free one.
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7100")]
    listen: String,
    /// Also serve the classic datagrams here, in plaintext. Existing clients send to port 1300.
    #[arg(long, value_name = "ADDR")]
    classic: Option<String>,
    /// The most players at once, the host and bots included.
    #[arg(long, value_name = "N", default_value = "256")]
    max_players: NonZeroUsize,
    /// Where to keep the server's key across restarts.
    #[arg(long, value_name = "FILE")]
    key_file: Option<PathBuf>,
    /// Announce the server under this name, on the networks that it listens on.
    #[arg(long, value_name = "NAME")]
    announce: Option<String>,
}

impl ServerOptions {
    pub fn config(self) -> ServerConfig {
        let mut config =
            Server::builder().listen(self.listen).max_players(self.max_players.get()).tick_rate(TICK_RATE);
        config.key_file = self.key_file;
        if let Some(address) = self.classic {
            config = config.listen_dialect(classic::dialect(), address);
        }
        match self.announce {
            Some(name) => config.game_type(GAME_TYPE).announce(name),
            None => config,
        }
    }
}

#[derive(Args)]
pub struct PlayerOptions {
    /// What the others call you, in up to 16 characters. Without it you get a number.
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    network: NetworkOptions,
}

impl PlayerOptions {
    pub fn config(&self) -> ClientConfig {
        self.network.config().login(self.name.as_deref().unwrap_or_default())
    }
}

#[derive(Args)]
pub struct NetworkOptions {
    /// Add this many milliseconds to the round trip.
    #[arg(long, value_name = "MS", default_value = "0", value_parser = value_parser!(u64).range(..=5000))]
    lag: u64,
    /// Lose this share of the packets, in each direction.
    #[arg(long, value_name = "PERCENT", default_value = "0", value_parser = percent)]
    loss: f64,
}

impl NetworkOptions {
    pub fn config(&self) -> ClientConfig {
        let bad = Conditions::new().latency(Duration::from_millis(self.lag) / 2).loss(self.loss);
        if bad == Conditions::new() { Client::builder() } else { Client::builder().conditions(bad) }
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or("give a number of seconds, such as 10 or 0.5")
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim().trim_end_matches('%').parse().ok().filter(|n| (0.0..=100.0).contains(n));
    percent.map(|percent: f64| percent / 100.0).ok_or("give a number from 0 to 100")
}
