//! The part of [`ServerNet`] that concerns the clients of dialects.

use std::net::SocketAddr;

use super::ServerNet;
use crate::dialect::GuestId;
use crate::{PlayerId, Result, Rpc};

impl ServerNet {
    /// Whether `player` is connected, in a protocol that carries the type `R`.
    pub fn can_send<R: Rpc>(&self, player: PlayerId) -> bool {
        self.endpoint().read(|hub| match hub.protocol(player) {
            Some(protocol) => protocol.number(R::INFO, 0).is_ok(),
            None => hub.roster.players.contains_key(&player),
        })
    }

    /// Sends a message to a guest, even if it has logged in since. If it has gone, this does nothing.
    pub fn send_to_guest(&self, guest: GuestId, message: &impl Rpc) -> Result<()> {
        self.endpoint().change_quickly(|hub, now| hub.send_to_guest(now, guest, message))
    }

    /// Where a guest is, while it is there.
    pub fn guest_address(&self, guest: GuestId) -> Option<SocketAddr> {
        self.endpoint()
            .read(|hub| Some(hub.roster.links.get(hub.roster.guest_slot(guest)?)?.0.route().path.remote))
    }

    /// Hangs up on a guest that has not become a player. What was sent to it before still arrives.
    pub fn close_guest(&self, guest: GuestId) {
        self.endpoint().change(|hub, now| hub.roster.close_guest(now, guest));
    }
}
