use std::collections::VecDeque;
use std::ops::Range;

use super::INITIAL_CREDIT;
use crate::base::wire::{put_varint, varint_len};
use crate::link::chunk::{Chunk, Payload};
use crate::link::message::Mark;
use crate::link::packets::manifest::{Fate, Span};
use crate::link::ranges::Ranges;
use crate::link::{Lane, frame};

/// Unacknowledged data rides again only while there is no more of it than this.
const MAX_RIDING: u64 = 256;

/// About a packet.
const MAX_REPEATED: u64 = 1024;

/// A stretch of the stream, which ends where the next one starts.
struct Segment {
    start: u64,
    source: Source,
}

enum Source {
    /// Starts at this position among all the bytes that were ever copied in.
    Copied(u64),
    Shared(Chunk),
}

/// The sending end of a reliable lane. Offsets count from the start of the stream.
pub(in crate::link) struct SendStream {
    pub lane: Lane,
    segments: VecDeque<Segment>,
    copied: VecDeque<u8>,
    copied_released: u64,
    /// Everything before this has been acknowledged, sent once, queued, and allowed by the peer.
    acked: u64,
    sent: u64,
    end: u64,
    credit: u64,
    acked_ahead: Ranges,
    lost: Ranges,
    last_mark: Option<Mark>,
    /// On an unordered lane, where the unacknowledged time marks are.
    marks: VecDeque<u64>,
    /// What `sent` was before the last packet, and before the one before.
    sent_before: [u64; 2],
}

impl SendStream {
    pub fn new(lane: Lane) -> Self {
        Self {
            lane,
            segments: VecDeque::with_capacity(1),
            copied: VecDeque::new(),
            copied_released: 0,
            acked: 0,
            sent: 0,
            end: 0,
            credit: INITIAL_CREDIT,
            acked_ahead: Ranges::default(),
            lost: Ranges::default(),
            last_mark: None,
            marks: VecDeque::new(),
            sent_before: [0; 2],
        }
    }

    pub fn total(&self) -> u64 {
        self.end
    }

    #[inline]
    pub fn backlog(&self) -> usize {
        (self.end - self.acked) as usize
    }

    /// The memory that this stream does not share with others.
    pub fn memory(&self) -> usize {
        self.copied.len() + self.segments.len() * size_of::<Segment>() + self.marks.len() * size_of::<u64>()
    }

    #[inline]
    pub fn unsent(&self) -> u64 {
        self.end - self.sent
    }

    #[inline]
    pub fn can_send(&self) -> bool {
        self.sent < self.end.min(self.credit) || !self.lost.is_empty()
    }

    /// Queues messages under `mark`, or with `None` messages that bring their own time marks.
    #[inline]
    pub fn push(&mut self, mark: Option<Mark>, payload: Payload<'_>) {
        if self.lane.is_unordered() {
            self.marks.push_back(self.end);
            self.last_mark = None;
        }
        if std::mem::replace(&mut self.last_mark, mark) != mark
            && let Some(mark) = mark
        {
            mark.with_bytes(|mark| self.copy_in(mark));
        }
        match payload {
            Payload::Copied(bytes) => self.copy_in(bytes),
            Payload::Shared(chunk) => {
                self.segments.push_back(Segment { start: self.end, source: Source::Shared(chunk.clone()) });
                self.end += chunk.bytes().len() as u64;
            }
        }
    }

    #[inline]
    fn copy_in(&mut self, bytes: &[u8]) {
        if !matches!(self.segments.back(), Some(Segment { source: Source::Copied(_), .. })) {
            let source = Source::Copied(self.copied_released + self.copied.len() as u64);
            self.segments.push_back(Segment { start: self.end, source });
        }
        self.copied.extend(bytes);
        self.end += bytes.len() as u64;
    }

    pub fn allow(&mut self, credit: u64) {
        self.credit = self.credit.max(credit);
    }

    /// Writes one frame, of lost data first, ending no later than `limit` in `out`. With `ride`,
    /// new data takes along what the last two packets carried, if that is little.
    #[inline]
    pub fn write_frame(&mut self, out: &mut Vec<u8>, limit: usize, ride: bool) -> Option<Span> {
        let wanted = self.lost.as_slice().first().cloned().unwrap_or_else(|| {
            let riding = if ride { self.sent_before[1].max(self.acked) } else { self.sent };
            let fits = self.sent - riding <= MAX_RIDING
                && (self.sent - riding) as usize + 32 < limit.saturating_sub(out.len());
            (if fits { riding } else { self.sent })..self.end.min(self.credit)
        });
        let header = 1 + varint_len(wanted.start) + if self.lane.is_unordered() { 4 } else { 2 };
        let len = limit.saturating_sub(out.len() + header).min((wanted.end - wanted.start) as usize);
        if len == 0 {
            return None;
        }
        let span = Span { lane: self.lane, offset: wanted.start, len: len as u16 };
        out.push(frame::STREAM + self.lane.0);
        put_varint(out, span.offset);
        if self.lane.is_unordered() {
            let mark = self.marks.get(self.marks.partition_point(|&mark| mark < span.offset));
            let within = mark.filter(|mark| span.range().contains(mark));
            frame::put_u16(out, within.map_or(0, |mark| (mark - span.offset) as usize + 1));
        }
        frame::put_u16(out, len);
        self.copy_out(span.range(), out);
        if !self.lost.is_empty() {
            self.lost.remove(span.range());
        }
        self.sent = self.sent.max(span.range().end);
        Some(span)
    }

    /// Called after each packet with data, given how much had been sent before it.
    #[inline]
    pub fn end_packet(&mut self, sent_before: u64) {
        self.sent_before = [sent_before, self.sent_before[0]];
    }

    #[inline]
    pub fn sent(&self) -> u64 {
        self.sent
    }

    #[inline]
    fn copy_out(&self, mut range: Range<u64>, out: &mut Vec<u8>) {
        let mut index = self.segments.partition_point(|segment| segment.start <= range.start) - 1;
        while !range.is_empty() {
            let segment = &self.segments[index];
            let until = self.segment_end(index).min(range.end);
            let (skip, len) = (range.start - segment.start, (until - range.start) as usize);
            match &segment.source {
                Source::Shared(chunk) => out.extend_from_slice(&chunk.bytes()[skip as usize..][..len]),
                Source::Copied(position) => {
                    let (front, back) = self.copied.as_slices();
                    let from = (position + skip - self.copied_released) as usize;
                    let (to, split) = (from + len, front.len());
                    out.extend_from_slice(&front[from.min(split)..to.min(split)]);
                    if to > split {
                        out.extend_from_slice(&back[from.saturating_sub(split)..to - split]);
                    }
                }
            }
            range.start = until;
            index += 1;
        }
    }

    #[inline]
    fn segment_end(&self, index: usize) -> u64 {
        self.segments.get(index + 1).map_or(self.end, |next| next.start)
    }

    #[inline]
    pub fn settle(&mut self, range: Range<u64>, fate: Fate) {
        let range = range.start.max(self.acked)..range.end;
        if range.is_empty() {
            return;
        }
        if fate == Fate::Lost {
            self.lost.insert(range.clone());
            return self.acked_ahead.overlapping(range).for_each(|arrived| self.lost.remove(arrived));
        }
        if !self.lost.is_empty() {
            self.lost.remove(range.clone());
        }
        if range.start > self.acked {
            return self.acked_ahead.insert(range);
        }
        self.acked = range.end;
        while let Some(joined) = self.acked_ahead.pop_first_if(|ahead| ahead.start <= self.acked) {
            self.acked = self.acked.max(joined.end);
        }
        self.release();
    }

    pub fn repeat_oldest(&mut self) {
        self.settle(self.acked..self.sent.min(self.acked + MAX_REPEATED), Fate::Lost);
    }

    #[inline]
    fn release(&mut self) {
        while let Some(segment) = self.segments.front() {
            let end = self.segment_end(0);
            if let Source::Copied(position) = segment.source {
                let released = position + (self.acked.min(end) - segment.start);
                self.copied.drain(..(released - self.copied_released) as usize);
                self.copied_released = released;
            }
            if end > self.acked {
                break;
            }
            self.segments.pop_front();
        }
        while self.marks.pop_front_if(|mark| *mark < self.acked).is_some() {}
    }

    pub fn shrink(&mut self) {
        self.copied.shrink_to(256.max(2 * self.copied.len()));
        self.segments.shrink_to(4.max(2 * self.segments.len()));
        self.marks.shrink_to(4.max(2 * self.marks.len()));
    }
}
