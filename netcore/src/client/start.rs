//! Starting an attempt: trust, the name's look-up, and a transport for each address.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;

use super::machine::Sessions;
use super::{Client, ClientCallbacks, ClientConfig, ClientNet};
use crate::driver::{Address, Complaints, Endpoint, HostName, Keeper, Runtime};
use crate::lifecycle::Credentials;
use crate::link::Route;
use crate::rpc::{Letter, Session, check_routes};
use crate::{ConnectFailure, Result, Role, Time};

/// A name's addresses are all tried at once, up to this many of each family.
const MAX_ADDRESSES: usize = 4;

/// A name that is being looked up.
pub(super) struct Lookup {
    answer: Arc<Mutex<Option<io::Result<Vec<SocketAddr>>>>>,
    credentials: Credentials,
    deadline: Time,
}

impl Lookup {
    pub fn due(&self) -> Time {
        if self.answer.lock().is_some() { Time::ZERO } else { self.deadline }
    }
}

impl Client {
    pub(crate) fn start(
        mut config: ClientConfig,
        address: &str,
        role: Role,
        game: &mut (impl ClientCallbacks + ?Sized),
        runtime: Runtime,
    ) -> Result<Client> {
        let address = Address::parse_server(address)?;
        config.address.clone_from(&address.text);
        game.on_pre_start_network(role, &mut config);
        let credentials = config.credentials(&address)?;
        let sessions = Sessions::new(role, address.clone(), Session::new(0, config.limits.clone()));
        let net = ClientNet(Arc::new(Endpoint::new(sessions, runtime.clock.clone(), runtime.waker.clone())));
        check_routes(&net, None, |call| game.route_rpc(&net, call))?;
        let keeper = Keeper::start(net.0.clone(), config.limits.max_stall, runtime.simulation.is_none())?;
        let (letter, complaints) = (Letter::new(config.limits.decode_depth), Complaints::default());
        let mut client = Client { net, keeper, config, role, runtime, lookup: None, letter, complaints };
        client.begin(address, credentials);
        client.net.flush();
        Ok(client)
    }

    /// Starts an attempt that the game asked for later.
    pub(super) fn restart(&mut self, game: &mut (impl ClientCallbacks + ?Sized), address: Address) {
        self.net.0.close_transports();
        self.lookup = None;
        self.config.address.clone_from(&address.text);
        game.on_pre_start_network(self.role, &mut self.config);
        match self.config.credentials(&address) {
            Ok(credentials) => {
                self.letter = Letter::new(self.config.limits.decode_depth);
                self.net.0.change(|sessions, _| sessions.current.set_limits(self.config.limits.clone()));
                self.begin(address, credentials);
            }
            Err(error) => self.fail(ConnectFailure::BadConfig(error.to_string())),
        }
    }

    fn begin(&mut self, address: Address, credentials: Credentials) {
        if credentials.keys.is_empty() && !address.host.is_local() && !self.config.allow_unverified_server {
            return self.fail(ConnectFailure::UnverifiedServer);
        }
        match address.host {
            _ if !self.net.0.read(|sessions| sessions.current.attempt.is_waiting()) => {}
            HostName::Known(addresses) => self.dial(&addresses, credentials),
            HostName::Name(name, port) => self.look_up(name, port, credentials),
        }
    }

    fn look_up(&mut self, name: String, port: u16, credentials: Credentials) {
        let deadline = self.runtime.clock.now() + self.config.limits.connect_timeout;
        let lookup = self.lookup.insert(Lookup { answer: Arc::default(), credentials, deadline });
        let (answer, waker, simulated) =
            (lookup.answer.clone(), self.runtime.waker.clone(), self.runtime.simulation.is_some());
        let resolver = self.config.resolver.clone();
        let resolve = move || {
            let addresses = match resolver {
                Some(resolver) => resolver(&name, port),
                None if simulated => Err(io::Error::other("a simulated client needs a resolver")),
                None => HostName::look_up(&name, port),
            };
            *answer.lock() = Some(addresses);
            waker.wake();
        };
        if simulated {
            resolve();
        } else if let Err(error) = thread::Builder::new().name("netcore resolver".into()).spawn(resolve) {
            *lookup.answer.lock() = Some(Err(error));
        }
    }

    #[inline]
    pub(super) fn finish_lookup(&mut self, now: Time) {
        let Some(lookup) = self.lookup.take_if(|lookup| lookup.due() <= now) else { return };
        match lookup.answer.lock().take().unwrap_or(Err(io::ErrorKind::TimedOut.into())) {
            Ok(addresses) if addresses.is_empty() => {
                self.fail(ConnectFailure::Unresolved("it has no address".into()))
            }
            Ok(addresses) => self.dial(&addresses, lookup.credentials),
            Err(error) => self.fail(ConnectFailure::Unresolved(error.to_string())),
        }
    }

    fn dial(&mut self, addresses: &[SocketAddr], credentials: Credentials) {
        let family = |v4| addresses.iter().filter(move |address| address.is_ipv4() == v4).take(MAX_ADDRESSES);
        let (mut routes, mut problem) = (Vec::new(), String::new());
        for &server in family(true).chain(family(false)) {
            match self.open_route(server) {
                Ok(route) => routes.push(route),
                Err(error) => problem = error.to_string(),
            }
        }
        if routes.is_empty() {
            return self.fail(ConnectFailure::Unreachable(problem));
        }
        let entropy = self.runtime.entropy.fork();
        self.net.0.change(|sessions, now| sessions.current.attempt.dial(now, routes, credentials, entropy));
    }

    fn open_route(&self, server: SocketAddr) -> io::Result<Route> {
        let mut transport = match &self.config.connector {
            Some(open) => open(server)?,
            None => self.runtime.open_towards(server)?,
        };
        if let Some(conditions) = self.config.conditions {
            transport = conditions.wrap(transport);
        }
        Ok(Route {
            carrier: self.net.0.add_transport(transport, self.config.limits.udp_payload)?,
            path: server.into(),
        })
    }

    fn fail(&self, failure: ConnectFailure) {
        self.net.0.change(|sessions, now| sessions.current.attempt.fail(now, failure));
    }
}

impl ClientConfig {
    fn credentials(&self, address: &Address) -> Result<Credentials> {
        self.limits.check()?;
        let login = self.login.clone()?;
        self.limits.check_greeting("the login data", &login)?;
        let keys = address.key.map_or_else(|| self.pinned_keys.clone(), |key| vec![key]);
        Ok(Credentials {
            game_version: self.game_version,
            password: self.password.clone().into(),
            login,
            keys,
        })
    }
}
