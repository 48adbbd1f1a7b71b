//! The promises of docs/lifecycle.md, which hold whatever a peer sends.

use std::collections::BTreeSet;

use netcore::PlayerId;

/// A server hears of a player between its one connected and its one disconnected callback.
#[derive(Default)]
pub struct Roll {
    pub present: BTreeSet<PlayerId>,
    gone: BTreeSet<PlayerId>,
}

impl Roll {
    pub fn enter(&mut self, player: PlayerId) {
        assert!(!self.gone.contains(&player) && self.present.insert(player), "{player} connects twice");
    }

    pub fn hear(&self, player: PlayerId) {
        assert!(self.present.contains(&player), "{player} is heard while it is not connected");
    }

    pub fn leave(&mut self, player: PlayerId) {
        assert!(self.present.remove(&player) && self.gone.insert(player), "{player} never connected");
    }
}

/// A client's attempt ends in one failure, or in one connected and one disconnected callback.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stage {
    #[default]
    Idle,
    Joining,
    Connected,
}

impl Stage {
    #[track_caller]
    pub fn go(&mut self, from: Stage, to: Stage) {
        assert_eq!(std::mem::replace(self, to), from, "on the way to {to:?}");
    }
}

#[track_caller]
pub fn assert_printable(text: impl ToString) {
    let text = text.to_string();
    assert_eq!(netcore::printable(&text).to_string(), text, "this could drive a terminal");
}
