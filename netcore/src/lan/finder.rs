use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::scout::{Findings, Scout};
use crate::discovery::{BEACON_PORT, Change, DEFAULT_GAME_PORT, Filter, GameEntry, GameList};
use crate::driver::Clock;
use crate::driver::worker::Worker;
use crate::{Error, Result};

/// What a game does when its list changes. Every method has a default.
#[allow(unused_variables)]
pub trait FinderCallbacks {
    /// A game has appeared, or now passes the filter.
    fn on_game_found(&mut self, game: &GameEntry) {}

    /// Something about a game is new: its players, its data, its ping or even its address.
    fn on_game_changed(&mut self, game: &GameEntry) {}

    /// A game has been silent for 6 seconds, or no longer passes the filter.
    fn on_game_lost(&mut self, game: &GameEntry) {}
}

/// For a game that only reads [`Finder::games`].
impl FinderCallbacks for () {}

/// How a finder starts.
#[must_use = "finish with start"]
#[derive(Clone, Debug)]
pub struct FinderConfig {
    beacon_port: u16,
    default_game_port: u16,
    filter: Filter,
}

impl FinderConfig {
    /// Finds the servers that announce on this port, in place of 8014.
    pub fn beacon_port(self, beacon_port: u16) -> Self {
        Self { beacon_port, ..self }
    }

    /// Sets the port of a game whose beacon names none, in place of 7100.
    pub fn default_game_port(self, default_game_port: u16) -> Self {
        Self { default_game_port, ..self }
    }

    /// Lists only the games that pass `filter`.
    pub fn filter(self, filter: Filter) -> Self {
        Self { filter, ..self }
    }

    /// Starts to listen and to ask, on every IPv4 interface.
    pub fn start(self) -> Result<Finder> {
        if self.beacon_port == 0 {
            return Err(Error::Listing("the beacon port must be from 1 to 65,535"));
        }
        let mut list = GameList::new(self.default_game_port);
        list.set_filter(self.filter);
        let (list, clock) = (Mutex::new(list), Clock::Real(Instant::now()));
        let findings = Arc::new(Findings { list, news: Condvar::new(), clock });
        Ok(Finder { _scout: Scout::start(findings.clone(), self.beacon_port)?, findings })
    }
}

/// A live list of the games on the LAN and on this machine. Dropping it closes its sockets.
pub struct Finder {
    findings: Arc<Findings>,
    _scout: Worker,
}

impl Finder {
    /// The default configuration, to change and then to `start`.
    pub fn builder() -> FinderConfig {
        FinderConfig { beacon_port: BEACON_PORT, default_game_port: DEFAULT_GAME_PORT, filter: Filter::new() }
    }

    /// Waits up to `timeout` for news, brings [`Self::games`] up to date and runs the callbacks.
    /// It may return early with nothing done.
    pub fn poll(&mut self, game: &mut (impl FinderCallbacks + ?Sized), timeout: Duration) {
        let Findings { list, news, clock } = &*self.findings;
        let mut list = list.lock();
        let pause = timeout.min(list.next_change() - clock.now());
        if !pause.is_zero() {
            news.wait_for(&mut list, pause);
        }
        let changes = list.take_changes(clock.now());
        drop(list);
        for change in &changes {
            match change {
                Change::Found(entry) => game.on_game_found(entry),
                Change::Changed(entry) => game.on_game_changed(entry),
                Change::Lost(entry) => game.on_game_lost(entry),
            }
        }
    }

    /// The games as of the last poll, by name.
    pub fn games(&self) -> Vec<GameEntry> {
        self.findings.list.lock().games()
    }

    /// Changes the filter. The next poll reports the games that this finds or loses.
    pub fn set_filter(&mut self, filter: Filter) {
        self.findings.list.lock().set_filter(filter);
    }
}
