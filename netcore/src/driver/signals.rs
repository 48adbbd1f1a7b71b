//! Ctrl-C and SIGTERM under `run`.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use parking_lot::Mutex;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

/// A handler cannot be taken out again, so one stays, and acts as the default one while nobody listens.
static LISTENING: Mutex<Option<(Arc<AtomicBool>, usize)>> = Mutex::new(None);

/// While one of these lives, the first signal is only noted. A second one ends the process.
pub(crate) struct Signals {
    /// Set by a signal, and while nobody listens.
    fatal: Arc<AtomicBool>,
}

impl Signals {
    pub fn listen() -> io::Result<Self> {
        let mut listening = LISTENING.lock();
        let (fatal, listeners) = match &mut *listening {
            Some(installed) => installed,
            none => {
                let fatal = Arc::new(AtomicBool::new(true));
                for signal in [SIGINT, SIGTERM] {
                    flag::register_conditional_default(signal, fatal.clone())?;
                    flag::register(signal, fatal.clone())?;
                }
                none.insert((fatal, 0))
            }
        };
        if *listeners == 0 {
            fatal.store(false, SeqCst);
        }
        *listeners += 1;
        Ok(Self { fatal: fatal.clone() })
    }

    pub fn has_arrived(&self) -> bool {
        self.fatal.load(SeqCst)
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        if let Some((fatal, listeners)) = &mut *LISTENING.lock() {
            *listeners -= 1;
            fatal.fetch_or(*listeners == 0, SeqCst);
        }
    }
}
