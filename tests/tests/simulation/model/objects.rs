//! A client is shown only what it may see, never an older state, and in the end all that it may see.

use std::collections::BTreeMap;

use netcore::prelude::*;

use super::history::{History, Moment, Story};
use super::world::Worlds;
use crate::journal::{End, Process, Replica, Step};

pub fn check(history: &History, worlds: &Worlds, story: &Story) {
    let end = story.end;
    let peer = history.peer(story).filter(|_| story.connected() < Moment::NEVER);
    let Some(End::Player(run, me)) = peer.map(|peer| peer.end) else { return };
    let (world, mut held) = (&worlds[&run], BTreeMap::<ObjectId, Replica>::new());
    let shown = &world.players[&me].shown;
    let mut when_settled = None;
    for &(now, step) in &story.steps {
        if now > history.settled {
            when_settled.get_or_insert_with(|| held.clone());
        }
        match *step {
            Step::Wrote(id, state) => {
                let replica = held.get_mut(&id).filter(|_| world.granted.contains(&id));
                replica.into_iter().for_each(|replica| (replica.state, replica.secret) = (state, state));
            }
            Step::Object(id, change, replica) => {
                let before = if change.is_gone() { held.remove(&id) } else { held.insert(id, replica) };
                let is_own_word = story.when(&Step::Wrote(id, replica.state)) < now;
                let was_shown = |as_owner| shown.contains(&(id, replica.state, as_owner));
                let checks = [
                    ("is out of turn", before.is_none() == (change == Change::Appeared)),
                    ("is not true", change != Change::Destroyed || world.destroyed.contains(&id)),
                    ("has a state that it may not see", was_shown(true) || was_shown(false) || is_own_word),
                    ("gives a secret away", replica.secret == 0 || replica.owner == Some(me)),
                    ("has half a state", replica.secret == replica.state || replica.owner != Some(me)),
                    (
                        "goes back",
                        world.granted.contains(&id) || before.is_none_or(|old| old.state <= replica.state),
                    ),
                ];
                for (fault, holds) in checks {
                    assert!(holds, "{end:?}: {step:?} {fault}, at {now:?}");
                }
            }
            Step::Disconnected(_) => assert!(held.is_empty(), "{end:?}: keeps {held:?}"),
            _ => {}
        }
    }

    if (story.connected()..history.open_until(story)).contains(&history.settled) {
        let on_server =
            history.final_objects[&Process::Server(run)].iter().map(|(&id, object)| (id, object.state));
        assert_eq!(on_server.collect::<BTreeMap<_, _>>(), world.final_states, "the objects of run {run}");
        let replica = |(&id, &owner)| {
            let state = world.final_states[&id];
            (id, Replica { owner, state, secret: if owner == Some(me) { state } else { 0 } })
        };
        let expected: BTreeMap<_, _> = world.final_views[&me].iter().map(replica).collect();
        assert_eq!(when_settled.unwrap_or(held), expected, "{end:?}: what its events add up to");
        assert_eq!(history.final_objects[&end.process()], expected, "{end:?}: what its net holds");
    }
}
