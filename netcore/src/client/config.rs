use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use serde::Serialize;
use zeroize::Zeroizing;

use super::{Client, ClientCallbacks};
use crate::codec::{self, CodecError};
use crate::dialect::Dialect;
use crate::driver::{Binder, Runtime};
use crate::rpc::tagged;
use crate::transport::{Transport, Waker};
use crate::{Conditions, Limits, PublicKey, Result, Role, Rpc};

pub(super) type Resolver = Arc<dyn Fn(&str, u16) -> io::Result<Vec<SocketAddr>> + Send + Sync>;

/// How a client connects. Set it with the chained methods, or through the fields in
/// [`ClientCallbacks::on_pre_start_network`].
#[must_use = "finish with connect"]
#[derive(Clone)]
#[non_exhaustive]
pub struct ClientConfig {
    /// The server's password. Empty, the default, means none.
    pub password: String,
    /// This build's version of the game. The default is 0.
    pub game_version: u32,
    /// The server must hold one of these, unless its join string names a key.
    pub pinned_keys: Vec<PublicKey>,
    /// Whether a server outside the local network may be joined with no key to check it by.
    pub allow_unverified_server: bool,
    /// Sizes, rates and timeouts.
    pub limits: Limits,
    /// A simulated bad network between this client and its server.
    pub conditions: Option<Conditions>,
    pub(super) dialect: Option<Dialect>,
    pub(super) address: String,
    /// An address that needs no key, as a finder heard it on the LAN.
    pub(super) found_on_lan: Option<String>,
    pub(super) login: Result<Zeroizing<Vec<u8>>, CodecError>,
    pub(super) resolver: Option<Resolver>,
    pub(super) connector: Option<Binder>,
}

impl Default for ClientConfig {
    fn default() -> Self {
        Self {
            password: String::new(),
            game_version: 0,
            pinned_keys: Vec::new(),
            allow_unverified_server: false,
            limits: Limits::default(),
            conditions: None,
            dialect: None,
            address: String::new(),
            found_on_lan: None,
            login: Ok(Zeroizing::default()),
            resolver: None,
            connector: None,
        }
    }
}

impl ClientConfig {
    /// Sets the data that the server's `on_player_approval` reads.
    pub fn login(mut self, data: &(impl Serialize + ?Sized)) -> Self {
        self.set_login(data);
        self
    }

    /// As [`Self::login`], for `on_pre_start_network`.
    pub fn set_login(&mut self, data: &(impl Serialize + ?Sized)) {
        let mut bytes = Zeroizing::default();
        self.login = codec::encode_value(data, &mut bytes).map(|()| bytes);
    }

    /// Logs in with a message, as a dialect must. The server reads it with `Approval::message`.
    pub fn login_message(mut self, message: &impl Rpc) -> Self {
        self.set_login_message(message);
        self
    }

    /// As [`Self::login_message`], for `on_pre_start_network`.
    pub fn set_login_message(&mut self, message: &impl Rpc) {
        self.login = tagged(message).map(Zeroizing::new);
    }

    /// Speaks another protocol, in plaintext. Outside the local network that needs
    /// [`Self::allow_unverified_server`].
    pub fn dialect(self, dialect: Dialect) -> Self {
        Self { dialect: Some(dialect), ..self }
    }

    /// In `on_pre_start_network`, the `host:port` that the attempt is for: the place to choose its
    /// password and login data, which otherwise stay as they were for the last server.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Sets the server's password, which never crosses the wire.
    pub fn password(self, password: impl Into<String>) -> Self {
        Self { password: password.into(), ..self }
    }

    /// Sets this build's version of the game.
    pub fn game_version(self, game_version: u32) -> Self {
        Self { game_version, ..self }
    }

    /// Adds a key that the server may hold. Once there is one, a server with any other is refused.
    pub fn pin_key(mut self, key: PublicKey) -> Self {
        self.pinned_keys.push(key);
        self
    }

    /// Allows joining any address without a key. Whoever is on the path can then pose as the server,
    /// and read the login data.
    pub fn allow_unverified_server(self) -> Self {
        Self { allow_unverified_server: true, ..self }
    }

    /// Sets sizes, rates and timeouts.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Puts a simulated bad network between this client and its server.
    pub fn conditions(self, conditions: Conditions) -> Self {
        Self { conditions: Some(conditions), ..self }
    }

    /// Looks host names up with `resolver` in place of the system's. It runs on a thread of its own.
    pub fn resolver(
        self,
        resolver: impl Fn(&str, u16) -> io::Result<Vec<SocketAddr>> + Send + Sync + 'static,
    ) -> Self {
        Self { resolver: Some(Arc::new(resolver)), ..self }
    }

    /// Uses the transport that `open` makes for the server's address, in place of UDP or TCP.
    /// Each attempt opens its own.
    pub fn transport<T: Transport + 'static>(
        self,
        open: impl Fn(SocketAddr) -> io::Result<T> + Send + Sync + 'static,
    ) -> Self {
        Self { connector: Some(Arc::new(move |server| Ok(Box::new(open(server)?)))), ..self }
    }

    /// Starts connecting to `host:port` or `host:port#key`, and returns at once. It is UDP unless it
    /// starts with `tcp://`. Of several addresses between commas, each is tried a second after the last.
    ///
    /// An error here is the game's mistake. How the attempt ends comes as a callback, from `poll`.
    pub fn connect(
        self,
        address: impl ToString,
        game: &mut (impl ClientCallbacks + ?Sized),
    ) -> Result<Client> {
        Client::start(self, &address.to_string(), Role::Client, game, Runtime::real(Waker::new())?)
    }
}
