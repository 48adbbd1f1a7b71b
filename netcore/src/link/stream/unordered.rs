use std::collections::{BTreeSet, VecDeque};
use std::ops::RangeInclusive;

use super::Assembly;
use crate::base::wire::Parsed;
use crate::link::frame::Stream;
use crate::link::message::{Cursor, Level, Mark};

/// Beyond these, messages simply wait for their turn.
const MAX_MESSAGES: usize = 1024;
const MAX_BYTES: usize = 256 << 10;

/// The messages of an unordered lane that are delivered ahead of a gap in its stream.
#[derive(Default)]
pub(super) struct Overtakers {
    pub ready: VecDeque<(Mark, Vec<u8>)>,
    ready_bytes: usize,
    /// The offsets at which they end, so that the reader skips them when the gap closes.
    ends: BTreeSet<u64>,
    /// The start of a message, up to where the last search ended, and the mark that holds there.
    resume: Option<(RangeInclusive<u64>, Mark)>,
}

impl Overtakers {
    /// Looks for messages that `frame`, just stored beyond a gap, has completed. Only those of
    /// `level` may overtake, as a later level's would block the lane while they wait.
    pub fn search(
        &mut self,
        assembly: &Assembly,
        frame: &Stream<'_>,
        max_len: usize,
        level: Level,
    ) -> Parsed<()> {
        let Some((start, piece)) = assembly.piece_before(frame.offset) else { return Ok(()) };
        // Going on only from where the last search ended, and stopping at the frame's end, keeps the
        // work in proportion to what was received.
        let piece = &piece[..piece.len().min((frame.offset - start) as usize + frame.data.len())];
        let end = start + piece.len() as u64;
        let resumed = self.resume.as_ref().filter(|(unread, _)| unread.contains(&frame.offset));
        let resumed = resumed.map(|(unread, mark)| (*unread.start(), *mark));
        // A frame may span several pieces, and its mark may lie in a later one.
        let mut places = resumed.into_iter().chain(frame.first_mark.map(|at| (at, Mark::default())));
        let Some((from, mark)) = places.find(|(at, _)| (start..end).contains(at)) else { return Ok(()) };
        let mut cursor = Cursor { at: (from - start) as usize, mark };
        while self.ends.len() < MAX_MESSAGES
            && self.ready_bytes < MAX_BYTES
            && let Some(range) = cursor.locate(piece, max_len)?.filter(|range| range.end <= piece.len())
        {
            cursor.at = range.end;
            if cursor.mark.level() == level
                && range.len() <= MAX_BYTES
                && self.ends.insert(start + range.end as u64)
            {
                self.ready_bytes += range.len();
                self.ready.push_back((cursor.mark, piece[range].to_vec()));
            }
        }
        self.resume = Some((start + cursor.at as u64..=end, cursor.mark));
        Ok(())
    }

    pub fn memory(&self) -> usize {
        self.ready_bytes
    }

    pub fn pop_ready(&mut self) {
        self.ready_bytes -= self.ready.pop_front().map_or(0, |(_, bytes)| bytes.len());
    }

    /// Whether the message that ends at `end` has overtaken. Asked once for each, in order.
    pub fn take(&mut self, end: u64) -> bool {
        let mut found = false;
        while self.ends.first().is_some_and(|&first| first <= end) {
            found = self.ends.pop_first() == Some(end);
        }
        found
    }
}
