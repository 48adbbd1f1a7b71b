//! Starting an attempt: trust, the name's look-up, and a transport for each address.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;

use super::machine::Sessions;
use super::redirects::{Destination, Journey};
use super::{Client, ClientCallbacks, ClientConfig, ClientNet};
use crate::driver::{Address, Complaints, Endpoint, HostName, Keeper, Medium, Runtime, Scheme};
use crate::lifecycle::{Credentials, Customs};
use crate::link::Route;
use crate::rpc::{Letter, Session, check_routes};
use crate::{ConnectFailure, Error, Result, Role, Time};

/// A name's addresses are all tried at once, up to this many of each family.
const MAX_ADDRESSES: usize = 4;

/// One entry of an address list, resolved.
type Way = (Option<Scheme>, Vec<SocketAddr>);

/// Names that are being looked up.
pub(super) struct Lookup {
    answer: Arc<Mutex<Option<io::Result<Vec<Way>>>>>,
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
        let (credentials, dialect) = config.credentials(&address, &runtime)?;
        let sessions = Sessions::new(role, address.clone(), Session::new(0, config.limits.clone(), dialect));
        let net = ClientNet(Arc::new(Endpoint::new(sessions, runtime.clock.clone(), runtime.waker.clone())));
        check_routes(&net, None, |call| game.route_rpc(&net, call))?;
        let keeper = Keeper::start(net.0.clone(), config.limits.max_stall, runtime.simulation.is_none())?;
        let (letter, complaints) = (Letter::new(config.limits.decode_depth), Complaints::default());
        let mut client = Client {
            net,
            keeper,
            config,
            role,
            runtime,
            lookup: None,
            journey: Journey::default(),
            letter,
            complaints,
        };
        client.begin(address, credentials);
        client.net.flush();
        Ok(client)
    }

    /// Starts an attempt that the game asked for later, or goes where a server has redirected to.
    pub(super) fn restart(&mut self, game: &mut (impl ClientCallbacks + ?Sized), destination: Destination) {
        let Destination { address, referral } = destination;
        if referral.is_none() {
            self.journey = Journey::default();
        }
        self.net.0.close_transports();
        self.lookup = None;
        self.config.address.clone_from(&address.text);
        game.on_pre_start_network(self.role, &mut self.config);
        match self.config.credentials(&address, &self.runtime) {
            Ok((mut credentials, dialect)) => {
                if let Some(referral) = referral {
                    (credentials.pass, credentials.keys_are_trusted) = (referral.pass, referral.verified);
                }
                self.letter = Letter::new(self.config.limits.decode_depth);
                self.net.0.change(|sessions, _| {
                    sessions.current.set_limits(self.config.limits.clone());
                    sessions.current.attempt.dialect = dialect;
                });
                self.begin(address, credentials);
            }
            Err(error) => self.fail(ConnectFailure::BadConfig(error.to_string())),
        }
    }

    fn begin(&mut self, address: Address, credentials: Credentials) {
        let is_near = address.is_local() || self.config.found_on_lan.as_ref() == Some(&address.text);
        if credentials.keys.is_empty() && !is_near && !self.config.allow_unverified_server {
            return self.fail(ConnectFailure::UnverifiedServer);
        }
        if !self.net.0.read(|sessions| sessions.current.attempt.is_waiting()) {
            return;
        }
        let known = |(scheme, host): &(_, HostName)| match host {
            HostName::Known(addresses) => Some((*scheme, addresses.clone())),
            HostName::Name(..) => None,
        };
        match address.ways.iter().map(known).collect::<Option<Vec<_>>>() {
            Some(ways) => self.dial(&ways, credentials),
            None => self.look_up(address, credentials),
        }
    }

    fn look_up(&mut self, address: Address, credentials: Credentials) {
        let deadline = self.runtime.clock.now() + self.config.limits.connect_timeout;
        let lookup = self.lookup.insert(Lookup { answer: Arc::default(), credentials, deadline });
        let (answer, waker, simulated) =
            (lookup.answer.clone(), self.runtime.waker.clone(), self.runtime.simulation.is_some());
        let resolver = self.config.resolver.clone();
        let resolve = move || {
            let (mut ways, mut problem) = (Vec::new(), io::Error::other("it has no address"));
            for (scheme, host) in address.ways {
                let addresses = match (host, &resolver) {
                    (HostName::Known(addresses), _) => Ok(addresses),
                    (HostName::Name(name, port), Some(resolver)) => resolver(&name, port),
                    (_, None) if simulated => Err(io::Error::other("a simulated client needs a resolver")),
                    (HostName::Name(name, port), None) => HostName::look_up(&name, port),
                };
                match addresses {
                    Ok(addresses) => ways.extend((!addresses.is_empty()).then_some((scheme, addresses))),
                    Err(error) => problem = error,
                }
            }
            *answer.lock() = Some(if ways.is_empty() { Err(problem) } else { Ok(ways) });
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
            Ok(ways) => self.dial(&ways, lookup.credentials),
            Err(error) => self.fail(ConnectFailure::Unresolved(error.to_string())),
        }
    }

    fn dial(&mut self, ways: &[Way], credentials: Credentials) {
        let (mut routes, mut problem) = (Vec::new(), String::new());
        for (rank, (scheme, addresses)) in (0..).zip(ways) {
            let family =
                |v4| addresses.iter().filter(move |address| address.is_ipv4() == v4).take(MAX_ADDRESSES);
            for &server in family(true).chain(family(false)) {
                match self.open_route(*scheme, server) {
                    Ok(route) => routes.push((rank, route)),
                    Err(error) => problem = error.to_string(),
                }
            }
        }
        if routes.is_empty() {
            return self.fail(ConnectFailure::Unreachable(problem));
        }
        let entropy = self.runtime.entropy.fork();
        self.net.0.change(|sessions, now| sessions.current.attempt.dial(now, routes, credentials, entropy));
    }

    fn open_route(&self, scheme: Option<Scheme>, server: SocketAddr) -> io::Result<Route> {
        let dialect = self.net.0.read(|sessions| sessions.current.attempt.dialect.clone());
        let medium = Medium::new(scheme, dialect.as_ref().map(|customs| &*customs.protocol))
            .map_err(io::Error::other)?;
        let transport = match &self.config.connector {
            Some(open) => open(server)?,
            None => self.runtime.open_towards(server, medium)?,
        };
        let transport = medium.worsen(transport, self.config.conditions);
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
    fn credentials(
        &self,
        address: &Address,
        runtime: &Runtime,
    ) -> Result<(Credentials, Option<Arc<Customs>>)> {
        self.limits.check()?;
        let login = self.login.clone()?;
        self.limits.check_greeting("the login data", &login)?;
        let keys = address.key.map_or_else(|| self.pinned_keys.clone(), |key| vec![key]);
        let password = self.password.clone().into();
        let credentials = Credentials {
            game_version: self.game_version,
            password,
            login,
            keys,
            keys_are_trusted: true,
            pass: Vec::new(),
        };
        let dialect =
            self.dialect.clone().map(|dialect| dialect.check(runtime.simulation.is_some())).transpose()?;
        if let Some(customs) = &dialect {
            self.check_dialect(customs, address, &credentials)?;
        }
        Ok((credentials, dialect))
    }

    fn check_dialect(&self, customs: &Customs, address: &Address, credentials: &Credentials) -> Result<()> {
        address
            .ways
            .iter()
            .try_for_each(|(scheme, _)| Medium::new(*scheme, Some(&customs.protocol)).map(drop))?;
        Err(Error::Dialect(match credentials.login.strip_prefix(&customs.login_tag) {
            _ if !credentials.keys.is_empty() || !self.password.is_empty() => {
                "it is plaintext, and can neither check a key nor prove a password"
            }
            _ if self.connector.is_some() => {
                "it brings its own transport, so a host's player cannot speak one"
            }
            None if !credentials.login.is_empty() => "give its own login type to login_message",
            Some(body) if body.len() > customs.protocol.max_body() => "the login is too large for one frame",
            _ => return Ok(()),
        }))
    }
}
