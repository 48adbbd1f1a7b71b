//! One connection's packets: a number, then AES-128-GCM ciphertext and tag.

use ring::aead::{AES_128_GCM, Aad, LessSafeKey, Nonce, UnboundKey};

pub type Key = [u8; 16];

const NUMBER: usize = size_of::<u32>();
const TAG: usize = 16;
pub const OVERHEAD: usize = NUMBER + TAG;

pub struct Cipher {
    key: LessSafeKey,
    is_server: bool,
    sealed: u32,
    opened: u32,
}

impl Cipher {
    pub fn new(key: &Key, is_server: bool) -> Self {
        let key = LessSafeKey::new(UnboundKey::new(&AES_128_GCM, key).expect("the key has the right length"));
        Self { key, is_server, sealed: 0, opened: 0 }
    }

    /// Appends the next packet to `out`.
    pub fn seal(&mut self, plaintext: &[u8], out: &mut Vec<u8>) {
        out.extend_from_slice(&self.sealed.to_le_bytes());
        let start = out.len();
        out.extend_from_slice(plaintext);
        let nonce = nonce(self.sealed, self.is_server);
        let tag =
            self.key.seal_in_place_separate_tag(nonce, Aad::empty(), &mut out[start..]).expect("it seals");
        out.extend_from_slice(tag.as_ref());
        self.sealed += 1;
    }

    /// Opens the packet if it is the next in order.
    pub fn open<'a>(&mut self, packet: &'a mut [u8]) -> Option<&'a [u8]> {
        let (number, sealed) = packet.split_first_chunk_mut::<NUMBER>()?;
        if u32::from_le_bytes(*number) != self.opened {
            return None;
        }
        let plaintext =
            self.key.open_in_place(nonce(self.opened, !self.is_server), Aad::empty(), sealed).ok()?;
        self.opened += 1;
        Some(plaintext)
    }
}

fn nonce(number: u32, from_server: bool) -> Nonce {
    let mut nonce = [from_server.into(); 12];
    nonce[..NUMBER].copy_from_slice(&number.to_le_bytes());
    Nonce::assume_unique_for_key(nonce)
}
