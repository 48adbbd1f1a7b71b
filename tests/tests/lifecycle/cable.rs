//! A real transport that can be cut and overheard.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use netcore::Time;
use netcore::transport::{Frames, Path, Registry, StreamCommand, StreamEvent, Transport};

use crate::games::Log;

pub struct Cable {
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
        self.inner.receive(now, &mut |path, frame| {
            if !self.cut.load(SeqCst) {
                self.heard.push(frame.to_vec());
                deliver(path, frame);
            }
        })
    }

    fn send(&mut self, now: Time, frames: &mut Frames) -> io::Result<()> {
        while self.cut.load(SeqCst) && !frames.is_empty() {
            frames.pop_front();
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
