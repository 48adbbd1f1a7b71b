//! Who gets a stream.

use std::io::ErrorKind::{AddrInUse, TimedOut};
use std::net::{Ipv4Addr, TcpStream};

use netcore::Time;
use netcore::transport::StreamCommand::{Abort, Close};
use netcore::transport::StreamEvent::{Closed, Ended, Opened};
use netcore::transport::{LengthPrefix, Tcp};
use netcore_tests::{poll_until, secs};

use crate::end::*;

#[test]
fn a_port_is_not_shared_but_is_free_again_at_once() {
    let mut end = End::listen(LengthPrefix);
    let (address, _socket) = (end.transport.local_addr(), end.accept());
    assert_eq!(Tcp::listen(address, LengthPrefix).err().unwrap().kind(), AddrInUse);
    drop(end);
    // A child process that is starting holds a copy of the listener for a moment.
    poll_until(|| Tcp::listen(address, LengthPrefix).is_ok());
}

#[test]
fn a_full_listener_refuses_at_once_unless_a_silent_stream_can_make_room() {
    let mut end = End::new(Box::new(listen(LengthPrefix).max_streams(2, 1)));
    let [(talker, talker_path), (silent, silent_path)] = [(); 2].map(|()| end.accept());
    put(&talker, b"\0\0\0\x01a");
    end.expect_frames(talker_path, &[b"a"]);
    let (refused, _) = end.knock();
    end.until(|_| is_closed(&refused));

    end.now = Time::ZERO + secs(1);
    let _newcomer = end.accept();
    end.expect(silent_path, &[Ended(Some(TimedOut))]);
    end.until(|_| is_closed(&silent));
    assert!(!is_closed(&talker));
}

#[test]
fn a_peer_back_on_the_same_port_waits_until_its_last_stream_has_closed() {
    let mut end = End::listen(LengthPrefix);
    let old = connect_from(ANY_PORT.parse().unwrap(), end.transport.local_addr()).unwrap();
    let from = old.local_addr().unwrap().as_socket().unwrap();
    end.expect(from.into(), &[Opened]);
    old.set_linger(Some(secs(0))).unwrap();
    drop(old);
    end.until(|end| matches!(end.events(from.into())[..], [Ended(Some(_))]));

    let new = connect_from(from, end.transport.local_addr()).unwrap().into();
    put(&new, b"\0\0\0\x03new");
    end.settle();
    end.send(from.into(), b"for the old one");
    assert!(end.events(from.into()).is_empty() && end.frames(from.into()).is_empty());
    end.command(from.into(), Close);
    end.expect(from.into(), &[Closed, Opened]);
    end.expect_frames(from.into(), &[b"new"]);
    end.command(from.into(), Close);
    assert_eq!(rest(&new), b"");
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs unshare and ip, for a network namespace"]
fn a_wildcard_serves_both_families_and_caps_each_address() {
    let setup = "ip link set lo up; ip address add 10.0.0.1/8 dev lo";
    netcore_tests::in_child(&["unshare", "-rn"], setup, || {
        let tcp = Tcp::listen("[::]:0".parse().unwrap(), LengthPrefix).unwrap();
        let mut end = End::new(Box::new(tcp.max_streams(100, 2)));
        let port = end.transport.local_addr().port();
        let knock = |from: &str| {
            let to = if from.contains(':') {
                format!("{from}:{port}")
            } else {
                format!("{}:{port}", Ipv4Addr::LOCALHOST)
            };
            let socket: TcpStream =
                connect_from(format!("{from}:0").parse().unwrap(), to.parse().unwrap()).unwrap().into();
            (socket.local_addr().unwrap().into(), socket)
        };
        let admitted =
            ["10.0.0.2", "10.0.0.2", "10.0.0.3", "[::1]", "127.0.0.1", "127.0.0.1", "127.0.0.1"].map(knock);
        admitted.iter().for_each(|(path, _)| end.expect(*path, &[Opened]));
        let (_, third) = knock("10.0.0.2");
        end.until(|_| is_closed(&third));
        end.command(admitted[0].0, Abort);
        let (path, _socket) = knock("10.0.0.2");
        end.expect(path, &[Opened]);
    });
}
