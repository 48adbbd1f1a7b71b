use std::time::Duration;

/// The fuzzer's bytes, read as choices. Past their end every choice is zero.
pub struct Script<'a>(pub &'a [u8]);

impl<'a> Script<'a> {
    pub fn is_over(&self) -> bool {
        self.0.is_empty()
    }

    pub fn byte(&mut self) -> u8 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    pub fn flag(&mut self) -> bool {
        self.byte() & 1 == 1
    }

    pub fn below(&mut self, count: usize) -> usize {
        usize::from(self.byte()) % count
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// Any number that a `var` holds: mostly a small one, and often one beside a power of two.
    pub fn number(&mut self) -> u64 {
        let number = match self.byte() {
            small @ ..192 => small.into(),
            192..224 => self.int(2),
            224..248 => ((1 << self.below(57)) + self.below(5) as u64).saturating_sub(2),
            248.. => self.int(7),
        };
        number.min((1 << 56) - 1)
    }

    fn int(&mut self, len: usize) -> u64 {
        self.take(len).iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
    }

    /// Up to `len` bytes.
    pub fn take(&mut self, len: usize) -> &'a [u8] {
        self.0.split_off(..len.min(self.0.len())).unwrap_or_default()
    }

    /// Bytes after their count.
    pub fn bytes(&mut self) -> &'a [u8] {
        let len = self.byte();
        self.take(len.into())
    }

    /// As [`Self::bytes`], and now and then repeated to any length up to `max`.
    pub fn long_bytes(&mut self, max: usize) -> Vec<u8> {
        match self.byte() {
            len @ ..224 => self.take(usize::from(len).min(max)).to_vec(),
            _ => {
                let len = self.number() as usize % (max + 1);
                self.bytes().iter().copied().cycle().take(len).collect()
            }
        }
    }

    /// From nothing to longer than the idle timeout.
    pub fn pause(&mut self) -> Duration {
        Duration::from_millis(
            self.pick(&[0, 1, 1, 2, 5, 10, 20, 30, 60, 110, 260, 450, 1100, 3100, 6100, 21_000]),
        )
    }
}
