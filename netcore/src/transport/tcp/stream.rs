//! One peer's socket, and what waits on either side of it.

use std::collections::VecDeque;
use std::io::{ErrorKind, Write};
use std::net::Shutdown;

use mio::event::Event;
use mio::net::TcpStream;

use super::reader::Reader;
use super::socket;
use crate::Time;
use crate::transport::{Path, StreamEvent};

/// A stream is full while more than this is unwritten, and until half of that is left.
const FULL: usize = 64 << 10;
/// A stream that is sent to although it is full ends here.
const MAX_UNWRITTEN: usize = 2 << 20;

pub type News = VecDeque<(Path, StreamEvent)>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Input {
    Open,
    /// Frames are no longer delivered, though bytes may still come.
    Ignored,
    Finished,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Output {
    Connecting,
    Open,
    /// The socket will say when it takes more.
    Blocked,
    Failed(ErrorKind),
    Finished,
}

pub struct Stream {
    pub path: Path,
    pub opened_at: Time,
    pub closing_by: Option<Time>,
    pub paused: bool,
    /// Whether it has yet to deliver a frame.
    pub silent: bool,
    pub in_ready: bool,
    pub in_dirty: bool,
    /// Has no capacity unless something waits.
    pub out: Vec<u8>,
    written: usize,
    partial: Vec<u8>,
    socket: Option<TcpStream>,
    input: Input,
    output: Output,
    readable: bool,
    /// The end of the input may lie behind its last bytes, and will not be announced again.
    hung_up: bool,
    full: bool,
}

impl Stream {
    pub fn new(now: Time, path: Path, socket: Option<TcpStream>, connected: bool) -> Self {
        Self {
            path,
            opened_at: now,
            closing_by: None,
            paused: false,
            silent: true,
            in_ready: false,
            in_dirty: false,
            out: Vec::new(),
            written: 0,
            partial: Vec::new(),
            socket,
            input: Input::Open,
            output: if connected { Output::Open } else { Output::Connecting },
            readable: false,
            hung_up: false,
            full: false,
        }
    }

    pub fn takes_frames(&self) -> bool {
        self.closing_by.is_none()
            && matches!(self.output, Output::Connecting | Output::Open | Output::Blocked)
    }

    pub fn wants_reading(&self) -> bool {
        self.readable
            && match self.input {
                Input::Open => !self.paused,
                Input::Ignored => self.closing_by.is_some(),
                Input::Finished => false,
            }
    }

    /// Whether it was told to close, and has.
    pub fn is_done(&self) -> bool {
        self.closing_by.is_some()
            && self.input == Input::Finished
            && matches!(self.output, Output::Failed(_) | Output::Finished)
    }

    pub fn notice(&mut self, event: &Event, news: &mut News) {
        self.hung_up |= event.is_read_closed() || event.is_error();
        self.readable |= event.is_readable() || self.hung_up;
        let writable = match (self.output, &self.socket) {
            (Output::Connecting, Some(socket)) => socket::is_connected(socket),
            (Output::Blocked, _) => Ok(event.is_writable() || self.hung_up),
            _ => Ok(false),
        };
        match writable {
            Ok(true) => {
                if std::mem::replace(&mut self.output, Output::Open) == Output::Connecting {
                    self.report(StreamEvent::Opened, news);
                }
                self.write(news);
            }
            Ok(false) => {}
            Err(error) => self.abort(error.kind(), news),
        }
    }

    /// Takes one turn at reading, and returns how many bytes came.
    pub fn read(
        &mut self,
        reader: &mut Reader,
        news: &mut News,
        deliver: &mut dyn FnMut(&mut [u8]),
    ) -> usize {
        let Some(socket) = &self.socket else { return 0 };
        let result = match self.input {
            Input::Open => reader.read(socket, &mut self.partial, deliver),
            _ => reader.discard(socket),
        };
        let failure = if let Output::Failed(kind) = self.output { Some(kind) } else { None };
        match result.map_err(|error| error.kind()) {
            Ok(0) => {
                let truncated = (!self.partial.is_empty()).then_some(ErrorKind::UnexpectedEof);
                self.end_input(Input::Finished, failure.or(truncated), news);
            }
            Ok(len) => {
                // Windows announces more only after a read that would block.
                self.readable = self.hung_up || !Reader::was_short(len) || !cfg!(unix);
                return len;
            }
            Err(ErrorKind::WouldBlock) if failure.is_none() => self.readable = false,
            Err(ErrorKind::Interrupted) => {}
            Err(kind @ ErrorKind::InvalidData) => self.end_input(Input::Ignored, Some(kind), news),
            Err(kind) => self.abort(failure.unwrap_or(kind), news),
        }
        0
    }

    /// Writes what the socket takes.
    pub fn write(&mut self, news: &mut News) {
        while let (Output::Open, Some(mut socket)) = (self.output, self.socket.as_ref())
            && self.written < self.out.len()
        {
            match socket.write(&self.out[self.written..]).map_err(|error| error.kind()) {
                Ok(0) | Err(ErrorKind::WouldBlock) => self.output = Output::Blocked,
                Ok(len) => self.written += len,
                Err(ErrorKind::Interrupted) => {}
                // What the peer sent before it went is still read, and the end is reported after that.
                Err(kind) => {
                    (self.output, self.readable, self.hung_up) = (Output::Failed(kind), true, true);
                    self.written = self.out.len();
                }
            }
        }
        let unwritten = self.out.len() - self.written;
        if unwritten > MAX_UNWRITTEN {
            return self.abort(ErrorKind::QuotaExceeded, news);
        }
        if self.written >= unwritten {
            self.out.drain(..std::mem::take(&mut self.written));
        }
        self.set_full(unwritten > if self.full { FULL / 2 } else { FULL }, news);
        if let (Output::Open, Some(_), Some(socket)) = (self.output, self.closing_by, &self.socket) {
            let _ = socket.shutdown(Shutdown::Write);
            self.output = Output::Finished;
        }
    }

    /// Input is discarded from now on, since closing a socket with unread input resets it, and a reset
    /// destroys what the peer has not yet read.
    pub fn close(&mut self, deadline: Time, news: &mut News) {
        self.closing_by = Some(deadline);
        if self.input == Input::Open {
            self.end_input(Input::Ignored, None, news);
        }
        self.write(news);
    }

    /// Gives the socket up without waiting: gently if all was written, so that the system delivers it.
    pub fn let_go(&mut self, reader: &mut Reader, news: &mut News) {
        if let Some(socket) = self.socket.take_if(|_| self.output == Output::Finished) {
            // As many turns as the largest receive buffer takes.
            (0..64).find(|_| !reader.discard(&socket).is_ok_and(|len| len > 0));
        }
        self.abort(ErrorKind::TimedOut, news);
    }

    /// As [`Self::close`], with no later chance to write.
    pub fn close_now(&mut self, reader: &mut Reader, news: &mut News) {
        if self.output == Output::Blocked {
            self.output = Output::Open;
        }
        self.close(Time::ZERO, news);
        if self.output == Output::Blocked {
            self.output = Output::Finished;
        }
        self.let_go(reader, news);
    }

    pub fn abort(&mut self, why: ErrorKind, news: &mut News) {
        if let Some(socket) = self.socket.take() {
            socket::reset(socket);
        }
        (self.output, self.out, self.written) = (Output::Failed(why), Vec::new(), 0);
        self.end_input(Input::Finished, Some(why), news);
        self.set_full(false, news);
    }

    fn end_input(&mut self, input: Input, why: Option<ErrorKind>, news: &mut News) {
        self.partial = Vec::new();
        if std::mem::replace(&mut self.input, input) == Input::Open {
            self.report(StreamEvent::Ended(why), news);
        }
    }

    fn set_full(&mut self, full: bool, news: &mut News) {
        if std::mem::replace(&mut self.full, full) != full {
            self.report(if full { StreamEvent::Full } else { StreamEvent::Drained }, news);
        }
    }

    fn report(&self, event: StreamEvent, news: &mut News) {
        if self.closing_by.is_none() {
            news.push_back((self.path, event));
        }
    }
}
