use std::io::{Read, Write};

use crate::peer::{Frame, Heard, KINDS, Kind, contents};
use crate::server::{Server, TOKEN, head, request, status};

const ZOE: &str = "Zoë 玩/家+";
const ZOE_IN_PATH: &str = "Zo%C3%AB%20%E7%8E%A9%2F%e5%ae%b6+";

#[test]
fn a_push_reaches_a_user_of_any_name_under_the_id_that_is_returned() {
    let server = Server::with(&[ZOE]);
    let content = "{\"event\":\"deal\",\r\n\"nul\":\"\0\"} ";
    let response =
        server.exchange(&request(&format!("POST /users/{ZOE_IN_PATH}/push?x=1"), content.as_bytes()));
    assert!(status(&response) == 200 && response.ends_with("{\"messageId\":1}\n"), "{response}");
    for kind in KINDS {
        assert_eq!(
            server.log_in(kind, ZOE).catch_up(),
            [Heard::Push { id: 1, to: ZOE.into(), content: content.into() }]
        );
    }
}

#[test]
fn a_room_message_goes_at_once_to_members_and_is_not_stored() {
    let server = Server::with(&["ada", "bob", "cy"]);
    assert_eq!(server.http("POST /rooms/7/push", "to nobody"), 200);
    for line in [
        "PUT /rooms/7/members/ada",
        "PUT /rooms/7/members/ada",
        "PUT /rooms/7/members/bob",
        "PUT /rooms/8/members/cy",
    ] {
        assert_eq!(server.http(line, ""), 204);
    }
    assert_eq!(server.http("POST /rooms/7/push", "while all are away"), 200);

    let (mut ada, mut bob, mut cy) = (
        server.log_in(Kind::Packs, "ada"),
        server.log_in(Kind::Commands, "bob"),
        server.log_in(Kind::Packs, "cy"),
    );
    assert_eq!([ada.catch_up(), bob.catch_up()], [[], []]);
    assert!(server.exchange(&request("POST /rooms/7/push", b"deal")).ends_with("{\"connections\":2}\n"));
    assert_eq!(ada.frame(), Frame(6, b"\x96\xa4deal\0\0\x06\0\xc0".into()));
    assert_eq!(bob.catch_up(), [Heard::Push { id: 0, to: String::new(), content: "deal".into() }]);

    let mut ada_again = server.log_in(Kind::Packs, "ada");
    assert_eq!(ada_again.catch_up(), []);
    (0..2).for_each(|_| assert_eq!(server.http("DELETE /rooms/7/members/bob", ""), 204));
    assert_eq!(server.http("POST /rooms/7/push", "again"), 200);
    assert_eq!([contents(&ada.catch_up()), contents(&ada_again.catch_up())], [["again"], ["again"]]);
    assert_eq!([bob.catch_up(), cy.catch_up()], [[], []]);
}

#[test]
fn nothing_is_done_without_the_token() {
    let server = Server::with(&["ada"]);
    let with = |line: &str, authorization: &str| {
        let head =
            head(line, "Content-Length: 2").replace(&format!("Authorization: Bearer {TOKEN}"), authorization);
        status(&server.exchange((head + "hi").as_bytes()))
    };
    let wrong = ["Bearer", "Bearer s3cre", "Bearer s3cret2", "Bearer S3CRET", "Basic s3cret", "s3cret"];
    for header in wrong.map(|value| format!("Authorization: {value}")).iter().chain([&"Accept: */*".into()]) {
        for line in ["POST /users/ada/push", "POST /users/nobody/push", "PUT /rooms/1/members/ada", "GET /"] {
            assert_eq!(with(line, header), 401, "{line} {header}");
        }
    }
    let mut ada = server.log_in(Kind::Packs, "ada");
    assert_eq!(ada.catch_up(), []);
    assert_eq!(with("POST /rooms/1/push", "authorization: bearer  s3cret "), 200);
    assert_eq!(ada.catch_up(), []);
}

#[test]
fn a_bad_request_gets_its_status_and_stores_nothing() {
    let server = Server::with(&["ada"]);
    let requests: [(&str, &[u8], u16); 11] = [
        ("POST /users/nobody/push", b"hi", 404),
        ("PUT /rooms/1/members/nobody", b"", 404),
        ("POST /users/ada", b"hi", 404),
        ("POST /users/ada/push/more", b"hi", 404),
        ("PUT /rooms/1/members/ada/more", b"", 404),
        ("GET /users/ada/push", b"", 405),
        ("POST /rooms/1/members/ada", b"", 405),
        ("POST /users/ada/push", b"\xff", 400),
        ("POST /users/%ff/push", b"hi", 400),
        ("POST /rooms/a%0Ab/push", b"hi", 400),
        ("POST /rooms//push", b"hi", 400),
    ];
    for (line, body, expected) in requests {
        assert_eq!(server.http(line, body), expected, "{line}");
    }
    assert_eq!(status(&server.exchange(b"\x16\x03\x01 not HTTP\r\n\r\n")), 400);
    assert_eq!(
        status(&server.exchange(head("GET /", &format!("A: {}", "a".repeat(100_000))).as_bytes())),
        431
    );
    assert_eq!(server.log_in(Kind::Packs, "ada").catch_up(), []);
}

#[test]
fn content_that_cannot_fit_a_pack_gets_413_and_is_not_stored() {
    let server = Server::with(&["ada"]);
    assert_eq!(server.http("PUT /rooms/1/members/ada", ""), 204);
    let mut ada = server.log_in(Kind::Packs, "ada");
    assert_eq!(ada.catch_up(), []);
    for (line, longest) in [("POST /users/ada/push", 1004), ("POST /rooms/1/push", 1007)] {
        for size in [longest + 1, 1017, 8 << 20] {
            assert_eq!(server.http(line, "x".repeat(size)), 413, "{line} {size}");
        }
        assert_eq!(status(&server.exchange(head(line, "Content-Length: 999999999999").as_bytes())), 413);
        let endless = head(line, "Transfer-Encoding: chunked") + &"4\r\nxxxx\r\n".repeat(300);
        assert_eq!(status(&server.exchange(endless.as_bytes())), 413);

        assert_eq!(server.http(line, "x".repeat(longest)), 200);
        assert_eq!(ada.frame().1.len(), 1016);
    }
    assert_eq!(server.log_in(Kind::Packs, "ada").catch_up().len(), 1);
}

#[test]
fn stalled_clients_disturb_nobody() {
    let server = Server::with(&["ada"]);
    let whole = request("POST /users/ada/push", b"never finished");
    let stall = |sent: usize| {
        let mut socket = server.socket("http");
        socket.write_all(&whole[..sent]).unwrap();
        socket
    };
    let stalled: Vec<_> = (0..whole.len()).map(stall).collect();
    let chunked =
        head("POST /users/ada/push", "Transfer-Encoding: chunked") + "2\r\nin\r\n4\r\ntime\r\n0\r\n\r\n";
    assert_eq!(status(&server.exchange(chunked.as_bytes())), 200);
    drop(stalled);
    assert_eq!(contents(&server.log_in(Kind::Packs, "ada").catch_up()), ["intime"]);
}

#[test]
fn a_crowd_of_strangers_cannot_keep_the_back_end_out() {
    rlimit::increase_nofile_limit(4096).unwrap();
    let server = Server::with(&["ada"]);
    let mut kept = server.socket("http");
    let mut use_kept = || {
        kept.write_all(
            head("PUT /rooms/1/members/ada", "Accept: */*").replace("close", "keep-alive").as_bytes(),
        )
        .unwrap();
        let mut response = [0; 1024];
        let len = kept.read(&mut response).unwrap();
        assert_eq!(status(str::from_utf8(&response[..len]).unwrap()), 204);
    };
    let mut strangers = Vec::new();
    for _ in 0..42 {
        use_kept();
        strangers.extend((0..50).map(|_| server.socket("http")));
    }
    assert_eq!(server.http("POST /users/ada/push", "hi"), 200);
    use_kept();
}

#[test]
fn a_head_has_16_kib() {
    let server = Server::with(&[]);
    let padded = |len: usize| head("GET /", &format!("A: {}", "a".repeat(len)));
    for (size, expected) in [(16 << 10, 404), ((16 << 10) + 1, 431)] {
        assert_eq!(status(&server.exchange(padded(size - padded(0).len()).as_bytes())), expected);
    }
}

#[test]
fn a_refusal_says_that_its_connection_is_over() {
    let server = Server::with(&["ada"]);
    let kept_alive =
        head("POST /users/ada/push", "Content-Length: 5000").replace("Connection: close\r\n", "");
    let response = server.exchange(kept_alive.as_bytes());
    assert!(status(&response) == 413 && response.contains("connection: close"), "{response}");
}
