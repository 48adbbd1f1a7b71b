use std::io;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use mio::{Events, Interest, Poll, Token};
use parking_lot::Mutex;

/// Every wake-up is answered by trying every transport, so one token does for all.
const TOKEN: Token = Token(0);

const AWAKE: u8 = 0;
const ASLEEP: u8 = 1;
const WOKEN: u8 = 2;

struct Os {
    poll: Mutex<(Poll, Events)>,
    waker: mio::Waker,
}

struct Shared {
    /// The one mio poll of the loop. It opens when first needed: a game that never waits in a poll
    /// has none, which spares the kernel a notification for each packet.
    os: OnceLock<Os>,
    /// Spares a wake-up its system call unless the loop really sleeps.
    state: AtomicU8,
}

/// Wakes an event loop from any thread.
#[derive(Clone)]
pub struct Waker(Arc<Shared>);

impl Waker {
    pub(crate) fn new() -> Self {
        Self(Arc::new(Shared { os: OnceLock::new(), state: AtomicU8::new(WOKEN) }))
    }

    fn os(&self) -> io::Result<&Os> {
        if let Some(os) = self.0.os.get() {
            return Ok(os);
        }
        let poll = Poll::new()?;
        let waker = mio::Waker::new(poll.registry(), TOKEN)?;
        Ok(self.0.os.get_or_init(|| Os { poll: Mutex::new((poll, Events::with_capacity(16))), waker }))
    }

    /// Ends the loop's current or next wait.
    pub fn wake(&self) {
        if self.0.state.swap(WOKEN, Ordering::AcqRel) == ASLEEP
            && let Some(Err(error)) = self.0.os.get().map(|os| os.waker.wake())
        {
            log::error!("cannot wake the event loop: {error}");
        }
    }

    pub(crate) fn is_woken(&self) -> bool {
        self.0.state.load(Ordering::Acquire) == WOKEN
    }

    /// Forgets earlier wake-ups. The loop calls this before it looks for work, so none is missed.
    pub(crate) fn rearm(&self) {
        self.0.state.swap(AWAKE, Ordering::AcqRel);
    }

    /// Sleeps until a transport is ready, `timeout` passes or someone wakes the loop.
    pub(crate) fn wait(&self, timeout: Duration) -> io::Result<()> {
        let change =
            |from, to| self.0.state.compare_exchange(from, to, Ordering::AcqRel, Ordering::Acquire).is_ok();
        let (poll, events) = &mut *self.os()?.poll.lock();
        if !change(AWAKE, ASLEEP) {
            return Ok(());
        }
        let result = poll.poll(events, Some(timeout));
        change(ASLEEP, AWAKE);
        result.or_else(|error| if error.kind() == io::ErrorKind::Interrupted { Ok(()) } else { Err(error) })
    }
}

/// How a transport asks to have the event loop woken.
pub struct Registry(pub(crate) Waker);

impl Registry {
    /// Wakes the loop whenever `source` becomes readable.
    pub fn watch(&self, source: &mut impl mio::event::Source) -> io::Result<()> {
        self.0.os()?.poll.lock().0.registry().register(source, TOKEN, Interest::READABLE)
    }

    /// A waker, for a transport whose frames come from another thread.
    pub fn waker(&self) -> Waker {
        self.0.clone()
    }
}
