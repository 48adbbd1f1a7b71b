//! Slow readers, floods, bad input and a want of file descriptors.

use std::io::{self, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::sync::{Arc, Mutex};

use netcore::Time;
use netcore::prelude::*;
use netcore::transport::StreamEvent::{Closed, Full, Opened};
use netcore::transport::*;
use netcore_tests::{ms, poll_until, secs};

use crate::end::*;
use crate::meter::{KIB, MIB, Meter};
use crate::relay::Relay;
use crate::world::*;

#[test]
fn calls_sent_with_a_close_arrive_although_input_is_unread() {
    for server_closes in [true, false] {
        let mut world = World::tcp();
        let player = world.join();
        let up = |count, payload: &[u8]| (0..count).for_each(|n| player.net.rpc(&Note(n, payload)).unwrap());
        let down = |count, payload: &[u8]| {
            (0..count).for_each(|n| world.net.rpc(player.id, &Note(n, payload)).unwrap())
        };
        if server_closes {
            up(1000, &[0; 1000]);
            player.net.flush();
            down(100, &[0; 5000]);
            world.net.close_connection(player.id, "bye");
            world.net.flush();
        } else {
            down(1000, &[0; 1000]);
            world.net.flush();
            up(100, &[0; 5000]);
            player.net.disconnect();
            player.net.flush();
        }
        world.until(|world| !world.game.endings.is_empty() && !world.seen(0).endings.is_empty());
        let (other, reason) =
            if server_closes { (world.seen(0), "kicked: bye") } else { (&world.game, "left") };
        assert!(other.notes.iter().copied().eq(0..100));
        assert_eq!(other.endings, [reason]);
    }
}

#[cfg(unix)]
#[test]
fn a_player_who_stops_reading_costs_bounded_memory_and_no_spinning() {
    alone(|| {
        let (meter, mut config) = (Meter::new(), Server::builder().listen(TCP).tick_rate(0));
        config.limits.send_queue = 16 << 20;
        config.limits.message_to_client = 1 << 20;
        let mut world = World::new(config);
        let relay = Relay::to(world.net.local_addr());
        let (slow, other) = (world.join_at(relay.address), world.join());
        relay.set_stalled(true);
        let (before, payload) = (meter.live(), [0; 100_000]);
        (0..100).for_each(|_| world.net.rpc(slow.id, &Note(0, &payload)).unwrap());
        world.exchange(&other);

        let (end, mut polls) = (world.net.time() + secs(1), 0);
        while world.net.time() < end {
            world.server.poll(&mut world.game, ms(100)).unwrap();
            polls += 1;
        }
        assert!(polls < 200, "{polls} polls in a second");

        while world.game.endings.is_empty() {
            world.net.rpc(slow.id, &Note(0, &payload)).unwrap();
            world.exchange(&other);
            // A queue grows by doubling.
            assert!(meter.live() - before < 2 * 16 * MIB + 4 * MIB);
        }
        assert_eq!(world.game.endings, [DisconnectReason::TooSlow.to_string()]);
        world.until(|_| meter.live() - before < MIB);
    });
}

#[test]
fn a_burst_of_accepts_and_of_frames_is_handled_with_nothing_more_to_wake_the_loop() {
    // No more than the oldest systems' backlog, and twice what is accepted at once.
    const PEERS: usize = 128;
    let mut end = End::listen(LengthPrefix);
    let peers = Vec::from_iter((0..PEERS).map(|_| end.knock()));
    let burst = framed(&LengthPrefix, &[b"a"; 5000]);
    peers.iter().for_each(|(socket, _)| put(socket, &burst));
    let (mut opened, mut frames) = (0, 0);
    while end.transport.receive(Time::ZERO, &mut |_, _| frames += 1).unwrap()
        || end.transport.next_timer() == Time::ZERO
    {
        opened += std::iter::from_fn(|| end.transport.next_stream_event())
            .filter(|event| event.1 == Opened)
            .count();
    }
    assert_eq!((opened, frames), (PEERS, PEERS * 5000));
}

#[test]
fn streams_that_never_run_dry_take_turns_and_let_the_loop_go_on() {
    let mut end = End::listen(LengthPrefix);
    let (loud, (quiet, quiet_path)) = ([(); 3].map(|()| end.accept().0), end.accept());
    let top_up = |mut socket: &TcpStream| {
        socket.set_nonblocking(true).unwrap();
        // Zeros are empty frames wherever they are cut.
        while socket.write(&[0; 1 << 16]).is_ok() {}
    };
    loud.iter().for_each(top_up);
    put(&quiet, b"\0\0\0\x01a");
    let mut served = false;
    poll_until(|| {
        let lets_go = (0..100).any(|_| {
            loud.iter().for_each(top_up);
            !end.transport.receive(Time::ZERO, &mut |path, _| served |= path == quiet_path).unwrap()
        });
        assert!(lets_go);
        served
    });
}

#[test]
fn a_stranger_who_asks_and_never_reads_is_closed_before_much_waits_for_it() {
    let (events, mut config) = (Arc::new(Mutex::new(Vec::new())), Server::builder());
    config.limits.connect_timeout = secs(3600);
    let mut world = World::new(config.transport(Watched(listen(LengthPrefix), events.clone())));
    let stranger = world.stranger();
    // Each is for an unknown connection, and earns a reset: a poll answers this many.
    let packets = framed(&LengthPrefix, &[[0x10; 40]; 256]);
    world.until(|_| (&stranger).write_all(&packets).is_err());
    assert_eq!(*events.lock().unwrap(), [Opened, Full, Closed]);
}

/// Notes the events that it passes on.
struct Watched(Tcp, Arc<Mutex<Vec<StreamEvent>>>);

impl Transport for Watched {
    fn local_addr(&self) -> SocketAddr {
        self.0.local_addr()
    }

    fn register(&mut self, registry: &Registry) -> io::Result<()> {
        self.0.register(registry)
    }

    fn receive(&mut self, now: Time, deliver: &mut dyn FnMut(Path, &mut [u8])) -> io::Result<bool> {
        self.0.receive(now, deliver)
    }

    fn send(&mut self, now: Time, frames: &mut Frames) -> io::Result<()> {
        self.0.send(now, frames)
    }

    fn next_stream_event(&mut self) -> Option<(Path, StreamEvent)> {
        self.0.next_stream_event().inspect(|(_, event)| self.1.lock().unwrap().push(*event))
    }

    fn command(&mut self, now: Time, path: Path, command: StreamCommand) {
        self.0.command(now, path, command);
    }
}

#[cfg(unix)]
#[test]
fn without_file_descriptors_a_listener_waits_and_then_lets_everyone_in() {
    alone(|| {
        let mut end = End::listen(LengthPrefix);
        let peers = [(); 5].map(|()| end.knock());
        let hoard = Vec::from_iter(std::iter::from_fn(|| peers[0].0.try_clone().ok()));
        for _ in 0..3 {
            end.settle();
            let retry = end.transport.next_timer();
            assert!((ms(10)..secs(1)).contains(&(retry - end.now)));
            end.now = retry;
        }
        assert_eq!(end.events(peers[0].1), []);
        drop(hoard);
        end.settle();
        peers.iter().for_each(|(_, path)| assert_eq!(end.events(*path), [Opened]));
    });
}

#[cfg(unix)]
#[test]
fn without_file_descriptors_a_silent_stream_makes_room_for_a_newcomer() {
    alone(|| {
        let mut end = End::listen(LengthPrefix);
        let [oldest, younger] = [(); 2].map(|()| end.accept().0);
        let (newcomer, path) = end.knock();
        let _hoard = Vec::from_iter(std::iter::from_fn(|| newcomer.try_clone().ok()));
        end.now = Time::ZERO + secs(1);
        end.expect(path, &[Opened]);
        assert!(is_closed(&oldest) && !is_closed(&younger));
    });
}

#[test]
fn other_protocols_and_huge_lengths_cost_only_their_sender() {
    let mut config = Server::builder().listen(TCP);
    config.limits.connect_timeout = secs(3600);
    let mut world = World::new(config);
    let player = world.join();
    for bytes in [&b"GET / HTTP/1.1\r\n\r\n"[..], b"\x16\x03\x01\x02\0", b"\xff\xff\xff\xff", b"\0\x01\0\0"] {
        let stranger = world.stranger();
        put(&stranger, bytes);
        world.until(|_| is_closed(&stranger));
        world.exchange(&player);
    }
}

#[cfg(unix)]
#[test]
fn nothing_is_allocated_on_a_claim_and_an_idle_stream_holds_no_buffers() {
    alone(|| {
        let (meter, mut end) = (Meter::new(), End::listen(LengthPrefix));
        let before = meter.live();
        let peers = [(); 50].map(|()| end.accept());
        for (socket, path) in &peers {
            end.send(*path, &[0; 20_000]);
            put(socket, &framed(&LengthPrefix, &[[0; 20_000]]));
            end.expect_frames(*path, &[[0; 20_000]]);
        }
        let allocated = meter.ever();
        peers.iter().for_each(|(socket, _)| put(socket, b"\0\0\xff\xffand no more"));
        end.settle();
        assert!(meter.ever() - allocated < 10 * KIB);
        assert!(meter.live() - before < 100 * KIB);
    });
}

#[test]
fn every_truncation_of_every_packet_is_survived() {
    let mut world = World::tcp();
    let relay = Relay::to(world.net.local_addr());
    let player = world.join_at(relay.address);
    world.exchange(&player);
    let (heard, mut truncations) = (relay.state().heard.concat(), Vec::new());
    let mut rest = &heard[..];
    while let Ok(Some(cut)) = LengthPrefix.read(rest) {
        truncations.extend(cut.body.clone().map(|end| &rest[cut.body.start..end]));
        rest = &rest[cut.len..];
    }
    assert!(truncations.len() > 500);

    for batch in truncations.chunks(50) {
        let strangers = Vec::from_iter(batch.iter().map(|truncation| {
            let stranger = world.stranger();
            put(&stranger, &framed(&LengthPrefix, &[truncation]));
            let _ = stranger.shutdown(Shutdown::Write);
            stranger
        }));
        world.until(|_| strangers.iter().all(is_closed));
    }
    world.exchange(&player);
    assert!(world.net.drops().total() > 500);
    assert_eq!(world.net.players(), [player.id]);
}

/// On Linux, all of 127.0.0.0/8 is loopback.
#[cfg(target_os = "linux")]
#[test]
fn a_relay_may_change_its_address_and_a_replay_from_a_third_moves_nothing() {
    let mut world = World::tcp();
    let relay = Relay::to(world.net.local_addr());
    let player = world.join_at(relay.address);
    let first_stream = relay.state().heard[0].clone();
    (relay.state().source, relay.state().break_after) = ("127.0.0.2:0".parse().ok(), Some(300_007));
    (0..1000).for_each(|number| player.net.rpc(&Note(number, &[1; 1000])).unwrap());
    world.until(|world| world.game.notes.len() >= 1000);
    relay.state().break_after = None;
    world.exchange(&player);

    let replayed = world.net.drops().get(netcore::DropReason::Replayed);
    let third = connect_from("127.0.0.3:0".parse().unwrap(), world.net.local_addr()).unwrap().into();
    put(&third, &first_stream);
    world.until(|world| world.net.drops().get(netcore::DropReason::Replayed) > replayed);
    world.exchange(&player);
    assert_eq!(world.net.address(player.id).unwrap().ip().to_string(), "127.0.0.2");
    assert!(world.game.notes.iter().copied().eq((0..1000).chain([0, 0])));
    assert!(world.game.endings.is_empty() && world.seen(player.index).endings.is_empty());
}
