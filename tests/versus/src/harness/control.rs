//! How the parent and its two children talk: lines of JSON on the children's standard streams.
//!
//! 1. The server reports `Listening`, and both report `Joined` and keep polling.
//! 2. The parent orders a halt, and both report `Halted`, so that neither meets a message too early.
//! 3. The parent names the time of the start.
//! 4. When the load generator is `Done`, the parent orders the server to finish, and it is `Done` too.

use std::io;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::os::socket;
use crate::systems::api::Invitation;

#[derive(Serialize, Deserialize)]
pub enum Report {
    Listening(Invitation),
    Joined,
    Halted,
    Done(Option<f64>),
}

pub fn report(report: &Report) -> Result<()> {
    println!("{}", serde_json::to_string(report)?);
    Ok(())
}

/// Whether the parent has given an order, or has gone.
pub fn has_order() -> bool {
    socket::readable(&io::stdin(), Duration::ZERO)
}

fn read_order() -> Result<String> {
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    Ok(line)
}

/// Repeats `keep_alive` until both sides have joined, and returns the time of the start.
pub fn await_start(mut keep_alive: impl FnMut()) -> Result<Instant> {
    report(&Report::Joined)?;
    while !has_order() {
        keep_alive();
    }
    read_order()?;
    report(&Report::Halted)?;
    // It is a time of day, since an `Instant` cannot leave its process.
    let start: SystemTime = serde_json::from_str(&read_order()?)?;
    Ok(match start.elapsed() {
        Ok(past) => Instant::now() - past,
        Err(ahead) => Instant::now() + ahead.duration(),
    })
}
