//! A socket that sends the child whatever frames it is given, in the fastest way that netcore has.

use std::io::{self, ErrorKind};

use netcore::Time;
use netcore::transport::{Frames, LengthPrefix, StreamEvent, Tcp, Transport, Udp};

use crate::child::Door;

pub struct Hose<'a> {
    door: &'a Door,
    transport: Box<dyn Transport>,
    frames: Frames,
    /// A stream takes nothing while the server is behind with reading it.
    is_full: bool,
}

impl<'a> Hose<'a> {
    pub fn open(door: &'a Door) -> io::Result<Self> {
        let transport: Box<dyn Transport> = match door.is_tcp {
            true => Box::new(Tcp::towards(door.address, LengthPrefix)?),
            false => Box::new(Udp::towards(door.address)?),
        };
        Ok(Self { door, transport, frames: Frames::default(), is_full: false })
    }

    pub fn has_room(&self) -> bool {
        !self.is_full && self.frames.is_empty()
    }

    pub fn push(&mut self, frame: &[u8]) {
        self.frames.push(self.door.address.into(), frame);
    }

    /// Sends what was pushed and reads the answers. A stream that the server has closed is replaced.
    pub fn pump(&mut self, answer: &mut dyn FnMut(&[u8])) -> io::Result<()> {
        match self.transport.send(Time::ZERO, &mut self.frames) {
            Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
            _ => {}
        }
        while let Ok(true) = self.transport.receive(Time::ZERO, &mut |_, frame| answer(frame)) {}
        while let Some((_, event)) = self.transport.next_stream_event() {
            match event {
                StreamEvent::Full | StreamEvent::Drained => self.is_full = event == StreamEvent::Full,
                StreamEvent::Ended(_) | StreamEvent::Closed => *self = Self::open(self.door)?,
                _ => {}
            }
        }
        Ok(())
    }
}
