//! A key file is one line of text: a label with the format's version, then the secret in hexadecimal.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;

use hex::FromHex;
use zeroize::Zeroizing;

use crate::{Error, Result, ServerKey};

const LABEL: &str = "netcore-secret-key-1";

impl ServerKey {
    /// Reads the key in `path`. If there is no such file, makes one that only its owner can read.
    /// A file that exists is never changed.
    pub fn load_or_create(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let key = match load(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                // If another process gets there first, its key stands.
                match create(path, &Self::generate()?) {
                    Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
                    _ => load(path),
                }
            }
            loaded => loaded,
        };
        key.map_err(|source| Error::KeyFile { path: path.into(), source })
    }

    /// Writes a new key to `path`, which only its owner can read. It is an error if the file exists.
    pub fn create_new(path: impl AsRef<Path>) -> Result<Self> {
        let (path, key) = (path.as_ref(), Self::generate()?);
        create(path, &key).map(|()| key).map_err(|source| Error::KeyFile { path: path.into(), source })
    }
}

fn load(path: &Path) -> io::Result<ServerKey> {
    let mut bytes = Zeroizing::new(Vec::new());
    File::open(path)?.take(4096).read_to_end(&mut bytes)?;
    parse(&bytes)
}

pub(crate) fn parse(bytes: &[u8]) -> io::Result<ServerKey> {
    let text = str::from_utf8(bytes).unwrap_or_default().trim_start_matches('\u{feff}').trim();
    let secret = text.strip_prefix(LABEL).and_then(|digits| FromHex::from_hex(digits.trim_start()).ok());
    secret.map(ServerKey::from_secret).ok_or_else(|| {
        let advice = "restore it, or delete it to get a new key";
        io::Error::other(format!("it is not UTF-8 text of `{LABEL}` and 64 hexadecimal digits; {advice}"))
    })
}

/// The file appears whole or not at all.
fn create(path: &Path, key: &ServerKey) -> io::Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder).map_err(|error| match error.kind() {
        // The system's "File exists" would seem to be about the key.
        ErrorKind::AlreadyExists => {
            io::Error::new(ErrorKind::NotADirectory, format!("{} is not a folder", folder.display()))
        }
        kind => io::Error::new(kind, format!("cannot make the folder {}: {error}", folder.display())),
    })?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(file, "{LABEL} {}", *Zeroizing::new(hex::encode(&key.secret[..])))?;
    file.as_file().sync_all()?;
    file.persist_noclobber(path).map(drop).map_err(|failure| failure.error)
}
