//! What a stream reports, and does when it is told to.

use std::io::ErrorKind::{ConnectionRefused, ConnectionReset, InvalidData, QuotaExceeded};
use std::io::Read;
use std::net::{Shutdown, TcpListener};

use netcore::Time;
use netcore::transport::StreamCommand::{Abort, Close, Pause, Resume};
use netcore::transport::StreamEvent::{Closed, Drained, Ended, Opened};
use netcore::transport::{LengthPrefix, Path, Tcp};
use netcore_tests::{ms, secs};

use crate::end::*;

static LARGE: [u8; 50_000] = [7; 50_000];

#[test]
fn a_peer_that_has_finished_sending_is_still_written_to() {
    let mut end = End::listen(LengthPrefix);
    let (socket, path) = end.accept();
    put(&socket, b"\0\0\0\x03ask");
    socket.shutdown(Shutdown::Write).unwrap();
    end.expect(path, &[Ended(None)]);
    assert_eq!(end.frames(path), [b"ask"]);
    end.send(path, b"answer");
    end.command(path, Close);
    assert_eq!(end.events(path), [Closed]);
    assert_eq!(rest(&socket), b"\0\0\0\x06answer");

    end.send(path, b"to nobody");
    end.command(path, Abort);
    assert_eq!(end.events(path), []);
}

#[test]
fn frames_before_a_bad_one_are_delivered_and_none_after() {
    let mut end = End::listen(LengthPrefix);
    let (socket, path) = end.accept();
    put(&socket, b"\0\0\0\x01a\xff");
    end.expect(path, &[Ended(Some(InvalidData))]);
    put(&socket, b"\0\0\0\x01b");
    end.send(path, b"why");
    end.command(path, Close);
    assert_eq!(rest(&socket), b"\0\0\0\x03why");
    drop(socket);
    end.expect(path, &[Closed]);
    assert_eq!(end.frames(path), [b"a"]);
}

#[cfg(target_os = "linux")]
#[test]
fn what_came_before_a_reset_is_delivered_although_a_write_fails_first() {
    let mut end = End::listen(LengthPrefix);
    let (socket, path) = end.accept();
    end.send(path, b"unread");
    socket.peek(&mut [0]).unwrap();
    put(&socket, b"\0\0\0\x04last");
    drop(socket);
    end.send(path, b"too late");
    end.expect(path, &[Ended(Some(ConnectionReset))]);
    assert_eq!(end.frames(path), [b"last"]);
    end.command(path, Close);
    assert_eq!(end.events(path), [Closed]);
}

#[test]
fn a_full_stream_holds_up_no_other_and_drains_in_order() {
    let mut end = End::listen(LengthPrefix);
    let [(mut slow, slow_path), (mut quick, quick_path)] = [(); 2].map(|()| end.accept());
    let sent = end.fill(slow_path, &LARGE);
    end.send(slow_path, b"last");
    end.send(quick_path, b"!");
    quick.read_exact(&mut [0; 5]).unwrap();

    let expected = [framed(&LengthPrefix, &[LARGE]).repeat(sent), b"\0\0\0\x04last".into()].concat();
    let mut received = vec![0; expected.len()];
    end.beside(|| slow.read_exact(&mut received).unwrap());
    assert!(received == expected);
    assert_eq!(end.events(slow_path), [Drained]);
}

#[test]
fn a_stream_that_is_sent_to_although_it_is_full_ends() {
    let mut end = End::listen(LengthPrefix);
    let (_socket, path) = end.accept();
    end.fill(path, &LARGE);
    (0..30).for_each(|_| end.send(path, &LARGE));
    assert_eq!(end.events(path), []);
    (0..20).for_each(|_| end.send(path, &LARGE));
    assert_eq!(end.events(path), [Ended(Some(QuotaExceeded)), Drained]);
}

#[test]
fn a_paused_stream_is_not_read_and_costs_no_wake_up() {
    let mut end = End::listen(LengthPrefix);
    let (socket, path) = end.accept();
    end.command(path, Pause);
    put(&socket, b"\0\0\0\x01a");
    socket.shutdown(Shutdown::Write).unwrap();
    end.settle();
    assert!(end.frames(path).is_empty() && end.events(path).is_empty());
    end.command(path, Resume);
    end.expect(path, &[Ended(None)]);
    assert_eq!(end.frames(path), [b"a"]);
}

#[test]
fn a_close_delivers_everything_although_input_is_unread() {
    let mut end = End::listen(LengthPrefix);
    let (socket, path) = end.accept();
    end.command(path, Pause);
    put(&socket, b"\0\0\0\x06unread");
    let sent = end.fill(path, &LARGE);
    end.command(path, Close);
    end.send(path, b"after the close");
    let received = end.beside(move || {
        put(&socket, &vec![0; 8 << 20]);
        rest(&socket)
    });
    assert_eq!(received.len(), sent * (4 + LARGE.len()));
    end.expect(path, &[Closed]);
    assert!(end.frames(path).is_empty());
}

#[test]
fn a_close_ends_after_five_seconds_whatever_the_peer_does() {
    for full in [false, true] {
        let mut end = End::listen(LengthPrefix);
        let (mut socket, path) = end.accept();
        if full {
            end.fill(path, &LARGE);
        }
        end.command(path, Close);
        end.now = Time::ZERO + ms(4999);
        end.command(path, Close);
        end.settle();
        assert!(end.events(path).is_empty() && end.transport.next_timer() <= Time::ZERO + secs(5));
        end.now = Time::ZERO + secs(5);
        end.settle();
        assert_eq!(end.events(path), [Closed]);
        assert_eq!(socket.read_to_end(&mut Vec::new()).is_err(), full, "only lost data is an error");
    }
}

#[test]
fn an_abort_closes_at_once_even_during_a_close() {
    for commands in [&[Abort, Abort][..], &[Close, Abort, Close]] {
        let mut end = End::listen(LengthPrefix);
        let (socket, path) = end.accept();
        end.fill(path, &LARGE);
        commands.iter().for_each(|&command| end.command(path, command));
        assert_eq!(end.events(path), [Closed]);
        end.now = Time::ZERO + secs(60);
        end.until(|_| is_closed(&socket));
        end.settle();
        assert_eq!(end.events(path), []);
    }
}

#[test]
fn dropping_the_transport_ends_its_streams_in_order_although_input_is_unread() {
    let mut end = End::listen(LengthPrefix);
    let (socket, path) = end.accept();
    put(&socket, b"unread");
    (0..4).for_each(|_| end.send(path, &LARGE));
    drop(end);
    assert_eq!(rest(&socket).len(), 4 * (4 + LARGE.len()));
}

#[test]
fn a_dialler_connects_on_its_first_send_and_again_after_a_close() {
    let listener = TcpListener::bind(ANY_PORT).unwrap();
    let path = Path::from(listener.local_addr().unwrap());
    let mut end = End::new(Box::new(Tcp::towards(path.remote, LengthPrefix).unwrap()));
    for _ in 0..2 {
        end.send(path, b"a");
        end.send(path, b"b");
        let mut first = [0; 10];
        end.beside(|| listener.accept().unwrap().0.read_exact(&mut first).unwrap());
        assert_eq!(&first, b"\0\0\0\x01a\0\0\0\x01b");
        end.expect(path, &[Opened, Ended(None)]);
        end.command(path, Close);
        end.expect(path, &[Closed]);
        end.now = end.now + ms(99);
        end.send(path, b"too soon");
        end.now = end.now + ms(1);
    }
}

#[test]
fn a_refused_dialler_says_why() {
    let (address, _kept) = refusing();
    let mut end = End::new(Box::new(Tcp::towards(address, LengthPrefix).unwrap()));
    end.send(address.into(), b"hello");
    end.expect(address.into(), &[Ended(Some(ConnectionRefused))]);
    end.command(address.into(), Close);
    assert_eq!(end.events(address.into()), [Closed]);
}
