//! The messages of games whose Unity clients have already shipped.
//!
//! netcore knows the framings and the codecs. What the messages are, and their numbers, is the game's.

pub mod classic;
pub mod commands;
pub mod native;
pub mod packs;
