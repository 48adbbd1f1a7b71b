//! Messages that prove their own length, content and order: a lane, a number, and bytes that follow
//! from the number.

use std::rc::Rc;

use crate::systems::api::{Delivery, Handler};

/// The size of the smallest message.
pub const HEADER: usize = 5;
/// A message's body starts at one of this many places in the noise.
const OFFSETS: usize = 251;

/// The content of all messages of one size.
#[derive(Clone)]
pub struct Pattern {
    noise: Rc<[u8]>,
}

impl Pattern {
    pub fn new(size: usize) -> Self {
        let mut rng = fastrand::Rng::with_seed(size as u64);
        Self { noise: (0..size - HEADER + OFFSETS).map(|_| rng.u8(..)).collect() }
    }

    fn parts(&self, lane: Delivery, number: usize) -> ([u8; HEADER], &[u8]) {
        let [a, b, c, d] = (number as u32).to_le_bytes();
        ([lane as u8, a, b, c, d], &self.noise[number % OFFSETS..][..self.noise.len() - OFFSETS])
    }
}

/// Makes the messages of one lane, in order.
pub struct Writer {
    pattern: Pattern,
    lane: Delivery,
    buffer: Vec<u8>,
    pub written: usize,
}

impl Writer {
    pub fn new(pattern: &Pattern, lane: Delivery) -> Self {
        Self { pattern: pattern.clone(), lane, buffer: Vec::new(), written: 0 }
    }

    pub fn next(&mut self) -> &[u8] {
        let (header, body) = self.pattern.parts(self.lane, self.written);
        self.written += 1;
        self.buffer.clear();
        self.buffer.extend_from_slice(&header);
        self.buffer.extend_from_slice(body);
        &self.buffer
    }
}

/// Checks what each sender sends, and ends the process at the first gap or wrong byte.
pub struct Checker {
    pattern: Pattern,
    /// For each sender, the next number on each lane.
    next: Vec<[usize; 2]>,
    pub received: usize,
}

impl Checker {
    pub fn new(pattern: &Pattern, senders: usize) -> Self {
        Self { pattern: pattern.clone(), next: vec![[0; 2]; senders], received: 0 }
    }

    pub fn check(&mut self, from: usize, message: &[u8]) {
        let is_reliable = message.first() == Some(&(Delivery::Reliable as u8));
        let lane = if is_reliable { Delivery::Reliable } else { Delivery::Unreliable };
        let next = &mut self.next[from][lane as usize];
        let (header, body) = self.pattern.parts(lane, *next);
        assert!(
            message.split_first_chunk() == Some((&header, body)),
            "{lane:?} message {next} is lost or wrong: got {} bytes, starting {:?}",
            message.len(),
            &message[..message.len().min(HEADER)],
        );
        *next += 1;
        self.received += 1;
    }
}

impl Handler for Checker {
    fn on_message(&mut self, from: usize, message: &[u8], _: impl FnMut(&[u8])) {
        self.check(from, message);
    }
}

/// Checks each message, and returns it to its sender.
pub struct Mirror(pub Checker);

impl Handler for Mirror {
    fn on_message(&mut self, from: usize, message: &[u8], mut reply: impl FnMut(&[u8])) {
        self.0.check(from, message);
        reply(message);
    }
}

/// For the times when no message may arrive.
pub struct Silence;

impl Handler for Silence {
    fn on_message(&mut self, _: usize, message: &[u8], _: impl FnMut(&[u8])) {
        panic!("an unexpected message of {} bytes", message.len());
    }
}

#[cfg(test)]
mod tests {
    use std::panic::catch_unwind;

    use super::*;

    fn passes(tamper: fn(&mut Vec<Vec<u8>>)) -> bool {
        let check = || {
            let pattern = Pattern::new(32);
            let mut writer = Writer::new(&pattern, Delivery::Reliable);
            let mut messages = (0..3).map(|_| writer.next().to_vec()).collect();
            tamper(&mut messages);
            let mut checker = Checker::new(&pattern, 1);
            messages.iter().for_each(|message| checker.check(0, message));
        };
        catch_unwind(check).is_ok()
    }

    #[test]
    fn only_intact_messages_in_order_pass() {
        assert!(passes(|_| ()));
        assert!(!passes(|messages| drop(messages.remove(1))));
        assert!(!passes(|messages| messages.swap(1, 2)));
        assert!(!passes(|messages| messages[2] = messages[1].clone()));
        assert!(!passes(|messages| messages[1][31] ^= 1));
        assert!(!passes(|messages| messages[1].truncate(31)));
        assert!(!passes(|messages| messages[1].push(0)));
    }
}
