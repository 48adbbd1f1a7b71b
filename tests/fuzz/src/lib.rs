//! What the targets share.

pub mod game;
pub mod ledger;
pub mod middle;
#[path = "../../tests/link/raw.rs"]
pub mod raw;
mod script;
pub mod speaker;
pub mod world;

pub use script::Script;

/// libFuzzer sees allocations only through a sanitizer, so they are capped here.
#[global_allocator]
static MEMORY: cap::Cap<std::alloc::System> = cap::Cap::new(std::alloc::System, 128 << 20);
