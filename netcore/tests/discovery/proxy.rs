//! The proxy, in front of plain sockets and of a netcore server.

use std::collections::BTreeSet;
use std::net::{SocketAddr, UdpSocket};
use std::time::Instant;

use netcore::Conditions;
use netcore::diagnostics::{Pinger, Proxy};
use netcore::prelude::*;
use netcore_tests::{ms, poll_until, secs};

use crate::rig::*;

fn socket() -> UdpSocket {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.set_nonblocking(true).unwrap();
    socket
}

fn proxy_to(server: &UdpSocket, conditions: Conditions) -> (Proxy, SocketAddr) {
    let proxy = Proxy::new("127.0.0.1:0", &server.local_addr().unwrap().to_string(), conditions).unwrap();
    let address = proxy.local_addr().unwrap();
    (proxy, address)
}

fn waiting(socket: &UdpSocket) -> Option<(Vec<u8>, SocketAddr)> {
    let mut buffer = vec![0; 1 << 16];
    socket.recv_from(&mut buffer).ok().map(|(len, source)| (buffer[..len].to_vec(), source))
}

fn next(proxy: &mut Proxy, socket: &UdpSocket) -> (Vec<u8>, SocketAddr) {
    let mut datagram = None;
    poll_until(|| {
        datagram = waiting(socket);
        datagram.is_some() || proxy.poll(ms(1)).map(|()| false).unwrap()
    });
    datagram.unwrap()
}

#[test]
fn each_client_has_its_own_socket_and_gets_its_own_answers_of_any_size() {
    let server = socket();
    let (mut proxy, front) = proxy_to(&server, Conditions::new());
    let mut upstream = BTreeSet::new();
    let clients: Vec<_> = (0..100).map(|_| socket()).collect();
    for (n, client) in clients.iter().enumerate().chain(clients.iter().enumerate()) {
        let datagram = vec![n as u8; n * 90];
        client.send_to(&datagram, front).unwrap();
        let (arrived, source) = next(&mut proxy, &server);
        socket().send_to(b"not from the server", source).unwrap();
        server.send_to(&arrived, source).unwrap();
        assert_eq!(next(&mut proxy, client), (datagram, front));
        upstream.insert(source);
    }
    assert_eq!((upstream.len(), proxy.client_count()), (100, 100));
}

#[test]
fn clients_are_capped_and_idle_ones_make_room() {
    let (server, [first, second]) = (socket(), [socket(), socket()]);
    let (proxy, front) = proxy_to(&server, Conditions::new());
    let mut proxy = proxy.max_clients(1);
    for (client, text) in [(&first, "one"), (&second, "ignored"), (&first, "two")] {
        client.send_to(text.as_bytes(), front).unwrap();
    }
    assert_eq!([(); 2].map(|()| next(&mut proxy, &server).0), [b"one", b"two"]);

    let mut proxy = proxy.idle_timeout(ms(20));
    first.send_to(b"last", front).unwrap();
    next(&mut proxy, &server);
    poll_until(|| proxy.poll(ms(10)).map(|()| proxy.client_count() == 0).unwrap());
    second.send_to(b"three", front).unwrap();
    assert_eq!(next(&mut proxy, &server).0, b"three");
}

#[test]
fn the_command_loses_the_percentage_asked_for_and_keeps_the_order() {
    let (server, client) = (socket(), socket());
    let to = server.local_addr().unwrap().to_string();
    let options = ["proxy", "--listen", "127.0.0.1:0", "--to", &to, "--loss", "25%", "--jitter", "2ms"];
    let (_process, front) = Process::listening(&mut netcore(&options));
    // Few are under way at once, so that no socket's buffer adds to the losses.
    let (mut sent, mut arrived) = (0_u32, vec![0]);
    poll_until(|| {
        while sent < arrived[arrived.len() - 1] + 50 {
            sent += 1;
            client.send_to(&sent.to_le_bytes(), &front).unwrap();
        }
        std::thread::sleep(ms(1));
        arrived.extend(
            std::iter::from_fn(|| waiting(&server)).map(|(it, _)| u32::from_le_bytes(it.try_into().unwrap())),
        );
        arrived[arrived.len() - 1] >= 1000
    });
    assert!(arrived.is_sorted());
    let count = arrived.iter().filter(|n| (1..=1000).contains(*n)).count();
    assert!((700..800).contains(&count), "{count}");
}

#[test]
fn the_command_delays_both_ways_and_a_game_plays_through_it() {
    let server = Running::start(local(), ());
    let to = server.net.local_addr().to_string();
    let proxy = |options: &[&str]| {
        Process::listening(&mut netcore(
            &[&["proxy", "--listen", "127.0.0.1:0", "--to", &to], options].concat(),
        ))
    };
    let (_process, front) = proxy(&["--latency", "40"]);
    let start = Instant::now();
    let (_, time) = Pinger::new(&front).unwrap().ping(secs(60)).unwrap().unwrap();
    assert!(ms(80) <= time && time <= start.elapsed());

    // The seed makes these delays the same in each run.
    let (_process, front) = proxy(&["--jitter", "60"]);
    let mut pinger = Pinger::new(&front).unwrap();
    assert!((0..8).any(|_| pinger.ping(secs(60)).unwrap().unwrap().1 >= ms(60)));

    let (_process, front) = proxy(&["--latency", "10", "--jitter", "5", "--loss", "10"]);
    assert!(settle(Client::builder().connect(front, &mut ())).0.net().is_connected());
}

#[cfg(target_os = "linux")]
#[test]
fn on_a_wildcard_it_answers_from_the_address_that_was_written_to() {
    let (server, client) = (socket(), socket());
    let mut proxy =
        Proxy::new("0.0.0.0:0", &server.local_addr().unwrap().to_string(), Conditions::new()).unwrap();
    for host in [2, 3, 2] {
        let front = SocketAddr::from(([127, 0, 0, host], proxy.local_addr().unwrap().port()));
        client.send_to(b"question", front).unwrap();
        server.send_to(b"answer", next(&mut proxy, &server).1).unwrap();
        assert_eq!(next(&mut proxy, &client), (b"answer".into(), front));
    }
}
