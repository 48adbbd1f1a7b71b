//! The client: its configuration, its callbacks and the poll that runs them.

mod buffered;
mod callbacks;
mod clock;
mod config;
mod dispatch;
#[cfg(feature = "discovery")]
mod join;
mod machine;
mod net;
mod objects;
mod redirects;
mod start;

use std::io;
use std::time::Duration;

pub use buffered::BufferedRpc;
pub use callbacks::{ApprovalData, ClientCallbacks};
pub use config::ClientConfig;
pub use net::ClientNet;

use self::machine::Sessions;
use self::redirects::Journey;
use self::start::Lookup;
use crate::driver::{self, Complaints, Keeper, Runtime};
use crate::rpc::Letter;
use crate::{Result, Role, Time};

/// A client, which lives in the game's own loop and is driven by [`Self::poll`].
///
/// Dropping it tells the server that it left, without waiting and without callbacks.
pub struct Client {
    net: ClientNet,
    pub(crate) keeper: Keeper<Sessions>,
    config: ClientConfig,
    role: Role,
    runtime: Runtime,
    lookup: Option<Lookup>,
    journey: Journey,
    letter: Letter,
    complaints: Complaints,
}

impl Client {
    /// The default configuration, to change and then to `connect`.
    pub fn builder() -> ClientConfig {
        ClientConfig::default()
    }

    /// Sends calls and manages the connection, outside callbacks as inside them.
    pub fn net(&self) -> &ClientNet {
        &self.net
    }

    /// Whether `on_failed_to_connect` or `on_disconnected_from_server` is still to come.
    pub fn is_running(&self) -> bool {
        self.net.endpoint().read(Sessions::is_running)
    }

    /// Waits up to `timeout` for something to happen, runs the callbacks that are due, and sends
    /// what they queued. It may return early with nothing done.
    pub fn poll(&mut self, game: &mut (impl ClientCallbacks + ?Sized), timeout: Duration) -> Result<()> {
        driver::wait(&self.runtime.waker, timeout, None, || self.until_work())?;
        self.step(game);
        Ok(())
    }

    /// Disconnects and polls until the last callback has run, after which it is safe to exit.
    /// Callbacks cannot reconnect meanwhile.
    pub fn stop(&mut self, game: &mut (impl ClientCallbacks + ?Sized)) -> Result<()> {
        self.set_stopping(true);
        self.net.disconnect();
        let mut polled = Ok(());
        while polled.is_ok() && self.is_running() {
            polled = self.poll(game, Duration::MAX);
        }
        self.set_stopping(false);
        polled
    }

    pub(crate) fn set_stopping(&self, stopping: bool) {
        self.net.endpoint().change_quickly(|sessions, _| sessions.stopping = stopping);
    }

    pub(crate) fn until_work(&self) -> io::Result<Duration> {
        self.net.endpoint().until_work(self.lookup.as_ref().map_or(Time::NEVER, Lookup::due))
    }
}
