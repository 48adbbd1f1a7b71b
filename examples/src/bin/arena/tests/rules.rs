use netcore::prelude::*;
use netcore_examples::classic::{self, Announce, Name, Update};
use netcore_tests::{awful_network, join, ms, secs};

use super::{CLASSIC, Match, firing, running};
use crate::client::bot::Bot;
use crate::client::view::View;
use crate::game::{FULL_HEALTH, Input, KILLS_TO_WIN, Level, TICK, Vec2};

/// Row 14 is open from wall to wall.
const LANE: f32 = 14.5;

#[test]
fn the_level_is_walled_and_arrives_as_approval_data() {
    let mut game = Match::new();
    let ada = game.join("ada", [2.0, LANE]);
    let level = game.view(&ada).level.clone().unwrap();
    assert_eq!((&level, level.size()), (&Level::standard(), Vec2::new(32.0, 32.0)));
    assert!(level.floor().all(|tile| [tile.x, tile.y].iter().all(|n| (1.0..31.0).contains(n))));
}

#[test]
fn no_direction_is_faster_than_another_and_nonsense_is_ignored() {
    for (x, tiles) in [(1.0, 3.0), (f32::MAX, 3.0), (1e-44, 3.0), (f32::NAN, 0.0), (f32::INFINITY, 0.0)] {
        let mut game = Match::new();
        let ada = game.join("ada", [2.0, 9.0]);
        game.hold(&ada, running(x, x), 15);
        let run = game.fighter(&ada).place() - Vec2::new(2.0, 9.0);
        assert!((run.length() - tiles).abs() < 0.01, "{x}: {run:?}");
    }
    let mut game = Match::new();
    let ada = game.join("ada", [2.0, LANE]);
    game.hold(&ada, firing(f32::NAN), 15);
    assert_eq!((game.fighter(&ada).rotation, game.view(&ada).bullets().count()), (0.0, 0));
}

#[test]
fn a_fast_sender_runs_and_fires_no_faster() {
    let outcomes = [1, 40].map(|copies| {
        let mut game = Match::new();
        let ada = game.join("ada", [2.0, LANE]);
        let input = Input { firing: true, ..running(1.0, 0.0) };
        for _ in 0..30 {
            (1..copies).for_each(|_| ada.net().rpc(&input).unwrap());
            game.hold(&ada, input, 1);
        }
        (game.fighter(&ada).place().x.round(), game.view(&ada).bullets().count())
    });
    assert_eq!(outcomes, [(8.0, 5); 2]);
}

#[test]
fn fighters_slide_along_walls_and_stop_when_their_player_is_silent() {
    let mut game = Match::new();
    let ada = game.join("ada", [2.0, 2.0]);
    game.hold(&ada, running(1.0, -1.0), 1);
    game.sim.run_for(secs(10));
    let Vec2 { x, y } = game.fighter(&ada).place();
    assert!((6.0..6.5).contains(&x) && (1.45..1.6).contains(&y), "{x} {y}");
}

#[test]
fn a_bullet_hits_what_is_on_its_path_at_any_distance_and_nothing_behind_a_wall() {
    let mut game = Match::new();
    let (ada, bo) = (game.join("ada", [2.0, LANE]), game.join("bo", [9.0, LANE]));
    game.sim.run_for(secs(3));
    let mut hits = |from: [f32; 2], rotation: f32, target: [f32; 2]| {
        (game.fighter(&ada).position, game.fighter(&bo).position) = (from, target);
        game.fighter(&bo).health = FULL_HEALTH;
        game.hold(&ada, firing(rotation), 1);
        game.hold(&ada, Input::default(), 20);
        FULL_HEALTH - game.fighter(&bo).health
    };
    // These grazes are a third as long as a bullet's step.
    for tenths in 0..7u8 {
        let x = 9.0 + f32::from(tenths) / 10.0;
        assert_eq!([0.59, 0.61].map(|off| hits([2.0, LANE], 0.0, [x, LANE + off])), [1, 0]);
    }
    assert_eq!(hits([2.0, 6.0], 0.0, [5.5, 6.0]), 0);
    // Only the tip of the corner at (8, 10) is in the way.
    assert_eq!(hits([6.0, 12.05], -45.0, [10.0, 8.05]), 0);
    assert_eq!(hits([6.0, 11.95], -45.0, [10.0, 7.95]), 1);
}

#[test]
fn a_shield_holds_and_then_three_hits_kill_score_and_respawn() {
    let mut game = Match::new();
    let (ada, bo) = (game.join("ada", [2.0, LANE]), game.join("bo", [6.0, LANE]));
    game.hold(&ada, firing(0.0), 55);
    assert_eq!(game.fighter(&bo).health, FULL_HEALTH);
    game.hold(&ada, firing(0.0), 35);
    game.hold(&bo, Input { firing: true, ..running(0.0, 1.0) }, 10);
    let dead = game.fighter(&bo).clone();
    assert_eq!((dead.health, dead.deaths, dead.position), (0, 1, [6.0, LANE]));
    let ids = [&ada, &bo].map(|player| player.net().player_id().unwrap());
    let view = game.view(&bo);
    assert_eq!((view.latest(ids[0]).unwrap().kills, Vec::from(view.kills.clone())), (1, vec![ids]));

    game.sim.run_for(secs(2));
    assert_eq!((game.fighter(&bo).health, game.fighter(&bo).shielded), (FULL_HEALTH, true));
}

#[test]
fn the_tenth_kill_wins_and_the_scores_start_again() {
    let mut game = Match::new();
    let (ada, _bo) = (game.join("ada", [2.0, LANE]), game.join("bo", [6.0, LANE]));
    game.fighter(&ada).kills = KILLS_TO_WIN - 1;
    game.hold(&ada, firing(0.0), 90);
    let view = game.view(&ada);
    assert_eq!(view.winner.map(|(_, winner)| winner), view.me);
    assert!(view.figures().all(|figure| (figure.fighter.kills, figure.fighter.deaths) == (0, 0)));
}

#[test]
fn a_late_joiner_sees_the_bullets_in_flight_and_a_leaver_goes() {
    let mut game = Match::new();
    let ada = game.join("ada", [2.0, LANE]);
    game.hold(&ada, firing(0.0), 1);
    game.hold(&ada, Input::default(), 10);
    let bo = game.join("bo", [2.0, 2.0]);
    game.sim.run_for(ms(200));
    let [early, late] = [&ada, &bo].map(|player| game.view(player).bullets().collect::<Vec<_>>());
    assert!(late.len() == 1 && (early[0].0 - late[0].0).length() < 0.75, "{early:?} {late:?}");

    ada.net().disconnect();
    game.sim.run_for(secs(2));
    let view = game.view(&bo);
    assert_eq!((view.figures().count(), view.bullets().count()), (1, 0));
}

#[test]
fn a_runner_is_drawn_smoothly_between_ticks() {
    let mut game = Match::new();
    let ada = game.join("ada", [2.0, LANE]);
    game.hold(&ada, running(1.0, 0.0), 15);
    let places = [(); 20].map(|()| {
        game.sim.run_for(ms(10));
        game.view(&ada).own_figure().unwrap().place.x
    });
    assert!(places.windows(2).all(|pair| (pair[1] - pair[0] - 0.06).abs() < 0.02), "{places:?}");
}

#[test]
fn a_classic_player_is_a_fighter_like_any_other() {
    let mut game = Match::new();
    let ada = game.join("ada", [2.0, 2.0]);
    let config =
        Client::builder().dialect(classic::dialect()).login_message(&Announce { name: Name::new("old") });
    let old = game.sim.add_client(config, CLASSIC, ()).unwrap();
    game.sim.run_for(secs(1));
    old.net().rpc(&Update { rotation: 450.0, firing: false, vx: 0.0, vy: 0.0 }).unwrap();
    game.sim.run_for(secs(1));
    let other = game.view(&ada).figures().last().unwrap().fighter;
    assert_eq!((other.name.as_str(), other.rotation), ("old", 90.0));
}

#[test]
fn bots_fight_on_an_awful_network_and_a_watcher_ends_with_the_servers_scores() {
    let mut game = Match::new();
    let (watcher, _) = join(&mut game.sim, &game.server, Client::builder().login(""), View::default());
    let bots = [1, 2, 3, 4]
        .map(|seed| join(&mut game.sim, &game.server, Client::builder().login("bot"), Bot::new(seed)).0);
    game.sim.set_conditions(&game.server, awful_network());
    for _ in 0..900 {
        for bot in &bots {
            let input = game.sim[bot].think(bot.net()).unwrap_or_default();
            bot.net().rpc(&input).unwrap();
        }
        game.sim.run_for(TICK);
    }
    game.sim.run_for(secs(10));
    let tallies = bots.each_ref().map(|bot| game.sim[bot].tally);
    assert!(tallies.iter().all(|tally| tally.tiles_run > 30.0 && tally.hits > 0));
    assert!(tallies.iter().any(|tally| tally.kills > 0));
    assert_eq!(game.fighter(&watcher).name, "player 1");
    for (&player, body) in &game.sim[&game.server].bodies {
        let seen = game.sim[&watcher].latest(player).unwrap();
        assert_eq!((seen.kills, seen.deaths), (body.fighter.kills, body.fighter.deaths));
    }
}
