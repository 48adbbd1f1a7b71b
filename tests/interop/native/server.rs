//! The server that `test_native.py` joins. It prints its join string, then a line for each callback.

use netcore::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Login {
    name: String,
    level: u32,
}

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(reply = String)]
struct Repeat<'a> {
    text: &'a str,
    times: u32,
}

struct Parrot;

#[netcore::rpcs]
impl ServerCallbacks for Parrot {
    fn on_server_initialized(&mut self, net: &ServerNet) {
        println!("{}", net.join_string());
    }

    fn on_player_approval(&mut self, _: &ServerNet, approval: &mut Approval) -> Result<(), Denial> {
        let Login { name, level } = approval.login()?;
        println!("login {} {level}", netcore::printable(&name));
        approval.approve_with(&format!("welcome, {name}"))
    }

    fn on_player_disconnected(&mut self, _: &ServerNet, _: PlayerId, reason: DisconnectReason) {
        println!("{reason:?}");
    }

    #[rpc]
    fn repeat(&mut self, _: &ServerNet, repeat: Repeat<'_>) -> String {
        repeat.text.repeat(repeat.times.min(1000) as usize)
    }
}

fn main() -> netcore::Result<()> {
    let config = Server::builder().listen("udp://127.0.0.1:0").listen("tcp://127.0.0.1:0");
    config.password("sésame").game_versions(3..=5).run(&mut Parrot)
}
