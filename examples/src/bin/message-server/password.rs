use argon2::password_hash::phc::{Output, ParamsString, Salt};
use argon2::password_hash::{Result, try_generate_salt};
use argon2::{ARGON2ID_IDENT, Algorithm, Argon2, Block, Params, PasswordHash, Version};

const VERSION: Version = Version::V0x13;

/// Argon2id, in memory that is kept: allocating 19 MiB for each hash leaves glibc holding hundreds.
#[derive(Default)]
pub struct Hasher {
    memory: Vec<Block>,
}

impl Hasher {
    /// A PHC string, which names its salt and costs.
    pub fn hash(&mut self, password: &str) -> Result<String> {
        let (salt, params) = (Salt::new(&try_generate_salt()?)?, Params::default());
        let hash = PasswordHash {
            algorithm: ARGON2ID_IDENT,
            version: Some(VERSION.into()),
            params: ParamsString::try_from(&params)?,
            hash: Some(self.compute(password, &salt, params)?),
            salt: Some(salt),
        };
        Ok(hash.to_string())
    }

    pub fn verify(&mut self, password: &str, hash: &str) -> Result<bool> {
        let stored = PasswordHash::new(hash)?;
        let Some(salt) = &stored.salt else { return Ok(false) };
        // Outputs are compared in constant time.
        Ok(Some(self.compute(password, salt, Params::try_from(&stored)?)?) == stored.hash)
    }

    fn compute(&mut self, password: &str, salt: &[u8], params: Params) -> Result<Output> {
        self.memory.resize(params.block_count(), Block::default());
        let (argon2, mut output) =
            (Argon2::new(Algorithm::Argon2id, VERSION, params), [0; Params::DEFAULT_OUTPUT_LEN]);
        argon2.hash_password_into_with_memory(password.as_bytes(), salt, &mut output, &mut self.memory)?;
        Ok(Output::new(&output)?)
    }
}
