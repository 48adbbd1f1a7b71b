//! A clock for another process, through libfaketime.

use std::fs;
use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;

use crate::Process;

/// Stands still until it is set. Setting it wakes nobody, so give the process something to do.
pub struct StoppedClock {
    folder: TempDir,
    /// Owns the library's shared memory, which a killed process would leave behind.
    faketime: Process,
}

impl StoppedClock {
    /// Becomes the clock of `command`, at zero.
    pub fn of(command: &mut Command) -> Self {
        // Run by `faketime` itself, the program would be a grandchild and outlive a kill.
        let script = r#"echo "library $LD_PRELOAD"; echo "memory $FAKETIME_SHARED"; read _"#;
        let mut faketime =
            Process::spawn(Command::new("faketime").args(["-m", "-f", "+0", "sh", "-c", script]));
        command.env("LD_PRELOAD", faketime.hear("library ")).env("FAKETIME_SHARED", faketime.hear("memory "));
        let clock = Self { folder: tempfile::tempdir().unwrap(), faketime };
        command.env("FAKETIME_TIMESTAMP_FILE", clock.folder.path().join("now"));
        command.envs([("FAKETIME_NO_CACHE", "1"), ("FAKETIME_DONT_FAKE_MONOTONIC", "0")]);
        clock.set(Duration::ZERO);
        clock
    }

    /// Moves it to `time`, which is less than an hour.
    pub fn set(&self, time: Duration) {
        let (minutes, seconds, micros) = (time.as_secs() / 60, time.as_secs() % 60, time.subsec_micros());
        let [next, now] = ["next", "now"].map(|name| self.folder.path().join(name));
        fs::write(&next, format!("2020-01-01 00:{minutes:02}:{seconds:02}.{micros:06}")).unwrap();
        fs::rename(next, now).unwrap();
    }
}

impl Drop for StoppedClock {
    fn drop(&mut self) {
        // Waiting closes its input, so it ends by itself and tidies up.
        let _ = self.faketime.0.wait();
    }
}
