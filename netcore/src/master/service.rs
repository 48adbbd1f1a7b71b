use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::guard::{Guard, Visitor};
use super::protocol::{LEASE, ListingId, MAX_CALL, Page, Query, Refusal, Register, Withdraw};
use super::table::{Listing, Table};
use crate::base::rate::household;
use crate::rpc::Call;
use crate::{Approval, Denial, DisconnectReason, PlayerId, Role};
use crate::{ServerCallbacks, ServerConfig, ServerNet};

/// Connections beyond one for each listing.
const BROWSERS: usize = 20_000;

type Greeting = Box<dyn FnOnce(&ServerNet) + Send + Sync>;

/// A master server, as the game of an ordinary netcore server. It sets that server's player limit,
/// tick rate and size limits for itself.
///
/// ```no_run
/// use netcore::{Server, master::Master};
///
/// Server::builder().listen("127.0.0.1:7200").key_file("master.key").run(&mut Master::new())?;
/// # Ok::<(), netcore::Error>(())
/// ```
pub struct Master {
    /// Shared with the store's thread.
    table: Arc<Mutex<Table>>,
    guard: Guard,
    on_listening: Option<Greeting>,
    #[cfg(feature = "redis")]
    store: Option<super::store::Store>,
}

impl Default for Master {
    fn default() -> Self {
        Self {
            table: Arc::new(Mutex::new(Table::new())),
            guard: Guard::default(),
            on_listening: None,
            #[cfg(feature = "redis")]
            store: None,
        }
    }
}

impl Master {
    /// A master that keeps its list in memory, and has no token.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the operator's token, whose holders may list any address and are spared the limits for
    /// each address. Space around it is ignored, and an empty one is none.
    pub fn token(mut self, token: &str) -> Self {
        self.guard.set_token(token.trim());
        self
    }

    /// Sets the most listings without the token, and the most with it. The default is 100,000.
    pub fn max_listings(self, max_listings: usize) -> Self {
        self.table.lock().max_listings = max_listings;
        self
    }

    /// Sets the most listings of one address without the token. The default is 256, and 0 keeps the
    /// list to the operator's own servers.
    pub fn max_per_address(self, max_per_address: usize) -> Self {
        self.table.lock().max_per_address = max_per_address;
        self
    }

    /// Has `greet` run once the master is listening: the place to show its join string under `run`.
    pub fn on_listening(self, greet: impl FnOnce(&ServerNet) + Send + Sync + 'static) -> Self {
        Self { on_listening: Some(Box::new(greet)), ..self }
    }

    /// Shares the list with the other masters that use the Valkey or Redis at `url`, which is
    /// `redis://[user:password@]host[:port][/database]`. It needs the feature `redis`.
    ///
    /// A bad URL or password is an error. A store that is down is logged, and tried until it is back.
    #[cfg(feature = "redis")]
    pub fn store(self, url: &str) -> crate::Result<Self> {
        Ok(Self { store: Some(super::store::Store::open(url)?), ..self })
    }

    fn register(&mut self, net: &ServerNet, from: Visitor, call: Register) -> Result<(), Refusal> {
        let Register { secret, mut entry } = call;
        entry.address = self.check_change(net, from, entry.address)?;
        if entry.check_size().is_err() || entry.address.port() == 0 || entry.tcp_port == Some(0) {
            return Err(Refusal::BadEntry);
        }
        let id = ListingId::of(&secret, entry.address);
        let listing = Listing { entry, household: (!from.has_token).then(|| household(from.ip)) };
        self.table.lock().change(id, Some(listing), net.time() + LEASE)
    }

    fn withdraw(&mut self, net: &ServerNet, from: Visitor, call: &Withdraw) -> Result<(), Refusal> {
        let id = ListingId::of(&call.secret, self.check_change(net, from, call.address)?);
        self.table.lock().change(id, None, net.time() + LEASE)
    }

    fn query(&mut self, net: &ServerNet, from: Visitor, query: &Query) -> Result<Page, Refusal> {
        self.guard.allow_query(net.time(), from)?;
        Ok(self.table.lock().page(query, from.ip))
    }

    /// The address whose listing `from` may change, when it names `claimed`.
    fn check_change(
        &mut self,
        net: &ServerNet,
        from: Visitor,
        claimed: SocketAddr,
    ) -> Result<SocketAddr, Refusal> {
        self.guard.allow_change(net.time(), from, self.table.lock().max_per_address)?;
        match claimed.ip().to_canonical() {
            ip if ip.is_unspecified() => Ok(SocketAddr::new(from.ip, claimed.port())),
            ip if ip == from.ip || from.has_token => Ok(SocketAddr::new(ip, claimed.port())),
            _ => Err(Refusal::NotYourAddress(from.ip)),
        }
    }
}

fn visitor(net: &ServerNet, player: PlayerId) -> Visitor {
    *net.data(player).expect("approval attaches one to every player")
}

impl ServerCallbacks for Master {
    fn on_pre_start_network(&mut self, _: Role, config: &mut ServerConfig) {
        config.max_players = self.table.lock().max_listings.saturating_mul(2).saturating_add(BROWSERS);
        config.tick_rate = 1;
        let limits = &mut config.limits;
        (limits.login_data, limits.message_to_server, limits.unreliable_message) =
            (MAX_CALL, MAX_CALL, MAX_CALL);
        (limits.message_to_client, limits.send_queue) = (2 << 20, 4 << 20);
    }

    fn on_server_initialized(&mut self, net: &ServerNet) {
        #[cfg(feature = "redis")]
        self.store.iter_mut().for_each(|store| store.start(net, &self.table));
        self.on_listening.take().into_iter().for_each(|greet| greet(net));
    }

    #[cfg(feature = "redis")]
    fn on_server_uninitialized(&mut self, _: &ServerNet) {
        self.store.iter_mut().for_each(super::store::Store::stop);
    }

    fn on_player_approval(&mut self, net: &ServerNet, approval: &mut Approval<'_>) -> Result<(), Denial> {
        let (token, ip) = (approval.login().unwrap_or(""), approval.address().ip());
        approval.attach(self.guard.admit(net.time(), ip, token.trim(), self.table.lock().max_per_address)?);
        Ok(())
    }

    fn on_player_connected(&mut self, net: &ServerNet, player: PlayerId) {
        self.guard.enter(visitor(net, player));
    }

    /// Its listings stay for their lease, as it may be renewing them with another master.
    fn on_player_disconnected(&mut self, net: &ServerNet, player: PlayerId, _: DisconnectReason) {
        self.guard.leave(visitor(net, player));
    }

    fn on_tick(&mut self, net: &ServerNet, _: Duration) {
        self.table.lock().expire(net.time());
        self.guard.tidy(net.time());
    }

    fn route_rpc(&mut self, net: &ServerNet, call: &mut Call<'_, ServerNet>) {
        let player = call.sender();
        // A server whose address has changed is listed where it is now.
        let from = || {
            let joined = visitor(net, player);
            Visitor { ip: net.address(player).map_or(joined.ip, |address| address.ip()), ..joined }
        };
        call.handle(|register: Register| self.register(net, from(), register));
        call.handle(|withdraw: Withdraw| _ = self.withdraw(net, from(), &withdraw));
        call.handle(|query: Query| self.query(net, from(), &query));
    }
}
