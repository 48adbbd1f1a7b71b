//! Plays random games from seeds, and checks each against a model of the manual's promises.
//!
//! `SIM_FIRST` and `SIM_SEEDS` choose the seeds, and `SIM_TRACE=1` prints what happens in each.

mod journal;
mod model;
mod play;

use std::collections::BTreeSet;
use std::ops::Range;
use std::panic::catch_unwind;

use journal::{Event, Step};

fn setting(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok()?;
    Some(text.trim().parse().unwrap_or_else(|_| panic!("{name} must be a whole number, not {text:?}")))
}

fn seeds() -> Range<u64> {
    let first = setting("SIM_FIRST").unwrap_or(0);
    first..first + setting("SIM_SEEDS").unwrap_or(300)
}

#[test]
fn every_seed_keeps_the_promises() {
    let passes = |seed| {
        let record = play::play(seed);
        if setting("SIM_TRACE") == Some(1) {
            println!("{record}");
        }
        model::check(&record);
    };
    let failed: Vec<u64> = seeds()
        .filter(|&seed| catch_unwind(|| passes(seed)).is_err())
        .inspect(|seed| {
            eprintln!(
                "seed {seed} fails: SIM_FIRST={seed} SIM_SEEDS=1 SIM_TRACE=1 \
                 cargo test -p netcore-tests --test simulation every_seed"
            )
        })
        .take(20)
        .collect();
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
}

#[test]
fn a_seed_gives_the_same_run_down_to_its_packets() {
    for seed in seeds().step_by(20) {
        assert!(play::play(seed) == play::play(seed), "seed {seed} gives two different runs");
    }
}

/// A model proves nothing about what never happens.
#[test]
fn the_games_reach_every_kind_of_ending() {
    let mut missing = BTreeSet::from([
        "Disconnected(Left",
        "Disconnected(Kicked",
        "Disconnected(ServerShutDown",
        "Disconnected(ConnectionLost",
        "Disconnected(Redirected",
        "Failed(Timeout",
        "Failed(ServerFull",
        "Failed(Denied",
        "Failed(ApprovalTimeout",
        "Failed(ServerShutDown",
        "Failed(ServerKeyMismatch",
        "Failed(Cancelled",
        "Resumed",
        "Outcome(Ok",
        "Outcome(Err(Failed",
        "Outcome(Err(Timeout",
        "Outcome(Err(Disconnected",
    ]);
    for seed in 0..1000 {
        for entry in play::play(seed).entries {
            if let Event::At(
                _,
                step @ (Step::Disconnected(_) | Step::Failed(_) | Step::Resumed | Step::Outcome(..)),
            ) = entry.event
            {
                let text = format!("{step:?}");
                missing.retain(|start| !text.starts_with(start));
            }
        }
        if missing.is_empty() {
            return;
        }
    }
    panic!("no game has {missing:?}");
}
