//! How much state there may be, and how much of it may be on its way.

use crate::fixture::*;
use crate::raw::{PING, Raw};
use crate::world::{self, stranger};
use crate::{KIB, MIB, capped, edge, succeeds};

#[derive(Object, Clone, Default, PartialEq)]
struct Sign {
    text: String,
}

fn sign(letter: &str, len: usize) -> Sign {
    Sign { text: letter.repeat(len) }
}

/// The text's length and the state's layout take a few bytes more.
fn spawn(world: &World, len: usize) -> netcore::Result<()> {
    world.net.instantiate(&sign("a", len), Spawn::new()).map(drop)
}

#[test]
fn an_objects_state_has_64_kib() {
    capped(16, || {
        edge(64 * KIB - 8, 64 * KIB - 2, |len| succeeds!(spawn(&World::new(), len), Error::TooLarge { .. }))
    });
}

#[test]
fn all_objects_have_192_mib() {
    capped(512, || {
        let (world, len) = (World::new(), 32 * KIB - 160 - 8);
        let spawned = (0..7000).take_while(|_| succeeds!(spawn(&world, len), Error::TooMany { .. })).count();
        assert_eq!(spawned, 192 * MIB / (32 * KIB));
    });
}

/// The 57th is a compile error.
#[test]
fn an_object_has_56_fields() {
    #[derive(Object, Default)]
    #[rustfmt::skip]
    struct Wide(
        u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8,
        u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8,
        u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8,
        u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8,
    );

    capped(16, || {
        let mut world = World::new();
        let player = world.join();
        let handle = world.net.instantiate(&Wide { 0: 1, 55: 2, ..Wide::default() }, Spawn::new()).unwrap();
        for last in [2, 3] {
            world.net.set_state(handle, &Wide { 0: 1, 55: last, ..Wide::default() }).unwrap();
            world.settle();
            assert_eq!(player.net().state(handle).map(|wide| (wide.0, wide.55)), Some((1, last)));
        }
    });
}

#[test]
fn a_peer_has_512_snapshots_unacknowledged_until_they_are_overdue() {
    capped(16, || {
        let mut world = world::World::new(1);
        let (mut raw, net) = (Raw::join(&mut world, stranger(1, 1)), world.server.net().clone());
        let handle = net.instantiate(&sign("", 0), Spawn::new()).unwrap();
        raw.send(&mut world, &[PING]);
        // It confirms the appearance, and acknowledges packets but no snapshot.
        raw.write(&mut world, 1, &[1, 13, 1]);
        for number in 1..=513 {
            net.set_state(handle, &Sign { text: number.to_string() }).unwrap();
            net.flush();
        }
        (0..50).for_each(|_| raw.send(&mut world, &[PING]));
        assert_eq!(raw.unreliable.len(), 512);
        (0..150).for_each(|_| raw.send(&mut world, &[PING]));
        assert!(raw.unreliable[512].ends_with(b"513"));
    });
}

#[test]
fn bulky_changes_wait_beyond_256_kib_unconfirmed_and_one_for_each_object() {
    capped(16, || {
        // The lengths of the field and of its text take six bytes.
        const LEN: usize = 32 * KIB - 6;
        edge(0, 1, |excess| {
            let mut world = World::new();
            let (player, net) = (world.join(), world.net.clone());
            let handles = [(); 9].map(|()| net.instantiate(&sign("", 0), Spawn::new()).unwrap());
            world.settle();
            // Its link takes them, but it confirms none.
            player.net().hold();
            let mut is_sent = |handle, state| {
                let sent = || net.stats(id(&player)).unwrap().bytes_sent;
                let before = sent();
                net.set_state(handle, &state).unwrap();
                world.settle();
                sent() - before > LEN as u64
            };
            assert!(is_sent(handles[0], sign("a", LEN + excess)) && !is_sent(handles[0], sign("b", LEN)));
            assert!(handles[1..8].iter().all(|&handle| is_sent(handle, sign("b", LEN))));
            let ninth = is_sent(handles[8], sign("b", LEN));
            player.net().release();
            world.settle();
            assert!(handles.iter().all(|&handle| player.net().state(handle) == Some(sign("b", LEN))));
            ninth
        });
    });
}
