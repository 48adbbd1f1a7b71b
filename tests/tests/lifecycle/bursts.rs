//! More work than one poll takes, on real wires.

use std::net::UdpSocket;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use netcore::Limits;
use netcore::prelude::*;
use netcore::transport::Frames;
use netcore_tests::{ms, poll_until, secs, unthrottled};
use serde::{Deserialize, Serialize};

use crate::games::Note;
use crate::rig::*;

/// Longer than `poll_until` waits, so a poll that sleeps with work left fails its test.
const FOR_EVER: Duration = secs(61);

#[derive(Rpc, Serialize, Deserialize)]
struct Left;

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(channel = 1)]
struct Right;

#[derive(Default)]
struct Tally {
    steps: usize,
    notes: usize,
    ticks: usize,
}

#[netcore::rpcs]
impl ServerCallbacks for Tally {
    fn on_tick(&mut self, _: &ServerNet, _: Duration) {
        self.ticks += 1;
    }

    #[rpc]
    fn left(&mut self, _: &ServerNet, _: Left) {
        self.steps += 1;
    }

    #[rpc]
    fn right(&mut self, _: &ServerNet, _: Right) {
        self.steps += 1;
    }

    #[rpc]
    fn note(&mut self, _: &ServerNet, _: Note) {
        self.notes += 1;
    }
}

/// No timer wakes a loop that has these.
fn hushed() -> Limits {
    let mut limits = unthrottled();
    (limits.keep_alive, limits.interruption, limits.idle_timeout) = (secs(3600), secs(36_000), secs(36_000));
    limits
}

fn join(wire: Wire, server: &mut Server) -> Client {
    let mut client = wire.client().limits(hushed()).connect(server.net().join_string(), &mut ()).unwrap();
    poll_until(|| {
        server.poll(&mut (), ms(0)).and(client.poll(&mut (), ms(1))).is_ok() && client.net().is_connected()
    });
    client
}

#[test]
fn a_burst_of_calls_beyond_one_poll_is_finished_in_silence() {
    side_by_side(Wire::REAL, |wire| {
        let mut game = Tally::default();
        let mut server = wire.server().limits(hushed()).tick_rate(0).start(&mut game).unwrap();
        let mut client = join(wire, &mut server);
        (0..20_000).for_each(|_| client.net().rpc(&Left).and(client.net().rpc(&Right)).unwrap());
        // The keeper thread takes them in for the server, which is not polled.
        poll_until(|| client.poll(&mut (), ms(1)).is_ok() && client.net().stats().backlog == 0);
        server.poll(&mut game, ms(0)).unwrap();
        assert!((1..=32_768).contains(&game.steps), "{}", game.steps);
        poll_until(|| game.steps == 40_000 || server.poll(&mut game, FOR_EVER).is_err());
        assert_eq!(game.steps, 40_000);
    });
}

#[test]
fn a_burst_of_datagrams_beyond_one_poll_is_finished_in_silence() {
    side_by_side([Wire::Udp, Wire::PortableUdp, Wire::Memory], |wire| {
        let (mut transport, mut frames) = (wire.listen(ANY_PORT), Frames::default());
        let (address, socket) = (transport.local_addr(), UdpSocket::bind(ANY_PORT).unwrap());
        let mut burst = |count| match wire {
            Wire::Memory => {
                (0..count).for_each(|_| frames.push(address.into(), &[0xff]));
                wire.towards(address).unwrap().send(Time::ZERO, &mut frames).unwrap();
            }
            _ => (0..count).for_each(|_| assert!(socket.send_to(&[0xff], address).is_ok())),
        };
        // A poll takes 8,192. Where the system's buffer holds fewer, the burst is of what it holds.
        let mut held = 0;
        burst(10_000);
        while transport.receive(Time::ZERO, &mut |_, _| held += 1).unwrap_or(false) {}
        let (count, mut limits) = (held * 9 / 10, hushed());
        assert!(count > 64);

        limits.max_stall = ms(0);
        let mut server =
            Server::builder().transport(transport).limits(limits).tick_rate(0).start(&mut ()).unwrap();
        server.poll(&mut (), ms(1)).unwrap();
        burst(count);
        // Junk runs no callback, so a poll may sleep on once it has read it all.
        let net = server.net().clone();
        std::thread::scope(|scope| {
            scope.spawn(|| poll_until(|| server.poll(&mut (), FOR_EVER).is_ok() && !server.is_running()));
            poll_until(|| {
                std::thread::sleep(ms(1));
                net.drops().total() >= count
            });
            net.disconnect();
        });
    });
}

#[test]
fn a_player_at_full_speed_leaves_room_for_ticks_and_a_quiet_one() {
    for wire in Wire::REAL {
        let mut game = Tally::default();
        let mut server = wire.server().limits(hushed()).start(&mut game).unwrap();
        let ([mut loud, mut quiet], enough) =
            ([(); 2].map(|()| join(wire, &mut server)), AtomicBool::new(false));
        std::thread::scope(|scope| {
            scope.spawn(|| {
                poll_until(|| {
                    if loud.net().stats().backlog < 1 << 20 {
                        (0..10_000).for_each(|_| loud.net().rpc(&Left).unwrap());
                    }
                    loud.poll(&mut (), ms(0)).is_ok() && enough.load(SeqCst)
                })
            });
            for round in 1..=3 {
                let (ticks, steps) = (game.ticks, game.steps);
                quiet.net().rpc(&Note(0)).unwrap();
                poll_until(|| {
                    quiet.poll(&mut (), ms(0)).and(server.poll(&mut game, ms(1))).unwrap();
                    game.notes == round && game.ticks > ticks && game.steps > steps + 50_000
                });
            }
            enough.store(true, SeqCst);
        });
    }
}
