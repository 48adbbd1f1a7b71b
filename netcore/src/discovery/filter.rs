use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::GameEntry;

/// Which games to list. A game must meet every condition, and the default has none.
///
/// ```
/// let open_arenas = netcore::discovery::Filter::new().game_type("arena").not_full().data("map", "harbour");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[must_use]
pub struct Filter {
    /// In lower case.
    name: String,
    game_type: Option<String>,
    game_version: Option<u32>,
    not_full: bool,
    not_empty: bool,
    no_password: bool,
    data: BTreeMap<String, String>,
}

impl Filter {
    /// Every game.
    pub fn new() -> Self {
        Self::default()
    }

    /// Games with this in their name, in either case.
    pub fn name_contains(self, text: &str) -> Self {
        Self { name: lower_case(text), ..self }
    }

    /// Games of exactly this type.
    pub fn game_type(self, game_type: impl Into<String>) -> Self {
        Self { game_type: Some(game_type.into()), ..self }
    }

    /// Games that say that they let this version in.
    pub fn game_version(self, game_version: u32) -> Self {
        Self { game_version: Some(game_version), ..self }
    }

    /// Leaves out games that are known to be full.
    pub fn not_full(self) -> Self {
        Self { not_full: true, ..self }
    }

    /// Leaves out games that are known to be empty.
    pub fn not_empty(self) -> Self {
        Self { not_empty: true, ..self }
    }

    /// Leaves out games that ask for a password.
    pub fn no_password(self) -> Self {
        Self { no_password: true, ..self }
    }

    /// Games whose own data has this value under this key.
    pub fn data(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.data.insert(key.into(), value.into());
        self
    }

    /// Whether `game` meets every condition.
    pub fn matches(&self, game: &GameEntry) -> bool {
        let lets_in = |version| game.game_versions.as_ref().is_some_and(|range| range.contains(&version));
        (!self.not_full || !game.is_full())
            && (!self.not_empty || game.players != Some(0))
            && (!self.no_password || !game.has_password)
            && self.game_version.is_none_or(lets_in)
            && self.game_type.as_ref().is_none_or(|game_type| *game_type == game.game_type)
            && self.data.iter().all(|(key, value)| game.data.get(key) == Some(value))
            && (self.name.is_empty() || lower_case(&game.name).contains(&self.name))
    }
}

/// Greek has a second small sigma for the end of a word, and a part of a name may end anywhere.
fn lower_case(text: &str) -> String {
    if text.is_ascii() { text.to_ascii_lowercase() } else { text.to_lowercase().replace('ς', "σ") }
}
