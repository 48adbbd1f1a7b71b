//! Bytes that many connections send without each keeping a copy.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Smaller payloads are cheaper to copy than to share.
const WORTH_SHARING: usize = 512;
const POOL_CHUNKS: usize = 32;
const MAX_POOLED_BYTES: usize = 128 << 10;

/// Whole messages to queue.
#[derive(Clone, Copy)]
pub(crate) enum Payload<'a> {
    Copied(&'a [u8]),
    Shared(&'a Chunk),
}

impl<'a> Payload<'a> {
    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        match self {
            Payload::Copied(bytes) => bytes,
            Payload::Shared(chunk) => chunk.bytes(),
        }
    }

    #[inline]
    pub fn len(self) -> usize {
        self.bytes().len()
    }
}

#[derive(Clone)]
pub(crate) struct Chunk(Arc<Metered>);

struct Metered {
    bytes: Vec<u8>,
    meter: Arc<AtomicUsize>,
}

impl Drop for Metered {
    fn drop(&mut self) {
        self.meter.fetch_sub(self.bytes.capacity(), Relaxed);
    }
}

impl Chunk {
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.0.bytes
    }
}

/// Makes chunks, reuses them, and knows how much memory they all hold.
#[derive(Default)]
pub(crate) struct Chunks {
    pool: VecDeque<Chunk>,
    meter: Arc<AtomicUsize>,
}

impl Chunks {
    pub fn adopt(&self, bytes: Vec<u8>) -> Chunk {
        self.meter.fetch_add(bytes.capacity(), Relaxed);
        Chunk(Arc::new(Metered { bytes, meter: self.meter.clone() }))
    }

    /// A chunk with `bytes` in it, unless they are better copied.
    pub fn share(&mut self, bytes: &[u8]) -> Option<Chunk> {
        if bytes.len() < WORTH_SHARING {
            return None;
        }
        if bytes.len() > MAX_POOLED_BYTES {
            return Some(self.adopt(bytes.to_vec()));
        }
        let capacity = bytes.len().next_power_of_two();
        let is_free =
            |chunk: &Chunk| Arc::strong_count(&chunk.0) == 1 && chunk.0.bytes.capacity() == capacity;
        let free = self.pool.iter().position(is_free).and_then(|index| self.pool.remove(index));
        let mut chunk = free.unwrap_or_else(|| self.adopt(Vec::with_capacity(capacity)));
        let buffer = &mut Arc::get_mut(&mut chunk.0).expect("nobody else holds it").bytes;
        buffer.clear();
        buffer.extend_from_slice(bytes);
        if self.pool.len() == POOL_CHUNKS {
            self.pool.pop_front();
        }
        self.pool.push_back(chunk.clone());
        Some(chunk)
    }

    pub fn memory(&self) -> usize {
        self.meter.load(Relaxed)
    }
}
