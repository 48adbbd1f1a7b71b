use netcore::Rpc;
use serde::{Deserialize, Serialize};

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(unrelaible)]
struct Misspelt;

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(unreliable, sequenced)]
struct TwoDeliveries;

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(channel = 8)]
struct NoSuchChannel;

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(unreliable, reply = u32)]
struct UnreliableRequest;

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(unordered, keep_last = 5)]
struct NotBufferable;

#[derive(Rpc, Serialize, Deserialize)]
struct TwoKeys(#[rpc(key)] u8, #[rpc(key)] u8);

#[derive(Rpc, Serialize, Deserialize)]
struct Generic<T>(T);

#[derive(Rpc, Serialize, Deserialize)]
struct Sparse {
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<u8>,
}

#[derive(Rpc, Serialize, Deserialize)]
enum Shifted {
    #[serde(skip)]
    Local,
    Sent,
}

// Using a type adds no second error to its first.
fn send(net: &netcore::ClientNet) {
    let _ = net.rpc(&Misspelt);
    let _ = net.request(&UnreliableRequest);
}

fn main() {}
