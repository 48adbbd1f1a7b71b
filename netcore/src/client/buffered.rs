use std::fmt;

use super::dispatch::route;
use super::{ClientCallbacks, ClientNet};
use crate::driver::Complaints;
use crate::rpc::{Decode, Letter, Standing};
use crate::{ObjectId, PlayerId, Rpc, Time};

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

    /// The object that it is on.
    pub fn object(&self) -> Option<ObjectId> {
        self.0.object.map(|object| object.id)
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

    /// Runs its handler now or, if it is on an object that has yet to appear, right after that has.
    pub fn run(self, game: &mut (impl ClientCallbacks + ?Sized), net: &ClientNet) {
        let mut letter = self.0;
        let now = net.0.change_quickly(|sessions, _| {
            sessions.replicas.iter().for_each(|replicas| replicas.resolve(&mut letter));
            match letter.object {
                Some(object) if object.standing == Standing::Absent => {
                    sessions.current.run_after_objects(letter)
                }
                _ => Some(letter),
            }
        });
        if let Some(letter) = now {
            route(game, net, &letter, 0, &mut Complaints::default());
        }
    }
}

impl fmt::Debug for BufferedRpc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BufferedRpc")
            .field("name", &self.name())
            .field("sender", &self.sender())
            .field("object", &self.object())
            .finish_non_exhaustive()
    }
}
