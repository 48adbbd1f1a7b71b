//! All that comes before a game's first call. The first byte chooses the side and the stage.

#![no_main]

mod to_client;
mod to_server;

use netcore_fuzz::Script;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut script = Script(bytes);
    match script.below(3) {
        0 => to_server::unsealed(script),
        1 => to_server::logins(script),
        _ => to_client::run(script),
    }
});

/// Mostly leaves `bytes` as they are.
fn spoil(script: &mut Script<'_>, mut bytes: Vec<u8>) -> Vec<u8> {
    match script.below(8) {
        7 => bytes.truncate(script.byte().into()),
        6 => bytes.extend(script.long_bytes(2100)),
        5 => _ = bytes.get_mut(usize::from(script.byte())).map(|byte| *byte ^= script.byte()),
        _ => {}
    }
    bytes
}
