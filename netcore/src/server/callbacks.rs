use std::time::Duration;

use super::{Approval, ServerConfig, ServerNet, TimerId};
use crate::dialect::{GuestId, GuestMessage};
use crate::rpc::{Call, RpcError};
use crate::{Denial, DisconnectReason, PlayerId, Role};

/// What a game's server does. Every method has a default.
///
/// Callbacks run on the thread that polls, one at a time, and may call anything on `net`.
#[allow(unused_variables)]
pub trait ServerCallbacks {
    /// Runs first, before any socket exists. Changes to `config` take effect.
    fn on_pre_start_network(&mut self, role: Role, config: &mut ServerConfig) {}

    /// The server is listening, and has no player yet.
    fn on_server_initialized(&mut self, net: &ServerNet) {}

    /// A dialect's client says something other than a login before it is a player, such as a ping or a
    /// registration. Answer with [`ServerNet::send_to_guest`]. A panic costs it its connection.
    fn on_guest_message(&mut self, net: &ServerNet, guest: GuestId, message: GuestMessage<'_>) {}

    /// A client has passed the checks of version, ban, password and capacity.
    ///
    /// `Ok` approves it unless [`Approval::wait`] was called; an error or a panic denies it.
    fn on_player_approval(&mut self, net: &ServerNet, approval: &mut Approval<'_>) -> Result<(), Denial> {
        Ok(())
    }

    /// A player is in. Calls sent from here reach it after the buffer.
    fn on_player_connected(&mut self, net: &ServerNet, player: PlayerId) {}

    /// The player's connection is encrypted, as it has been since before its login. Never for a dialect.
    fn on_security_initialized(&mut self, net: &ServerNet, player: PlayerId) {}

    /// A player has been silent for `Limits::interruption`. It is still connected, and reliable calls to
    /// it wait. Next comes [`Self::on_player_resumed`] or its disconnect.
    fn on_player_interrupted(&mut self, net: &ServerNet, player: PlayerId) {}

    /// An interrupted player is back. What it sent meanwhile comes next.
    fn on_player_resumed(&mut self, net: &ServerNet, player: PlayerId) {}

    /// The last that is heard of a player. Its data, address and groups can still be read, and its
    /// objects go afterwards.
    fn on_player_disconnected(&mut self, net: &ServerNet, player: PlayerId, reason: DisconnectReason) {}

    /// Runs last, when every player has gone and the ports are free again.
    fn on_server_uninitialized(&mut self, net: &ServerNet) {}

    /// Runs at the tick rate. `elapsed` is one period, or several if ticks had to be skipped.
    fn on_tick(&mut self, net: &ServerNet, elapsed: Duration) {}

    /// A timer from [`ServerNet::set_timer`] or [`ServerNet::set_interval`] is due.
    fn on_timer(&mut self, net: &ServerNet, timer: TimerId) {}

    /// [`ServerNet::wake`] has been called, once or more, since this last ran.
    fn on_wake(&mut self, net: &ServerNet) {}

    /// A player's call could not be handled. The default logs it.
    fn on_rpc_error(&mut self, net: &ServerNet, from: PlayerId, error: &RpcError) {
        log::log!(error.level, "{from}: {error}");
    }

    /// Offers a call to the game's handlers. `#[netcore::rpcs]` writes this method.
    fn route_rpc(&mut self, net: &ServerNet, call: &mut Call<'_, ServerNet>) {}
}

/// A server with every default.
impl ServerCallbacks for () {}
