//! The tour and the README's example, run as a user runs them.

use std::process::Command;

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
