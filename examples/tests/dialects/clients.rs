//! netcore as a foreign server's client, on real sockets.

use std::net::{SocketAddr, TcpListener, UdpSocket};

use netcore::prelude::*;
use netcore::{ConnectFailure as Failure, DisconnectReason::*, DropReason};
use netcore_examples::classic::{self, Announce, Name, RemoveBullets, Update};
use netcore_examples::packs;
use socket2::{Domain, Socket, Type};

use crate::calls::{Question, assert_not_carried};
use crate::datagrams::busy_map;
use crate::game::{NativeOnly, Secret, denied};
use crate::rig::{Caller, LOOPBACK, Peer, Polled, Rig};
use crate::wire::Kind::{Commands, Own, Packs};
use crate::wire::{KINDS, Kind, command_text, field, pack_login, short_pack};

pub fn arena_client(name: &str) -> ClientConfig {
    Client::builder().dialect(classic::dialect()).login_message(&Announce { name: Name::new(name) })
}

/// A client, and its server's end of the stream.
fn call(config: ClientConfig) -> (Caller, Peer) {
    let listener = TcpListener::bind(LOOPBACK).unwrap();
    listener.set_nonblocking(true).unwrap();
    let (mut caller, mut accepted) = (Caller::new(config, listener.local_addr().unwrap()), None);
    caller.until(|_| listener.accept().map(|(socket, _)| accepted = Some(socket)).is_ok());
    (caller, Peer::new(accepted.unwrap()))
}

fn connected(kind: Kind) -> (Caller, Peer) {
    let (mut caller, server) = call(kind.client("ada"));
    caller.expect(&server, &kind.login("ada"));
    caller.send(&server, &kind.welcome("ada"));
    caller.until(|caller| caller.view.connections == 1);
    (caller, server)
}

#[test]
fn calls_wait_for_the_answer_and_all_arrive_before_the_close() {
    for kind in KINDS {
        let (mut caller, server) = call(kind.client("ada"));
        kind.say(caller.net(), "early").unwrap();
        caller.expect(&server, &kind.login("ada"));
        caller.send(&server, &[kind.text("remark"), kind.welcome("ada"), kind.text("call")].concat());
        caller.expect(&server, &kind.text("early"));
        caller.until(|caller| !caller.view.heard.is_empty());
        assert_eq!(
            (&caller.view.remarks[..], &caller.view.heard[..]),
            (&kind.numbers()[1..], &["call".into()][..])
        );
        assert!(!caller.view.secured && caller.net().player_id().is_none());

        let text = "x".repeat(kind.longest_text());
        let count = (8 << 20) / text.len();
        (0..count).for_each(|_| kind.say(caller.net(), &text).unwrap());
        caller.net().disconnect();
        caller.expect_last(&server, &kind.text(&text).repeat(count));
        drop(server);
        caller.until(|caller| !caller.client.is_running());
        assert_eq!(caller.view.left, [Left]);
    }
}

#[test]
fn each_way_that_a_server_says_no_is_one_failure() {
    let no = |kind: Kind| kind.denial(&denied(2, ""));
    for (kind, bytes, failure) in [
        (Commands, no(Commands), denied(2, "logged in elsewhere")),
        (Packs, no(Packs), denied(0, "the login was refused")),
        (Own, no(Own), denied(0, "denied (code 2)")),
        (Commands, Vec::new(), denied(0, "")),
        (Commands, vec![0, 1], Failure::ProtocolViolation),
        (Packs, Packs.welcome("")[..1000].to_vec(), Failure::ProtocolViolation),
    ] {
        let (mut caller, server) = call(kind.client("ada"));
        caller.send(&server, &bytes);
        server.finish();
        caller.until(|caller| !caller.client.is_running());
        assert_eq!((caller.view.failures, caller.view.connections), (vec![failure], 0));
    }
}

#[test]
fn a_client_hears_everything_before_the_end_and_skips_bad_bodies() {
    for kind in KINDS {
        for (ending, reason) in
            [(Vec::new(), ConnectionLost), (kind.bad_lengths().remove(0), ProtocolViolation)]
        {
            let (mut caller, server) = connected(kind);
            let bad = [kind.frame(kind.numbers()[1], &[0xc1]), kind.frame(77, b"?")].concat();
            caller.send(&server, &[bad, kind.text(&"x".repeat(900)).repeat(500), ending].concat());
            server.finish();
            caller.until(|caller| !caller.client.is_running());
            assert_eq!(
                (caller.view.heard.len(), caller.view.errors, caller.view.left),
                (500, 2, vec![reason])
            );
        }
    }
}

#[test]
fn a_client_neither_sends_nor_takes_what_is_not_carried() {
    let (mut caller, server) = connected(Commands);
    let net = caller.net();
    assert_not_carried(net.rpc(&NativeOnly), "codec");
    assert_not_carried(net.rpc(&Secret::default()), "secure");
    assert_not_carried(net.send_as_guest(&Secret::default()), "secure");
    assert_not_carried(net.rpc(&command_text(&"x".repeat(40_000))), "too large");
    assert_not_carried(net.request(&Question {}), "requests");
    assert_not_carried(net.relay(Target::Others, &command_text("")), "relays");
    Commands.say(net, "only this").unwrap();
    caller.expect(&server, &Commands.text("only this"));

    caller.send(&server, &[Commands.frame(200, &field(4, "secret")), Commands.text("plain")].concat());
    caller.until(|caller| !caller.view.heard.is_empty());
    assert_eq!(caller.view.heard, ["plain"]);
    assert_eq!(caller.net().stats().drops.get(DropReason::UnknownRpc), 1);
}

#[test]
fn a_client_without_a_login_hears_the_greeting_and_speaks_as_a_guest() {
    let (mut caller, server) = call(Client::builder().dialect(Packs.dialect()));
    caller.send(&server, &short_pack(1007, 0));
    caller.until(|caller| caller.view.remarks == [1007]);
    caller.net().send_as_guest(&packs::Ping { message_id: 4, ..Default::default() }).unwrap();
    caller.net().send_as_guest(&pack_login("ada")).unwrap();
    caller.expect(&server, &[short_pack(3, 4), Packs.login("ada")].concat());
    // An answer that does not decode is skipped, and one of four items lets the client in.
    caller.send(&server, &[Packs.frame(1001, &[0xc1]), short_pack(1001, 9)].concat());
    caller.until(|caller| caller.view.connections == 1);
}

#[test]
fn a_guests_words_wait_for_the_name_and_for_the_address_that_works() {
    let mut rig = Rig::start(Server::builder().listen_dialect(Packs.dialect(), "[::1]:0"));
    let (address, (_taken, refusing)) = (rig.address(), refusing_address());
    let config = Client::builder().dialect(Packs.dialect()).allow_unverified_server();
    let mut caller = Caller::new(config.resolver(move |_, _| Ok(vec![refusing, address])), "chat.test:1");
    caller.net().send_as_guest(&packs::Ping::default()).unwrap();
    caller.net().send_as_guest(&pack_login("ada")).unwrap();
    rig.until_seen(&mut caller, |view| view.connections == 1);
    assert_eq!(caller.view.remarks, [1003]);
}

#[test]
fn localhost_finds_a_server_of_either_family() {
    for listen in ["127.0.0.1:0", "[::1]:0"] {
        let streams = KINDS.map(|kind| (kind.dialect(), kind.client("ada")));
        for (dialect, config) in streams.into_iter().chain([(classic::dialect(), arena_client("ada"))]) {
            let start = || Rig::start(Server::builder().listen_dialect(dialect.clone(), listen));
            // The same port of the other family must not be another program's.
            let mut rigs = std::iter::repeat_with(start).take(10);
            let (_held, mut rig) =
                rigs.find_map(|rig| hold_other_family(rig.address()).zip(Some(rig))).unwrap();
            let mut caller = Caller::new(config, format!("localhost:{}", rig.address().port()));
            rig.until_seen(&mut caller, |view| view.connections == 1);
            assert_eq!(rig.game.logins, ["ada"]);
        }
    }
}

/// Binds, without listening, the loopback address that `address` is not.
fn hold_other_family(address: SocketAddr) -> Option<(Socket, UdpSocket)> {
    let ip = if address.is_ipv4() { "::1" } else { "127.0.0.1" };
    let other = SocketAddr::new(ip.parse().unwrap(), address.port());
    bound(other).ok().zip(UdpSocket::bind(other).ok())
}

fn bound(address: SocketAddr) -> std::io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.bind(&address.into()).map(|()| socket)
}

fn refusing_address() -> (Socket, SocketAddr) {
    let socket = bound(LOOPBACK.parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap().as_socket().unwrap();
    (socket, address)
}

#[test]
fn a_refused_connection_fails_as_unreachable() {
    let (_taken, address) = refusing_address();
    for config in [Commands.client("ada"), Client::builder().dialect(Packs.dialect())] {
        let mut caller = Caller::new(config, address);
        caller.until(|caller| !caller.client.is_running());
        assert!(matches!(&caller.view.failures[..], [Failure::Unreachable(why)] if why.contains("refused")));
    }
}

#[test]
fn a_client_reads_its_approval_data_and_reconnects_as_a_new_player() {
    let mut rig = Rig::new(Commands);
    let mut caller = Caller::new(Commands.client("rich"), rig.address());
    rig.until_seen(&mut caller, |view| view.connections == 1);
    caller.net().reconnect();
    Commands.say(caller.net(), "again").unwrap();
    rig.until_seen(&mut caller, |view| !view.heard.is_empty());
    assert_eq!(
        (caller.view.gold, caller.view.connections, &caller.view.left[..]),
        (Some(300), 2, &[Left][..])
    );
    rig.expect_departure(rig.game.joined[0], Left);

    Commands.say(caller.net(), "last").unwrap();
    rig.game.is_mute = true;
    drop(caller);
    rig.expect_departure(rig.game.joined[1], Left);
    assert_eq!(rig.game.heard, ["again", "last"]);
}

#[test]
fn an_arena_client_takes_a_map_of_60_kb_and_plays() {
    let mut rig = Rig::with(Server::builder(), classic::dialect());
    rig.game.map = Some(busy_map(60 << 10));
    rig.net().rpc(Target::AllBuffered, &RemoveBullets { ids: vec![1, 2] }).unwrap();
    let mut caller = Caller::new(arena_client("ada"), rig.address());
    caller.net().rpc(&Update::default()).unwrap();
    rig.until_seen(&mut caller, |view| view.heard == ["[1, 2]"]);
    assert_eq!(caller.view.info, Some(rig.game.info()));
    rig.until(|rig| rig.game.updates.len() == 1);

    caller.net().reconnect();
    rig.until_seen(&mut caller, |view| view.heard.len() == 2);
    assert_eq!((rig.game.joined.len(), caller.view.left), (2, vec![Left]));
}

#[test]
fn an_arena_client_believes_only_its_server_and_confirms_only_a_whole_map() {
    let [server, stranger] = [(); 2].map(|()| UdpSocket::bind(LOOPBACK).unwrap());
    let (mut caller, mut bytes) = (Caller::new(arena_client("ada"), server.local_addr().unwrap()), [0; 64]);
    let (len, client) = server.recv_from(&mut bytes).unwrap();
    assert_eq!(&bytes[..len], b"\0ada");
    let info = |sequence, tiles| [&[1, sequence, 0, 0, 0, 0, 0, 2, 0, 0, 0, tiles, 0][..], &[0; 12]].concat();
    stranger.send_to(&info(5, 1), client).unwrap();
    [info(6, 2), info(7, 1), info(7, 1)].iter().for_each(|info| _ = server.send_to(info, client).unwrap());
    caller.until(|caller| caller.view.connections == 1);
    let mut datagrams =
        std::iter::repeat_with(|| server.recv(&mut bytes).map(|len| bytes[..len].to_vec()).unwrap());
    assert_eq!(datagrams.find(|datagram| datagram[0] != 0).unwrap(), [2, 7, 0, 0, 0]);
    assert_eq!((caller.view.info.unwrap().sequence, caller.view.errors), (7, 0));
}
