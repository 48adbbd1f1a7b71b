use argon2::{Argon2, PasswordVerifier};
use netcore_examples::{commands, packs};

use crate::peer::{Frame, Heard, KINDS, Kind, contents, register};
use crate::server::Server;

#[test]
fn both_answers_have_five_items_and_echo_the_message_id() {
    let server = Server::with(&[]);
    let mut ada = server.connect(Kind::Packs);
    for success in [0xc3, 0xc2] {
        ada.send_frames(&[Frame(2, b"\x96\0\x07\x02\xa2pw\0\xa3ada".into())]);
        assert_eq!(ada.frame(), Frame(1002, vec![0x95, 0, 7, 0xd1, 0x03, 0xea, success, 0]));
    }
    for (password, success) in [(b"no", 0xc2), (b"pw", 0xc3)] {
        ada.send_frames(&[Frame(1, [&b"\x96\0\x08\x01\xa2"[..], password, b"\0\xa3ada"].concat())]);
        assert_eq!(ada.frame(), Frame(1001, vec![0x95, 0, 8, 0xd1, 0x03, 0xe9, success, 0]));
    }
}

#[test]
fn a_taken_name_is_never_overwritten() {
    let server = Server::with(&[]);
    let mut rivals: Vec<_> = (0..4).map(|_| server.connect(Kind::Packs)).collect();
    rivals
        .iter_mut()
        .enumerate()
        .for_each(|(n, rival)| rival.send_frames(&[register("ada", &n.to_string())]));
    let won: Vec<_> = rivals
        .iter_mut()
        .map(|rival| rival.frame().read::<packs::RegisterAck>().success.0.unwrap())
        .collect();
    assert_eq!(won.iter().filter(|&&won| won).count(), 1);
    assert!(!rivals[0].register(" ada ", "other"));
    assert!(rivals.iter_mut().enumerate().map(|(n, rival)| rival.log_in("ada", &n.to_string())).eq(won));
}

#[test]
fn a_register_a_login_and_a_text_may_come_in_one_write() {
    let server = Server::with(&[]);
    for name in ["玩家Zoë🎮", "b", "c", "d"] {
        let mut peer = server.connect(Kind::Packs);
        peer.send_frames(&[register(name, "пароль"), peer.login(name, "пароль"), peer.text(9, name, "hi")]);
        assert_eq!(peer.frame().read::<packs::RegisterAck>().success.0, Some(true));
        assert!(peer.is_approved());
        assert!(matches!(&peer.catch_up()[..], [Heard::Text { from, .. }, Heard::Stored(9)] if from == name));
    }
}

#[test]
fn an_unknown_name_and_a_wrong_password_get_the_same_answer_and_another_try() {
    let server = Server::with(&["ada"]);
    for kind in KINDS {
        let mut peer = server.connect(kind);
        let answers = [("ada", "wrong"), ("nobody", "pw"), ("Ada", "pw"), ("ada", ""), ("", "")].map(
            |(name, password)| {
                peer.send_frames(&[peer.login(name, password)]);
                peer.frame()
            },
        );
        assert!(answers.iter().all(|answer| *answer == answers[0]));
        match kind {
            Kind::Packs => assert_eq!(answers[0].read::<packs::LoginAck>().success.0, Some(false)),
            Kind::Commands => assert_eq!(answers[0], Frame(100, b"\x08\x01".into())),
        }
        assert!(peer.log_in(" ada ", "pw"));
    }
}

#[test]
fn command_100_names_the_account() {
    let server = Server::with(&["ada", "bob"]);
    let mut bob = server.connect(Kind::Commands);
    bob.send_frames(&[bob.login("bob", "pw")]);
    let expected = commands::LoginRsp { result: 0, userid: 2, username: "bob".into(), glod: 0 };
    assert_eq!(bob.frame().read::<commands::LoginRsp>(), expected);
}

#[test]
fn a_name_or_password_outside_the_rules_makes_no_account() {
    let server = Server::with(&[]);
    let mut guest = server.connect(Kind::Packs);
    for (name, password) in [("", "pw"), ("  ", "pw"), ("a\nb", "pw"), (&"玩".repeat(65), "pw"), ("ada", "")]
    {
        assert!(!guest.register(name, password), "{name:?}");
    }
    guest.send(&packs::Register::default());
    assert_eq!(guest.frame().read::<packs::RegisterAck>().success.0, Some(false));
    assert!(guest.register(&"玩".repeat(64), "pw") && guest.register("'); DROP TABLE accounts; --", "pw"));
}

#[test]
fn a_connection_keeps_its_first_name() {
    let server = Server::with(&["ada", "bob"]);
    for kind in KINDS {
        let mut ada = server.log_in(kind, "ada");
        assert!(!ada.log_in("bob", "pw"));
        assert!(ada.tell("bob", "still me"));
    }
    let heard = server.log_in(Kind::Packs, "bob").catch_up();
    assert!(
        heard.len() == 2
            && heard.iter().all(|heard| matches!(heard, Heard::Text { from, .. } if from == "ada"))
    );
    assert!(server.log_in(Kind::Packs, "ada").register("cy", "pw"));
}

#[test]
fn before_login_only_ping_and_pong_are_served_too() {
    let server = Server::with(&["ada", "bob"]);
    assert!(server.log_in(Kind::Packs, "bob").tell("ada", "kept"));
    let mut peer = server.connect(Kind::Packs);
    peer.send_frames(&[peer.text(1, "ada", "too early")]);
    (1..5).for_each(|id| peer.acknowledge(id));
    for logged_in in [false, true] {
        if logged_in {
            assert!(peer.log_in("ada", "pw"));
            assert_eq!(contents(&peer.catch_up()), ["kept"]);
        }
        peer.send_frames(&[Frame(3, b"\x94\0\x05\x03\0".into()), Frame(4, b"\x94\0\x06\x04\0".into())]);
        assert_eq!(peer.frame(), Frame(1003, b"\x94\0\x05\xd1\x03\xeb\0".into()));
        assert_eq!(peer.frame(), Frame(1004, b"\x94\0\x06\xd1\x03\xec\0".into()));
    }
}

#[test]
fn passwords_are_kept_only_as_salted_argon2_hashes() {
    let server = Server::with(&["ada"]);
    let db = rusqlite::Connection::open(server.db()).unwrap();
    let hashes = "SELECT count(DISTINCT password_hash) FROM accounts WHERE password_hash LIKE '$argon2id$%'";
    assert_eq!(db.query_row(hashes, [], |row| row.get(0)), Ok(2));
    let hash: String = db.query_row("SELECT password_hash FROM accounts", [], |row| row.get(0)).unwrap();
    assert_eq!(Argon2::default().verify_password(b"pw", hash.as_str()), Ok(()));
}

#[test]
fn a_busy_disk_holds_up_acks_and_logins_but_not_the_loop() {
    let server = Server::with(&["ada", "bob"]);
    let (mut ada, mut bob, mut guest) =
        (server.log_in(Kind::Packs, "ada"), server.connect(Kind::Packs), server.connect(Kind::Packs));
    let db = rusqlite::Connection::open(server.db()).unwrap();
    db.execute_batch("BEGIN IMMEDIATE").unwrap();

    bob.send_frames(&[bob.login("bob", "pw")]);
    ada.send_frames(&[ada.text(1, "bob", "hi"), Frame::of(&packs::Ping::default())]);
    ada.frame().read::<packs::PingAck>();
    // One connection's registrations wait only up to its share of the queue.
    guest.send_frames(&(0..65).map(|n| register(&format!("user {n}"), "pw")).collect::<Vec<_>>());
    assert_eq!(guest.frame().read::<packs::RegisterAck>().success.0, Some(false));

    db.execute_batch("COMMIT").unwrap();
    assert_eq!(ada.hear(), Some(Heard::Stored(1)));
    assert!(bob.is_approved());
    assert_eq!(guest.frame().read::<packs::RegisterAck>().success.0, Some(true));
}

#[test]
fn a_new_name_has_no_colon_and_only_the_invisible_characters_that_it_needs() {
    let server = Server::with(&[]);
    let mut guest = server.connect(Kind::Packs);
    let misleading = [
        "bob:smith",
        "\u{200b} (push)",
        "\u{2800}(push)",
        "\u{3164}(push)",
        "\u{301} (push)",
        "ada\u{200b}",
        "ada\u{200d}",
        "a\u{200c}da",
        "a\u{ad}da",
        "ada1\u{fe0f}",
        "ada\u{e0061}",
        "ada\u{fffd}",
        "玩\u{200d}家",
        "علی\u{200c}",
        "علی\u{200c}\u{200c}رضا",
    ];
    for name in misleading {
        assert!(!guest.register(name, "pw"), "{name:?}");
    }
    let needed = [
        "علی\u{200c}رضا",
        "ශ්\u{200d}රී",
        "അര്\u{200d}",
        "র\u{200d}্যাব",
        "ᠨᠠᠷ\u{180e}ᠠ",
        "葛\u{e0100}城",
        "👩🏽\u{200d}🚀",
        "🏳\u{fe0f}\u{200d}🌈",
        "1\u{fe0f}\u{20e3}",
        "🏴\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}",
    ];
    for name in needed {
        assert!(guest.register(name, "pw"), "{name:?}");
    }
}
