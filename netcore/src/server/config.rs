use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use super::attendants::Attendants;
use super::{Server, ServerCallbacks, run_loop};
use crate::dialect::Dialect;
use crate::driver::{Runtime, Signals};
use crate::transport::{Transport, Waker};
use crate::{ClientCallbacks, ClientConfig, Conditions, Host, Limits, Result, Role, ServerKey};

/// How a server starts. Set it with the chained methods, or through the fields in
/// [`ServerCallbacks::on_pre_start_network`].
#[must_use = "finish with run, start or host"]
#[non_exhaustive]
pub struct ServerConfig {
    /// Where to listen, each as `host:port` or `tcp://host:port`. With none, and no transport or dialect, `127.0.0.1:7100`.
    pub listen: Vec<String>,
    /// The most players at once, a listen server's own included. The default is 64.
    pub max_players: usize,
    /// What clients must know. Empty, the default, means none.
    pub password: String,
    /// The versions of the game that may join. The default is `0..=0`.
    pub game_versions: RangeInclusive<u32>,
    /// Addresses that are banned from the start.
    pub bans: Vec<IpAddr>,
    /// How often `on_tick` runs each second. The default is 30, and 0 means never.
    pub tick_rate: u32,
    /// The server's key. Without this or a key file, each start makes a new one.
    pub key: Option<ServerKey>,
    /// Where the key is kept across restarts. The file is made if it is missing.
    pub key_file: Option<PathBuf>,
    /// What seals the data of redirects, to and from this server. Empty, the default, means none.
    pub redirect_secret: String,
    /// Sizes, rates and timeouts.
    pub limits: Limits,
    /// A simulated bad network in front of every transport.
    pub conditions: Option<Conditions>,
    /// Whether `run` stops the server on Ctrl-C and SIGTERM, as it does by default.
    pub handle_signals: bool,
    pub(crate) attendants: Attendants,
    pub(super) dialects: Vec<(Dialect, String)>,
    pub(super) transports: Vec<Box<dyn Transport>>,
}

impl Default for ServerConfig {
    fn default() -> Self {
        Self {
            listen: Vec::new(),
            max_players: 64,
            password: String::new(),
            game_versions: 0..=0,
            bans: Vec::new(),
            tick_rate: 30,
            key: None,
            key_file: None,
            redirect_secret: String::new(),
            limits: Limits::default(),
            conditions: None,
            handle_signals: true,
            attendants: Attendants::default(),
            dialects: Vec::new(),
            transports: Vec::new(),
        }
    }
}

impl ServerConfig {
    /// Adds an address to listen on: `127.0.0.1:7100` for this machine only, `[::]:7100` for every
    /// interface with IPv4 and IPv6, port 0 for any free port. It is UDP unless it starts with `tcp://`.
    /// Several may stand between commas.
    pub fn listen(mut self, address: impl ToString) -> Self {
        self.listen.push(address.to_string());
        self
    }

    /// Adds an address at which clients of another protocol are served, in plaintext.
    pub fn listen_dialect(mut self, dialect: Dialect, address: impl ToString) -> Self {
        self.dialects.push((dialect, address.to_string()));
        self
    }

    /// Adds a transport to listen on.
    pub fn transport(mut self, transport: impl Transport + 'static) -> Self {
        self.transports.push(Box::new(transport));
        self
    }

    /// Sets the most players at once, a listen server's own included.
    pub fn max_players(self, max_players: usize) -> Self {
        Self { max_players, ..self }
    }

    /// Requires a password, which never crosses the wire.
    pub fn password(self, password: impl Into<String>) -> Self {
        Self { password: password.into(), ..self }
    }

    /// Sets the versions of the game that may join.
    pub fn game_versions(self, game_versions: RangeInclusive<u32>) -> Self {
        Self { game_versions, ..self }
    }

    /// Bans an address, as [`ServerNet::ban`](crate::ServerNet::ban) does later.
    pub fn ban(mut self, address: IpAddr) -> Self {
        self.bans.push(address);
        self
    }

    /// Sets how often `on_tick` runs each second; 0 means never.
    pub fn tick_rate(self, tick_rate: u32) -> Self {
        Self { tick_rate, ..self }
    }

    /// Sets the server's key.
    pub fn key(self, key: ServerKey) -> Self {
        Self { key: Some(key), key_file: None, ..self }
    }

    /// Keeps the server's key in a file, so that its join string survives a restart.
    pub fn key_file(self, path: impl Into<PathBuf>) -> Self {
        Self { key_file: Some(path.into()), key: None, ..self }
    }

    /// Sets the secret of the servers that pass players to each other with data: at least 16 bytes, chosen
    /// at random. Spaces around it do not count.
    pub fn redirect_secret(self, secret: impl Into<String>) -> Self {
        Self { redirect_secret: secret.into(), ..self }
    }

    /// Sets sizes, rates and timeouts.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Puts a simulated bad network in front of every transport.
    pub fn conditions(self, conditions: Conditions) -> Self {
        Self { conditions: Some(conditions), ..self }
    }

    /// Pass `false` if the program handles Ctrl-C and SIGTERM itself.
    pub fn handle_signals(self, handle_signals: bool) -> Self {
        Self { handle_signals, ..self }
    }

    /// Runs a dedicated server on this thread until it is stopped, by
    /// [`ServerNet::disconnect`](crate::ServerNet::disconnect), Ctrl-C or SIGTERM.
    pub fn run(mut self, game: &mut (impl ServerCallbacks + ?Sized)) -> Result<()> {
        game.on_pre_start_network(Role::Server, &mut self);
        let signals = self.handle_signals.then(Signals::listen).transpose()?;
        let run = self.attendants.run_loop.unwrap_or(|net, signals, poll| run_loop(net, signals, poll));
        let mut server = Server::start(self, game, Runtime::real(Waker::new())?, None)?;
        run(&server.net().clone(), signals, &mut |timeout| {
            server.poll(game, timeout).map(|()| server.is_running())
        })
    }

    /// Starts a server that the game's own loop polls.
    pub fn start(mut self, game: &mut (impl ServerCallbacks + ?Sized)) -> Result<Server> {
        game.on_pre_start_network(Role::Server, &mut self);
        Server::start(self, game, Runtime::real(Waker::new())?, None)
    }

    /// Starts a listen server: this server, and a player of its own that joins it in memory.
    pub fn host(
        mut self,
        player: ClientConfig,
        game: &mut (impl ServerCallbacks + ?Sized),
        view: &mut (impl ClientCallbacks + ?Sized),
    ) -> Result<Host> {
        game.on_pre_start_network(Role::Host, &mut self);
        let waker = Waker::new();
        Host::start(self, player, game, view, [Runtime::real(waker.clone())?, Runtime::real(waker)?])
    }
}
