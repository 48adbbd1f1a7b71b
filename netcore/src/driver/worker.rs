//! A thread that works beside the game's loop, and ends with its owner.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::transport::Waker;

/// Dropping it ends the shift, and waits for the thread.
pub(crate) struct Worker {
    shift: Shift,
    thread: Option<JoinHandle<()>>,
}

/// How the thread learns that it should end.
#[derive(Clone)]
pub(crate) struct Shift {
    over: Arc<AtomicBool>,
    waker: Waker,
}

impl Worker {
    /// What wakes `waker` cuts the thread's rest short.
    pub fn spawn(name: &str, waker: Waker, work: impl FnOnce(&Shift) + Send + 'static) -> io::Result<Self> {
        let shift = Shift { over: Arc::default(), waker };
        let theirs = shift.clone();
        let thread = thread::Builder::new().name(format!("netcore {name}")).spawn(move || work(&theirs))?;
        Ok(Self { shift, thread: Some(thread) })
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.shift.over.store(true, SeqCst);
        self.shift.waker.wake();
        drop(self.thread.take().map(JoinHandle::join));
    }
}

impl Shift {
    pub fn goes_on(&self) -> bool {
        !self.over.load(SeqCst)
    }

    /// Sleeps for at most `timeout`, and returns whether the shift goes on.
    pub fn rest(&self, timeout: Duration) -> bool {
        self.waker.rearm();
        if self.goes_on()
            && let Err(error) = self.waker.wait(timeout)
        {
            log::debug!("cannot wait for sockets: {error}");
            thread::sleep(timeout);
        }
        self.goes_on()
    }
}
