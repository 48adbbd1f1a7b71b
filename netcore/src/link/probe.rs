//! A round trip that leaves nothing at the server: a hello, whose cookie is never sent back.

use super::handshake::Initiator;
use crate::base::entropy::Entropy;

pub(crate) struct Probe(Initiator);

impl Probe {
    pub fn new(entropy: &mut Entropy) -> Self {
        Self(Initiator::new(entropy))
    }

    pub fn packet(&self) -> Vec<u8> {
        self.0.hello.packet()
    }

    /// A refusal counts too, as from a server of another wire version.
    pub fn is_answered_by(&mut self, packet: &[u8]) -> bool {
        self.0.read(packet).is_ok()
    }
}
