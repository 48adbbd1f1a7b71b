//! What a native client of the message server has besides the [packs](crate::packs).

use netcore::Rpc;
use serde::{Deserialize, Serialize};

/// The login data.
#[derive(Serialize, Deserialize)]
pub struct Credentials<'a> {
    /// The account's name.
    pub username: &'a str,
    /// Its password.
    pub password: &'a str,
    /// Creates the account, and is denied if the name is taken.
    pub register: bool,
}

/// Says why a text will get no ack.
#[derive(Rpc, Serialize, Deserialize)]
pub struct Refused<'a> {
    /// The sender's own number for the text.
    pub message_id: i32,
    /// For the user to read.
    pub reason: &'a str,
}

/// Comes back after all waiting messages, and after the outcome of every text sent before it.
#[derive(Rpc, Serialize, Deserialize)]
pub struct CatchUp;
