//! What a client can do with a replay, and holding calls back.

use crate::fixture::*;

/// Joins a server whose buffer has notes 1 to 4, and is then sent a live 5.
fn join_late(on_replay: OnReplay) -> (World, Player) {
    let mut world = World::new();
    (1..=4).for_each(|number| world.net.rpc(Target::Buffer, &Note(number)).unwrap());
    let player = world.dial(Peer { on_replay: Some(on_replay), ..Peer::default() });
    let net = world.net.clone();
    world.until(|_| net.player_count() == 1);
    world.net.rpc(Target::All, &Note(5)).unwrap();
    world.settle();
    (world, player)
}

#[test]
fn a_joiner_reads_every_entry_before_any_runs() {
    let mut world = World::new();
    let sender = id(&world.join());
    world.net.rpc_from(sender, Target::Buffer, &Door(1, 9)).unwrap();
    world.sim.run_for(secs(2));
    world.net.rpc(Target::Buffer, &Riddle).unwrap();
    let keep_all: OnReplay = |peer, _, rpcs| peer.kept.append(rpcs);
    let player = world.join_as(Peer { on_replay: Some(keep_all), ..Peer::default() });

    let Peer { kept, heard, replays, .. } = &world.sim[&player];
    assert_eq!((heard.len(), &replays[..]), (0, &[(None, 2, 0)][..]));
    let [door, riddle] = &kept[..] else { panic!("{kept:?}") };
    assert_eq!(
        (door.name(), door.sender(), riddle.name(), riddle.sender()),
        ("Door", Some(sender), "Riddle", None)
    );
    assert_eq!(riddle.sent_at() - door.sent_at(), secs(2));
    assert!(door.is::<Door>() && !door.is::<Note>());
    assert!(matches!((door.args::<Door>(), door.args::<Note>()), (Some(Door(1, 9)), None)));
}

#[test]
fn a_joiner_drops_entries() {
    let (world, player) = join_late(|_, _, rpcs| rpcs.retain(|rpc| rpc.args::<Note>().unwrap().0 % 2 == 0));
    assert_eq!(world.sim[&player].numbers(), [2, 4, 5]);
}

#[test]
fn a_joiner_runs_an_entry_at_once() {
    let (world, player) = join_late(|peer, net, rpcs| {
        rpcs.remove(2).run(peer, net);
        assert_eq!(peer.numbers(), [3]);
    });
    assert_eq!(world.sim[&player].numbers(), [3, 1, 2, 4, 5]);
}

#[test]
fn a_joiner_keeps_an_entry_for_later() {
    let (mut world, player) = join_late(|peer, _, rpcs| peer.kept.push(rpcs.remove(0)));
    let peer = &mut world.sim[&player];
    peer.kept.remove(0).run(peer, player.net());
    assert_eq!(peer.numbers(), [2, 3, 4, 5, 1]);
}

#[test]
fn a_joiner_that_leaves_runs_nothing_more() {
    let (world, player) = join_late(|_, net, _| net.disconnect());
    assert_eq!(
        (world.sim[&player].numbers(), world.sim[&player].reasons()),
        (vec![], vec![DisconnectReason::Left])
    );
}

#[test]
fn a_hold_keeps_reliable_calls_in_order_and_drops_unreliable_ones() {
    let (mut world, player) = join_late(|peer, net, _| {
        peer.on_replay = None;
        net.hold();
    });
    world.net.rpc(Target::All, &Blip(99)).unwrap();
    world.net.rpc(Target::GroupBuffer(ROOM), &Note(6)).unwrap();
    world.net.join_group(id(&player), ROOM);
    world.net.rpc(Target::All, &Note(7)).unwrap();
    world.sim.run_for(secs(60));
    assert_eq!((world.sim[&player].numbers(), world.sim[&player].replays.len()), (vec![], 1));
    assert_eq!(player.net().stats().drops.get(DropReason::NotReady), 1);

    player.net().release();
    world.settle();
    assert_eq!(world.sim[&player].numbers(), [1, 2, 3, 4, 5, 6, 7]);
    assert_eq!(world.sim[&player].replays[1], (Some(ROOM), 1, 5));
}

#[test]
fn a_hold_from_the_start_delays_the_replay_too() {
    let mut world = World::new();
    world.net.rpc(Target::Buffer, &Note(1)).unwrap();
    let player = world.dial(Peer::default());
    player.net().hold();
    world.settle();
    assert!(player.net().is_connected() && world.sim[&player].replays.is_empty());
    player.net().release();
    world.settle();
    assert_eq!(world.sim[&player].numbers(), [1]);
}

/// A player that holds, and has been sent far more than it may keep.
fn overfull_hold() -> (World, Player) {
    let mut world = World::limited(limits(|limits| limits.held_calls = 100_000));
    let player = world.join();
    player.net().hold();
    (0..300).for_each(|number| world.net.rpc(Target::All, &Blob(number, padding(30_000))).unwrap());
    world.sim.run_for(secs(40));
    (world, player)
}

#[test]
fn a_full_hold_makes_the_server_wait_and_loses_nothing() {
    let (mut world, player) = overfull_hold();
    assert!(world.net.stats(id(&player)).unwrap().backlog > 1_000_000);
    player.net().release();
    world.until(|sim| sim[&player].heard.len() == 300);
    assert_eq!(world.sim[&player].numbers(), Vec::from_iter(0..300));
}

#[test]
fn a_disconnect_gets_through_a_hold_even_a_full_one() {
    for (mut world, player) in [join_late(|_, net, _| net.hold()), overfull_hold()] {
        world.net.disconnect();
        world.sim.run_for(secs(15));
        assert_eq!(world.sim[&player].reasons(), [DisconnectReason::ServerShutDown]);
        player.net().release();
        world.settle();
        assert_eq!(world.sim[&player].numbers(), NOTHING);
    }
}

#[test]
fn a_client_with_no_room_for_the_replay_leaves_as_too_slow() {
    let mut world = World::limited(limits(|limits| limits.held_calls = 10_000));
    (0..10).for_each(|number| world.net.rpc(Target::Buffer, &Blob(number, padding(5000))).unwrap());
    let player = world.dial(Peer::default());
    world.sim.run_for(secs(5));
    assert_eq!(world.sim[&player].reasons(), [DisconnectReason::TooSlow]);
    assert_eq!(world.game().reasons(), [DisconnectReason::TooSlow]);
}

#[test]
fn no_channel_overtakes_the_first_replay() {
    let mut world = World::new();
    (0..20).for_each(|number| world.net.rpc(Target::Buffer, &Blob(number, padding(10_000))).unwrap());
    let (player, net) = (world.dial(Peer::default()), world.net.clone());
    world.sim.set_conditions(&player, Conditions::new().latency(ms(20)).bandwidth(1_000_000, ms(100)));
    world.until(|_| net.player_count() == 1);
    net.rpc(Target::All, &Download(20, padding(0))).unwrap();
    net.rpc(Target::All, &Loose(20)).unwrap();
    net.rpc(Target::All, &Blip(99)).unwrap();
    world.sim.run_for(secs(20));
    assert_eq!(world.sim[&player].numbers(), Vec::from_iter((0..=20).chain([20])));
}

#[test]
fn a_reconnect_forgets_the_hold_and_replays_afresh() {
    let (mut world, player) = join_late(|peer, net, _| {
        peer.on_replay = None;
        net.hold();
    });
    player.net().reconnect();
    world.sim.run_for(secs(3));
    assert_eq!(world.sim[&player].numbers(), [1, 2, 3, 4]);
}
