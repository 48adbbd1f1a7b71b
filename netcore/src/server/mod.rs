//! The server: its configuration, its callbacks and the loop that runs them.

#[cfg(feature = "discovery")]
mod advert;
mod approval;
#[cfg_attr(not(feature = "discovery"), allow(dead_code))]
pub(crate) mod attendants;
mod callbacks;
mod config;
mod dispatch;
mod guests;
pub(crate) mod key_file;
mod listening;
mod machine;
mod net;
mod objects;
mod redirects;
mod sending;
mod start;
mod timers;

use std::io;
use std::time::Duration;

pub use approval::{Approval, Ticket};
pub use callbacks::ServerCallbacks;
pub use config::ServerConfig;
pub use net::ServerNet;
pub use timers::TimerId;

use self::timers::Ticker;
use crate::Result;
use crate::driver::{self, Complaints, Keeper, Signals};
use crate::objects::Authority;
use crate::rpc::Letter;

/// A signal may be delivered to another thread, so `run` looks for one at least this often.
const SIGNAL_CHECK: Duration = Duration::from_millis(100);

/// A running server, which the game drives with [`Self::poll`].
///
/// Dropping it tells its players that it shut down, without waiting and without callbacks.
/// Its ports stay open until they have heard, unless another server in this process asks for them.
pub struct Server {
    net: ServerNet,
    pub(crate) keeper: Keeper<Authority>,
    ticker: Ticker,
    letter: Letter,
    complaints: Complaints,
    running: bool,
    /// How long the next wait lets packets gather, while many players are sending.
    pub(crate) gather: Option<Duration>,
}

impl Server {
    /// The default configuration, to change and then to `run`, `start` or `host`.
    pub fn builder() -> ServerConfig {
        ServerConfig::default()
    }

    /// Sends calls and manages players, outside callbacks as inside them.
    pub fn net(&self) -> &ServerNet {
        &self.net
    }

    /// Whether `on_server_uninitialized` is still to come.
    pub fn is_running(&self) -> bool {
        self.running
    }

    /// Waits up to `timeout` for something to happen, runs the callbacks that are due, and sends
    /// what they queued. It may return early with nothing done.
    ///
    /// While dozens of players are sending, a wait lets their packets gather for up to a
    /// millisecond, which is far cheaper than waking for each.
    pub fn poll(&mut self, game: &mut (impl ServerCallbacks + ?Sized), timeout: Duration) -> Result<()> {
        driver::wait(&self.net.endpoint().waker, timeout, self.gather, || self.until_work())?;
        self.step(game);
        Ok(())
    }

    /// Disconnects everyone and polls until `on_server_uninitialized` has run.
    pub fn stop(&mut self, game: &mut (impl ServerCallbacks + ?Sized)) -> Result<()> {
        self.net.disconnect();
        while self.running {
            self.poll(game, Duration::MAX)?;
        }
        Ok(())
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.net.endpoint().read(|hub| hub.roster.is_stopping())
    }

    pub(crate) fn until_work(&self) -> io::Result<Duration> {
        self.net.endpoint().until_work(self.ticker.next().min(self.net.desk().next_work()))
    }
}

/// Calls `poll` until it returns `false`, and stops the server when a signal comes.
pub(crate) fn run_loop(
    net: &ServerNet,
    signals: Option<Signals>,
    mut poll: impl FnMut(Duration) -> Result<bool>,
) -> Result<()> {
    while poll(SIGNAL_CHECK)? {
        if signals.as_ref().is_some_and(Signals::has_arrived) {
            net.disconnect();
        }
    }
    Ok(())
}
