//! Joiners get live objects, current state and buffered calls.

use netcore::prelude::*;
use netcore::{Conditions, Limits};
use netcore_tests::{ms, secs};

use crate::game::{Ballast, Note, Seen, Ship, View, event, on, ship};
use crate::world::World;

/// Two objects, and calls on them and on none, in turns.
fn with_history() -> (World, [Handle<Ship>; 2]) {
    let world = World::new(1);
    let [gone, first] = [(); 2].map(|()| world.spawn(Spawn::new()));
    world.net.rpc_on(gone, Target::AllBuffered, &Note(0)).unwrap();
    world.net.destroy(gone);
    let (second, hidden) = (world.spawn(Spawn::new()), world.spawn(Spawn::new().hidden()));
    world.net.rpc_on(second, Target::AllBuffered, &Note(1)).unwrap();
    world.net.rpc(Target::AllBuffered, &Note(2)).unwrap();
    world.net.rpc_on(hidden, Target::AllBuffered, &Note(0)).unwrap();
    world.net.rpc_on(first, Target::Buffer, &Note(3)).unwrap();
    world.net.rpc(Target::AllBuffered, &Note(4)).unwrap();
    world.net.rpc_on(second, Target::AllExceptOwnerBuffered, &Note(5)).unwrap();
    world.net.set_state(first, &ship(8)).unwrap();
    (world, [first, second])
}

#[test]
fn a_joiner_is_shown_the_calls_then_gets_the_objects_and_then_the_calls_in_order() {
    let (mut world, [first, second]) = with_history();
    let ada = world.join_as(View::default());
    let calls = [(Some(second), 1), (None, 2), (Some(first), 3), (None, 4), (Some(second), 5)];
    let calls = calls.map(|(handle, number)| (handle.map(Handle::id), number));
    let mut expected =
        vec![Seen::Replay(calls.into()), event(first, Change::Appeared), event(second, Change::Appeared)];
    expected.extend(calls.map(|(object, number)| Seen::Call(object, number)));
    assert_eq!(world.take(&ada), expected);
    assert_eq!(world.diary(&ada).events[0].state, ship(8));
}

#[test]
fn holding_at_the_replay_holds_its_objects_too() {
    let (mut world, [first, second]) = with_history();
    let ada = world.join_as(View { holds_at_replay: true, ..View::default() });
    world.net.set_state(first, &ship(9)).unwrap();
    world.net.destroy(second);
    assert!(matches!(world.take(&ada)[..], [Seen::Replay(_)]) && !ada.net.sees(first));
    ada.net.release();
    world.settle();
    assert_eq!(world.diary(&ada).calls(), [1, 2, 3, 4, 5]);
    assert_eq!((world.diary(&ada).handles(), ada.net.state(first)), (vec![first], Some(ship(9))));
}

#[test]
fn a_call_that_is_run_early_waits_for_its_object() {
    let (mut world, _) = with_history();
    let ada = world.join_as(View { runs_replay_at_once: true, ..View::default() });
    assert_eq!(world.diary(&ada).calls(), [2, 4, 1, 3, 5]);
}

#[test]
fn buffered_calls_come_once_with_each_appearance_until_they_are_removed() {
    let mut world = World::new(1);
    let (ada, bob, room) = (world.join(), world.join(), GroupId(1));
    let handle = world.spawn(Spawn::new().group(room));
    world.net.rpc_on(handle, Target::AllBuffered, &Note(1)).unwrap();
    world.net.rpc_from_on(bob.id, handle, Target::AllBuffered, &Note(2)).unwrap();
    let [appeared, hidden] = [Change::Appeared, Change::Hidden].map(|change| event(handle, change));

    world.net.set_visible(handle, ada.id, true).unwrap();
    world.net.join_group(ada.id, room);
    assert_eq!(world.take(&ada), [appeared.clone(), on(handle, 1), on(handle, 2), Seen::Replay(vec![])]);

    assert_eq!(world.net.remove_rpcs(bob.id), 1);
    world.net.join_group(bob.id, room);
    assert_eq!(
        world.take(&bob),
        [Seen::Replay(vec![(Some(handle.id()), 1)]), appeared.clone(), on(handle, 1)]
    );

    assert_eq!(world.net.remove_rpcs_on(handle), 1);
    [false, true].iter().for_each(|&shown| world.net.set_visible(handle, ada.id, shown).unwrap());
    assert_eq!(world.take(&ada), [hidden, appeared]);
}

#[test]
fn a_join_costs_what_is_live_and_not_the_history() {
    let cost_after = |rounds| {
        let mut limits = Limits::default();
        limits.buffer = 1 << 20;
        let mut world = World::with_limits(1, limits);
        for _ in 0..rounds {
            let visitor = world.join();
            let owned = world.spawn(Spawn::new().owner(visitor.id));
            for _ in 0..100 {
                let passing = world.spawn(Spawn::new().hidden());
                (0..49).for_each(|n| world.net.rpc_on(passing, Target::AllBuffered, &Note(n)).unwrap());
                world.net.rpc_on(owned, Target::AllBuffered, &Note(0)).unwrap();
                world.net.destroy(passing);
            }
            visitor.net.disconnect();
            world.settle();
        }
        let live = world.spawn(Spawn::new());
        world.net.rpc_on(live, Target::AllBuffered, &Note(7)).unwrap();
        let ada = world.join_as(View::default());
        assert_eq!((world.diary(&ada).handles(), world.diary(&ada).calls()), (vec![live], vec![7]));
        world.sent(ada.id).0
    };
    assert!(cost_after(20) < cost_after(0) + 50);
}

#[test]
fn ten_thousand_objects_and_a_50_mb_buffer_are_joined_under_loss() {
    let mut limits = Limits::default();
    // The objects alone are more than the queue may hold.
    (limits.send_queue, limits.message_to_client) = (2 << 20, 1 << 20);
    let mut world = World::with_limits(1, limits);
    let named = |health| Ship { name: "x".repeat(250), ..ship(health) };
    let handles: Vec<_> =
        (0..10_000).map(|_| world.net.instantiate(&named(0), Spawn::new()).unwrap()).collect();
    (0..500).for_each(|_| world.net.rpc(Target::Buffer, &Ballast(vec![7; 100_000])).unwrap());
    let client = world.start_joining();
    world.sim.set_conditions(&client, Conditions::new().latency(ms(10)).loss(0.05));
    let mut health = 0;
    while world.sim[&client].ballast < 50_000_000 {
        health += 1;
        assert!(health < 3000, "the join takes too long");
        handles.iter().step_by(100).for_each(|&handle| world.net.set_state(handle, &named(health)).unwrap());
        world.sim.run_for(ms(100));
    }
    world.sim.run_for(secs(3));
    assert!(client.net().is_connected());
    assert!(handles.iter().all(|&handle| client.net().state(handle) == world.net.state(handle)));
}

#[test]
fn spawning_despawning_and_buffering_during_a_slow_join_leave_no_gap_and_no_repeat() {
    let mut world = World::new(2);
    world.net.rpc(Target::Buffer, &Ballast(vec![7; 300_000])).unwrap();
    let (anchor, mut live, mut client) = (world.spawn(Spawn::new()), Vec::new(), None);
    for tick in 0..300 {
        live.push(world.spawn(Spawn::new()));
        if tick % 3 != 0 {
            world.net.destroy(live.remove(tick as usize * 7 % live.len()));
        }
        world.net.rpc(Target::AllBuffered, &Note(2 * tick)).unwrap();
        world.net.rpc_on(anchor, Target::AllBuffered, &Note(2 * tick + 1)).unwrap();
        if tick == 150 {
            let slow = Conditions::new().latency(ms(80)).loss(0.1).bandwidth(1_000_000, ms(100));
            let node = client.insert(world.start_joining());
            world.sim.set_conditions(node, slow);
        }
        world.tick();
    }
    world.sim.run_for(secs(20));
    let diary = &world.sim[&client.unwrap()].diary;
    assert_eq!(diary.handles(), world.net.objects());
    assert!(diary.calls().into_iter().eq(0..600));
    assert!(matches!(&diary.seen[0], Seen::Replay(calls) if (300..500).contains(&calls.len())));
}
