//! Changes of state reach those who see them.

use netcore::Conditions;
use netcore::prelude::*;
use netcore_tests::{awful_network, ms, secs};

use crate::game::{Ship, event, ship};
use crate::world::{Player, World};

fn start(seed: u64, state: &Ship) -> (World, Player, Handle<Ship>) {
    let mut world = World::new(seed);
    let ada = world.join();
    let handle = world.net.instantiate(state, Spawn::new()).unwrap();
    world.take(&ada);
    (world, ada, handle)
}

#[test]
fn only_changed_fields_travel() {
    let named = |health| Ship { name: "x".repeat(900), ..ship(health) };
    let (mut world, ada, handle) = start(1, &named(0));
    let (before, _) = world.sent(ada.id);
    world.net.set_state(handle, &named(1)).unwrap();
    world.tick();
    assert_eq!(ada.net.state(handle), Some(named(1)));
    assert!(world.sent(ada.id).0 - before < 60);
}

#[test]
fn a_field_stops_travelling_once_it_is_acknowledged() {
    let (mut world, ada, handle) = start(1, &ship(0));
    let (before, _) = world.sent(ada.id);
    for health in 0..100 {
        world.net.set_state(handle, &Ship { name: "x".repeat(900), ..ship(health) }).unwrap();
        world.tick();
    }
    assert!(world.sent(ada.id).0 - before < 100 * 60 + 5 * 900);
}

#[test]
fn a_state_that_rounds_to_the_same_sends_nothing() {
    let (mut world, ada, handle) = start(1, &ship(0));
    let before = world.sent(ada.id);
    world.net.set_state(handle, &Ship { position: [0.2, -0.2], ..ship(0) }).unwrap();
    world.net.flush();
    assert_eq!((world.sent(ada.id), world.take(&ada)), (before, vec![]));
}

#[test]
fn floats_are_rounded_to_their_step_and_odd_ones_travel_as_they_are() {
    #[derive(Object)]
    struct Fine(#[object(step = 1.0 / 1024.0)] [[f64; 2]; 1], #[object(step = 2e38)] f32);
    let (mut world, ada, handle) = start(1, &ship(0));
    let cases = [
        ([1.3, -1.2], [1.5, -1.0]),
        ([f32::INFINITY, f32::NEG_INFINITY], [f32::INFINITY, f32::NEG_INFINITY]),
        ([f32::NAN, 1e15], [f32::NAN, 1e15]),
        ([f32::MAX, f32::MIN], [f32::MAX, f32::MIN]),
        ([f32::MIN_POSITIVE, -0.0], [0.0, 0.0]),
    ];
    for (position, expected) in cases {
        world.net.set_state(handle, &Ship { position, ..ship(0) }).unwrap();
        assert_eq!(world.take(&ada), [event(handle, Change::Updated)]);
        assert_eq!(ada.net.state(handle).unwrap().position.map(f32::to_bits), expected.map(f32::to_bits));
        world.net.set_state(handle, &Ship { position, ..ship(0) }).unwrap();
        assert_eq!(world.take(&ada), []);
    }
    let fine = world.net.instantiate(&Fine([[0.2501, f64::MAX]], f32::MAX), Spawn::new()).unwrap();
    world.settle();
    let Fine(wide, large) = ada.net.state(fine).unwrap();
    assert_eq!((wide, large), ([[0.25, f64::MAX]], f32::MAX));
}

#[test]
fn the_last_change_arrives_after_silence() {
    for lost in 1..6 {
        let (mut world, ada, handle) = start(1, &ship(0));
        world.lose_next(lost);
        world.net.set_state(handle, &ship(1)).unwrap();
        world.sim.run_for(secs(3));
        assert_eq!(world.take(&ada), [event(handle, Change::Updated)]);
        let (_, before) = world.sent(ada.id);
        world.sim.run_for(secs(10));
        assert!(world.sent(ada.id).1 - before <= 12, "and then only keep-alives are answered");
    }
}

#[test]
fn a_change_that_is_undone_before_it_is_acknowledged_is_undone_everywhere() {
    let (mut world, ada, handle) = start(1, &ship(0));
    for state in [ship(1), ship(0)] {
        world.net.set_state(handle, &state).unwrap();
        world.sim.run_for(ms(5));
        assert_eq!(ada.net.state(handle), Some(state));
    }
}

#[test]
fn a_lost_change_holds_up_no_other_and_rides_with_the_next() {
    let (mut world, ada, first) = start(1, &ship(0));
    let second = world.spawn(Spawn::new());
    world.settle();
    world.lose_next(1);
    world.net.set_state(first, &ship(1)).unwrap();
    world.net.flush();
    let moved = Ship { position: [1.0, 1.0], ..ship(1) };
    world.net.set_state(first, &moved).unwrap();
    world.net.set_state(second, &ship(2)).unwrap();
    world.sim.run_for(ms(1));
    assert_eq!((ada.net.state(first), ada.net.state(second)), (Some(moved), Some(ship(2))));
}

#[test]
fn a_change_that_overtakes_its_spawn_still_arrives() {
    let (mut world, ada, old) = start(1, &ship(0));
    world.sim.set_conditions(&ada.node, Conditions::new().latency(ms(30)));
    // More than rides again, so the spawn stays lost. It takes the number of the old object.
    let named = |health| Ship { name: "x".repeat(500), ..ship(health) };
    world.lose_next(1);
    world.net.destroy(old);
    let new = world.net.instantiate(&named(1), Spawn::new()).unwrap();
    world.net.flush();
    world.net.set_state(new, &named(2)).unwrap();
    world.settle();
    let seen: Vec<_> = world.diary(&ada).events[1..].iter().map(|it| (it.handle, it.state.health)).collect();
    assert_eq!(seen, [(old, 0), (new, 1), (new, 2)]);
}

#[test]
fn each_state_has_the_servers_time_even_if_it_was_sent_again() {
    let (mut world, ada, handle) = start(1, &ship(0));
    for (health, lost) in [(1, 0), (2, 2)] {
        world.lose_next(lost);
        let set_at = world.net.time();
        world.net.set_state(handle, &ship(health)).unwrap();
        world.sim.run_for(secs(2));
        let at = world.diary(&ada).ships[&handle].at;
        assert_eq!(at.since_start().as_millis(), set_at.since_start().as_millis());
    }
}

#[test]
fn a_state_of_many_packets_converges_under_loss_and_is_never_torn() {
    let large = |health: u32| Ship { name: (health / 10).to_string().repeat(30_000), ..ship(health) };
    let (mut world, ada, handle) = start(3, &large(0));
    world.sim.set_conditions(&ada.node, awful_network());
    for health in 1..100 {
        world.net.set_state(handle, &large(health)).unwrap();
        world.tick();
    }
    assert!(world.sim.run_until(secs(20), |_| ada.net.state(handle) == Some(large(99))));
    let events = &world.diary(&ada).events;
    assert!(events.iter().all(|event| event.state == large(event.state.health)));
    assert!(events.is_sorted_by(|a, b| a.state.health < b.state.health));
}

#[test]
fn a_types_rate_thins_its_changes_and_keeps_the_last() {
    #[derive(Object)]
    #[object(rate = 5)]
    struct Slow(u32);
    #[derive(Default)]
    struct Counter(Vec<u32>);
    #[netcore::rpcs]
    impl ClientCallbacks for Counter {
        #[object]
        fn slow(&mut self, _: &ClientNet, event: ObjectEvent<Slow>) {
            self.0.push(event.state.0);
        }
    }
    let mut world = World::new(1);
    let ada = world.join_as(Counter::default());
    let handle = world.net.instantiate(&Slow(0), Spawn::new()).unwrap();
    for value in 1..=400 {
        world.net.set_state(handle, &Slow(value)).unwrap();
        world.sim.run_for(ms(10));
    }
    world.settle();
    let seen = &world.sim[&ada.node].0;
    assert!((21..=23).contains(&seen.len()), "{seen:?}");
    assert_eq!(seen.last(), Some(&400));
}

#[test]
fn a_client_that_holds_stalls_or_polls_slowly_catches_up() {
    for way in ["holds", "stalls", "polls slowly"] {
        let (mut world, ada, _) = start(1, &ship(0));
        let handles: Vec<_> = (0..300).map(|_| world.spawn(Spawn::new())).collect();
        world.settle();
        match way {
            "holds" => ada.net.hold(),
            "stalls" => world.sim.stall(&ada.node, secs(30)),
            _ => world.sim.set_frame_time(&ada.node, secs(2)),
        }
        let (before, _) = world.sent(ada.id);
        for health in 1..=100 {
            handles.iter().for_each(|&handle| world.net.set_state(handle, &ship(health)).unwrap());
            world.sim.run_for(ms(300));
        }
        if way != "polls slowly" {
            assert!(world.sent(ada.id).0 - before < 130_000, "one that {way} is only probed");
        }
        ada.net.release();
        world.sim.run_for(secs(10));
        assert!(world.diary(&ada).ships.values().skip(1).all(|event| event.state == ship(100)), "{way}");
        let (before, _) = world.sent(ada.id);
        world.sim.run_for(secs(10));
        assert!(world.sent(ada.id).0 - before < 1000, "nothing is sent for ever to one that {way}");
    }
}

#[test]
fn an_object_that_was_idle_for_70_000_ticks_still_changes() {
    let (mut world, ada, idle) = start(1, &ship(0));
    let busy = world.spawn(Spawn::new());
    for health in 1..=70_000 {
        world.net.set_state(busy, &ship(health)).unwrap();
        world.sim.run_for(ms(1));
    }
    assert_eq!(world.diary(&ada).events.len(), 70_002, "every snapshot has arrived");
    // The clock too passes 32 bits of microseconds.
    world.sim.run_for(secs(4300));
    world.lose_next(1);
    world.net.set_state(idle, &ship(1)).unwrap();
    world.settle();
    assert_eq!((ada.net.state(idle), ada.net.state(busy)), (Some(ship(1)), Some(ship(70_000))));
}

#[test]
fn an_old_loss_that_was_never_made_good_slows_nothing() {
    let (mut world, ada, passing) = start(1, &ship(0));
    let handles: Vec<_> = (0..1000).map(|_| world.spawn(Spawn::new())).collect();
    world.settle();
    world.lose_next(1);
    world.net.set_state(passing, &ship(1)).unwrap();
    world.net.flush();
    world.net.destroy(passing);
    world.sim.run_for(secs(5));
    handles.iter().for_each(|&handle| world.net.set_state(handle, &ship(1)).unwrap());
    world.sim.run_for(ms(1));
    assert!(handles.iter().all(|&handle| ada.net.state(handle) == Some(ship(1))));
}
