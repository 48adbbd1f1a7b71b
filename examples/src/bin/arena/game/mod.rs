//! What both sides know: the rules' numbers, the level and the messages. Lengths are in tiles.

mod level;
mod messages;
mod vec2;

use std::time::Duration;

pub use self::level::Level;
pub use self::messages::{Fighter, Hit, Input, Won};
pub use self::vec2::Vec2;

pub const TICK_RATE: u32 = 30;
pub const TICK: Duration = Duration::from_micros(1_000_000 / TICK_RATE as u64);

pub const RUN_SPEED: f32 = 6.0;
pub const FIGHTER_RADIUS: f32 = 0.45;
pub const BULLET_SPEED: f32 = 21.0;
pub const BULLET_RADIUS: f32 = 0.15;
pub const FULL_HEALTH: u8 = 3;
pub const KILLS_TO_WIN: u32 = 10;
