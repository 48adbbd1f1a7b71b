//! A game's own dialect, with its own framing. Its answer gives the reason for a denial.

use std::ops::RangeInclusive;

use netcore::codec::Packed;
use netcore::dialect::Login;
use netcore::prelude::*;
use netcore::transport::{BadFrame, Cut, Framing};
use serde::{Deserialize, Serialize};

/// A `#`, a signed number, the body's length as a little-endian `u16`, and the body.
pub struct Hashed;

impl Framing for Hashed {
    fn max_body(&self) -> usize {
        5000
    }

    fn numbers(&self) -> RangeInclusive<i32> {
        -128..=127
    }

    fn write(&self, number: i32, body: &[u8], out: &mut Vec<u8>) {
        out.extend([b'#', number as u8]);
        out.extend((body.len() as u16).to_le_bytes());
        out.extend(body);
    }

    fn read(&self, bytes: &[u8]) -> Result<Option<Cut>, BadFrame> {
        match *bytes {
            [first, ..] if first != b'#' => Err(BadFrame),
            [_, number, low, high, ..] => {
                let len = 4 + usize::from(u16::from_le_bytes([low, high]));
                Ok((len <= bytes.len()).then_some(Cut { number: (number as i8).into(), body: 4..len, len }))
            }
            _ => Ok(None),
        }
    }
}

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(id = 10, codec = Packed)]
pub struct Knock {
    pub name: String,
}

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(id = 11, codec = Packed)]
pub struct Door {
    pub open: bool,
    pub why: String,
}

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(id = 12, codec = Packed)]
pub struct Thanks {
    pub open: bool,
}

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(id = -7, codec = Packed)]
pub struct Note<'a> {
    pub text: &'a str,
}

impl Login for Knock {
    type Answer = Door;

    fn answer(&self, verdict: Result<(), &ConnectFailure>) -> Option<Door> {
        Some(Door { open: verdict.is_ok(), why: verdict.err().map(ToString::to_string).unwrap_or_default() })
    }

    fn verdict(door: &Door) -> Result<(), Denial> {
        if door.open { Ok(()) } else { Err(Denial::because(&door.why)) }
    }
}
