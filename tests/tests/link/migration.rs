//! A connection follows its client to a new address, and nobody else.

use netcore::prelude::*;
use netcore::sim::Datagram;
use netcore::{Conditions, DropReason};
use netcore_tests::{awful_network, join, ms, secs};

use crate::game::{Kind, View, noise};
use crate::raw::{PING, Raw};
use crate::world::{World, stranger};

#[test]
fn a_player_whose_port_and_then_address_change_in_mid_transfer_loses_nothing() {
    for (seed, conditions) in (0..).zip([Conditions::new().latency(ms(20)), awful_network(), awful_network()])
    {
        let mut world = World::new(seed);
        let (client, player) = join(&mut world.sim, &world.server, Client::builder(), View::default());
        world.sim.set_conditions(&client, conditions);
        let (log, server) = (world.record(true), world.server.clone());
        let sent: Vec<_> = (0..300).map(|number| noise(number, 5000)).collect();
        for bytes in &sent {
            Kind::OrderedOn3.to_server(client.net(), bytes).unwrap();
            Kind::OrderedOn3.to_client(server.net(), player, bytes).unwrap();
        }
        let first = world.sim.address(&client).unwrap();
        for address in [(first.ip(), 5000).into(), ([198, 51, 100, 7], 6000).into()] {
            let before = world.sim[&client].0.calls.len();
            assert!(world.sim.run_until(secs(60), |sim| sim[&client].0.calls.len() > before));
            assert!(world.sim[&client].0.calls.len() < sent.len(), "the transfer is under way");
            world.sim.rebind(&client, address);
            assert!(world.sim.run_until(secs(15), |_| server.net().address(player) == Some(address)));
        }
        let done =
            |sim: &netcore::sim::Simulator| sim[&client].0.calls.len() + sim[&server].calls.len() == 600;
        assert!(world.sim.run_until(secs(120), done));
        world.sim.run_for(secs(1));

        let (replayed, address) = (world.drops(DropReason::Replayed), server.net().address(player));
        let replay = log.take().into_iter().find(|packet| packet.from == first).unwrap();
        assert!(world.exchange(stranger(3, 3), &replay.bytes).is_empty());
        assert!(world.drops(DropReason::Replayed) > replayed && server.net().address(player) == address);

        let (game, view) = (world.game(), &world.sim[&client].0);
        assert!(game.got(Kind::OrderedOn3) == sent && view.got(Kind::OrderedOn3) == sent);
        assert_eq!(
            (game.connects, game.disconnects.len(), view.connects, view.disconnects.len()),
            (2, 0, 1, 0)
        );
        assert_eq!(client.net().player_id(), Some(player));
        world.assert_player_noticed_nothing();
    }
}

#[test]
fn an_idle_player_is_found_again_at_its_new_address() {
    let mut world = World::new(1);
    world.sim.rebind(&world.client, ([198, 51, 100, 7], 6000).into());
    world.sim.run_for(ms(1100));
    world.assert_player_noticed_nothing();
}

#[test]
fn copies_that_win_the_race_from_another_address_move_nothing_and_amplify_nothing() {
    let mut world = World::new(1);
    let (held, home) = (world.record(false), world.sim.address(&world.client));
    let mut copied = 0;
    for number in 0..100 {
        world.send_both_ways(Kind::Ordered, &noise(number, 10));
        world.sim.run_for(ms(20));
        for packet in held.take() {
            if packet.to == world.address() {
                copied += packet.bytes.len();
                world.sim.inject(Datagram { from: stranger(3, 3), ..packet.clone() });
            }
            world.sim.inject(packet);
        }
        assert_eq!(world.server.net().address(world.player), home);
    }
    world.record(true);
    world.sim.run_for(secs(2));
    assert_eq!((world.game().calls.len(), world.view().calls.len()), (100, 100));
    assert!((1..copied).contains(&world.take_sent_to(stranger(3, 3)).concat().len()));
}

#[test]
fn a_player_cannot_point_its_traffic_at_an_address_that_it_does_not_hear() {
    let mut world = World::new(1);
    let mut raw = Raw::join(&mut world, stranger(1, 1));
    let player = world.server.net().players()[1];
    for frame in [vec![PING], vec![6; 9], [vec![6], vec![0; 8]].concat()] {
        let packet = raw.seal(&frame);
        assert!(world.exchange(stranger(2, 2), &packet).concat().len() <= packet.len());
    }
    assert_eq!(world.server.net().address(player), Some(stranger(1, 1)));
}

/// On Linux, all of 127.0.0.0/8 is loopback.
#[cfg(target_os = "linux")]
#[test]
fn a_real_relay_may_change_its_port_and_then_its_address() {
    use std::net::UdpSocket;

    use netcore_tests::{Wire, poll_until, side_by_side};

    use crate::game::Game;

    let bind =
        |ip: &str| UdpSocket::bind((ip, 0)).and_then(|socket| socket.set_nonblocking(true).map(|()| socket));
    side_by_side([Wire::Udp, Wire::PortableUdp], |wire| {
        let (mut game, mut view, front) = (Game::default(), View::default(), bind("127.0.0.1").unwrap());
        let mut server = wire.server().start(&mut game).unwrap();
        let mut client = wire.client().connect(front.local_addr().unwrap(), &mut view).unwrap();
        let (mut sent, mut buffer, mut client_address, mut last) = (Vec::new(), [0; 2048], None, Vec::new());
        // Each new socket takes over while half of the calls are still on their way.
        for (ip, count, left) in [("127.0.0.1", 100, 50), ("127.0.0.1", 100, 50), ("127.0.0.2", 100, 0)] {
            let back = bind(ip).unwrap();
            for bytes in (0..count).map(|number| noise(number, 3000)) {
                Kind::Ordered.to_server(client.net(), &bytes).unwrap();
                sent.push(bytes);
            }
            poll_until(|| {
                client.poll(&mut view, ms(0)).unwrap();
                if let Ok((len, from)) = front.recv_from(&mut buffer) {
                    (client_address, last) = (Some(from), buffer[..len].to_vec());
                    back.send_to(&last, server.net().local_addr()).unwrap();
                }
                server.poll(&mut game, ms(0)).unwrap();
                while let Ok(len) = back.recv(&mut buffer) {
                    front.send_to(&buffer[..len], client_address.unwrap()).unwrap();
                }
                let address = client.net().player_id().and_then(|player| server.net().address(player));
                address == back.local_addr().ok() && game.calls.len() >= sent.len() - left
            });
        }
        let (third, net) = (bind("127.0.0.3").unwrap(), server.net().clone());
        server.poll(&mut game, ms(0)).unwrap();
        let (home, replayed) = (net.address(net.players()[0]), net.drops().get(DropReason::Replayed));
        third.send_to(&last, net.local_addr()).unwrap();
        poll_until(|| {
            server.poll(&mut game, ms(1)).is_ok() && net.drops().get(DropReason::Replayed) > replayed
        });
        assert!(net.address(net.players()[0]) == home && third.recv(&mut buffer).is_err());
        assert!(game.got(Kind::Ordered) == sent);
        assert_eq!(
            (game.connects, game.disconnects.len(), view.0.connects, view.0.disconnects.len()),
            (1, 0, 1, 0)
        );
    });
}
