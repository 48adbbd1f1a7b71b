//! The messages of games whose Unity clients have already shipped.
//!
//! netcore knows the framings and the codecs. What the messages are, and their numbers, is the game's.
//!
//! `dialogue`, `names` and `output` are what the programs share besides.

pub mod classic;
pub mod commands;
pub mod dialogue;
pub mod names;
pub mod native;
pub mod output;
pub mod packs;
