//! The live list of games on the LAN.

use netcore::discovery::{Filter, GameEntry};
use netcore::lan::Finder;
use ratatui::crossterm::event::{Event, KeyCode};
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::prelude::*;
use ratatui::widgets::{Row, Table, TableState};

use super::panels::panel;
use super::{FRAME, Screen};
use crate::{GAME_TYPE, Outcome};

impl Screen {
    /// The game that the player picks, or `None` if the player quits.
    pub fn pick(&mut self) -> Outcome<Option<GameEntry>> {
        let mut finder = Finder::builder().filter(Filter::new().game_type(GAME_TYPE)).start()?;
        let mut chosen = None;
        while let Some(events) = self.events()? {
            // The cursor stays on its game as others come and go.
            let games = finder.games();
            let mut row = games.iter().position(|game| Some(game.address) == chosen).unwrap_or(0);
            for key in events.iter().filter_map(Event::as_key_press_event) {
                match key.code {
                    KeyCode::Up => row = row.saturating_sub(1),
                    KeyCode::Down if row + 1 < games.len() => row += 1,
                    KeyCode::Enter if row < games.len() => return Ok(Some(games[row].clone())),
                    _ => {}
                }
            }
            chosen = games.get(row).map(|game| game.address);
            self.terminal.draw(|frame| draw(frame, &games, row))?;
            finder.poll(&mut (), FRAME);
        }
        Ok(None)
    }
}

pub fn draw(frame: &mut Frame, games: &[GameEntry], row: usize) {
    let rows = games.iter().map(|game| {
        let players = game.players.zip(game.max_players).map(|(now, most)| format!("{now}/{most}"));
        let ping = game.ping.map(|ping| format!("{} ms", ping.as_millis()));
        // An entry's name is printable already.
        Row::new([
            game.name.clone(),
            game.address.to_string(),
            players.unwrap_or_default(),
            ping.unwrap_or_default(),
        ])
    });
    let help = match games {
        [] => " looking for a server that has --announce · esc quit ",
        _ => " ↑ ↓ choose · enter join · esc quit ",
    };
    let table = Table::new(rows, [Fill(1), Length(21), Length(9), Length(7)])
        .header(Row::new(["name", "address", "players", "ping"]).dim())
        .row_highlight_style(Style::new().reversed())
        .block(panel("Games on this network").title_bottom(Line::from(help).fg(Color::Reset).centered()));
    let area = frame.area().centered(Length(76), Length(16));
    frame.render_stateful_widget(table, area, &mut TableState::new().with_selected(row));
}
