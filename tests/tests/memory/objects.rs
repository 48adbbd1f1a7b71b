//! What objects cost a server.

use std::time::Duration;

use netcore::prelude::*;
use netcore_tests::{ms, poll_until, unthrottled};

use crate::meter::{KIB, MIB, Meter};
use crate::raw::{PING, Raw};
use crate::world::{World, stranger};

#[derive(Object)]
struct Mote(u8);

#[test]
fn a_client_that_never_acknowledges_state_costs_bounded_memory() {
    let (meter, mut world) = (Meter::new(), World::new(1));
    world.client.net().disconnect();
    let mut raw = Raw::join(&mut world, stranger(1, 1));
    let net = world.server.net().clone();
    let motes: Vec<_> = (0..100).map(|_| net.instantiate(&Mote(0), Spawn::new()).unwrap()).collect();
    raw.send(&mut world, &[PING]);
    // It confirms the objects, and its link acknowledges every packet.
    raw.write(&mut world, 1, &[1, 13, 100]);
    let mut live_after = |ticks: u32| {
        for tick in 0..ticks {
            motes.iter().for_each(|&mote| net.set_state(mote, &Mote(tick as u8)).unwrap());
            world.sim.run_for(ms(200));
            raw.send(&mut world, &[PING]);
            raw.unreliable.clear();
            raw.lanes[17].clear();
        }
        meter.live()
    };
    let (start, full, later) = (live_after(0), live_after(1500), live_after(3000));
    assert!(raw.closed.is_none() && raw.received > 2000);
    assert!(full - start < 2 * MIB && later - full < 16 * KIB, "{start}, {full}, {later}");
}

#[test]
fn a_hundred_thousand_unchanged_objects_cost_no_packet_and_no_allocation() {
    let meter = Meter::new();
    let idle_cost = |count| {
        let mut world = World::new(1);
        let net = world.server.net().clone();
        (0..count).for_each(|_| _ = net.instantiate(&Mote(0), Spawn::new()).unwrap());
        let busy = net.instantiate(&Mote(0), Spawn::new()).unwrap();
        let mut run = |ticks| {
            for tick in 0..ticks {
                net.set_state(busy, &Mote(tick)).unwrap();
                world.sim.run_for(ms(33));
            }
            (net.stats(world.player).unwrap().packets_sent, meter.ever())
        };
        let (before, after) = (run(200), run(200));
        assert_eq!(world.client.net().objects::<Mote>().len(), count + 1);
        (after.0 - before.0, after.1 - before.1)
    };
    // The simulator allocates for each packet.
    let (few, many) = (idle_cost(0), idle_cost(100_000));
    assert!(many.0 == few.0 && many.1 < few.1 + 16 * KIB, "{few:?}, {many:?}");
}

#[test]
fn moving_objects_allocate_nothing_in_steady_state() {
    #[derive(Default)]
    struct Newest(u8);
    #[netcore::rpcs]
    impl ClientCallbacks for Newest {
        #[object]
        fn mote(&mut self, _: &ClientNet, event: ObjectEvent<Mote>) {
            self.0 = event.state.0;
        }
    }
    crate::apart(|meter| {
        let mut newest = Newest::default();
        let mut server =
            Server::builder().listen("127.0.0.1:0").limits(unthrottled()).start(&mut ()).unwrap();
        let mut client = Client::builder().connect(server.net().join_string(), &mut newest).unwrap();
        let net = server.net().clone();
        let mut poll = |newest: &mut Newest| {
            server.poll(&mut (), Duration::ZERO).unwrap();
            client.poll(newest, Duration::ZERO).unwrap();
            client.net().player_id()
        };
        poll_until(|| poll(&mut newest).is_some());
        net.set_viewpoint(net.players()[0], [0.0; 2], 1000.0);
        let motes: Vec<_> =
            (0..50).map(|_| net.instantiate(&Mote(0), Spawn::new().at([0.0; 2])).unwrap()).collect();

        // A buffer may still reach a new high-water mark now and then, so the first clean stretch counts.
        let is_clean = (0..50).any(|_| {
            let before = meter.ever();
            for tick in 1..=100 {
                for (y, &mote) in (0u8..).zip(&motes) {
                    net.set_state(mote, &Mote(tick)).unwrap();
                    net.set_position(mote, [9.0 * f32::from(tick), 9.0 * f32::from(y)]).unwrap();
                }
                poll_until(|| poll(&mut newest).is_some() && newest.0 == tick);
            }
            meter.ever() == before
        });
        assert!(is_clean);
    });
}
