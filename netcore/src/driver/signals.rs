//! Ctrl-C and SIGTERM under `run`.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use parking_lot::Mutex;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{SigId, flag, low_level};

/// A handler cannot be taken out again, so one stays, and acts as the default one while nobody listens.
static LISTENING: Mutex<Option<(Arc<AtomicBool>, usize)>> = Mutex::new(None);

/// While one of these lives, the first signal is only noted. A second one ends the process.
pub(crate) struct Signals {
    /// Set by a signal, and while nobody listens.
    fatal: Arc<AtomicBool>,
    /// This listener's own notes of SIGINT and of SIGTERM.
    noted: [Arc<AtomicBool>; 2],
    handlers: Vec<SigId>,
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
        let noted: [Arc<AtomicBool>; 2] = Default::default();
        let handlers =
            vec![flag::register(SIGINT, noted[0].clone())?, flag::register(SIGTERM, noted[1].clone())?];
        noted[0].fetch_or(fatal.load(SeqCst), SeqCst);
        *listeners += 1;
        Ok(Self { fatal: fatal.clone(), noted, handlers })
    }

    pub fn has_arrived(&self) -> bool {
        self.noted.iter().any(|noted| noted.load(SeqCst))
    }

    /// If a SIGTERM has come, forgets it, so that the next signal counts as the first.
    #[cfg_attr(not(feature = "agones"), allow(dead_code))]
    pub fn excuse_termination(&self) -> bool {
        let excused = self.noted[1].swap(false, SeqCst);
        self.fatal.fetch_and(!excused, SeqCst);
        excused
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        self.handlers.iter().for_each(|&handler| _ = low_level::unregister(handler));
        if let Some((fatal, listeners)) = &mut *LISTENING.lock() {
            *listeners -= 1;
            fatal.fetch_or(*listeners == 0, SeqCst);
        }
    }
}
