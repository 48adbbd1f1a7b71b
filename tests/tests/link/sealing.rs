//! What someone on the path can learn and change.

use netcore::DropReason;
use netcore::prelude::*;
use netcore::sim::Datagram;
use netcore_tests::{ms, secs};

use crate::game::{Kind, noise};
use crate::raw::{AES, Greeting, Raw};
use crate::world::{World, stranger};

#[test]
fn passwords_logins_and_calls_never_show_on_the_wire() {
    let config = || Client::builder().password("secret-password");
    let mut world = World::with(1, Server::builder().password("secret-password"), config());
    let log = world.record(true);
    world.add_client(config().login("secret-login"));
    Kind::ALL.iter().for_each(|&kind| world.send_both_ways(kind, b"secret-call"));
    world.sim.run_for(ms(100));
    assert_eq!((&world.game().logins[..], world.game().calls.len()), (&["secret-login".to_owned()][..], 6));
    let wire: Vec<u8> = log.take().into_iter().flat_map(|packet| packet.bytes).collect();
    let shows = |text: &str| wire.windows(text.len()).any(|window| window == text.as_bytes());
    assert!(shows("netcore") && !shows("secret") && !shows("Ordered"));
}

#[test]
fn a_password_proof_is_good_for_one_connection_only() {
    let mut world = World::with(1, Server::builder().password("open"), Client::builder().password("open"));
    let first = Raw::handshake(&mut world, stranger(1, 1), AES);
    let mut second = Raw::handshake(&mut world, stranger(1, 2), AES);
    second.transcript = first.transcript;
    second.log_in(&mut world, "open", &[]);
    assert_eq!(second.closed, Some(vec![8]));
}

#[test]
fn a_cipher_offer_that_was_changed_on_the_way_fails_the_handshake() {
    let mut world = World::new(1);
    world.filter(|packet| {
        if packet.bytes[0] == 1 {
            packet.bytes[42] ^= 1;
        }
        true
    });
    let client = world.add_client(Client::builder());
    world.sim.run_for(secs(11));
    assert_eq!(
        (&world.sim[&client].0.failures[..], world.game().connects),
        (&[ConnectFailure::Timeout][..], 1)
    );
}

/// One packet each way, with a call in it, that has been kept from arriving.
fn held_calls(world: &mut World) -> Vec<Datagram> {
    world.send_both_ways(Kind::Unreliable, b"declared");
    world.sim.run_for(ms(100));
    let held = world.record(false);
    world.send_both_ways(Kind::Unreliable, b"held");
    world.sim.run_for(ms(1));
    world.record(true);
    held.take()
}

#[test]
fn a_packet_with_any_bit_changed_is_dropped_and_the_real_one_still_counts() {
    let mut world = World::new(1);
    let packets = held_calls(&mut world);
    for packet in &packets {
        for bit in 0..packet.bytes.len() * 8 {
            let mut changed = Datagram { from: stranger(1, 1), ..packet.clone() };
            changed.bytes[bit / 8] ^= 1 << (bit % 8);
            world.sim.inject(changed);
        }
    }
    world.sim.run_for(ms(1));
    assert_eq!((world.game().calls.len(), world.view().calls.len()), (1, 1));
    for packet in packets {
        let to_server = packet.to == world.address();
        let drops = if to_server { world.server.net().drops() } else { world.client.net().stats().drops };
        let (bits, header) = (packet.bytes.len() as u64 * 8, if to_server { 13 * 8 } else { 5 * 8 });
        assert!(drops.total() == bits && drops.get(DropReason::Forged) >= bits - header, "{drops:?}");
        world.sim.inject(packet);
    }
    world.sim.run_for(ms(1));
    assert_eq!((world.game().calls.len(), world.view().calls.len()), (2, 2));
}

#[test]
fn a_replayed_packet_is_dropped_at_once_and_long_after() {
    let mut world = World::new(1);
    let packets = held_calls(&mut world);
    packets.iter().chain(&packets).for_each(|packet| world.sim.inject(packet.clone()));
    // More gaps than the replay window tracks.
    world.sim.set_conditions(&world.client, netcore::Conditions::new().loss(0.3));
    for _ in 0..2000 {
        world.send_both_ways(Kind::Sequenced, b"later");
        world.sim.run_for(ms(1));
    }
    world.sim.set_conditions(&world.client, netcore::Conditions::new());
    packets.into_iter().for_each(|packet| world.sim.inject(packet));
    world.sim.run_for(ms(1));
    assert_eq!((world.game().got(Kind::Unreliable).len(), world.view().got(Kind::Unreliable).len()), (2, 2));
    assert_eq!(world.drops(DropReason::Replayed), 2);
    assert_eq!(world.client.net().stats().drops.get(DropReason::Replayed), 2);
}

#[test]
fn no_unsealed_packet_ends_a_connection_but_its_own_reset() {
    let key = netcore::ServerKey::from_secret([7; 32]);
    let mut world = World::with(1, Server::builder().key(key.clone()), Client::builder());
    let log = world.record(true);
    let client = world.add_client(Client::builder());
    world.sim.run_for(ms(100));
    let (server, address, handshake) = (world.address(), world.sim.address(&client).unwrap(), log.take());

    // Another server with the same key gives the reset for any connection id that it is shown.
    let sealed = handshake.iter().find(|packet| packet.from == address && packet.bytes[0] >= 16).unwrap();
    let mut twin = World::with(2, Server::builder().key(key), Client::builder());
    let reset = twin.exchange(stranger(1, 1), &sealed.bytes).remove(0);

    let mut packets = World::new(3).exchange(stranger(1, 1), &sealed.bytes);
    packets.extend(world.exchange(stranger(1, 1), &[0x10; 29]));
    packets.extend(handshake.iter().map(|packet| packet.bytes.clone()).filter(|bytes| bytes[0] < 16));
    packets.extend((0..3).map(|code| [&[4], &handshake[0].bytes[10..26], &[code, 1, 0]].concat()));
    packets.extend((0..=255).map(|kind| [vec![kind], noise(1, 16)].concat()));
    packets.extend([Greeting::new(AES).hello, reset[..16].to_vec(), [&reset[..], &[0]].concat()]);
    for bytes in packets.iter().chain([&reset]) {
        world.sim.inject(Datagram { from: address, to: server, bytes: bytes.clone() });
    }
    packets.into_iter().for_each(|bytes| world.sim.inject(Datagram { from: server, to: address, bytes }));
    world.sim.run_for(secs(30));
    assert!(client.net().is_connected() && world.server.net().player_count() == 2);

    world.sim.inject(Datagram { from: server, to: address, bytes: reset });
    world.sim.run_for(ms(1));
    assert_eq!(world.sim[&client].0.disconnects, [DisconnectReason::ConnectionLost]);
    world.assert_player_noticed_nothing();
}
