//! What needs a process of its own: signals, a thread count, a real crash.
//!
//! Each test runs the test binary again, and its copy there plays the server.

use std::io::{BufRead, BufReader, Lines};
use std::net::UdpSocket;
use std::process::{self, ChildStdout, Command, Stdio};
use std::sync::{RwLock, RwLockReadGuard};

use netcore::prelude::*;
use netcore_tests::poll_until;

use crate::games::*;
use crate::restarts::{assert_no_bytes_recur, returning};
use crate::rig::*;

const PART: &str = "NETCORE_TEST_PART";
const SOCKETS: [(Wire, &str); 2] = [(Wire::Udp, ANY_PORT), (Wire::Tcp, "tcp://127.0.0.1:0")];

static SPAWNING: RwLock<()> = RwLock::new(());

/// A child holds copies of our sockets while it starts, which would keep a closed port in use.
pub fn no_spawning() -> RwLockReadGuard<'static, ()> {
    SPAWNING.read().unwrap_or_else(|poisoned| poisoned.into_inner())
}

/// In a child, plays `part` and exits. It also exits when its parent does.
fn as_child(part: impl FnOnce(&str)) {
    if let Ok(argument) = std::env::var(PART) {
        std::thread::spawn(|| process::exit(std::io::stdin().lines().count() as i32 + 1));
        say("started");
        part(&argument);
        process::exit(0);
    }
}

fn say(text: impl std::fmt::Display) {
    println!("\n> {text}");
}

struct Child(process::Child, Lines<BufReader<ChildStdout>>);

impl Child {
    fn spawn(argument: &str) -> Self {
        let _guard = SPAWNING.write();
        let mut process = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", std::thread::current().name().unwrap(), "--nocapture"])
            .env(PART, argument)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut child = Self(process, lines);
        assert_eq!(child.hear(), "started");
        child
    }

    fn hear(&mut self) -> String {
        self.1.find_map(|line| line.unwrap().strip_prefix("> ").map(String::from)).expect("the child ended")
    }

    fn status(&mut self) -> process::ExitStatus {
        poll_until(|| {
            std::thread::yield_now();
            self.0.try_wait().unwrap().is_some()
        });
        self.0.wait().unwrap()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn announcing() -> Game {
    Game::default().on("initialized", |net, _| say(net.join_string()))
}

#[cfg(unix)]
mod signals {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    const SIGNALS: [i32; 2] = [2, 15];

    impl Child {
        fn signal(&self, signal: i32) {
            let _guard = SPAWNING.write();
            let command = format!("kill -{signal} {}", self.0.id());
            assert!(Command::new("sh").args(["-c", &command]).status().unwrap().success());
        }
    }

    #[test]
    fn a_signal_closes_in_order_and_has_its_default_effect_again_afterwards() {
        as_child(|kind| {
            let (config, mut game, mut view) =
                (Server::builder().listen(ANY_PORT), announcing(), View::default());
            match kind {
                "host" => {
                    config.host(Client::builder(), &mut game, &mut view).unwrap().run(&mut game, &mut view)
                }
                _ => config.run(&mut game),
            }
            .unwrap();
            say(game.trace.all()[game.trace.len() - 2..].join(", "));
            say(view.trace.all().pop().unwrap_or_default());
            loop {
                std::thread::park();
            }
        });
        for (kind, signal) in
            ["server", "host"].into_iter().flat_map(|kind| SIGNALS.map(|signal| (kind, signal)))
        {
            let (mut child, mut rig) = (Child::spawn(kind), Rig::new(Wire::Udp));
            let client = rig.try_join(Client::builder(), child.hear());
            child.signal(signal);
            rig.until_seen(&client, "disconnected");
            client.trace.assert_is(&JOINED, &["disconnected: the server shut down"]);
            assert!(child.hear().ends_with(": the server shut down, uninitialized"));
            assert_eq!(child.hear(), if kind == "host" { "disconnected: the server shut down" } else { "" });
            child.signal(signal);
            assert_eq!(child.status().signal(), Some(signal));
        }
    }

    #[test]
    fn a_second_signal_ends_a_server_that_is_stuck() {
        as_child(|_| {
            let mut game = announcing().on("uninitialized", |_, _| {
                say("stuck");
                loop {
                    std::thread::park();
                }
            });
            Server::builder().listen(ANY_PORT).run(&mut game).unwrap();
        });
        let mut child = Child::spawn("");
        child.hear();
        child.signal(2);
        assert_eq!(child.hear(), "stuck");
        child.signal(2);
        assert_eq!(child.status().signal(), Some(2));
    }

    #[test]
    fn signal_handling_can_be_turned_off() {
        as_child(|_| {
            Server::builder().listen(ANY_PORT).handle_signals(false).run(&mut announcing()).unwrap()
        });
        let mut child = Child::spawn("");
        child.hear();
        child.signal(15);
        assert_eq!(child.status().signal(), Some(15));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn ports_and_threads_are_released_by_the_last_callback() {
    as_child(|_| {
        let threads = || std::fs::read_dir("/proc/self/task").unwrap().count();
        let before = threads();
        let mut game = announcing().on("connected", move |net, _| {
            say(threads() - before);
            net.disconnect();
        });
        game = game.on("uninitialized", move |net, _| {
            say(UdpSocket::bind(net.local_addr()).is_ok());
            // The system lists a joined thread for a moment longer.
            poll_until(|| threads() == before);
        });
        Server::builder().listen(ANY_PORT).run(&mut game).unwrap();
    });
    let (mut child, mut rig) = (Child::spawn(""), Rig::new(Wire::Udp));
    let client = rig.try_join(Client::builder(), child.hear());
    rig.until_seen(&client, "disconnected");
    assert_eq!([child.hear(), child.hear()], ["1", "true"]);
    assert!(child.status().success());
}

#[test]
fn a_server_restarted_as_a_new_process_is_rejoined_under_new_keys() {
    as_child(|argument| {
        let (address, key_file) = argument.split_once(' ').unwrap();
        Server::builder().listen(address).key_file(key_file).run(&mut announcing()).unwrap();
    });
    let folder = tempfile::tempdir().unwrap();
    let start = |address: &str| Child::spawn(&format!("{address} {}", folder.path().join("key").display()));
    for (wire, address) in SOCKETS {
        let (mut old, mut rig, (config, view)) = (start(address), Rig::new(wire), returning());
        let (join_string, heard) = (old.hear(), rig.heard.clone());
        let client = rig.connect(config, &join_string, view);
        rig.until_seen(&client, IN);
        drop(old);
        let first = heard.take();

        let mut new = start(join_string.split_once('#').unwrap().0);
        assert_eq!(new.hear(), join_string);
        rig.until_seen(&client, "disconnected");
        let welcome =
            |packets: Vec<Vec<u8>>| Vec::from_iter(packets.into_iter().skip_while(|packet| packet[0] != 3));
        rig.until(|| client.trace.starting(IN).len() == 2);
        client.trace.assert_is(&[&JOINED[..], &["disconnected: connection lost"]].concat(), &JOINED);
        assert_no_bytes_recur(&first, &welcome(heard.take()));
    }
}

#[test]
fn a_killed_process_is_noticed_although_its_keeper_thread_had_carried_it() {
    as_child(|address| {
        let mut game = announcing().on("note", |_, _| {
            loop {
                std::thread::park();
            }
        });
        Server::builder().listen(address).limits(impatient()).run(&mut game).unwrap();
    });
    for (wire, address) in SOCKETS {
        let (mut child, mut rig) = (Child::spawn(address), Rig::new(wire));
        let client = rig.try_join(Client::builder().limits(impatient()), child.hear());
        client.rpc(&Note(0)).unwrap();
        rig.pass(TIMEOUT * 2);
        assert!(client.is_connected());
        drop(child);
        rig.until_seen(&client, "disconnected");
        client.trace.assert_is(&JOINED, &["disconnected: connection lost"]);
    }
}
