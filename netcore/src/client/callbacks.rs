use std::fmt;

use serde::Deserialize;

use super::{BufferedRpc, ClientConfig, ClientNet};
use crate::rpc::{Call, Decode, GuestMessage, RpcError, read_tagged};
use crate::{ConnectFailure, DisconnectReason, GroupId, Result, Role, Security, codec};

/// What a game's client does. Every method has a default.
///
/// Callbacks run on the thread that polls, one at a time, and may call anything on `net`.
/// Each attempt ends in one failure, or in one connected and one disconnected callback.
#[allow(unused_variables)]
pub trait ClientCallbacks {
    /// Runs at the start of each attempt, before its first packet. Changes to `config` take effect.
    fn on_pre_start_network(&mut self, role: Role, config: &mut ClientConfig) {}

    /// A dialect's server says something before it has answered the login, such as its greeting.
    fn on_guest_message(&mut self, net: &ClientNet, message: GuestMessage<'_>) {}

    /// The server has approved this client.
    fn on_connected_to_server(&mut self, net: &ClientNet, approval: ApprovalData<'_>) {}

    /// The attempt is over without a connection. The default logs the reason.
    fn on_failed_to_connect(&mut self, net: &ClientNet, reason: ConnectFailure) {
        log::warn!("cannot connect: {reason}");
    }

    /// The connection is encrypted, as it has been since before the login. Never for a dialect.
    fn on_security_initialized(&mut self, net: &ClientNet, security: Security) {}

    /// Shows a whole buffer, even an empty one, before any of it runs: the server's on joining, and a
    /// group's on being added to it.
    ///
    /// The objects that come with it appear next, and then what stays in `rpcs` runs, in order.
    /// Take an entry out to drop it, to keep it for later
    /// or to [`run`](BufferedRpc::run) it now.
    fn on_pre_buffered_rpcs(&mut self, net: &ClientNet, group: Option<GroupId>, rpcs: &mut Vec<BufferedRpc>) {
    }

    /// The server has been silent for `Limits::interruption`: the time to show "reconnecting". Reliable
    /// calls wait. Next comes [`Self::on_connection_resumed`] or the disconnect.
    fn on_connection_interrupted(&mut self, net: &ClientNet) {}

    /// The server is heard again, and this is still the same player. What it sent meanwhile comes next.
    fn on_connection_resumed(&mut self, net: &ClientNet) {}

    /// The connection is over.
    fn on_disconnected_from_server(&mut self, net: &ClientNet, reason: DisconnectReason) {}

    /// The server has sent this client on to `address`, which it joins next with the same login data,
    /// unless the game disconnects. After a redirect at approval no other callback ends the first try.
    fn on_redirecting_to_server(&mut self, net: &ClientNet, address: &str) {}

    /// A call from the server could not be handled. The default logs it.
    fn on_rpc_error(&mut self, net: &ClientNet, error: &RpcError) {
        log::log!(error.level, "{error}");
    }

    /// Offers a call to the game's handlers. `#[netcore::rpcs]` writes this method.
    fn route_rpc(&mut self, net: &ClientNet, call: &mut Call<'_, ClientNet>) {}
}

/// A client with every default.
impl ClientCallbacks for () {}

/// What the server approved this client with.
#[derive(Clone, Copy)]
pub struct ApprovalData<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) max_depth: usize,
}

/// Leaves the bytes out, as they often hold a token.
impl fmt::Debug for ApprovalData<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ApprovalData").finish_non_exhaustive()
    }
}

impl<'a> ApprovalData<'a> {
    /// Whether the server approved without any data.
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// The message that the server gave to `approve_with_message`, or a dialect's answer, if it is an `R`.
    pub fn message<R: Decode<'a>>(&self) -> Option<R> {
        read_tagged(self.bytes, self.max_depth)
    }

    /// The data, as the type that the server gave to `approve_with`.
    pub fn read<T: Deserialize<'a>>(&self) -> Result<T> {
        Ok(codec::decode_value(self.bytes, self.max_depth)?)
    }
}
