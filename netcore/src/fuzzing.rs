//! Parsers that the public API reaches only through a socket, a file or the resolver. For tests/fuzz.

use std::net::{Ipv4Addr, SocketAddr};

use crate::discovery::Question;
use crate::driver::{Address, HostName};
use crate::master::protocol::{Page, Query};
use crate::master::record;
use crate::master::table::Table;
use crate::transport::Framing;
use crate::transport::tcp::reader::Reader;
use crate::{PublicKey, Result, ServerKey, Time};

/// An address to connect to: its text without the key, its literal addresses, and its key.
pub fn server_address(text: &str) -> Result<(String, Vec<SocketAddr>, Option<PublicKey>)> {
    let Address { text, ways, key } = Address::parse_server(text)?;
    let literal = ways.into_iter().flat_map(|(_, host)| match host {
        HostName::Known(known) => known,
        HostName::Name(..) => Vec::new(),
    });
    Ok((text, literal.collect(), key))
}

/// The key in a key file's bytes.
pub fn key_file(bytes: &[u8]) -> std::io::Result<ServerKey> {
    crate::server::key_file::parse(bytes)
}

/// The beacon port and the token of a LAN question.
pub fn question(datagram: &[u8]) -> Option<(u16, u64)> {
    Question::read(datagram).ok().map(|question| (question.beacon_port, question.token))
}

/// What a master with room for four answers, once it has read these ids and records from its store.
pub fn page_from_store(records: &[(&str, &[u8])], store_time: u64, now: Time, query: &Query) -> Page {
    let mut table = Table::new();
    (table.max_listings, table.max_per_address) = (4, 2);
    for (id, listing, left) in records.iter().filter_map(|(id, bytes)| record::read(id, bytes, store_time)) {
        _ = table.mirror(id, listing, Time::ZERO + left);
    }
    table.expire(now);
    table.page(query, Ipv4Addr::LOCALHOST.into())
}

/// The bodies that a TCP stream gives when it arrives in these pieces, and whether it may go on.
pub fn stream(framing: impl Framing, pieces: &[Vec<u8>]) -> (Vec<Vec<u8>>, bool) {
    let (mut reader, mut partial, mut bodies) = (Reader::new(Box::new(framing)), Vec::new(), Vec::new());
    let is_sound = pieces
        .iter()
        .all(|piece| reader.read(&piece[..], &mut partial, &mut |body| bodies.push(body.to_vec())).is_ok());
    (bodies, is_sound)
}
