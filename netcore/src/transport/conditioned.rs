//! A transport behind [`Conditions`].

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;

use foldhash::HashMap;

use super::{Conditions, Frames, Path, Registry, Shaper, StreamCommand, StreamEvent, Transport};
use crate::{Limits, Time};

/// A frame, or something about a stream that must keep its place among the frames.
#[derive(Clone)]
enum Item<T> {
    Frame(Vec<u8>),
    Mark(T),
}

pub(super) struct Conditioned {
    transport: Box<dyn Transport>,
    inbound: Shaper<(Path, Item<StreamEvent>)>,
    outbound: Shaper<(Path, Item<StreamCommand>)>,
    due: Frames,
    /// Given once `due` has been sent.
    due_command: Option<(Path, StreamCommand)>,
    retry_at: Time,
    /// The streams that are full, with the frames that have come due for them since.
    full: HashMap<Path, VecDeque<Vec<u8>>>,
    /// Frames that waited for a stream which has room again.
    resumed: VecDeque<(Path, Vec<u8>)>,
    /// The streams whose `Close` (false) or `Closed` (true) is on its way.
    closing: HashMap<Path, bool>,
    news: VecDeque<(Path, StreamEvent)>,
}

impl Conditioned {
    pub fn new(transport: Box<dyn Transport>, conditions: Conditions) -> Self {
        Self {
            transport,
            inbound: Shaper::new(conditions, 0),
            outbound: Shaper::new(conditions, 1),
            due: Frames::default(),
            due_command: None,
            retry_at: Time::NEVER,
            full: HashMap::default(),
            resumed: VecDeque::new(),
            closing: HashMap::default(),
            news: VecDeque::new(),
        }
    }

    fn release_outbound(&mut self, now: Time) {
        self.retry_at = Time::NEVER;
        loop {
            self.collect_news(now);
            self.fill_due(now);
            if self.due.is_empty() {
                let Some((path, command)) = self.due_command.take() else { return };
                self.close(now, path, command);
                continue;
            }
            match self.transport.send(now, &mut self.due) {
                Err(error) if error.kind() != io::ErrorKind::WouldBlock => self.due.pop_front(),
                Ok(()) if self.due.is_empty() => {}
                _ => return self.retry_at = now.plus_micros(1000),
            }
        }
    }

    /// The path is not left among the closing, as it may have no stream, and then no `Closed` comes.
    fn close(&mut self, now: Time, path: Path, command: StreamCommand) {
        self.closing.remove(&path);
        self.inbound.retain(|(from, _)| *from != path);
        self.transport.command(now, path, command);
    }

    fn fill_due(&mut self, now: Time) {
        while !self.due.is_full() && self.due_command.is_none() {
            let resumed = self.resumed.pop_front().map(|(path, frame)| (path, Item::Frame(frame)));
            match resumed.or_else(|| self.outbound.pop(now)) {
                Some((path, Item::Frame(frame))) => match self.full.get_mut(&path) {
                    Some(waiting) => waiting.push_back(frame),
                    None => self.due.push(path, &frame),
                },
                Some((path, Item::Mark(command))) => {
                    self.full.remove(&path).iter().flatten().for_each(|frame| self.due.push(path, frame));
                    self.due_command = Some((path, command));
                }
                None => return,
            }
        }
    }

    fn collect_news(&mut self, now: Time) {
        while let Some((path, event)) = self.transport.next_stream_event() {
            match event {
                StreamEvent::Full => drop(self.full.entry(path).or_default()),
                StreamEvent::Drained => {
                    let waiting = self.full.remove(&path).unwrap_or_default();
                    waiting.into_iter().rev().for_each(|frame| self.resumed.push_front((path, frame)));
                }
                StreamEvent::Closed => {
                    self.closing.insert(path, true);
                    self.outbound.retain(|(to, _)| *to != path);
                }
                _ => {}
            }
            match event {
                StreamEvent::Full | StreamEvent::Drained => self.report(path, event),
                _ => self.inbound.push_in_order(now, (path, Item::Mark(event))),
            }
        }
    }

    fn report(&mut self, path: Path, event: StreamEvent) {
        if event == StreamEvent::Closed {
            self.closing.remove(&path);
        }
        if !self.closing.contains_key(&path) {
            self.news.push_back((path, event));
        }
    }
}

impl Transport for Conditioned {
    fn local_addr(&self) -> SocketAddr {
        self.transport.local_addr()
    }

    fn register(&mut self, registry: &Registry) -> io::Result<()> {
        self.transport.register(registry)
    }

    fn receive(&mut self, now: Time, deliver: &mut dyn FnMut(Path, &mut [u8])) -> io::Result<bool> {
        let inbound = &mut self.inbound;
        let more = self.transport.receive(now, &mut |path, frame| {
            inbound.push(now, frame.len(), (path, Item::Frame(frame.to_vec())));
        });
        self.release_outbound(now);
        while let Some((path, item)) = self.inbound.pop(now) {
            match item {
                Item::Frame(_) if self.closing.contains_key(&path) => {}
                Item::Frame(mut frame) => deliver(path, &mut frame),
                // The event must be taken before the frames that follow it.
                Item::Mark(event) => {
                    self.report(path, event);
                    return Ok(true);
                }
            }
        }
        more
    }

    fn send(&mut self, now: Time, frames: &mut Frames) -> io::Result<()> {
        while let Some((path, frame)) = frames.front() {
            if !self.closing.contains_key(&path) {
                self.outbound.push(now, frame.len(), (path, Item::Frame(frame.to_vec())));
            }
            frames.pop_front();
        }
        self.release_outbound(now);
        Ok(())
    }

    /// Larger frames would make a share of lost frames mean something else than it does for UDP.
    fn max_frame(&self) -> Option<usize> {
        self.transport.max_frame().map(|max_frame| max_frame.min(Limits::default().udp_payload))
    }

    fn next_timer(&self) -> Time {
        let outbound = if self.due.is_empty() { self.outbound.next_arrival() } else { self.retry_at };
        outbound.min(self.inbound.next_arrival()).min(self.transport.next_timer())
    }

    fn next_stream_event(&mut self) -> Option<(Path, StreamEvent)> {
        self.news.pop_front()
    }

    fn command(&mut self, now: Time, path: Path, command: StreamCommand) {
        match command {
            _ if self.closing.get(&path) == Some(&true) => {}
            StreamCommand::Pause | StreamCommand::Resume => self.transport.command(now, path, command),
            StreamCommand::Close => {
                self.closing.insert(path, false);
                self.outbound.push_in_order(now, (path, Item::Mark(command)));
            }
            StreamCommand::Abort => {
                self.full.remove(&path);
                self.close(now, path, command);
            }
        }
        self.release_outbound(now);
    }
}
