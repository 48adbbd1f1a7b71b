//! A transport that is driven by hand, on a clock that moves only when told to.

use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};

use netcore::Time;
use netcore::transport::{Frames, Framing, Path, StreamCommand, StreamEvent, Tcp, Transport};
use netcore_tests::{ms, poll_until};
use socket2::{Domain, Socket, Type};

pub const ANY_PORT: &str = "127.0.0.1:0";

pub struct End {
    pub transport: Box<dyn Transport>,
    pub now: Time,
    frames: Vec<(Path, Vec<u8>)>,
    events: Vec<(Path, StreamEvent)>,
}

pub fn listen(framing: impl Framing) -> Tcp {
    Tcp::listen(ANY_PORT.parse().unwrap(), framing).unwrap()
}

impl End {
    pub fn new(transport: Box<dyn Transport>) -> Self {
        Self { transport, now: Time::ZERO, frames: Vec::new(), events: Vec::new() }
    }

    pub fn listen(framing: impl Framing) -> Self {
        Self::new(Box::new(listen(framing)))
    }

    /// A socket that the transport has yet to accept, and its path.
    pub fn knock(&self) -> (TcpStream, Path) {
        let socket = TcpStream::connect(self.transport.local_addr()).unwrap();
        socket.set_nodelay(true).unwrap();
        let path = socket.local_addr().unwrap().into();
        (socket, path)
    }

    pub fn accept(&mut self) -> (TcpStream, Path) {
        let (socket, path) = self.knock();
        self.expect(path, &[StreamEvent::Opened]);
        (socket, path)
    }

    pub fn receive(&mut self) -> bool {
        let more =
            self.transport.receive(self.now, &mut |path, frame| self.frames.push((path, frame.into())));
        self.collect();
        more.unwrap()
    }

    /// Receives until the transport has nothing left to do.
    pub fn settle(&mut self) {
        poll_until(|| !self.receive() && self.transport.next_timer() > self.now);
    }

    pub fn send(&mut self, path: Path, body: &[u8]) {
        let mut frames = Frames::default();
        frames.push(path, body);
        self.transport.send(self.now, &mut frames).unwrap();
        assert!(frames.is_empty());
        self.collect();
    }

    /// Sends until the stream is full, and returns how many frames that took.
    pub fn fill(&mut self, path: Path, body: &[u8]) -> usize {
        let mut sent = 0;
        while !self.events.contains(&(path, StreamEvent::Full)) {
            assert!(sent * body.len() < 256 << 20, "it never became full");
            self.send(path, body);
            sent += 1;
        }
        assert_eq!(self.events(path), [StreamEvent::Full]);
        sent
    }

    pub fn command(&mut self, path: Path, command: StreamCommand) {
        self.transport.command(self.now, path, command);
        self.collect();
    }

    #[track_caller]
    pub fn until(&mut self, mut done: impl FnMut(&mut Self) -> bool) {
        poll_until(|| {
            done(self) || {
                if !self.receive() {
                    std::thread::sleep(ms(1));
                }
                false
            }
        });
    }

    /// Waits for as many events as are expected, and takes them.
    #[track_caller]
    pub fn expect(&mut self, path: Path, expected: &[StreamEvent]) {
        self.until(|end| end.events.iter().filter(|event| event.0 == path).count() >= expected.len());
        assert_eq!(self.events(path), expected);
    }

    #[track_caller]
    pub fn expect_frames(&mut self, path: Path, expected: &[impl AsRef<[u8]>]) {
        let mut frames = Vec::new();
        self.until(|end| {
            frames.extend(end.frames(path));
            frames.len() >= expected.len()
        });
        assert!(frames.iter().eq(expected.iter().map(AsRef::as_ref)), "other frames came");
    }

    pub fn events(&mut self, path: Path) -> Vec<StreamEvent> {
        self.events.extract_if(.., |event| event.0 == path).map(|event| event.1).collect()
    }

    pub fn frames(&mut self, path: Path) -> Vec<Vec<u8>> {
        self.frames.extract_if(.., |frame| frame.0 == path).map(|frame| frame.1).collect()
    }

    /// Runs a blocking peer on a thread, while the transport is served.
    pub fn beside<T: Send>(&mut self, peer: impl FnOnce() -> T + Send) -> T {
        std::thread::scope(|scope| {
            let peer = scope.spawn(peer);
            self.until(|_| peer.is_finished());
            peer.join().unwrap()
        })
    }

    fn collect(&mut self) {
        self.events.extend(std::iter::from_fn(|| self.transport.next_stream_event()));
    }
}

pub fn framed(framing: &impl Framing, bodies: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut bytes = Vec::new();
    bodies.iter().for_each(|body| framing.write(0, body.as_ref(), &mut bytes));
    bytes
}

pub fn put(mut socket: &TcpStream, bytes: &[u8]) {
    socket.write_all(bytes).unwrap();
}

/// Everything up to an orderly end.
pub fn rest(mut socket: &TcpStream) -> Vec<u8> {
    let mut bytes = Vec::new();
    socket.read_to_end(&mut bytes).unwrap();
    bytes
}

/// Whether the other side has closed. What it sent is discarded.
pub fn is_closed(mut socket: &TcpStream) -> bool {
    socket.set_nonblocking(true).unwrap();
    !std::io::copy(&mut socket, &mut std::io::sink())
        .is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
}

/// An address that refuses connections, for as long as the sockets are kept.
pub fn refusing() -> (SocketAddr, impl Sized) {
    let listener = TcpListener::bind(ANY_PORT).unwrap();
    let socket = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    (socket.local_addr().unwrap(), (listener, socket))
}

/// Runs a test in a process of its own, with the heap to itself and few file descriptors.
#[cfg(unix)]
pub fn alone(test: impl FnOnce()) {
    netcore_tests::in_child(&[], "ulimit -n 128", test);
}

pub fn connect_from(from: SocketAddr, to: SocketAddr) -> std::io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(from), Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    socket.bind(&from.into())?;
    socket.connect(&to.into()).map(|()| socket)
}
