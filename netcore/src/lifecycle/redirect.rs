//! Sending a client on to another server, with data that only that server can open.

use std::collections::BTreeSet;
use std::time::Duration;

use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, Nonce, UnboundKey};
use zeroize::Zeroizing;

use crate::PublicKey;
use crate::base::entropy::Entropy;
use crate::base::wire::Reader;
use crate::link::derive;

type Salt = [u8; 16];

/// Where a client is sent.
#[derive(Clone, Debug)]
pub(crate) struct Redirect {
    /// A join string.
    pub address: String,
    /// The sealed data, or nothing.
    pub pass: Vec<u8>,
}

/// Seals passes and opens each once. Times are since the Unix epoch, as they cross machines.
pub(crate) struct Passes {
    secret: Zeroizing<[u8; 32]>,
    own_key: PublicKey,
    lifetime: u64,
    entropy: Entropy,
    /// Nothing is remembered of passes from before this millisecond, so they are refused.
    horizon: u64,
    /// The millisecond and salt of each that has been opened since.
    used: BTreeSet<(u64, Salt)>,
}

impl Passes {
    /// `since` is the earliest that a pass for `own_key` cannot have been used by another process.
    pub fn new(
        secret: &str,
        own_key: PublicKey,
        lifetime: Duration,
        since: Duration,
        entropy: Entropy,
    ) -> Self {
        let secret = derive(b"netcore secret for all redirects", secret.as_bytes());
        Self {
            secret,
            own_key,
            lifetime: millis(lifetime),
            entropy,
            horizon: millis(since),
            used: BTreeSet::new(),
        }
    }

    /// Each pass has a key of its own, so the nonce can be constant.
    fn cipher(&self, salt: &Salt) -> (LessSafeKey, Nonce) {
        let key = UnboundKey::new(&CHACHA20_POLY1305, &derive(&self.secret, salt)[..])
            .expect("the length is right");
        (LessSafeKey::new(key), Nonce::assume_unique_for_key([0; 12]))
    }

    pub fn seal(&mut self, date: Duration, target: PublicKey, data: &[u8]) -> Vec<u8> {
        let (salt, mut sealed) = (self.entropy.bytes(), [&millis(date).to_le_bytes(), data].concat());
        let (key, nonce) = self.cipher(&salt);
        key.seal_in_place_append_tag(nonce, Aad::from(target.0), &mut sealed).expect("the data is small");
        [&salt[..], &sealed].concat()
    }

    /// The data, or what is wrong with the pass.
    pub fn open(&mut self, date: Duration, pass: &[u8]) -> Result<Vec<u8>, &'static str> {
        const FORGED: &str = "it was not sealed for this server's key with this redirect secret";
        let (salt, sealed) = pass.split_first_chunk().ok_or(FORGED)?;
        let ((key, nonce), mut sealed) = (self.cipher(salt), sealed.to_vec());
        let mut opened =
            Reader(key.open_in_place(nonce, Aad::from(self.own_key.0), &mut sealed).or(Err(FORGED))?);
        let (issued, now) = (opened.u64().or(Err(FORGED))?, millis(date));
        // It never moves back, so setting the clock back revives nothing.
        self.horizon = self.horizon.max(now.saturating_sub(self.lifetime));
        while self.used.first().is_some_and(|&(issued, _)| issued < self.horizon) {
            self.used.pop_first();
        }
        if !(self.horizon..=now.saturating_add(self.lifetime)).contains(&issued) {
            Err("it has expired, or the two servers' clocks differ")
        } else if !self.used.insert((issued, *salt)) {
            Err("it has been used before")
        } else {
            Ok(opened.0.to_vec())
        }
    }
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
