//! Programs in processes.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::thread;

use crate::{ms, poll_until};

/// As `poll_until`, for a step that has nothing to wait on.
#[track_caller]
pub fn keep_looking(mut step: impl FnMut() -> bool) {
    poll_until(|| step() || (thread::sleep(ms(25)), false).1);
}

/// Runs a command to its end, and returns its output or, if it fails, its complaint.
pub fn outcome(command: &mut Command) -> Result<String, String> {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

/// A child process, which is killed when this is dropped.
pub struct Process(pub Child, BufReader<ChildStdout>);

impl Process {
    /// Starts it, with pipes for its input and output.
    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        Self(child, output)
    }

    /// Starts a program that says where it listens, and returns that too.
    pub fn listening(command: &mut Command) -> (Self, String) {
        let mut process = Self::spawn(command);
        let address = process.hear("listening on ");
        (process, address)
    }

    /// What follows `mark` in the next line that has it.
    pub fn hear(&mut self, mark: &str) -> String {
        self.try_to_hear(mark).expect("the process ended")
    }

    /// As [`Self::hear`], or `None` if its output ends first.
    pub fn try_to_hear(&mut self, mark: &str) -> Option<String> {
        (&mut self.1).lines().find_map(|line| Some(line.unwrap().split_once(mark)?.1.to_owned()))
    }

    /// Waits for `mark` in output that has no lines, such as a terminal's.
    #[track_caller]
    pub fn see(&mut self, mark: &str) {
        let mut seen = Vec::new();
        let found = (&mut self.1).bytes().any(|byte| {
            seen.push(byte.unwrap());
            seen.ends_with(mark.as_bytes())
        });
        assert!(found, "the process ended without showing {mark:?}");
    }

    /// Writes a line to its input.
    pub fn tell(&mut self, line: &str) {
        writeln!(self.0.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    /// Sends it a signal, such as `TERM`.
    #[cfg(unix)]
    pub fn signal(&self, name: &str) {
        outcome(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.0.id())])).unwrap();
    }

    /// Waits for its end, and returns whether that was a good one.
    pub fn succeeds(&mut self) -> bool {
        keep_looking(|| self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap().success()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}
