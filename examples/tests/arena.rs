//! `arena` between separate processes. Its rules and its drawing are tested beside its source.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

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
