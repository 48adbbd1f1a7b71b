//! The file that keeps a server's key.

use std::fs;
use std::path::Path;

use netcore::prelude::*;
use netcore::{Error, PublicKey, ServerKey};
use tempfile::tempdir;

use crate::rig::ANY_PORT;

/// The first version of the format. Its secret is the published one of RFC 7748, section 6.1.
const FIRST_FORMAT: &str = include_str!("first-format.key");
const ITS_PUBLIC_KEY: &str = "8520f0098930a754748b7ddcb43ef75a0dbf3a0d26381af4eba4a98eaa9b4e6a";

fn key_of_server(path: &Path) -> netcore::Result<PublicKey> {
    Ok(Server::builder().listen(ANY_PORT).key_file(path).start(&mut ())?.net().public_key())
}

#[test]
fn a_missing_file_is_made_private_and_kept_across_restarts() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("new/server.key");
    let key = key_of_server(&path).unwrap();
    assert_eq!(key_of_server(&path).unwrap(), key);
    assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 1);
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&fs::metadata(&path).unwrap()) & 0o777, 0o600);
    assert_ne!(key_of_server(&folder.path().join("other.key")).unwrap(), key);
}

#[test]
fn a_file_of_the_first_format_loads_however_an_editor_saved_it() {
    let (folder, line) = (tempdir().unwrap(), FIRST_FORMAT.trim());
    let path = folder.path().join("server.key");
    for text in [
        FIRST_FORMAT,
        line,
        &format!("\u{feff}{line}\r\n"),
        &format!("\n  {} \n\n", line.replace(' ', " \t ")),
    ] {
        fs::write(&path, text).unwrap();
        assert_eq!(key_of_server(&path).unwrap().to_string(), ITS_PUBLIC_KEY, "{text:?}");
        assert_eq!(fs::read_to_string(&path).unwrap(), text);
    }
}

#[test]
fn a_damaged_file_is_an_error_and_is_never_overwritten() {
    let (folder, line) = (tempdir().unwrap(), FIRST_FORMAT.trim());
    let path = folder.path().join("server.key");
    let (doubled, newer) = (FIRST_FORMAT.repeat(2), line.replace("key-1", "key-2"));
    for bytes in [
        b"",
        &line.as_bytes()[..line.len() - 1],
        doubled.as_bytes(),
        newer.as_bytes(),
        ITS_PUBLIC_KEY.as_bytes(),
        &[0xff; 90],
    ] {
        fs::write(&path, bytes).unwrap();
        let error = key_of_server(&path).unwrap_err();
        assert!(matches!(&error, Error::KeyFile { path: named, .. } if *named == path));
        assert!(error.to_string().ends_with("restore it, or delete it to get a new key"), "{error}");
        assert_eq!(fs::read(&path).unwrap(), bytes);
    }
    assert!(matches!(key_of_server(folder.path()), Err(Error::KeyFile { .. })));
}

#[test]
fn servers_that_race_to_make_the_file_get_one_key() {
    let folder = tempdir().unwrap();
    let load = || ServerKey::load_or_create(folder.path().join("server.key")).unwrap().public();
    let keys =
        std::thread::scope(|scope| [(); 8].map(|()| scope.spawn(load)).map(|thread| thread.join().unwrap()));
    assert_eq!(keys, [load(); 8]);
}
