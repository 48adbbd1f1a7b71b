//! What state costs, and what gives way when there is too much of it.

use std::collections::BTreeMap;

use netcore::prelude::*;
use netcore::{Conditions, DropReason};
use netcore_tests::{ms, secs};

use crate::game::{Note, Ship, ship};
use crate::world::World;

#[derive(Object)]
#[object(priority = 8)]
struct Hero([f32; 2]);

#[derive(Object)]
struct Extra([f32; 2]);

/// How many updates each object has had.
#[derive(Default)]
struct Tally(BTreeMap<ObjectId, u32>);

#[netcore::rpcs]
impl ClientCallbacks for Tally {
    #[object]
    fn hero(&mut self, _: &ClientNet, event: ObjectEvent<Hero>) {
        *self.0.entry(event.handle.id()).or_default() += u32::from(event.change == Change::Updated);
    }

    #[object]
    fn extra(&mut self, _: &ClientNet, event: ObjectEvent<Extra>) {
        *self.0.entry(event.handle.id()).or_default() += u32::from(event.change == Change::Updated);
    }
}

fn extras(world: &mut World, count: usize) -> Vec<Handle<Extra>> {
    let handles =
        (0..count).map(|_| world.net.instantiate(&Extra([0.0; 2]), Spawn::new()).unwrap()).collect();
    world.settle();
    handles
}

#[test]
fn a_tick_is_one_datagram_with_about_three_bytes_for_each_object() {
    let mut world = World::new(1);
    let ada = world.join_as(Tally::default());
    let (handles, mut random) = (extras(&mut world, 500), fastrand::Rng::with_seed(1));
    let before = world.sent(ada.id);
    for tick in 1..=100 {
        for handle in random.choose_multiple(handles.iter(), 50) {
            world.net.set_state(*handle, &Extra([tick as f32; 2])).unwrap();
        }
        world.tick();
    }
    let after = world.sent(ada.id);
    assert_eq!(world.sim[&ada.node].0.values().sum::<u32>(), 5000);
    assert_eq!(after.1 - before.1, 100);
    assert!(after.0 - before.0 < 100 * (45 + 50 * 11 + 5), "{} bytes", after.0 - before.0);
}

#[test]
fn under_a_budget_priority_decides_and_nothing_starves() {
    let mut world = World::new(1);
    let ada = world.join_as(Tally::default());
    let heroes: Vec<_> =
        (0..50).map(|_| world.net.instantiate(&Hero([0.0; 2]), Spawn::new()).unwrap()).collect();
    let crowd = extras(&mut world, 200);
    world.net.set_budget(ada.id, 5000);
    let (before, _) = world.sent(ada.id);
    for tick in 1..=600 {
        heroes.iter().for_each(|&hero| world.net.set_state(hero, &Hero([tick as f32; 2])).unwrap());
        crowd.iter().for_each(|&extra| world.net.set_state(extra, &Extra([tick as f32; 2])).unwrap());
        world.tick();
    }
    let bytes = world.sent(ada.id).0 - before;
    assert!((90_000..=100_000).contains(&bytes), "{bytes} bytes in 19.8 s");
    let tally = &world.sim[&ada.node].0;
    let rarest_hero = heroes.iter().map(|hero| tally[&hero.id()]).min().unwrap();
    let counts = crowd.iter().map(|extra| tally[&extra.id()]);
    let (rarest, commonest) = (counts.clone().min().unwrap(), counts.max().unwrap());
    assert!(rarest >= 10 && rarest_hero >= 6 * commonest, "{rarest}, {commonest}, {rarest_hero}");

    world.settle();
    assert!(crowd.iter().all(|&extra| ada.net.state(extra).unwrap().0 == [600.0; 2]));
}

#[test]
fn a_change_larger_than_the_budget_gets_its_turn() {
    let mut world = World::new(1);
    let ada = world.join_as(Tally::default());
    let handles = extras(&mut world, 3);
    world.net.set_budget(ada.id, 10);
    handles.iter().for_each(|&extra| world.net.set_state(extra, &Extra([1.0; 2])).unwrap());
    let updated = |world: &World| world.sim[&ada.node].0.values().sum::<u32>();
    world.settle();
    assert_eq!(updated(&world), 1);
    world.sim.run_for(secs(12));
    assert_eq!(updated(&world), 3);
}

#[test]
fn without_a_budget_a_narrow_link_is_filled_but_not_overrun() {
    let mut world = World::new(1);
    // An eighth of what every change would take.
    world.sim.set_conditions(&world.server, Conditions::new().latency(ms(20)).bandwidth(660_000, ms(400)));
    let ada = world.join_as(Tally::default());
    let handles = extras(&mut world, 2000);
    for tick in 1..=300 {
        handles.iter().for_each(|&extra| world.net.set_state(extra, &Extra([tick as f32; 2])).unwrap());
        world.tick();
    }
    let (stats, rarest) = (world.net.stats(ada.id).unwrap(), *world.sim[&ada.node].0.values().min().unwrap());
    assert!(stats.drops.get(DropReason::Congested) == 0 && stats.loss < 0.01, "{stats:?}");
    assert!(rarest >= 24, "{rarest} updates");
    world.sim.run_for(secs(2));
    assert!(handles.iter().all(|&extra| ada.net.state(extra).unwrap().0 == [300.0; 2]));
}

#[test]
fn a_budget_that_changes_in_every_tick_still_holds() {
    let mut world = World::new(1);
    let ada = world.join_as(Tally::default());
    let handles = extras(&mut world, 500);
    let (before, _) = world.sent(ada.id);
    for tick in 1..=300 {
        world.net.set_budget(ada.id, 1500 + tick % 2 * 1000);
        handles.iter().for_each(|&extra| world.net.set_state(extra, &Extra([tick as f32; 2])).unwrap());
        world.tick();
    }
    let bytes = world.sent(ada.id).0 - before;
    assert!((17_000..=21_000).contains(&bytes), "{bytes} bytes in 9.9 s");
}

#[test]
fn changes_larger_than_a_packet_do_not_queue_up_ahead_of_calls() {
    let mut world = World::new(1);
    let ada = world.join();
    let handles: Vec<_> = (0..200).map(|_| world.spawn(Spawn::new())).collect();
    world.sim.set_conditions(&ada.node, Conditions::new().latency(ms(30)).bandwidth(500_000, ms(100)));
    let state = |tick: u32| Ship { name: (tick % 10).to_string().repeat(1300), ..ship(tick) };
    for tick in 1..=150 {
        handles.iter().for_each(|&handle| world.net.set_state(handle, &state(tick)).unwrap());
        world.net.rpc(ada.id, &Note(tick)).unwrap();
        world.tick();
        let behind = tick - world.diary(&ada).calls().len() as u32;
        // The link takes a second or two to learn how narrow the path has become.
        assert!(tick < 60 || behind <= 10, "calls are {behind} ticks behind");
    }
    world.sim.run_for(secs(6));
    assert!(handles.iter().all(|&handle| ada.net.state(handle) == Some(state(150))));
}
