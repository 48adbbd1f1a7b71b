use std::sync::Arc;

use super::machine::Sessions;
use crate::driver::{Address, Endpoint};
use crate::rpc::{Replier, ReplyAddress, ReplyStatus, Request, Side, WriteReply};
use crate::{Error, PlayerId, RequestId, Result, Role, Rpc, Stats, Target, Time};

/// A client's side of the network: it sends calls, and manages the connection.
///
/// A clone is a handle for another thread. What that sends wakes the loop.
#[derive(Clone)]
pub struct ClientNet(pub(super) Arc<Endpoint<Sessions>>);

impl ClientNet {
    #[inline]
    pub(crate) fn endpoint(&self) -> &Endpoint<Sessions> {
        &self.0
    }

    /// Calls the server. While connecting, a reliable call waits and an unreliable one is dropped.
    #[inline]
    pub fn rpc(&self, call: &impl Rpc) -> Result<()> {
        self.0.change_quickly(|sessions, now| sessions.newest().call(now, None, call))
    }

    /// Asks the server to pass a call on to other players, which the type's `#[relay]` hook decides.
    pub fn relay<'a>(&self, target: impl Into<Target<'a>>, call: &impl Rpc) -> Result<()> {
        let target = target.into();
        self.0.change_quickly(|sessions, now| sessions.newest().relay(now, None, target, call))
    }

    /// Asks the server. The type's `#[reply]` handler gets exactly one outcome, with the returned id.
    pub fn request(&self, request: &impl Request) -> Result<RequestId> {
        self.0.change(|sessions, now| sessions.newest().request(now, None, request))
    }

    /// Sends a message to a dialect's server without waiting to be accepted: a ping, a registration,
    /// or the login if the configuration gave none.
    pub fn send_as_guest(&self, message: &impl Rpc) -> Result<()> {
        self.0.change(|sessions, now| sessions.newest().send_as_guest(now, message))
    }

    /// Sends what is queued now, without waiting for the end of a poll.
    pub fn flush(&self) {
        self.0.flush();
    }

    /// Holds every call and object back, as while a level loads. Unreliable calls are dropped meanwhile.
    /// A disconnect still gets through, and what is held goes with it.
    pub fn hold(&self) {
        self.0.change_quickly(|sessions, _| sessions.newest().held = true);
    }

    /// Lets held calls run, in order.
    pub fn release(&self) {
        self.0.change_quickly(|sessions, _| sessions.newest().held = false);
    }

    /// Leaves, or cancels the attempt. The callback comes once what was sent before has arrived.
    pub fn disconnect(&self) {
        self.0.change(Sessions::disconnect);
    }

    /// Leaves if need be, and then joins as a new player at the address that the game last gave.
    /// While a redirect is about to be followed, this does nothing.
    pub fn reconnect(&self) {
        self.0.change(|sessions, now| sessions.reconnect(now, None));
    }

    /// Leaves if need be, and then joins another address. See [`ClientConfig::address`](crate::ClientConfig::address).
    pub fn connect(&self, address: impl ToString) -> Result<()> {
        let address = Address::parse_server(&address.to_string())?;
        if self.0.read(|sessions| sessions.role == Role::Host) {
            let problem = "a host's own player can join only its own server; start a Client for another";
            return Err(Error::Address { text: address.text, problem });
        }
        self.0.change(|sessions, now| sessions.reconnect(now, Some(address)));
        Ok(())
    }

    /// Whether the server has approved this client, and neither side has closed since.
    pub fn is_connected(&self) -> bool {
        self.0.read(|sessions| sessions.current.attempt.is_connected())
    }

    /// This client's id, from `on_connected_to_server` until another attempt starts. A dialect gives none.
    pub fn player_id(&self) -> Option<PlayerId> {
        self.0.read(|sessions| sessions.current.attempt.player)
    }

    /// An estimate of the server's clock. During a connection it never runs backwards, and takes
    /// corrections by running up to 5% fast or slow.
    pub fn time(&self) -> Time {
        self.0.change(|sessions, now| sessions.read_clock(now, false))
    }

    /// As [`Self::time`], less the time that packets take to arrive: the moment that the newest state
    /// is from, and so the clock for an [`Interpolation`](crate::Interpolation).
    pub fn arrival_time(&self) -> Time {
        self.0.change(|sessions, now| sessions.read_clock(now, true))
    }

    /// How the connection is doing.
    pub fn stats(&self) -> Stats {
        self.0.read(|Sessions { current, .. }| Stats {
            backlog: current.backlog(),
            ..current.attempt.link().map(|link| link.stats()).unwrap_or_default()
        })
    }
}

impl Side for ClientNet {
    type Sender = Option<PlayerId>;
}

impl Replier for ClientNet {
    fn send_reply(&self, to: ReplyAddress, status: ReplyStatus, value: WriteReply<'_>) -> Result<()> {
        self.0.change_quickly(|sessions, now| sessions.newest().reply(now, to, status, value))
    }
}
