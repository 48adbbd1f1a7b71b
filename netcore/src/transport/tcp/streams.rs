//! All the streams of one transport. Each step costs what is active, not what is connected.

use std::collections::{BTreeSet, VecDeque};
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::time::Duration;

use foldhash::HashMap;
use mio::event::Event;
use mio::net::TcpStream;
use mio::{Interest, Registry, Token};
use slab::Slab;

use super::reader::Reader;
use super::stream::{News, Stream};
use crate::Time;
use crate::base::prefetch;
use crate::transport::{Frames, Framing, Path, StreamCommand, StreamEvent};

/// How long a stream may take to close.
const LINGER: Duration = Duration::from_secs(5);
/// A stream that has sent no frame for this long since it opened may have to make room.
const GRACE: Duration = Duration::from_secs(1);
/// Work is counted in bytes read, and a turn or a frame as this many more.
const STEP_WORK: usize = 128;
const BATCH_WORK: usize = 256 << 10;
/// Write buffers that are kept for reuse, and the largest of them.
const SPARES: usize = 64;
const MAX_SPARE: usize = 256 << 10;

type Slot = usize;

pub struct Streams {
    reader: Reader,
    slots: Slab<Stream>,
    /// A path stays here, without a slot, until its `Closed` has been taken.
    by_peer: HashMap<SocketAddr, Option<Slot>>,
    /// Those with something to read, in the order of their turns.
    ready: VecDeque<Slot>,
    dirty: Vec<Slot>,
    closing: BTreeSet<(Time, Slot)>,
    silent: BTreeSet<(Time, Slot)>,
    spares: Vec<Vec<u8>>,
    news: News,
}

impl Streams {
    pub fn new(framing: Box<dyn Framing>) -> Self {
        Self {
            reader: Reader::new(framing),
            slots: Slab::new(),
            by_peer: HashMap::default(),
            ready: VecDeque::new(),
            dirty: Vec::new(),
            closing: BTreeSet::new(),
            silent: BTreeSet::new(),
            spares: Vec::new(),
            news: News::new(),
        }
    }

    pub fn max_body(&self) -> usize {
        self.reader.framing.max_body().min(u16::MAX.into())
    }

    pub fn len(&self) -> usize {
        self.by_peer.len()
    }

    pub fn contains(&self, peer: SocketAddr) -> bool {
        self.by_peer.contains_key(&peer)
    }

    pub fn has_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    pub fn next_timer(&self) -> Time {
        if self.has_ready() { Time::ZERO } else { self.closing.first().map_or(Time::NEVER, |first| first.0) }
    }

    /// Adds a stream that was accepted, or else dialled. One without a socket ends at once.
    pub fn add(
        &mut self,
        now: Time,
        registry: &Registry,
        peer: SocketAddr,
        socket: io::Result<TcpStream>,
        accepted: bool,
    ) {
        let slot = self.slots.vacant_key();
        let socket = socket.and_then(|mut socket| {
            registry.register(&mut socket, Token(slot), Interest::READABLE | Interest::WRITABLE)?;
            Ok(socket)
        });
        let failure = socket.as_ref().err().map(io::Error::kind);
        self.slots.insert(Stream::new(now, peer.into(), socket.ok(), accepted));
        self.by_peer.insert(peer, Some(slot));
        if accepted {
            self.silent.insert((now, slot));
            self.news.push_back((peer.into(), StreamEvent::Opened));
        }
        if let Some(kind) = failure {
            self.slots[slot].abort(kind, &mut self.news);
        }
    }

    /// Ends the stream that has waited longest without sending a frame, if there is one.
    pub fn make_room(&mut self, now: Time) -> bool {
        let Some(&(since, slot)) = self.silent.first().filter(|first| first.0 + GRACE <= now) else {
            return false;
        };
        self.silent.remove(&(since, slot));
        self.slots[slot].abort(ErrorKind::TimedOut, &mut self.news);
        self.review(slot);
        true
    }

    pub fn prefetch(&self, event: &Event) {
        self.slots.get(event.token().0).inspect(|stream| prefetch::all(*stream));
    }

    pub fn notice(&mut self, event: &Event) {
        if let Some(stream) = self.slots.get_mut(event.token().0) {
            stream.notice(event, &mut self.news);
            self.review(event.token().0);
        }
    }

    /// Gives ready streams a turn each, until a batch is done. Returns the work that it took.
    pub fn read(&mut self, deliver: &mut dyn FnMut(Path, &mut [u8])) -> usize {
        let mut work = 0;
        for _ in 0..self.ready.len() {
            let Some(slot) = self.ready.pop_front_if(|_| work < BATCH_WORK) else { break };
            let Some(stream) = self.slots.get_mut(slot) else { continue };
            if !std::mem::take(&mut stream.in_ready) || !stream.wants_reading() {
                continue;
            }
            let (path, mut frames) = (stream.path, 0);
            let len = stream.read(&mut self.reader, &mut self.news, &mut |frame| {
                frames += 1;
                deliver(path, frame);
            });
            work += len + (1 + frames) * STEP_WORK;
            if frames > 0 && std::mem::take(&mut stream.silent) {
                self.silent.remove(&(stream.opened_at, slot));
            }
            self.review(slot);
        }
        work
    }

    /// Takes all frames up to one that is too long, and writes once to each stream.
    pub fn send(&mut self, frames: &mut Frames) -> io::Result<()> {
        let max_body = self.reader.framing.max_body();
        while let Some((path, body)) = frames.front().filter(|(_, body)| body.len() <= max_body) {
            if let Some(slot) = self.slot(path)
                && let stream = &mut self.slots[slot]
                && stream.takes_frames()
            {
                if !std::mem::replace(&mut stream.in_dirty, true) {
                    self.dirty.push(slot);
                }
                if stream.out.capacity() == 0 {
                    stream.out = self.spares.pop().unwrap_or_default();
                }
                self.reader.framing.write(0, body, &mut stream.out);
            }
            frames.pop_front();
        }
        for index in 0..self.dirty.len() {
            let stream = &mut self.slots[self.dirty[index]];
            stream.in_dirty = false;
            stream.write(&mut self.news);
            self.review(self.dirty[index]);
        }
        self.dirty.clear();
        if frames.is_empty() { Ok(()) } else { Err(ErrorKind::InvalidInput.into()) }
    }

    pub fn command(&mut self, now: Time, path: Path, command: StreamCommand) {
        let Some(slot) = self.slot(path) else { return };
        let stream = &mut self.slots[slot];
        match command {
            StreamCommand::Pause => stream.paused = true,
            StreamCommand::Resume => stream.paused = false,
            StreamCommand::Close if stream.closing_by.is_some() => {}
            StreamCommand::Close => {
                self.closing.insert((now + LINGER, slot));
                stream.close(now + LINGER, &mut self.news);
            }
            StreamCommand::Abort => {
                stream.closing_by.get_or_insert(now);
                stream.abort(ErrorKind::ConnectionAborted, &mut self.news);
            }
        }
        self.review(slot);
    }

    pub fn expire(&mut self, now: Time) {
        while let Some(&(_, slot)) = self.closing.first().filter(|first| first.0 <= now) {
            self.slots[slot].let_go(&mut self.reader, &mut self.news);
            self.review(slot);
        }
    }

    pub fn next_event(&mut self) -> Option<(Path, StreamEvent)> {
        let (path, event) = self.news.pop_front()?;
        if event == StreamEvent::Closed {
            self.by_peer.remove(&path.remote);
        }
        Some((path, event))
    }

    fn slot(&self, path: Path) -> Option<Slot> {
        *self.by_peer.get(&path.remote)?
    }

    /// Puts a stream where it belongs, after anything has happened to it.
    fn review(&mut self, slot: Slot) {
        let stream = &mut self.slots[slot];
        if stream.out.is_empty() {
            let spare = std::mem::take(&mut stream.out);
            if (1..=MAX_SPARE).contains(&spare.capacity()) && self.spares.len() < SPARES {
                self.spares.push(spare);
            }
        }
        if stream.is_done() {
            let stream = self.slots.remove(slot);
            self.closing.remove(&(stream.closing_by.unwrap_or_default(), slot));
            self.silent.remove(&(stream.opened_at, slot));
            self.by_peer.insert(stream.path.remote, None);
            self.news.push_back((stream.path, StreamEvent::Closed));
        } else if stream.wants_reading() && !std::mem::replace(&mut stream.in_ready, true) {
            self.ready.push_back(slot);
        }
    }
}

impl Drop for Streams {
    fn drop(&mut self) {
        for (_, stream) in &mut self.slots {
            stream.close_now(&mut self.reader, &mut self.news);
        }
    }
}
