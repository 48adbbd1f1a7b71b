//! One second of small reliable calls, echoed by a server on another thread.

use std::error::Error;
use std::time::{Duration, Instant};

use netcore::Rate;
use netcore::prelude::*;
use serde::{Deserialize, Serialize};

const IN_FLIGHT: usize = 1024;
const DURATION: Duration = Duration::from_secs(1);

#[derive(Rpc, Serialize, Deserialize)]
struct Ping([u8; 32]);

struct Mirror;

#[netcore::rpcs]
impl ServerCallbacks for Mirror {
    #[rpc]
    fn ping(&mut self, net: &ServerNet, from: PlayerId, ping: Ping) -> netcore::Result<()> {
        net.rpc(from, &ping)
    }
}

struct Counter(u64);

#[netcore::rpcs]
impl ClientCallbacks for Counter {
    #[rpc]
    fn ping(&mut self, net: &ClientNet, ping: Ping) -> netcore::Result<()> {
        self.0 += 1;
        net.rpc(&ping)
    }
}

pub fn measure() -> Result<String, Box<dyn Error>> {
    let mut config = Server::builder().listen("127.0.0.1:0");
    (config.limits.inbound_calls, config.limits.inbound_bytes) = (Rate::UNLIMITED, Rate::UNLIMITED);
    let (mut server, mut counter) = (config.start(&mut Mirror)?, Counter(0));
    let mut client = Client::builder().connect(server.net().join_string(), &mut counter)?;
    let handle = server.net().clone();
    let serving = std::thread::spawn(move || {
        while server.is_running() {
            server.poll(&mut Mirror, Duration::MAX)?;
        }
        netcore::Result::<()>::Ok(())
    });

    for _ in 0..IN_FLIGHT {
        client.net().rpc(&Ping([7; 32]))?;
    }
    let start = Instant::now();
    while start.elapsed() < DURATION {
        client.poll(&mut counter, Duration::from_millis(10))?;
    }
    let per_second = counter.0 as f64 / start.elapsed().as_secs_f64();

    client.stop(&mut counter)?;
    handle.disconnect();
    serving.join().map_err(|_| "the server panicked")??;
    Ok(format!(
        "throughput: {per_second:.0} encrypted, reliable 32-byte calls echoed per second over UDP on loopback"
    ))
}
