//! What the soak's two sides say to each other, and the account that each keeps of it.

use std::collections::BTreeSet;
use std::time::Duration;

use netcore::RequestError;
use netcore::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Login {
    pub serial: u64,
    pub kick_after: Option<Duration>,
}

#[derive(Rpc, Serialize, Deserialize)]
pub struct Ordered(pub u32);

/// One in eight takes several packets.
#[derive(Rpc, Serialize, Deserialize)]
#[rpc(channel = 1)]
pub struct Bulky<'a>(pub u32, pub &'a [u8]);

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(unordered, channel = 2)]
pub struct Unordered(pub u32);

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(reply = u32)]
pub struct Echo(pub u32);

/// Buffered for everyone.
#[derive(Rpc, Serialize, Deserialize)]
#[rpc(keep_last = 20)]
pub struct News(pub u32);

/// Buffered for a group.
#[derive(Rpc, Serialize, Deserialize)]
#[rpc(keep_last = 20)]
pub struct Gossip(pub u32);

pub const KEPT: u32 = 20;

#[derive(Object)]
pub struct Avatar {
    pub steps: u32,
}

/// A numbered series of calls.
#[derive(Clone, Copy)]
pub enum Series {
    Ordered,
    Bulky,
    Unordered,
    Echo,
    News,
    Gossip,
}

impl Series {
    pub const BOTH_WAYS: [Self; 4] = [Self::Ordered, Self::Bulky, Self::Unordered, Self::Echo];
}

pub fn filling(number: u32) -> Vec<u8> {
    let len = if number % 8 == 7 { 3000 } else { 40 };
    (number..number + len).map(|byte| byte as u8).collect()
}

/// One side's record of one connection.
#[derive(Default, Debug, Serialize, Deserialize)]
pub struct Account {
    pub sent: [u32; 6],
    pub received: [u32; 6],
    pub answered: u32,
    pub cut_short: u32,
    pub interruptions: u32,
    pub faults: Vec<String>,
    /// Why it ended, unless it was dropped.
    pub reason: Option<String>,
    #[serde(skip)]
    last: [Option<u32>; 6],
    #[serde(skip)]
    unordered: BTreeSet<u32>,
}

impl Account {
    /// The number for the next call.
    pub fn send(&mut self, series: Series) -> u32 {
        self.sent[series as usize] += 1;
        self.sent[series as usize] - 1
    }

    pub fn receive(&mut self, series: Series, number: u32) {
        let last = self.last[series as usize].replace(number);
        let is_due = match (series, last) {
            (Series::Unordered, _) => self.unordered.insert(number),
            (_, Some(last)) => number == last + 1,
            // A replay starts anywhere, and the count at the close shows whether that was right.
            (Series::News | Series::Gossip, None) => true,
            (_, None) => number == 0,
        };
        self.expect(is_due, "a call was repeated, skipped or out of order");
        self.received[series as usize] += 1;
    }

    pub fn receive_bulky(&mut self, bulky: &Bulky<'_>) {
        self.expect(bulky.1 == filling(bulky.0), "a call was changed");
        self.receive(Series::Bulky, bulky.0);
    }

    pub fn receive_reply(&mut self, reply: Reply<Echo>) {
        match reply.result {
            Ok(number) => {
                self.expect(number == self.answered, "a reply was not the one due");
                self.answered = number + 1;
            }
            Err(RequestError::Disconnected) => self.cut_short += 1,
            Err(error) => self.faults.push(format!("a request failed: {error}")),
        }
    }

    pub fn close(&mut self, reason: &DisconnectReason) {
        let outcomes = self.answered + self.cut_short;
        self.expect(outcomes == self.sent[Series::Echo as usize], "a request had not exactly one outcome");
        self.reason = Some(format!("{reason:?}"));
    }

    pub fn expect(&mut self, holds: bool, fault: &str) {
        if !holds {
            self.faults.push(fault.into());
        }
    }

    pub fn expect_sent(&mut self, result: netcore::Result<()>) {
        self.faults.extend(result.err().map(|error| format!("cannot send: {error}")));
    }
}
