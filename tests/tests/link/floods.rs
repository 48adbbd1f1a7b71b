//! A flood gets only so much of a server's time.

use netcore::DropReason;
use netcore::sim::Datagram;
use netcore_tests::ms;

use crate::raw::{AES, Greeting};
use crate::world::{World, stranger};

/// What the next poll answers after `exhaust`: its own share, and what a millisecond has earned.
const ANSWERS: usize = 256 + 10;
const STRAY: [u8; 29] = [0x10; 29];

fn pour(world: &mut World, packet: &[u8], count: usize) {
    for _ in 0..count {
        world.sim.inject(Datagram { from: stranger(1, 1), to: world.address(), bytes: packet.to_vec() });
    }
}

fn answers(world: &mut World) -> usize {
    world.sim.run_for(ms(1));
    world.take_sent_to(stranger(1, 1)).len()
}

/// Takes all that is answered at once.
fn exhaust(world: &mut World, packet: &[u8]) {
    pour(world, packet, 4096);
    assert_eq!(answers(world), 4096);
}

fn bad_cookie() -> Vec<u8> {
    let mut hello = Greeting::new(AES).hello;
    hello[43] = 1;
    hello
}

#[test]
fn a_poll_answers_only_so_many_strangers() {
    for (packet, limited) in [(Greeting::new(AES).hello, 1), (bad_cookie(), 1), (STRAY.to_vec(), 0)] {
        let mut world = World::new(1);
        exhaust(&mut world, &packet);
        pour(&mut world, &packet, ANSWERS + 1);
        assert_eq!((answers(&mut world), world.drops(DropReason::RateLimited)), (ANSWERS, limited));

        pour(&mut world, &packet, 256);
        assert_eq!(answers(&mut world), 256, "a server that keeps up answers all, at any rate");
        world.assert_player_noticed_nothing();
    }
}

#[test]
fn a_flood_of_one_kind_leaves_the_others_their_answers() {
    for packet in [bad_cookie(), STRAY.to_vec()] {
        let mut world = World::new(1);
        exhaust(&mut world, &packet);
        pour(&mut world, &packet, 2 * ANSWERS);
        assert_eq!(world.exchange(stranger(2, 1), &Greeting::new(AES).hello).len(), 1);
    }
}

#[test]
fn key_agreements_slow_down_during_a_flood_and_all_are_made_after_it() {
    let welcomes = |flood| {
        let mut world = World::new(1);
        let hellos: Vec<_> =
            (0..80).map(|_| Greeting::new(AES).fetch_cookie(&mut world, stranger(1, 1)).hello).collect();
        world.sim.run_for(ms(100));
        exhaust(&mut world, &STRAY);
        hellos.iter().for_each(|hello| pour(&mut world, hello, 1));
        for _ in 0..flood {
            world.sim.inject(Datagram { from: stranger(2, 1), to: world.address(), bytes: STRAY.to_vec() });
        }
        let at_once = answers(&mut world);
        world.sim.run_for(ms(50));
        (at_once, at_once + answers(&mut world))
    };
    assert_eq!(welcomes(ANSWERS), (80, 80));
    assert_eq!(welcomes(ANSWERS + 1), (13, 80));
}
