//! What a finder, an announcer and a master read.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use netcore::codec::{self, Input};
use netcore::discovery::{Beacon, Change, Filter, GameEntry, GameList};
use netcore::master::protocol::Query;
use netcore::{Time, fuzzing};
use netcore_fuzz::Script;
use netcore_fuzz::ledger::assert_printable;

const SOURCES: [IpAddr; 3] = [
    IpAddr::V4(Ipv4Addr::new(10, 0, 0, 1)),
    IpAddr::V4(Ipv4Addr::new(10, 0, 0, 2)),
    IpAddr::V6(Ipv6Addr::LOCALHOST),
];

fn assert_joinable(game: &GameEntry) {
    assert_printable(&game.name);
    assert_printable(&game.game_type);
    let (_, literal, key) = fuzzing::server_address(&game.join_string()).unwrap();
    assert!(key == game.key && literal.iter().all(|address| address.ip() == game.address.ip()));
}

pub fn beacon(datagram: &[u8]) {
    let Ok(beacon) = Beacon::decode(datagram) else { return };
    assert!(beacon.seconds().is_none_or(|seconds| seconds >= 0.0));
    let game = beacon.entry(SOURCES[0], 7100);
    assert_joinable(&game);
    if let Ok(again) = beacon.encode() {
        assert_eq!(Beacon::decode(&again).unwrap().entry(SOURCES[0], 7100), game);
    }
}

/// Each line is a pause, a source and a datagram, or else a question or a filter. A view that follows
/// the changes has as many games as the list.
pub fn list(script: Script<'_>) {
    let (mut list, mut now, mut shown) = (GameList::new(7100), Time::ZERO, 0_usize);
    for mut line in script.0.split(|&byte| byte == b'\n').map(Script) {
        now = now + line.pause();
        match line.byte() {
            b'?' => _ = list.ask(now, 8014, line.below(16) as u64),
            b'=' => list.set_filter(codec::decode(Input::new(line.0)).unwrap_or_default()),
            source => _ = list.handle_datagram(now, SOURCES[usize::from(source) % 3], line.0),
        }
        for change in list.take_changes(now) {
            match change {
                Change::Found(_) => shown += 1,
                Change::Changed(_) => {}
                Change::Lost(_) => shown -= 1,
            }
        }
        assert!(list.games().len() == shown && list.next_change() > now);
    }
    list.games().iter().for_each(assert_joinable);
}

pub fn question(mut script: Script<'_>) {
    let len = 1100 + usize::from(script.byte());
    let mut datagram = script.0.to_vec();
    datagram.resize(len, 0);
    if let Some((port, token)) = fuzzing::question(&datagram) {
        let asked = GameList::new(7100).ask(Time::ZERO, port, token);
        assert!(asked.len() <= len && asked[..18] == datagram[..18]);
    }
}

pub fn store(mut script: Script<'_>) {
    let (store_time, now) = (script.number(), Time::ZERO + script.pause());
    let query =
        codec::decode(Input::new(script.bytes())).unwrap_or(Query { filter: Filter::new(), after: None });
    let mut records = Vec::new();
    while !script.is_over() {
        records.push((str::from_utf8(script.bytes()).unwrap_or_default(), script.bytes()));
    }
    let games = fuzzing::page_from_store(&records, store_time, now, &query).games;
    assert!(games.len() <= 8 && games.iter().all(|game| query.filter.matches(game)));
}
