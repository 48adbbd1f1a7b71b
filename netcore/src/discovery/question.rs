use super::MAX_DATAGRAM;
use crate::base::wire::{Malformed, Parsed, Reader};

const MAGIC: [u8; 8] = *b"netcore?";

/// Asks the servers that use one beacon port for their beacons, at once.
pub(crate) struct Question {
    pub beacon_port: u16,
    /// The answer repeats it, which gives the ping.
    pub token: u64,
}

impl Question {
    /// It must be padded to the size of the largest answer, so that a forged source gains nothing.
    pub fn read(datagram: &[u8]) -> Parsed<Self> {
        let mut reader = Reader(datagram);
        if datagram.len() < MAX_DATAGRAM || reader.array()? != MAGIC {
            return Err(Malformed);
        }
        Ok(Self { beacon_port: reader.u16()?, token: reader.u64()? })
    }

    pub fn datagram(&self) -> Vec<u8> {
        let mut datagram = [&MAGIC[..], &self.beacon_port.to_le_bytes(), &self.token.to_le_bytes()].concat();
        datagram.resize(MAX_DATAGRAM, 0);
        datagram
    }
}
