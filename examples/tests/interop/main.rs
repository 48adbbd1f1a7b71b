//! The dialects against the programs in `tests/interop`, which share no code with netcore.
//! `.ci/interop` installs what they need, and runs these tests.

mod arena;
mod bodies;
mod csharp;
mod stand_ins;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

fn python(script: &str) -> Command {
    let mut command = Command::new(format!("{ROOT}/target/interop/venv/bin/python"));
    command.arg("-B").arg(format!("{ROOT}/tests/interop/{script}"));
    command
}

/// Runs a program that must succeed, and returns what it printed.
#[track_caller]
fn output(command: &mut Command) -> String {
    let output = command.output().expect("run .ci/interop, which installs it");
    let [out, errors] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{command:?}: {errors}{out}");
    out.into()
}

/// A process that ends with the test.
struct Running(Child);

impl Running {
    /// Also returns the first lines that it prints.
    fn start<const LINES: usize>(command: &mut Command) -> (Self, [String; LINES]) {
        let child = command.stdout(Stdio::piped()).spawn().expect("run .ci/interop, which installs it");
        let mut running = Self(child);
        let mut lines = BufReader::new(running.0.stdout.as_mut().unwrap()).lines();
        let lines = [(); LINES].map(|()| lines.next().expect("it ended early").unwrap());
        (running, lines)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}
