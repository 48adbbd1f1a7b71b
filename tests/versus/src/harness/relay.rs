//! A UDP relay that counts bytes and, as a bad link, delays and drops datagrams.

use std::collections::VecDeque;
use std::iter;
use std::net::{SocketAddr, UdpSocket};
use std::ops::Range;
use std::os::fd::AsFd;
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::Result;
use fastrand::Rng;
use nix::poll::{PollFd, PollFlags, ppoll};

use crate::os::socket;

/// Each way.
const DELAY: Duration = Duration::from_millis(50);
const LOSS: f64 = 0.05;
const IP_AND_UDP_HEADERS: usize = 28;

/// When each datagram was offered to the link, and its size on the wire.
type Log = Vec<(Instant, usize)>;

/// Runs on a thread of its own until it is finished or dropped.
pub struct Relay {
    pub address: SocketAddr,
    running: Sender<()>,
    thread: JoinHandle<Result<Log>>,
}

impl Relay {
    pub fn start(server: SocketAddr, lossy: bool, seed: u64) -> Result<Self> {
        let front = socket::bind()?;
        let address = front.local_addr()?;
        let link = Link {
            front,
            server,
            lossy,
            flows: Vec::new(),
            seeds: Rng::with_seed(seed),
            queue: VecDeque::new(),
            log: Vec::new(),
        };
        let (running, stop) = mpsc::channel();
        Ok(Self { address, running, thread: thread::spawn(move || link.run(&stop)) })
    }

    /// Returns the bytes sent both ways during `window`, with headers, whether they arrived or not.
    pub fn finish(self, window: Range<Instant>) -> Result<usize> {
        drop(self.running);
        let log = self.thread.join().expect("the relay does not panic")?;
        Ok(log.iter().filter(|(time, _)| window.contains(time)).map(|(_, bytes)| bytes).sum())
    }
}

#[derive(Clone, Copy)]
enum Towards {
    Server,
    Client,
}

/// One client's path. The server sees it as a socket of its own.
struct Flow {
    client: SocketAddr,
    back: UdpSocket,
    /// One for each direction, so that the losses do not depend on how the two interleave.
    dice: [Rng; 2],
}

struct Delayed {
    due: Instant,
    flow: usize,
    towards: Towards,
    datagram: Vec<u8>,
}

struct Link {
    front: UdpSocket,
    server: SocketAddr,
    lossy: bool,
    flows: Vec<Flow>,
    seeds: Rng,
    queue: VecDeque<Delayed>,
    log: Log,
}

impl Link {
    fn run(mut self, stop: &Receiver<()>) -> Result<Log> {
        let mut buffer = vec![0; 1 << 16];
        while stop.try_recv() == Err(TryRecvError::Empty) {
            for flow in self.wait()? {
                while let Ok(length) = self.flows[flow].back.recv(&mut buffer) {
                    self.offer(flow, Towards::Client, &buffer[..length]);
                }
            }
            while let Ok((length, client)) = self.front.recv_from(&mut buffer) {
                let flow = self.flow_of(client)?;
                self.offer(flow, Towards::Server, &buffer[..length]);
            }
            while let Some(next) = self.queue.pop_front_if(|next| next.due <= Instant::now()) {
                let flow = &self.flows[next.flow];
                match next.towards {
                    Towards::Server => flow.back.send_to(&next.datagram, self.server)?,
                    Towards::Client => self.front.send_to(&next.datagram, flow.client)?,
                };
            }
        }
        Ok(self.log)
    }

    /// Waits for a datagram to arrive or fall due, and returns the flows on which the server has sent.
    fn wait(&self) -> Result<Vec<usize>> {
        let timeout =
            self.queue.front().map_or(DELAY, |next| next.due.saturating_duration_since(Instant::now()));
        let sockets = self.flows.iter().map(|flow| &flow.back).chain(iter::once(&self.front));
        let mut sources: Vec<_> =
            sockets.map(|socket| PollFd::new(socket.as_fd(), PollFlags::POLLIN)).collect();
        ppoll(&mut sources, Some(timeout.into()), None)?;
        Ok((0..self.flows.len()).filter(|&flow| sources[flow].any() == Some(true)).collect())
    }

    fn flow_of(&mut self, client: SocketAddr) -> Result<usize> {
        if let Some(known) = self.flows.iter().position(|flow| flow.client == client) {
            return Ok(known);
        }
        self.flows.push(Flow { client, back: socket::bind()?, dice: [self.seeds.fork(), self.seeds.fork()] });
        Ok(self.flows.len() - 1)
    }

    fn offer(&mut self, flow: usize, towards: Towards, datagram: &[u8]) {
        let now = Instant::now();
        self.log.push((now, IP_AND_UDP_HEADERS + datagram.len()));
        let (delay, loss) = if self.lossy { (DELAY, LOSS) } else { (Duration::ZERO, 0.0) };
        if self.flows[flow].dice[towards as usize].f64() >= loss {
            self.queue.push_back(Delayed { due: now + delay, flow, towards, datagram: datagram.to_vec() });
        }
    }
}
