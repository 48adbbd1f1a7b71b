//! The four framings, and the reader that feeds them a stream in pieces.

use netcore::transport::{CommandFrames, FixedPacks, Framing, LengthPrefix, TypeByte};
use netcore_fuzz::Script;

pub fn run(mut script: Script<'_>) {
    match script.below(4) {
        0 => stream(LengthPrefix, script),
        1 => stream(CommandFrames, script),
        2 => stream(FixedPacks, script),
        _ => _ = cut_all(&TypeByte, script.0),
    }
}

/// However a stream is split, the same frames come out.
fn stream(framing: impl Framing, mut script: Script<'_>) {
    let pieces: Vec<_> =
        std::iter::from_fn(|| (!script.is_over()).then(|| script.long_bytes(3000))).take(32).collect();
    let expected = cut_all(&framing, &pieces.concat());
    assert_eq!(netcore::fuzzing::stream(framing, &pieces), expected);
}

/// The bodies of the whole frames, and whether the rest may yet become one.
fn cut_all(framing: &impl Framing, mut bytes: &[u8]) -> (Vec<Vec<u8>>, bool) {
    let mut bodies = Vec::new();
    while !bytes.is_empty() {
        let cut = match framing.read(bytes) {
            Ok(Some(cut)) => cut,
            other => return (bodies, other.is_ok()),
        };
        let (body, mut frame) = (&bytes[..cut.len][cut.body], Vec::new());
        assert!(framing.numbers().contains(&cut.number) && body.len() <= framing.max_body());
        framing.write(cut.number, body, &mut frame);
        let again = framing.read(&frame).unwrap().unwrap();
        assert_eq!((again.number, again.len, &frame[again.body]), (cut.number, cut.len, body));
        bodies.push(body.to_vec());
        bytes = &bytes[cut.len..];
    }
    (bodies, true)
}
