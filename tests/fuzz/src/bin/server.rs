//! All that a server reads behind the seal, from a client that holds real keys.

#![no_main]

use netcore_fuzz::middle::{Victim, run};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| run(Victim::Server, bytes));
