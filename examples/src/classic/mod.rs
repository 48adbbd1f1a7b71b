//! The datagrams of an arena shooter.
//!
//! No capture confirms the numbers 2 to 5, the width of a map's size, or the layouts of [`InfoAck`]
//! and [`Update`]. Change them here if your client differs.
#![allow(missing_docs, reason = "positions and velocities explain themselves")]

mod map;

use netcore::codec::{Packed, Tail};
use netcore::dialect::{Dialect, Login};
use netcore::{ConnectFailure, Denial, Rpc};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub use self::map::{BadMap, Map};

/// The port that existing clients send to.
pub const PORT: u16 = 1300;

/// What a list may take of a 1,200-byte datagram, after its type and its count.
const LIST_BYTES: usize = 1200 - 1 - 4;

/// The protocol, for a server or a client. A server approves each player with its [`ServerInfo`].
pub fn dialect() -> Dialect {
    Dialect::datagrams::<Announce>().confirmed_by(|info: &ServerInfo| InfoAck { sequence: info.sequence })
}

/// A client asks to join.
#[derive(Rpc, Serialize, Deserialize, Clone, Debug, PartialEq, Eq)]
#[rpc(id = 0, codec = Packed)]
pub struct Announce {
    pub name: Name,
}

impl Login for Announce {
    type Answer = ServerInfo;

    /// No datagram says no.
    fn answer(&self, _: Result<(), &ConnectFailure>) -> Option<ServerInfo> {
        None
    }

    fn verdict(_: &ServerInfo) -> Result<(), Denial> {
        Ok(())
    }
}

/// The answer to an [`Announce`], repeated until an [`InfoAck`] comes.
#[derive(Rpc, Serialize, Deserialize, Clone, Debug, PartialEq)]
#[rpc(id = 1, codec = Packed)]
pub struct ServerInfo {
    /// What the ack must echo. It is not the player's id.
    pub sequence: u32,
    pub map: Map,
    pub player_id: i32,
    pub x: f32,
    pub y: f32,
}

/// Says that the [`ServerInfo`] has arrived.
#[derive(Rpc, Serialize, Deserialize, Clone, Copy, Debug, PartialEq, Eq)]
#[rpc(id = 2, codec = Packed)]
pub struct InfoAck {
    pub sequence: u32,
}

/// A player's input. `vx` and `vy` are a direction of any length.
#[derive(Rpc, Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq)]
#[rpc(id = 3, codec = Packed)]
pub struct Update {
    /// In degrees.
    pub rotation: f32,
    pub firing: bool,
    pub vx: f32,
    pub vy: f32,
}

/// Announced once, and then simulated by each client.
#[derive(Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq)]
pub struct Bullet {
    pub id: u32,
    pub x: f32,
    pub y: f32,
    pub vx: f32,
    pub vy: f32,
    pub radius: f32,
    pub weapon: u8,
}

/// Bullets have been fired.
#[derive(Rpc, Serialize, Deserialize, Clone, Debug, PartialEq)]
#[rpc(id = 4, codec = Packed)]
pub struct NewBullets {
    pub bullets: Vec<Bullet>,
}

impl NewBullets {
    /// As many messages as it takes to keep each within 1,200 bytes.
    pub fn split(bullets: &[Bullet]) -> impl Iterator<Item = Self> {
        const BULLET_BYTES: usize = 25;
        bullets.chunks(LIST_BYTES / BULLET_BYTES).map(|some| Self { bullets: some.to_vec() })
    }
}

/// Bullets have hit something.
#[derive(Rpc, Serialize, Deserialize, Clone, Debug, PartialEq, Eq)]
#[rpc(id = 5, codec = Packed)]
pub struct RemoveBullets {
    pub ids: Vec<u32>,
}

impl RemoveBullets {
    /// As many messages as it takes to keep each within 1,200 bytes.
    pub fn split(ids: &[u32]) -> impl Iterator<Item = Self> {
        ids.chunks(LIST_BYTES / size_of::<u32>()).map(|some| Self { ids: some.to_vec() })
    }
}

/// A player's name: up to 16 ASCII characters, which may be control characters.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Name(String);

impl Name {
    const MAX_LEN: usize = 16;

    /// What the existing client makes of `text`: a `?` for each UTF-16 unit that is not ASCII.
    pub fn new(text: &str) -> Self {
        Self::from_units(text.encode_utf16())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    fn from_units(units: impl Iterator<Item = u16>) -> Self {
        let units = units.take(Self::MAX_LEN).take_while(|&unit| unit != 0);
        Self(units.map(|unit| if unit < 128 { char::from(unit as u8) } else { '?' }).collect())
    }
}

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Tail(self.0.as_bytes()).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Tail::deserialize(deserializer)
            .map(|Tail(bytes)| Self::from_units(bytes.iter().copied().map(u16::from)))
    }
}
