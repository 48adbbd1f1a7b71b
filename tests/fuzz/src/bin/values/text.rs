//! What people type or paste.

use netcore::{PublicKey, fuzzing, printable};
use netcore_fuzz::ledger::assert_printable;

pub fn address(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    assert_printable(printable(&text));
    if let Ok(key) = text.parse::<PublicKey>() {
        assert_eq!(key.to_string(), text.trim().to_ascii_lowercase());
    }
    match fuzzing::server_address(&text) {
        Err(error) => assert_printable(error),
        Ok((bare, literal, key)) => {
            assert_eq!(key.is_some(), text.contains('#'));
            assert_eq!(fuzzing::server_address(&bare).unwrap().1, literal);
            for address in literal {
                assert!(address.port() != 0 && !address.ip().is_unspecified());
                assert_eq!(fuzzing::server_address(&address.to_string()).unwrap().1, [address]);
            }
        }
    }
}

pub fn key_file(bytes: &[u8]) {
    if let Ok(key) = fuzzing::key_file(bytes) {
        let edited = [bytes, b"\r\n"].concat();
        assert_eq!(fuzzing::key_file(&edited).unwrap().public(), key.public());
    }
}
