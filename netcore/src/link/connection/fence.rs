use super::Connection;
use crate::base::wire::{Parsed, Reader, put_varint};
use crate::link::{Lane, frame};

/// How long the reliable lanes beside the default one were at some moment. A message on the default
/// lane that carries one can wait for everything that was sent before it.
#[derive(Clone, Default)]
pub(crate) struct Fence(Vec<(Lane, u64)>);

impl Fence {
    pub fn write(&self, out: &mut Vec<u8>) {
        out.push(self.0.len() as u8);
        for &(lane, length) in &self.0 {
            out.push(lane.0);
            put_varint(out, length);
        }
    }

    pub fn read(reader: &mut Reader<'_>) -> Parsed<Self> {
        let lanes = (0..reader.bounded(Lane::COUNT)?)
            .map(|_| Ok((frame::reliable_lane(reader.u8()?)?, reader.varint()?)));
        lanes.collect::<Parsed<_>>().map(Self)
    }
}

impl Connection {
    /// A fence behind all that has been queued.
    pub fn fence(&self) -> Fence {
        Fence(
            self.outbound
                .totals()
                .filter(|(lane, _)| ![Lane::CONTROL, Lane::DEFAULT].contains(lane))
                .collect(),
        )
    }

    /// Whether all that the peer sent before `fence` has been read.
    pub fn has_reached(&self, fence: &Fence) -> bool {
        fence.0.iter().all(|&(lane, length)| self.inbound.consumed(lane) >= length)
    }
}
