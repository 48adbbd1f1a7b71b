//! Turns what a socket gives into frames.

use std::io::{self, ErrorKind, Read};

use crate::transport::Framing;
use crate::transport::framing::MAX_OVERHEAD;

/// The most that is read from a stream in one turn.
const TURN: usize = 128 << 10;

/// The framing and the one buffer that all streams are read into.
pub struct Reader {
    pub framing: Box<dyn Framing>,
    max_frame: usize,
    buffer: Vec<u8>,
}

impl Reader {
    pub fn new(framing: Box<dyn Framing>) -> Self {
        let max_frame = framing.max_body().min(u16::MAX.into()) + MAX_OVERHEAD;
        Self { framing, max_frame, buffer: vec![0; max_frame + TURN] }
    }

    /// Whether a read of `len` bytes has left nothing in the socket.
    pub fn was_short(len: usize) -> bool {
        len < TURN
    }

    pub fn discard(&mut self, mut socket: impl Read) -> io::Result<usize> {
        socket.read(&mut self.buffer[..TURN])
    }

    /// Reads once, and delivers the frames that this completes. `partial` keeps the start of the next.
    pub fn read(
        &mut self,
        mut socket: impl Read,
        partial: &mut Vec<u8>,
        deliver: &mut dyn FnMut(&mut [u8]),
    ) -> io::Result<usize> {
        let held = partial.len();
        let len = socket.read(&mut self.buffer[held..held + TURN])?;
        let bytes = &mut self.buffer[..held + len];
        // The shorter part is copied to the longer, so a frame that drips in costs no more than its length.
        if len < held {
            partial.extend_from_slice(&bytes[held..]);
            let used = cut(&*self.framing, self.max_frame, partial, deliver)?;
            if used > 0 {
                *partial = partial[used..].to_vec();
            }
        } else {
            bytes[..held].copy_from_slice(partial);
            let used = cut(&*self.framing, self.max_frame, bytes, deliver)?;
            *partial = bytes[used..].to_vec();
        }
        Ok(len)
    }
}

/// Returns how many bytes were whole frames. The framing may be a user's, so its answers are checked.
fn cut(
    framing: &dyn Framing,
    max_frame: usize,
    bytes: &mut [u8],
    deliver: &mut dyn FnMut(&mut [u8]),
) -> Result<usize, ErrorKind> {
    let mut used = 0;
    while let rest @ [_, ..] = &mut bytes[used..] {
        match framing.read(rest) {
            Ok(None) if rest.len() < max_frame => break,
            Ok(Some(cut)) if (1..=max_frame).contains(&cut.len) => {
                let body = rest.get_mut(..cut.len).and_then(|frame| frame.get_mut(cut.body));
                deliver(body.ok_or(ErrorKind::InvalidData)?);
                used += cut.len;
            }
            _ => return Err(ErrorKind::InvalidData),
        }
    }
    Ok(used)
}
