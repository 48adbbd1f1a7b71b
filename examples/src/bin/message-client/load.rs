//! Clients in a ring, each of which sends texts to the next and acknowledges those that it gets.

use std::time::{Duration, Instant};

use clap::value_parser;
use netcore::prelude::*;
use netcore_examples::native::{Credentials, Refused};
use netcore_examples::output::print;
use netcore_examples::packs::{Text, TextAck};

use crate::Outcome;

/// Each login costs the server a hash, so only this many wait at once.
const JOINING: usize = 32;
/// How long logins or deliveries may make no progress.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Options {
    /// The server, as host:port or host:port#key.
    address: String,
    /// How many clients send at once.
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u32).range(1..=10_000))]
    clients: u32,
    /// How long they send.
    #[arg(long, default_value_t = 10, value_parser = value_parser!(u64).range(1..=600))]
    seconds: u64,
    /// How many texts each sends ahead of its acks.
    #[arg(long, default_value_t = 4, value_parser = value_parser!(u64).range(1..=1000))]
    window: u64,
    /// The size of a text's content.
    #[arg(long, default_value_t = 100, value_parser = value_parser!(u16).range(..=900))]
    bytes: u16,
}

#[derive(Default)]
struct Counts {
    connected: usize,
    received: u64,
    failure: Option<String>,
}

struct Member {
    client: Client,
    next: String,
    sent: u64,
    stored: u64,
}

/// One member's callbacks, for one poll.
struct Turn<'a> {
    counts: &'a mut Counts,
    stored: &'a mut u64,
}

#[netcore::rpcs]
impl ClientCallbacks for Turn<'_> {
    fn on_connected_to_server(&mut self, _: &ClientNet, _: ApprovalData) {
        self.counts.connected += 1;
    }

    fn on_failed_to_connect(&mut self, _: &ClientNet, reason: ConnectFailure) {
        self.counts.failure = Some(format!("cannot log in: {reason}"));
    }

    fn on_disconnected_from_server(&mut self, _: &ClientNet, reason: DisconnectReason) {
        self.counts.failure = Some(format!("disconnected: {reason}"));
    }

    #[rpc]
    fn text(&mut self, net: &ClientNet, text: Text<'_>) -> netcore::Result<()> {
        self.counts.received += 1;
        net.rpc(&TextAck { message_id: text.message_id, ..Default::default() })
    }

    #[rpc]
    fn stored(&mut self, _: &ClientNet, _: TextAck) {
        *self.stored += 1;
    }

    #[rpc]
    fn refused(&mut self, _: &ClientNet, refused: Refused<'_>) {
        self.counts.failure = Some(format!("a text was refused: {}", netcore::printable(refused.reason)));
    }
}

#[derive(Default)]
struct Ring {
    members: Vec<Member>,
    counts: Counts,
}

impl Ring {
    /// Polls every client once, after it has sent until `window` texts await their acks.
    fn turn(&mut self, window: u64, content: &str) -> Outcome {
        for Member { client, next, sent, stored } in &mut self.members {
            while *sent < *stored + window {
                *sent += 1;
                let (message_id, to_user, content) = (*sent as i32, Some(&next[..]), Some(content));
                client.net().rpc(&Text { message_id, to_user, content, ..Default::default() })?;
            }
            client.poll(&mut Turn { counts: &mut self.counts, stored }, Duration::ZERO)?;
        }
        // The server may be sharing this machine's cores.
        std::thread::sleep(Duration::from_millis(1));
        self.counts.failure.take().map_or(Ok(()), |failure| Err(failure.into()))
    }

    fn wait_until(&mut self, is_done: impl Fn(&Self) -> bool) -> Outcome {
        let deadline = Instant::now() + PATIENCE;
        while !is_done(self) {
            if Instant::now() > deadline {
                return Err("the server has stopped answering".into());
            }
            self.turn(0, "")?;
        }
        Ok(())
    }

    fn total(&self, count: fn(&Member) -> u64) -> u64 {
        self.members.iter().map(count).sum()
    }
}

pub fn run(Options { address, clients, seconds, window, bytes }: Options) -> Outcome {
    rlimit::increase_nofile_limit(4 * u64::from(clients) + 64)?;
    // The accounts stay behind, so nobody should be able to guess their password.
    let (run, password) = (fastrand::u32(..), netcore::ServerKey::generate()?.public().to_string());
    let name = |index: u32| format!("load-{run:08x}-{}", index % clients);

    let mut ring = Ring::default();
    for index in 0..clients {
        let credentials = Credentials { username: &name(index), password: &password, register: true };
        let mut config = Client::builder().login(&credentials);
        // No keeper thread for each client: they are polled all the time.
        config.limits.max_stall = Duration::ZERO;
        ring.members.push(Member {
            client: config.connect(&address, &mut ())?,
            next: name(index + 1),
            sent: 0,
            stored: 0,
        });
        ring.wait_until(|ring| ring.members.len() < ring.counts.connected + JOINING)?;
    }
    ring.wait_until(|ring| ring.counts.connected == ring.members.len())?;

    let (content, start) = ("x".repeat(bytes.into()), Instant::now());
    while start.elapsed().as_secs() < seconds {
        ring.turn(window, &content)?;
    }
    let (stored, elapsed) = (ring.total(|member| member.stored), start.elapsed().as_secs_f64());
    let sent = ring.total(|member| member.sent);
    ring.wait_until(|ring| ring.counts.received == sent && ring.total(|member| member.stored) == sent)?;
    print(format_args!("{:.0} stored messages per second", stored as f64 / elapsed))?;
    print(format_args!(
        "{clients} clients sent {sent} texts of {bytes} bytes in {elapsed:.1} s, and all were delivered"
    ))?;
    Ok(())
}
