use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Error, PublicKey, Result, printable};

const MAX_LABEL: usize = 128;
const MAX_PAIRS: usize = 16;
/// Leaves room in a beacon for every other member at its longest.
const MAX_JSON: usize = 800;

/// A game that can be joined, as a [`Finder`](crate::lan::Finder) or a master lists it.
///
/// All of it is the server's own word, but for the IP address and the ping. A host that is not
/// netcore's tells only its name, and perhaps its port.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GameEntry {
    /// Its name, made [`printable`].
    pub name: String,
    /// Which game it is, made [`printable`]. Empty if it does not say.
    pub game_type: String,
    /// Where it listens: for UDP if it has that, or else for TCP.
    pub address: SocketAddr,
    /// Whether it listens for UDP.
    pub has_udp: bool,
    /// The port on which it listens for TCP.
    pub tcp_port: Option<u16>,
    /// The versions of the game that may join.
    pub game_versions: Option<RangeInclusive<u32>>,
    /// How many play.
    pub players: Option<u32>,
    /// How many may.
    pub max_players: Option<u32>,
    /// Whether it asks for a password.
    pub has_password: bool,
    /// The round trip to it, once that has been measured.
    #[serde(skip)]
    pub ping: Option<Duration>,
    /// The key that it holds.
    #[serde(with = "optional_key")]
    pub key: Option<PublicKey>,
    /// The game's own data, exactly as it was sent. Show it through [`printable`].
    pub data: BTreeMap<String, String>,
    /// Only a finder's entries may be joined without a key, wherever they are.
    #[serde(skip)]
    pub(crate) is_on_lan: bool,
}

impl GameEntry {
    /// A game on UDP, of which nothing more is known.
    pub fn new(name: &str, address: SocketAddr) -> Self {
        Self {
            name: name.into(),
            game_type: String::new(),
            address,
            has_udp: true,
            tcp_port: None,
            game_versions: None,
            players: None,
            max_players: None,
            has_password: false,
            ping: None,
            key: None,
            data: BTreeMap::new(),
            is_on_lan: false,
        }
    }

    /// Whether it is known to have no room.
    pub fn is_full(&self) -> bool {
        self.players.zip(self.max_players).is_some_and(|(players, limit)| players >= limit)
    }

    /// Its addresses and key, as `connect` takes them.
    pub fn join_string(&self) -> String {
        self.key.map_or_else(|| self.addresses(), |key| format!("{}#{key}", self.addresses()))
    }

    pub(crate) fn addresses(&self) -> String {
        match self.tcp_port.map(|port| SocketAddr::new(self.address.ip(), port)) {
            None => self.address.to_string(),
            Some(tcp) if self.has_udp => format!("{},tcp://{tcp}", self.address),
            Some(tcp) => format!("tcp://{tcp}"),
        }
    }

    pub(crate) fn made_printable(self) -> Self {
        let safe = |text: &str| printable(text).to_string();
        Self { name: safe(&self.name), game_type: safe(&self.game_type), ..self }
    }

    pub(crate) fn check_size(&self) -> Result<()> {
        check_size(&self.name, &self.game_type, &self.data)
    }
}

/// The part of its entry that a game chooses.
#[derive(Clone, Default)]
pub(crate) struct Advert {
    pub name: String,
    pub game_type: String,
    pub data: BTreeMap<String, String>,
}

impl Advert {
    pub fn check_size(&self) -> Result<()> {
        check_size(&self.name, &self.game_type, &self.data)
    }
}

fn check_size(name: &str, game_type: &str, data: &BTreeMap<String, String>) -> Result<()> {
    let (what, limit) = if name.len().max(game_type.len()) > MAX_LABEL {
        ("bytes in a listed name or game type: shorten it", MAX_LABEL)
    } else if data.len() > MAX_PAIRS {
        ("pairs of listed data: join or remove some", MAX_PAIRS)
    } else if serde_json::to_vec(&(name, game_type, data)).is_ok_and(|json| json.len() <= MAX_JSON) {
        return Ok(());
    } else {
        ("bytes of listed name, game type and data as JSON: list less", MAX_JSON)
    };
    Err(Error::TooMany { what, limit })
}

mod optional_key {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::PublicKey;

    pub fn serialize<S: Serializer>(key: &Option<PublicKey>, serializer: S) -> Result<S::Ok, S::Error> {
        key.map(|key| key.0).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<PublicKey>, D::Error> {
        Ok(Option::deserialize(deserializer)?.map(PublicKey))
    }
}
