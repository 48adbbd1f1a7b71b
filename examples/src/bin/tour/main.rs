//! A tour of the lifecycle over UDP on loopback, with every callback printed as it fires.

mod cast;
mod throughput;

use std::error::Error;
use std::time::{Duration, Instant};

use netcore::prelude::*;

use crate::cast::{CountGuests, Guest, Harbour, Say};

/// The whole tour takes well under a second of this.
const PATIENCE: Duration = Duration::from_secs(15);

/// A listen server and its remote clients, all polled by one loop.
struct Stage {
    host: Host,
    harbour: Harbour,
    own: Guest,
    guests: Vec<(Client, Guest)>,
    deadline: Instant,
}

impl Stage {
    fn join(&mut self, name: &'static str) -> netcore::Result<ClientNet> {
        let mut guest = Guest::new(name);
        let client = Client::builder().login(name).connect(self.host.server().join_string(), &mut guest)?;
        let net = client.net().clone();
        self.guests.push((client, guest));
        Ok(net)
    }

    fn play_until(&mut self, done: impl Fn(&Self) -> bool) -> Result<(), Box<dyn Error>> {
        while !done(self) {
            if Instant::now() > self.deadline {
                return Err("the tour did not finish in time".into());
            }
            self.host.poll(&mut self.harbour, &mut self.own, Duration::from_millis(1))?;
            for (client, guest) in &mut self.guests {
                client.poll(guest, Duration::ZERO)?;
            }
        }
        Ok(())
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    env_logger::init();
    println!("-- a listen server starts, and its own player joins");
    let (mut harbour, mut own) = (Harbour, Guest::new("host"));
    let host = Server::builder().listen("127.0.0.1:0").host(
        Client::builder().login("host"),
        &mut harbour,
        &mut own,
    )?;
    let mut stage = Stage { host, harbour, own, guests: Vec::new(), deadline: Instant::now() + PATIENCE };
    stage.play_until(|stage| stage.host.client().is_connected())?;

    println!("\n-- ada joins and speaks");
    let ada = stage.join("ada")?;
    ada.rpc(&Say { text: "fair winds" })?;
    stage.play_until(|stage| stage.own.heard == 1 && stage.guests[0].1.heard == 1)?;

    println!("\n-- mallory is denied");
    stage.join("mallory")?;
    stage.play_until(|stage| !stage.guests[1].0.is_running())?;

    println!("\n-- bo joins late and gets the buffer");
    let bo = stage.join("bo")?;
    stage.play_until(|stage| stage.guests[2].1.heard == 1)?;

    println!("\n-- ada makes a request");
    ada.request(&CountGuests)?;
    stage.play_until(|stage| stage.guests[0].1.answered)?;

    println!("\n-- bo is kicked");
    stage.host.server().close_connection(bo.player_id().ok_or("bo is not connected")?, "time to sail");
    stage.play_until(|stage| !stage.guests[2].0.is_running())?;

    println!("\n-- the server stops");
    stage.host.server().disconnect();
    stage.play_until(|stage| {
        !stage.host.is_running() && stage.guests.iter().all(|(client, _)| !client.is_running())
    })?;

    println!("\n{}", throughput::measure()?);
    Ok(())
}
