use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroU16;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::{GameEntry, MAX_DATAGRAM};
use crate::Time;

/// The JSON object that a host broadcasts, which Unity hosts and listeners speak too.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Beacon {
    /// The game's name, exactly as it was sent.
    pub game_name: String,
    /// Where the host believes that it is. Only a hint: the datagram's source is joined.
    pub ip_address: String,
    /// The host's age in seconds, as it wrote that. See [`Self::seconds`].
    pub time_stamp: String,
    /// netcore's own members, and unknown ones.
    #[serde(flatten)]
    extras: Map<String, Value>,
    /// The game's port.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<NonZeroU16>,
}

/// Why a datagram is not a beacon.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BeaconError {
    /// It has more than 1,200 bytes.
    #[error("a beacon has at most 1,200 bytes")]
    TooLarge,
    /// It is not a JSON object in UTF-8.
    #[error("a beacon is a JSON object in UTF-8")]
    BadJson,
    /// It lacks `gameName`, or a member is of the wrong kind.
    #[error("a beacon has a gameName, text in ipAddress and timeStamp, and a port from 1 to 65,535")]
    BadField,
}

impl Beacon {
    /// Reads a datagram.
    pub fn decode(datagram: &[u8]) -> Result<Self, BeaconError> {
        if datagram.len() > MAX_DATAGRAM {
            return Err(BeaconError::TooLarge);
        }
        let mut members = serde_json::from_slice(datagram).map_err(|_| BeaconError::BadJson)?;
        Ok(Self {
            game_name: take(&mut members, "gameName")?.ok_or(BeaconError::BadField)?,
            ip_address: take(&mut members, "ipAddress")?.unwrap_or_default(),
            time_stamp: take(&mut members, "timeStamp")?.unwrap_or_default(),
            port: take(&mut members, "port")?,
            extras: members,
        })
    }

    /// Writes the datagram.
    pub fn encode(&self) -> Result<Vec<u8>, BeaconError> {
        let datagram = serde_json::to_vec(self).map_err(|_| BeaconError::BadJson)?;
        if datagram.len() > MAX_DATAGRAM { Err(BeaconError::TooLarge) } else { Ok(datagram) }
    }

    /// The time stamp as a number, whether the host's locale writes `12.5`, `12,5` or `1E+07`.
    pub fn seconds(&self) -> Option<f64> {
        let stamp = self.time_stamp.replacen(',', ".", 1);
        let mantissa = stamp.split(['e', 'E']).next()?;
        let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
        let seconds: f64 = stamp.parse().ok().filter(|_| mantissa.split('.').all(is_digits))?;
        seconds.is_finite().then_some(seconds)
    }

    /// The game that it tells of, if it came from `source`.
    pub fn entry(&self, source: IpAddr, default_port: u16) -> GameEntry {
        let address = SocketAddr::new(source, self.port.map_or(default_port, NonZeroU16::get));
        let entry = GameEntry {
            game_type: self.extra("gameType").unwrap_or_default(),
            has_udp: self.extra("udp").unwrap_or(true),
            tcp_port: self.extra("tcpPort").map(NonZeroU16::get),
            game_versions: self.extra("gameVersions").map(|(oldest, newest)| oldest..=newest),
            players: self.extra("players"),
            max_players: self.extra("maxPlayers"),
            has_password: self.extra("password").unwrap_or(false),
            key: self.extra::<String>("key").and_then(|key| key.parse().ok()),
            data: self.extra("data").unwrap_or_default(),
            is_on_lan: true,
            ..GameEntry::new(&self.game_name, address)
        };
        entry.made_printable()
    }

    /// What the server `id` says of itself at the age of `now`, unasked or in `reply` to a question.
    pub(crate) fn of(game: &GameEntry, id: u64, now: Time, reply: Option<u64>) -> Self {
        let extras = [
            ("id", json!(format!("{id:x}"))),
            ("reply", json!(reply.map(|token| format!("{token:x}")))),
            ("gameType", json!(game.game_type)),
            ("udp", json!((!game.has_udp).then_some(false))),
            ("tcpPort", json!(game.tcp_port)),
            ("gameVersions", json!(game.game_versions.clone().map(|range| range.into_inner()))),
            ("players", json!(game.players)),
            ("maxPlayers", json!(game.max_players)),
            ("password", json!(game.has_password)),
            ("key", json!(game.key.map(|key| key.to_string()))),
            ("data", json!(game.data)),
        ];
        let extras = extras.into_iter().filter(|(_, value)| !value.is_null());
        Self {
            game_name: game.name.clone(),
            ip_address: game.address.ip().to_string(),
            time_stamp: now.since_start().as_secs().to_string(),
            extras: extras.map(|(name, value)| (name.into(), value)).collect(),
            port: NonZeroU16::new(game.address.port()),
        }
    }

    /// What all of one server's beacons share, from whichever interface.
    pub(super) fn id(&self) -> Option<u64> {
        self.hexadecimal("id")
    }

    /// The token of the question that it answers.
    pub(super) fn reply(&self) -> Option<u64> {
        self.hexadecimal("reply")
    }

    fn hexadecimal(&self, name: &str) -> Option<u64> {
        u64::from_str_radix(self.extras.get(name)?.as_str()?, 16).ok()
    }

    /// Another program may use the same name for something else, so a wrong kind is no error.
    fn extra<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        T::deserialize(self.extras.get(name)?).ok()
    }
}

fn take<T: DeserializeOwned>(members: &mut Map<String, Value>, name: &str) -> Result<Option<T>, BeaconError> {
    members.remove(name).map(serde_json::from_value).transpose().map_err(|_| BeaconError::BadField)
}
