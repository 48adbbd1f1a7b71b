//! The list of games and its filters, on a virtual clock.

use std::net::Ipv4Addr;

use netcore::Time;
use netcore::discovery::{Change, Filter, GameList};
use netcore_tests::ms;
use serde_json::{Value, json};

use crate::rig::names;

fn at(millis: u64) -> Time {
    Time::ZERO + ms(millis)
}

fn hear(list: &mut GameList, millis: u64, host: u32, beacon: Value) {
    let source = Ipv4Addr::from_bits(0x0a00_0000 + host).into();
    list.handle_datagram(at(millis), source, beacon.to_string().as_bytes()).unwrap();
}

fn changes(list: &mut GameList, millis: u64) -> Vec<String> {
    let describe = |change| match change {
        Change::Found(game) => format!("found {} at {}", game.name, game.address),
        Change::Changed(game) => format!("changed {} at {}", game.name, game.address),
        Change::Lost(game) => format!("lost {} at {}", game.name, game.address),
    };
    list.take_changes(at(millis)).into_iter().map(describe).collect()
}

#[test]
fn a_game_is_found_changed_and_lost_after_six_seconds_of_silence() {
    let list = &mut GameList::new(7100);
    hear(list, 0, 1, json!({"gameName": "den", "timeStamp": "50"}));
    assert_eq!(changes(list, 0), ["found den at 10.0.0.1:7100"]);
    hear(list, 2000, 1, json!({"gameName": "den", "timeStamp": "52"}));
    assert_eq!(changes(list, 2000), [""; 0]);
    // A restarted host has an earlier stamp, and the latest arrival still wins.
    hear(list, 4000, 1, json!({"gameName": "lair", "timeStamp": "0"}));
    assert_eq!(changes(list, 4000), ["changed lair at 10.0.0.1:7100"]);
    assert_eq!(changes(list, 9999), [""; 0]);
    assert_eq!(list.next_change(), at(10_000));
    assert_eq!(changes(list, 10_000), ["lost lair at 10.0.0.1:7100"]);
    assert_eq!((list.games(), list.next_change()), (vec![], Time::NEVER));
}

#[test]
fn games_are_told_apart_by_source_and_port_and_not_by_what_they_claim() {
    let list = &mut GameList::new(7100);
    for (host, port) in [(1, 7100), (1, 7101), (2, 7100)] {
        hear(list, 0, host, json!({"gameName": "den", "ipAddress": "10.9.9.9", "port": port}));
    }
    let expected = ["10.0.0.1:7100", "10.0.0.1:7101", "10.0.0.2:7100"].map(|at| format!("found den at {at}"));
    assert_eq!(changes(list, 0), expected);
}

#[test]
fn a_server_at_several_addresses_is_one_game_at_one_that_answers() {
    let list = &mut GameList::new(7100);
    let beacon = json!({"gameName": "den", "id": "7"});
    hear(list, 0, 2, beacon.clone());
    hear(list, 1, 1, beacon.clone());
    assert_eq!(changes(list, 1), ["found den at 10.0.0.2:7100"]);

    list.ask(at(100), 8014, 0xabc);
    hear(list, 101, 2, json!({"gameName": "den", "id": "7", "reply": "bad"}));
    hear(list, 103, 1, json!({"gameName": "den", "id": "7", "reply": "abc"}));
    assert_eq!(changes(list, 103), ["changed den at 10.0.0.1:7100"]);
    hear(list, 2000, 1, beacon.clone());
    assert_eq!((changes(list, 2000).len(), list.games()[0].ping), (0, Some(ms(3))));

    // That interface fails, and the game is not lost.
    hear(list, 5000, 2, beacon);
    assert_eq!(changes(list, 8000), ["changed den at 10.0.0.2:7100"]);
}

#[test]
fn a_restarted_server_is_lost_before_it_is_found_again() {
    let list = &mut GameList::new(7100);
    hear(list, 0, 1, json!({"gameName": "old", "id": "9"}));
    changes(list, 0);
    hear(list, 10, 1, json!({"gameName": "new", "id": "1"}));
    assert_eq!(changes(list, 10), ["lost old at 10.0.0.1:7100", "found new at 10.0.0.1:7100"]);
}

#[test]
fn a_flood_neither_grows_the_list_past_its_cap_nor_evicts_a_game() {
    let list = &mut GameList::new(7100);
    hear(list, 0, 99_999, json!({"gameName": "a real game"}));
    (1..=2000).for_each(|port| hear(list, 1, 0, json!({"gameName": "junk", "port": port})));
    assert_eq!(changes(list, 1).len(), 1 + 256);
    (1..=40_000).for_each(|host| hear(list, 2, host, json!({"gameName": "junk"})));
    changes(list, 2);
    assert_eq!((list.games().len(), &*list.games()[0].name), (4096, "a real game"));

    hear(list, 5000, 99_999, json!({"gameName": "a real game"}));
    hear(list, 7000, 99_998, json!({"gameName": "a late game"}));
    changes(list, 7000);
    assert_eq!(names(&list.games()), ["a late game", "a real game"]);
}

#[test]
fn names_are_safe_to_print() {
    let list = &mut GameList::new(7100);
    hear(list, 0, 1, json!({"gameName": "Zoë\u{1b}[2J\r\n\u{202e}", "gameType": "\u{9b}"}));
    changes(list, 0);
    let game = &list.games()[0];
    assert_eq!((&*game.name, &*game.game_type), (r"Zoë\u{1b}[2J\r\n\u{202e}", r"\u{9b}"));
}

#[test]
fn each_condition_of_a_filter_counts_and_a_new_filter_finds_and_loses() {
    let list = &mut GameList::new(7100);
    let full = json!({"gameName": "Full ΟΔΟΣ", "gameType": "arena", "players": 4, "maxPlayers": 4,
        "gameVersions": [2, 3], "data": {"map": "harbour", "mode": "duel"}});
    let locked = json!({"gameName": "Locked", "gameType": "chat", "players": 0, "maxPlayers": 4,
        "gameVersions": [4, 4], "password": true, "data": {"map": "harbour"}});
    for (host, beacon) in [(1, full), (2, locked), (3, json!({"gameName": "Unity"}))] {
        hear(list, 0, host, beacon);
    }
    let any = Filter::new;
    let cases: [(Filter, &[&str]); 11] = [
        (any(), &["Full ΟΔΟΣ", "Locked", "Unity"]),
        (any().name_contains("lOCK"), &["Locked"]),
        (any().name_contains("οδοσ"), &["Full ΟΔΟΣ"]),
        (any().game_type("arena"), &["Full ΟΔΟΣ"]),
        (any().game_version(2), &["Full ΟΔΟΣ"]),
        (any().not_full(), &["Locked", "Unity"]),
        (any().not_empty(), &["Full ΟΔΟΣ", "Unity"]),
        (any().no_password(), &["Full ΟΔΟΣ", "Unity"]),
        (any().data("map", "harbour"), &["Full ΟΔΟΣ", "Locked"]),
        (any().data("map", "harbour").data("mode", "race"), &[]),
        (any().not_full().no_password(), &["Unity"]),
    ];
    for (filter, expected) in cases {
        list.set_filter(filter.clone());
        changes(list, 0);
        assert_eq!(names(&list.games()), expected, "{filter:?}");
    }
    list.set_filter(any().game_type("chat"));
    assert_eq!(changes(list, 0), ["lost Unity at 10.0.0.3:7100", "found Locked at 10.0.0.2:7100"]);
}
