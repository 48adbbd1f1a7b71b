//! `discover` and `list`.

use std::num::NonZeroU16;
use std::time::{Duration, Instant};

use clap::Args;
use netcore::discovery::{Filter, GameEntry};
use netcore::lan::Finder;
use netcore::master::Browser;
use netcore::{Client, printable};
use serde_json::json;

use crate::{Outcome, in_millis, note, print, seconds};

#[derive(Args)]
pub struct Discover {
    /// The beacon's port. A beacon that names no game port gets 7100.
    #[arg(long, value_name = "P", default_value = "8014")]
    port: NonZeroU16,
    /// How long to look. Hosts that do not answer questions send a beacon every 2 seconds.
    #[arg(long, value_name = "S", default_value = "2.5", value_parser = seconds)]
    seconds: Duration,
    #[command(flatten)]
    view: View,
}

#[derive(Args)]
pub struct List {
    /// The master, as host:port#key. On the local network the key may be left out.
    #[arg(value_name = "ADDR")]
    master: String,
    /// Ask a master outside the local network without its key.
    #[arg(long)]
    allow_unverified_server: bool,
    /// Measure the round trip to each game.
    #[arg(long)]
    ping: bool,
    #[command(flatten)]
    view: View,
}

#[derive(Args)]
struct View {
    /// Print one JSON object a line, in place of a table.
    #[arg(long)]
    json: bool,
    /// Only games with this in their name, in either case.
    #[arg(long, value_name = "TEXT", help_heading = "Filter")]
    name: Option<String>,
    /// Only games of this type.
    #[arg(long, value_name = "TYPE", help_heading = "Filter")]
    game_type: Option<String>,
    /// Only games that let this version in.
    #[arg(long, value_name = "N", help_heading = "Filter")]
    game_version: Option<u32>,
    /// Only games with this in their own data. It may be repeated.
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair, help_heading = "Filter")]
    data: Vec<(String, String)>,
    /// Leave out full games.
    #[arg(long, help_heading = "Filter")]
    not_full: bool,
    /// Leave out empty games.
    #[arg(long, help_heading = "Filter")]
    not_empty: bool,
    /// Leave out games with a password.
    #[arg(long, help_heading = "Filter")]
    no_password: bool,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("write it as map=harbour")
}

impl Discover {
    pub fn run(self) -> Outcome {
        let mut finder = Finder::builder().beacon_port(self.port.get()).filter(self.view.filter()).start()?;
        let end = Instant::now() + self.seconds;
        while let Some(left) = end.checked_duration_since(Instant::now()) {
            finder.poll(&mut (), left);
        }
        self.view.show(&finder.games())
    }
}

impl List {
    pub fn run(self) -> Outcome {
        let mut config = Client::builder();
        config.allow_unverified_server = self.allow_unverified_server;
        let mut games = Browser::new(self.view.filter()).fetch(config, &self.master)?;
        if self.ping {
            netcore::diagnostics::measure_pings(&mut games, Duration::from_secs(1))?;
        }
        self.view.show(&games)
    }
}

impl View {
    fn filter(&self) -> Filter {
        let mut filter = Filter::new().name_contains(self.name.as_deref().unwrap_or_default());
        filter = self.game_type.iter().fold(filter, Filter::game_type);
        filter = self.game_version.into_iter().fold(filter, Filter::game_version);
        filter = self.data.iter().fold(filter, |filter, (key, value)| filter.data(key, value));
        filter = if self.not_full { filter.not_full() } else { filter };
        filter = if self.not_empty { filter.not_empty() } else { filter };
        if self.no_password { filter.no_password() } else { filter }
    }

    fn show(&self, games: &[GameEntry]) -> Outcome {
        if games.is_empty() && !self.json {
            note("no games found");
            return Ok(());
        }
        let lines = if self.json { games.iter().map(json_line).collect() } else { table(games) };
        Ok(lines.iter().try_for_each(|line| print(line).map(drop))?)
    }
}

fn json_line(game: &GameEntry) -> String {
    let object = json!({
        "name": game.name,
        "address": game.address,
        "join": game.join_string(),
        "key": game.key.map(|key| key.to_string()),
        "game_type": game.game_type,
        "game_versions": game.game_versions.clone().map(|versions| versions.into_inner()),
        "players": game.players,
        "max_players": game.max_players,
        "password": game.has_password,
        "ping_ms": game.ping.map(in_millis),
        "data": game.data,
    });
    // JSON leaves some characters that steer a terminal as they are, and allows an escape for any.
    let escape = |c: char| match c.to_string() {
        plain if printable(&plain).to_string() == plain => plain,
        _ => format!("\\u{:04x}", u32::from(c)),
    };
    object.to_string().chars().map(escape).collect()
}

/// The name comes last, where its width in any script moves no other column.
fn table(games: &[GameEntry]) -> Vec<String> {
    let heading = ["ADDRESS", "PLAYERS", "PING", "PASSWORD", "VERSION", "TYPE", "NAME"].map(String::from);
    let rows: Vec<_> = [heading].into_iter().chain(games.iter().map(row)).collect();
    let widths: [usize; 6] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).fold(0, usize::max));
    let line = |[cells @ .., name]: &[String; 7]| {
        cells.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect::<String>() + name
    };
    rows.iter().map(line).collect()
}

fn row(game: &GameEntry) -> [String; 7] {
    let versions =
        |(oldest, newest)| if oldest == newest { format!("{newest}") } else { format!("{oldest}-{newest}") };
    let cells = [
        Some(game.address.to_string()),
        game.players.zip(game.max_players).map(|(players, limit)| format!("{players}/{limit}")),
        game.ping.map(|ping| format!("{:.1} ms", in_millis(ping))),
        Some(if game.has_password { "yes" } else { "no" }.into()),
        game.game_versions.clone().map(|range| versions(range.into_inner())),
        Some(game.game_type.clone()),
        Some(game.name.clone()),
    ];
    cells.map(|cell| cell.filter(|cell| !cell.is_empty()).unwrap_or_else(|| "-".into()))
}
