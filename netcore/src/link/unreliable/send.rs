use std::collections::VecDeque;

use super::{BLOCK_COST, MAX_WAITING};
use crate::Time;
use crate::base::prefetch;
use crate::base::wire::put_varint;
use crate::link::chunk::{Chunk, Payload};
use crate::link::frame;
use crate::link::message::{Mark, first_size};

/// How long a message waits for a congested link before it is stale, in microseconds.
const LIFETIME: u64 = 250_000;
/// The most that a frame's header and time mark take.
const FRAME_ROOM: usize = 12;
/// The most that every packet may spend on its header, its tag and a clock frame. A message that
/// does not fit beside them is split, or it would wait for a packet that never comes.
const PACKET_ROOM: usize = 13 + 16 + 9;
/// A fragment is not worth starting in less room than this.
const MIN_FRAGMENT: usize = 64;

/// Messages that were queued in the same millisecond.
struct Block {
    mark: Mark,
    /// The bytes still to send: the last so many of `shared`, or else the next so many copied.
    left: usize,
    shared: Option<Chunk>,
}

/// A message that is going out in fragments, with its time mark.
struct Splitting {
    bytes: Vec<u8>,
    offset: usize,
    first_packet: u64,
}

#[derive(Default)]
pub(in crate::link) struct UnreliableQueue {
    blocks: VecDeque<Block>,
    copied: Vec<u8>,
    copied_read: usize,
    waiting: usize,
    splitting: Option<Box<Splitting>>,
}

impl UnreliableQueue {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty() && !self.is_splitting()
    }

    #[inline]
    fn is_splitting(&self) -> bool {
        self.splitting.as_ref().is_some_and(|message| message.offset < message.bytes.len())
    }

    /// The bytes that are queued.
    #[inline]
    pub fn waiting(&self) -> usize {
        self.waiting
    }

    pub fn memory(&self) -> usize {
        self.copied.len()
    }

    /// Returns how many older messages had to make room.
    #[inline]
    pub fn push(&mut self, mark: Mark, payload: Payload<'_>) -> u64 {
        let (left, mut dropped) = (payload.len(), 0);
        while !self.blocks.is_empty() && self.waiting + self.blocks.len() * BLOCK_COST + left > MAX_WAITING {
            dropped += self.drop_oldest();
        }
        self.waiting += left;
        match (payload, self.blocks.back_mut()) {
            (Payload::Shared(chunk), _) => {
                self.blocks.push_back(Block { mark, left, shared: Some(chunk.clone()) })
            }
            (Payload::Copied(bytes), last) => {
                self.copied.extend_from_slice(bytes);
                match last.filter(|last| last.shared.is_none() && last.mark == mark) {
                    Some(last) => last.left += left,
                    None => self.blocks.push_back(Block { mark, left, shared: None }),
                }
            }
        }
        dropped
    }

    /// Drops what has gone stale, and returns how many messages that was.
    pub fn expire(&mut self, now: Time) -> u64 {
        let mut dropped = 0;
        while self.blocks.front().is_some_and(|block| now.micros_since(block.mark.time()) > LIFETIME) {
            dropped += self.drop_oldest();
        }
        dropped
    }

    fn drop_oldest(&mut self) -> u64 {
        self.consume(self.front().map_or(0, |(_, messages)| first_size(messages)));
        1
    }

    #[inline]
    fn front(&self) -> Option<(Mark, &[u8])> {
        let block = self.blocks.front()?;
        let messages = match &block.shared {
            Some(chunk) => &chunk.bytes()[chunk.bytes().len() - block.left..],
            None => &self.copied[self.copied_read..][..block.left],
        };
        Some((block.mark, messages))
    }

    #[inline]
    fn consume(&mut self, len: usize) {
        let Some(block) = self.blocks.front_mut() else { return };
        block.left -= len;
        self.waiting -= len;
        if block.shared.is_none() {
            self.copied_read += len;
            if self.copied_read >= (self.copied.len() - self.copied_read) * 4 {
                self.copied.drain(..std::mem::take(&mut self.copied_read));
            }
        }
        if block.left == 0 {
            self.blocks.pop_front();
        }
    }

    /// Fills packet `number` of a transport whose frames hold `max_frame`, up to `limit` in `out`.
    #[inline]
    pub fn write_frames(&mut self, out: &mut Vec<u8>, limit: usize, max_frame: usize, number: u64) {
        loop {
            let room = limit.saturating_sub(out.len() + FRAME_ROOM);
            if self.is_splitting() {
                if room < MIN_FRAGMENT {
                    return;
                }
                self.write_fragment(out, limit, number);
                continue;
            }
            let Some((mark, messages)) = self.front() else { return };
            let len = whole_messages(messages, room);
            if len > 0 {
                out.extend_from_slice(&[frame::MESSAGES, 0, 0]);
                let start = out.len();
                mark.put(out);
                out.extend_from_slice(&messages[..len]);
                let frame_len = (out.len() - start) as u16;
                out[start - 2..start].copy_from_slice(&frame_len.to_le_bytes());
                self.consume(len);
            } else if room >= MIN_FRAGMENT && first_size(messages) + FRAME_ROOM + PACKET_ROOM > max_frame {
                self.start_splitting(number);
            } else {
                return;
            }
        }
    }

    fn start_splitting(&mut self, first_packet: u64) {
        let mut splitting = self
            .splitting
            .take()
            .unwrap_or_else(|| Box::new(Splitting { bytes: Vec::new(), offset: 0, first_packet }));
        let Some((mark, messages)) = self.front() else { return };
        let size = first_size(messages);
        splitting.bytes.clear();
        mark.put(&mut splitting.bytes);
        splitting.bytes.extend_from_slice(&messages[..size]);
        (splitting.offset, splitting.first_packet) = (0, first_packet);
        self.splitting = Some(splitting);
        self.consume(size);
    }

    fn write_fragment(&mut self, out: &mut Vec<u8>, limit: usize, number: u64) {
        let Some(message) = &mut self.splitting else { return };
        out.push(frame::FRAGMENT);
        for field in [number - message.first_packet, message.bytes.len() as u64, message.offset as u64] {
            put_varint(out, field);
        }
        let len = (limit - out.len() - 2).min(message.bytes.len() - message.offset);
        frame::put_u16(out, len);
        out.extend_from_slice(&message.bytes[message.offset..][..len]);
        message.offset += len;
    }

    #[inline]
    pub fn prefetch(&self) {
        prefetch::ends(&self.blocks);
    }

    pub fn shrink(&mut self) {
        if self.is_empty() {
            *self = Self::default();
        }
    }
}

/// How many bytes of whole messages fit in `room`.
#[inline]
fn whole_messages(messages: &[u8], room: usize) -> usize {
    if messages.len() <= room {
        return messages.len();
    }
    let (mut len, mut size, mut length_byte) = (0, 0, None);
    loop {
        // Guessing that a small message is as long as the last keeps each step from waiting for a load.
        if length_byte != Some(messages[len]) {
            (size, length_byte) =
                (first_size(&messages[len..]), Some(messages[len]).filter(|&byte| byte < 0x80));
        }
        if len + size > room {
            return len;
        }
        len += size;
    }
}
