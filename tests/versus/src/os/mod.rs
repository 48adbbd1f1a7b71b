//! What the benchmark asks of Linux.

pub mod namespace;
pub mod process;
pub mod socket;
