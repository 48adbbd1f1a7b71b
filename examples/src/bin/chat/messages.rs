//! What the two sides say to each other. The login data is the name.

use netcore::Rpc;
use serde::{Deserialize, Serialize};

/// The longest line of input, in bytes.
pub const MAX_LINE: usize = 16 << 10;
/// Each byte of a line that is not UTF-8 becomes three.
pub const MAX_CALL: usize = 4 * MAX_LINE;

#[derive(Rpc, Serialize, Deserialize)]
pub struct Say<'a> {
    pub text: &'a str,
}

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(keep_last = 50)]
pub struct Said<'a> {
    pub name: &'a str,
    pub text: &'a str,
}

/// Its reply comes after the echo of every line said before it.
#[derive(Rpc, Serialize, Deserialize)]
#[rpc(reply = ())]
pub struct Goodbye;
