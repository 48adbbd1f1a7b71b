//! How true messages become false ones, and what can be done to their packets.

use super::relay::Relay;
use crate::Script;
use crate::raw::{LANES, stream, var};
use crate::speaker::{FULL_PIECE, Message, UNRELIABLE, split_var};
use crate::world::{World, stranger};

/// Changes one of the newest messages in the queue.
pub fn edit(script: &mut Script<'_>, relay: &mut Relay) {
    let queue = &mut relay.queue;
    let Some(last) = queue.len().checked_sub(1) else { return };
    let (index, kind) = (last - script.below(last + 1), script.below(13));
    let Message { lane, level, body } = &mut queue[index];
    let at = script.below(body.len() + 1);
    match kind {
        0 | 1 => _ = body.get_mut(at).map(|byte| *byte = script.byte()),
        2 => _ = body.get_mut(at).map(|byte| *byte = byte.wrapping_add(script.pick(&[1, 2, 255, 254]))),
        3..6 => {
            let end = body.len() - split_var(&body[at..]).map_or(0, |(_, rest)| rest.len());
            body.splice(at..end, var(script.number()));
        }
        6 => body.truncate(at),
        7 => _ = body.splice(at..at, script.long_bytes(30_000)),
        8 => *lane = script.below(usize::from(UNRELIABLE) + 1) as u8,
        9 => _ = queue.remove(index),
        12 => *level = level.wrapping_add(script.pick(&[1, 2, 0x8000, 0xffff])),
        10 => queue.swap(index, last),
        _ => queue.push_back(queue[index].clone()),
    }
}

/// A message from nothing: mostly of a declared type, or with an envelope of a known kind.
pub fn invent(script: &mut Script<'_>) -> Message {
    let lane = script.pick(&[1, 1, 1, UNRELIABLE, UNRELIABLE, 0, 2, 3]);
    let mut body = if lane == 0 { Vec::new() } else { vec![script.below(16) as u8, script.byte() & 0x9f] };
    (0..script.below(8)).for_each(|_| body.extend(var(script.number())));
    body.extend(script.bytes());
    Message { lane, level: script.below(2) as u16, body }
}

/// Cuts, delays, repeats or renumbers packets, or sends them from elsewhere.
pub fn with_packets(script: &mut Script<'_>, relay: &mut Relay, world: &mut World) {
    let kind = script.below(15);
    relay.is_deaf ^= kind == 0;
    let Some(liar) = relay.liar() else { return };
    match kind {
        0 => {}
        1 => liar.piece = script.pick(&[FULL_PIECE, 1, 3, 7, 60, 500]),
        2 | 3 => liar.to_delay = 1 + script.below(4),
        4 => _ = liar.late.pop().map(|packet| liar.inject(world, packet)),
        5 => std::mem::take(&mut liar.late).into_iter().for_each(|packet| liar.inject(world, packet)),
        6 => liar.inject(world, liar.last_packet.clone()),
        7 => liar.raw.next += script.number() % (3 << 22),
        8 => liar.skew = script.number(),
        9 => liar.raw.address.set_ip(stranger(script.below(8) as u8, 0).ip()),
        10 => liar.inject(world, [&[5], &liar.raw.reset_token[..]].concat()),
        12 => (0..6).for_each(|host| {
            liar.raw.address.set_ip(stranger(host, 0).ip());
            liar.send(world, &[1]);
        }),
        // Crumbs with gaps between them are as many pieces to keep.
        13 => {
            let lane = script.below(LANES);
            for packet in 0..script.below(16) as u64 {
                let offsets = (1..=128).map(|crumb| liar.raw.sent[lane] + 256 * packet + 2 * crumb);
                liar.send(
                    world,
                    &Vec::from_iter(offsets.flat_map(|offset| stream(lane as u8, offset, &[1]))),
                );
            }
        }
        14 => {
            let said = invent(script);
            let said = Message { body: [said.body, script.long_bytes(15_000)].concat(), ..said };
            (0..script.below(64)).for_each(|_| liar.say(world, &said));
        }
        // Pings with gaps between them make as many ranges to acknowledge.
        _ => (0..script.byte() / 2).for_each(|_| {
            liar.raw.next += 1;
            liar.send(world, &[1]);
        }),
    }
}
