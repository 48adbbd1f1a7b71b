//! Queues and rates: one peer's slowness or haste is its own problem.

use netcore::Rate;

use crate::fixture::*;

fn small_queues() -> Limits {
    limits(|limits| {
        (limits.message_to_client, limits.message_to_server, limits.send_queue) = (50_000, 50_000, 100_000)
    })
}

#[test]
fn a_player_whose_queue_overflows_is_closed_and_the_others_miss_nothing() {
    let mut world = World::limited(small_queues());
    let [deaf, healthy] = world.players();
    world.sim.cut(&deaf);
    for number in 0..30 {
        world.net.rpc(Target::All, &Blob(number, padding(10_000))).unwrap();
        world.sim.run_for(ms(100));
    }
    assert_eq!(world.game().reasons(), [DisconnectReason::TooSlow]);
    assert_eq!(world.net.players(), [id(&healthy)]);
    assert_eq!(world.sim[&healthy].numbers(), Vec::from_iter(0..30));
}

#[test]
fn when_all_queues_together_are_full_the_longest_goes() {
    let mut world = World::limited(limits(|limits| limits.all_send_queues = 1_000_000));
    let [short, long] = world.players();
    for (player, count) in [(&short, 10), (&long, 110)] {
        (0..count).for_each(|number| world.net.rpc(id(player), &Blob(number, padding(10_000))).unwrap());
    }
    world.sim.run_for(secs(5));
    assert_eq!(world.sim[&long].reasons(), [DisconnectReason::TooSlow]);
    assert_eq!((world.net.players(), world.sim[&short].heard.len()), (vec![id(&short)], 10));
}

#[test]
fn old_replays_that_are_never_read_count_against_all_queues() {
    let mut world = World::limited(limits(|limits| limits.all_send_queues = 1_000_000));
    let player = world.join();
    world.sim.cut(&player);
    for number in 0..20 {
        world.net.rpc(Target::GroupBuffer(GroupId(number)), &Blob(number, padding(100_000))).unwrap();
        world.net.join_group(id(&player), GroupId(number));
        world.net.remove_all_rpcs(Some(GroupId(number)));
    }
    world.settle();
    assert_eq!(world.game().reasons(), [DisconnectReason::TooSlow]);
}

#[test]
fn a_replay_larger_than_the_send_queue_is_not_too_slow() {
    let mut world = World::limited(small_queues());
    for number in 0..100 {
        let target = if number < 50 { Target::Buffer } else { Target::GroupBuffer(ROOM) };
        world.net.rpc(target, &Blob(number, padding(20_000))).unwrap();
    }
    let (player, net) = (world.dial(Peer::default()), world.net.clone());
    world
        .sim
        .set_conditions(&player, Conditions::new().latency(ms(20)).loss(0.05).bandwidth(8_000_000, ms(50)));
    world.until(|_| net.player_count() == 1);
    net.join_group(net.players()[0], ROOM);
    for number in 100..200 {
        net.rpc(Target::All, &Blob(number, padding(100))).unwrap();
        world.sim.run_for(ms(30));
    }
    world.until(|sim| sim[&player].heard.len() == 200);
    assert_eq!(world.sim[&player].numbers(), Vec::from_iter(0..200));
}

#[test]
fn a_clients_full_queue_refuses_a_call_and_loses_none() {
    let mut world = World::limited(small_queues());
    let (connected, connecting) = (world.join(), world.dial(Peer::default()));
    for player in [connecting, connected] {
        let send = |number| player.net().rpc(&Blob(number, padding(30_000)));
        (0..3).for_each(|number| send(number).unwrap());
        assert!(matches!(send(99), Err(Error::QueueFull)));
        assert!(player.net().stats().backlog >= 90_000);
        world.settle();
        send(3).unwrap();
        world.settle();
        assert_eq!(world.game().numbers(), [0, 1, 2, 3]);
        world.game().heard.clear();
    }
}

#[test]
fn a_call_over_its_limit_is_an_error_that_names_the_setting() {
    let mut world = World::limited(small_queues());
    let player = world.join();
    let results = [
        (world.net.rpc(Target::AllBuffered, &Blob(0, padding(50_000))), "message_to_client"),
        (player.net().rpc(&Blob(0, padding(50_000))), "message_to_server"),
        (player.net().rpc(&Position(0, padding(20_000))), "unreliable_message"),
    ];
    for (result, expected) in results {
        assert!(matches!(result, Err(Error::TooLarge { setting, .. }) if setting == expected));
    }
    player.net().rpc(&Blob(1, padding(49_996))).unwrap();
    assert_eq!((world.buffered(), world.game().numbers()), (vec![], vec![1]));
}

#[test]
fn a_hasty_player_is_slowed_without_loss_while_others_are_served() {
    let by_calls = limits(|limits| limits.inbound_calls = Rate::new(100, secs(1), 100));
    let by_bytes = limits(|limits| limits.inbound_bytes = Rate::new(10_000, secs(1), 10_000));
    for limits in [by_calls, by_bytes] {
        let mut world = World::limited(limits);
        let [hasty, quiet] = world.players();
        (0..1000).for_each(|number| hasty.net().rpc(&Blob(number, padding(97))).unwrap());
        world.sim.run_for(secs(2));
        quiet.net().rpc(&Note(7)).unwrap();
        world.sim.run_for(ms(10));
        assert_eq!(world.game().numbers_of("Note"), [7]);
        assert!((280..=320).contains(&world.game().heard.len()), "{}", world.game().heard.len());

        world.sim.run_for(secs(9));
        assert_eq!(world.game().numbers_of("Blob"), Vec::from_iter(0..1000));
    }
}

#[test]
fn unreliable_calls_beyond_the_rate_are_dropped_and_counted() {
    let mut world = World::limited(limits(|limits| limits.inbound_calls = Rate::new(10, secs(1), 10)));
    let player = world.join();
    (0..50).for_each(|number| player.net().rpc(&Blip(number)).unwrap());
    world.sim.run_for(secs(10));
    let (heard, dropped) = (world.game().heard.len() as u64, world.net.drops().get(DropReason::RateLimited));
    assert!((10..=11).contains(&heard) && heard + dropped == 50, "{heard} heard, {dropped} dropped");
}

#[test]
fn a_throttled_players_last_calls_still_run_before_it_leaves() {
    let mut world = World::limited(limits(|limits| limits.inbound_calls = Rate::new(10, secs(1), 10)));
    let player = world.join();
    (0..500).for_each(|number| player.net().rpc(&Note(number)).unwrap());
    player.net().disconnect();
    world.sim.run_for(secs(60));
    assert_eq!(
        (world.game().numbers(), world.game().reasons()),
        (Vec::from_iter(0..500), vec![DisconnectReason::Left])
    );
}

#[test]
fn a_broadcast_counts_once_against_all_queues() {
    let mut world = World::limited(limits(|limits| limits.all_send_queues = 1_000_000));
    let players = world.players::<5>();
    (0..50).for_each(|number| world.net.rpc(Target::All, &Blob(number, padding(10_000))).unwrap());
    world.sim.run_for(secs(5));
    assert_eq!(players.map(|player| world.sim[&player].heard.len()), [50; 5]);
}

#[test]
fn a_call_over_the_servers_own_limit_costs_its_sender_the_connection() {
    let mut world = World::limited(small_queues());
    let bystander = world.join();
    let (culprit, _) = netcore_tests::join(&mut world.sim, &world.server, Client::builder(), Peer::default());
    culprit.net().rpc(&Blob(1, padding(49_997))).unwrap();
    world.sim.run_for(secs(5));
    assert_eq!(world.sim[&culprit].reasons(), [DisconnectReason::ProtocolViolation]);
    assert_eq!((world.game().numbers(), world.net.players()), (vec![], vec![id(&bystander)]));
}

#[test]
fn two_calls_of_the_largest_size_are_not_too_much_for_a_healthy_player() {
    let mut world = World::new();
    let player = world.join();
    let largest = padding(Limits::default().message_to_client - 6);
    (0..2).for_each(|number| world.net.rpc(id(&player), &Blob(number, largest.clone())).unwrap());
    world.sim.run_for(secs(5));
    assert_eq!(world.sim[&player].numbers(), [0, 1]);
}
