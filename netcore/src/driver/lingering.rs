//! Endpoints that the game has dropped, which keep their ports until their goodbyes have arrived.
//!
//! The list is global because ports are: a server that restarts must not be refused by its old self.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::wires::Wires;
use super::{Endpoint, Machine};

static LINGERING: Mutex<Vec<Weak<dyn HoldsPorts>>> = Mutex::new(Vec::new());

trait HoldsPorts: Send + Sync {
    fn give_up(&self, port: u16);
}

impl<M: Machine> HoldsPorts for Endpoint<M> {
    fn give_up(&self, port: u16) {
        let wires = &mut self.state.lock().wires;
        if wires.has_port(port) {
            *wires = Wires::new();
        }
    }
}

pub(super) fn add<M: Machine>(endpoint: &Arc<Endpoint<M>>) {
    let mut lingering = LINGERING.lock();
    lingering.retain(|other| other.strong_count() > 0);
    lingering.push(Arc::<Endpoint<M>>::downgrade(endpoint));
}

/// Cuts short the goodbyes that are being said from `port`.
pub(super) fn reclaim(port: u16) {
    LINGERING.lock().iter().filter_map(Weak::upgrade).for_each(|endpoint| endpoint.give_up(port));
}
