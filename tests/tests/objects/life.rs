//! Objects are made and destroyed.

use netcore::prelude::*;
use netcore::sim::Simulator;
use netcore::{Error, Limits};
use netcore_tests::{join, ms, poll_until, secs};

use crate::game::{Game, Note, Seen, Ship, View, event, on, ship};
use crate::world::World;

#[test]
fn each_side_is_told_its_role_the_owner_and_the_state() {
    let mut world = World::new(1);
    let (ada, bob) = (world.join(), world.join());
    let handle = world.net.instantiate(&ship(7), Spawn::new().owner(ada.id)).unwrap();
    assert!(world.game().diary.events.is_empty(), "callbacks run only in a poll");
    world.settle();
    let own = world.game().diary.events.clone();
    let sides = [
        (&own, ObjectRole::Authority),
        (&world.diary(&ada).events, ObjectRole::Owner),
        (&world.diary(&bob).events, ObjectRole::Proxy),
    ];
    for (events, role) in sides {
        let told: Vec<_> =
            events.iter().map(|it| (it.handle, it.change, it.role, it.owner, &it.state)).collect();
        assert_eq!(told, [(handle, Change::Appeared, role, Some(ada.id), &ship(7))]);
    }
    assert_eq!((bob.net.state(handle), bob.net.owner(handle)), (Some(ship(7)), Some(ada.id)));
    assert_eq!((world.net.objects(), bob.net.objects()), (vec![handle], vec![handle]));
}

#[test]
fn spawns_and_despawns_keep_their_order_with_calls() {
    let mut world = World::new(1);
    let ada = world.join();
    world.net.rpc(Target::All, &Note(1)).unwrap();
    let handle = world.spawn(Spawn::new());
    world.net.rpc(Target::All, &Note(2)).unwrap();
    world.net.rpc_on(handle, Target::All, &Note(3)).unwrap();
    world.net.set_state(handle, &ship(9)).unwrap();
    assert!(world.net.destroy(handle));
    world.net.rpc(Target::All, &Note(4)).unwrap();
    let [appeared, destroyed] = [Change::Appeared, Change::Destroyed].map(|change| event(handle, change));
    let plain = |number| Seen::Call(None, number);
    assert_eq!(world.take(&ada), [plain(1), appeared, plain(2), on(handle, 3), destroyed, plain(4)]);
    assert_eq!(world.diary(&ada).events[1].state, ship(9), "the final state comes with the despawn");
}

#[test]
fn a_handle_never_names_another_object() {
    #[derive(Object)]
    struct Rock;
    let mut world = World::new(1);
    let ada = world.join();
    let old = world.spawn(Spawn::new());
    world.net.destroy(old);
    let new = world.spawn(Spawn::new());
    world.settle();
    assert_ne!(old, new);
    assert!(!world.net.destroy(old) && !world.net.exists(old) && !ada.net.sees(old));
    assert!(matches!(world.net.set_state(old, &ship(1)), Err(Error::NoSuchObject)));
    assert!(matches!(world.net.rpc_on(old, Target::All, &Note(1)), Err(Error::NoSuchObject)));
    assert!(matches!(ada.net.rpc_on(old, &Note(1)), Err(Error::NoSuchObject)));

    let mistyped = Handle::<Rock>::from_id(new.id());
    assert!(matches!(world.net.set_state(mistyped, &Rock), Err(Error::NoSuchObject)));
    assert!(world.net.state(mistyped).is_none() && ada.net.state(mistyped).is_none());
    assert_eq!(ada.net.state(new), Some(ship(0)));
}

#[test]
fn a_leaving_players_objects_go_after_its_callback_unless_marked_to_stay() {
    let mut world = World::new(1);
    let (ada, bob) = (world.join(), world.join());
    let (goes, stays) =
        (world.spawn(Spawn::new().owner(ada.id)), world.spawn(Spawn::new().owner(ada.id).outlives_owner()));
    world.game().on_leave = Some(Box::new(move |net, &player| {
        assert_eq!(net.player_objects(player), [goes.id(), stays.id()]);
    }));
    let _ = (world.take_own(), world.take(&ada), world.take(&bob));
    ada.net.disconnect();
    let after =
        [event(goes, Change::Destroyed), event(stays, Change::OwnerChanged { previous: Some(ada.id) })];
    assert_eq!(world.take(&bob), after);
    assert_eq!(world.take_own(), [&[Seen::Disconnected], &after[..]].concat());
    assert_eq!(
        world.take(&ada),
        [event(goes, Change::Hidden), event(stays, Change::Hidden), Seen::Disconnected]
    );
    assert_eq!(world.net.owner(stays), None);
    assert!(matches!(world.net.set_owner(stays, ada.id), Err(Error::NoSuchOwner)));
    assert!(matches!(world.net.instantiate(&ship(0), Spawn::new().owner(ada.id)), Err(Error::NoSuchOwner)));
}

#[test]
fn objects_are_destroyed_by_player_and_by_level() {
    let mut world = World::new(1);
    let ada = world.join();
    let lasting = Spawn::new().outlives_level();
    let spawns = [Spawn::new().owner(ada.id), lasting.owner(ada.id).outlives_owner(), Spawn::new(), lasting];
    let handles = spawns.map(|spawn| world.spawn(spawn));
    assert_eq!(world.net.destroy_player_objects(ada.id), 2);
    world.net.change_level(&crate::game::Note(0)).unwrap();
    world.settle();
    assert_eq!(world.diary(&ada).handles(), handles[3..]);
}

#[test]
fn a_reconnecting_client_starts_afresh_even_if_it_was_holding() {
    let mut world = World::new(1);
    let ada = world.join();
    let handle = world.spawn(Spawn::new());
    world.take(&ada);
    ada.net.hold();
    ada.net.reconnect();
    let expected = [
        event(handle, Change::Hidden),
        Seen::Disconnected,
        Seen::Replay(vec![]),
        event(handle, Change::Appeared),
    ];
    assert_eq!(world.take(&ada), expected);
}

#[test]
fn past_a_limit_comes_an_error_and_nothing_is_lost() {
    let mut limits = Limits::default();
    (limits.object_state, limits.all_objects) = (100, 2000);
    let mut world = World::with_limits(1, limits);
    let ada = world.join();
    let (first, large) = (world.spawn(Spawn::new()), Ship { name: "x".repeat(100), ..ship(1) });
    assert!(matches!(
        world.net.set_state(first, &large),
        Err(Error::TooLarge { setting: "object_state", .. })
    ));
    assert!(matches!(world.net.instantiate(&large, Spawn::new()), Err(Error::TooLarge { .. })));
    let refusal = (0..100).find_map(|_| world.net.instantiate(&ship(0), Spawn::new()).err());
    assert!(matches!(refusal, Some(Error::TooMany { limit: 2000, .. })));
    world.net.destroy(world.net.objects::<Ship>()[1]);
    world.spawn(Spawn::new());
    world.settle();
    assert_eq!((world.diary(&ada).handles().len(), ada.net.state(first)), (11, Some(ship(0))));
}

#[test]
fn a_server_cannot_make_a_client_hold_more_than_its_limit() {
    let mut world = World::new(1);
    let mut limits = Limits::default();
    limits.all_objects = 2000;
    let (client, _) = join(&mut world.sim, &world.server, Client::builder().limits(limits), View::default());
    (0..100).for_each(|_| _ = world.spawn(Spawn::new()));
    world.settle();
    let seen = &world.sim[&client].diary.seen;
    assert_eq!(seen.iter().filter(|seen| matches!(seen, Seen::Object(_, Change::Appeared))).count(), 23);
    assert_eq!(seen.last(), Some(&Seen::Disconnected));
}

/// Spawns, is called, calls back from that call, destroys and kicks.
fn scripted() -> (Game, View) {
    let on_call =
        |net: &ServerNet, &(player, object, number): &(PlayerId, Option<ObjectId>, u32)| match object {
            None => _ = net.instantiate(&ship(1), Spawn::new().owner(player)).unwrap(),
            Some(object) if number == 1 => net.rpc_on(object, Target::Owner, &Note(2)).unwrap(),
            Some(object) => {
                net.destroy(object);
                net.close_connection(player, "done");
            }
        };
    let view = View {
        on_event: Some(Box::new(|net, event| {
            if event.change == Change::Appeared {
                net.rpc_on(event.handle, &Note(1)).unwrap();
            }
        })),
        on_call: Some(Box::new(|net, &(object, _)| net.rpc_on(object.unwrap(), &Note(3)).unwrap())),
        ..View::default()
    };
    (Game { on_call: Some(Box::new(on_call)), ..Game::default() }, view)
}

#[test]
fn a_hosts_player_and_a_remote_one_have_identical_traces() {
    let simulated = |is_host| {
        let (mut sim, (game, view)) = (Simulator::new(1), scripted());
        let (server, client) = if is_host {
            sim.add_host(Server::builder(), Client::builder(), game, view).unwrap()
        } else {
            let server = sim.add_server(Server::builder(), game).unwrap();
            (server.clone(), sim.add_client(Client::builder(), server.net().join_string(), view).unwrap())
        };
        client.net().rpc(&Note(0)).unwrap();
        sim.run_for(secs(2));
        (sim[&server].diary.seen.clone(), sim[&client].diary.seen.clone())
    };
    let remote = simulated(false);
    let Seen::Object(id, _) = remote.1[1] else { panic!("{remote:?}") };
    let [appeared, destroyed] = [Change::Appeared, Change::Destroyed].map(|change| event(id, change));
    assert_eq!(remote.1, [Seen::Replay(vec![]), appeared, on(id, 2), destroyed, Seen::Disconnected]);
    assert_eq!(simulated(true), remote);

    for scheme in ["", "tcp://"] {
        let (mut game, mut view) = scripted();
        let mut server = Server::builder().listen(format!("{scheme}127.0.0.1:0")).start(&mut game).unwrap();
        let mut client = Client::builder().connect(server.net().join_string(), &mut view).unwrap();
        client.net().rpc(&Note(0)).unwrap();
        poll_until(|| {
            server.poll(&mut game, ms(1)).unwrap();
            client.poll(&mut view, ms(1)).unwrap();
            !client.is_running()
        });
        assert_eq!((game.diary.seen, view.diary.seen), remote, "on real {scheme} sockets");
    }
}
