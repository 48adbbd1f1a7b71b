//! What a system that replicates objects offers the `sync` workload.

#[cfg(any(feature = "naia", feature = "replicon"))]
mod interest;
#[cfg(feature = "naia")]
pub mod naia;
pub mod netcore;
#[cfg(feature = "replicon")]
pub mod replicon;

use anyhow::Result;

use super::api::Invitation;
use crate::workloads::sync::scene::{Scene, Unit};

pub trait Authority: Sized {
    /// Listens on a free loopback port, with an object for each of the scene's units.
    fn listen(scene: &Scene) -> Result<(Self, Invitation)>;

    /// Reads what has arrived. Each client that joins is given the next seat and its view.
    fn receive(&mut self, scene: &Scene);

    /// Takes over the states of the units that move, and changes who sees them.
    fn apply_moves(&mut self, scene: &Scene);

    fn send(&mut self);
}

pub trait Replica: Sized {
    /// Starts to join from a socket of its own. Turns complete the handshake.
    fn connect(invitation: &Invitation) -> Result<Self>;

    fn is_connected(&self) -> bool;

    /// Applies what has arrived, and answers.
    fn turn(&mut self);

    /// How often an object that it already held has changed.
    fn updates(&self) -> usize;

    /// All that it holds, in any order.
    fn units(&mut self) -> Vec<Unit>;
}
