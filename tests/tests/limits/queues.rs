//! How much may wait.

use crate::fixture::*;
use crate::raw::{Raw, var};
use crate::world::stranger;
use crate::{KIB, MIB, capped, edge, succeeds};

/// Calls whose arguments and `extra` bytes each come to `total`. Their headers add under 1 KiB in all.
fn blobs(total: usize, extra: usize) -> impl Iterator<Item = Blob> {
    (0..total).step_by(MIB).map(move |done| Blob(0, padding((total - done).min(MIB) - extra - 6)))
}

#[test]
fn a_send_queue_has_64_mib() {
    capped(224, || {
        edge(64 * MIB - KIB, 64 * MIB, |total| {
            let mut world = World::new();
            let player = world.join();
            succeeds!(blobs(total, 0).try_for_each(|blob| player.net().rpc(&blob)), Error::QueueFull)
        });
        edge(64 * MIB - KIB, 64 * MIB, |total| {
            let mut world = World::new();
            let player = world.join();
            world.sim.cut(&player);
            blobs(total, 0).for_each(|blob| world.net.rpc(Target::All, &blob).unwrap());
            world.settle();
            world.game().reasons() != [DisconnectReason::TooSlow]
        });
    });
}

/// Lowered from 1 GiB. The sum is taken after each sixteenth of the limit.
#[test]
fn all_send_queues_have_one_limit() {
    capped(64, || {
        assert_eq!(Limits::default().all_send_queues, 1 << 30);
        edge(15 * MIB, 17 * MIB, |total| {
            let mut world = World::limited(limits(|limits| limits.all_send_queues = 16 * MIB));
            for player in world.players::<4>() {
                world.sim.cut(&player);
                (0..total / 4 / (64 * KIB))
                    .for_each(|_| world.net.rpc(id(&player), &Blob(0, padding(64 * KIB))).unwrap());
            }
            world.settle();
            world.game().reasons() != [DisconnectReason::TooSlow]
        });
    });
}

/// Lowered from 1 GiB. Memory is counted as it is allocated, which is up to 1 MiB for each of these calls.
#[test]
fn all_receive_buffers_have_one_limit() {
    capped(32, || {
        assert_eq!(Limits::default().all_receive_buffers, 1 << 30);
        edge(3, 5, |hoarders| {
            let mut world =
                crate::world::World::with_limits(1, limits(|it| it.all_receive_buffers = 4 * MIB));
            for port in 0..hoarders {
                let mut raw = Raw::join(&mut world, stranger(1, 1 + port));
                raw.write_bytes(&mut world, 1, &[var(1 << 20), vec![0; 1_000_000]].concat());
            }
            !world.game().disconnects.contains(&DisconnectReason::ProtocolViolation)
        });
    });
}

#[test]
fn the_buffer_has_64_mib_and_each_player_4() {
    capped(96, || {
        edge(64 * MIB - KIB, 64 * MIB, |total| {
            let world = World::new();
            let stored = blobs(total, 256).try_for_each(|blob| world.net.rpc(Target::Buffer, &blob));
            succeeds!(stored, Error::BufferFull("buffer"))
        });
        edge(4 * MIB - 64, 4 * MIB, |total| {
            let mut world = World::new();
            let player = id(&world.join());
            let stored =
                blobs(total, 256).try_for_each(|blob| world.net.rpc_from(player, Target::Buffer, &blob));
            succeeds!(stored, Error::BufferFull("buffer_per_player"))
        });
    });
}

/// Lowered from 256 MiB.
#[test]
fn a_replay_must_fit_the_held_calls() {
    capped(48, || {
        assert_eq!(Limits::default().held_calls, 256 * MIB);
        edge(4 * MIB - 64, 4 * MIB + 140, |total| {
            let mut world = World::limited(limits(|limits| limits.held_calls = 4 * MIB));
            blobs(total, 128).for_each(|blob| world.net.rpc(Target::Buffer, &blob).unwrap());
            let player = world.dial(Peer::default());
            world.sim.run_for(secs(5));
            let seen = &world.sim[&player];
            assert_eq!(seen.reasons() == [DisconnectReason::TooSlow], seen.heard.is_empty());
            seen.heard.len() == 4
        });
    });
}

#[test]
fn a_mib_of_unreliable_calls_waits_to_be_sent() {
    capped(16, || {
        edge(64, 66, |count| {
            let mut world = World::new();
            let player = world.join();
            (0..count).for_each(|number| player.net().rpc(&Position(number, padding(16_000))).unwrap());
            world.settle();
            player.net().stats().drops.get(DropReason::Congested) == 0
        });
    });
}
