//! Real heap use, bookkeeping included, against the caps in docs/limits.md.

#[allow(dead_code)]
#[path = "../link/game.rs"]
mod game;
#[allow(dead_code)]
#[path = "../link/raw.rs"]
mod raw;
#[allow(dead_code)]
#[path = "../link/world.rs"]
mod world;

mod meter;
mod objects;
mod peers;
mod wires;

/// Runs a test of real wires in a process of its own. Their endpoints say goodbye from other threads
/// once they are dropped, and would free their memory during the next test's readings.
fn apart(test: impl FnOnce(&meter::Meter)) {
    let meter = meter::Meter::new();
    if cfg!(unix) { netcore_tests::in_child(&[], ":", || test(&meter)) } else { test(&meter) }
}
