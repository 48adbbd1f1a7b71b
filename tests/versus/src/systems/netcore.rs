//! netcore through its public API: one typed call per message, and defaults but for the rate caps.

use std::time::Duration;

use anyhow::Result;
use netcore::Rate;
use netcore::prelude::*;
use serde::{Deserialize, Serialize};

use super::api::{self, Delivery, Endpoint, Handler, Invitation, Setup, Wire};

#[derive(Rpc, Serialize, Deserialize)]
struct Reliable<'a>(&'a [u8]);

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(unreliable)]
struct Unreliable<'a>(&'a [u8]);

/// The workload's handler, as either side's game.
struct Game<'a, H> {
    handler: &'a mut H,
    players: &'a mut Vec<PlayerId>,
}

#[netcore::rpcs]
impl<H: Handler> ServerCallbacks for Game<'_, H> {
    fn on_player_connected(&mut self, _: &ServerNet, player: PlayerId) {
        self.players.push(player);
    }

    #[rpc]
    fn reliable(&mut self, net: &ServerNet, from: PlayerId, message: Reliable<'_>) {
        // Nobody is denied, so ids count from 1 without gaps.
        self.handler
            .on_message(from.get() as usize - 1, message.0, |reply| net.rpc(from, &Reliable(reply)).unwrap());
    }

    #[rpc]
    fn unreliable(&mut self, net: &ServerNet, from: PlayerId, message: Unreliable<'_>) {
        self.reliable(net, from, Reliable(message.0));
    }
}

struct View<'a, H>(&'a mut H);

#[netcore::rpcs]
impl<H: Handler> ClientCallbacks for View<'_, H> {
    #[rpc]
    fn reliable(&mut self, net: &ClientNet, message: Reliable<'_>) {
        self.0.on_message(0, message.0, |reply| net.rpc(&Reliable(reply)).unwrap());
    }

    #[rpc]
    fn unreliable(&mut self, net: &ClientNet, message: Unreliable<'_>) {
        self.reliable(net, Reliable(message.0));
    }
}

pub struct Dedicated {
    server: Server,
    players: Vec<PlayerId>,
}

impl Dedicated {
    fn call(&self, target: Target<'_>, delivery: Delivery, message: &[u8]) {
        match delivery {
            Delivery::Reliable => self.server.net().rpc(target, &Reliable(message)).unwrap(),
            Delivery::Unreliable => self.server.net().rpc(target, &Unreliable(message)).unwrap(),
        }
    }
}

impl Endpoint for Dedicated {
    fn poll(&mut self, handler: &mut impl Handler, timeout: Duration) {
        self.server.poll(&mut Game { handler, players: &mut self.players }, timeout).unwrap();
    }

    fn flush(&mut self) {
        self.server.net().flush();
    }
}

impl api::Server for Dedicated {
    fn listen(setup: &Setup) -> Result<(Self, Invitation)> {
        let mut config = match setup.wire {
            Wire::Udp => Server::builder().listen("127.0.0.1:0"),
            Wire::Tcp => Server::builder().listen("tcp://127.0.0.1:0"),
        };
        config.max_players = setup.clients;
        (config.limits.inbound_calls, config.limits.inbound_bytes) = (Rate::UNLIMITED, Rate::UNLIMITED);
        let server = config.start(&mut ())?;
        let (address, credentials) = (
            server.net().local_addr(),
            serde_json::to_vec(&(setup.wire, server.net().public_key().to_string()))?,
        );
        Ok((Self { server, players: Vec::new() }, Invitation { address, credentials }))
    }

    fn players(&self) -> usize {
        self.players.len()
    }

    fn send(&mut self, player: usize, delivery: Delivery, message: &[u8]) {
        self.call(self.players[player].into(), delivery, message);
    }

    fn broadcast(&mut self, delivery: Delivery, message: &[u8]) {
        self.call(Target::All, delivery, message);
    }
}

impl Endpoint for Client {
    fn poll(&mut self, handler: &mut impl Handler, timeout: Duration) {
        Client::poll(self, &mut View(handler), timeout).unwrap();
    }

    fn flush(&mut self) {
        self.net().flush();
    }
}

impl api::Client for Client {
    fn connect(invitation: &Invitation) -> Result<Self> {
        let (wire, key): (Wire, &str) = serde_json::from_slice(&invitation.credentials)?;
        let scheme = if wire == Wire::Tcp { "tcp" } else { "udp" };
        Ok(Client::builder().connect(format!("{scheme}://{}#{key}", invitation.address), &mut ())?)
    }

    fn is_connected(&self) -> bool {
        self.net().is_connected()
    }

    fn send(&mut self, delivery: Delivery, message: &[u8]) {
        match delivery {
            Delivery::Reliable => self.net().rpc(&Reliable(message)).unwrap(),
            Delivery::Unreliable => self.net().rpc(&Unreliable(message)).unwrap(),
        }
    }
}
