//! Objects, state sync and interest.

mod bandwidth;
mod builds;
mod calls;
mod dialects;
mod forgery;
mod game;
mod interest;
mod late_join;
mod levels;
mod life;
mod model;
mod owners;
#[allow(dead_code)]
#[path = "../link/raw.rs"]
mod raw;
mod state;
mod unreadable;
mod world;
