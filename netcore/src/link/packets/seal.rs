//! Packet headers and encryption.

use ring::aead::{self, Aad, LessSafeKey, Nonce, UnboundKey};
use ring::hmac;
use zeroize::Zeroizing;

use crate::base::wire::Reader;

const SEALED: u8 = 0x10;
const ACK_NOW: u8 = 0x01;
pub(in crate::link) const TAG_LEN: usize = 16;

/// The first key change comes early, so that every connection exercises it.
const FIRST_EPOCH_PACKETS: u64 = 64;
/// Half of what AES-GCM may seal under one key.
const EPOCH_BITS: u32 = 22;

pub(crate) type Secret = Zeroizing<[u8; 32]>;

/// The cipher that seals a connection's packets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cipher {
    /// Used when both sides have AES in hardware.
    Aes128Gcm,
    /// Used otherwise.
    ChaCha20Poly1305,
}

impl Cipher {
    pub(in crate::link) fn fastest_here() -> Cipher {
        let hardware = cfg_select! {
            any(target_arch = "x86", target_arch = "x86_64") => {
                is_x86_feature_detected!("aes") && is_x86_feature_detected!("pclmulqdq")
            }
            target_arch = "aarch64" => { std::arch::is_aarch64_feature_detected!("aes") }
            _ => { false }
        };
        if hardware { Cipher::Aes128Gcm } else { Cipher::ChaCha20Poly1305 }
    }

    fn key(self, secret: &Secret) -> LessSafeKey {
        let algorithm = match self {
            Cipher::Aes128Gcm => &aead::AES_128_GCM,
            Cipher::ChaCha20Poly1305 => &aead::CHACHA20_POLY1305,
        };
        let bytes = derive(secret, b"netcore key");
        LessSafeKey::new(
            UnboundKey::new(algorithm, &bytes[..algorithm.key_len()]).expect("the length is right"),
        )
    }
}

/// HMAC-SHA256 of `label` under `secret`.
pub(crate) fn derive(secret: &[u8; 32], label: &[u8]) -> Secret {
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret), label);
    Zeroizing::new(tag.as_ref().try_into().expect("SHA-256 gives 32 bytes"))
}

fn next_secret(secret: &Secret) -> Secret {
    derive(secret, b"netcore next")
}

fn epoch_of(number: u64) -> u64 {
    if number < FIRST_EPOCH_PACKETS { 0 } else { 1 + (number >> EPOCH_BITS) }
}

fn nonce(number: u64) -> Nonce {
    let mut nonce = [0; 12];
    nonce[4..].copy_from_slice(&number.to_le_bytes());
    Nonce::assume_unique_for_key(nonce)
}

/// The readable start of a sealed packet.
pub(in crate::link) struct Header {
    pub ack_now: bool,
    /// Only packets to the server carry one.
    pub connection: Option<u64>,
    low_number: u32,
    len: usize,
}

impl Header {
    #[inline]
    pub fn read(packet: &[u8], to_server: bool) -> Option<Header> {
        let mut reader = Reader(packet);
        let flags = reader.u8().ok().filter(|flags| flags & !ACK_NOW == SEALED)?;
        let connection = if to_server { Some(reader.u64().ok()?) } else { None };
        let low_number = reader.u32().ok()?;
        let len = packet.len() - reader.0.len();
        (reader.0.len() >= TAG_LEN).then_some(Header {
            ack_now: flags & ACK_NOW != 0,
            connection,
            low_number,
            len,
        })
    }

    #[inline]
    pub fn write(out: &mut Vec<u8>, connection: Option<u64>, number: u64) {
        out.push(SEALED);
        if let Some(connection) = connection {
            out.extend_from_slice(&connection.to_le_bytes());
        }
        out.extend_from_slice(&(number as u32).to_le_bytes());
    }

    pub fn ask_for_ack(header: &mut [u8]) {
        header[0] |= ACK_NOW;
    }

    /// The full packet number: the one nearest to `expected` with the same low bits.
    #[inline]
    pub fn number(&self, expected: u64) -> Option<u64> {
        expected.checked_add_signed((self.low_number.wrapping_sub(expected as u32) as i32).into())
    }
}

/// One direction's chain of keys. The packet number alone says which key applies.
pub(in crate::link) struct Keys {
    key: LessSafeKey,
    cipher: Cipher,
    epoch: u64,
    /// Of the epoch before, which late packets still need; of this one at first.
    secret: Secret,
}

impl Keys {
    pub fn new(cipher: Cipher, secret: Secret) -> Self {
        Self { key: cipher.key(&secret), cipher, epoch: 0, secret }
    }

    pub fn cipher(&self) -> Cipher {
        self.cipher
    }

    /// Encrypts `out[body..]` in place, with `out[start..body]` as associated data.
    #[inline]
    pub fn seal(&mut self, number: u64, out: &mut Vec<u8>, start: usize, body: usize) {
        if epoch_of(number) > self.epoch {
            *self = self.next();
        }
        let (header, body) = out[start..].split_at_mut(body - start);
        let tag = self.key.seal_in_place_separate_tag(nonce(number), Aad::from(&*header), body);
        out.extend_from_slice(tag.expect("a frame is far below the cipher's limit").as_ref());
    }

    /// Decrypts in place. Only an authentic packet moves the keys on.
    #[inline]
    pub fn open<'a>(&mut self, header: &Header, number: u64, packet: &'a mut [u8]) -> Option<&'a [u8]> {
        let (head, body) = packet.split_at_mut(header.len);
        let open = move |key: &LessSafeKey, body: &'a mut [u8]| {
            key.open_in_place(nonce(number), Aad::from(&*head), body).ok().map(|plain| &*plain)
        };
        match epoch_of(number) {
            epoch if epoch == self.epoch => open(&self.key, body),
            epoch if epoch + 1 == self.epoch => open(&self.cipher.key(&self.secret), body),
            epoch if epoch == self.epoch + 1 => {
                let next = self.next();
                open(&next.key, body).inspect(|_| *self = next)
            }
            _ => None,
        }
    }

    #[cold]
    fn next(&self) -> Keys {
        let secret = if self.epoch == 0 { self.secret.clone() } else { next_secret(&self.secret) };
        Keys {
            key: self.cipher.key(&next_secret(&secret)),
            cipher: self.cipher,
            epoch: self.epoch + 1,
            secret,
        }
    }
}
