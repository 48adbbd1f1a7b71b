//! Each limit of the manual, just below and just above. They have their default values unless a test says
//! otherwise.

#![cfg(unix)]

#[allow(dead_code)]
#[path = "../tcp/end.rs"]
mod end;
#[allow(dead_code, unused_imports)]
#[path = "../rpc/fixture.rs"]
mod fixture;
#[allow(dead_code)]
#[path = "../link/game.rs"]
mod game;
#[allow(dead_code)]
#[path = "../link/raw.rs"]
mod raw;
#[path = "../link/raw_server.rs"]
mod raw_server;
#[allow(dead_code)]
#[path = "../link/world.rs"]
mod world;

mod citations;
mod closing;
mod counters;
mod counts;
mod flight;
mod lanes;
mod objects;
mod polls;
mod queues;
mod sizes;
mod times;
mod transports;

use std::alloc::System;
use std::time::Duration;

use cap::Cap;
use netcore_tests::{in_child, ms, secs};

#[global_allocator]
static HEAP: Cap<System> = Cap::new(System, usize::MAX);

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// Runs a test in a process of its own, which dies if its heap passes `mebibytes` or it takes two minutes.
fn capped(mebibytes: usize, test: impl FnOnce()) {
    in_child(&[], ":", || {
        HEAP.set_limit(mebibytes * MIB).unwrap();
        // A backtrace that runs out of memory hangs, and hides the failure.
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            HEAP.set_limit(usize::MAX).unwrap();
            report(panic);
        }));
        std::thread::spawn(|| {
            std::thread::sleep(secs(120));
            std::process::exit(124);
        });
        test();
    });
}

/// Tries a value on each side of a limit.
#[track_caller]
fn edge<T: Copy + std::fmt::Debug>(below: T, above: T, mut passes: impl FnMut(T) -> bool) {
    assert!(passes(below), "{below:?} is refused");
    assert!(!passes(above), "{above:?} passes");
}

/// Tries a wait on each side of a limit.
#[track_caller]
fn around(limit: Duration, holds: impl FnMut(Duration) -> bool) {
    edge(limit - ms(50), limit + ms(50), holds);
}

/// Whether it succeeded. If not, it must have failed in the way given.
macro_rules! succeeds {
    ($result:expr, $failure:pat) => {
        match $result {
            Ok(_) => true,
            Err($failure) => false,
            Err(other) => panic!("another failure: {other}"),
        }
    };
}
use succeeds;
