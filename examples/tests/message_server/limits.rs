//! The limits, just below and just above.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::sync::mpsc::channel;

use netcore_examples::{commands, packs};
use netcore_tests::{ms, secs};

use crate::peer::{Frame, Kind, Peer, register};
use crate::server::{Server, head, meddle, request, status};

fn is_registered(peer: &mut Peer) -> bool {
    peer.frame().read::<packs::RegisterAck>().success.0.unwrap()
}

/// Asks `count` times for the name `ada`, and returns how many were refused without waiting.
fn refusals(peer: &mut Peer, count: usize) -> usize {
    peer.send_frames(&(0..count).map(|_| register("ada", "pw")).collect::<Vec<_>>());
    peer.send(&packs::Ping::default());
    let pong = Frame::of(&packs::PingAck::default());
    std::iter::repeat_with(|| peer.frame()).take_while(|frame| *frame != pong).count()
}

/// Whether it has had neither an answer nor its end so far.
fn is_waiting(socket: &TcpStream) -> bool {
    socket.set_nonblocking(true).unwrap();
    let peeked = socket.peek(&mut [0]);
    socket.set_nonblocking(false).unwrap();
    peeked.is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
}

/// The status of the next response, or 0 if the connection ends.
fn next_status(mut socket: &TcpStream) -> u16 {
    let mut response = [0; 1024];
    match socket.read(&mut response) {
        Err(error) if error.kind() == ErrorKind::ConnectionReset => 0,
        read => status(str::from_utf8(&response[..read.unwrap()]).unwrap()),
    }
}

#[test]
fn there_are_10_000_000_accounts() {
    let server = Server::with(&[]);
    meddle(&server, "INSERT INTO accounts VALUES (9999999, 'last but one', '')");
    let mut guest = server.connect(Kind::Packs);
    assert_eq!(["ada", "bob"].map(|name| guest.register(name, "pw")), [true, false]);
}

#[test]
fn the_back_end_has_10_000_waiting_messages_for_a_user() {
    let mut server = Server::with(&["ada", "bob"]);
    meddle(
        &server,
        "WITH RECURSIVE n (i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 9999)
         INSERT INTO messages SELECT i, i, 1, NULL, 0, 0, '' FROM n; UPDATE counter SET next_serial = 10000",
    );
    server.restart();
    let push = |user| server.http(&format!("POST /users/{user}/push"), "hi");
    assert_eq!(["ada", "ada", "bob"].map(push), [200, 507, 200]);
}

#[test]
fn a_connection_on_loopback_has_64_unanswered_registrations() {
    let server = Server::with(&[]);
    let _stuck = meddle(&server, "BEGIN IMMEDIATE");
    for mut guest in [(); 2].map(|()| server.connect(Kind::Packs)) {
        assert_eq!([64, 1].map(|count| refusals(&mut guest, count)), [0, 1]);
    }
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs network namespaces"]
fn an_address_has_64_unanswered_registrations() {
    use socket2::{Domain, Socket, Type};

    let machine = netcore_tests::Machine::new();
    machine.ip("address add 10.0.0.1/24 dev lo");
    machine.run(|| {
        let server = Server::with(&[]);
        let _stuck = meddle(&server, "BEGIN IMMEDIATE");
        let address = |text: &str| text.parse::<std::net::SocketAddr>().unwrap().into();
        let from = |(source, count)| {
            let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
            socket.bind(&address(source)).and(socket.connect(&address(&server.addresses["packs"]))).unwrap();
            refusals(&mut Peer::new(Kind::Packs, socket.into()), count)
        };
        let attempts = [("10.0.0.1:0", 63), ("10.0.0.1:0", 1), ("10.0.0.1:0", 1), ("10.0.0.2:0", 1)];
        assert_eq!(attempts.map(from), [0, 0, 1, 0]);
    });
}

#[test]
fn a_hashing_thread_has_4096_waiting() {
    let server = Server::with(&[]);
    let _stuck = meddle(&server, "BEGIN IMMEDIATE");
    // One name has one thread, which takes the first attempt and gets stuck with it.
    let refused = |count| refusals(&mut server.connect(Kind::Packs), count);
    assert!((0..4096 / 64).all(|_| refused(64) == 0));
    assert_eq!([1, 1].map(refused), [0, 1]);
    assert!(!server.connect(Kind::Packs).log_in("ada", "pw"));
}

#[test]
#[ignore = "needs faketime"]
fn an_attempt_waits_60_s_for_its_thread() {
    for (wait, succeeds) in [(ms(59_999), true), (ms(60_001), false)] {
        let (clock, server) = Server::with_stopped_clock();
        let stuck = meddle(&server, "BEGIN IMMEDIATE");
        let [mut ahead, mut guest] = [(); 2].map(|()| server.connect(Kind::Packs));
        // This login keeps the name's thread waiting for the disk.
        ahead.send_frames(&[ahead.login("ada", "pw")]);
        assert_eq!([0, 1].map(|count| refusals(&mut guest, count)), [0, 0]);
        clock.set(wait);
        drop(stuck);
        assert_eq!(is_registered(&mut guest), succeeds);
    }
}

#[test]
fn the_disk_has_32_768_waiting_jobs() {
    let server = Server::with(&["ada"]);
    // Four, so that none reaches its own limit on calls.
    let mut peers = [(); 4].map(|()| server.log_in(Kind::Commands, "ada"));
    peers.iter_mut().for_each(|peer| drop(peer.catch_up()));
    let stuck = meddle(&server, "BEGIN IMMEDIATE");
    // Each ack is a job. The disk's thread holds the first, so these leave one place.
    for peer in &mut peers {
        peer.send_frames(&(0..32_768 / 4).map(|_| Frame::of(&commands::Ack::default())).collect::<Vec<_>>());
        // The loop itself answers a second login, once it has passed all that on.
        assert!(!peer.log_in("ada", "pw"));
    }
    let (sender, statuses) = channel();
    std::thread::scope(|scope| {
        (0..2).for_each(|_| drop(scope.spawn(|| sender.send(server.http("POST /users/ada/push", "hi")))));
        let first = statuses.recv_timeout(secs(60));
        drop(stuck);
        assert_eq!([first, statuses.recv_timeout(secs(60))], [Ok(503), Ok(200)]);
    });
}

#[test]
#[ignore = "needs faketime"]
fn there_are_2048_http_connections() {
    rlimit::increase_nofile_limit(4096).unwrap();
    // No connection times out, however long this takes.
    let (_clock, server) = Server::with_stopped_clock();
    let (kept_alive, mut trusted) =
        (head("DELETE /rooms/1/members/sink", "A: a").replace("close", "keep-alive"), vec![]);
    let mut is_served = || {
        let mut socket = server.socket("http");
        let served = socket.write_all(kept_alive.as_bytes()).is_ok() && next_status(&socket) == 204;
        trusted.push(socket);
        served
    };
    let strangers = [(); 2].map(|()| server.socket("http"));
    assert!((2..2048).all(|_| is_served()));
    for stranger in &strangers {
        assert!(is_waiting(stranger) && is_served());
        assert_eq!(next_status(stranger), 0);
    }
    assert!(!is_served());
}

#[test]
#[ignore = "needs faketime"]
fn a_head_and_a_body_have_10_s_each() {
    let (clock, server) = Server::with_stopped_clock();
    // The thread that answers these has then seen all that was sent before, and the time.
    let settle = || (0..2).for_each(|_| assert_eq!(server.http("GET /", ""), 404));
    let pass_to = |millis| (settle(), clock.set(ms(millis)), settle());
    let whole = request("POST /users/sink/push", b"hi");
    let [mut slow_head, mut slow_body] = [(); 2].map(|()| server.socket("http"));
    slow_head.write_all(&whole[..whole.len() - 3]).unwrap();
    pass_to(5000);
    slow_body.write_all(&whole[..whole.len() - 1]).unwrap();

    // The server's timers count whole milliseconds.
    for (socket, deadline, outcome) in [(slow_head, 10_000, 0), (slow_body, 15_000, 408)] {
        pass_to(deadline - 2);
        assert!(is_waiting(&socket));
        pass_to(deadline + 2);
        assert_eq!(next_status(&socket), outcome);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn past_the_hard_limit_on_open_files_a_newcomer_waits() {
    let server = Server::start(None, |plain| {
        // The server must raise the soft limit itself.
        let mut limited = std::process::Command::new("prlimit");
        limited.arg("--nofile=24:32").arg(plain.get_program()).args(plain.get_args());
        limited.env("PUSH_TOKEN", crate::server::TOKEN);
        *plain = limited;
    });
    let mut first = server.connect(Kind::Packs);
    assert!(first.register("ada", "pw") && first.log_in("ada", "pw"));
    let is_free = |file: &u8| std::fs::read_link(format!("/proc/{}/fd/{file}", server.child.id())).is_err();
    let free = (0..32).filter(is_free).count();
    let others: Vec<_> = (0..free).map(|_| server.log_in(Kind::Commands, "ada")).collect();

    let newcomer = server.socket("packs");
    // After these round trips it would have been greeted.
    (0..2).for_each(|_| assert!(!first.log_in("ada", "pw")));
    assert!(is_waiting(&newcomer));
    drop(others);
    assert!(Peer::new(Kind::Packs, newcomer).log_in("ada", "pw"));
}
