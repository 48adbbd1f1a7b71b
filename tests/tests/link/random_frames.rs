//! Seeded nonsense inside valid seals.

use fastrand::Rng;
use netcore::prelude::*;
use netcore_tests::secs;

use crate::game::Kind;
use crate::raw::*;
use crate::world::{World, stranger};

pub fn number(random: &mut Rng) -> u64 {
    match random.u8(..200) {
        0 => random.u64(..=MAX_VAR),
        1..40 => 0,
        _ => random.u64(..200),
    }
}

/// Mostly well-formed and with small numbers, so that it gets past the parser.
pub fn frame(random: &mut Rng) -> Vec<u8> {
    let (a, b) = (number(random), number(random));
    // Part of an endless series of time marks and calls, eight bytes to each.
    let data: Vec<u8> =
        (a..a + random.u64(..30)).map(|at| [0, 1, 5, 0, 0, 1, 0, 1][at as usize % 8]).collect();
    let mut frame = match random.u8(..16) {
        0 => [vec![3, random.u8(..17)], var(a)].concat(),
        1 => [vec![4], var(random.u64(..=MAX_VAR))].concat(),
        2 => [vec![7], var(a * 100 % MAX_VAR), message(&data)].concat(),
        3 | 4 => fragment(b % 3, 232, a, &data),
        5 => [vec![8], with_length(&message(&[&[0], &data[..]].concat()))].concat(),
        6 => [vec![random.u8(5..7)], a.to_le_bytes().to_vec()].concat(),
        7 => marked_stream(random.u8(1..17), a, b as u16, &data),
        _ => marked_stream(random.u8(1..5), a, (a.next_multiple_of(8) - a + 1) as u16, &data),
    };
    if random.u8(..40) == 0 {
        let at = random.usize(..frame.len());
        frame[at] = random.u8(..);
    }
    frame
}

fn ack(random: &mut Rng, received: u64) -> Vec<u8> {
    let largest = random.u64(..received);
    let delays = [var(number(random)), var(number(random))].concat();
    [vec![2], var(largest), delays, vec![1], var(random.u64(..=largest + 1))].concat()
}

#[test]
fn random_frames_cost_only_their_sender() {
    let (mut world, mut random, mut packets) = (World::new(1), Rng::with_seed(1), 0);
    for port in 1..=300 {
        let mut raw = Raw::join(&mut world, stranger(1, port));
        let player = *world.server.net().players().last().unwrap();
        raw.write(&mut world, 0, &verbatim("Ordered"));
        while world.server.net().is_connected(player) && raw.next < 100 {
            let mut frames = ack(&mut random, raw.received);
            (0..random.u8(1..4)).for_each(|_| frames.extend(frame(&mut random)));
            Kind::Unordered.to_client(world.server.net(), player, b"to be acknowledged").unwrap();
            raw.send(&mut world, &frames);
            packets += 1;
        }
        world.server.net().close_connection(player, "");
    }
    let calls = world.game().calls.len();
    assert!(
        packets > 5000 && calls > 2000,
        "too little got past the parser: {packets} packets, {calls} calls"
    );
    assert!(world.game().disconnects.contains(&DisconnectReason::ProtocolViolation));
    world.sim.run_for(secs(15));
    world.assert_player_noticed_nothing();
}
