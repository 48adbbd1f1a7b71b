//! The built-in transports, on real loopback sockets and the real clock.

use std::net::{SocketAddr, UdpSocket};

use netcore::prelude::*;
use netcore::transport::{Frames, MemoryNetwork, Transport, Udp};
use netcore::{DropReason, Error, Limits};
use netcore_tests::{Wire, awful_network, ms, poll_until, side_by_side};

use crate::game::{Game, Kind, View, noise};

pub struct Pair {
    pub server: Server,
    pub game: Game,
    pub client: Client,
    pub view: View,
}

impl Pair {
    /// The client writes to `host`, at the server's port.
    pub fn join(server: ServerConfig, client: ClientConfig, host: &str) -> Self {
        let (mut game, mut view) = (Game::default(), View::default());
        let server = server.start(&mut game).unwrap();
        let client =
            client.connect(format!("{host}:{}", server.net().local_addr().port()), &mut view).unwrap();
        let mut pair = Self { server, game, client, view };
        pair.poll_until(|pair| pair.client.net().is_connected());
        pair
    }

    #[track_caller]
    pub fn poll_until(&mut self, done: impl Fn(&Self) -> bool) {
        poll_until(|| {
            self.server.poll(&mut self.game, ms(0)).unwrap();
            self.client.poll(&mut self.view, ms(1)).unwrap();
            assert_eq!((&self.view.0.failures[..], &self.view.0.disconnects[..]), (&[][..], &[][..]));
            done(self)
        });
    }

    /// Sends `bulk` bytes and calls of many smaller sizes each way, and checks what arrives.
    #[track_caller]
    pub fn transfer(&mut self, bulk: usize) {
        let player = self.server.net().players()[0];
        let sent: Vec<_> =
            [0, 1, bulk].into_iter().chain(1150..1200).map(|len| noise(len as u64, len)).collect();
        for bytes in &sent {
            Kind::Ordered.to_server(self.client.net(), bytes).unwrap();
            Kind::Ordered.to_client(self.server.net(), player, bytes).unwrap();
        }
        self.poll_until(|pair| pair.game.calls.len().min(pair.view.0.calls.len()) >= sent.len());
        assert!(self.game.got(Kind::Ordered) == sent && self.view.0.got(Kind::Ordered) == sent);
        assert_eq!(self.server.net().drops().get(DropReason::Forged), 0);
        assert_eq!(self.client.net().stats().drops.get(DropReason::Forged), 0);
    }
}

fn udp(socket: Udp, tuned: bool) -> Udp {
    if tuned { socket } else { socket.portable() }
}

fn has_ipv6() -> bool {
    let bound = UdpSocket::bind("[::1]:0");
    bound.inspect_err(|error| eprintln!("skipping IPv6: ::1 cannot be bound: {error}")).is_ok()
}

fn transfer_on_every_mix_of_paths(listen: &str, host: &str) {
    for (tuned_server, tuned_client) in [(true, true), (true, false), (false, true), (false, false)] {
        let server =
            Server::builder().transport(udp(Udp::bind(listen.parse().unwrap()).unwrap(), tuned_server));
        let client = Client::builder().transport(move |server| Ok(udp(Udp::towards(server)?, tuned_client)));
        let mut pair = Pair::join(server, client, host);
        pair.transfer(300_000);
        let address = pair.server.net().address(pair.server.net().players()[0]).unwrap();
        assert_eq!(address, format!("{host}:{}", address.port()).parse().unwrap());
        assert_eq!(pair.server.net().drops().get(DropReason::SendFailed), 0);
    }
}

#[test]
fn tuned_and_portable_udp_work_together_over_ipv4() {
    transfer_on_every_mix_of_paths("127.0.0.1:0", "127.0.0.1");
}

#[test]
fn tuned_and_portable_udp_work_together_over_ipv6() {
    if has_ipv6() {
        transfer_on_every_mix_of_paths("[::1]:0", "[::1]");
    }
}

#[test]
fn a_dual_stack_socket_serves_both_families() {
    if has_ipv6() {
        transfer_on_every_mix_of_paths("[::]:0", "127.0.0.1");
        transfer_on_every_mix_of_paths("[::]:0", "[::1]");
    }
}

fn receive(transport: &mut Udp, count: usize) -> Vec<(netcore::transport::Path, Vec<u8>)> {
    let mut got = Vec::new();
    poll_until(|| {
        let _ = transport.receive(Time::ZERO, &mut |path, frame| got.push((path, frame.to_vec())));
        got.len() >= count
    });
    got
}

#[cfg(target_os = "linux")]
#[test]
fn a_wildcard_socket_answers_from_the_address_that_was_written_to() {
    let wildcards = ["0.0.0.0:0"].into_iter().chain(has_ipv6().then_some("[::]:0"));
    for (wildcard, tuned) in wildcards.flat_map(|wildcard| [(wildcard, true), (wildcard, false)]) {
        let mut server = udp(Udp::bind(wildcard.parse().unwrap()).unwrap(), tuned);
        assert!(server.receive(Time::ZERO, &mut |_, _| {}).is_err(), "nothing has been sent");
        let address = SocketAddr::from(([127, 0, 0, 2], server.local_addr().port()));
        let (mut client, mut frames) = (Udp::towards(address).unwrap(), Frames::default());
        (0..3).for_each(|_| frames.push(address.into(), b"hello"));
        client.send(Time::ZERO, &mut frames).unwrap();
        let hellos = receive(&mut server, 3);
        assert!(hellos.iter().all(|(_, frame)| frame == b"hello"));
        let path = hellos[0].0;
        (0..3).for_each(|_| frames.push(path, b"one batch"));
        server.send(Time::ZERO, &mut frames).unwrap();
        assert!(
            receive(&mut client, 3)
                .iter()
                .all(|(path, frame)| path.remote == address && frame == b"one batch")
        );
    }
}

#[test]
fn batched_frames_keep_their_boundaries_order_and_destinations() {
    let sizes = [&[1200; 60][..], &[700, 700, 1200, 1200, 0, 0, 1, 2048, 2048, 5], &[30; 70]].concat();
    for tuned in [true, false] {
        let bind = || udp(Udp::bind("127.0.0.1:0".parse().unwrap()).unwrap(), tuned);
        let (mut sender, mut receivers, mut frames) = (bind(), [bind(), bind()], Frames::default());
        let mut expected = [Vec::new(), Vec::new()];
        for (number, &size) in sizes.iter().enumerate() {
            let (to, frame) = (usize::from(number >= 65), noise(number as u64, size));
            frames.push(receivers[to].local_addr().into(), &frame);
            expected[to].push((sender.local_addr().into(), frame));
        }
        sender.send(Time::ZERO, &mut frames).unwrap();
        assert!(frames.is_empty());
        for (receiver, expected) in receivers.iter_mut().zip(expected) {
            assert!(receive(receiver, expected.len()) == expected);
        }
    }
}

#[test]
fn empty_and_oversized_datagrams_are_counted_on_both_udp_paths() {
    for tuned in [true, false] {
        let server =
            Server::builder().transport(udp(Udp::bind("127.0.0.1:0".parse().unwrap()).unwrap(), tuned));
        let mut pair = Pair::join(server, Client::builder(), "127.0.0.1");
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        for bytes in [&[][..], b"GET / HTTP/1.1\r\n\r\n", &[0xff; 9000]] {
            socket.send_to(bytes, pair.server.net().local_addr()).unwrap();
        }
        pair.poll_until(|pair| pair.server.net().drops().get(DropReason::Malformed) == 3);
        pair.transfer(10_000);
    }
}

#[test]
fn every_size_survives_a_bad_network_on_real_wires() {
    let conditions = awful_network().latency(ms(1)).jitter(ms(1)).reordering(0.2, ms(2));
    side_by_side(Wire::REAL.into_iter().chain([Wire::TcpPacks]), |wire| {
        let mut pair = Pair::join(wire.server(), wire.client().conditions(conditions), "127.0.0.1");
        let (player, max) = (pair.server.net().players()[0], Limits::default().message_to_server);
        let sizes = [0..=1, 940..=1016, 1130..=1201, 2280..=2401, 16_383..=16_384].into_iter().flatten();
        let sent = Vec::from_iter(sizes.map(|size| noise(size as u64, size)));
        for (kind, bytes) in sent.iter().flat_map(|bytes| Kind::ALL.iter().map(move |kind| (kind, bytes))) {
            if matches!(kind, Kind::Ordered | Kind::Unordered | Kind::Unreliable) {
                kind.to_server(pair.client.net(), bytes).unwrap();
                kind.to_client(pair.server.net(), player, bytes).unwrap();
            }
        }
        Kind::OrderedOn3.to_server(pair.client.net(), &noise(1, max)).unwrap();
        let refused = Kind::OrderedOn3.to_server(pair.client.net(), &noise(1, max + 1));
        assert!(matches!(refused, Err(Error::TooLarge { .. })));
        let reliable = |game: &Game| game.calls.iter().filter(|call| call.0.is_reliable()).count();
        pair.poll_until(|pair| reliable(&pair.game) + reliable(&pair.view.0) > 4 * sent.len());

        assert!(pair.game.got(Kind::OrderedOn3) == [noise(1, max)]);
        for game in [&pair.game, &pair.view.0] {
            let [mut unordered, mut unreliable] =
                [Kind::Unordered, Kind::Unreliable].map(|kind| game.got(kind));
            unordered.sort_by_key(|bytes| bytes.len());
            unreliable.sort_by_key(|bytes| bytes.len());
            assert!(game.got(Kind::Ordered) == sent && unordered == sent);
            let mut rest = sent.iter();
            assert!(unreliable.iter().all(|call| rest.any(|sent| sent == call)), "changed or repeated");
        }
        assert!(pair.server.net().drops().get(DropReason::Replayed) > 0, "the network was not bad");
    });
}

#[test]
fn sizes_around_a_whole_frame_arrive_where_frames_are_large() {
    side_by_side(
        [(Wire::Memory, 16_384), (Wire::TcpCommands, 32_763), (Wire::Tcp, 65_535)],
        |(wire, frame)| {
            let mut pair = Pair::join(wire.server(), wire.client(), "127.0.0.1");
            for size in frame - 70..=frame + 1 {
                Kind::Ordered.to_server(pair.client.net(), &noise(1, size)).unwrap();
                pair.poll_until(|pair| !pair.game.calls.is_empty());
                assert!(std::mem::take(&mut pair.game.calls) == [(Kind::Ordered, noise(1, size))]);
            }
        },
    );
}

#[test]
fn the_memory_transport_carries_the_largest_call_to_the_server_and_frees_its_address() {
    let network = MemoryNetwork::new();
    let (transport, clients) = (network.open().unwrap(), network.clone());
    let address = transport.local_addr();
    let client = Client::builder().transport(move |_| clients.open());
    let mut pair = Pair::join(Server::builder().transport(transport), client, "127.0.0.1");
    pair.transfer(Limits::default().message_to_server);
    assert_eq!(network.bind(address).err().unwrap().kind(), std::io::ErrorKind::AddrInUse);
    pair.server.net().disconnect();
    poll_until(|| {
        pair.client.poll(&mut pair.view, ms(0)).unwrap();
        pair.server.poll(&mut pair.game, ms(1)).unwrap();
        !pair.server.is_running()
    });
    assert!(network.bind(address).is_ok());
}
