//! What the game does of its own accord, as a script chooses. Any of it may be refused.

use super::*;
use crate::Script;

fn text(script: &mut Script<'_>) -> String {
    "x".repeat(script.pick(&[0, 1, 1, 2, 3, 5, 8, 20, 100, 130, 300, 1090, 1500, 3000, 15_000, 19_000]))
}

fn group(script: &mut Script<'_>) -> GroupId {
    GroupId(script.below(2) as u32)
}

fn place(script: &mut Script<'_>) -> [f32; 2] {
    [script.pick(&[0.0, 0.5, -30.0, 500.0, 1e30, f32::NAN]), 0.0]
}

fn score(script: &mut Script<'_>) -> Score {
    Score { team: script.below(10) as u8, points: 1 }
}

fn target<'a>(script: &mut Script<'_>, players: &'a [PlayerId]) -> Target<'a> {
    use Target::*;
    let (player, group) = (players[0], group(script));
    script.pick(&[
        Player(player),
        All,
        AllBuffered,
        Others,
        OthersBuffered,
        AllExcept(player),
        AllExceptBuffered(player),
        Players(players),
        PlayersBuffered(players),
        Group(group),
        GroupBuffered(group),
        GroupExcept(group, player),
        GroupExceptBuffered(group, player),
        Buffer,
        GroupBuffer(group),
        Owner,
        AllExceptOwner,
    ])
}

/// Changes one field.
fn changed(script: &mut Script<'_>, mut ship: Ship) -> Ship {
    match script.below(5) {
        0 => ship.position = place(script),
        1 => ship.heading += 3.0,
        2 => ship.name = text(script),
        3 => ship.ammo = ship.ammo.wrapping_add(300),
        _ => ship.health = script.byte(),
    }
    ship
}

fn any<T: Clone>(script: &mut Script<'_>, choices: Vec<T>) -> Option<T> {
    (!choices.is_empty()).then(|| script.pick(&choices))
}

/// What a first player finds: something of each kind in the buffers and in the world.
pub fn furnish(net: &ServerNet) -> netcore::Result<()> {
    net.set_grid(Grid::new(20.0).hysteresis(1));
    net.rpc(Target::Buffer, &Say("welcome".into()))?;
    net.rpc(Target::GroupBuffer(GroupId(1)), &Score { team: 2, points: 7 })?;
    net.instantiate(&Rock(1), Spawn::new().group(GroupId(1)))?;
    net.rpc_on(net.instantiate(&Ship::default(), Spawn::new())?, Target::Buffer, &Poke("old".into()))
}

/// Something that concerns `player`.
pub fn of_server(script: &mut Script<'_>, net: &ServerNet, game: &mut Game, player: PlayerId) {
    let players = [player, player];
    match script.below(16) {
        0 => _ = net.rpc(target(script, &players), &Say(text(script))),
        1 => _ = net.rpc_from(player, target(script, &players), &score(script)),
        2 => (0..=script.below(6)).for_each(|_| _ = net.rpc(player, &Bulk(text(script)))),
        3 => (0..3).for_each(|_| _ = net.rpc(player, &Loose(text(script)))),
        4 => _ = net.rpc(target(script, &players), &Blip(text(script))),
        5 => _ = net.rpc(player, &Beat(text(script))),
        6 => game.requests.extend(net.request(player, &Ask(text(script)))),
        7 => _ = net.request(player, &Unheard(String::new())),
        8 => {
            _ = game
                .responders
                .pop()
                .filter(|_| script.flag())
                .map(|responder| responder.reply(&vec![text(script)]))
        }
        9 | 10 => net.join_group(player, group(script)),
        11 => net.leave_group(player, group(script)),
        12 => _ = net.remove_rpcs(player),
        13 => net.set_viewpoint(player, place(script), script.pick(&[40.0, 1000.0, f32::INFINITY])),
        14 => net.set_budget(player, script.pick(&[None, Some(0), Some(200), Some(30_000)])),
        _ => {
            let spawn = Spawn::new();
            let spawn = script.pick(&[
                spawn.owner(player).granted(),
                spawn.owner(player).outlives_owner(),
                spawn.outlives_level(),
                spawn.at([0.0; 2]),
            ]);
            _ = net.instantiate(&changed(script, Ship::default()), spawn);
        }
    }
}

pub fn of_server_on_object(script: &mut Script<'_>, net: &ServerNet, player: PlayerId) {
    let Some(ship) = any(script, net.objects::<Ship>()) else { return };
    match script.below(16) {
        0..4 => {
            _ = net
                .set_state(ship, &changed(script, net.state(ship).expect("a ship's state does not decode")))
        }
        4 => _ = net.set_owner(ship, script.flag().then_some(player)),
        5 => _ = net.set_granted(ship, script.flag()),
        6 => _ = net.set_group(ship, script.flag().then_some(GroupId(1))),
        7 => _ = net.set_position(ship, place(script)),
        8 => _ = net.set_visible(ship, player, script.pick(&[None, Some(false), Some(true)])),
        9 => _ = net.rpc_on(ship, target(script, &[player]), &Poke(text(script))),
        10 => _ = net.rpc_on(ship, Target::All, &Fire(text(script))),
        11 => _ = net.rpc_on(ship, Target::All, &Blip(text(script))),
        12 => _ = net.destroy(ship),
        13 => (0..script.below(12)).for_each(|_| _ = net.instantiate(&Rock(0), Spawn::new())),
        _ => net
            .objects()
            .into_iter()
            .for_each(|rock| _ = net.set_state(rock, &Rock(net.time().since_start().as_millis() as u32))),
    }
}

pub fn of_client(script: &mut Script<'_>, net: &ClientNet, view: &mut View) {
    let players = Vec::from_iter(net.player_id());
    match script.below(12) {
        0 => _ = net.rpc(&Say(text(script))),
        1 => (0..=script.below(6)).for_each(|_| _ = net.rpc(&Bulk(text(script)))),
        2 => (0..3).for_each(|_| _ = net.rpc(&Loose(text(script)))),
        3 => _ = net.rpc(&Blip(text(script))),
        4 => _ = net.rpc(&Beat(text(script))),
        5 => view.requests.extend(net.request(&Ask(text(script)))),
        6 => _ = net.request(&AskLater(text(script))),
        7 if !players.is_empty() => _ = net.relay(target(script, &players), &score(script)),
        8 if !players.is_empty() => _ = net.relay(target(script, &players), &Blip(text(script))),
        9 => net.hold(),
        10 => net.release(),
        _ => _ = (net.time(), net.stats()),
    }
}

pub fn of_client_on_object(script: &mut Script<'_>, net: &ClientNet, view: &mut View) {
    let Some((ship, player)) = any(script, net.objects::<Ship>()).zip(net.player_id()) else { return };
    match script.below(8) {
        0..4 => _ = net.state(ship).map(|state| net.set_state(ship, &changed(script, state))),
        4 => _ = net.rpc_on(ship, &Fire(text(script))),
        5 => _ = net.rpc_on(ship, &Poke(text(script))),
        6 => _ = net.relay_on(ship, target(script, &[player]), &Poke(text(script))),
        _ => view.requests.extend(net.request_on(ship, &Ask(text(script)))),
    }
}
