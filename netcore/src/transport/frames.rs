use super::Path;

/// Frames that wait to be sent, oldest first.
#[derive(Debug, Default)]
pub struct Frames {
    bytes: Vec<u8>,
    runs: Vec<Run>,
    sent_runs: usize,
}

/// Consecutive frames for one path, all of one size but perhaps the last: what GSO takes at once.
#[derive(Debug)]
struct Run {
    path: Path,
    start: usize,
    end: usize,
    size: usize,
}

/// Linux takes at most 64 segments, in one datagram's worth of bytes.
const MAX_RUN_FRAMES: usize = 64;
const MAX_RUN_BYTES: usize = 65_000;

impl Frames {
    /// The next frame to send.
    pub fn front(&self) -> Option<(Path, &[u8])> {
        let run = self.runs.get(self.sent_runs)?;
        Some((run.path, &self.bytes[run.start..run.end.min(run.start + run.size)]))
    }

    /// Removes the frame that [`Self::front`] shows.
    pub fn pop_front(&mut self) {
        let Some(run) = self.runs.get_mut(self.sent_runs) else { return };
        run.start += run.size;
        if run.start >= run.end {
            self.pop_runs(1);
        }
    }

    /// Adds a frame at the back.
    pub fn push(&mut self, path: Path, frame: &[u8]) {
        self.write(|bytes| {
            bytes.extend_from_slice(frame);
            Some(path)
        });
    }

    /// Whether no frame waits.
    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    /// Adds the frame that `append` writes in place, if it names a path.
    #[inline]
    pub(crate) fn write(&mut self, append: impl FnOnce(&mut Vec<u8>) -> Option<Path>) -> bool {
        let start = self.bytes.len();
        let Some(path) = append(&mut self.bytes) else { return false };
        let (end, size) = (self.bytes.len(), self.bytes.len() - start);
        match self.runs.last_mut() {
            Some(run)
                if run.path == path
                    && (1..=run.size).contains(&size)
                    && (run.end - run.start).is_multiple_of(run.size)
                    && end - run.start <= MAX_RUN_BYTES.min(run.size * MAX_RUN_FRAMES) =>
            {
                run.end = end;
            }
            _ => self.runs.push(Run { path, start, end, size }),
        }
        true
    }

    /// Whether it is time to send: a larger batch would only fall out of the cache.
    pub(crate) fn is_full(&self) -> bool {
        self.runs.len() >= 64 || self.bytes.len() >= 2 * MAX_RUN_BYTES - 2400
    }

    /// Whether so much waits that even answers to strangers should be left out.
    pub(crate) fn is_overfull(&self) -> bool {
        self.runs.len() >= 4096 || self.bytes.len() >= 1 << 20
    }

    /// Each waiting run as its path, its bytes and the size of its frames.
    #[cfg(target_os = "linux")]
    pub(super) fn runs(&self) -> impl Iterator<Item = (Path, &[u8], usize)> {
        self.runs[self.sent_runs..].iter().map(|run| (run.path, &self.bytes[run.start..run.end], run.size))
    }

    pub(super) fn pop_runs(&mut self, count: usize) {
        self.sent_runs += count;
        if self.sent_runs == self.runs.len() {
            self.bytes.clear();
            self.runs.clear();
            self.sent_runs = 0;
        }
    }
}
