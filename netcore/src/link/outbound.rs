//! All that a connection has to send, and the order in which it gets into packets.

use super::chunk::Payload;
use super::message::Mark;
use super::packets::manifest::{Cargo, Fate, Manifest, Span};
use super::stream::SendStream;
use super::unreliable::UnreliableQueue;
use super::{Lane, next_lane};
use crate::base::prefetch;

/// A lane with more than this to send is bulk, and yields to play.
const BULK: u64 = 4096;
/// Bulk goes first in one packet of this many, so that play cannot starve it.
const BULK_TURN: u64 = 4;

/// The packet being filled.
pub(super) struct Space {
    /// Where its frames must end.
    pub limit: usize,
    pub max_frame: usize,
    pub number: u64,
    /// Whether small reliable messages should ride again before any loss of theirs is known.
    pub lossy: bool,
}

pub(super) struct Outbound {
    /// Only the lanes that have been used.
    streams: Vec<SendStream>,
    pub unreliable: UnreliableQueue,
    last_bulk: Lane,
    backlog: usize,
}

impl Outbound {
    pub fn new() -> Self {
        Self {
            streams: Vec::new(),
            unreliable: UnreliableQueue::default(),
            last_bulk: Lane::CONTROL,
            backlog: 0,
        }
    }

    #[inline]
    fn stream(&mut self, lane: Lane) -> Option<&mut SendStream> {
        self.streams.iter_mut().find(|stream| stream.lane == lane)
    }

    #[inline]
    pub fn push_reliable(&mut self, lane: Lane, mark: Option<Mark>, payload: Payload<'_>) {
        let index = self.streams.iter().position(|stream| stream.lane == lane).unwrap_or_else(|| {
            let index = self.streams.partition_point(|stream| stream.lane.0 < lane.0);
            self.streams.reserve_exact(1);
            self.streams.insert(index, SendStream::new(lane));
            index
        });
        let stream = &mut self.streams[index];
        let before = stream.backlog();
        stream.push(mark, payload);
        self.backlog += stream.backlog() - before;
    }

    pub fn allow(&mut self, lane: Lane, credit: u64) {
        if let Some(stream) = self.stream(lane) {
            stream.allow(credit);
        }
    }

    #[inline]
    pub fn settle(&mut self, span: Span, fate: Fate) {
        let Some(stream) = self.stream(span.lane) else { return };
        let before = stream.backlog();
        stream.settle(span.range(), fate);
        self.backlog -= before - stream.backlog();
    }

    /// Has the start of what each lane has unacknowledged sent again.
    pub fn repeat_oldest(&mut self) {
        self.streams.iter_mut().for_each(SendStream::repeat_oldest);
    }

    /// Whether the control lane waits for an acknowledgement.
    #[inline]
    pub fn has_control_backlog(&self) -> bool {
        self.streams.first().is_some_and(|stream| stream.lane == Lane::CONTROL && stream.backlog() > 0)
    }

    /// Reliable bytes that are not acknowledged yet.
    #[inline]
    pub fn backlog(&self) -> usize {
        self.backlog
    }

    #[inline]
    pub fn unsent(&self, lane: Lane) -> usize {
        self.streams.iter().find(|stream| stream.lane == lane).map_or(0, |stream| stream.unsent() as usize)
    }

    pub fn memory(&self) -> usize {
        self.streams.iter().map(SendStream::memory).sum::<usize>() + self.unreliable.memory()
    }

    /// Each reliable lane that has been used, and its length.
    pub fn totals(&self) -> impl Iterator<Item = (Lane, u64)> {
        self.streams.iter().map(|stream| (stream.lane, stream.total()))
    }

    /// The length of all reliable lanes together, once every byte has been sent at least once.
    pub fn total_if_sent(&self) -> Option<u64> {
        self.streams.iter().map(|stream| (stream.unsent() == 0).then(|| stream.total())).sum()
    }

    #[inline]
    pub fn can_send(&self) -> bool {
        !self.unreliable.is_empty() || (self.backlog > 0 && self.streams.iter().any(SendStream::can_send))
    }

    #[inline]
    pub fn fill(&mut self, out: &mut Vec<u8>, space: &Space, manifest: &mut Manifest) {
        let (mut sent_before, mut bulk) = ([0; Lane::COUNT], 0);
        for (stream, sent) in self.streams.iter_mut().zip(&mut sent_before) {
            *sent = stream.sent();
            if stream.unsent() > BULK && stream.lane != Lane::CONTROL {
                bulk |= stream.lane.bit();
            } else if stream.backlog() > 0 {
                Self::fill_from(stream, out, space, space.lossy, manifest);
            }
        }
        if space.number.is_multiple_of(BULK_TURN) {
            self.fill_bulk(bulk, out, space, manifest);
        }
        self.unreliable.write_frames(out, space.limit, space.max_frame, space.number);
        self.fill_bulk(bulk, out, space, manifest);
        self.streams.iter_mut().zip(sent_before).for_each(|(stream, sent)| stream.end_packet(sent));
    }

    #[inline]
    fn fill_bulk(&mut self, mut lanes: u32, out: &mut Vec<u8>, space: &Space, manifest: &mut Manifest) {
        while let Some(lane) = next_lane(lanes, self.last_bulk) {
            lanes &= !lane.bit();
            let before = out.len();
            if let Some(stream) = self.stream(lane) {
                Self::fill_from(stream, out, space, false, manifest);
            }
            if out.len() > before {
                self.last_bulk = lane;
            }
        }
    }

    #[inline]
    fn fill_from(
        stream: &mut SendStream,
        out: &mut Vec<u8>,
        space: &Space,
        ride: bool,
        manifest: &mut Manifest,
    ) {
        while let Some(span) = stream.write_frame(out, space.limit, ride) {
            manifest.add(Cargo::Stream(span));
            if !stream.can_send() {
                break;
            }
        }
    }

    #[inline]
    pub fn prefetch(&self) {
        prefetch::all(&self.streams[..]);
        self.unreliable.prefetch();
    }

    pub fn shrink(&mut self) {
        self.streams.iter_mut().for_each(SendStream::shrink);
        self.unreliable.shrink();
    }
}
