//! All that a connection has received and the game has not read yet.

use super::frame::Stream;
use super::message::Message;
use super::stream::ReceiveStream;
use super::unreliable::UnreliableInbox;
use super::{Lane, Settings, next_lane};
use crate::base::prefetch;
use crate::base::wire::Parsed;

/// The control lane carries little after the login.
const CONTROL_WINDOW: u64 = 64 << 10;
/// The most that one credit frame takes.
const CREDIT_ROOM: usize = 10;

pub(super) struct Inbound {
    /// Only the lanes that have been used.
    streams: Vec<ReceiveStream>,
    unreliable: UnreliableInbox,
    /// The lanes on which a message may be waiting.
    readable: u32,
    last_read: Lane,
}

impl Inbound {
    pub fn new() -> Self {
        Self {
            streams: Vec::new(),
            unreliable: UnreliableInbox::default(),
            readable: 0,
            last_read: Lane::CONTROL,
        }
    }

    /// Returns `false` if the frame would leave too many gaps.
    #[inline]
    pub fn insert(&mut self, frame: &Stream<'_>, settings: &Settings) -> Parsed<bool> {
        let lane = frame.lane;
        let index = self.streams.iter().position(|stream| stream.lane == lane).unwrap_or_else(|| {
            self.streams.reserve_exact(1);
            self.streams.push(match lane {
                Lane::CONTROL => ReceiveStream::new(lane, settings.max_control, CONTROL_WINDOW),
                _ => ReceiveStream::new(lane, settings.max_reliable, settings.window),
            });
            self.streams.len() - 1
        });
        self.readable |= lane.bit();
        self.streams[index].insert(frame)
    }

    #[inline]
    pub fn unreliable(&mut self) -> &mut UnreliableInbox {
        self.readable |= Lane::UNRELIABLE.bit();
        &mut self.unreliable
    }

    #[inline]
    pub fn readable(&self) -> u32 {
        self.readable
    }

    /// Makes lanes whose next message was left unread worth trying again.
    pub fn recheck(&mut self) {
        self.readable |= self.streams.iter().fold(0, |lanes, stream| lanes | stream.lane.bit());
    }

    /// Offers messages of `lanes` to `take` until it returns something: the control lane's first,
    /// then the others' in turn. A message that it refuses stays, and its lane rests.
    #[inline]
    pub fn read<T>(
        &mut self,
        lanes: u32,
        settings: &Settings,
        mut take: impl FnMut(Lane, Message<'_>) -> Option<T>,
    ) -> Parsed<Option<T>> {
        while let Some(next) = next_lane(self.readable & lanes, self.last_read) {
            let lane = if self.readable & lanes & Lane::CONTROL.bit() != 0 { Lane::CONTROL } else { next };
            let take = |message: Message<'_>| take(lane, message);
            let taken = match self.streams.iter_mut().find(|stream| stream.lane == lane) {
                Some(stream) => stream.read(take)?,
                None => self.unreliable.read(settings.max_unreliable, take)?,
            };
            if taken.is_some() {
                self.last_read = lane;
                return Ok(taken);
            }
            self.readable &= !lane.bit();
        }
        Ok(None)
    }

    /// The bytes of all reliable lanes that have arrived without a gap.
    pub fn total(&self) -> u64 {
        self.streams.iter().map(ReceiveStream::received).sum()
    }

    pub fn consumed(&self, lane: Lane) -> u64 {
        self.streams.iter().find(|stream| stream.lane == lane).map_or(0, ReceiveStream::consumed)
    }

    #[inline]
    pub fn credit_due(&self) -> bool {
        self.streams.iter().any(|stream| stream.credit_due)
    }

    pub fn repeat_credit(&mut self) {
        self.streams.iter_mut().for_each(|stream| stream.credit_due = true);
    }

    /// Returns whether it wrote any.
    #[inline]
    pub fn write_credit(&mut self, out: &mut Vec<u8>, limit: usize) -> bool {
        let before = out.len();
        for stream in self.streams.iter_mut().filter(|stream| stream.credit_due) {
            if out.len() + CREDIT_ROOM <= limit {
                stream.write_credit(out);
            }
        }
        out.len() > before
    }

    #[inline]
    pub fn prefetch(&self) {
        prefetch::all(&self.streams[..]);
        self.unreliable.prefetch();
    }

    pub fn memory(&self) -> usize {
        self.streams.iter().map(ReceiveStream::memory).sum::<usize>() + self.unreliable.memory()
    }

    pub fn shrink(&mut self) {
        self.streams.iter_mut().for_each(ReceiveStream::shrink);
        self.unreliable.shrink();
    }
}
