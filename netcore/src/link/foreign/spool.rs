/// A number and a length come before each body.
const HEADER: usize = 8;
/// What an empty spool keeps of its memory.
const KEPT_CAPACITY: usize = 4096;

/// Numbered messages, oldest first.
#[derive(Default)]
pub(super) struct Spool {
    bytes: Vec<u8>,
    start: usize,
}

impl Spool {
    pub fn len(&self) -> usize {
        self.bytes.len() - self.start
    }

    /// What it keeps when empty is not counted.
    pub fn memory(&self) -> usize {
        if self.is_empty() { 0 } else { self.bytes.capacity() }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn push(&mut self, number: i32, body: &[u8]) {
        if self.start >= self.len() {
            self.bytes.drain(..std::mem::take(&mut self.start));
        }
        self.bytes.reserve(HEADER + body.len());
        self.bytes.extend_from_slice(&number.to_ne_bytes());
        self.bytes.extend_from_slice(&(body.len() as u32).to_ne_bytes());
        self.bytes.extend_from_slice(body);
    }

    pub fn pop<T>(&mut self, take: impl FnOnce(i32, &[u8]) -> T) -> Option<T> {
        let (number, rest) = self.bytes[self.start..].split_first_chunk()?;
        let (len, rest) = rest.split_first_chunk()?;
        let body = &rest[..u32::from_ne_bytes(*len) as usize];
        self.start += HEADER + body.len();
        let taken = take(i32::from_ne_bytes(*number), body);
        if self.is_empty() && self.bytes.capacity() > KEPT_CAPACITY {
            *self = Self::default();
        }
        Some(taken)
    }

    pub fn remove_all(&mut self, unwanted: i32) {
        let mut old = std::mem::take(self);
        while old.pop(|number, body| (number != unwanted).then(|| self.push(number, body))).is_some() {}
    }
}
