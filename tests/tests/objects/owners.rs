//! Ownership, fields for the owner only, and state that is granted to the owner.

use netcore::prelude::*;
use netcore::{Conditions, DropReason, Error};
use netcore_tests::{awful_network, ms, secs};

use crate::game::{Ship, event, ship};
use crate::world::World;

fn secretive(secret: &str) -> Ship {
    Ship { secret: secret.into(), ..ship(1) }
}

#[test]
fn owner_only_fields_follow_the_owner() {
    let mut world = World::new(1);
    let (ada, bob) = (world.join(), world.join());
    let handle = world.net.instantiate(&secretive("one"), Spawn::new().owner(ada.id)).unwrap();
    world.take(&bob);
    world.net.set_state(handle, &secretive("two")).unwrap();
    assert_eq!(world.take(&bob), []);
    assert_eq!((ada.net.state(handle), bob.net.state(handle)), (Some(secretive("two")), Some(ship(1))));

    world.net.set_owner(handle, bob.id).unwrap();
    assert_eq!(world.take(&bob), [event(handle, Change::OwnerChanged { previous: Some(ada.id) })]);
    let [former, new] = [&ada, &bob].map(|player| &world.diary(player).ships[&handle]);
    assert_eq!((former.role, former.owner, &former.state), (ObjectRole::Proxy, Some(bob.id), &ship(1)));
    assert_eq!((new.role, &new.state), (ObjectRole::Owner, &secretive("two")));
}

#[test]
fn only_a_granted_owner_sets_the_state() {
    let mut world = World::new(1);
    let (ada, bob) = (world.join(), world.join());
    let handle = world.spawn(Spawn::new().owner(ada.id));
    world.settle();
    assert!(matches!(ada.net.set_state(handle, &ship(1)), Err(Error::NotGranted)));
    world.net.set_granted(handle, true).unwrap();
    let _ = (world.take_own(), world.take(&ada), world.take(&bob));
    assert!(world.diary(&ada).ships[&handle].granted);
    assert!(matches!(bob.net.set_state(handle, &ship(1)), Err(Error::NotGranted)));

    let set_at = world.net.time();
    ada.net.set_state(handle, &secretive("mine")).unwrap();
    let updated = vec![event(handle, Change::Updated)];
    assert_eq!((world.take_own(), world.take(&bob), world.take(&ada)), (updated.clone(), updated, vec![]));
    assert_eq!((world.net.state(handle), bob.net.state(handle)), (Some(secretive("mine")), Some(ship(1))));
    let at = world.diary(&bob).ships[&handle].at;
    assert!(at.since_start().abs_diff(set_at.since_start()) < ms(5), "{at:?} is not {set_at:?}");
}

#[test]
fn an_owners_last_change_arrives_under_loss_whatever_its_size() {
    for (seed, size) in [(1, 1), (2, 1), (3, 20_000)] {
        let state = |health: u32| Ship { name: (health / 7 % 10).to_string().repeat(size), ..ship(health) };
        let mut world = World::new(seed);
        let (ada, bob) = (world.join(), world.join());
        let handle = world.net.instantiate(&state(0), Spawn::new().owner(ada.id).granted()).unwrap();
        world.settle();
        world.sim.set_conditions(&world.server, awful_network());
        for health in 1..=60 {
            ada.net.set_state(handle, &state(health)).unwrap();
            world.tick();
        }
        assert!(world.sim.run_until(secs(30), |_| bob.net.state(handle) == Some(state(60))));
        let events = &world.game().diary.events;
        assert!(events.iter().all(|event| event.state == state(event.state.health)));
        assert!(events.is_sorted_by(|a, b| a.state.health < b.state.health));
    }
}

#[test]
fn changes_in_flight_from_a_former_owner_change_nothing() {
    for gets_it_back in [false, true] {
        let mut world = World::new(1);
        let (ada, bob) = (world.join(), world.join());
        let handle = world.spawn(Spawn::new().owner(ada.id).granted());
        world.settle();
        world.sim.set_conditions(&ada.node, Conditions::new().latency(ms(50)));
        ada.net.set_state(handle, &ship(66)).unwrap();
        world.sim.run_for(ms(10));
        world.net.set_owner(handle, bob.id).unwrap();
        if gets_it_back {
            world.net.set_owner(handle, ada.id).unwrap();
        }
        world.settle();
        assert_eq!([world.net.state(handle), ada.net.state(handle)], [Some(ship(0)), Some(ship(0))]);
        assert!(world.drops(DropReason::Superseded) > 0);
    }
}

#[test]
fn the_server_overrules_its_owner_before_anyone_else_sees_the_state() {
    let mut world = World::new(1);
    let (ada, bob) = (world.join(), world.join());
    let handle = world.spawn(Spawn::new().owner(ada.id).granted());
    world.game().on_event = Some(Box::new(|net, event| {
        if event.state.health > 100 {
            net.set_state(event.handle, &ship(100)).unwrap();
        }
    }));
    world.take(&ada);
    ada.net.set_state(handle, &ship(9000)).unwrap();
    assert_eq!(world.take(&ada), [event(handle, Change::Updated)]);
    assert_eq!(ada.net.state(handle), Some(ship(100)));
    ada.net.set_state(handle, &ship(99)).unwrap();
    world.settle();
    assert!(world.diary(&bob).events.iter().map(|event| event.state.health).eq([0, 100, 99]));
}

#[test]
fn many_owners_changes_share_their_packets() {
    let mut world = World::new(1);
    let players: Vec<_> = (0..30).map(|_| world.join()).collect();
    let handles: Vec<_> = players.iter().map(|it| world.spawn(Spawn::new().owner(it.id).granted())).collect();
    world.settle();
    let (_, before) = world.sent(players[0].id);
    for health in 1..=33 {
        for (player, &handle) in players.iter().zip(&handles) {
            player.net.set_state(handle, &ship(health)).unwrap();
            world.sim.run_for(ms(1));
        }
    }
    world.sim.run_for(ms(10));
    assert!(handles.iter().all(|&handle| players[0].net.state(handle) == Some(ship(33))));
    assert!(world.sent(players[0].id).1 - before <= 105);
}

#[test]
fn overruling_an_owner_in_every_tick_keeps_to_its_budget_and_leaves_no_backlog() {
    let state = |health| Ship { name: "x".repeat(500), ..ship(health) };
    for is_cut in [false, true] {
        let mut world = World::new(1);
        let ada = world.join();
        let handle = world.net.instantiate(&state(0), Spawn::new().owner(ada.id).granted()).unwrap();
        world.take(&ada);
        match is_cut {
            true => world.sim.cut(&ada.node),
            false => world.net.set_budget(ada.id, 1000),
        }
        for health in 1..=300 {
            world.net.set_state(handle, &state(health)).unwrap();
            ada.net.set_state(handle, &state(1000 + health)).unwrap();
            world.tick();
            assert_eq!(world.net.state(handle), Some(state(health)));
        }
        world.sim.mend(&ada.node);
        world.sim.run_for(secs(2));
        let updates = world.take(&ada).len();
        assert!(if is_cut { updates == 2 } else { (15..=21).contains(&updates) }, "{updates} updates");
        assert_eq!(ada.net.state(handle), Some(state(300)));
        ada.net.set_state(handle, &ship(7)).unwrap();
        world.settle();
        assert_eq!(world.net.state(handle), Some(ship(7)));
    }
}

#[test]
fn an_owner_is_told_the_servers_final_state_and_not_its_own() {
    let mut world = World::new(1);
    let ada = world.join();
    let handle = world.spawn(Spawn::new().owner(ada.id).granted());
    world.settle();
    world.net.destroy(handle);
    ada.net.set_state(handle, &ship(99)).unwrap();
    world.settle();
    let last = world.diary(&ada).events.last().unwrap();
    assert_eq!((last.change, &last.state), (Change::Destroyed, &ship(0)));
}
