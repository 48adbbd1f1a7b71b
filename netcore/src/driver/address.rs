//! Addresses as people type them: `[udp://|tcp://]host:port`, more after commas, then `[#key]`.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};

use crate::base::rate::is_private;
use crate::{Error, PublicKey, Result};

/// Addresses in one list.
const MAX_WAYS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scheme {
    Udp,
    Tcp,
}

#[derive(Clone, Debug)]
pub(crate) enum Host {
    /// A literal address, or those of `localhost`.
    Known(Vec<SocketAddr>),
    Name(String, u16),
}

#[derive(Clone, Debug)]
pub(crate) struct Address {
    /// As it was written, without the key.
    pub text: String,
    /// The ways to the server, the preferred one first.
    pub ways: Vec<(Option<Scheme>, Host)>,
    pub key: Option<PublicKey>,
}

impl Address {
    pub fn parse(text: &str) -> Result<Self> {
        let (address, key) = text.split_once('#').map_or((text, None), |(address, key)| (address, Some(key)));
        let ways = match address.split(',').map(|way| parse_way(way.trim())).collect::<Result<Vec<_>, _>>() {
            Ok(ways) if ways.len() > MAX_WAYS => Err("a list has at most four addresses"),
            ways => ways,
        };
        let ways = ways.map_err(|problem| Error::Address { text: text.into(), problem })?;
        Ok(Self { text: address.trim().into(), ways, key: key.map(str::parse).transpose()? })
    }

    /// An address to connect to. The wildcard, as a server prints it, means this machine.
    pub fn parse_server(text: &str) -> Result<Self> {
        let mut address = Self::parse(text)?;
        for (_, host) in &mut address.ways {
            let port = match host {
                Host::Name(_, port) => *port,
                Host::Known(known) => {
                    for wildcard in known.iter_mut().filter(|address| address.ip().is_unspecified()) {
                        wildcard.set_ip(if wildcard.is_ipv4() {
                            Ipv4Addr::LOCALHOST.into()
                        } else {
                            Ipv6Addr::LOCALHOST.into()
                        });
                    }
                    known[0].port()
                }
            };
            if port == 0 {
                let problem = "port 0 is only for listening; use the port that the server reports";
                return Err(Error::Address { text: text.into(), problem });
            }
        }
        Ok(address)
    }

    pub fn has_wildcard(&self) -> bool {
        self.ways.iter().any(|(_, host)| matches!(host, Host::Known(known) if known[0].ip().is_unspecified()))
    }

    /// Whether it is on this machine or its private network, where a client may join without a key.
    pub fn is_local(&self) -> bool {
        self.ways.iter().all(|(_, host)| matches!(host, Host::Known(known) if known.iter().all(|address| is_private(address.ip()))))
    }
}

fn parse_way(text: &str) -> Result<(Option<Scheme>, Host), &'static str> {
    let Some((scheme, rest)) = text.split_once("://") else { return Ok((None, Host::parse(text)?)) };
    let scheme = match &*scheme.to_ascii_lowercase() {
        "udp" => Scheme::Udp,
        "tcp" => Scheme::Tcp,
        _ => return Err("the schemes are tcp:// and udp://, which may be left out"),
    };
    Ok((Some(scheme), Host::parse(rest.trim_end_matches('/'))?))
}

impl Host {
    fn parse(text: &str) -> Result<Self, &'static str> {
        let (host, port) = text
            .rsplit_once(':')
            .filter(|_| !text.ends_with(']'))
            .ok_or("write host:port, as in 127.0.0.1:7100")?;
        let (host, bracketed) = (host.trim(), host.starts_with('['));
        if host.contains(':') && !bracketed {
            return Err("put an IPv6 address in brackets, with the port after them, as in [::1]:7100");
        }
        let port: u16 = port.trim().parse().map_err(|_| "the port must be a number up to 65535")?;
        if let Ok(mut address) = format!("{host}:{port}").parse::<SocketAddr>() {
            address.set_ip(address.ip().to_canonical());
            Ok(Self::Known(vec![address]))
        } else if host.trim_end_matches('.').eq_ignore_ascii_case("localhost") {
            Ok(Self::Known(vec![(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()]))
        } else if host.is_empty() {
            Err("the host is missing: write 127.0.0.1 for this machine, or 0.0.0.0 to listen everywhere")
        } else if bracketed || host.chars().all(|c| c.is_ascii_digit() || c == '.') {
            Err("this is not a valid IP address")
        } else if !host.is_ascii() {
            Err("write an international name in its xn-- form")
        } else if host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)) {
            Ok(Self::Name(host.into(), port))
        } else {
            Err("a host name has only letters, digits, dots and hyphens")
        }
    }

    /// The system's resolver, which blocks.
    pub fn look_up(name: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
        Ok((name, port).to_socket_addrs()?.collect())
    }
}
