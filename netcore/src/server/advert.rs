//! What a server says of itself, on the LAN and to masters alike.

use std::net::{IpAddr, SocketAddr};

use super::attendants::Site;
use super::{ServerConfig, ServerNet};
use crate::Result;
use crate::discovery::{Advert, GameEntry};
use crate::driver::Scheme;

impl ServerConfig {
    /// Says which game this is in its listings, so that a [`Filter`](crate::discovery::Filter) can
    /// leave other games out.
    pub fn game_type(mut self, game_type: impl Into<String>) -> Self {
        self.attendants.advert.game_type = game_type.into();
        self
    }

    /// Adds to the game's own data in its listings, as [`ServerNet::set_listed_data`] does later.
    pub fn listed_data(mut self, key: impl Into<String>, value: impl ToString) -> Self {
        self.attendants.advert.data.insert(key.into(), value.to_string());
        self
    }
}

impl ServerNet {
    /// Changes the name in this server's listings. One that is too long changes nothing.
    pub fn set_listed_name(&self, name: impl Into<String>) -> Result<()> {
        let name = name.into();
        self.change_advert(|advert| advert.name = name)
    }

    /// Sets a value of the game's own data in this server's listings. One that does not fit changes nothing.
    pub fn set_listed_data(&self, key: impl Into<String>, value: impl ToString) -> Result<()> {
        let (key, value) = (key.into(), value.to_string());
        self.change_advert(|advert| drop(advert.data.insert(key, value)))
    }

    /// Takes a value out of the game's own data in this server's listings.
    pub fn remove_listed_data(&self, key: &str) {
        self.desk().attending.advert.data.remove(key);
    }

    pub(super) fn change_advert(&self, change: impl FnOnce(&mut Advert)) -> Result<()> {
        let mut desk = self.desk();
        let mut advert = desk.attending.advert.clone();
        change(&mut advert);
        advert.check_size().map(|()| desk.attending.advert = advert)
    }

    /// This server's entry for those who reach it at `ip`, unless it would not let them in: it does
    /// not listen there, is stopping, or has hung for so long that its own players are lost.
    pub(crate) fn entry(&self, site: &Site, ip: IpAddr) -> Option<GameEntry> {
        let (udp_port, tcp_port) = (site.port_at(Scheme::Udp, ip), site.port_at(Scheme::Tcp, ip));
        let address = SocketAddr::new(ip, udp_port.or(tcp_port)?);
        let Advert { name, game_type, data } = Some(self.desk())
            .filter(|desk| !desk.closed && !desk.attending.is_draining)?
            .attending
            .advert
            .clone();
        let hung = self.endpoint().stalled_for() > self.limits().max_stall.max(self.limits().idle_timeout);
        let count = |count: usize| Some(count.try_into().unwrap_or(u32::MAX));
        self.endpoint().read(|hub| {
            let admission = &hub.roster.admission;
            (!hung && !hub.roster.is_stopping()).then(|| GameEntry {
                game_type,
                has_udp: udp_port.is_some(),
                tcp_port,
                game_versions: Some(admission.game_versions.clone()),
                players: count(hub.roster.players.len()),
                max_players: count(admission.max_players),
                has_password: !admission.password.is_empty(),
                key: site.is_native.then(|| self.public_key()),
                data,
                ..GameEntry::new(&name, address)
            })
        })
    }
}

impl Site {
    /// The addresses that it listens on, wildcards included.
    pub fn ips(&self) -> impl Iterator<Item = IpAddr> {
        self.sockets.iter().map(|(_, address)| address.ip())
    }

    /// Whether a socket at `listening` hears what is sent to `ip`. The IPv6 wildcard serves both families.
    pub fn covers(listening: IpAddr, ip: IpAddr) -> bool {
        listening == ip || (listening.is_unspecified() && (listening.is_ipv6() || ip.is_ipv4()))
    }

    fn port_at(&self, scheme: Scheme, ip: IpAddr) -> Option<u16> {
        let found =
            self.sockets.iter().find(|(kind, address)| *kind == scheme && Self::covers(address.ip(), ip));
        found.map(|(_, address)| address.port())
    }
}
