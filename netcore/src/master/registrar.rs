//! A game server's side: a client of the master, on a thread, so that a stalled game stays listed.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use zeroize::Zeroizing;

use super::protocol::{Register, Withdraw};
use crate::discovery::GameEntry;
use crate::driver::worker::{Shift, Worker};
use crate::driver::{Runtime, Scheme};
use crate::link::derive;
use crate::rpc::Call;
use crate::server::attendants::Site;
use crate::transport::{LengthPrefix, Tcp, Transport, Udp, Waker};
use crate::{Client, ClientCallbacks, ClientNet, ConnectFailure, DisconnectReason, Error};
use crate::{Reply, Result, Role, ServerConfig, ServerNet, Time};

const RENEW: Duration = Duration::from_secs(5);
/// How often a listing is changed at most, and a lost master is tried.
const STEP: Duration = Duration::from_secs(1);
/// A dead master is given up soon enough to renew with its successor within the lease.
const PATIENCE: Duration = Duration::from_secs(6);

/// Where and how a server registers. A master's join string converts to one.
#[derive(Clone)]
#[must_use]
pub struct Registration {
    master: String,
    token: Zeroizing<String>,
    listed_at: Option<SocketAddr>,
    allow_unverified_master: bool,
}

impl<T: AsRef<str>> From<T> for Registration {
    fn from(master: T) -> Self {
        Self::new(master.as_ref())
    }
}

impl Registration {
    /// With the master at `host:port#key`. On the local network the key may be left out.
    pub fn new(master: impl ToString) -> Self {
        let (master, token) = (master.to_string(), Zeroizing::default());
        Self { master, token, listed_at: None, allow_unverified_master: false }
    }

    /// Shows the operator's token to the master.
    pub fn token(self, token: impl Into<String>) -> Self {
        Self { token: token.into().into(), ..self }
    }

    /// Lists this address in place of the server's own, as behind a port mapping. Another IP address
    /// needs the token; `0.0.0.0` stands for the one that the master sees.
    pub fn listed_at(self, address: SocketAddr) -> Self {
        Self { listed_at: Some(address), ..self }
    }

    /// Allows a master outside the local network without its key. Whoever is on the path can then read
    /// the token.
    pub fn allow_unverified_master(self) -> Self {
        Self { allow_unverified_master: true, ..self }
    }

    /// `ip` is the address that the game listens on.
    fn connect(&self, ip: IpAddr, registrar: &mut Registrar) -> Result<Client> {
        let mut config = Client::builder().login(self.token.as_str());
        config.allow_unverified_server = self.allow_unverified_master;
        let limits = &mut config.limits;
        (limits.idle_timeout, limits.connect_timeout) = (PATIENCE, PATIENCE);
        (limits.keep_alive, limits.max_stall) = (PATIENCE / 4, Duration::ZERO);
        let mut runtime = Runtime::real(Waker::new())?;
        if self.listed_at.is_none() {
            runtime.dialler = Some(Box::new(move |scheme, master| socket_from(ip, scheme, master)));
        }
        Client::start(config, &self.master, Role::Client, registrar, runtime)
    }
}

/// A master lists the address that it sees, which must be one that the game listens on.
fn socket_from(game: IpAddr, scheme: Scheme, master: SocketAddr) -> io::Result<Box<dyn Transport>> {
    let source = if game.is_loopback() && !master.ip().is_loopback() {
        Err("the game listens only on loopback, where no other machine can reach it")
    } else if game.is_unspecified() && Site::covers(game, master.ip()) {
        Ok(None)
    } else if game.is_ipv4() == master.is_ipv4() {
        Ok(Some(game))
    } else {
        Err("the game does not listen on the master's IP version")
    };
    Ok(match (scheme, source.map_err(io::Error::other)?) {
        (Scheme::Udp, None) => Box::new(Udp::towards(master)?),
        (Scheme::Udp, Some(source)) => Box::new(Udp::bind((source, 0).into())?),
        (Scheme::Tcp, source) => Box::new(Tcp::between(source, master, LengthPrefix)?),
    })
}

impl ServerConfig {
    /// Lists the server as `name` with a master, for as long as it runs. Call it once for each master.
    ///
    /// A master that is down, or refuses, is logged and tried again. It needs the feature `discovery`.
    pub fn register(mut self, name: impl Into<String>, master: impl Into<Registration>) -> Self {
        let registration = master.into();
        self.attendants.advert.name = name.into();
        self.attendants.starts.push(Box::new(move |net, site| Registrar::start(net, site, registration)));
        self
    }
}

struct Registrar {
    server: ServerNet,
    site: Site,
    /// The address of the game that is listed.
    ip: IpAddr,
    registration: Registration,
    /// Comes from the server's key, so that a restart with a key file takes its old listing over.
    secret: [u8; 32],
    /// What the master was last told, and when.
    told: Option<(GameEntry, Time)>,
    /// Each problem is logged once, however often it recurs.
    problem: String,
    is_unverified: bool,
}

impl Registrar {
    fn start(server: &ServerNet, site: &Site, registration: Registration) -> Result<Worker> {
        let ip = site.ips().min_by_key(IpAddr::is_loopback);
        let ip = ip.ok_or(Error::Listing("a master lists only addresses that were given to listen"))?;
        let mut registrar = Self {
            server: server.clone(),
            site: site.clone(),
            ip,
            registration: registration.clone(),
            secret: *derive(&site.key.secret, b"netcore listing"),
            told: None,
            problem: String::new(),
            is_unverified: false,
        };
        let mut client = registration.connect(ip, &mut registrar)?;
        client.poll(&mut registrar, Duration::ZERO)?;
        if registrar.is_unverified {
            return Err(Error::Listing(
                "give the master's key, as host:port#key, or call allow_unverified_master",
            ));
        }
        let waker = client.net().endpoint().waker.clone();
        Ok(Worker::spawn("registrar", waker, move |shift| registrar.run(shift, client))?)
    }

    fn run(mut self, shift: &Shift, mut client: Client) {
        let mut next_step = Time::ZERO;
        while shift.goes_on() {
            let now = self.server.time();
            if next_step <= now && !client.is_running() {
                client.net().reconnect();
                next_step = now + STEP;
            } else if next_step <= now && client.net().is_connected() {
                self.tell(client.net(), self.entry());
                next_step = now + STEP;
            }
            if let Err(error) = client.poll(&mut self, STEP / 4) {
                self.complain(error);
                shift.rest(STEP);
            }
        }
        self.tell(client.net(), None);
    }

    fn entry(&self) -> Option<GameEntry> {
        let mut entry = self.server.entry(&self.site, self.ip)?;
        match self.registration.listed_at {
            // Only the one port is known to be mapped.
            Some(address) => {
                (entry.address, entry.tcp_port) = (address, (!entry.has_udp).then(|| address.port()))
            }
            // The master then refuses it, should it see any other.
            None if self.ip.is_loopback() => {}
            None => entry.address.set_ip(Ipv4Addr::UNSPECIFIED.into()),
        }
        Some(entry)
    }

    /// Tells the master what is new, or due for renewal. A call that fails is as one that is lost.
    fn tell(&mut self, net: &ClientNet, entry: Option<GameEntry>) {
        let (now, secret) = (self.server.time(), self.secret);
        match (entry, self.told.take()) {
            (Some(entry), Some((told, at))) if entry == told && now < at + RENEW => {
                self.told = Some((told, at))
            }
            (Some(entry), _) => {
                _ = net.request(&Register { secret, entry: entry.clone() });
                self.told = Some((entry, now));
            }
            (None, Some((told, _))) => _ = net.rpc(&Withdraw { secret, address: told.address }),
            (None, None) => {}
        }
    }

    fn complain(&mut self, problem: impl ToString) {
        let problem = problem.to_string();
        if problem != self.problem {
            let master = self.registration.master.split('#').next().unwrap_or_default();
            log::warn!("not listed with the master at {master}, still trying: {problem}");
            self.problem = problem;
        }
    }
}

impl ClientCallbacks for Registrar {
    fn on_failed_to_connect(&mut self, _: &ClientNet, reason: ConnectFailure) {
        self.is_unverified = reason == ConnectFailure::UnverifiedServer;
        if !self.is_unverified {
            self.complain(reason);
        }
    }

    fn on_disconnected_from_server(&mut self, _: &ClientNet, reason: DisconnectReason) {
        self.told = None;
        self.complain(reason);
    }

    fn route_rpc(&mut self, _: &ClientNet, call: &mut Call<'_, ClientNet>) {
        call.handle_reply(|reply: Reply<Register>| match reply.result {
            Ok(Ok(())) => self.problem.clear(),
            Ok(Err(refusal)) => self.complain(refusal),
            Err(error) => self.complain(error),
        });
    }
}
