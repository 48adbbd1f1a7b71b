//! How many, and how fast.

use std::net::SocketAddr;

use netcore::sim::{Datagram, Simulator};

use crate::fixture::*;
use crate::raw::{AES, Greeting};
use crate::world::{self, stranger};
use crate::{MIB, capped, edge, succeeds};

const WELCOME: u8 = 3;

#[test]
fn a_server_has_64_places() {
    capped(64, || {
        let mut world = world::World::new(1);
        let clients = Vec::from_iter((1..65).map(|_| world.add_client(Client::builder())));
        world.sim.run_for(secs(1));
        let failures = Vec::from_iter(clients.iter().flat_map(|client| world.sim[client].0.failures.clone()));
        assert_eq!((world.server.net().player_count(), failures), (64, vec![ConnectFailure::ServerFull]));
    });
}

#[test]
fn a_client_may_make_10_000_calls_at_once_and_2000_a_second() {
    capped(16, || {
        let mut world = World::new();
        let player = world.join();
        (0..13_000).for_each(|number| player.net().rpc(&Note(number)).unwrap());
        for (pause, expected) in [(ms(10), 10_020), (secs(1), 12_020)] {
            world.sim.run_for(pause);
            assert!(world.game().heard.len().abs_diff(expected) < 15, "{}", world.game().heard.len());
        }
    });
}

#[test]
fn a_client_may_send_20_mib_at_once_and_4_a_second() {
    capped(96, || {
        let mut world = World::new();
        let player = world.join();
        (0..26 * 16).for_each(|number| player.net().rpc(&Blob(number, padding(MIB / 16))).unwrap());
        for (pause, mebibytes) in [(ms(250), 21), (secs(1), 25)] {
            world.sim.run_for(pause);
            assert!(world.game().heard.len().abs_diff(mebibytes * 16) < 3, "{}", world.game().heard.len());
        }
    });
}

#[test]
fn a_peer_has_4096_open_requests() {
    capped(16, || {
        let mut world = World::new();
        let player = world.join();
        let asked = |request: &dyn Fn() -> netcore::Result<RequestId>| {
            (0..5000).take_while(|_| succeeds!(request(), Error::TooMany { .. })).count()
        };
        assert_eq!(asked(&|| player.net().request(&Ponder)), 4096);
        assert_eq!(asked(&|| world.net.request(id(&player), &Ponder)), 4096);
    });
}

/// Fetches a cookie for each address, and then sends all the hellos in one instant.
fn storm(world: &mut world::World, addresses: &[SocketAddr]) {
    let mut hello = Greeting::new(AES).hello;
    let hellos = Vec::from_iter(addresses.iter().map(|&from| {
        hello[43..59].fill(0);
        let cookie = world.exchange(from, &hello).remove(0);
        hello[43..59].copy_from_slice(&cookie[17..]);
        Datagram { from, to: world.address(), bytes: hello.clone() }
    }));
    hellos.into_iter().for_each(|hello| world.sim.inject(hello));
}

fn welcomed(world: &mut world::World, addresses: &[SocketAddr]) -> usize {
    addresses.iter().flat_map(|&to| world.take_sent_to(to)).filter(|packet| packet[0] == WELCOME).count()
}

#[test]
fn an_address_has_500_handshakes_at_once_and_50_a_second() {
    capped(32, || {
        let mut world = world::World::new(1);
        let addresses = Vec::from_iter((1..=1301).map(|port| stranger(1, port)));
        storm(&mut world, &addresses[..501]);
        world.sim.run_for(ms(200));
        assert_eq!((welcomed(&mut world, &addresses), world.drops(DropReason::RateLimited)), (500, 1));
        // Fetching these cookies takes the rest of a second.
        storm(&mut world, &addresses[501..]);
        world.sim.run_for(ms(200));
        assert_eq!(welcomed(&mut world, &addresses), 50);
    });
}

#[test]
fn keys_are_agreed_96_at_once_and_4000_a_second() {
    capped(32, || {
        let mut world = world::World::new(1);
        let addresses = Vec::from_iter((1..=500).map(|port| stranger(1, port)));
        storm(&mut world, &addresses);
        world.sim.run_for(std::time::Duration::from_micros(200));
        assert_eq!(welcomed(&mut world, &addresses), 96);
        world.sim.run_for(ms(100));
        assert!(welcomed(&mut world, &addresses).abs_diff(400) <= 4);
    });
}

#[test]
fn strangers_get_4096_answers_at_once_10_000_a_second_and_256_in_each_poll() {
    capped(16, || {
        let (first, stray) = (Greeting::new(AES).hello, vec![0x10; 29]);
        let mut with_cookie = first.clone();
        with_cookie[43] = 1;
        // One server for all, as each kind has its own allowance.
        let (mut world, from) = (world::World::new(1), stranger(1, 1));
        for bytes in [first, with_cookie, stray] {
            let packet = Datagram { from, to: world.address(), bytes };
            // A simulated socket holds too few for one poll to use up the allowance.
            let answers = [4000, 1000, 1000].map(|count| {
                (0..count).for_each(|_| world.sim.inject(packet.clone()));
                world.sim.run_for(ms(10));
                world.take_sent_to(from).len()
            });
            assert_eq!(answers, [4000, 96 + 100 + 256, 100 + 256]);
        }
    });
}

#[test]
fn a_server_has_8192_pending_connections() {
    capped(96, || {
        let mut world = world::World::with_limits(1, limits(|limits| limits.connect_timeout = secs(60)));
        let addresses = Vec::from_iter((0..8193).map(|number| stranger(number as u8, 1 + number)));
        let mut count = 0;
        for batch in addresses.chunks(256) {
            storm(&mut world, batch);
            world.sim.run_for(ms(100));
            count += welcomed(&mut world, batch);
        }
        assert_eq!((count, world.drops(DropReason::HandshakeRefused)), (8192, 1));
        world.assert_player_noticed_nothing();
    });
}

#[test]
fn an_address_has_30_wrong_passwords_a_minute() {
    capped(32, || {
        let joins_after = |guesses: u16, pause| {
            let right = || Client::builder().password("right");
            let mut world = world::World::with(1, Server::builder().password("right"), right());
            let mut attempt = |config, port, pause| {
                world.sim.run_for(pause);
                let client = world.add_client(config);
                world.sim.rebind(&client, ([10, 7, 7, 7], port).into());
                world.sim.run_for(ms(2));
                client.net().is_connected()
            };
            (1..=guesses).for_each(|port| assert!(!attempt(Client::builder(), port, ms(0))));
            attempt(right(), 100, pause)
        };
        edge(29, 30, |guesses| joins_after(guesses, ms(0)));
        edge(ms(2000), ms(1900), |pause| joins_after(30, pause));
    });
}

#[test]
fn a_client_tries_four_addresses_of_a_list_and_of_each_family() {
    capped(16, || {
        edge(4, 5, |count| {
            let list = Vec::from_iter((1..=count).map(|port| format!("127.0.0.1:{port}"))).join(",");
            succeeds!(Simulator::new(1).add_client(Client::builder(), list, ()), Error::Address { .. })
        });
        edge(4, 5, |place| {
            let mut world = World::new();
            let deaf = (1..place).map(|port| SocketAddr::from(([127, 0, 0, 1], port)));
            let addresses = Vec::from_iter(deaf.chain([world.net.local_addr()]));
            let config =
                Client::builder().allow_unverified_server().resolver(move |_, _| Ok(addresses.clone()));
            let client = world.sim.add_client(config, "game.example:1", ()).unwrap();
            world.sim.run_for(secs(15));
            client.net().is_connected()
        });
    });
}
