//! What the floors above do with a peer, whichever protocol it speaks.

use super::{Connection, Conversation, Ending, Lane, Route};
use crate::transport::{Frames, StreamCommand, StreamEvent};
use crate::{Drops, Stats, Time};

// Most links are native, and those are not worth a second wait for memory.
#[allow(clippy::large_enum_variant)]
pub(crate) enum Link {
    Native(Connection),
    Foreign(Box<Conversation>),
}

macro_rules! either {
    ($link:expr, $inner:ident => $action:expr) => {
        match $link {
            Link::Native($inner) => $action,
            Link::Foreign($inner) => $action,
        }
    };
}

impl Link {
    #[inline]
    pub fn native(&self) -> Option<&Connection> {
        if let Self::Native(connection) = self { Some(connection) } else { None }
    }

    #[inline]
    pub fn native_mut(&mut self) -> Option<&mut Connection> {
        if let Self::Native(connection) = self { Some(connection) } else { None }
    }

    #[inline]
    pub fn foreign_mut(&mut self) -> Option<&mut Conversation> {
        if let Self::Foreign(conversation) = self { Some(conversation) } else { None }
    }

    #[inline]
    pub fn route(&self) -> Route {
        either!(self, link => link.route())
    }

    #[inline]
    pub fn ending(&self) -> Option<&Ending> {
        either!(self, link => link.ending())
    }

    /// Whether an interruption has begun or ended that the game has yet to hear of.
    #[inline]
    pub fn has_news(&self) -> bool {
        self.native().is_some_and(Connection::has_news)
    }

    /// That news: `true` for an interruption.
    #[inline]
    pub fn take_news(&mut self) -> Option<bool> {
        self.native_mut()?.take_news()
    }

    /// The lanes on which a message may be waiting.
    #[inline]
    pub fn readable(&self) -> u32 {
        match self {
            Self::Native(connection) => connection.readable(),
            Self::Foreign(conversation) => u32::from(conversation.is_readable()) * Lane::DEFAULT.bit(),
        }
    }

    #[inline]
    pub fn backlog(&self) -> usize {
        either!(self, link => link.backlog())
    }

    pub fn queue_memory(&self) -> usize {
        either!(self, link => link.queue_memory())
    }

    pub fn stats(&self) -> Stats {
        either!(self, link => link.stats())
    }

    pub fn drops(&self) -> &Drops {
        either!(self, link => &link.drops)
    }

    pub fn drops_mut(&mut self) -> &mut Drops {
        either!(self, link => &mut link.drops)
    }

    pub fn close(&mut self, now: Time, reason: &[u8]) {
        either!(self, link => link.close(now, reason))
    }

    #[inline]
    pub fn is_finished(&self) -> bool {
        either!(self, link => link.is_finished())
    }

    pub(super) fn abandon_queue(&mut self) {
        either!(self, link => link.abandon_queue())
    }

    pub(super) fn inbound_memory(&self) -> usize {
        either!(self, link => link.inbound_memory())
    }

    pub(super) fn overflow(&mut self) {
        either!(self, link => link.overflow())
    }

    #[inline]
    pub(super) fn is_at_rest(&self) -> bool {
        either!(self, link => link.is_at_rest())
    }

    #[inline]
    pub(super) fn next_timer(&self) -> Time {
        either!(self, link => link.next_timer())
    }

    #[inline]
    pub(super) fn handle_time(&mut self, now: Time) {
        either!(self, link => link.handle_time(now))
    }

    pub(super) fn handle_stream(&mut self, event: StreamEvent) {
        either!(self, link => link.handle_stream(event))
    }

    #[inline]
    pub(super) fn take_command(&mut self) -> Option<(Route, StreamCommand)> {
        either!(self, link => link.take_command())
    }

    /// Writes what is due, and returns `false` if `out` should be sent before the rest.
    #[inline]
    pub(super) fn transmit(&mut self, now: Time, out: &mut [Frames]) -> bool {
        either!(self, link => link.transmit(now, out))
    }
}
