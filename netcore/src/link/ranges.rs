use std::ops::Range;

/// A set of numbers, as ascending ranges that do not touch.
#[derive(Default)]
pub(super) struct Ranges(Vec<Range<u64>>);

impl Ranges {
    pub fn as_slice(&self) -> &[Range<u64>] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, value: u64) -> bool {
        self.0
            .get(self.0.partition_point(|range| range.end <= value))
            .is_some_and(|range| range.start <= value)
    }

    #[inline]
    pub fn insert(&mut self, mut new: Range<u64>) {
        if new.is_empty() {
            return;
        }
        if let Some(last) = self.0.last_mut().filter(|last| last.end == new.start) {
            return last.end = new.end;
        }
        let first = self.0.partition_point(|range| range.end < new.start);
        let end = self.0.partition_point(|range| range.start <= new.end);
        if first < end {
            new = new.start.min(self.0[first].start)..new.end.max(self.0[end - 1].end);
        }
        self.0.splice(first..end, [new]);
    }

    pub fn remove(&mut self, gone: Range<u64>) {
        let first = self.0.partition_point(|range| range.end <= gone.start);
        let end = self.0.partition_point(|range| range.start < gone.end);
        if first < end {
            let sides = [self.0[first].start..gone.start, gone.end..self.0[end - 1].end];
            self.0.splice(first..end, sides.into_iter().filter(|side| !side.is_empty()));
        }
    }

    pub fn overlapping(&self, other: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let first = self.0.partition_point(|range| range.end <= other.start);
        self.0[first..].iter().take_while(move |range| range.start < other.end).cloned()
    }

    pub fn pop_first_if(&mut self, condition: impl FnOnce(&Range<u64>) -> bool) -> Option<Range<u64>> {
        self.0.first().is_some_and(condition).then(|| self.0.remove(0))
    }
}
