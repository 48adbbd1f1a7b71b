use std::any::Any;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use super::approval::Decision;
use super::listening::Addresses;
use super::timers::{TimerId, Timers};
use crate::base::Map;
use crate::driver::Endpoint;
use crate::lifecycle::{Customs, Passes};
use crate::objects::Authority;
use crate::{Drops, Kick, Limits, PlayerId, PublicKey, Stats, Time};

/// What is known about a player from its approval until the end of its disconnect callback.
#[derive(Clone)]
pub(super) struct Profile {
    pub address: SocketAddr,
    pub game_version: u32,
    pub is_local: bool,
    pub dialect: Option<Arc<Customs>>,
    pub data: Option<Arc<dyn Any + Send + Sync>>,
}

/// What waits for the game's thread. It holds the game's own values, whose `Drop` may call back in,
/// so nothing in it is dropped while it is locked.
#[derive(Default)]
pub(super) struct Desk {
    pub profiles: Map<PlayerId, Profile>,
    pub decisions: Vec<Decision>,
    pub timers: Timers,
    pub woken: bool,
    pub closed: bool,
    pub attending: super::attendants::Attending,
}

impl Desk {
    #[inline]
    pub fn next_work(&self) -> Time {
        if self.woken || !self.decisions.is_empty() { Time::ZERO } else { self.timers.next() }
    }
}

struct Shared {
    endpoint: Arc<Endpoint<Authority>>,
    desk: Mutex<Desk>,
    addresses: Addresses,
    key: PublicKey,
    limits: Limits,
    passes: Option<Mutex<Passes>>,
}

/// A server's side of the network: it sends calls, and manages players, groups and timers.
///
/// A clone is a handle for another thread. What that sends or stops wakes the loop.
#[derive(Clone)]
pub struct ServerNet(Arc<Shared>);

impl ServerNet {
    pub(super) fn new(
        endpoint: Arc<Endpoint<Authority>>,
        addresses: Addresses,
        key: PublicKey,
        limits: &Limits,
        passes: Option<Passes>,
    ) -> Self {
        Self(Arc::new(Shared {
            endpoint,
            desk: Mutex::default(),
            addresses,
            key,
            limits: limits.clone(),
            passes: passes.map(Mutex::new),
        }))
    }

    #[inline]
    pub(crate) fn endpoint(&self) -> &Endpoint<Authority> {
        &self.0.endpoint
    }

    #[inline]
    pub(super) fn desk(&self) -> MutexGuard<'_, Desk> {
        self.0.desk.lock()
    }

    pub(super) fn limits(&self) -> &Limits {
        &self.0.limits
    }

    pub(super) fn passes(&self) -> Option<&Mutex<Passes>> {
        self.0.passes.as_ref()
    }

    pub(super) fn submit(&self, decision: Decision) {
        let mut desk = self.desk();
        if !desk.closed {
            desk.decisions.push(decision);
            self.endpoint().waker.wake();
        }
    }

    /// The first address that the server listens on, with its real port.
    pub fn local_addr(&self) -> SocketAddr {
        self.0.addresses.first()
    }

    /// Every address that the server listens on for native clients, in the order given.
    pub fn local_addrs(&self) -> &[SocketAddr] {
        &self.0.addresses.native
    }

    /// The address of each dialect, in the order given.
    pub fn dialect_addrs(&self) -> &[SocketAddr] {
        &self.0.addresses.dialects
    }

    /// The key that clients pin.
    pub fn public_key(&self) -> PublicKey {
        self.0.key
    }

    /// The part of [`Self::join_string`] before the key.
    pub fn join_address(&self) -> String {
        self.0.addresses.to_string()
    }

    /// The address and the key as `host:port#key`, or with TCP to fall back on as
    /// `host:port,tcp://host:port#key`. Behind a wildcard address or a NAT, put the host that players reach in its place.
    pub fn join_string(&self) -> String {
        format!("{}#{}", self.0.addresses, self.0.key)
    }

    /// The server's clock, which starts with the server.
    pub fn time(&self) -> Time {
        self.endpoint().clock.now()
    }

    /// The connected players, oldest first.
    pub fn players(&self) -> Vec<PlayerId> {
        let mut players: Vec<_> = self.endpoint().read(|hub| hub.roster.players.keys().copied().collect());
        players.sort_unstable();
        players
    }

    /// How many players are connected.
    pub fn player_count(&self) -> usize {
        self.endpoint().read(|hub| hub.roster.players.len())
    }

    /// Whether `player` is connected.
    pub fn is_connected(&self, player: PlayerId) -> bool {
        self.endpoint().read(|hub| hub.roster.players.contains_key(&player))
    }

    fn profile<T>(&self, player: PlayerId, read: impl FnOnce(&Profile) -> T) -> Option<T> {
        self.desk().profiles.get(&player).map(read)
    }

    /// The data that approval attached to `player`, if it is a `T`.
    pub fn data<T: Any + Send + Sync>(&self, player: PlayerId) -> Option<Arc<T>> {
        self.profile(player, |profile| profile.data.clone())??.downcast().ok()
    }

    /// Where `player` is now or, in its disconnect callback, where it joined from.
    pub fn address(&self, player: PlayerId) -> Option<SocketAddr> {
        let current =
            self.endpoint().read(|hub| hub.roster.link(player).map(|link| link.route().path.remote));
        current.or_else(|| self.profile(player, |profile| profile.address))
    }

    /// The version of the game that `player` runs.
    pub fn game_version(&self, player: PlayerId) -> Option<u32> {
        self.profile(player, |profile| profile.game_version)
    }

    /// Whether `player` is a listen server's own.
    pub fn is_local(&self, player: PlayerId) -> bool {
        self.profile(player, |profile| profile.is_local).unwrap_or(false)
    }

    /// Whether the connection to `player` is encrypted, as it is unless it speaks a dialect.
    pub fn is_secure(&self, player: PlayerId) -> bool {
        self.profile(player, |profile| profile.dialect.is_none()).unwrap_or(false)
    }

    /// How the connection to `player` is doing.
    pub fn stats(&self, player: PlayerId) -> Option<Stats> {
        if self.endpoint().read(|hub| hub.has_gathered()) {
            self.endpoint().change_quickly(|hub, now| hub.spill(now));
        }
        self.endpoint().read(|hub| hub.roster.link(player).map(|link| link.stats()))
    }

    /// All that the server has dropped since it started, from players and strangers.
    pub fn drops(&self) -> Drops {
        self.endpoint().read(|hub| {
            let mut drops = hub.roster.links.drops.clone();
            hub.roster.links.iter().for_each(|(_, link, _)| drops.merge(link.drops()));
            drops
        })
    }

    /// Kicks `player`, with a text or a `(code, text)`. What was sent to it before still arrives.
    pub fn close_connection(&self, player: PlayerId, reason: impl Into<Kick>) {
        let Kick(reason) = reason.into();
        self.endpoint().change(|hub, now| hub.close(now, player, reason));
    }

    /// Refuses `address` from now on, and kicks those who play from it. For IPv6 this covers its /64.
    pub fn ban(&self, address: IpAddr) {
        self.endpoint().change(|hub, now| hub.ban(now, address));
    }

    /// Lifts a ban.
    pub fn unban(&self, address: IpAddr) {
        self.endpoint().change(|hub, _| hub.roster.admission.set_banned(address, false));
    }

    /// Stops the server: every player is disconnected, and then `on_server_uninitialized` runs.
    pub fn disconnect(&self) {
        self.endpoint().change(|hub, now| hub.stop(now));
    }

    /// Sends what is queued now, without waiting for the end of a poll.
    pub fn flush(&self) {
        self.endpoint().flush();
    }

    /// Has `on_wake` run soon: how another thread says that it has left work for the game.
    pub fn wake(&self) {
        self.desk().woken = true;
        self.endpoint().waker.wake();
    }

    /// Has `on_timer` run once, after `delay`.
    pub fn set_timer(&self, delay: Duration) -> TimerId {
        self.add_timer(delay, false)
    }

    /// Has `on_timer` run every `period`.
    pub fn set_interval(&self, period: Duration) -> TimerId {
        self.add_timer(period, true)
    }

    /// Stops a timer, even one that is already due.
    pub fn cancel_timer(&self, timer: TimerId) {
        self.desk().timers.cancel(timer);
    }

    fn add_timer(&self, delay: Duration, repeats: bool) -> TimerId {
        let timer = self.desk().timers.add(self.time(), delay, repeats);
        self.endpoint().waker.wake();
        timer
    }
}
