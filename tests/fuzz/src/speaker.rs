//! A raw peer of either side that can say anything, well-formed or not.

use std::net::SocketAddr;

use crate::Script;
use crate::raw::{LANES, MAX_VAR, Raw, fragment, is_unordered, marked_stream, message, var, with_length};
use crate::world::World;

pub const UNRELIABLE: u8 = LANES as u8;
pub const FULL_PIECE: usize = 1100;

#[derive(Clone)]
pub struct Message {
    pub lane: u8,
    pub level: u16,
    pub body: Vec<u8>,
}

#[derive(Default)]
struct Lane {
    written: Vec<u8>,
    /// Where time marks start in `written`.
    marks: Vec<usize>,
    /// How much of the other direction has been taken, and the level in the last mark of that.
    taken: usize,
    level: u16,
}

pub struct Speaker {
    pub raw: Raw,
    pub peer: SocketAddr,
    /// The most data in a packet.
    pub piece: usize,
    /// How far its time marks are ahead of the simulation's clock, in milliseconds.
    pub skew: u64,
    /// How many of the next packets go to `late` instead of the peer.
    pub to_delay: usize,
    pub late: Vec<Vec<u8>>,
    pub last_packet: Vec<u8>,
    lanes: [Lane; LANES + 1],
}

impl Speaker {
    pub fn new(raw: Raw, peer: SocketAddr) -> Self {
        let (late, last_packet, lanes) = Default::default();
        Self { raw, peer, piece: FULL_PIECE, skew: 0, to_delay: 0, late, last_packet, lanes }
    }

    pub fn send(&mut self, world: &mut World, frames: &[u8]) {
        self.last_packet = self.raw.seal(frames);
        if self.to_delay > 0 {
            self.to_delay -= 1;
            self.late.push(self.last_packet.clone());
        } else {
            self.inject(world, self.last_packet.clone());
        }
    }

    pub fn inject(&self, world: &mut World, packet: Vec<u8>) {
        world.inject(self.raw.address, self.peer, packet);
    }

    /// Sends an unreliable message, or queues a reliable one for [`Self::flush`].
    pub fn say(&mut self, world: &mut World, said: &Message) {
        let millis = (world.sim.now().since_start().as_millis() as u64 + self.skew) % (1 << 40);
        let mark = if said.lane == 0 {
            Vec::new()
        } else {
            [vec![0], var(millis | u64::from(said.level) << 40)].concat()
        };
        let bytes = [mark, message(&said.body)].concat();
        if said.lane < UNRELIABLE {
            let lane = &mut self.lanes[usize::from(said.lane)];
            lane.marks.push(lane.written.len());
            lane.written.extend(bytes);
        } else if bytes.len() <= self.piece {
            self.send(world, &[vec![8], with_length(&bytes)].concat());
        } else {
            let piece = self.piece_for(bytes.len());
            for (back, part) in bytes.chunks(piece).enumerate() {
                self.send(world, &fragment(back as u64, bytes.len() as u64, (back * piece) as u64, part));
            }
        }
    }

    /// Tiny pieces of a large message would only slow the fuzzer.
    fn piece_for(&self, len: usize) -> usize {
        self.piece.max(len / 40).min(FULL_PIECE)
    }

    /// Sends what the peer's credit allows.
    pub fn flush(&mut self, world: &mut World) {
        for lane in 0..LANES {
            let start = self.raw.sent[lane] as usize;
            let end = self.lanes[lane].written.len().min(self.raw.credit[lane] as usize);
            let piece = self.piece_for(end - start);
            for offset in (start..end).step_by(piece) {
                self.send(world, &self.stream(lane, offset, piece.min(end - offset)));
            }
            self.raw.sent[lane] = end as u64;
        }
    }

    /// A true frame of a part of a lane.
    fn stream(&self, lane: usize, offset: usize, len: usize) -> Vec<u8> {
        let Lane { written, marks, .. } = &self.lanes[lane];
        let data = &written[offset.min(written.len())..(offset + len).min(written.len())];
        let mark = marks.iter().find(|mark| (offset..offset + data.len()).contains(mark));
        marked_stream(lane as u8, offset as u64, mark.map_or(0, |mark| mark - offset + 1) as u16, data)
    }

    /// Acknowledges what has come, with the time and ample credit.
    pub fn answer(&mut self, world: &mut World) {
        let mut frames = self.raw.answers();
        if !frames.is_empty() {
            frames.extend([vec![4], var(world.sim.now().since_start().as_micros() as u64)].concat());
            for (lane, data) in (0..).zip(&self.raw.lanes[..LANES]).filter(|(_, data)| data.len() > 16_000) {
                frames.extend([vec![3, lane], var(data.len() as u64 + 65_536)].concat());
            }
            self.send(world, &frames);
        }
    }

    pub fn close(&mut self, world: &mut World, reason: &[u8]) {
        self.flush(world);
        self.send(world, &[vec![7], var(self.raw.sent.iter().sum()), message(reason)].concat());
    }

    /// The whole messages that have come since the last call.
    pub fn take_messages(&mut self) -> Vec<Message> {
        let mut messages = Vec::new();
        for (lane, (Lane { taken, level, .. }, data)) in (0..).zip(self.lanes.iter_mut().zip(&self.raw.lanes))
        {
            while let Some((len, mut rest)) = split_var(&data[*taken..]) {
                if len == 0 {
                    let Some((mark, after)) = split_var(rest) else { break };
                    (*level, rest) = ((mark >> 40) as u16, after);
                } else {
                    let Some(body) = rest.split_off(..len as usize) else { break };
                    messages.push(Message { lane, level: *level, body: body.to_vec() });
                }
                *taken = data.len() - rest.len();
            }
        }
        messages
    }

    /// A frame whose numbers are near the connection's own, unless the script makes them wild.
    pub fn frame(&self, script: &mut Script<'_>) -> Vec<u8> {
        let (kind, lane) = (script.below(12), script.below(LANES));
        let near = |script: &mut Script<'_>, base: u64| match script.flag() {
            false => base.saturating_sub(script.number()),
            true => (base + script.number()).min(MAX_VAR),
        };
        let (sent, number) = (self.raw.sent[lane], |script: &mut Script<'_>| var(script.number()));
        match kind {
            0 | 1 => {
                let head =
                    [var(near(script, self.raw.received.saturating_sub(1))), number(script), number(script)];
                let ranges = (1..2 * lane.max(1)).flat_map(|_| number(script)).collect();
                [vec![2], head.concat(), vec![lane as u8], ranges].concat()
            }
            2 => [vec![3, lane as u8], var(near(script, self.raw.lanes[lane].len() as u64))].concat(),
            3 => [vec![4], number(script)].concat(),
            4 => [&[5 + lane as u8 % 2][..], &script.number().to_le_bytes()].concat(),
            5 => [vec![7], var(near(script, self.raw.sent.iter().sum())), message(&script.long_bytes(600))]
                .concat(),
            6 => [vec![8], with_length(script.bytes())].concat(),
            7 => fragment(script.number(), script.number(), script.number(), &script.long_bytes(FULL_PIECE)),
            8 => self.stream(lane, near(script, sent) as usize, script.byte().into()),
            9 | 10 => {
                let base = if kind == 9 { sent } else { self.raw.credit[lane] };
                let mark = if is_unordered(lane as u8) { script.number() as u16 } else { 0 };
                marked_stream(lane as u8, near(script, base), mark, &script.long_bytes(FULL_PIECE))
            }
            _ => script.bytes().to_vec(),
        }
    }

    /// One packet of up to four frames.
    pub fn send_frames(&mut self, world: &mut World, script: &mut Script<'_>) {
        let frames: Vec<_> = (0..=script.below(4)).flat_map(|_| self.frame(script)).collect();
        self.send(world, &frames);
    }
}

pub fn split_var(data: &[u8]) -> Option<(u64, &[u8])> {
    let (bytes, rest) = data.split_at(data.iter().take(8).position(|&byte| byte < 128)? + 1);
    Some((bytes.iter().rev().fold(0, |value, byte| value << 7 | u64::from(byte & 127)), rest))
}
