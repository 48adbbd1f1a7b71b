//! The packets that come before sealing, and the Noise exchange inside them.

pub(super) mod gate;
pub(super) mod keys;
mod noise;
mod ration;

use snow::HandshakeState;

use self::keys::{PublicKey, ServerKey};
use super::Cipher;
use super::packets::seal::Secret;
use crate::base::entropy::Entropy;
use crate::base::wire::{Malformed, Parsed, Reader};

pub(crate) const WIRE_VERSION: u16 = 1;
const MAGIC: [u8; 7] = *b"netcore";

const HELLO: u8 = 1;
const COOKIE: u8 = 2;
const WELCOME: u8 = 3;
const REFUSED: u8 = 4;
const RESET: u8 = 5;

/// A hello is padded to this, which is more than any answer to it.
const HELLO_LEN: usize = 160;

pub(super) type Token = [u8; 16];
/// The client's ephemeral key, which also names the attempt.
pub(super) type Ephemeral = [u8; 32];

/// Why a server turns a handshake away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    /// The server speaks this version.
    WireVersion(u16),
    Busy,
    ShuttingDown,
}

/// What a handshake leaves a connection with.
pub(super) struct Session {
    pub connection: u64,
    pub cipher: Cipher,
    pub seal: Secret,
    pub open: Secret,
    /// The hash of the whole exchange, the server's key included.
    pub transcript: [u8; 32],
}

impl Session {
    fn new(mut state: HandshakeState, connection: u64, cipher: Cipher) -> Self {
        let (to_server, to_client) = state.dangerously_get_raw_split();
        let (seal, open) = if state.is_initiator() { (to_server, to_client) } else { (to_client, to_server) };
        let transcript = state.get_handshake_hash().try_into().expect("SHA-256 gives 32 bytes");
        Self { connection, cipher, seal: seal.into(), open: open.into(), transcript }
    }
}

/// A client's first packet. Every version keeps the layout up to the ephemeral key.
#[derive(Clone, Copy)]
pub(super) struct Hello {
    pub version: u16,
    pub ephemeral: Ephemeral,
    cipher: u8,
    pub cookie: Token,
}

impl Hello {
    pub fn read(packet: &[u8]) -> Parsed<Self> {
        let mut reader = Reader(packet);
        if packet.len() < HELLO_LEN || reader.u8()? != HELLO || reader.array()? != MAGIC {
            return Err(Malformed);
        }
        Ok(Self {
            version: reader.u16()?,
            ephemeral: reader.array()?,
            cipher: reader.u8()?,
            cookie: reader.array()?,
        })
    }

    pub fn packet(&self) -> Vec<u8> {
        let version = self.version.to_le_bytes();
        let mut packet =
            [&[HELLO], &MAGIC[..], &version, &self.ephemeral, &[self.cipher], &self.cookie].concat();
        packet.resize(HELLO_LEN, 0);
        packet
    }

    /// Unsealed answers repeat this, which nobody off the path can know.
    fn echo(&self) -> &[u8] {
        &self.ephemeral[..16]
    }

    pub fn cookie_packet(&self, cookie: &Token) -> Vec<u8> {
        [&[COOKIE], self.echo(), cookie].concat()
    }

    pub fn refusal_packet(&self, refusal: Refusal) -> Vec<u8> {
        let code = match refusal {
            Refusal::WireVersion(_) => 0,
            Refusal::Busy => 1,
            Refusal::ShuttingDown => 2,
        };
        [&[REFUSED], self.echo(), &[code], &WIRE_VERSION.to_le_bytes()].concat()
    }

    /// Runs the server's half, and returns the session with the packet that answers.
    pub fn welcome(
        &self,
        key: &ServerKey,
        connection: u64,
        reset: &Token,
        entropy: &mut Entropy,
    ) -> Parsed<(Session, Vec<u8>)> {
        let mut state = noise::start(entropy, Some(key));
        state
            .read_message(&[&self.ephemeral[..], &[self.cipher]].concat(), &mut [0])
            .map_err(|_| Malformed)?;
        let number = self.cipher.min(cipher_number(Cipher::fastest_here()));
        let payload = [&[number], &connection.to_le_bytes()[..], reset].concat();
        let mut packet = vec![WELCOME; HELLO_LEN];
        let len = state.write_message(&payload, &mut packet[1..]).map_err(|_| Malformed)?;
        packet.truncate(1 + len);
        Ok((Session::new(state, connection, cipher_of(number)?), packet))
    }
}

fn cipher_number(cipher: Cipher) -> u8 {
    u8::from(cipher == Cipher::Aes128Gcm)
}

fn cipher_of(number: u8) -> Parsed<Cipher> {
    [Cipher::ChaCha20Poly1305, Cipher::Aes128Gcm].get(usize::from(number)).copied().ok_or(Malformed)
}

pub(super) fn reset_packet(token: &Token) -> Vec<u8> {
    [&[RESET], &token[..]].concat()
}

/// On a slow path these keep coming for the hellos that were repeated.
pub(super) fn answers_hello(packet: &[u8]) -> bool {
    matches!(packet.first(), Some(&(COOKIE | WELCOME)))
}

/// A server's answer to a hello.
pub(super) enum Answer {
    Cookie(Token),
    Refused(Refusal),
    Welcome { session: Session, key: PublicKey, reset: Token },
}

/// The client's half.
pub(super) struct Initiator {
    state: Option<HandshakeState>,
    pub hello: Hello,
}

impl Initiator {
    pub fn new(entropy: &mut Entropy) -> Self {
        let (mut state, cipher) = (noise::start(entropy, None), cipher_number(Cipher::fastest_here()));
        let mut message = [0; HELLO_LEN];
        state.write_message(&[cipher], &mut message).expect("the buffer is large enough");
        let ephemeral = *message.first_chunk().expect("the message starts with the key");
        Self {
            state: Some(state),
            hello: Hello { version: WIRE_VERSION, ephemeral, cipher, cookie: [0; 16] },
        }
    }

    pub fn read(&mut self, packet: &[u8]) -> Parsed<Answer> {
        let mut reader = Reader(packet);
        match reader.u8()? {
            WELCOME => self.read_welcome(reader.0),
            _ if reader.take(16)? != self.hello.echo() => Err(Malformed),
            COOKIE => Ok(Answer::Cookie(reader.array()?)),
            REFUSED => Ok(Answer::Refused(match (reader.u8()?, reader.u16()?) {
                (0, version) => Refusal::WireVersion(version),
                (1, _) => Refusal::Busy,
                (2, _) => Refusal::ShuttingDown,
                _ => return Err(Malformed),
            })),
            _ => Err(Malformed),
        }
    }

    fn read_welcome(&mut self, message: &[u8]) -> Parsed<Answer> {
        let mut payload = [0; HELLO_LEN];
        let len = self
            .state
            .as_mut()
            .ok_or(Malformed)?
            .read_message(message, &mut payload)
            .map_err(|_| Malformed)?;
        let (state, mut reader) = (self.state.take().ok_or(Malformed)?, Reader(&payload[..len]));
        let (cipher, connection, reset) = (cipher_of(reader.u8()?)?, reader.u64()?, reader.array()?);
        let key = PublicKey(Reader(state.get_remote_static().ok_or(Malformed)?).array()?);
        Ok(Answer::Welcome { session: Session::new(state, connection, cipher), key, reset })
    }
}
