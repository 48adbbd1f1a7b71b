//! One player cannot starve or evict another, by flooding or by falling behind.

use netcore::{Conditions, Rate};

use crate::fixture::*;

/// A player on a 1 Mbit/s link, and two on perfect ones.
fn one_slow_player(limits: Limits) -> (World, [Player; 3]) {
    let mut world = World::limited(limits);
    let players = world.players();
    world.sim.set_conditions(&players[0], Conditions::new().bandwidth(1_000_000, ms(100)));
    (world, players)
}

#[test]
fn a_flood_does_not_evict_a_slower_player_or_mute_a_quiet_one() {
    let (mut world, [slow, flooder, quiet]) = one_slow_player(Limits::default());
    for number in 0..30 {
        while flooder.net().stats().backlog < 8 << 20 {
            flooder.net().relay(id(&slow), &Blob(0, padding(100_000))).unwrap();
        }
        quiet.net().relay(Target::Others, &Note(number)).unwrap();
        flooder.net().rpc(&Blip(number)).unwrap();
        world.sim.run_for(secs(1));
        assert_eq!(world.sim[&flooder].numbers_of("Note").last(), Some(&number));
    }
    assert_eq!(world.game().reasons(), []);
    assert_eq!(world.game().numbers_of("Blip").last(), Some(&29), "the flooder's own input still counts");
    assert!(world.net.stats(id(&slow)).unwrap().backlog > 16 << 20, "the flood never came");
}

#[test]
fn a_player_who_falls_behind_does_not_slow_calls_between_others() {
    let (mut world, [slow, sender, receiver]) = one_slow_player(Limits::default());
    (0..3).for_each(|number| world.net.rpc(id(&slow), &Blob(number, padding(12 << 20))).unwrap());
    (0..5).for_each(|number| sender.net().relay(id(&receiver), &Blob(number, padding(1_000_000))).unwrap());
    world.sim.run_for(secs(1));
    assert_eq!(world.sim[&receiver].numbers(), [0, 1, 2, 3, 4]);
}

#[test]
fn a_flood_of_unreliable_relays_leaves_room_for_the_servers_own_calls() {
    let (mut world, [slow, flooder, _]) = one_slow_player(Limits::default());
    for number in 0..600 {
        world.net.rpc(id(&slow), &Blip(number)).unwrap();
        for _ in 0..33 {
            flooder.net().relay(id(&slow), &Position(0, padding(1000))).unwrap();
            world.sim.run_for(ms(1));
        }
    }
    let arrived = world.sim[&slow].numbers_of("Blip").len();
    assert!(arrived > 480, "only {arrived} of 600 arrived");
}

#[test]
fn leaving_and_joining_again_does_not_refill_a_players_rate() {
    let mut world = World::limited(limits(|limits| limits.inbound_calls = Rate::new(10, secs(1), 100)));
    let (player, start) = (world.join(), world.sim.now());
    for _ in 0..5 {
        (0..100).for_each(|number| player.net().rpc(&Note(number)).unwrap());
        let (server, left) = (world.server.clone(), world.game().ends.len() + 1);
        player.net().reconnect();
        world.until(|sim| sim[&server].ends.len() == left && player.net().is_connected());
    }
    // Each next connection may begin before the last has been heard out, so two can overlap.
    let allowed = 2 * (100 + 10 * (world.sim.now() - start).as_secs() as usize);
    assert!(world.game().heard.len() <= allowed, "{} calls were heard", world.game().heard.len());
}
