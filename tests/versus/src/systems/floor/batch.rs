//! Many datagrams for each system call.

use std::array;
use std::io::{IoSlice, IoSliceMut};
use std::net::UdpSocket;
use std::ops::Range;
use std::os::fd::AsRawFd;

use nix::errno::Errno;
use nix::sys::socket::{MsgFlags, MultiHeaders, SockaddrIn, recvmmsg, sendmmsg};

/// The largest datagram, as large as quinn's get. The socket cuts longer sends to this size (GSO).
pub const SEGMENT: usize = 1452;
/// The most that one send may carry.
const TRAIN: usize = 44 * SEGMENT;
const BATCH: usize = 32;

pub struct Incoming {
    headers: MultiHeaders<SockaddrIn>,
    buffers: Box<[[u8; SEGMENT]; BATCH]>,
}

impl Incoming {
    pub fn new() -> Self {
        Self { headers: MultiHeaders::preallocate(BATCH, None), buffers: Box::new([[0; SEGMENT]; BATCH]) }
    }

    pub fn drain(&mut self, socket: &UdpSocket, mut on_datagram: impl FnMut(SockaddrIn, &mut [u8])) {
        loop {
            let mut slices = self.buffers.each_mut().map(|buffer| [IoSliceMut::new(buffer)]);
            let mut arrivals = [None; BATCH];
            match recvmmsg(socket.as_raw_fd(), &mut self.headers, &mut slices, MsgFlags::empty(), None) {
                Ok(datagrams) => {
                    for (arrival, datagram) in arrivals.iter_mut().zip(datagrams) {
                        *arrival = datagram.address.map(|from| (from, datagram.bytes));
                    }
                }
                Err(error) => assert_eq!(error, Errno::EAGAIN, "the floor fails to receive"),
            }
            for (&(from, length), buffer) in arrivals.iter().flatten().zip(self.buffers.iter_mut()) {
                on_datagram(from, &mut buffer[..length]);
            }
            if arrivals[BATCH - 1].is_none() {
                return;
            }
        }
    }
}

pub struct Outgoing {
    headers: MultiHeaders<SockaddrIn>,
    bytes: Vec<u8>,
    /// Each train is full segments and at most one short one, for the address of the same index.
    trains: Vec<Range<usize>>,
    addresses: Vec<Option<SockaddrIn>>,
}

impl Outgoing {
    pub fn new() -> Self {
        let headers = MultiHeaders::preallocate(BATCH, None);
        Self { headers, bytes: Vec::new(), trains: Vec::new(), addresses: Vec::new() }
    }

    /// Queues the datagram that `write` appends to the buffer.
    pub fn push(&mut self, socket: &UdpSocket, to: SockaddrIn, write: impl FnOnce(&mut Vec<u8>)) {
        let continues = self.addresses.last() == Some(&Some(to))
            && self.trains.last().is_some_and(|train| train.len() % SEGMENT == 0 && train.len() < TRAIN);
        if !continues {
            // Sending early keeps the buffer in the cache, and the receiver busy.
            if self.trains.len() == BATCH || self.bytes.len() >= TRAIN {
                self.send(socket);
            }
            self.trains.push(self.bytes.len()..self.bytes.len());
            self.addresses.push(Some(to));
        }
        write(&mut self.bytes);
        self.trains.last_mut().expect("a train is open").end = self.bytes.len();
    }

    pub fn send(&mut self, socket: &UdpSocket) {
        if self.trains.is_empty() {
            return;
        }
        let slices: [_; BATCH] =
            array::from_fn(|i| [IoSlice::new(&self.bytes[self.trains.get(i).cloned().unwrap_or_default()])]);
        let sent =
            sendmmsg(socket.as_raw_fd(), &mut self.headers, &slices, &self.addresses, [], MsgFlags::empty());
        assert_eq!(sent.map(Iterator::count), Ok(self.trains.len()), "the floor fails to send");
        self.bytes.clear();
        self.trains.clear();
        self.addresses.clear();
    }
}
