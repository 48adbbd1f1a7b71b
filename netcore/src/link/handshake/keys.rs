use std::fmt;
use std::str::FromStr;

use curve25519_dalek::MontgomeryPoint;
use zeroize::Zeroizing;

use crate::base::entropy::Entropy;
use crate::{Error, Result};

/// A server's identity, which clients pin. As text it is 64 hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct PublicKey(pub(crate) [u8; 32]);

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl fmt::Debug for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PublicKey({self})")
    }
}

impl FromStr for PublicKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let problem = "a server key is 64 hexadecimal digits; copy the whole of it";
        hex::FromHex::from_hex(text.trim())
            .map(Self)
            .map_err(|_| Error::Address { text: text.into(), problem })
    }
}

/// The secret that proves a server's identity.
#[derive(Clone)]
pub struct ServerKey {
    pub(crate) secret: Zeroizing<[u8; 32]>,
    pub(super) public: PublicKey,
}

impl ServerKey {
    /// A new random key.
    pub fn generate() -> Result<Self> {
        Ok(Self::from_secret(Entropy::from_system()?.bytes()))
    }

    /// The key with this X25519 secret, which must be random and stay private.
    pub fn from_secret(secret: [u8; 32]) -> Self {
        Self {
            secret: secret.into(),
            public: PublicKey(MontgomeryPoint::mul_base_clamped(secret).to_bytes()),
        }
    }

    /// What clients pin.
    pub fn public(&self) -> PublicKey {
        self.public
    }
}

impl fmt::Debug for ServerKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerKey").field("public", &self.public).finish_non_exhaustive()
    }
}
