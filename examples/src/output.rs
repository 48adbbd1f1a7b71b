//! Printing that does not panic, as `println!` does at a closed pipe or a full disk.

use std::error::Error;
use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

/// Prints a line that matters. It has left the program if this succeeds.
pub fn print(line: impl Display) -> Result<(), String> {
    let written = stdout().and_then(|mut out| out.write_all(format!("{line}\n").as_bytes()));
    written.map_err(|error| format!("cannot write the output: {error}"))
}

/// `io::stdout` reports success for a file that is not open for writing.
#[cfg(unix)]
fn stdout() -> io::Result<std::fs::File> {
    Ok(std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned()?.into())
}

#[cfg(not(unix))]
fn stdout() -> io::Result<io::Stdout> {
    Ok(io::stdout())
}

/// Says where a server listens. It is of use even without an output, so it goes on.
pub fn announce(address: impl Display) {
    if let Err(error) = print(format_args!("listening on {address}")) {
        note(format_args!("{error}; listening on {address}"));
    }
}

/// Prints a line to the standard error, if it can.
pub fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Says why `program` has failed, if it has.
pub fn exit_code(program: &str, outcome: Result<(), Box<dyn Error>>) -> ExitCode {
    let Err(reason) = outcome else { return ExitCode::SUCCESS };
    note(format_args!("{program}: {reason}"));
    ExitCode::FAILURE
}
