use std::collections::HashSet;
use std::sync::mpsc::{Sender, channel};
use std::thread;

use crate::peer::{Heard, KINDS, Kind, Peer, contents};
use crate::server::{Server, exchange, request, status};

/// Keeps texts in flight until the server dies, and reports each that is acknowledged.
fn send_texts(mut peer: Peer, label: String, acknowledged: Sender<String>) {
    const WINDOW: i32 = 50;
    for id in 0.. {
        peer.send_frames(&[peer.text(id, "bob", &format!("{label} {id}"))]);
        if id >= WINDOW {
            let Some(stored) = peer.hear() else { return };
            acknowledged.send(format!("{label} {}", stored.id())).unwrap();
        }
    }
}

fn send_pushes(address: String, label: String, acknowledged: Sender<String>) {
    for content in (0..).map(|number| format!("{label} {number}")) {
        match exchange(&address, &request("POST /users/bob/push", content.as_bytes())) {
            Ok(response) if status(&response) == 200 => acknowledged.send(content).unwrap(),
            _ => return,
        }
    }
}

#[test]
fn no_acknowledged_message_is_missing_after_kill_9() {
    let senders = ["a", "b", "c", "d"];
    let mut server = Server::with(&[&senders[..], &["bob"]].concat());
    let (mut random, mut ids) = (fastrand::Rng::with_seed(9), HashSet::new());
    for round in 0..12 {
        let (acknowledged, acks) = channel();
        let peers: Vec<_> =
            senders.iter().zip(KINDS.iter().cycle()).map(|(name, &kind)| server.log_in(kind, name)).collect();
        for (peer, name) in peers.into_iter().zip(senders) {
            let acknowledged = acknowledged.clone();
            thread::spawn(move || send_texts(peer, format!("{round} {name}"), acknowledged));
        }
        let address = server.addresses["http"].clone();
        thread::spawn(move || send_pushes(address, format!("{round} push"), acknowledged));

        let mut promised: Vec<_> = acks.iter().take(random.usize(1..2000)).collect();
        server.kill();
        promised.extend(acks);
        server.restart();

        let mut bob = server.log_in(Kind::Commands, "bob");
        let waiting = bob.catch_up();
        let stored: HashSet<_> = contents(&waiting).into_iter().collect();
        assert_eq!(stored.len(), waiting.len(), "a message is stored twice");
        assert!(!promised.is_empty());
        assert_eq!(promised.iter().find(|content| !stored.contains(&content[..])), None, "is missing");
        for message in &waiting {
            assert!(message.id() > 0 && ids.insert(message.id()), "{message:?} has a used id");
            bob.acknowledge(message.id());
        }
        assert_eq!(bob.catch_up(), []);
    }
}

#[test]
fn rooms_outlast_a_restart_and_ids_are_not_used_again() {
    let mut server = Server::with(&["bob"]);
    assert_eq!(
        [server.http("PUT /rooms/7/members/bob", ""), server.http("POST /users/bob/push", "old")],
        [204, 200]
    );
    server.kill();
    rusqlite::Connection::open(server.db()).unwrap().execute("DELETE FROM messages", []).unwrap();
    server.restart();

    assert_eq!(server.http("POST /users/bob/push", "new"), 200);
    let mut bob = server.log_in(Kind::Packs, "bob");
    assert_eq!(bob.hear().unwrap().id(), 2);
    assert_eq!(server.http("POST /rooms/7/push", "deal"), 200);
    assert_eq!(contents(&bob.catch_up()), ["deal"]);
}

#[test]
fn ids_wrap_within_int32_and_pass_over_those_in_use() {
    let mut server = Server::with(&["bob"]);
    assert_eq!(server.http("POST /users/bob/push", "a"), 200);
    server.kill();
    let db = rusqlite::Connection::open(server.db()).unwrap();
    db.execute("UPDATE counter SET next_serial = ?", [i32::MAX - 1]).unwrap();
    server.restart();

    assert_eq!(["b", "c"].map(|content| server.http("POST /users/bob/push", content)), [200; 2]);
    let waiting = server.log_in(Kind::Packs, "bob").catch_up();
    assert!(waiting.iter().map(|message| (message.id(), message.content())).eq([
        (1, "a"),
        (i32::MAX, "b"),
        (2, "c")
    ]));
}

#[test]
fn a_file_of_the_first_format_still_opens() {
    let server = Server::on(Some(include_bytes!("first-format.db")));
    let mut bob = server.log_in(Kind::Packs, "bob");
    let text = Heard::Text { id: 1, from: "ada".into(), to: "bob".into(), content: "你好".into() };
    assert_eq!(bob.catch_up(), [text, Heard::Push { id: 2, to: "bob".into(), content: "{}".into() }]);
    assert_eq!(server.http("POST /rooms/7/push", "deal"), 200);
    assert_eq!(contents(&bob.catch_up()), ["deal"]);
}
