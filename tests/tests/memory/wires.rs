//! The same caps on real wires.

use std::net::SocketAddr;

use netcore::prelude::*;
use netcore::transport::{Frames, Transport};
use netcore::{DropReason, Limits};
use netcore_tests::{Wire, ms, poll_until, secs};

use crate::game::{Game, Kind, View};
use crate::meter::{KIB, MIB};
use crate::peers::BOOKKEEPING_CAP;
use crate::raw::*;
use crate::world::Reach;

/// A server, and a transport on which to write to it by hand.
struct Line(Server, Box<dyn Transport>);

impl Reach for Line {
    /// Each packet is answered or dropped.
    fn exchange(&mut self, _: SocketAddr, bytes: &[u8]) -> Vec<Vec<u8>> {
        let (net, mut frames, mut answers) = (self.0.net().clone(), Frames::default(), Vec::new());
        let dropped = net.drops().total();
        frames.push(net.local_addr().into(), bytes);
        self.1.send(net.time(), &mut frames).unwrap();
        poll_until(|| {
            self.0.poll(&mut (), ms(0)).unwrap();
            while self.1.receive(net.time(), &mut |_, frame| answers.push(frame.to_vec())).unwrap_or(false) {}
            !answers.is_empty() || net.drops().total() > dropped
        });
        answers
    }

    fn server_key(&self) -> String {
        self.0.net().public_key().to_string()
    }
}

#[test]
fn tiny_fragments_with_gaps_stay_under_the_cap_on_real_wires() {
    crate::apart(|meter| {
        for wire in Wire::REAL {
            let mut config = wire.server();
            config.limits.max_stall = ms(0);
            let server = config.start(&mut ()).unwrap();
            let (address, net) = (server.net().local_addr(), server.net().clone());
            let mut line = Line(server, wire.towards(address).unwrap());
            let mut raw = Raw::join(&mut line, address);
            // As many as a frame holds.
            let (pieces, before, mut peak) =
                (line.1.max_frame().unwrap_or(1200) as u64 / 12, meter.live(), 0);
            for (lane, packet) in
                (0..=16).flat_map(|lane| (0..(600 / pieces).max(1)).map(move |packet| (lane, packet)))
            {
                let piece = |index: u64| marked_stream(lane, 100 + (packet * pieces + index) * 8, 1, &[1, 0]);
                raw.send(&mut line, &(0..pieces).flat_map(piece).collect::<Vec<_>>());
                peak = peak.max(meter.live() - before);
            }
            assert!(raw.closed.is_none() && net.drops().get(DropReason::TooFragmented) >= 17, "{wire:?}");
            assert!((100 * KIB..BOOKKEEPING_CAP).contains(&peak), "{wire:?}: {peak}");
        }
    });
}

/// TCP has a test of its own, in which the socket fills up too.
#[test]
fn a_player_who_acknowledges_nothing_costs_bounded_memory_and_no_spinning() {
    crate::apart(|meter| {
        for wire in [Wire::Udp, Wire::PortableUdp, Wire::Memory] {
            let (mut limits, mut game, mut view) = (Limits::default(), Game::default(), View::default());
            (limits.send_queue, limits.message_to_client) = (16 << 20, 1 << 20);
            // Without a keeper thread, a client that is not polled is deaf.
            (limits.max_stall, limits.idle_timeout) = (ms(0), secs(3600));
            let mut server = wire.server().limits(limits.clone()).tick_rate(0).start(&mut game).unwrap();
            let net = server.net().clone();
            let [deaf, mut other] = [(); 2].map(|()| {
                let mut client =
                    wire.client().limits(limits.clone()).connect(net.join_string(), &mut view).unwrap();
                poll_until(|| {
                    server.poll(&mut game, ms(0)).and(client.poll(&mut view, ms(1))).unwrap();
                    client.net().is_connected()
                });
                client
            });
            let [deaf_id, other_id] = [&deaf, &other].map(|client| client.net().player_id().unwrap());
            let (before, payload) = (meter.live(), [0; 100_000]);
            (0..100).for_each(|_| Kind::Ordered.to_client(&net, deaf_id, &payload).unwrap());

            let (end, mut polls) = (net.time() + secs(1), 0);
            while net.time() < end {
                server.poll(&mut game, ms(100)).unwrap();
                polls += 1;
            }
            assert!(polls < 200, "{wire:?}: {polls} polls in a second");

            while game.disconnects.is_empty() {
                Kind::Ordered.to_client(&net, deaf_id, &payload).unwrap();
                Kind::Ordered.to_client(&net, other_id, b"").unwrap();
                // The other's call leaves in the very next poll.
                server.poll(&mut game, ms(0)).unwrap();
                poll_until(|| other.poll(&mut view, ms(1)).is_ok() && view.0.calls.pop().is_some());
                // A queue grows by doubling.
                assert!(meter.live() - before < 2 * 16 * MIB + 4 * MIB, "{wire:?}");
            }
            assert_eq!(game.disconnects, [DisconnectReason::TooSlow]);
            poll_until(|| server.poll(&mut game, ms(10)).is_ok() && meter.live() - before < MIB);
        }
    });
}
