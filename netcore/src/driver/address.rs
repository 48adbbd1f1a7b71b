//! Addresses as people type them: `[udp://]host:port[#key]`.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};

use crate::{Error, PublicKey, Result};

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
    pub host: Host,
    pub key: Option<PublicKey>,
}

impl Address {
    pub fn parse(text: &str) -> Result<Self> {
        let (address, key) = text.split_once('#').map_or((text, None), |(address, key)| (address, Some(key)));
        let host =
            Host::parse(address.trim()).map_err(|problem| Error::Address { text: text.into(), problem })?;
        Ok(Self { text: address.trim().into(), host, key: key.map(str::parse).transpose()? })
    }

    /// An address to connect to. The wildcard, as a server prints it, means this machine.
    pub fn parse_server(text: &str) -> Result<Self> {
        let mut address = Self::parse(text)?;
        let port = match &mut address.host {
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
        let problem = "port 0 is only for listening; use the port that the server reports";
        if port == 0 { Err(Error::Address { text: text.into(), problem }) } else { Ok(address) }
    }
}

impl Host {
    fn parse(text: &str) -> Result<Self, &'static str> {
        let text = match text.split_once("://") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("udp") => rest.trim_end_matches('/'),
            Some(_) => return Err("the only scheme is udp://, which may be left out"),
            None => text,
        };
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

    /// Whether it is on this machine or its private network, where a client may join without a key.
    pub fn is_local(&self) -> bool {
        let is_local = |address: &SocketAddr| match address.ip() {
            IpAddr::V4(ip) => ip.is_loopback() || ip.is_private() || ip.is_link_local(),
            IpAddr::V6(ip) => ip.is_loopback() || ip.is_unique_local() || ip.is_unicast_link_local(),
        };
        matches!(self, Self::Known(addresses) if addresses.iter().all(is_local))
    }

    /// The system's resolver, which blocks.
    pub fn look_up(name: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
        Ok((name, port).to_socket_addrs()?.collect())
    }
}
