//! What the server keeps for those who join later.

use crate::fixture::*;

#[test]
fn a_type_keeps_its_last_calls_in_each_buffer() {
    let mut world = World::new();
    world.net.rpc(Target::Buffer, &Note(100)).unwrap();
    world.net.rpc(Target::GroupBuffer(ROOM), &Line(200)).unwrap();
    (0..1000).for_each(|number| world.net.rpc(Target::Buffer, &Line(number)).unwrap());
    assert_eq!(world.buffered(), [100, 997, 998, 999]);
    assert_eq!(world.buffered_in(ROOM), [200]);
}

#[test]
fn a_keyed_call_replaces_the_older_one_and_goes_last() {
    let mut world = World::new();
    for door in [Door(1, 7), Door(2, 8), Door(3, 7)] {
        world.net.rpc(Target::Buffer, &door).unwrap();
    }
    assert_eq!(world.buffered(), [2, 3]);
}

#[test]
fn entries_are_removed_by_sender_type_key_and_group() {
    let mut world = World::new();
    let (sender, net) = (id(&world.join()), world.net.clone());
    for target in [Target::Buffer, Target::GroupBuffer(ROOM)] {
        net.rpc_from(sender, target, &Line(1)).unwrap();
        net.rpc(target, &Note(2)).unwrap();
        net.rpc(target, &Door(3, 30)).unwrap();
        net.rpc(target, &Door(4, 40)).unwrap();
    }
    let mut check = |removed, expected: (usize, &[u32], &[u32])| {
        assert_eq!((removed, &world.buffered()[..], &world.buffered_in(ROOM)[..]), expected);
    };
    check(net.remove_rpcs(sender), (2, &[2, 3, 4], &[2, 3, 4]));
    check(net.remove_rpcs_by_type::<Note>(None), (1, &[3, 4], &[2, 3, 4]));
    check(net.remove_rpcs_by_key::<Door>(Some(ROOM), &30), (1, &[3, 4], &[2, 4]));
    check(net.remove_rpcs_by_key::<Door>(None, &99), (0, &[3, 4], &[2, 4]));
    check(net.remove_all_rpcs(Some(ROOM)), (2, &[3, 4], &[]));
    check(net.remove_all_rpcs(None), (2, &[], &[]));
}

#[test]
fn a_full_buffer_is_an_error_and_nothing_is_sent_or_evicted() {
    // Room for three small entries.
    let mut world = World::limited(limits(|limits| limits.buffer = 900));
    let (player, net) = (world.join(), world.net.clone());
    net.rpc(Target::AllBuffered, &Note(1)).unwrap();
    net.rpc(Target::AllBuffered, &Door(2, 0)).unwrap();
    net.rpc(Target::AllBuffered, &Note(3)).unwrap();
    assert!(matches!(net.rpc(Target::AllBuffered, &Note(4)), Err(Error::BufferFull("buffer"))));
    assert!(matches!(net.rpc(Target::GroupBuffer(ROOM), &Note(5)), Err(Error::BufferFull("buffer"))));
    net.rpc(Target::AllBuffered, &Door(6, 0)).expect("a replacement needs no new room");
    assert_eq!(world.buffered(), [1, 3, 6]);
    assert_eq!(world.sim[&player].numbers(), [1, 2, 3, 6]);

    net.remove_rpcs_by_type::<Door>(None);
    net.rpc(Target::AllBuffered, &Note(7)).unwrap();
}

#[test]
fn a_player_cannot_fill_more_than_its_share() {
    let mut world = World::limited(limits(|limits| limits.buffer_per_player = 600));
    let [greedy, modest] = world.players();
    (1..=3).for_each(|number| greedy.net().relay(Target::AllBuffered, &Note(number)).unwrap());
    world.settle();
    let refused = world.net.rpc_from(id(&greedy), Target::GroupBuffer(ROOM), &Note(4));
    assert!(matches!(refused, Err(Error::BufferFull("buffer_per_player"))));
    modest.net().relay(Target::AllBuffered, &Note(5)).unwrap();
    world.settle();

    assert_eq!((world.buffered(), world.sim[&modest].numbers()), (vec![1, 2, 5], vec![1, 2, 5]));
    assert!(matches!(&world.game().errors[..], [error] if error.contains("buffer_per_player")));
    world.net.remove_rpcs(id(&greedy));
    world.net.rpc_from(id(&greedy), Target::Buffer, &Note(6)).unwrap();
}

#[test]
fn only_reliable_ordered_calls_on_the_first_channel_are_buffered() {
    fn check<R: Rpc>(world: &World, player: &Player, call: R) {
        for result in [world.net.rpc(Target::AllBuffered, &call), player.net().relay(Target::Buffer, &call)] {
            assert!(matches!(result, Err(Error::NotBufferable(name)) if name == R::INFO.name));
        }
    }
    let mut world = World::new();
    let player = world.join();
    check(&world, &player, Loose(1));
    check(&world, &player, Blip(2));
    check(&world, &player, Aim(3));
    check(&world, &player, Download(4, padding(0)));
    assert_eq!((world.buffered(), world.sim[&player].numbers()), (vec![], vec![]));
}

#[test]
fn a_join_costs_what_is_live_and_not_the_history() {
    let mut world = World::new();
    (0..50_000).for_each(|number| world.net.rpc(Target::Buffer, &Door(number, (number % 10) as u8)).unwrap());
    let player = world.join();
    assert_eq!(world.sim[&player].numbers(), Vec::from_iter(49_990..50_000));
    assert!(player.net().stats().bytes_received < 2000);
}

#[test]
fn joining_a_group_shows_and_replays_its_buffer_each_time() {
    let mut world = World::new();
    let (player, net) = (world.join(), world.net.clone());
    net.rpc(Target::GroupBuffered(ROOM), &Note(1)).unwrap();
    net.rpc(Target::All, &Note(2)).unwrap();
    net.join_group(id(&player), ROOM);
    net.join_group(id(&player), ROOM);
    net.rpc(Target::GroupBuffered(ROOM), &Note(3)).unwrap();
    net.leave_group(id(&player), ROOM);
    net.rpc(Target::GroupBuffered(ROOM), &Note(4)).unwrap();
    net.join_group(id(&player), HALL);
    net.join_group(id(&player), ROOM);
    world.settle();

    assert_eq!(world.sim[&player].numbers(), [2, 1, 3, 1, 3, 4]);
    assert_eq!(
        world.sim[&player].replays,
        [(None, 0, 0), (Some(ROOM), 1, 1), (Some(HALL), 0, 3), (Some(ROOM), 3, 3)]
    );
}
