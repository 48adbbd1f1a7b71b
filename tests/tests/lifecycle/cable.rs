//! A real transport that can be cut, overheard and meddled with.

use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use netcore::Time;
use netcore::transport::{Frames, Path, Registry, StreamCommand, StreamEvent, Transport};

use crate::games::Log;

type Filter = Box<dyn FnMut(&mut [u8]) -> bool + Send>;

/// What is done to all the cables of a rig.
#[derive(Default)]
pub struct Meddler {
    pub filter: Option<Filter>,
    pub smuggled: Vec<Vec<u8>>,
    /// So many of a server's next receives fail, as they do on Windows after a send to a closed port.
    pub resets: usize,
}

pub struct Cable {
    pub is_client: bool,
    pub meddler: Arc<Mutex<Meddler>>,
    pub inner: Box<dyn Transport>,
    pub cut: Arc<AtomicBool>,
    pub heard: Log<Vec<u8>>,
}

impl Transport for Cable {
    fn local_addr(&self) -> SocketAddr {
        self.inner.local_addr()
    }

    fn register(&mut self, registry: &Registry) -> io::Result<()> {
        self.inner.register(registry)
    }

    fn receive(&mut self, now: Time, deliver: &mut dyn FnMut(Path, &mut [u8])) -> io::Result<bool> {
        let meddler = &mut *self.meddler.lock().unwrap();
        if !self.is_client && meddler.resets > 0 {
            meddler.resets -= 1;
            return Err(io::ErrorKind::ConnectionReset.into());
        }
        self.inner.receive(now, &mut |path, frame| {
            if !self.cut.load(SeqCst) && meddler.filter.as_mut().is_none_or(|filter| filter(frame)) {
                self.heard.push(frame.to_vec());
                deliver(path, frame);
            }
        })
    }

    fn send(&mut self, now: Time, frames: &mut Frames) -> io::Result<()> {
        while self.cut.load(SeqCst) && !frames.is_empty() {
            frames.pop_front();
        }
        if let Some((path, _)) = frames.front().filter(|_| self.is_client) {
            self.meddler.lock().unwrap().smuggled.drain(..).for_each(|frame| frames.push(path, &frame));
        }
        self.inner.send(now, frames)
    }

    fn max_frame(&self) -> Option<usize> {
        self.inner.max_frame()
    }

    fn is_lossless(&self) -> bool {
        self.inner.is_lossless()
    }

    fn next_timer(&self) -> Time {
        self.inner.next_timer()
    }

    fn next_stream_event(&mut self) -> Option<(Path, StreamEvent)> {
        self.inner.next_stream_event()
    }

    fn command(&mut self, now: Time, path: Path, command: StreamCommand) {
        self.inner.command(now, path, command);
    }
}
