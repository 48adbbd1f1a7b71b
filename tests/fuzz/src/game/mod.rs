//! A game that uses all that netcore has, and checks the order of its callbacks.

pub mod moves;
mod server;
mod view;

use netcore::prelude::*;
use netcore::{Limits, Rate, ServerKey};
use serde::{Deserialize, Serialize};

pub use self::server::Game;
pub use self::view::View;
use crate::raw::IMPOSTOR_KEY;

pub const REDIRECT_SECRET: &str = "a secret of both servers";

/// The real server's too, so that a pass for one is good at the other.
pub fn key() -> ServerKey {
    static KEY: std::sync::LazyLock<ServerKey> =
        std::sync::LazyLock::new(|| ServerKey::from_secret(IMPOSTOR_KEY));
    KEY.clone()
}

pub fn server_config() -> ServerConfig {
    Server::builder().key(key()).tick_rate(0).redirect_secret(REDIRECT_SECRET)
}

/// Limits that a short script can reach.
pub fn tight_limits() -> Limits {
    let mut limits = Limits::default();
    (limits.message_to_client, limits.message_to_server, limits.login_data) = (20_000, 20_000, 100);
    (limits.send_queue, limits.held_calls, limits.open_requests) = (100_000, 50_000, 3);
    (limits.buffer, limits.buffer_per_player, limits.all_objects) = (8000, 2000, 8000);
    (limits.all_send_queues, limits.all_receive_buffers) = (120_000, 120_000);
    (limits.inbound_calls, limits.inbound_bytes) = (Rate::per_second(20), Rate::per_second(10_000));
    limits
}

macro_rules! calls {
    ($($name:ident($($option:tt)*))*) => {$(
        #[derive(Rpc, Serialize, Deserialize)]
        #[rpc($($option)*)]
        pub struct $name(pub String);
    )*};
}

calls! {
    Say(keep_last = 3, any_level)
    Load(channel = 0)
    Bulk(channel = 3)
    Loose(unordered)
    Blip(unreliable)
    Beat(sequenced)
    Poke(anyone)
    Fire(channel = 1)
    Ask(reply = String)
    AskLater(reply = Vec<String>, unordered, channel = 7)
    Unheard(reply = ())
}

#[derive(Rpc, Serialize, Deserialize)]
pub struct Score {
    #[rpc(key)]
    pub team: u8,
    #[serde(default)]
    pub points: u32,
}

/// Only the honest player asks for these.
#[derive(Rpc, Serialize, Deserialize)]
#[rpc(any_level)]
pub struct Echo;

#[derive(Object, Clone, Debug, Default)]
pub struct Ship {
    #[object(step = 0.01)]
    pub position: [f32; 2],
    #[object(step = 0.5)]
    pub heading: f64,
    pub name: String,
    #[object(owner_only)]
    pub ammo: u16,
    #[object(default)]
    pub health: u8,
}

#[derive(Object, Debug, Default)]
#[object(rate = 10, priority = 4)]
pub struct Rock(pub u32);
