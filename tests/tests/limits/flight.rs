//! How much may be unacknowledged, and how long the rest waits.

use netcore::sim::Simulator;
use netcore_tests::{Wire, join};

use crate::fixture::*;
use crate::{KIB, MIB, capped, edge};

/// What the server sends of `calls` before any time passes. A lossless transport has its whole window at once.
fn sent_at_once(calls: u32, call: impl Fn(&ServerNet, u32) -> netcore::Result<()>) -> (u64, usize) {
    let mut sim = Simulator::new(1);
    let server = sim.add_server(Wire::Memory.server(), ()).unwrap();
    let (client, player) = join(&mut sim, &server, Wire::Memory.client(), Peer::default());
    let net = server.net();
    // A lane gets its whole credit once it has been used a little.
    net.rpc(player, &Blob(0, padding(16 * KIB))).unwrap();
    net.rpc(player, &Download(0, padding(16 * KIB))).unwrap();
    sim.run_for(ms(500));
    let before = net.stats(player).unwrap();
    for number in 0..calls {
        call(net, number).unwrap();
        net.flush();
    }
    let after = net.stats(player).unwrap();
    sim.run_for(secs(1));
    assert_eq!(sim[&client].heard.len(), 2 + calls as usize);
    (after.packets_sent - before.packets_sent, (after.bytes_sent - before.bytes_sent) as usize)
}

#[test]
fn in_flight_are_4_mib_or_8192_packets() {
    capped(48, || {
        let (packets, _) = sent_at_once(8193, |net, _| net.rpc(Target::All, &Blob(0, padding(0))));
        assert_eq!(packets, 8192);
        // Two lanes, so that credit is not what runs out.
        let (packets, bytes) = sent_at_once(4200, |net, number| match number % 2 {
            0 => net.rpc(Target::All, &Blob(0, padding(KIB))),
            _ => net.rpc(Target::All, &Download(0, padding(KIB))),
        });
        assert!((4 * MIB..4 * MIB + bytes / packets as usize).contains(&bytes), "{bytes}");
    });
}

#[test]
fn an_unreliable_call_waits_250_ms_for_a_congested_link() {
    capped(16, || {
        // Its time is kept in whole milliseconds.
        edge(ms(249), ms(251), |wait| {
            let mut world = World::new();
            let player = world.join();
            world.sim.cut(&player);
            (0..200).for_each(|number| player.net().rpc(&Position(number, padding(1000))).unwrap());
            world.sim.run_for(wait);
            player.net().flush();
            player.net().stats().drops.get(DropReason::Congested) == 0
        });
    });
}
