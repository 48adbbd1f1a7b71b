//! Sets up `snow` with randomness that is passed in.

use curve25519_dalek::MontgomeryPoint;
use snow::params::{CipherChoice, DHChoice, HashChoice};
use snow::resolvers::{CryptoResolver, RingResolver};
use snow::types::{Cipher, Dh, Hash, Random};
use snow::{Builder, HandshakeState};

use super::keys::ServerKey;
use super::{MAGIC, WIRE_VERSION};
use crate::base::entropy::Entropy;

const PATTERN: &str = "Noise_NX_25519_ChaChaPoly_SHA256";

/// The responder's state given the server's key, else the initiator's.
pub(super) fn start(entropy: &mut Entropy, key: Option<&ServerKey>) -> HandshakeState {
    let prologue = [&MAGIC[..], &WIRE_VERSION.to_le_bytes()].concat();
    let resolver = Box::new(Resolver { seed: entropy.bytes() });
    let builder = Builder::with_resolver(PATTERN.parse().expect("the pattern is valid"), resolver);
    let state = builder.prologue(&prologue).and_then(|builder| match key {
        Some(key) => builder.local_private_key(&key.secret[..])?.build_responder(),
        None => builder.build_initiator(),
    });
    state.expect("the resolver has every primitive")
}

struct Resolver {
    seed: [u8; 32],
}

impl CryptoResolver for Resolver {
    fn resolve_rng(&self) -> Option<Box<dyn Random>> {
        Some(Box::new(Entropy::from_secret(self.seed)))
    }

    fn resolve_dh(&self, _: &DHChoice) -> Option<Box<dyn Dh>> {
        Some(Box::new(X25519(None)))
    }

    fn resolve_hash(&self, choice: &HashChoice) -> Option<Box<dyn Hash>> {
        RingResolver.resolve_hash(choice)
    }

    fn resolve_cipher(&self, choice: &CipherChoice) -> Option<Box<dyn Cipher>> {
        RingResolver.resolve_cipher(choice)
    }
}

impl Random for Entropy {
    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), snow::Error> {
        self.fill(bytes);
        Ok(())
    }
}

/// Unlike `snow`'s own, it wipes its secret and refuses the points that force a known result.
struct X25519(Option<ServerKey>);

impl Dh for X25519 {
    fn name(&self) -> &'static str {
        "25519"
    }

    fn pub_len(&self) -> usize {
        32
    }

    fn priv_len(&self) -> usize {
        32
    }

    fn set(&mut self, secret: &[u8]) {
        self.0 = secret.try_into().ok().map(ServerKey::from_secret);
    }

    fn generate(&mut self, random: &mut dyn Random) -> Result<(), snow::Error> {
        let mut secret = zeroize::Zeroizing::new([0; 32]);
        random.try_fill_bytes(&mut secret[..])?;
        self.set(&secret[..]);
        Ok(())
    }

    fn pubkey(&self) -> &[u8] {
        self.0.as_ref().map_or(&[], |key| &key.public.0)
    }

    fn privkey(&self) -> &[u8] {
        self.0.as_ref().map_or(&[], |key| &key.secret[..])
    }

    fn dh(&self, theirs: &[u8], out: &mut [u8]) -> Result<(), snow::Error> {
        let (key, theirs) = self.0.as_ref().zip(theirs.first_chunk()).ok_or(snow::Error::Dh)?;
        let shared = MontgomeryPoint(*theirs).mul_clamped(*key.secret);
        out[..32].copy_from_slice(shared.as_bytes());
        if shared == MontgomeryPoint([0; 32]) { Err(snow::Error::Dh) } else { Ok(()) }
    }
}
