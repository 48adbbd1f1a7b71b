use std::alloc::System;
use std::sync::{Mutex, MutexGuard, PoisonError};

use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;
static TURN: Mutex<()> = Mutex::new(());

pub const KIB: isize = 1 << 10;
pub const MIB: isize = 1 << 20;

/// Reads the process's heap. Make it first in a test: it keeps the other tests waiting.
pub struct Meter {
    _turn: MutexGuard<'static, ()>,
}

impl Meter {
    pub fn new() -> Self {
        Self { _turn: TURN.lock().unwrap_or_else(PoisonError::into_inner) }
    }

    /// Bytes in use.
    pub fn live(&self) -> isize {
        let stats = HEAP.stats();
        stats.bytes_allocated as isize - stats.bytes_deallocated as isize
    }

    /// Bytes that were ever allocated, freed or not.
    pub fn ever(&self) -> isize {
        HEAP.stats().bytes_allocated as isize
    }
}
