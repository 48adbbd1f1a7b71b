use netcore::codec::Flag;
use netcore_examples::packs;

use crate::peer::{Heard, KINDS, Kind, contents};
use crate::server::Server;

#[test]
fn a_text_from_either_dialect_reaches_all_its_recipients_connections_and_no_others() {
    let server = Server::with(&["ada", "bob"]);
    let mut bobs = KINDS.map(|kind| server.log_in(kind, "bob"));
    let mut ids = Vec::new();
    for kind in KINDS {
        assert!(server.log_in(kind, "ada").tell("bob", "你好, Zoë 🎮"));
        let heard = bobs.each_mut().map(|bob| bob.hear().unwrap());
        let expected = Heard::Text {
            id: heard[0].id(),
            from: "ada".into(),
            to: "bob".into(),
            content: "你好, Zoë 🎮".into(),
        };
        assert_eq!(heard, [expected.clone(), expected]);
        ids.push(heard[0].id());
    }
    assert!(0 < ids[0] && ids[0] < ids[1], "{ids:?}");
}

#[test]
fn messages_come_again_after_each_login_oldest_first_until_acknowledged() {
    let server = Server::with(&["ada", "bob"]);
    let mut ada = server.log_in(Kind::Packs, "ada");
    for kind in KINDS {
        assert!(ada.tell("bob", "one"));
        assert_eq!(server.http("POST /users/bob/push", "two"), 200);
        let mut bob = server.log_in(kind, "bob");
        assert!(ada.tell("bob", "three"));
        let heard = bob.catch_up();
        assert_eq!(contents(&heard), ["one", "two", "three"]);
        assert_eq!(server.log_in(kind, "bob").catch_up(), heard);

        bob.acknowledge(heard[1].id());
        assert_eq!(bob.catch_up(), []);
        assert_eq!(contents(&server.log_in(kind, "bob").catch_up()), ["one", "three"]);
        heard.iter().for_each(|message| bob.acknowledge(message.id()));
        assert_eq!(bob.catch_up(), []);
        assert_eq!(server.log_in(kind, "bob").catch_up(), []);
    }
}

#[test]
fn either_ack_type_with_four_items_or_five_deletes_either_kind_of_message() {
    let server = Server::with(&["ada", "bob"]);
    let (mut ada, mut bob) = (server.log_in(Kind::Packs, "ada"), server.log_in(Kind::Packs, "bob"));
    for success in [Flag(None), Flag(Some(true))] {
        assert!(ada.tell("bob", "text"));
        let message_id = bob.hear().unwrap().id();
        bob.send(&packs::PushAck { message_id, success, ..Default::default() });
        assert_eq!(server.http("POST /users/bob/push", "push"), 200);
        let message_id = bob.hear().unwrap().id();
        bob.send(&packs::TextAck { message_id, success, ..Default::default() });
    }
    assert_eq!(bob.catch_up(), []);
    assert_eq!(server.log_in(Kind::Packs, "bob").catch_up(), []);
}

#[test]
fn only_the_recipient_can_acknowledge() {
    let server = Server::with(&["ada", "bob"]);
    assert!(server.log_in(Kind::Packs, "ada").tell("bob", "mine"));
    let waiting = server.log_in(Kind::Packs, "bob").catch_up();
    for kind in KINDS {
        let mut ada = server.log_in(kind, "ada");
        [waiting[0].id(), 0, -1, i32::MAX].into_iter().for_each(|id| ada.acknowledge(id));
        assert_eq!(ada.catch_up(), []);
    }
    assert_eq!(server.log_in(Kind::Packs, "bob").catch_up(), waiting);
}

#[test]
fn a_null_content_and_the_clients_own_ids_are_passed_on() {
    let server = Server::with(&["ada", "bob"]);
    let mut ada = server.log_in(Kind::Packs, "ada");
    let text = packs::Text { from_id: 45, to_id: -50, to_user: Some("bob"), ..Default::default() };
    ada.send(&text);
    assert_eq!(ada.hear(), Some(Heard::Stored(0)));
    let expected = packs::Text { message_id: 1, from_user: Some("ada"), ..text };
    assert_eq!(server.log_in(Kind::Packs, "bob").frame().read::<packs::Text>(), expected);
}

#[test]
fn a_text_that_no_longer_fits_or_has_no_recipient_gets_no_ack_and_is_not_stored() {
    let server = Server::with(&["adam", "bob"]);
    // With "adam" as its sender, this makes a body of exactly 1,016 bytes.
    let longest = "x".repeat(999);
    for kind in KINDS {
        let mut adam = server.log_in(kind, "adam");
        adam.send_frames(&[adam.text(1, "bob", &"x".repeat(1000))]);
        assert!(!adam.tell("nobody", "hello") && !adam.tell("", "hello"));
        assert!(adam.tell("bob", &longest));
    }
    assert!(!server.log_in(Kind::Commands, "adam").tell("bob", &"x".repeat(32_000)));
    assert_eq!(contents(&server.log_in(Kind::Packs, "bob").catch_up()), [&longest, &longest]);
}

#[test]
fn a_full_store_takes_no_more_and_loses_nothing() {
    let mut server = Server::with(&["a", "b", "c", "d", "bob"]);
    for sender in ["a", "b", "c"] {
        let mut peer = server.log_in(Kind::Commands, sender);
        peer.send_frames(&(0..10_001).map(|id| peer.text(id, "bob", &id.to_string())).collect::<Vec<_>>());
        // One sender fills only its own share.
        assert!(peer.catch_up().into_iter().eq((0..10_000).map(Heard::Stored)));
    }
    server.restart();
    let mut late = server.log_in(Kind::Packs, "d");
    assert!(!late.tell("bob", "no room"));
    assert_eq!(server.http("POST /users/bob/push", "no room"), 507);

    let mut bob = server.log_in(Kind::Packs, "bob");
    let waiting = bob.catch_up();
    assert_eq!(waiting.len(), 30_000);
    assert!(waiting.iter().enumerate().all(|(n, message)| message.content() == (n % 10_000).to_string()));
    bob.acknowledge(waiting[0].id());
    assert_eq!(bob.catch_up(), []);
    assert!(late.tell("bob", "room for one") && !late.tell("bob", "but not two"));
}

#[test]
fn a_users_oldest_connection_makes_way_for_the_hundred_and_first() {
    let server = Server::with(&["ada", "bob"]);
    let mut bobs: Vec<_> = (0..101).map(|_| server.log_in(Kind::Commands, "bob")).collect();
    assert_eq!(bobs.remove(0).hear(), None);
    assert!(server.log_in(Kind::Packs, "ada").tell("bob", "all"));
    bobs.iter_mut().for_each(|bob| assert_eq!(bob.hear().unwrap().content(), "all"));
}

#[test]
fn a_client_that_has_finished_sending_still_gets_its_answer() {
    let server = Server::with(&["ada", "bob"]);
    for kind in KINDS {
        let mut ada = server.log_in(kind, "ada");
        ada.send_frames(&[ada.text(7, "bob", "last words")]);
        ada.socket.shutdown(std::net::Shutdown::Write).unwrap();
        assert_eq!(ada.hear(), Some(Heard::Stored(7)));
        assert!(ada.next_frame().is_none());
    }
}
