//! Following a server's redirect.

use std::time::Duration;

use super::{Client, ClientCallbacks};
use crate::driver::Address;
use crate::lifecycle::Redirect;
use crate::{ConnectFailure, DisconnectReason, Time};

/// More redirects in a row than this are a loop.
const MAX_HOPS: u32 = 8;
/// A stay of this length ends a row of redirects.
const SETTLED: Duration = Duration::from_secs(2);

/// How the client came to its present server.
#[derive(Default)]
pub(super) struct Journey {
    hops: u32,
    pub connected_at: Time,
}

/// What a redirect adds to the address that it names.
#[derive(Clone, Debug)]
pub(crate) struct Referral {
    pub pass: Vec<u8>,
    /// Whether the server that gave the key was itself verified.
    pub verified: bool,
}

/// Where an attempt goes.
#[derive(Clone)]
pub(crate) struct Destination {
    pub address: Address,
    pub referral: Option<Referral>,
}

impl Client {
    /// A redirect at approval is part of one attempt. A later one ends the connection and starts another.
    pub(super) fn follow(
        &mut self,
        game: &mut (impl ClientCallbacks + ?Sized),
        redirect: Redirect,
        was_connected: bool,
    ) {
        let stay = self.runtime.clock.now() - self.journey.connected_at;
        self.journey.hops = if was_connected && stay >= SETTLED { 1 } else { self.journey.hops + 1 };
        let address = match Address::parse_server(&redirect.address) {
            Ok(_) if self.journey.hops > MAX_HOPS => Err(ConnectFailure::TooManyRedirects),
            Ok(address @ Address { key: Some(_), .. }) => Ok(address),
            _ => Err(ConnectFailure::ProtocolViolation),
        };
        let shown = address.as_ref().ok().map(|address| address.text.clone());
        let follows = self.net.0.change(|sessions, now| {
            let referral =
                Some(Referral { pass: redirect.pass, verified: sessions.current.attempt.is_verified });
            sessions.redirect(now, address.map(|address| Destination { address, referral }))
        });
        if was_connected {
            game.on_disconnected_from_server(&self.net, DisconnectReason::Redirected);
        }
        if let Some(address) =
            shown.filter(|_| follows && self.net.0.read(|sessions| sessions.is_redirecting()))
        {
            game.on_redirecting_to_server(&self.net, &address);
        }
    }
}
