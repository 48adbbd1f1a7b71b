//! The two kinds of client: a person's view of the match, and a bot.

pub mod bot;
pub mod squad;
pub mod view;
