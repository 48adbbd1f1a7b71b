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
