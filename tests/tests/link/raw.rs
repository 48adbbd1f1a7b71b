//! A peer written from docs/wire-format.md, which shares no code with the library.
//!
//! It expects a network that loses nothing, and sends whatever it is told to.

use std::net::SocketAddr;

use ring::aead::{self, Aad, LessSafeKey, Nonce, UnboundKey};
use ring::hmac;

use crate::world::Reach;

pub const CHACHA: u8 = 0;
pub const AES: u8 = 1;
pub const PING: u8 = 1;
pub const VIOLATION: &[u8] = &[4];
pub const MAX_VAR: u64 = (1 << 56) - 1;
pub const LANES: usize = 17;
/// The secret key of a [`Raw`] that plays the server.
pub const IMPOSTOR_KEY: [u8; 32] = [7; 32];

pub fn var(mut value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value >= 128 {
        bytes.push(value as u8 | 128);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}

pub fn message(body: &[u8]) -> Vec<u8> {
    [&var(body.len() as u64), body].concat()
}

pub fn with_length(data: &[u8]) -> Vec<u8> {
    [&(data.len() as u16).to_le_bytes(), data].concat()
}

pub fn is_unordered(lane: u8) -> bool {
    lane > 0 && lane.is_multiple_of(2)
}

pub fn stream(lane: u8, offset: u64, data: &[u8]) -> Vec<u8> {
    marked_stream(lane, offset, 0, data)
}

pub fn marked_stream(lane: u8, offset: u64, mark: u16, data: &[u8]) -> Vec<u8> {
    let mark = if is_unordered(lane) { mark.to_le_bytes().to_vec() } else { Vec::new() };
    [vec![32 + lane], var(offset), mark, with_length(data)].concat()
}

pub fn fragment(back: u64, total: u64, offset: u64, data: &[u8]) -> Vec<u8> {
    [vec![9], var(back), var(total), var(offset), with_length(data)].concat()
}

pub fn fnv(text: &str) -> u64 {
    text.bytes().fold(0xcbf29ce484222325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100000001b3))
}

pub fn declaration(name: &str, fields: &[&str], reply: Option<&str>) -> Vec<u8> {
    let hash = |text: &str| (fnv(text) as u32).to_le_bytes();
    let (id, reply) = (fnv(name).to_le_bytes(), reply.map_or([0; 4], hash));
    let hashes: Vec<u8> = fields.iter().flat_map(|field| hash(field)).collect();
    [&[3, 0], &id[..], &reply, &message(name.as_bytes()), &var(fields.len() as u64), &hashes].concat()
}

/// Declares one of the game's types that wrap plain bytes.
pub fn verbatim(name: &str) -> Vec<u8> {
    declaration(name, &[":[u8] codec=Verbatim"], None)
}

pub fn mac(key: &[u8], text: &[u8]) -> Vec<u8> {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), text).as_ref().to_vec()
}

struct Bytes<'a>(&'a [u8]);

impl<'a> Bytes<'a> {
    fn take(&mut self, len: u64) -> &'a [u8] {
        self.0.split_off(..len as usize).expect("the peer cut a field short")
    }

    fn int(&mut self, len: u64) -> u64 {
        self.take(len).iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
    }

    fn var(&mut self) -> u64 {
        let byte = self.int(1);
        if byte < 128 { byte } else { byte & 127 | self.var() << 7 }
    }
}

fn noise<'a>() -> snow::Builder<'a> {
    let builder = snow::Builder::new("Noise_NX_25519_ChaChaPoly_SHA256".parse().unwrap());
    builder.prologue(b"netcore\x01\x00").unwrap()
}

/// A handshake that has not been welcomed yet.
pub struct Greeting {
    noise: snow::HandshakeState,
    pub hello: Vec<u8>,
}

impl Greeting {
    pub fn new(cipher: u8) -> Self {
        let mut noise = noise().build_initiator().unwrap();
        let mut first = [0; 64];
        let len = noise.write_message(&[cipher], &mut first).unwrap();
        let mut hello = [b"\x01netcore\x01\x00", &first[..len]].concat();
        hello.resize(160, 0);
        Self { noise, hello }
    }

    /// Sends the first hello, and puts the cookie that answers it into the next.
    pub fn fetch_cookie(mut self, world: &mut impl Reach, address: SocketAddr) -> Self {
        let answer = world.exchange(address, &self.hello).pop().expect("no cookie came");
        assert_eq!((answer.len(), answer[0], &answer[1..17]), (33, 2, &self.hello[10..26]));
        self.hello[43..59].copy_from_slice(&answer[17..]);
        self
    }

    pub fn finish(mut self, world: &mut impl Reach, address: SocketAddr) -> Raw {
        let welcome = world.exchange(address, &self.hello).pop().expect("no welcome came");
        assert_eq!((welcome.len(), welcome[0]), (122, 3));
        let mut payload = [0; 64];
        assert_eq!(self.noise.read_message(&welcome[1..], &mut payload).unwrap(), 25);
        let key: String =
            self.noise.get_remote_static().unwrap().iter().map(|b| format!("{b:02x}")).collect();
        assert_eq!(key, world.server_key());
        Raw::new(address, self.noise, &payload)
    }
}

pub struct Raw {
    pub address: SocketAddr,
    pub cipher: u8,
    is_client: bool,
    pub id: Vec<u8>,
    pub reset_token: Vec<u8>,
    pub transcript: Vec<u8>,
    /// For sealing, and for opening.
    secrets: ([u8; 32], [u8; 32]),
    /// The number of the next packet to send, and of the next to receive.
    pub next: u64,
    pub received: u64,
    ack_due: bool,
    challenge: Option<u64>,
    pub sent: [u64; LANES],
    pub credit: [u64; LANES],
    /// What has come on each lane, and last the unreliable data.
    pub lanes: [Vec<u8>; LANES + 1],
    fragments: Vec<u8>,
    pub unreliable: Vec<Vec<u8>>,
    /// The reason in the peer's close.
    pub closed: Option<Vec<u8>>,
}

impl Raw {
    /// `payload` is the welcome's.
    fn new(address: SocketAddr, mut noise: snow::HandshakeState, payload: &[u8]) -> Self {
        let (is_client, (to_server, to_client)) = (noise.is_initiator(), noise.dangerously_get_raw_split());
        Self {
            address,
            cipher: payload[0],
            is_client,
            id: payload[1..9].to_vec(),
            reset_token: payload[9..25].to_vec(),
            transcript: noise.get_handshake_hash().to_vec(),
            secrets: if is_client { (to_server, to_client) } else { (to_client, to_server) },
            next: 0,
            received: 0,
            ack_due: false,
            challenge: None,
            sent: [0; LANES],
            credit: [65_536; LANES],
            lanes: Default::default(),
            fragments: Vec::new(),
            unreliable: Vec::new(),
            closed: None,
        }
    }

    /// Plays the server at `address`, and returns the welcome that answers `hello` with any payload.
    pub fn welcome(address: SocketAddr, hello: &[u8], payload: &[u8]) -> (Self, Vec<u8>) {
        let mut noise = noise().local_private_key(&IMPOSTOR_KEY).unwrap().build_responder().unwrap();
        let mut welcome = vec![3; 97 + payload.len()];
        noise.read_message(&hello[10..43], &mut [0]).unwrap();
        noise.write_message(payload, &mut welcome[1..]).unwrap();
        (Self::new(address, noise, &[payload, &[0; 25]].concat()), welcome)
    }

    pub fn handshake(world: &mut impl Reach, address: SocketAddr, cipher: u8) -> Self {
        Greeting::new(cipher).fetch_cookie(world, address).finish(world, address)
    }

    pub fn join(world: &mut impl Reach, address: SocketAddr) -> Self {
        let mut raw = Self::handshake(world, address, AES);
        raw.log_in(world, "", &[]);
        assert_eq!(raw.messages(0)[0][0], 2, "the server did not accept");
        raw
    }

    pub fn log_in(&mut self, world: &mut impl Reach, password: &str, data: &[u8]) {
        let proof = mac(&self.transcript, password.as_bytes());
        self.write(world, 0, &[&[1, 0, 0, 0, 0], &proof[..], data].concat());
    }

    pub fn key(cipher: u8, secret: &[u8], number: u64) -> (LessSafeKey, Nonce) {
        let epoch = if number < 64 { 0 } else { 1 + (number >> 22) };
        let secret = (0..epoch).fold(secret.to_vec(), |secret, _| mac(&secret, b"netcore next"));
        let cipher = [&aead::CHACHA20_POLY1305, &aead::AES_128_GCM][usize::from(cipher)];
        let key = UnboundKey::new(cipher, &mac(&secret, b"netcore key")[..cipher.key_len()]).unwrap();
        let nonce = [&[0; 4], &number.to_le_bytes()[..]].concat();
        (LessSafeKey::new(key), Nonce::try_assume_unique_for_key(&nonce).unwrap())
    }

    pub fn seal(&mut self, frames: &[u8]) -> Vec<u8> {
        let id = if self.is_client { &self.id[..] } else { &[] };
        let header = [&[0x11], id, &(self.next as u32).to_le_bytes()].concat();
        let ((key, nonce), mut body) = (Self::key(self.cipher, &self.secrets.0, self.next), frames.to_vec());
        key.seal_in_place_append_tag(nonce, Aad::from(&header), &mut body).unwrap();
        self.next += 1;
        [header, body].concat()
    }

    /// The frames that it owes: an ack of all that has come, and the response to a challenge.
    pub fn answers(&mut self) -> Vec<u8> {
        let ack = std::mem::take(&mut self.ack_due)
            .then(|| [vec![2], var(self.received - 1), vec![0, 0, 1], var(self.received)].concat());
        let response = self.challenge.take().map(|token| [&[6], &token.to_le_bytes()[..]].concat());
        [ack, response].into_iter().flatten().flatten().collect()
    }

    /// Sends one packet, which also answers what has come, and reads the answers to that.
    pub fn send(&mut self, world: &mut impl Reach, frames: &[u8]) {
        let answers = if frames.first() == Some(&2) { Vec::new() } else { self.answers() };
        let packet = self.seal(&[&answers, frames].concat());
        world.exchange(self.address, &packet).iter().for_each(|answer| self.read(answer));
    }

    /// Sends one message on a reliable lane.
    pub fn write(&mut self, world: &mut impl Reach, lane: u8, body: &[u8]) {
        self.write_bytes(world, lane, &message(body));
    }

    pub fn write_bytes(&mut self, world: &mut impl Reach, lane: u8, bytes: &[u8]) {
        for part in bytes.chunks(1100) {
            let offset = self.sent[usize::from(lane)];
            self.sent[usize::from(lane)] += part.len() as u64;
            self.send(world, &stream(lane, offset, part));
        }
    }

    /// The bodies of the messages that have come on a lane.
    pub fn messages(&self, lane: usize) -> Vec<Vec<u8>> {
        items(&self.lanes[lane])
    }

    pub fn read(&mut self, packet: &[u8]) {
        if packet == [&[5], &self.reset_token[..]].concat() {
            return;
        }
        let (header, body) = packet.split_at(if self.is_client { 5 } else { 13 });
        let mut body = body.to_vec();
        assert_eq!(header[0] & !1, 0x10);
        let number = Bytes(&header[header.len() - 4..]).int(4);
        let (key, nonce) = Self::key(self.cipher, &self.secrets.1, number);
        let mut frames = Bytes(key.open_in_place(nonce, Aad::from(header), &mut body).expect("a bad seal"));
        self.received = self.received.max(number + 1);
        while let Some(&kind) = frames.0.split_off_first().filter(|&&kind| kind != 0) {
            self.ack_due |= kind != 2 && kind != 4;
            self.read_frame(kind, &mut frames);
        }
    }

    fn read_unreliable(&mut self, data: &[u8]) {
        self.lanes[LANES].extend(data);
        self.unreliable.extend(items(data));
    }

    fn read_frame(&mut self, kind: u8, frames: &mut Bytes<'_>) {
        match kind {
            PING => {}
            2 => {
                let (largest, _delay, _unseen) = (frames.var(), frames.var(), frames.var());
                assert!(largest < self.next);
                (1..2 * frames.int(1)).for_each(|_| _ = frames.var());
            }
            3 => {
                let lane = frames.int(1) as usize;
                self.credit[lane] = self.credit[lane].max(frames.var());
            }
            4 => _ = frames.var(),
            5 => self.challenge = Some(frames.int(8)),
            6 => _ = frames.int(8),
            7 => {
                let (_total, len) = (frames.var(), frames.var());
                self.closed = Some(frames.take(len).to_vec());
            }
            8 => {
                let len = frames.int(2);
                self.read_unreliable(frames.take(len));
            }
            9 => {
                let (_back, total, offset, len) = (frames.var(), frames.var(), frames.var(), frames.int(2));
                self.fragments.truncate(offset as usize);
                self.fragments.extend(frames.take(len));
                if self.fragments.len() as u64 == total {
                    let whole = std::mem::take(&mut self.fragments);
                    self.read_unreliable(&whole);
                }
            }
            32..=48 => {
                let offset = frames.var() as usize;
                frames.take(if is_unordered(kind - 32) { 2 } else { 0 });
                let (len, lane) = (frames.int(2), &mut self.lanes[usize::from(kind - 32)]);
                lane.extend(frames.take(len).iter().skip(lane.len() - offset));
            }
            _ => panic!("an unexpected frame of type {kind}"),
        }
    }
}

fn items(data: &[u8]) -> Vec<Vec<u8>> {
    let (mut data, mut bodies) = (Bytes(data), Vec::new());
    while !data.0.is_empty() {
        match data.var() {
            0 => _ = data.var(),
            len => bodies.push(data.take(len).to_vec()),
        }
    }
    bodies
}
