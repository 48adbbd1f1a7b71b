//! A bad network keeps a stream's events and commands in their place among its frames.

use std::io::Read;
use std::net::{Shutdown, TcpStream};

use netcore::Conditions;
use netcore::transport::StreamCommand::{Abort, Close};
use netcore::transport::StreamEvent::{Closed, Ended, Full, Opened};
use netcore::transport::{LengthPrefix, Path};
use netcore_tests::ms;

use crate::end::*;

fn delayed() -> (End, TcpStream, Path) {
    let conditions = Conditions::new().latency(ms(50)).jitter(ms(20));
    let mut end = End::new(conditions.wrap(Box::new(listen(LengthPrefix))));
    let (socket, path) = end.knock();
    end.expect(path, &[Opened]);
    (end, socket, path)
}

#[test]
fn the_end_comes_after_the_frames_that_are_still_delayed() {
    let (mut end, socket, path) = delayed();
    put(&socket, &framed(&LengthPrefix, &[b"a", b"b"]));
    socket.shutdown(Shutdown::Write).unwrap();
    end.until(|end| {
        end.now = end.now + ms(5);
        end.events(path) == [Ended(None)]
    });
    assert_eq!(end.frames(path), [b"a", b"b"]);
}

#[test]
fn a_close_follows_the_delayed_frames_and_an_abort_does_not() {
    for command in [Close, Abort] {
        let (mut end, mut socket, path) = delayed();
        put(&socket, b"\0\0\0\x01a");
        socket.shutdown(Shutdown::Write).unwrap();
        end.settle();
        end.send(path, b"b");
        end.command(path, command);
        end.send(path, b"c");
        end.now = end.now + ms(70);
        end.expect(path, &[Closed]);
        let mut received = Vec::new();
        let _ = socket.read_to_end(&mut received);
        assert_eq!(received, if command == Close { &b"\0\0\0\x01b"[..] } else { b"" });
        assert!(end.frames(path).is_empty());
    }
}

#[test]
fn frames_that_come_due_for_a_full_stream_wait_for_it() {
    let (mut end, mut socket, path) = delayed();
    let bodies = Vec::from_iter((0..20_000u32).map(|number| number.to_le_bytes().repeat(250)));
    bodies.iter().for_each(|body| end.send(path, body));
    end.now = end.now + ms(70);
    end.expect(path, &[Full]);
    let expected = framed(&LengthPrefix, &bodies);
    let mut received = vec![0; expected.len()];
    end.beside(|| socket.read_exact(&mut received).unwrap());
    assert!(received == expected);
}
