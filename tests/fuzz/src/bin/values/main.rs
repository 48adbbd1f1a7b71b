//! Every parser that needs no connection. The first byte, a letter, chooses one.

#![no_main]

mod codecs;
mod discovery;
mod framings;
mod text;

use netcore_fuzz::Script;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut script = Script(bytes);
    match script.byte() {
        b'B' => codecs::bincode(script),
        b'P' => codecs::packed(script),
        b'M' => codecs::msgpack(script),
        b'F' => framings::run(script),
        b'A' => text::address(script.0),
        b'K' => text::key_file(script.0),
        b'J' => discovery::beacon(script.0),
        b'L' => discovery::list(script),
        b'Q' => discovery::question(script),
        b'S' => discovery::store(script),
        _ => {}
    }
});
