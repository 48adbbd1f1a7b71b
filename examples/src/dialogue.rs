//! A console client's input and output, and the account of what was lost of either.

use std::error::Error;
use std::fmt::Display;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, OnceLock};

use netcore::printable;

use crate::output::{note, print};

/// Input is read only this many lines ahead of its answers, so that a paste of any size fits the queue.
const LINES_AHEAD: usize = 512;

/// Shows what arrives, while a thread of its own sends the input.
#[derive(Default)]
pub struct Dialogue {
    shared: Arc<Shared>,
    /// Holds one item for each line that was read and has no answer yet.
    unanswered: Option<Receiver<()>>,
    is_cut_short: bool,
    failures: Vec<String>,
}

#[derive(Default)]
struct Shared {
    is_closed: AtomicBool,
    has_lost_lines: AtomicBool,
    ending: OnceLock<io::Result<()>>,
}

/// Sets the pace of the input's thread.
pub struct Pace(SyncSender<()>, Arc<Shared>);

impl Pace {
    /// Counts a line that was read and waits for its turn. `false` if it is too late to send it.
    pub fn admit(&self) -> bool {
        self.0.send(()).is_ok() && !self.1.is_closed.load(Relaxed)
    }

    /// Says why a line is not sent.
    pub fn skip(&self, reason: impl Display) {
        self.1.has_lost_lines.store(true, Relaxed);
        note(reason);
    }
}

impl Dialogue {
    /// Starts a thread that runs `send` and then `at_end`.
    pub fn read_input(
        &mut self,
        send: impl FnOnce(&Pace) -> io::Result<()> + Send + 'static,
        at_end: impl FnOnce() + Send + 'static,
    ) {
        let (sent, unanswered) = sync_channel(LINES_AHEAD);
        let pace = Pace(sent, self.shared.clone());
        self.unanswered = Some(unanswered);
        std::thread::spawn(move || {
            let _ = pace.1.ending.set(send(&pace));
            at_end();
        });
    }

    /// Whether the input's thread has sent all that it will.
    pub fn has_input_ended(&self) -> bool {
        self.shared.ending.get().is_some()
    }

    /// The oldest line has its answer.
    pub fn answered(&self, is_taken: bool) {
        self.unanswered.iter().for_each(|lines| _ = lines.try_recv());
        self.shared.has_lost_lines.fetch_or(!is_taken, Relaxed);
    }

    /// Returns whether the message was printed. The first that cannot be closes the dialogue.
    pub fn show(&mut self, from: &str, text: &str) -> bool {
        if self.shared.is_closed.load(Relaxed) {
            return false;
        }
        let Err(error) = print(format_args!("{}: {}", printable(from), printable(text))) else { return true };
        self.fail(error);
        self.close();
        self.is_cut_short = true;
        false
    }

    /// From now on nothing is shown or sent.
    pub fn close(&self) {
        self.shared.is_closed.store(true, Relaxed);
    }

    /// Adds a reason to the outcome.
    pub fn fail(&mut self, reason: impl Into<String>) {
        self.failures.push(reason.into());
    }

    /// All that went wrong, once the connection has ended.
    pub fn outcome(mut self) -> Result<(), Box<dyn Error>> {
        if let Some(Err(error)) = self.shared.ending.get() {
            self.failures.push(format!("cannot read the input: {error}"));
        }
        let is_unanswered = self.unanswered.iter().any(|lines| lines.try_recv().is_ok());
        // Ctrl-C is the usual way to end an input that is idle, so that alone loses nothing.
        let is_unread = self.is_cut_short && !self.has_input_ended();
        if is_unanswered || is_unread || self.shared.has_lost_lines.load(Relaxed) {
            self.fail("some lines were not sent");
        } else if self.unanswered.is_none() && self.failures.is_empty() {
            self.fail("stopped before it had connected, so nothing was sent");
        }
        if self.failures.is_empty() { Ok(()) } else { Err(self.failures.join("; ").into()) }
    }
}
