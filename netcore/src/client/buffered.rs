use std::fmt;

use super::dispatch::route;
use super::{ClientCallbacks, ClientNet};
use crate::driver::Complaints;
use crate::rpc::{Decode, Letter};
use crate::{PlayerId, Rpc, Time};

/// One call of a buffer that is being replayed.
pub struct BufferedRpc(pub(super) Letter);

impl BufferedRpc {
    /// The name of its type, even if this build does not have that type.
    pub fn name(&self) -> &str {
        self.0.name()
    }

    /// The player that it came from, or `None` for the server.
    pub fn sender(&self) -> Option<PlayerId> {
        self.0.sender()
    }

    /// When it was buffered, on the server's clock.
    pub fn sent_at(&self) -> Time {
        self.0.sent_at
    }

    /// Whether it is an `R`.
    pub fn is<R: Rpc>(&self) -> bool {
        self.0.id() == R::INFO.id
    }

    /// Its arguments, if it is an `R` and they decode.
    pub fn args<'a, R: Decode<'a>>(&'a self) -> Option<R> {
        self.is::<R>().then(|| self.0.decode().ok()).flatten()
    }

    /// Runs its handler now.
    pub fn run(self, game: &mut (impl ClientCallbacks + ?Sized), net: &ClientNet) {
        route(game, net, &self.0, 0, &mut Complaints::default());
    }
}

impl fmt::Debug for BufferedRpc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BufferedRpc")
            .field("name", &self.name())
            .field("sender", &self.sender())
            .finish_non_exhaustive()
    }
}
