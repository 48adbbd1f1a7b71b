//! The arena's classic port against a client in Python.

use std::process::Command;

use crate::{ROOT, Running, output, python};

#[test]
#[ignore = "needs Python"]
fn a_classic_client_plays_in_a_match_with_native_bots() {
    let arena = || Command::new(env!("CARGO_BIN_EXE_arena"));
    let (_server, lines) =
        Running::start::<2>(arena().args(["server", "--listen", "127.0.0.1:0", "--classic", "127.0.0.1:0"]));
    let [native, classic] = lines.each_ref().map(|line| line.split(' ').nth(2).unwrap());
    let (_bots, []) = Running::start(arena().args(["bots", native, "--count", "5", "--seconds", "120"]));

    let level = format!("{ROOT}/examples/src/bin/arena/game/level.txt");
    let steps = output(python("arena_client.py").args([classic, &level]));
    assert_eq!(steps, "got the map\nfired\nmoved\nits bullets went\nso did others'\n");
}
