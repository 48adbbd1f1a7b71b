//! The manual's promises, as checks on the record of a game. A broken one panics.

mod calls;
mod grammar;
mod history;
mod objects;
mod reasons;
mod requests;
mod silence;
mod world;

use self::history::History;
use crate::journal::Record;

pub fn check(record: &Record) {
    let history = History::new(record);
    let worlds = world::replay(&history);
    grammar::check_processes(&history);
    for story in history.stories.values() {
        grammar::check(&history, story);
    }
    for story in history.stories.values() {
        reasons::check(&history, story);
        silence::check(&history, story);
        calls::check(&history, &worlds, story);
        requests::check(&history, &worlds, story);
        objects::check(&history, &worlds, story);
    }
}
