use netcore::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Rpc)]
struct NoSerde;

#[derive(Serialize, Deserialize)]
struct NoDerive;

#[derive(Rpc, Serialize, Deserialize)]
struct Say;

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(reply = u32)]
struct Ask;

struct Lobby;

#[netcore::rpcs]
impl ServerCallbacks for Lobby {
    #[rpc]
    fn not_an_rpc(&mut self, _: &ServerNet, _: NoDerive) {}

    #[rpc]
    fn wrong_side(&mut self, _: &ClientNet, _: Say) {}

    #[rpc]
    fn wrong_reply(&mut self, _: &ServerNet, _: Ask) -> String {
        String::new()
    }

    #[reply]
    fn not_a_request(&mut self, _: &ServerNet, _: Reply<Say>) {}
}

struct Window;

#[netcore::rpcs(chat)]
impl ClientCallbacks for Window {
    #[rpc]
    fn wrong_sender(&mut self, _: &ClientNet, _: PlayerId, _: Say) {}
}

fn main() {}
