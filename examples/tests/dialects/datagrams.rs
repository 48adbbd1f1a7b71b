//! The arena's datagrams: on the virtual clock where time or the source's address matters.

use std::cell::RefCell;
use std::net::{SocketAddr, UdpSocket};
use std::rc::Rc;

use netcore::DropReason;
use netcore::dialect::Dialect;
use netcore::prelude::*;
use netcore::sim::{Datagram, Node, Simulator};
use netcore_examples::classic::{self, Map, RemoveBullets, Update};
use netcore_tests::{ms, secs};

use crate::calls::assert_not_carried;
use crate::game::{Game, denied};
use crate::own::{Hashed, Knock};
use crate::rig::{LOOPBACK, Polled, Rig};
use crate::wire::Kind::Own;

const ADA: &str = "192.168.0.7:4000";
const ACK: [u8; 5] = [2, 0x0d, 0x0c, 0x0b, 0x0a];
/// Turned by 90 degrees, firing, and heading for (1, -2).
const UPDATE: [u8; 14] = [3, 0, 0, 0xb4, 0x42, 7, 0, 0, 0x80, 0x3f, 0, 0, 0, 0xc0];

fn info(player: u8) -> Vec<u8> {
    let map = [1, 1, 4, 0, 0, 0, 3, 0, 1, 1];
    [&[1], &ACK[1..], &map, &[player, 0, 0, 0], &UPDATE[6..]].concat()
}

/// A map whose tiles take `bytes` on the wire, in rows of 256.
pub fn busy_map(bytes: usize) -> Map {
    let tiles = (0..bytes / 512 * 256).map(|index| index as u8 % 2).collect();
    Map::new(256, bytes / 512, tiles).unwrap()
}

/// A simulated server, whose datagrams go to the test.
pub struct Arena {
    pub sim: Simulator,
    pub server: Node<ServerNet, Game>,
    sent: Rc<RefCell<Vec<Vec<u8>>>>,
}

impl Arena {
    pub fn new(dialect: Dialect) -> Self {
        let (mut sim, sent) = (Simulator::new(1), Rc::<RefCell<Vec<_>>>::default());
        let config = Server::builder().tick_rate(0).listen_dialect(dialect, "0.0.0.0:1300");
        let (server, log) = (sim.add_server(config, Game::default()).unwrap(), sent.clone());
        sim.intercept(move |datagram| {
            log.borrow_mut().push(datagram.bytes.clone());
            false
        });
        Self { sim, server, sent }
    }

    pub fn game(&mut self) -> &mut Game {
        &mut self.sim[&self.server]
    }

    fn drops(&self, reason: DropReason) -> u64 {
        self.server.net().drops().get(reason)
    }

    /// What the server sends in the next millisecond.
    pub fn send(&mut self, from: &str, bytes: &[u8]) -> Vec<Vec<u8>> {
        let (from, to) = (from.parse().unwrap(), self.server.net().dialect_addrs()[0]);
        self.sim.inject(Datagram { from, to, bytes: bytes.into() });
        self.wait(1)
    }

    pub fn wait(&mut self, millis: u64) -> Vec<Vec<u8>> {
        self.sim.run_for(ms(millis));
        self.sent.take()
    }

    fn join(&mut self) -> PlayerId {
        assert_eq!(self.send(ADA, b"\0ada"), [info(1)]);
        assert!(self.send(ADA, &ACK).is_empty());
        self.game().joined[0]
    }
}

#[test]
fn the_info_goes_every_250_ms_and_at_most_20_times() {
    let mut arena = Arena::new(classic::dialect());
    assert_eq!(arena.send(ADA, b"\0ada"), [info(1)]);
    for _ in 1..20 {
        assert!(arena.wait(247).is_empty());
        // Neither asking again nor a wrong ack changes anything. The player's id is not the sequence.
        assert!(arena.send(ADA, b"\0ada").is_empty());
        assert_eq!([arena.send(ADA, &[2, 1, 0, 0, 0]), arena.wait(1)].concat(), [info(1)]);
    }
    assert!(arena.game().left.is_empty());
    assert!(arena.wait(300).is_empty());
    assert_eq!(arena.game().reasons(), [DisconnectReason::ConnectionLost]);
    assert!(arena.wait(60_000).is_empty());
}

#[test]
fn the_right_ack_ends_the_copies_and_lets_the_buffer_follow() {
    let mut arena = Arena::new(classic::dialect());
    arena.server.net().rpc(Target::AllBuffered, &RemoveBullets { ids: vec![9] }).unwrap();
    assert_eq!(arena.send(ADA, b"\0ada"), [info(1)]);
    assert!(arena.send(ADA, &ACK[..4]).is_empty() && arena.send("192.168.0.7:4001", &ACK).is_empty());
    assert_eq!(arena.wait(250), [info(1)]);
    assert_eq!(arena.send(ADA, &[&ACK[..], b"trailing"].concat()), [[5, 1, 0, 0, 0, 9, 0, 0, 0]]);
    assert!(arena.send(ADA, &ACK).is_empty() && arena.wait(10_000).is_empty());
    assert_eq!((arena.server.net().player_count(), arena.game().errors), (1, 0));
}

#[test]
fn a_repeated_announce_gets_the_same_player_and_another_port_a_new_one() {
    let mut arena = Arena::new(classic::dialect());
    arena.join();
    assert_eq!(arena.send(ADA, b"\0ada"), [info(1)]);
    assert_eq!(arena.wait(10_000), vec![info(1); 19]);
    assert_eq!(arena.send(ADA, b"\0ada"), [info(1)]);
    assert_eq!(arena.send("192.168.0.7:4001", b"\0ada"), [info(2)]);
    assert_eq!((arena.game().joined.len(), arena.game().left.len(), arena.game().secured.len()), (2, 0, 0));
}

#[test]
fn announces_are_asked_about_once_while_the_game_decides() {
    let mut arena = Arena::new(classic::dialect());
    for _ in 0..3 {
        assert!(arena.send(ADA, b"\0later").is_empty() && arena.wait(15_000).is_empty());
    }
    let (answer, ticket) = (arena.game().info(), arena.game().tickets.remove(0));
    ticket.approve_with_message(&answer).unwrap();
    assert_eq!(arena.wait(300), [info(1), info(1)]);
    assert_eq!((arena.game().logins.len(), arena.game().left.len()), (1, 0));
}

#[test]
fn a_denial_is_silence_and_the_client_may_try_again() {
    let mut arena = Arena::new(classic::dialect());
    assert!(arena.send(ADA, b"\0denied").is_empty() && arena.wait(1000).is_empty());
    assert_eq!(arena.send(ADA, b"\0ada"), [info(2)]);
}

#[test]
fn a_name_ends_at_a_zero_or_after_16_bytes() {
    let mut arena = Arena::new(classic::dialect());
    for (port, announce) in (1..).zip([&b"\0"[..], b"\0ab\0cd", b"\0abcdefghijklmnopq", b"\0caf\xe9"]) {
        arena.send(&format!("10.1.1.1:{port}"), announce);
    }
    assert_eq!(arena.game().logins, ["", "ab", "abcdefghijklmnop", "caf?"]);
}

#[test]
fn public_sources_are_served_only_on_request() {
    let public = ["203.0.113.9:4000", "[2001:db8::1]:4000", "172.32.0.1:4000"];
    let mut arena = Arena::new(classic::dialect());
    public.iter().for_each(|from| assert!(arena.send(from, b"\0ada").is_empty()));
    assert_eq!((arena.game().logins.len(), arena.drops(DropReason::HandshakeRefused)), (0, 3));
    for from in ["127.0.0.1:1", "10.9.9.9:1", "172.16.0.1:1", "[fd00::1]:1"] {
        assert_eq!(arena.send(from, b"\0ada").len(), 1);
    }
    let mut arena = Arena::new(classic::dialect().serve_public_addresses());
    public.iter().for_each(|from| assert_eq!(arena.send(from, b"\0ada").len(), 1));
}

#[test]
fn a_silent_player_times_out_and_is_a_stranger_again() {
    let mut arena = Arena::new(classic::dialect());
    let player = arena.join();
    for _ in 0..3 {
        arena.sim.run_for(secs(19));
        arena.send(ADA, &UPDATE);
    }
    let update = Update { rotation: 90.0, firing: true, vx: 1.0, vy: -2.0 };
    assert_eq!(arena.game().updates, [(player, update); 3]);
    assert!(arena.wait(19_990).is_empty() && arena.game().left.is_empty());
    assert!(arena.wait(20).is_empty());
    assert_eq!(arena.game().left, [(player, DisconnectReason::ConnectionLost)]);
    arena.send(ADA, &UPDATE);
    assert_eq!(arena.drops(DropReason::UnknownConnection), 1);
    assert_eq!(arena.send(ADA, b"\0ada"), [info(2)]);
}

#[test]
fn a_bad_datagram_costs_only_itself() {
    let mut arena = Arena::new(classic::dialect());
    arena.join();
    let not_finite = [&UPDATE[..10], &f32::NAN.to_le_bytes()].concat();
    for bytes in [&[][..], &UPDATE[..13], &not_finite, &[200, 1], &[&UPDATE[..], b"trailing"].concat()] {
        assert!(arena.send(ADA, bytes).is_empty());
    }
    let reasons = [DropReason::Malformed, DropReason::BadArguments, DropReason::UnknownRpc];
    assert_eq!(reasons.map(|reason| arena.drops(reason)), [1, 2, 1]);
    assert_eq!((arena.game().updates.len(), arena.game().left.len()), (1, 0));
}

#[test]
fn a_flood_of_datagrams_is_dropped_beyond_what_may_wait() {
    let mut arena = Arena::new(classic::dialect());
    arena.join();
    (0..3000).for_each(|_| drop(arena.send(ADA, &[&UPDATE[..], &[0; 20_000]].concat())));
    arena.wait(1000);
    let (heard, dropped) = (arena.game().updates.len() as u64, arena.drops(DropReason::Congested));
    // 20 MiB at once and 4 MiB a second, for three seconds.
    assert!((1670..1690).contains(&heard) && heard + dropped == 3000, "{heard} and {dropped}");
}

#[test]
fn a_games_own_datagrams_can_say_no_and_are_answered_once_for_each_login() {
    let mut arena = Arena::new(Dialect::over_udp::<Knock>(Hashed));
    assert_eq!(arena.send(ADA, &Own.login("denied")), [Own.denial(&denied(0, "no"))]);
    for _ in 0..2 {
        assert_eq!([arena.send(ADA, &Own.login("ada")), arena.wait(1000)].concat(), [Own.welcome("ada")]);
    }
    assert_eq!(arena.send(ADA, &Own.text("hi")), [Own.text("hi")]);
    assert_eq!(arena.game().joined.len(), 1);
}

fn receive(rig: &mut Rig, socket: &UdpSocket) -> (Vec<u8>, SocketAddr) {
    let (mut bytes, mut got) = (vec![0; 70_000], None);
    socket.set_nonblocking(true).unwrap();
    rig.until(|_| socket.recv_from(&mut bytes).map(|received| got = Some(received)).is_ok());
    got.map(|(len, from)| (bytes[..len].to_vec(), from)).unwrap()
}

#[test]
fn a_map_of_60_kb_is_one_datagram_and_one_of_66_kb_is_an_error() {
    let (mut rig, socket) =
        (Rig::with(Server::builder(), classic::dialect()), UdpSocket::bind(LOOPBACK).unwrap());
    rig.game.map = Some(busy_map(60 << 10));
    socket.send_to(b"\0ada", rig.address()).unwrap();
    let (bytes, from) = receive(&mut rig, &socket);
    assert_eq!((bytes.len(), from), (11 + (60 << 10) + 12, rig.address()));
    assert!(bytes[11..][..60 << 10].chunks(4).all(|runs| runs == [1, 0, 1, 1]));

    rig.game.map = Some(busy_map(65 << 10));
    UdpSocket::bind(LOOPBACK).unwrap().send_to(b"\0later", rig.address()).unwrap();
    assert_not_carried(rig.ticket().approve_with_message(&rig.game.info()), "too large");
}

#[test]
fn long_datagrams_stay_whole_and_apart_in_both_directions() {
    let mut rig = Rig::with(Server::builder(), Dialect::over_udp::<Knock>(Hashed));
    let socket = UdpSocket::bind(LOOPBACK).unwrap();
    let texts = [4000, 4000, 3, 3].map(|len| Own.text(&"x".repeat(len)));
    for datagram in [Own.login("ada")].iter().chain(&texts) {
        socket.send_to(datagram, rig.address()).unwrap();
    }
    for datagram in [Own.welcome("ada")].iter().chain(&texts) {
        assert_eq!(&receive(&mut rig, &socket).0, datagram);
    }
}
