//! `arena` between separate processes. Its rules and its drawing are tested beside its source.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use netcore::prelude::*;
use netcore_tests::{Process, Sidecar, keep_looking, ms, poll_until};

fn arena(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_arena"));
    command.args(arguments).env_remove("AGONES_SDK_HTTP_PORT");
    command
}

/// Its exit code, its output and its errors.
fn run(arguments: &[&str]) -> (Option<i32>, String, String) {
    let output = arena(arguments).output().unwrap();
    let [out, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code(), out, errors)
}

struct Server {
    child: Child,
    address: String,
}

impl Server {
    fn start(options: &[&str]) -> Self {
        let mut command = arena(&["server", "--listen", "127.0.0.1:0", "--classic", "127.0.0.1:0"]);
        let child = command.args(options).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut server = Self { child, address: String::new() };
        let mut lines = BufReader::new(server.child.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        server.address = lines.next().unwrap().strip_prefix("listening on ").unwrap().into();
        let classic = lines.next().unwrap();
        let port = classic.strip_prefix("listening on 127.0.0.1:").unwrap().strip_suffix(" (classic)");
        assert_ne!(port.unwrap().parse::<u16>().unwrap(), 0);
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

#[test]
fn bots_play_through_lag_and_loss_and_stop_by_themselves() {
    let server = Server::start(&[]);
    let (code, summary, errors) =
        run(&["bots", &server.address, "--count", "12", "--seconds", "3", "--lag", "40", "--loss", "5"]);
    assert_eq!(code, Some(0), "{errors}");
    let figures: Vec<u32> = summary.split(' ').filter_map(|word| word.parse().ok()).collect();
    assert!(matches!(figures[..], [12, 12, tiles, bullets, _, _] if tiles > 0 && bullets > 0), "{summary}");
}

#[test]
fn bots_that_cannot_join_fail_and_say_why() {
    let server = Server::start(&["--max-players", "1"]);
    let (code, _, errors) = run(&["bots", &server.address, "--count", "2"]);
    assert!(code == Some(1) && errors.contains("cannot join") && errors.contains("full"), "{errors}");
}

#[test]
fn playing_without_a_terminal_is_refused() {
    for arguments in [&["play", "127.0.0.1:9"][..], &["host", "--listen", "127.0.0.1:0"]] {
        let (code, output, errors) = run(arguments);
        assert!(code == Some(1) && output.is_empty() && errors.contains("needs a terminal"), "{errors}");
    }
}

#[test]
fn numbers_out_of_range_are_refused() {
    for option in ["--count=0", "--seconds=-1", "--seconds=inf", "--loss=101", "--loss=NaN", "--lag=9999"] {
        let (code, _, errors) = run(&["bots", "127.0.0.1:9", option]);
        assert!(code == Some(2) && errors.contains("invalid value"), "{option}: {errors}");
    }
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs network namespaces, and script for a terminal"]
fn an_announced_server_is_listed_by_the_picker_and_joined_from_it() {
    let switch = netcore_tests::Switch::new();
    let (host, guest) = (switch.machine("10.1.0.1"), switch.machine("10.1.0.2"));
    let mut announce = arena(&["server", "--listen", "0.0.0.0:7100", "--announce", "Friday"]);
    let _server = host.run(|| Process::listening(&mut announce));

    // The timeout only turns a hang into a failure.
    let play = r#"stty rows 30 cols 100; exec timeout --foreground 60 "$ARENA" play --name Quixote"#;
    let mut terminal = Command::new("script");
    terminal.args(["-qec", play, "/dev/null"]).env("SHELL", "/bin/sh").env("ARENA", announce.get_program());
    let mut player = guest.run(|| Process::spawn(&mut terminal));
    ["Friday", "10.1.0.1:7100", "0/256"].into_iter().for_each(|cell| player.see(cell));
    player.tell("\r");
    // The scoreboard has only the names that the server sends.
    player.see("Quixote");
    player.tell("\x03");
    // Its output is read to the end, so that it never waits to draw.
    assert!(player.try_to_hear("arena: ").is_none() && player.succeeds());
}

#[derive(Default)]
struct Visitor {
    failure: Option<ConnectFailure>,
}

impl ClientCallbacks for Visitor {
    fn on_failed_to_connect(&mut self, _: &ClientNet, reason: ConnectFailure) {
        self.failure = Some(reason);
    }
}

fn join(address: &str) -> Result<Client, ConnectFailure> {
    let mut visitor = Visitor::default();
    let mut client = Client::builder().login("ada").connect(address, &mut visitor).unwrap();
    poll_until(|| {
        client.poll(&mut visitor, ms(10)).unwrap();
        client.net().is_connected() || visitor.failure.is_some()
    });
    visitor.failure.map_or(Ok(client), Err)
}

#[cfg(unix)]
#[test]
fn under_agones_it_reports_ready_and_health_and_on_sigterm_drains_and_reports_shutdown() {
    let sidecar = Sidecar::start(0);
    let mut command = arena(&["server", "--listen", "127.0.0.1:0"]);
    let (mut server, address) = Process::listening(command.env("AGONES_SDK_HTTP_PORT", &sidecar.port));
    assert_eq!([sidecar.next(), sidecar.next()], ["ready", "health"]);
    let mut player = join(&address).unwrap();

    server.signal("TERM");
    keep_looking(|| join(&address).err() == Some(ConnectFailure::ServerShutDown));
    assert!(sidecar.news().iter().all(|call| call == "health"));
    assert_eq!(sidecar.next(), "health");
    player.poll(&mut (), ms(0)).unwrap();
    assert!(player.net().is_connected());

    player.stop(&mut ()).unwrap();
    assert!(server.succeeds());
    assert_eq!(sidecar.news().pop().unwrap(), "shutdown");
}
