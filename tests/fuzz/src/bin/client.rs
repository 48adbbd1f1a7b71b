//! All that a client reads behind the seal, from a server that holds real keys.

#![no_main]

use netcore_fuzz::middle::{Victim, run};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| run(Victim::Client, bytes));
