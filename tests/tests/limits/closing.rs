//! How long a close lingers.

use std::time::Duration;

use crate::fixture::*;
use crate::{around, capped};

/// The silence of a cut must not end the connection first.
fn joined(link: Conditions) -> (World, Player) {
    let mut world = World::limited(limits(|limits| limits.idle_timeout = secs(100)));
    let player = world.dial(Peer::default());
    world.sim.set_conditions(&player, link);
    world.sim.run_for(secs(30));
    assert!(player.net().is_connected());
    (world, player)
}

fn lingers(world: &mut World, player: &Player, wait: Duration) -> bool {
    world.sim.cut(player);
    world.sim.run_for(wait);
    world.sim[player].reasons() != [DisconnectReason::Left]
}

#[test]
fn a_close_lingers_for_2_s_or_ten_round_trips_up_to_20_s() {
    capped(16, || {
        for (round_trip, limit) in [(0, 2), (190, 2), (500, 5), (1900, 19), (2100, 20)] {
            around(secs(limit), |wait| {
                let (mut world, player) = joined(Conditions::new().latency(ms(round_trip / 2)));
                player.net().disconnect();
                lingers(&mut world, &player, wait)
            });
        }
    });
}

#[test]
fn a_close_lingers_anew_whenever_data_gets_through_up_to_60_s() {
    capped(48, || {
        for (flowing, limit) in [(10, 12), (59, 60)] {
            around(secs(limit), |wait| {
                // The calls would take over 64 s.
                let (mut world, player) = joined(Conditions::new().bandwidth(2_000_000, secs(1)));
                (0..16).for_each(|_| player.net().rpc(&Blob(0, padding(1_000_000))).unwrap());
                player.net().disconnect();
                world.sim.run_for(secs(flowing));
                lingers(&mut world, &player, wait - secs(flowing))
            });
        }
    });
}

#[test]
fn a_close_gives_up_its_data_after_1500_ms_and_its_reason_after_2_s() {
    capped(16, || {
        let mended_after = |wait| {
            let (mut world, player) = joined(Conditions::new());
            player.net().rpc(&Note(1)).unwrap();
            player.net().disconnect();
            lingers(&mut world, &player, wait);
            world.sim.mend(&player);
            world.settle();
            world
        };
        around(ms(1500), |wait| mended_after(wait).game().numbers() == [1]);
        around(secs(2), |wait| mended_after(wait).game().reasons() == [DisconnectReason::Left]);
    });
}
