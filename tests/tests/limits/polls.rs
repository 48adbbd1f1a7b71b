//! How much one poll does.

use std::io;
use std::net::SocketAddr;
use std::sync::mpsc::{Sender, channel};

use netcore::sim::Simulator;
use netcore::transport::{Frames, Path, Registry, Transport};

use crate::fixture::*;
use crate::{capped, edge};

/// A transport with so many batches, which tells when each is taken and never wakes the loop.
struct Batches(usize, Sender<Time>);

impl Transport for Batches {
    fn local_addr(&self) -> SocketAddr {
        ([127, 0, 0, 1], 1).into()
    }

    fn register(&mut self, _: &Registry) -> io::Result<()> {
        Ok(())
    }

    fn receive(&mut self, now: Time, _: &mut dyn FnMut(Path, &mut [u8])) -> io::Result<bool> {
        if self.0 > 0 {
            self.0 -= 1;
            self.1.send(now).unwrap();
        }
        Ok(self.0 > 0)
    }

    fn send(&mut self, _: Time, _: &mut Frames) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_poll_takes_256_batches_from_each_transport() {
    capped(16, || {
        let (mut sim, (log, taken)) = (Simulator::new(1), channel());
        let config = Server::builder().transport(Batches(513, log.clone())).transport(Batches(256, log));
        sim.add_server(config.tick_rate(0), ()).unwrap();
        sim.run_for(ms(1));
        let times = Vec::from_iter(taken.try_iter());
        assert_eq!(Vec::from_iter(times.chunk_by(Time::eq).map(<[_]>::len)), [256 + 256, 256, 1]);
    });
}

#[test]
fn a_players_turn_has_64_calls() {
    capped(16, || {
        let mut world = World::new();
        let players = world.players::<2>();
        world.sim.stall(&world.server, ms(500));
        for player in &players {
            (0..65).for_each(|number| player.net().rpc(&Note(number)).unwrap());
        }
        world.settle();
        let turns = world.game().heard.chunk_by(|a, b| a.from == b.from);
        assert_eq!(Vec::from_iter(turns.map(<[_]>::len)), [64, 64, 1, 1]);
    });
}

#[test]
fn a_poll_runs_32_768_calls_at_a_server_and_262_144_at_a_client() {
    /// How many calls the first poll runs.
    fn first_poll(world: &mut World, heard: impl Fn(&Simulator) -> usize) -> usize {
        world.until(|sim| heard(sim) > 0);
        heard(&world.sim)
    }

    capped(128, || {
        edge(32_768, 32_769, |count| {
            let mut world = World::limited(unthrottled());
            let (players, server) = (world.players::<4>(), world.server.clone());
            world.sim.set_frame_time(&server, ms(100));
            world.sim.stall(&server, secs(2));
            (0..count).for_each(|number| players[number % 4].net().rpc(&Note(0)).unwrap());
            first_poll(&mut world, |sim| sim[&server].heard.len()) == count
        });
        edge(262_144, 262_145, |count| {
            let mut world = World::new();
            let player = world.join();
            player.net().hold();
            (0..count).for_each(|_| world.net.rpc(Target::All, &Note(0)).unwrap());
            world.sim.run_for(secs(2));
            world.sim.set_frame_time(&player, ms(100));
            player.net().release();
            first_poll(&mut world, |sim| sim[&player].heard.len()) == count
        });
    });
}
