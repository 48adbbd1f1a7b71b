//! Random games on an awful network, against a model of who may see what.
//!
//! A new kind of step is a method of [`Run`] and a row of [`STEPS`].

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use netcore::prelude::*;
use netcore::sim::Node;
use netcore_tests::{awful_network, ms, secs};

use crate::game::{Aside, Note, Seen, Ship, View, ship};
use crate::world::World;

const CELL: f32 = 10.0;

type Step = fn(&mut Run) -> Option<()>;

/// Each with its weight. One that finds nothing to act on does nothing.
const STEPS: &[(usize, Step)] = &[
    (6, Run::spawn),
    (3, Run::destroy),
    (30, Run::change),
    (4, Run::keep_changing),
    (12, Run::change_as_owner),
    (5, Run::hand_over),
    (2, Run::grant),
    (5, Run::show_or_hide),
    (2, Run::regroup),
    (4, Run::join_or_leave_group),
    (8, Run::move_object),
    (5, Run::move_viewpoint),
    (6, Run::call),
    (1, Run::budget),
    (1, Run::hold_or_release),
    (1, Run::join_or_leave),
    (1, Run::change_level),
    (30, Run::wait),
];

#[derive(Default)]
struct Thing {
    owner: Option<PlayerId>,
    group: Option<GroupId>,
    position: Option<[f32; 2]>,
    hidden: bool,
    outlives_owner: bool,
    outlives_level: bool,
    overrides: BTreeMap<PlayerId, bool>,
    buffered: Vec<u32>,
}

struct Run {
    world: World,
    random: Rng,
    clients: Vec<Node<ClientNet, View>>,
    things: BTreeMap<Handle<Ship>, Thing>,
    viewpoints: BTreeMap<PlayerId, ([f32; 2], f32)>,
    members: BTreeSet<(PlayerId, GroupId)>,
    /// Every state that the server has set, with its millisecond.
    history: BTreeMap<Handle<Ship>, Vec<(u128, Ship)>>,
    calls: u32,
}

impl Run {
    fn player(&mut self) -> Option<PlayerId> {
        self.random.choice(self.world.net.players())
    }

    fn client(&mut self) -> Option<ClientNet> {
        self.random.choice(&self.clients).map(|client| client.net().clone())
    }

    fn thing(&mut self) -> Option<(Handle<Ship>, &mut Thing)> {
        self.random.choice(&mut self.things).map(|(&handle, thing)| (handle, thing))
    }

    fn group(&mut self) -> Option<GroupId> {
        self.random.bool().then(|| GroupId(self.random.u32(..2)))
    }

    fn place(&mut self) -> [f32; 2] {
        [(); 2].map(|()| self.random.i32(-25..25) as f32)
    }

    /// Few values, so that fields often return to an earlier one.
    fn vary(&mut self, mut state: Ship) -> Ship {
        let value = self.random.u8(..3);
        match self.random.u8(..9) {
            0..3 => state.position[0] = value.into(),
            3..5 => state.health = value.into(),
            5..7 => state.secret = "s".repeat(value.into()),
            7 => state.name = "n".repeat(value.into()),
            _ => state.name = "n".repeat(usize::from(value) * 700),
        }
        state
    }

    fn remember(&mut self, handle: Handle<Ship>, state: Ship) {
        self.history
            .entry(handle)
            .or_default()
            .push((self.world.net.time().since_start().as_millis(), state));
    }

    fn spawn(&mut self) -> Option<()> {
        let thing = Thing {
            owner: self.player().filter(|_| self.random.bool()),
            group: self.group(),
            position: self.random.bool().then(|| self.place()),
            hidden: self.random.u8(..8) == 0,
            outlives_owner: self.random.bool(),
            outlives_level: self.random.u8(..4) > 0,
            ..Thing::default()
        };
        let mut spawn = if self.random.bool() { Spawn::new().granted() } else { Spawn::new() };
        spawn = thing.owner.map_or(spawn, |owner| spawn.owner(owner));
        spawn = thing.group.map_or(spawn, |group| spawn.group(group));
        spawn = thing.position.map_or(spawn, |position| spawn.at(position));
        spawn = if thing.hidden { spawn.hidden() } else { spawn };
        spawn = if thing.outlives_owner { spawn.outlives_owner() } else { spawn };
        spawn = if thing.outlives_level { spawn.outlives_level() } else { spawn };
        let state = self.vary(ship(0));
        let handle = self.world.net.instantiate(&state, spawn).unwrap();
        self.remember(handle, state);
        self.things.insert(handle, thing).map(drop)
    }

    fn destroy(&mut self) -> Option<()> {
        let (handle, _) = self.thing()?;
        assert!(self.world.net.destroy(handle));
        self.things.remove(&handle).map(drop)
    }

    fn change(&mut self) -> Option<()> {
        let (handle, _) = self.thing()?;
        self.set(handle)
    }

    /// So that several snapshots of one object are in flight, and overtake each other.
    fn keep_changing(&mut self) -> Option<()> {
        let (handle, _) = self.thing()?;
        (0..5).try_for_each(|_| self.set(handle).map(|()| self.pass(ms(8))))
    }

    fn set(&mut self, handle: Handle<Ship>) -> Option<()> {
        let state = self.vary(self.world.net.state(handle)?);
        self.world.net.set_state(handle, &state).unwrap();
        self.remember(handle, state);
        Some(())
    }

    /// Whether it is granted, and still is when it arrives, is left to chance.
    fn change_as_owner(&mut self) -> Option<()> {
        let net = self.client()?;
        let own: Vec<_> = net.objects().into_iter().filter(|&it| net.owner(it) == net.player_id()).collect();
        let handle = self.random.choice(own)?;
        net.set_state(handle, &self.vary(net.state(handle)?)).ok()
    }

    fn hand_over(&mut self) -> Option<()> {
        let owner = self.player().filter(|_| self.random.u8(..4) > 0);
        let (handle, thing) = self.thing()?;
        thing.owner = owner;
        self.world.net.set_owner(handle, owner).ok()
    }

    fn grant(&mut self) -> Option<()> {
        let (handle, _) = self.thing()?;
        self.world.net.set_granted(handle, self.random.bool()).ok()
    }

    fn show_or_hide(&mut self) -> Option<()> {
        let (player, visible) = (self.player()?, self.random.choice([None, Some(true), Some(false)])?);
        let (handle, thing) = self.thing()?;
        thing.overrides.remove(&player);
        thing.overrides.extend(visible.map(|visible| (player, visible)));
        self.world.net.set_visible(handle, player, visible).ok()
    }

    fn regroup(&mut self) -> Option<()> {
        let group = self.group();
        let (handle, thing) = self.thing()?;
        thing.group = group;
        self.world.net.set_group(handle, group).ok()
    }

    fn join_or_leave_group(&mut self) -> Option<()> {
        let (player, group) = (self.player()?, self.group()?);
        if self.members.insert((player, group)) {
            self.world.net.join_group(player, group);
        } else {
            self.members.remove(&(player, group));
            self.world.net.leave_group(player, group);
        }
        Some(())
    }

    fn move_object(&mut self) -> Option<()> {
        let position = (self.random.u8(..6) > 0).then(|| self.place());
        let (handle, thing) = self.thing()?;
        thing.position = position;
        self.world.net.set_position(handle, position).ok()
    }

    fn move_viewpoint(&mut self) -> Option<()> {
        let (player, position) = (self.player()?, self.place());
        let radius = self.random.choice([0.0, 8.0, 15.0, 30.0, 1e9])?;
        self.world.net.set_viewpoint(player, position, radius);
        self.viewpoints.insert(player, (position, radius)).map(drop)
    }

    fn call(&mut self) -> Option<()> {
        self.calls += 1;
        let number = self.calls;
        let (handle, thing) = self.thing()?;
        thing.buffered.push(number);
        self.world.net.rpc_on(handle, Target::AllBuffered, &Note(number)).unwrap();
        self.world.net.rpc_on(handle, Target::All, &Aside(0)).ok()
    }

    fn change_level(&mut self) -> Option<()> {
        self.things.retain(|_, thing| thing.outlives_level);
        self.world.net.change_level(&Note(0)).ok()
    }

    fn budget(&mut self) -> Option<()> {
        let player = self.player()?;
        self.world.net.set_budget(player, self.random.choice([None, Some(2000)])?);
        Some(())
    }

    fn hold_or_release(&mut self) -> Option<()> {
        self.client().map(|net| if self.random.u8(..3) == 0 { net.hold() } else { net.release() })
    }

    fn join_or_leave(&mut self) -> Option<()> {
        match self.random.u8(..4) {
            0 => self.client()?.reconnect(),
            1 => self.world.net.clone().close_connection(self.player()?, "out"),
            _ => self.join(),
        }
        self.wait()
    }

    fn join(&mut self) {
        let client = self.world.start_joining();
        self.world.sim.set_conditions(&client, awful_network());
        self.clients.push(client);
    }

    fn wait(&mut self) -> Option<()> {
        let time = ms(self.random.u64(1..50));
        self.pass(time);
        Some(())
    }

    fn pass(&mut self, time: std::time::Duration) {
        self.world.sim.run_for(time);
        self.things.retain(|_, thing| {
            let has_left = thing.owner.take_if(|owner| !self.world.net.is_connected(*owner)).is_some();
            !has_left || thing.outlives_owner
        });
    }

    fn may_see(&self, player: PlayerId, thing: &Thing) -> bool {
        let cell = |at: f32| (f64::from(at) / f64::from(CELL)).floor();
        let is_near = |position: [f32; 2]| {
            self.viewpoints.get(&player).is_some_and(|&(eye, radius)| {
                (0..2).all(|axis| {
                    (cell(eye[axis] - radius)..=cell(eye[axis] + radius)).contains(&cell(position[axis]))
                })
            })
        };
        let by_rule = !thing.hidden
            && thing.group.is_none_or(|group| self.members.contains(&(player, group)))
            && thing.position.is_none_or(is_near);
        thing.owner == Some(player) || *thing.overrides.get(&player).unwrap_or(&by_rule)
    }

    /// Returns how many objects the client holds.
    fn check_holdings(&self, client: &Node<ClientNet, View>) -> usize {
        let (net, diary) = (client.net(), &self.world.sim[client].diary);
        let player = net.player_id().filter(|_| net.is_connected());
        let visible =
            self.things.iter().filter(|(_, thing)| player.is_some_and(|it| self.may_see(it, thing)));
        let expected: Vec<_> = visible.map(|(&handle, _)| handle).collect();
        assert_eq!((&diary.handles(), &net.objects(), &diary.errors), (&expected, &expected, &vec![]));
        for (&handle, last) in &diary.ships {
            let (thing, state) = (&self.things[&handle], self.world.net.state(handle).unwrap());
            let state = as_seen(&state, thing.owner == player);
            assert_eq!((net.state(handle).as_ref(), last.owner), (Some(&state), thing.owner), "{handle:?}");
            assert!(last.state == state || (last.granted && thing.owner == player), "{handle:?}");
            let appeared = Seen::Object(handle.id(), Change::Appeared);
            let since = diary.seen.rsplit(|seen| *seen == appeared).next().unwrap();
            let calls = since.iter().filter_map(|seen| match *seen {
                Seen::Call(object, number) if object == Some(handle.id()) && number > 0 => Some(number),
                _ => None,
            });
            assert_eq!(calls.collect::<Vec<_>>(), thing.buffered, "{handle:?}");
        }
        expected.len()
    }

    /// Each state was the server's at the time that came with it, and none was older than the one before.
    fn check_history(&self, client: &Node<ClientNet, View>) {
        let mut newest = BTreeMap::new();
        for event in &self.world.sim[client].diary.events {
            let is_owner = event.role == ObjectRole::Owner;
            if is_owner && event.granted && event.change.is_gone() {
                continue;
            }
            let at = event.at.since_start().as_millis();
            let matches =
                |(time, state): &(u128, Ship)| *time == at && as_seen(state, is_owner) == event.state;
            assert!(self.history[&event.handle].iter().any(matches), "the server never had {event:?}");
            assert!(newest.insert(event.handle, at) <= Some(at), "{event:?} goes back");
        }
    }
}

fn as_seen(state: &Ship, by_owner: bool) -> Ship {
    Ship { secret: if by_owner { state.secret.clone() } else { String::new() }, ..state.clone() }
}

/// Returns how many objects the clients hold at the end.
fn play(seed: u64) -> usize {
    let (clients, things, viewpoints, members, history) = Default::default();
    let (world, random) = (World::new(seed), Rng::with_seed(seed));
    let mut run = Run { world, random, clients, things, viewpoints, members, history, calls: 0 };
    run.world.net.set_grid(Grid::new(CELL));
    (0..3).for_each(|_| run.join());
    let steps: Vec<_> = STEPS.iter().flat_map(|&(weight, step)| std::iter::repeat_n(step, weight)).collect();
    for _ in 0..1500 {
        run.random.choice(&steps).unwrap()(&mut run);
    }
    // A close may take its whole linger time, and the attempt after it is held too.
    for _ in 0..2 {
        run.clients.iter().for_each(|client| client.net().release());
        run.pass(secs(30));
    }
    for event in std::mem::take(&mut run.world.game().diary.events) {
        if event.change == Change::Updated {
            run.history
                .entry(event.handle)
                .or_default()
                .push((event.at.since_start().as_millis(), event.state));
        }
    }
    assert!(run.world.net.objects().iter().eq(run.things.keys()));
    run.clients.iter().for_each(|client| run.check_history(client));
    run.clients.iter().map(|client| run.check_holdings(client)).sum()
}

/// `NETCORE_SEEDS` plays more games.
#[test]
fn every_client_ends_with_exactly_what_it_may_see_and_never_saw_a_state_that_was_not() {
    let seeds = std::env::var("NETCORE_SEEDS").map_or(12, |count| count.parse().unwrap());
    let held: usize = (0..seeds).inspect(|seed| println!("seed {seed}")).map(play).sum();
    assert!(held > 20 * seeds as usize, "the games are too empty to prove anything");
}
