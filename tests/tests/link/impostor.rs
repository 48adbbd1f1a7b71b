//! A server that completes the handshake, and then sends a real client seeded nonsense.

use fastrand::Rng;
use netcore::prelude::*;
use netcore_tests::secs;

use crate::game::{Kind, View};
use crate::random_frames::{frame, number};
use crate::raw::*;
use crate::raw_server::{Impostor, opening};
use crate::world::{World, stranger};

/// Mostly a call, a request or a reply; sometimes a relay, half a replay or no envelope at all.
fn envelope(random: &mut Rng) -> Vec<u8> {
    let kind = if random.u8(..20) == 0 { random.u8(3..7) } else { random.u8(..3) };
    let mut body = [vec![1, kind], var(number(random)), vec![random.u8(..3); random.usize(1..4)]].concat();
    if random.u8(..50) == 0 {
        body.truncate(random.usize(1..body.len()));
    }
    body
}

#[test]
fn whatever_a_server_sends_each_attempt_ends_in_one_callback() {
    let (mut world, mut random) = (World::new(1), Rng::with_seed(1));
    let clients = [(); 300].map(|()| {
        let (address, config) = (stranger(1, random.u16(1..)), Client::builder().allow_unverified_server());
        let client = world.sim.add_client(config, address, View::default()).unwrap();
        let mut server = {
            let to = world.sim.address(&client).unwrap();
            Impostor::welcome(&mut world, address, to)
        };
        for (lane, body) in opening("Ordered") {
            let len = if random.u8(..30) == 0 { random.usize(1..=body.len()) } else { body.len() };
            server.write(&mut world, lane, &body[..len]);
        }
        for _ in 0..40 {
            match random.u8(..12) {
                0 => server.send(&mut world, frame(&mut random)),
                1 => client.net().hold(),
                2 | 3 => client.net().release(),
                4 => _ = (client.net().time(), Kind::Ordered.to_server(client.net(), b"anyone there?")),
                _ => server.write(&mut world, random.u8(1..4), &envelope(&mut random)),
            }
        }
        client
    });
    world.sim.run_for(secs(30));

    let views = clients.each_ref().map(|client| &world.sim[client].0);
    assert!(
        views
            .iter()
            .all(|view| view.connects == view.disconnects.len() && view.connects + view.failures.len() == 1)
    );
    assert!(views.iter().any(|view| view.disconnects == [DisconnectReason::ProtocolViolation]));
    assert!(views.iter().any(|view| view.failures == [ConnectFailure::ProtocolViolation]));
    let calls: usize = views.iter().map(|view| view.calls.len()).sum();
    assert!(calls > 1000, "too little got past the parser: {calls} calls");
}
