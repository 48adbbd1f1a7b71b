//! Messages on a byte stream: each follows its length, in one byte or, from 255 up, in five.

use bytes::BufMut;

const LONG: u8 = u8::MAX;
pub const MAX_PREFIX: usize = 5;

pub fn put(stream: &mut impl BufMut, message: &[u8]) {
    if message.len() < LONG.into() {
        stream.put_u8(message.len() as u8);
    } else {
        stream.put_u8(LONG);
        stream.put_u32_le(message.len() as u32);
    }
    stream.put_slice(message);
}

/// Cuts a stream back into messages, copying only where one spans chunks.
#[derive(Default)]
pub struct Reassembler {
    partial: Vec<u8>,
}

impl Reassembler {
    pub fn feed(&mut self, chunk: &[u8], on_message: impl FnMut(&[u8])) {
        if self.partial.is_empty() {
            self.partial.extend_from_slice(deliver(chunk, on_message));
        } else {
            self.partial.extend_from_slice(chunk);
            let delivered = self.partial.len() - deliver(&self.partial, on_message).len();
            self.partial.drain(..delivered);
        }
    }
}

/// Delivers the whole messages at the front of `stream`, and returns the rest.
fn deliver(mut stream: &[u8], mut on_message: impl FnMut(&[u8])) -> &[u8] {
    while let Some((message, rest)) = split(stream) {
        on_message(message);
        stream = rest;
    }
    stream
}

fn split(stream: &[u8]) -> Option<(&[u8], &[u8])> {
    match stream.split_first()? {
        (&LONG, rest) => {
            let (length, rest) = rest.split_first_chunk()?;
            rest.split_at_checked(u32::from_le_bytes(*length) as usize)
        }
        (&length, rest) => rest.split_at_checked(length.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_survive_any_cut() {
        let sent = [1, 254, 255, 256, 3000, 7].map(|length| vec![length as u8; length]);
        let mut stream = Vec::new();
        sent.iter().for_each(|message| put(&mut stream, message));
        for cut in [1, 2, 3, 255, 1432, stream.len()] {
            let (mut reassembler, mut received) = (Reassembler::default(), Vec::new());
            for chunk in stream.chunks(cut) {
                reassembler.feed(chunk, |message| received.push(message.to_vec()));
            }
            assert_eq!(received, sent);
        }
    }
}
