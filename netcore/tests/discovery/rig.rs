//! Servers on threads, and programs in processes.

use std::net::SocketAddr;
use std::process::{self, Command};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use netcore::discovery::{Filter, GameEntry};
use netcore::master::protocol::{Page, Query, Refusal, Register};
use netcore::prelude::*;
pub use netcore_tests::{Process, keep_looking, outcome};
use netcore_tests::{ms, poll_until};

const PART: &str = "NETCORE_TEST_PART";

/// A server on a free port of loopback.
pub fn local() -> ServerConfig {
    Server::builder().listen("127.0.0.1:0")
}

/// A server that is polled on a thread until this is dropped.
pub struct Running {
    pub net: ServerNet,
    thread: Option<JoinHandle<()>>,
}

impl Running {
    pub fn start(config: ServerConfig, mut game: impl ServerCallbacks + Send + 'static) -> Self {
        let mut server = config.start(&mut game).unwrap();
        let net = server.net().clone();
        let thread = thread::spawn(move || {
            while server.is_running() {
                server.poll(&mut game, Duration::MAX).unwrap();
            }
        });
        Self { net, thread: Some(thread) }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.net.disconnect();
        drop(self.thread.take().map(JoinHandle::join));
    }
}

/// A client's game that keeps what it is told.
#[derive(Default)]
pub struct Witness {
    pub failure: Option<ConnectFailure>,
    pub ending: Option<DisconnectReason>,
    pub security: Option<Security>,
    pub verdicts: Vec<Result<(), Refusal>>,
    pub pages: Vec<Result<Page, Refusal>>,
}

#[netcore::rpcs]
impl ClientCallbacks for Witness {
    fn on_failed_to_connect(&mut self, _: &ClientNet, reason: ConnectFailure) {
        self.failure = Some(reason);
    }

    fn on_security_initialized(&mut self, _: &ClientNet, security: Security) {
        self.security = Some(security);
    }

    fn on_disconnected_from_server(&mut self, _: &ClientNet, reason: DisconnectReason) {
        self.ending = Some(reason);
    }

    #[reply]
    fn registered(&mut self, _: &ClientNet, reply: Reply<Register>) {
        self.verdicts.push(reply.result.unwrap());
    }

    #[reply]
    fn page(&mut self, _: &ClientNet, reply: Reply<Query>) {
        self.pages.push(reply.result.unwrap());
    }
}

/// Polls a client until its attempt has an outcome.
pub fn settle(client: netcore::Result<Client>) -> (Client, Witness) {
    let (mut client, mut witness) = (client.unwrap(), Witness::default());
    poll_until(|| {
        client.poll(&mut witness, ms(10)).unwrap();
        witness.security.is_some() || witness.failure.is_some()
    });
    (client, witness)
}

#[track_caller]
pub fn join(entry: &GameEntry) -> Client {
    let (client, witness) = settle(Client::builder().join(entry, &mut ()));
    assert_eq!(witness.failure, None);
    client
}

pub fn names(games: &[GameEntry]) -> Vec<&str> {
    games.iter().map(|game| &*game.name).collect()
}

/// Asks `master` for its list until that is `wanted`.
#[track_caller]
pub fn listed(master: &str, wanted: impl Fn(&[GameEntry]) -> bool) -> Vec<GameEntry> {
    let mut games = Vec::new();
    keep_looking(|| {
        games = netcore::master::list(master, Filter::new()).unwrap();
        wanted(&games)
    });
    games
}

/// The listing numbered `n`, whose owner knows only this secret.
pub fn listing(n: u32, address: &str) -> Register {
    let mut secret = [0; 32];
    secret[..4].copy_from_slice(&n.to_le_bytes());
    Register { secret, entry: GameEntry::new(&format!("game {n}"), address.parse::<SocketAddr>().unwrap()) }
}

/// The `netcore` command, free of this environment's settings.
pub fn netcore(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_netcore"));
    command
        .args(arguments)
        .env_remove("NETCORE_STORE")
        .env_remove("NETCORE_MASTER_TOKEN")
        .env_remove("RUST_LOG");
    command
}

/// This test again, in a process where [`as_child`] gets `argument`.
pub fn child(argument: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", thread::current().name().unwrap(), "--include-ignored", "--nocapture"]);
    command.env(PART, argument);
    command
}

/// In a child, plays `part` with the lines of its input, and exits. It also exits when its parent does.
pub fn as_child(part: impl FnOnce(&str, std::sync::mpsc::Receiver<String>)) {
    let Ok(argument) = std::env::var(PART) else { return };
    let (sender, input) = std::sync::mpsc::channel();
    thread::spawn(move || {
        std::io::stdin().lines().map_while(Result::ok).for_each(|line| _ = sender.send(line));
        process::exit(1)
    });
    part(&argument, input);
    process::exit(0);
}
