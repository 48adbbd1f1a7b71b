//! The tour, the README's example and what all servers share, run as a user runs them.

use std::io::{self, BufRead, BufReader};
use std::process::{Command, Stdio};

use netcore::prelude::*;
use netcore_tests::{ms, poll_until};

fn output_of(program: &str) -> String {
    let output = Command::new(program).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_tour_shows_the_whole_lifecycle() {
    let output = output_of(env!("CARGO_BIN_EXE_tour"));
    let mut lines = output.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
    for expected in [
        "server on_pre_start_network",
        "server on_server_initialized",
        "listening on 127.0.0.1:",
        "server on_player_approval host",
        "server on_player_connected",
        "server on_security_initialized",
        "ada on_connected_to_server the harbour",
        "ada on_security_initialized",
        "mallory on_failed_to_connect denied: no pirates",
        "bo on_pre_buffered_rpcs [\"Say\"]",
        "bo rpc Say fair winds",
        "ada reply CountGuests Ok(3)",
        "server on_player_disconnected",
        "bo on_disconnected_from_server kicked: time to sail",
        "ada on_disconnected_from_server the server shut down",
        "server on_server_uninitialized",
        "throughput: ",
    ] {
        assert!(lines.any(|line| line.starts_with(expected)), "no {expected:?} in its place in:\n{output}");
    }
    assert_eq!(lines.next(), None);
}

#[test]
fn the_readme_shows_the_echo_program_in_forty_lines() {
    let source = include_str!("../src/bin/echo.rs").split_once("\n\n").unwrap().1;
    assert!(include_str!("../../README.md").contains(&format!("```rust\n{source}```")));
    assert!(source.lines().filter(|line| !line.is_empty()).count() <= 40);
    assert_eq!(output_of(env!("CARGO_BIN_EXE_echo")), "the server says \"hello\"\n");
}

struct Visitor(bool);

impl ClientCallbacks for Visitor {
    fn on_failed_to_connect(&mut self, _: &ClientNet, reason: ConnectFailure) {
        self.0 = reason == ConnectFailure::BadLoginData;
    }
}

#[test]
fn a_server_whose_output_is_closed_still_serves() {
    let folder = tempfile::tempdir().unwrap();
    let servers: [(_, &[_]); 3] = [
        (env!("CARGO_BIN_EXE_chat"), &["server"]),
        (env!("CARGO_BIN_EXE_arena"), &["server", "--classic", "127.0.0.1:0"]),
        (env!("CARGO_BIN_EXE_message-server"), &["--db", "db"]),
    ];
    for (program, arguments) in servers {
        let mut command = Command::new(program);
        command.args(arguments).args(["--listen", "127.0.0.1:0"]).env_remove("AGONES_SDK_HTTP_PORT");
        command.current_dir(&folder).stdout(io::pipe().unwrap().1).stderr(Stdio::piped());
        let mut server = command.spawn().unwrap();
        let line = BufReader::new(server.stderr.take().unwrap()).lines().next().unwrap().unwrap();
        let address = line.split_once("listening on ").expect(&line).1.trim_end_matches(" (native)");
        // It has no login data, so each server answers with a denial.
        let mut visitor = Visitor(false);
        let mut client = Client::builder().connect(address, &mut visitor).unwrap();
        poll_until(|| client.poll(&mut visitor, ms(10)).map(|()| !client.is_running()).unwrap());
        let _ = (server.kill(), server.wait());
        assert!(visitor.0, "{program}");
    }
}
