//! An endpoint's transports, and the two halves of its I/O step.

use std::io::{self, ErrorKind};

use super::Machine;
use crate::Time;
use crate::base::limits::MIN_FRAME;
use crate::link::{Arrival, Carrier, Route};
use crate::transport::{Frames, Registry, Transport, Waker};

/// Batches taken from one transport in one step, so that a flood cannot keep a poll from returning.
const RECEIVE_BATCHES: usize = 256;
/// Batches sent in one step, so that a fast sender still gets to read its acknowledgements.
const SEND_BATCHES: usize = 4096;
/// How soon a transport that would block is tried again, in microseconds.
const RETRY: u64 = 1000;

pub(super) struct Wires {
    transports: Vec<(Carrier, Box<dyn Transport>)>,
    out: Vec<Frames>,
    /// How many of the transports can wake the loop.
    registered: usize,
    /// When work that a step had to leave should be taken up.
    resume_receiving: Time,
    resume_sending: Time,
}

impl Wires {
    pub fn new() -> Self {
        Self {
            transports: Vec::new(),
            out: Vec::new(),
            registered: 0,
            resume_receiving: Time::NEVER,
            resume_sending: Time::NEVER,
        }
    }

    pub fn add(&mut self, transport: Box<dyn Transport>, udp_payload: usize) -> io::Result<Carrier> {
        let max_frame = transport.max_frame().unwrap_or(udp_payload);
        if max_frame < MIN_FRAME {
            return Err(io::Error::other(format!(
                "a transport must carry frames of at least {MIN_FRAME} bytes"
            )));
        }
        let (index, max_frame) = (self.transports.len() as u16, max_frame.try_into().unwrap_or(u16::MAX));
        let carrier = Carrier { index, max_frame, lossless: transport.is_lossless() };
        self.transports.push((carrier, transport));
        self.out.push(Frames::default());
        Ok(carrier)
    }

    #[inline]
    pub fn register(&mut self, waker: &Waker) -> io::Result<()> {
        while let Some((_, transport)) = self.transports.get_mut(self.registered) {
            transport.register(&Registry(waker.clone()))?;
            self.registered += 1;
            // Frames that came before this woke nobody.
            self.resume_receiving = Time::ZERO;
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.transports.is_empty()
    }

    pub fn has_port(&self, port: u16) -> bool {
        self.transports.iter().any(|(_, transport)| transport.local_addr().port() == port)
    }

    #[inline]
    pub fn next_timer(&self) -> Time {
        let own = self.resume_receiving.min(self.resume_sending);
        self.transports.iter().map(|(_, transport)| transport.next_timer()).fold(own, Time::min)
    }

    pub fn is_blocked(&self) -> bool {
        self.out.iter().any(|frames| !frames.is_empty())
    }

    #[inline]
    pub fn receive(&mut self, machine: &mut impl Machine, arrival: Arrival) {
        self.resume_receiving = Time::NEVER;
        for index in 0..self.transports.len() {
            let mut failed = false;
            let drained = (0..RECEIVE_BATCHES).any(|_| {
                let (carrier, transport) = &mut self.transports[index];
                let received = transport.receive(arrival.now, &mut |path, frame| {
                    machine.handle_frame(arrival, Route { carrier: *carrier, path }, frame, &mut self.out)
                });
                self.tend_streams(machine, arrival.now);
                match received {
                    Ok(more) => !more,
                    Err(error) if error.kind() == ErrorKind::WouldBlock => true,
                    Err(error) => {
                        log::debug!("cannot receive: {error}");
                        failed = true;
                        false
                    }
                }
            });
            if !drained {
                self.resume_receiving =
                    self.resume_receiving.min(arrival.now.plus_micros(if failed { RETRY } else { 0 }));
            }
        }
    }

    #[inline]
    pub fn flush(&mut self, machine: &mut impl Machine, now: Time) {
        for _ in 0..SEND_BATCHES {
            let done = machine.transmit(now, &mut self.out);
            self.send(machine, now);
            self.tend_streams(machine, now);
            let blocked = self.is_blocked();
            if done || blocked {
                return self.resume_sending = if blocked { now.plus_micros(RETRY) } else { Time::NEVER };
            }
        }
        self.resume_sending = now;
    }

    /// Passes the transports' news up and the machine's commands down, until there is no more of either.
    #[inline]
    fn tend_streams(&mut self, machine: &mut impl Machine, now: Time) {
        loop {
            for (carrier, transport) in &mut self.transports {
                while let Some((path, event)) = transport.next_stream_event() {
                    machine.handle_stream(now, Route { carrier: *carrier, path }, event);
                }
            }
            let Some((route, command)) = machine.next_command() else { return };
            // A close must not overtake the frames before it.
            self.send(machine, now);
            if let Some((_, transport)) = self.transports.get_mut(usize::from(route.carrier.index)) {
                transport.command(now, route.path, command);
            }
        }
    }

    #[inline]
    fn send(&mut self, machine: &mut impl Machine, now: Time) {
        for ((carrier, transport), frames) in self.transports.iter_mut().zip(&mut self.out) {
            while !frames.is_empty()
                && let Err(error) = transport.send(now, frames)
                && error.kind() != ErrorKind::WouldBlock
            {
                log::debug!("cannot send: {error}");
                frames.pop_front();
                machine.handle_send_error(carrier.index, error.kind());
            }
        }
    }
}
