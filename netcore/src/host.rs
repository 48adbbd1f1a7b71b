//! A listen server: a server and an ordinary client, joined in memory and sharing one wait.

use std::time::Duration;

use crate::driver::{self, Runtime, Signals};
use crate::server::run_loop;
use crate::transport::MemoryNetwork;
use crate::{
    Client, ClientCallbacks, ClientConfig, ClientNet, Result, Role, Server, ServerCallbacks, ServerConfig,
    ServerNet,
};

/// A listen server, from [`ServerConfig::host`].
///
/// Its own player goes through the same callbacks as any other. A place is kept for it, and it is
/// spared the checks of version, password and bans, and never times out, even after a pause in a debugger.
pub struct Host {
    pub(crate) server: Server,
    pub(crate) client: Client,
    handle_signals: bool,
}

impl Host {
    pub(crate) fn start(
        config: ServerConfig,
        player: ClientConfig,
        game: &mut (impl ServerCallbacks + ?Sized),
        view: &mut (impl ClientCallbacks + ?Sized),
        [server_runtime, client_runtime]: [Runtime; 2],
    ) -> Result<Host> {
        let (network, handle_signals) = (MemoryNetwork::new(), config.handle_signals);
        let local = network.open()?;
        let address = crate::transport::Transport::local_addr(&local);
        let mut server = Server::start(config, game, server_runtime, Some(local))?;
        let (player, address) =
            (player.transport(move |_| network.open()), format!("{address}#{}", server.net().public_key()));
        let client = Client::start(player, &address, Role::Host, view, client_runtime).inspect_err(|_| {
            // The game has been told that the server started, so it is told that it stopped.
            server.net().disconnect();
            server.step(game);
        })?;
        Ok(Host { server, client, handle_signals })
    }

    /// The server's side of the network.
    pub fn server(&self) -> &ServerNet {
        self.server.net()
    }

    /// The own player's side of the network.
    pub fn client(&self) -> &ClientNet {
        self.client.net()
    }

    /// Whether either half still has a callback to come. The server outlives its own player's leaving.
    pub fn is_running(&self) -> bool {
        self.server.is_running() || self.client.is_running()
    }

    /// Polls both halves, waiting up to `timeout` for something to happen in either.
    pub fn poll(
        &mut self,
        game: &mut (impl ServerCallbacks + ?Sized),
        view: &mut (impl ClientCallbacks + ?Sized),
        timeout: Duration,
    ) -> Result<()> {
        // The own player's calls are handled, and answered, within this poll.
        self.client().flush();
        let until_work = || Ok(self.server.until_work()?.min(self.client.until_work()?));
        driver::wait(&self.server().endpoint().waker, timeout, self.server.gather, until_work)?;
        self.client().endpoint().stop_waiting();
        self.server.step(game);
        // Otherwise an own player that always reconnects would keep the host running for good.
        if self.server.is_stopping() && self.client.is_running() {
            self.client.set_stopping(true);
        }
        self.client.step(view);
        Ok(())
    }

    /// Polls on this thread until the server is stopped, by [`ServerNet::disconnect`], Ctrl-C or SIGTERM.
    pub fn run(
        &mut self,
        game: &mut (impl ServerCallbacks + ?Sized),
        view: &mut (impl ClientCallbacks + ?Sized),
    ) -> Result<()> {
        let signals = self.handle_signals.then(Signals::listen).transpose()?;
        run_loop(&self.server().clone(), signals, |timeout| {
            if !self.server.is_running() {
                self.client().disconnect();
            }
            self.poll(game, view, timeout).map(|()| self.is_running())
        })
    }

    /// Disconnects everyone and polls until the last callback has run.
    pub fn stop(
        &mut self,
        game: &mut (impl ServerCallbacks + ?Sized),
        view: &mut (impl ClientCallbacks + ?Sized),
    ) -> Result<()> {
        self.server().disconnect();
        self.handle_signals = false;
        self.run(game, view)
    }
}
