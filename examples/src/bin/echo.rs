//! A typed echo: a server and a client, over UDP on loopback.

use std::time::Duration;

use netcore::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Rpc, Serialize, Deserialize)]
struct Echo<'a> {
    text: &'a str,
}

struct Mirror;

#[netcore::rpcs]
impl ServerCallbacks for Mirror {
    #[rpc]
    fn echo(&mut self, net: &ServerNet, from: PlayerId, echo: Echo<'_>) -> netcore::Result<()> {
        net.rpc(from, &echo)
    }
}

struct Caller;

#[netcore::rpcs]
impl ClientCallbacks for Caller {
    #[rpc]
    fn echo(&mut self, net: &ClientNet, echo: Echo<'_>) {
        println!("the server says {:?}", echo.text);
        net.disconnect();
    }
}

fn main() -> netcore::Result<()> {
    let mut server = Server::builder().listen("127.0.0.1:0").start(&mut Mirror)?;
    let mut client = Client::builder().connect(server.net().join_string(), &mut Caller)?;
    client.net().rpc(&Echo { text: "hello" })?;
    while client.is_running() {
        server.poll(&mut Mirror, Duration::from_millis(1))?;
        client.poll(&mut Caller, Duration::from_millis(1))?;
    }
    server.stop(&mut Mirror)
}
