//! The framings that ship, and a user's own.

use std::io::ErrorKind::{InvalidData, InvalidInput, UnexpectedEof};
use std::net::Shutdown;

use netcore::Time;
use netcore::transport::StreamEvent::Ended;
use netcore::transport::*;

use crate::end::*;

/// A marker, a little-endian length, the body and a checksum.
#[derive(Clone, Copy)]
pub struct Checked;

fn sum(body: &[u8]) -> u8 {
    body.iter().fold(0, |sum, byte| sum.wrapping_add(*byte))
}

impl Framing for Checked {
    fn max_body(&self) -> usize {
        700
    }

    fn write(&self, _: i32, body: &[u8], out: &mut Vec<u8>) {
        out.extend([b"$", &(body.len() as u16).to_le_bytes()[..], body, &[sum(body)]].concat());
    }

    fn read(&self, bytes: &[u8]) -> Result<Option<Cut>, BadFrame> {
        let &[marker, low, high, ..] = bytes else { return Ok(None) };
        let end = 3 + usize::from(u16::from_le_bytes([low, high]));
        match bytes.get(end) {
            _ if marker != b'$' => Err(BadFrame),
            None => Ok(None),
            Some(&check) if check == sum(&bytes[3..end]) => {
                Ok(Some(Cut { number: 0, body: 3..end, len: end + 1 }))
            }
            Some(_) => Err(BadFrame),
        }
    }
}

fn written(framing: impl Framing, number: i32, body: &[u8]) -> Vec<u8> {
    let mut bytes = b"earlier".to_vec();
    framing.write(number, body, &mut bytes);
    let bytes = bytes.split_off(7);
    let cut = framing.read(&bytes).unwrap().unwrap();
    assert_eq!((cut.number, &bytes[cut.body], cut.len), (number, body, bytes.len()));
    bytes
}

#[test]
fn each_framing_has_its_layout() {
    assert_eq!(written(LengthPrefix, 0, b"hi"), b"\0\0\0\x02hi");
    assert_eq!(written(LengthPrefix, 0, &[1; 65_535])[..5], [0, 0, 255, 255, 1]);
    assert_eq!(written(CommandFrames, 100, b"hi"), b"\0\x06\0\x64hi");
    assert_eq!(written(CommandFrames, -2, b""), b"\0\x04\xff\xfe");
    assert_eq!(written(CommandFrames, 0, &[1; 32_763])[..2], [0x7f, 0xff]);
    assert_eq!(written(FixedPacks, 1001, b"hi"), [&b"\xe9\x03\0\0\x02\0\0\0hi"[..], &[0; 1014]].concat());
    assert_eq!(written(FixedPacks, -1, &[1; 1016]).len(), 1024);
    assert_eq!(FixedPacks.read(&[0; 1024]), Ok(Some(Cut { number: 0, body: 8..1024, len: 1024 })));
    assert_eq!(
        [LengthPrefix.max_body(), CommandFrames.max_body(), FixedPacks.max_body()],
        [65_535, 32_763, 1016]
    );
}

#[test]
fn a_bad_length_is_refused_as_soon_as_it_shows() {
    for start in [&b"G"[..], b"P", b"\x16", b"\xff", b"\0\x01"] {
        assert_eq!(LengthPrefix.read(start), Err(BadFrame));
    }
    for start in [&b"\x80"[..], b"\xff", b"\0\0", b"\0\x03"] {
        assert_eq!(CommandFrames.read(start), Err(BadFrame));
    }
    for length in [1017, -1, i32::MIN, i32::MAX] {
        assert_eq!(FixedPacks.read(&[[1, 0, 0, 0], length.to_le_bytes()].concat()), Err(BadFrame));
    }
}

macro_rules! for_each_framing {
    ($test:ident) => {
        $test(LengthPrefix);
        $test(CommandFrames);
        $test(FixedPacks);
        $test(Checked);
    };
}

#[test]
fn a_stream_may_be_cut_at_every_byte() {
    fn test(framing: impl Framing + Copy) {
        let bodies = [vec![1], vec![2; 300], vec![3; 5]];
        let (bytes, mut end) = (framed(&framing, &bodies), End::listen(framing));
        let (socket, path) = end.accept();
        let halves = (1..bytes.len()).map(|cut| vec![&bytes[..cut], &bytes[cut..]]);
        for pieces in halves.chain([bytes.chunks(1).collect()]) {
            for piece in pieces {
                put(&socket, piece);
                end.settle();
            }
            end.expect_frames(path, &bodies);
        }
        assert_eq!(end.events(path), []);
    }
    for_each_framing!(test);
}

#[test]
fn a_stream_that_ends_inside_a_frame_says_so_after_the_whole_ones() {
    fn test(framing: impl Framing + Copy) {
        let (frame, mut end) = (framed(&framing, &[b"whole"]), End::listen(framing));
        for len in (0..frame.len()).filter(|len| !(20..1020).contains(len)) {
            let (socket, path) = end.accept();
            put(&socket, &[&frame, &frame[..len]].concat());
            socket.shutdown(Shutdown::Write).unwrap();
            end.expect(path, &[Ended((len > 0).then_some(UnexpectedEof))]);
            assert_eq!(end.frames(path), [b"whole"]);
        }
    }
    for_each_framing!(test);
}

#[test]
fn the_longest_body_passes_and_a_longer_one_is_an_error_to_the_sender() {
    fn test(framing: impl Framing + Copy) {
        let (mut end, mut random) = (End::listen(framing), fastrand::Rng::with_seed(1));
        let (socket, path) = end.accept();
        let lengths = [framing.max_body(), 1, framing.max_body() - 1].repeat(20);
        let bodies = Vec::from_iter(lengths.into_iter().map(|len| vec![random.u8(..); len]));
        end.beside(|| put(&socket, &framed(&framing, &bodies)));
        end.expect_frames(path, &bodies);

        let (mut frames, too_long) = (Frames::default(), vec![0; framing.max_body() + 1]);
        frames.push(path, b"fine");
        frames.push(path, &too_long);
        assert_eq!(end.transport.send(Time::ZERO, &mut frames).unwrap_err().kind(), InvalidInput);
        assert_eq!(frames.front(), Some((path, &too_long[..])));
        end.command(path, StreamCommand::Close);
        assert_eq!(rest(&socket), framed(&framing, &[b"fine"]));
    }
    for_each_framing!(test);
}

struct Broken(Option<Cut>);

impl Framing for Broken {
    fn max_body(&self) -> usize {
        1000
    }

    fn write(&self, _: i32, _: &[u8], _: &mut Vec<u8>) {}

    fn read(&self, _: &[u8]) -> Result<Option<Cut>, BadFrame> {
        Ok(self.0.clone())
    }
}

#[test]
fn a_framing_that_talks_nonsense_only_ends_its_stream() {
    let cuts = [(0, 0, 0), (0, 1, usize::MAX), (0, 1, 3000), (0, 5, 4), (3, 2, 4), (0, usize::MAX, 4)];
    let cuts = cuts.map(|(start, end, len)| Some(Cut { number: 0, body: start..end, len }));
    for cut in cuts.into_iter().chain([None]) {
        let mut end = End::listen(Broken(cut));
        let (socket, path) = end.accept();
        put(&socket, &[0; 2024]);
        end.expect(path, &[Ended(Some(InvalidData))]);
        assert!(end.frames(path).is_empty());
    }
}
