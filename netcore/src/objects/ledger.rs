use crate::base::error::Limit;
use crate::{Error, Limits, Result};

/// What an object is counted as, beyond its fields.
const BOOKKEEPING: usize = 160;

/// Keeps one side's objects within the limits.
pub(super) struct Ledger {
    used: usize,
    all: usize,
    each: Limit,
    /// A state that this side sends must also fit a message.
    message: Limit,
    pub max_depth: usize,
}

impl Ledger {
    pub fn new(limits: &Limits, is_server: bool) -> Self {
        let each = Limit { bytes: limits.object_state, setting: "object_state" };
        let message = limits.reliable_message(is_server);
        // A client may still have a large state that the server has replaced, and has used the room of.
        let all = limits.all_objects.saturating_mul(if is_server { 1 } else { 2 });
        Self { used: 0, all, each, message, max_depth: limits.decode_depth }
    }

    pub fn most_objects(&self) -> usize {
        (self.all / BOOKKEEPING).min(u32::MAX as usize)
    }

    #[inline]
    pub fn check_sendable(&self, name: &'static str, size: usize) -> Result<()> {
        Error::check_size(name, size, self.each)?;
        Error::check_size(name, size, self.message)
    }

    /// Counts a state of `size` bytes in place of one of `old`, or with `None` as a new object.
    #[inline]
    pub fn enter(&mut self, old: Option<usize>, size: usize) -> Result<()> {
        Error::check_size("a state", size, self.each)?;
        let used = old.map_or(self.used + BOOKKEEPING, |old| self.used - old) + size;
        if used > self.all {
            let what = "bytes of objects: destroy some, or raise Limits::all_objects";
            return Err(Error::TooMany { what, limit: self.all });
        }
        self.used = used;
        Ok(())
    }

    pub fn remove(&mut self, size: usize) {
        self.used -= size + BOOKKEEPING;
    }
}
