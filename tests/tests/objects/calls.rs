//! Calls on an object.

use netcore::prelude::*;
use netcore::{Conditions, DropReason, Error, RequestError};
use netcore_tests::{ms, secs};

use crate::game::{Aside, Blip, Knock, Loose, Note, Seen, Ship, event, on, ship};
use crate::world::World;

#[test]
fn a_call_reaches_those_of_its_target_who_see_the_object() {
    let mut world = World::new(1);
    let players @ [owner, member, other, blind] = &[(); 4].map(|()| world.join());
    let (handle, room) = (world.spawn(Spawn::new().owner(owner.id)), GroupId(1));
    world.net.set_visible(handle, blind.id, false).unwrap();
    [member, blind].iter().for_each(|player| world.net.join_group(player.id, room));
    let listed = [other.id, blind.id];
    let targets = [
        Target::All,
        Target::Owner,
        Target::AllExceptOwner,
        Target::Group(room),
        Target::Players(&listed),
        Target::AllExcept(member.id),
    ];
    for (number, target) in (0..).zip(targets) {
        world.net.rpc_on(handle, target, &Note(number)).unwrap();
    }
    world.net.rpc_from_on(other.id, handle, Target::Others, &Aside(6)).unwrap();
    world.settle();
    let mut calls = players.each_ref().map(|player| world.diary(player).calls());
    calls.iter_mut().for_each(|calls| calls.sort_unstable());
    assert_eq!(calls, [vec![0, 1, 5, 6], vec![0, 2, 3, 6], vec![0, 2, 4, 5], vec![]]);

    assert!(matches!(world.net.rpc(Target::Owner, &Note(0)), Err(Error::BadTarget(_))));
    assert!(matches!(
        world.net.rpc_on(handle, Target::GroupBuffered(room), &Note(0)),
        Err(Error::BadTarget(_))
    ));
    assert!(matches!(world.net.rpc_on(handle, Target::AllBuffered, &Aside(0)), Err(Error::NotBufferable(_))));
}

#[test]
fn a_call_needs_the_owner_unless_its_type_is_open_to_anyone() {
    let mut world = World::new(1);
    let (ada, bob) = (world.join(), world.join());
    let handle = world.spawn(Spawn::new().owner(ada.id));
    let _ = (world.take_own(), world.take(&ada), world.take(&bob));
    bob.net.rpc_on(handle, &Note(1)).unwrap();
    bob.net.relay_on(handle, Target::All, &Note(2)).unwrap();
    bob.net.request_on(handle, &Knock(3)).unwrap();
    assert_eq!((world.take_own(), world.take(&ada)), (vec![on(handle, 3)], vec![]));
    assert_eq!(world.take(&bob), [Seen::Reply(Ok(4))]);
    assert_eq!(world.game().diary.errors, ["NotOwner", "NotOwner"]);
    assert_eq!(world.drops(DropReason::Unauthorised), 2);

    ada.net.rpc_on(handle, &Note(5)).unwrap();
    ada.net.relay_on(handle, Target::AllExceptOwner, &Note(6)).unwrap();
    assert_eq!((world.take_own(), world.take(&bob)), (vec![on(handle, 5)], vec![on(handle, 6)]));
    assert_eq!(world.take(&ada), []);
}

#[test]
fn a_call_that_finds_its_object_gone_or_hidden_is_dropped_and_a_request_fails() {
    let mut world = World::new(1);
    let ada = world.join();
    let handles @ [destroyed, hidden] = [(); 2].map(|()| world.spawn(Spawn::new()));
    world.settle();
    handles.iter().for_each(|&handle| _ = ada.net.request_on(handle, &Knock(1)).unwrap());
    world.net.destroy(destroyed);
    world.net.set_visible(hidden, ada.id, false).unwrap();
    assert!(world.take(&ada).ends_with(&[const { Seen::Reply(Err(RequestError::Failed)) }; 2]));
    assert_eq!((world.game().diary.calls(), world.drops(DropReason::NoSuchObject)), (vec![], 2));
    assert!(world.game().diary.errors.is_empty());
}

#[test]
fn a_handler_gets_only_calls_on_its_type_of_object() {
    #[derive(Object)]
    struct Rock;
    let mut world = World::new(1);
    let ada = world.join();
    let rock = world.net.instantiate(&Rock, Spawn::new()).unwrap();
    world.take(&ada);
    ada.net.request_on(rock, &Knock(1)).unwrap();
    ada.net.request(&Knock(2)).unwrap();
    assert_eq!(world.take(&ada), [const { Seen::Reply(Err(RequestError::Failed)) }; 2]);
    assert_eq!(world.game().diary.errors, ["WrongObject", "WrongObject"]);
}

#[test]
fn reliable_calls_run_after_a_spawn_whose_packet_was_lost() {
    let mut world = World::new(1);
    let ada = world.join();
    let known = world.spawn(Spawn::new());
    // The types are declared first, so that only the object is missing.
    let call_each_way = |net: &ServerNet, handle, number| {
        net.rpc_on(handle, Target::All, &Note(number)).unwrap();
        net.rpc_on(handle, Target::All, &Aside(number + 100)).unwrap();
        net.rpc_on(handle, Target::All, &Loose(number + 200)).unwrap();
    };
    call_each_way(&world.net, known, 0);
    world.net.rpc_on(known, Target::All, &Blip(0)).unwrap();
    world.take(&ada);
    world.sim.set_conditions(&ada.node, Conditions::new().latency(ms(100)));
    world.game().on_event = Some(Box::new(move |net, event| call_each_way(net, event.handle, 0)));

    world.lose_next(1);
    let handle = world.net.instantiate(&Ship { name: "x".repeat(500), ..ship(0) }, Spawn::new()).unwrap();
    world.net.flush();
    for number in 1..10 {
        world.tick();
        call_each_way(&world.net, handle, number);
        world.net.rpc_on(handle, Target::All, &Blip(300)).unwrap();
    }
    world.settle();
    let mut reliable: Vec<_> = world.diary(&ada).calls().into_iter().filter(|&number| number < 300).collect();
    reliable.sort_unstable();
    assert!(reliable.into_iter().eq((0..10).chain(100..110).chain(200..210)));
    assert_eq!(world.take(&ada)[0], event(handle, Change::Appeared));
    assert!(ada.net.stats().drops.get(DropReason::NotReady) > 0, "the spawn was never overtaken");
}

#[test]
fn every_reliable_call_runs_once_though_spawns_are_lost() {
    let mut world = World::new(5);
    let ada = world.join();
    world.sim.set_conditions(&ada.node, netcore_tests::awful_network());
    for number in (0..300).step_by(3) {
        let handle = world.net.instantiate(&Ship { name: "x".repeat(300), ..ship(0) }, Spawn::new()).unwrap();
        world.net.flush();
        world.net.rpc_on(handle, Target::All, &Note(number)).unwrap();
        world.net.rpc_on(handle, Target::All, &Aside(number + 1)).unwrap();
        world.net.rpc_on(handle, Target::All, &Loose(number + 2)).unwrap();
        world.tick();
    }
    world.sim.run_for(secs(10));
    let mut calls = world.diary(&ada).calls();
    calls.sort_unstable();
    assert!(calls.into_iter().eq(0..300));
}

#[test]
fn a_late_call_reaches_neither_a_newer_object_nor_a_later_appearance() {
    for is_destroyed in [true, false] {
        let mut world = World::new(1);
        let ada = world.join();
        let old = world.spawn(Spawn::new());
        world.net.rpc_on(old, Target::All, &Aside(0)).unwrap();
        world.take(&ada);
        world.sim.set_conditions(&ada.node, Conditions::new().latency(ms(50)));
        world.lose_next(1);
        world.net.rpc_on(old, Target::All, &Aside(1)).unwrap();
        world.net.flush();
        let new = if is_destroyed {
            world.net.destroy(old);
            world.spawn(Spawn::new())
        } else {
            [false, true].iter().for_each(|&shown| world.net.set_visible(old, ada.id, shown).unwrap());
            old
        };
        world.net.rpc_on(new, Target::All, &Aside(2)).unwrap();
        assert_eq!(world.take(&ada)[1..], [event(new, Change::Appeared), on(new, 2)]);
        assert_eq!(ada.net.stats().drops.get(DropReason::NoSuchObject), 1);
    }
}
