use std::collections::BTreeMap;

/// What a piece takes beyond its bytes.
const PIECE_COST: usize = 64;

/// Grows by a quarter where a `Vec` would double, as a peer decides how large these buffers get.
#[inline]
pub(in crate::link) fn append(buffer: &mut Vec<u8>, data: &[u8]) {
    if buffer.capacity() - buffer.len() < data.len() {
        buffer.reserve_exact(data.len().max(buffer.len() / 4));
    }
    buffer.extend_from_slice(data);
}

/// Puts bytes that arrive in any order back in order. It stores only what has really arrived.
#[derive(Default)]
pub(in crate::link) struct Assembly {
    /// The bytes in order, which end at offset `end`. The owner removes what it has read.
    pub bytes: Vec<u8>,
    pub end: u64,
    /// Pieces beyond a gap, by offset. They never overlap.
    ahead: BTreeMap<u64, Vec<u8>>,
}

impl Assembly {
    pub fn in_buffer(mut bytes: Vec<u8>) -> Self {
        bytes.clear();
        Self { bytes, ..Self::default() }
    }

    /// Returns `false`, with perhaps a part stored, if that would take more than `max_pieces`.
    #[inline]
    pub fn insert(&mut self, offset: u64, data: &[u8], max_pieces: usize) -> bool {
        if offset == self.end && self.ahead.is_empty() {
            append(&mut self.bytes, data);
            self.end += data.len() as u64;
            return true;
        }
        self.insert_among_pieces(offset, data, max_pieces)
    }

    fn insert_among_pieces(&mut self, start: u64, data: &[u8], max_pieces: usize) -> bool {
        let (mut offset, end) = (start, start + data.len() as u64);
        while offset < end {
            let before = self.piece_before(offset).map(|(at, piece)| (at, at + piece.len() as u64));
            let held_until = before.map_or(self.end, |(_, until)| until);
            if held_until > offset {
                offset = held_until;
                continue;
            }
            let gap_end = self.ahead.range(offset..end).next().map_or(end, |(&at, _)| at);
            let new = &data[(offset - start) as usize..(gap_end - start) as usize];
            match before {
                None if offset == self.end => self.append_and_join(new),
                Some((at, until)) if until == offset => append(self.ahead.entry(at).or_default(), new),
                _ if self.ahead.len() >= max_pieces => return false,
                _ => drop(self.ahead.insert(offset, new.to_vec())),
            }
            offset = gap_end;
        }
        true
    }

    fn append_and_join(&mut self, data: &[u8]) {
        append(&mut self.bytes, data);
        self.end += data.len() as u64;
        while let Some(piece) = self.ahead.first_entry().filter(|piece| *piece.key() == self.end) {
            self.end += piece.get().len() as u64;
            append(&mut self.bytes, &piece.remove());
        }
    }

    pub fn memory(&self) -> usize {
        self.bytes.capacity() + self.ahead.values().map(|piece| piece.capacity() + PIECE_COST).sum::<usize>()
    }

    /// The last piece beyond a gap that starts at or before `offset`.
    pub fn piece_before(&self, offset: u64) -> Option<(u64, &[u8])> {
        self.ahead.range(..=offset).next_back().map(|(&at, piece)| (at, piece.as_slice()))
    }
}
