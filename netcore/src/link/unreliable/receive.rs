use std::collections::VecDeque;

use super::{BLOCK_COST, MAX_WAITING};
use crate::base::prefetch;
use crate::base::wire::{Malformed, Parsed};
use crate::link::frame::Fragment;
use crate::link::message::{Cursor, Message};
use crate::link::stream::{Assembly, append};

/// Messages being put together at once; a further one replaces the oldest.
const MAX_PARTIAL: usize = 8;
const MAX_PIECES: usize = 64;

/// The messages of one frame.
struct Block {
    /// The packet in which they began.
    sequence: u64,
    len: usize,
}

struct Partial {
    first_packet: u64,
    total: u64,
    assembly: Assembly,
}

#[derive(Default)]
pub(in crate::link) struct UnreliableInbox {
    blocks: VecDeque<Block>,
    bytes: Vec<u8>,
    /// Where the first block starts in `bytes`, and the place within that block.
    start: usize,
    cursor: Cursor,
    partial: Vec<Partial>,
    /// The buffer of the last message that was put together, for the next.
    spare: Vec<u8>,
}

impl UnreliableInbox {
    /// Returns how many older frames had to make room.
    #[inline]
    pub fn push(&mut self, sequence: u64, messages: &[u8]) -> u64 {
        let mut dropped = 0;
        while self.bytes.len() - self.start + self.blocks.len() * BLOCK_COST > MAX_WAITING {
            self.pop_block();
            dropped += 1;
        }
        if self.start >= self.bytes.len() - self.start {
            self.bytes.drain(..std::mem::take(&mut self.start));
        }
        append(&mut self.bytes, messages);
        self.blocks.push_back(Block { sequence, len: messages.len() });
        dropped
    }

    /// As [`Self::push`], for a fragment in packet `number`.
    pub fn push_fragment(&mut self, number: u64, fragment: &Fragment<'_>, max_len: usize) -> Parsed<u64> {
        let first_packet = number.checked_sub(fragment.back).ok_or(Malformed)?;
        let index =
            self.partial.iter().position(|partial| partial.first_packet == first_packet).unwrap_or_else(
                || {
                    if self.partial.len() == MAX_PARTIAL {
                        self.partial.remove(0);
                    }
                    self.partial.push(Partial {
                        first_packet,
                        total: fragment.total,
                        assembly: Assembly::in_buffer(std::mem::take(&mut self.spare)),
                    });
                    self.partial.len() - 1
                },
            );
        let partial = &mut self.partial[index];
        if partial.total > max_len as u64 || fragment.offset + fragment.data.len() as u64 > partial.total {
            return Err(Malformed);
        }
        partial.assembly.insert(fragment.offset, fragment.data, MAX_PIECES);
        if partial.assembly.end < partial.total {
            return Ok(0);
        }
        let whole = self.partial.remove(index).assembly.bytes;
        let dropped = self.push(first_packet, &whole);
        self.spare = whole;
        Ok(dropped)
    }

    /// Offers the next message to `take`, and moves on if that returns something.
    #[inline]
    pub fn read<T>(
        &mut self,
        max_len: usize,
        take: impl FnOnce(Message<'_>) -> Option<T>,
    ) -> Parsed<Option<T>> {
        while let Some(block) = self.blocks.front() {
            let messages = &self.bytes[self.start..][..block.len];
            match self.cursor.locate(messages, max_len)? {
                Some(range) => {
                    let bytes = messages.get(range.clone()).ok_or(Malformed)?;
                    let message = Message::new(bytes, self.cursor.mark, block.sequence);
                    return Ok(take(message).inspect(|_| self.cursor.at = range.end));
                }
                None if self.cursor.at < block.len => return Err(Malformed),
                None => self.pop_block(),
            }
        }
        Ok(None)
    }

    #[inline]
    fn pop_block(&mut self) {
        self.start += self.blocks.pop_front().map_or(0, |block| block.len);
        self.cursor = Cursor::default();
    }

    #[inline]
    pub fn prefetch(&self) {
        prefetch::ends(&self.blocks);
        prefetch::line(self.bytes.as_ptr());
    }

    pub fn memory(&self) -> usize {
        let partial: usize = self.partial.iter().map(|partial| partial.assembly.memory()).sum();
        partial + self.bytes.capacity() + self.blocks.capacity() * size_of::<Block>()
    }

    pub fn shrink(&mut self) {
        if self.blocks.is_empty() {
            *self = Self { partial: std::mem::take(&mut self.partial), ..Self::default() };
        }
    }
}
