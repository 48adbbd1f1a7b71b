//! netcore's own protocol over TCP.

use netcore::prelude::*;
use netcore::transport::Tcp;
use netcore::{GroupId, Limits};
use netcore_tests::{awful_network, ms};

use crate::end::*;
use crate::framings::Checked;
use crate::relay::Relay;
use crate::world::*;

/// Sends notes both ways, and checks that each arrives once and in order.
fn transfer(world: &mut World, player: &Player, count: u32, payload: &[u8]) {
    for number in 0..count {
        player.net.rpc(&Note(number, payload)).unwrap();
        world.net.rpc(player.id, &Note(number, payload)).unwrap();
    }
    world.until(|world| {
        assert_eq!([&world.game.endings[..], &world.seen(player.index).endings].concat(), [""; 0]);
        world.game.notes.len().min(world.seen(player.index).notes.len()) >= count as usize
    });
    for notes in [&world.game.notes, &world.seen(player.index).notes] {
        assert!(notes.iter().copied().eq(0..count));
    }
}

#[test]
fn a_transfer_larger_than_every_buffer_arrives() {
    let mut world = World::tcp();
    let player = world.join();
    transfer(&mut world, &player, 300, &[1; 100_000]);
}

#[test]
fn a_socket_that_breaks_mid_transfer_loses_and_repeats_nothing() {
    let mut world = World::tcp();
    let relay = Relay::to(world.net.local_addr());
    let player = world.join_at(relay.address);
    relay.state().break_after = Some(300_007);
    transfer(&mut world, &player, 1000, &[1; 1000]);
    assert!(relay.state().accepted > 3);
    assert_eq!(world.net.players(), [player.id]);
}

#[test]
fn a_socket_that_falls_silent_without_breaking_is_replaced() {
    let mut world = World::tcp();
    let relay = Relay::to(world.net.local_addr());
    let player = world.join_at(relay.address);
    // The new path is slower than the client has learnt to expect.
    relay.state().latency = netcore_tests::secs(2);
    relay.state().dead = 1;
    transfer(&mut world, &player, 100, &[1; 1000]);
    assert_eq!(world.net.players(), [player.id]);
}

#[test]
fn a_users_own_framing_carries_a_game() {
    let mut world = World::new(Server::builder().transport(listen(Checked)));
    let config = Client::builder().transport(|server| Tcp::towards(server, Checked));
    let player = world.join_with(config, world.net.join_string());
    transfer(&mut world, &player, 100, &[1; 5000]);
}

#[test]
fn a_game_survives_an_awful_network_in_front_of_tcp() {
    let mut world = World::new(Server::builder().listen(TCP).conditions(awful_network()));
    let player = world.join();
    transfer(&mut world, &player, 100, &[1; 100]);
}

#[test]
fn only_ciphertext_is_on_the_wire() {
    let secret = "a secret of some length";
    let mut world = World::new(Server::builder().listen(TCP).password(secret));
    let relay = Relay::to(world.net.local_addr());
    let player =
        world.join_with(Client::builder().password(secret).login(secret), format!("tcp://{}", relay.address));
    transfer(&mut world, &player, 100, secret.as_bytes());
    for heard in &relay.state().heard {
        assert!(heard.len() > 100 * secret.len());
        assert!(!heard.windows(6).any(|window| window == b"secret"));
    }
}

#[test]
fn players_on_udp_and_tcp_share_calls_groups_and_the_buffer() {
    let mut world = World::new(Server::builder().listen(ANY_PORT).listen(TCP));
    let (udp, tcp) = (world.net.local_addrs()[0], world.net.local_addrs()[1]);
    world.net.rpc(Target::AllBuffered, &Note(1, b"")).unwrap();
    let players = [world.join_with(Client::builder(), udp), world.join_at(tcp), world.join_at(tcp)];
    let group = GroupId(1);
    players[..2].iter().for_each(|player| world.net.join_group(player.id, group));
    world.net.rpc(Target::Group(group), &Note(2, b"")).unwrap();
    world.net.rpc(Target::All, &Note(3, b"")).unwrap();
    players.iter().for_each(|player| player.net.rpc(&Note(4, b"")).unwrap());
    world.until(|world| {
        world.game.notes.len() == 3 && (0..3).all(|index| world.seen(index).notes.contains(&3))
    });
    assert_eq!([0, 1, 2].map(|index| &world.seen(index).notes[..]), [&[1, 2, 3][..], &[1, 2, 3], &[1, 3]]);
}

#[test]
fn the_sockets_of_departed_players_are_closed() {
    let mut world = World::tcp();
    let relay = Relay::to(world.net.local_addr());
    let [leaving, kicked, staying] = [(); 3].map(|()| world.join_at(relay.address));
    leaving.net.disconnect();
    world.net.close_connection(kicked.id, "bye");
    world.until(|_| relay.state().ended_by_server >= 2);
    world.exchange(&staying);
    let state = relay.state();
    assert_eq!((state.accepted, state.ended_by_server), (3, 2));
}

#[test]
fn the_sockets_of_strangers_are_closed_and_a_quiet_players_is_not() {
    let mut limits = Limits::default();
    limits.connect_timeout = ms(1000);
    let mut world = World::new(Server::builder().listen(TCP).limits(limits));
    let relay = Relay::to(world.net.local_addr());
    let player = world.join_at(relay.address);
    let [silent, halting, chatty] = [(); 3].map(|()| world.stranger());
    put(&halting, b"\0\0\x01\0half");
    world.until(|_| {
        let _ = std::io::Write::write(&mut &chatty, b"\0\0\0\x01?");
        [&silent, &halting, &chatty].into_iter().all(is_closed)
    });
    world.exchange(&player);
    assert_eq!(relay.state().accepted, 1);
}

#[test]
fn loops_that_sleep_are_woken_by_their_sockets() {
    let mut config = Server::builder().listen(TCP).tick_rate(0);
    // No timer may come to the rescue.
    (config.limits.keep_alive, config.limits.idle_timeout) = (ms(3_600_000), ms(14_400_000));
    let limits = config.limits.clone();
    let mut world = World::new(config);
    let player = world.join_with(Client::builder().limits(limits), world.net.join_string());
    let sleeper = std::thread::spawn(move || {
        while world.game.notes.len() < 200 {
            world.server.poll(&mut world.game, std::time::Duration::MAX).unwrap();
        }
    });
    for number in 0..200 {
        player.net.rpc(&Note(number, b"")).unwrap();
        player.net.flush();
        std::thread::sleep(ms(1));
    }
    netcore_tests::poll_until(|| sleeper.is_finished());
    sleeper.join().unwrap();
}
