//! `tcp://` addresses, and falling back from UDP.

use std::net::UdpSocket;

use netcore::prelude::*;
use netcore::{Limits, ServerKey};
use netcore_tests::secs;

use crate::end::*;
use crate::relay::Relay;
use crate::world::*;

#[test]
fn a_tcp_address_is_taken_as_people_type_it() {
    let mut world = World::new(Server::builder().listen(" TCP://127.0.0.1:0\r\n"));
    let (port, key) = (world.net.local_addr().port(), world.net.public_key());
    assert_eq!(world.net.join_string(), format!("tcp://127.0.0.1:{port}#{key}"));
    for address in
        [world.net.join_string(), format!(" tcp://localhost:{port} "), format!("Tcp://127.0.0.1:{port}/")]
    {
        let player = world.join_with(Client::builder(), address);
        world.exchange(&player);
    }
}

#[test]
fn a_client_falls_back_to_tcp_when_udp_gets_no_answer() {
    let (mut world, deaf) = (World::tcp(), UdpSocket::bind(ANY_PORT).unwrap());
    let (udp, tcp, key) = (deaf.local_addr().unwrap(), world.net.local_addr(), world.net.public_key());
    let player = world.join_with(Client::builder(), format!("udp://{udp},tcp://{tcp}#{key}"));
    world.exchange(&player);
    deaf.set_nonblocking(true).unwrap();
    assert!(deaf.recv(&mut [0; 2048]).is_ok(), "UDP was not tried");

    let other = ServerKey::from_secret([9; 32]).public();
    let misled = world.connect(Client::builder(), format!("udp://{udp}, tcp://{tcp}#{other}"));
    world.until(|world| !world.seen(misled).endings.is_empty());
    assert_eq!(world.seen(misled).endings, [ConnectFailure::ServerKeyMismatch(key).to_string()]);
}

#[test]
fn udp_is_preferred_when_it_answers() {
    let mut world = World::new(Server::builder().listen(ANY_PORT).listen(TCP));
    let (udp, relay) = (world.net.local_addrs()[0], Relay::to(world.net.local_addrs()[1]));
    let player = world.join_with(Client::builder(), format!("udp://{udp},tcp://{}", relay.address));
    let later = world.net.time() + secs(2);
    world.until(|world| world.net.time() > later);
    world.exchange(&player);
    assert_eq!(relay.state().accepted, 0);
}

#[test]
fn a_port_that_refuses_fails_the_attempt_with_the_cause() {
    let ((address, _kept), mut world, mut limits) = (refusing(), World::tcp(), Limits::default());
    limits.connect_timeout = secs(3);
    let client = world.connect(Client::builder().limits(limits), format!("tcp://{address}"));
    world.until(|world| !world.seen(client).endings.is_empty());
    assert!(world.seen(client).endings[0].contains("refused"), "{:?}", world.seen(client).endings);
}
