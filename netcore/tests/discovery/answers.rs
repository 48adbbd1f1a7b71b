//! How many questions a server answers. It runs in a process of its own, whose clock the test moves.

use std::net::UdpSocket;

use netcore::discovery::GameList;
use netcore::prelude::*;
use netcore_tests::{Machine, StoppedClock, ms, poll_until};

use crate::rig::*;

const QUESTIONS: &str = "127.255.255.255:8015";

/// Starts a server on a machine of its own, and runs `test` there.
fn with_server(test: impl FnOnce(&StoppedClock) + Send) {
    as_child(|_, input| {
        let _server = Running::start(local().announce("den"), ());
        println!("announcing");
        _ = input.recv();
    });
    let mut command = child("server");
    let clock = StoppedClock::of(&mut command);
    Machine::new().run(|| {
        let mut server = Process::spawn(&mut command);
        server.hear("announcing");
        test(&clock);
    });
}

/// Whether the server has read all that was sent to it. Port 8015 is 1F4F.
fn has_read_all() -> bool {
    let sockets = std::fs::read_to_string("/proc/thread-self/net/udp").unwrap();
    // The table is no snapshot: a socket that closes meanwhile can make the read skip another's line.
    let socket = sockets.lines().find(|line| line.contains(":1F4F "));
    socket.is_some_and(|line| line.split_whitespace().nth(4).unwrap().ends_with(":00000000"))
}

/// Asks `count` times from the address that ends in `host`, and returns how many answers came.
fn ask(host: u8, count: usize) -> usize {
    let socket = UdpSocket::bind(format!("127.0.1.{host}:0")).unwrap();
    socket.set_broadcast(true).and(socket.set_nonblocking(true)).unwrap();
    let question = GameList::new(7100).ask(Time::ZERO, 8014, 1);
    (0..count).for_each(|_| _ = socket.send_to(&question, QUESTIONS).unwrap());
    // Once this has been read, the last question has been dealt with.
    socket.send_to(b"no question", QUESTIONS).unwrap();
    poll_until(|| has_read_all() || (std::thread::yield_now(), false).1);
    std::iter::from_fn(|| socket.recv(&mut [0]).ok()).count()
}

#[test]
#[ignore = "needs network namespaces and faketime"]
fn an_address_has_100_answers_at_once_and_20_a_second() {
    with_server(|clock| {
        assert_eq!([25, 25, 25, 25, 1].map(|count| ask(1, count)), [25, 25, 25, 25, 0]);
        clock.set(ms(1001));
        assert_eq!(ask(1, 21), 20);
    });
}

#[test]
#[ignore = "needs network namespaces and faketime"]
fn a_server_has_5000_answers_at_once_and_1000_a_second() {
    with_server(|clock| {
        // So few from each address that it does not matter if some share an allowance.
        let ask_from = |hosts| (1..=hosts).map(|host| ask(host, 20)).sum::<usize>();
        assert_eq!([ask_from(250), ask(251, 1)], [5000, 0]);
        clock.set(ms(1000) + ms(1) / 2);
        assert_eq!([ask_from(50), ask(251, 1)], [1000, 0]);
    });
}
