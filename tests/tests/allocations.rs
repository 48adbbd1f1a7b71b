//! Once its buffers have grown, netcore allocates nothing for a message, on either side.

use std::alloc::System;
use std::time::Duration;

use netcore::prelude::*;
use netcore_tests::{poll_until, unthrottled};
use serde::{Deserialize, Serialize};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const PLAYERS: usize = 4;
const ROOM: GroupId = GroupId(1);
/// Calls of each kind in a tick.
const REPEATS: usize = 16;
static PAYLOAD: [u8; 3000] = [7; 3000];

#[derive(Rpc, Serialize, Deserialize)]
struct Ordered<'a>(&'a [u8]);

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(unordered, channel = 1)]
struct Unordered(u64);

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(sequenced)]
struct Sequenced<'a>(&'a [u8]);

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(reply = u64)]
struct Ask(u64);

struct Mirror;

#[netcore::rpcs]
impl ServerCallbacks for Mirror {
    fn on_player_connected(&mut self, net: &ServerNet, player: PlayerId) {
        net.join_group(player, ROOM);
    }

    #[rpc]
    fn ordered(&mut self, net: &ServerNet, from: PlayerId, call: Ordered<'_>) -> netcore::Result<()> {
        net.rpc(from, &call)
    }

    #[rpc]
    fn ask(&mut self, _: &ServerNet, ask: Ask) -> u64 {
        ask.0
    }

    #[relay]
    fn unordered(&mut self, _: &ServerNet, _: Target, _: &Unordered) -> bool {
        true
    }
}

#[derive(Default)]
struct Counter {
    reliable: usize,
    unreliable: usize,
}

#[netcore::rpcs]
impl ClientCallbacks for Counter {
    #[rpc]
    fn ordered(&mut self, _: &ClientNet, _: Ordered<'_>) {
        self.reliable += 1;
    }

    #[rpc]
    fn unordered(&mut self, _: &ClientNet, _: Unordered) {
        self.reliable += 1;
    }

    #[rpc]
    fn sequenced(&mut self, _: &ClientNet, _: Sequenced<'_>) {
        self.unreliable += 1;
    }

    #[reply]
    fn answered(&mut self, _: &ClientNet, _: Reply<Ask>) {
        self.reliable += 1;
    }
}

/// One tick with every delivery, target kind and size class. Returns the calls delivered.
fn tick(server: &mut Server, clients: &mut [(Client, Counter)]) -> usize {
    for repeat in 0..REPEATS {
        let payload = &PAYLOAD[..if repeat == 0 { PAYLOAD.len() } else { 32 }];
        server.net().rpc(Target::All, &Sequenced(payload)).unwrap();
        server.net().rpc(ROOM, &Ordered(payload)).unwrap();
        for (client, _) in &*clients {
            client.net().rpc(&Ordered(payload)).unwrap();
            client.net().relay(Target::Others, &Unordered(1)).unwrap();
            client.net().request(&Ask(1)).unwrap();
        }
    }
    poll_until(|| {
        server.poll(&mut Mirror, Duration::ZERO).unwrap();
        clients.iter_mut().for_each(|(client, counter)| client.poll(counter, Duration::ZERO).unwrap());
        clients.iter().all(|(_, counter)| counter.reliable == REPEATS * (3 + PLAYERS - 1))
    });
    clients
        .iter_mut()
        .map(|(_, counter)| std::mem::take(counter))
        .map(|got| got.reliable + got.unreliable)
        .sum()
}

#[test]
fn no_message_allocates_in_steady_state() {
    let mut server =
        Server::builder().listen("127.0.0.1:0").limits(unthrottled()).start(&mut Mirror).unwrap();
    let connect =
        |_| (Client::builder().connect(server.net().join_string(), &mut ()).unwrap(), Counter::default());
    let mut clients: Vec<_> = (0..PLAYERS).map(connect).collect();
    poll_until(|| {
        server.poll(&mut Mirror, Duration::ZERO).unwrap();
        clients
            .iter_mut()
            .all(|(client, _)| client.poll(&mut (), Duration::ZERO).is_ok() && client.net().is_connected())
    });

    // A buffer may still reach a new high-water mark now and then, so the first clean stretch counts.
    let mut counts = Vec::with_capacity(20);
    let clean = (0..20).any(|_| {
        let region = Region::new(ALLOCATOR);
        let delivered: usize = (0..100).map(|_| tick(&mut server, &mut clients)).sum();
        assert!(delivered > 100 * PLAYERS * REPEATS * (3 + PLAYERS - 1), "no unreliable call arrived");
        counts.push(region.change().allocations + region.change().reallocations);
        counts.last() == Some(&0)
    });
    assert!(clean, "allocations in each 100 ticks: {counts:?}");
}
