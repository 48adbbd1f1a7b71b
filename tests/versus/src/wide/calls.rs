//! The server's cost of decoding a reliable call and sending it back, by kind of call.

use std::time::Duration;

use anyhow::Result;
use netcore::prelude::*;
use seq_macro::seq;
use serde::{Deserialize, Serialize};

use super::rig::{Counts, Rig, mean_of};
use crate::workloads::run::complete;

const BATCH: usize = 200;

#[derive(Rpc, Serialize, Deserialize)]
struct Text(String);

#[derive(Rpc, Serialize, Deserialize)]
struct Blob(Vec<u8>);

#[derive(Clone, Serialize, Deserialize)]
struct Unit {
    id: u32,
    position: [f32; 3],
}

#[derive(Rpc, Serialize, Deserialize)]
struct Units(Vec<Unit>);

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(reply = u64)]
struct Ask(u64);

#[derive(Default)]
struct Mirror(usize);

#[derive(Default)]
struct Caller(usize);

impl Counts for Mirror {
    fn count(&self) -> usize {
        self.0
    }
}

impl Counts for Caller {
    fn count(&self) -> usize {
        self.0
    }
}

/// Handlers that return each of these types, and that count them coming back.
macro_rules! echoes {
    ($($handler:ident: $call:ty,)*) => {
        #[netcore::rpcs(echoes)]
        impl Mirror {$(
            #[rpc]
            fn $handler(&mut self, net: &ServerNet, from: PlayerId, call: $call) -> netcore::Result<()> {
                net.rpc(from, &call)
            }
        )*}

        #[netcore::rpcs(echoes)]
        impl Caller {$(
            #[rpc]
            fn $handler(&mut self, _: &ClientNet, _: $call) {
                self.0 += 1;
            }
        )*}
    };
}

seq!(N in 0..200 {
    #(
        #[derive(Rpc, Serialize, Deserialize)]
        struct Kind~N(u64);
    )*

    echoes! { text: Text, blob: Blob, units: Units, #(kind~N: Kind~N,)* }

    static KINDS: [fn(&ClientNet) -> netcore::Result<()>; 200] = [#(|net| net.rpc(&Kind~N(7)),)*];
});

#[netcore::rpcs(echoes)]
impl ServerCallbacks for Mirror {
    #[rpc]
    fn ask(&mut self, _: &ServerNet, ask: Ask) -> u64 {
        ask.0
    }
}

#[netcore::rpcs(echoes)]
impl ClientCallbacks for Caller {
    #[reply]
    fn answered(&mut self, _: &ClientNet, reply: Reply<Ask>) {
        self.0 += usize::from(reply.result == Ok(7));
    }
}

fn per_call(batch: usize, mut send: impl FnMut(&ClientNet) -> netcore::Result<()>) -> Result<f64> {
    let mut rig = Rig::<Mirror, Caller>::new(1, false)?;
    let seconds = mean_of(|| {
        let (expected, mut cost) = (rig.delivered() + batch, Duration::ZERO);
        (0..batch).try_for_each(|_| send(rig.clients[0].0.net()))?;
        complete(|| {
            cost += rig.poll(0).server;
            expected - rig.delivered()
        })?;
        Ok(cost)
    });
    Ok(seconds? * 1e9 / batch as f64)
}

pub fn string(bytes: usize) -> Result<f64> {
    let text = Text("é".repeat(bytes / 2));
    per_call(BATCH, |net| net.rpc(&text))
}

pub fn bytes(bytes: usize) -> Result<f64> {
    let blob = Blob(vec![7; bytes]);
    per_call(BATCH, |net| net.rpc(&blob))
}

pub fn vector(structs: usize) -> Result<f64> {
    let units = Units(vec![Unit { id: 1000, position: [1.0; 3] }; structs]);
    per_call(BATCH, |net| net.rpc(&units))
}

pub fn requests(open: usize) -> Result<f64> {
    per_call(open, |net| net.request(&Ask(7)).map(drop))
}

/// The game has handlers for all 200 types either way, and they come in no order that can be learnt.
pub fn types(types: usize) -> Result<f64> {
    let mut random = fastrand::Rng::with_seed(1);
    per_call(BATCH, |net| KINDS[random.usize(..types)](net))
}
