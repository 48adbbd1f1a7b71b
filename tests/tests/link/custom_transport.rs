//! A transport that a game wrote, with everything that one may do.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use netcore::prelude::*;
use netcore::transport::{Frames, Path, Registry, Transport, Waker};
use netcore::{Conditions, DropReason, Limits};
use netcore_tests::{poll_until, secs};

use crate::game::{Game, View};
use crate::sockets::Pair;

type Queue = Arc<Mutex<(VecDeque<Vec<u8>>, Option<Waker>)>>;

/// One end of a pipe, which hands over one frame in each call.
#[derive(Clone, Default)]
struct Pipe {
    inbox: Queue,
    outbox: Queue,
    max_frame: usize,
    /// Every so many frames, sending and receiving fail like this.
    send_fault: Option<(usize, ErrorKind)>,
    receive_fault: Option<(usize, ErrorKind)>,
    sends: usize,
    receives: usize,
}

fn fail(fault: Option<(usize, ErrorKind)>, count: &mut usize) -> io::Result<()> {
    *count += 1;
    fault.filter(|(every, _)| count.is_multiple_of(*every)).map_or(Ok(()), |(_, kind)| Err(kind.into()))
}

impl Transport for Pipe {
    fn local_addr(&self) -> SocketAddr {
        ([127, 0, 0, 1], 1).into()
    }

    fn register(&mut self, registry: &Registry) -> io::Result<()> {
        self.inbox.lock().unwrap().1 = Some(registry.waker());
        Ok(())
    }

    fn receive(&mut self, _: Time, deliver: &mut dyn FnMut(Path, &mut [u8])) -> io::Result<bool> {
        fail(self.receive_fault, &mut self.receives)?;
        let mut frame = self.inbox.lock().unwrap().0.pop_front().ok_or(ErrorKind::WouldBlock)?;
        deliver(self.local_addr().into(), &mut frame);
        Ok(true)
    }

    fn send(&mut self, _: Time, frames: &mut Frames) -> io::Result<()> {
        while let Some((_, frame)) = frames.front() {
            assert!(frame.len() <= self.max_frame, "a frame of {} bytes", frame.len());
            fail(self.send_fault, &mut self.sends)?;
            let (queue, waker) = &mut *self.outbox.lock().unwrap();
            queue.push_back(frame.to_vec());
            waker.iter().for_each(Waker::wake);
            frames.pop_front();
        }
        Ok(())
    }

    fn max_frame(&self) -> Option<usize> {
        Some(self.max_frame)
    }
}

fn pipe(max_frame: usize) -> Pipe {
    Pipe { max_frame, ..Pipe::default() }
}

fn join_over(pipe: Pipe, client: ClientConfig) -> Pair {
    let other = Pipe { inbox: pipe.outbox.clone(), outbox: pipe.inbox.clone(), ..pipe.clone() };
    Pair::join(Server::builder().transport(pipe), client.transport(move |_| Ok(other.clone())), "127.0.0.1")
}

#[test]
fn the_smallest_and_the_largest_frames_carry_everything() {
    for max_frame in [640, 65_535, 1 << 20] {
        join_over(pipe(max_frame), Client::builder()).transfer(500_000);
    }
}

#[test]
fn conditions_keep_to_the_frame_size_of_what_they_wrap() {
    join_over(pipe(640), Client::builder().conditions(Conditions::new())).transfer(10_000);
}

#[test]
fn a_transport_with_too_small_frames_is_refused() {
    let error = Server::builder().transport(pipe(639)).start(&mut ()).err().unwrap();
    assert!(error.to_string().contains("at least 640 bytes"), "{error}");
}

#[test]
fn frames_that_would_block_are_offered_again() {
    let mut pair =
        join_over(Pipe { send_fault: Some((3, ErrorKind::WouldBlock)), ..pipe(1200) }, Client::builder());
    pair.transfer(100_000);
    assert_eq!(pair.server.net().drops().get(DropReason::SendFailed), 0);
    assert_eq!(pair.client.net().stats().drops.get(DropReason::SendFailed), 0);
}

#[test]
fn a_send_error_costs_one_frame_and_is_counted() {
    let mut pair =
        join_over(Pipe { send_fault: Some((10, ErrorKind::Other)), ..pipe(1200) }, Client::builder());
    pair.transfer(100_000);
    assert!(pair.server.net().drops().get(DropReason::SendFailed) >= 10);
    assert!(pair.client.net().stats().drops.get(DropReason::SendFailed) >= 10);
}

#[test]
fn a_receive_error_disturbs_nothing() {
    let faulty = Pipe { receive_fault: Some((2, ErrorKind::ConnectionReset)), ..pipe(1200) };
    join_over(faulty, Client::builder()).transfer(100_000);
}

#[test]
fn a_client_that_cannot_send_at_all_fails_as_unreachable() {
    let (broken, mut view) =
        (Pipe { send_fault: Some((1, ErrorKind::NetworkDown)), ..pipe(1200) }, View::default());
    let mut client =
        Client::builder().transport(move |_| Ok(broken.clone())).connect("127.0.0.1:1", &mut view).unwrap();
    poll_until(|| client.poll(&mut view, secs(1)).is_ok() && !client.is_running());
    assert!(matches!(view.0.failures[..], [ConnectFailure::Unreachable(_)]));
}

#[test]
fn a_burst_beyond_one_polls_budget_is_finished_without_another_wake_up() {
    let (pipe, mut game, mut limits) = (pipe(1200), Game::default(), Limits::default());
    limits.max_stall = secs(0);
    let mut server =
        Server::builder().transport(pipe.clone()).limits(limits).tick_rate(0).start(&mut game).unwrap();
    server.poll(&mut game, secs(0)).unwrap();
    pipe.inbox.lock().unwrap().0.extend(vec![vec![0xff]; 5000]);
    server.poll(&mut game, secs(0)).unwrap();
    assert!((1..5000).contains(&server.net().drops().total()), "one poll does a bounded amount");
    // A poll that slept here would outlast the deadline.
    poll_until(|| server.net().drops().total() == 5000 || server.poll(&mut game, secs(61)).is_err());
    assert_eq!(server.net().drops().get(DropReason::Malformed), 5000);
}
