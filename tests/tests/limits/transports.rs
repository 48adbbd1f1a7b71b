//! The limits of TCP, of memory and of `Conditions`.

use std::io::ErrorKind;
use std::net::TcpStream;

use netcore::prelude::*;
use netcore::transport::StreamCommand::Close;
use netcore::transport::StreamEvent::{Closed, Ended, Opened};
use netcore::transport::*;
use netcore::{Conditions, DropReason};
use netcore_tests::{Wire, ms, poll_until};

use crate::end::*;
use crate::{KIB, MIB, capped, edge};

#[test]
fn each_framing_has_its_longest_body() {
    fn longest(framing: impl Framing + Copy, limit: usize) {
        edge(limit, limit + 1, |len| {
            let (mut end, mut frames) = (End::listen(framing), Frames::default());
            let (socket, path) = end.accept();
            frames.push(path, &vec![7; len]);
            let sent = end.transport.send(Time::ZERO, &mut frames).is_ok();
            if sent {
                end.beside(|| put(&socket, &framed(&framing, &[vec![7; len]])));
                end.expect_frames(path, &[vec![7; len]]);
            }
            sent
        });
    }

    capped(16, || {
        longest(LengthPrefix, 65_535);
        longest(CommandFrames, 32_763);
        longest(FixedPacks, 1016);
    });
}

#[test]
fn a_stream_is_full_at_64_kib_and_ends_at_2_mib() {
    capped(16, || {
        // Each frame has 1 KiB with its length, and the last that fills the stream is its 65th.
        let body = [0; KIB - 4];
        edge(2 * MIB - 66 * KIB, 2 * MIB - 63 * KIB, |more| {
            let mut end = End::listen(LengthPrefix);
            let (_socket, path) = end.accept();
            end.fill(path, &body);
            (0..more / KIB).for_each(|_| end.send(path, &body));
            !end.events(path).contains(&Ended(Some(ErrorKind::QuotaExceeded)))
        });
    });
}

#[test]
fn a_stream_has_5_s_to_close() {
    capped(16, || {
        edge(ms(4999), ms(5000), |wait| {
            let mut end = End::listen(LengthPrefix);
            let (_socket, path) = end.accept();
            end.command(path, Close);
            end.now = Time::ZERO + wait;
            end.settle();
            !end.events(path).contains(&Closed)
        });
    });
}

/// Lowered from 65,536, which takes more ports than one address has.
#[test]
fn a_full_listener_spares_a_silent_stream_for_1_s() {
    capped(16, || {
        edge(ms(1000), ms(999), |wait| {
            let mut end = End::new(Box::new(listen(LengthPrefix).max_streams(20, 1)));
            let _silent = [(); 20].map(|()| end.accept());
            end.now = Time::ZERO + wait;
            let knocked = end.knock();
            is_admitted(&mut end, knocked)
        });
    });
}

fn is_admitted(end: &mut End, (socket, path): (TcpStream, Path)) -> bool {
    let mut opened = false;
    end.until(|end| {
        opened = end.events(path) == [Opened];
        opened || is_closed(&socket)
    });
    opened
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs unshare and ip, for a network namespace"]
fn an_address_has_256_streams() {
    netcore_tests::in_child(
        &["unshare", "-rn"],
        "ip link set lo up; ip address add 10.0.0.1/8 dev lo",
        || {
            capped(16, || {
                let mut end =
                    End::new(Box::new(Tcp::listen("10.0.0.1:0".parse().unwrap(), LengthPrefix).unwrap()));
                let _admitted = [(); 256].map(|()| end.accept());
                let knocked = end.knock();
                assert!(!is_admitted(&mut end, knocked));
            })
        },
    );
}

/// The system keeps this time, so it is real. A busy machine can only make it longer, up to the cap.
#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs unshare, ip and nft, for a network namespace; waits a minute"]
fn a_stream_ends_a_minute_after_its_peer_vanishes_or_stops_reading() {
    let setup =
        "ip link set lo up; nft 'add table ip t; add chain ip t c { type filter hook input priority 0; }'";
    netcore_tests::in_child(&["unshare", "-rn"], setup, || {
        capped(16, || {
            let (mut end, start) = (End::listen(LengthPrefix), std::time::Instant::now());
            let [quiet, idle, written_to, deaf] = [(); 4].map(|()| end.accept());
            for (_, path) in [&idle, &written_to] {
                let rule = format!("add rule ip t c tcp sport {} drop", path.remote.port());
                assert!(std::process::Command::new("nft").arg(rule).status().unwrap().success());
            }
            end.send(written_to.1, b"anyone there?");
            end.fill(deaf.1, &[0; KIB]);
            let mut open = vec![idle.1, written_to.1, deaf.1];
            while !open.is_empty() {
                std::thread::sleep(ms(100));
                end.receive();
                open.retain(|&path| !end.events(path).contains(&Ended(Some(ErrorKind::TimedOut))));
                assert!(open.len() == 3 || start.elapsed().as_secs() >= 59, "{:?}", start.elapsed());
            }
            assert_eq!(end.events(quiet.1), []);
        })
    });
}

#[test]
fn a_memory_transport_holds_64_mib() {
    capped(224, || {
        let (network, mut frames) = (MemoryNetwork::new(), Frames::default());
        let (mut sender, deaf) = (network.open().unwrap(), network.open().unwrap());
        let taken = (0..5000).take_while(|_| {
            frames.push(deaf.local_addr().into(), &[0; 16 * KIB]);
            sender.send(Time::ZERO, &mut frames).is_ok()
        });
        // Each counts as a few bytes more.
        assert!((4080..=4096).contains(&taken.count()));
    });
}

#[test]
fn conditions_delay_65_536_frames() {
    capped(64, || {
        let config = Wire::Memory.server().conditions(Conditions::new().latency(ms(10)));
        let (mut server, mut frames) = (config.start(&mut ()).unwrap(), Frames::default());
        let net = server.net().clone();
        (0..65_537).for_each(|_| frames.push(net.local_addr().into(), &[0xff]));
        Wire::Memory.towards(net.local_addr()).unwrap().send(Time::ZERO, &mut frames).unwrap();
        poll_until(|| server.poll(&mut (), ms(1)).is_ok() && net.drops().total() >= 65_536);
        server.poll(&mut (), ms(50)).unwrap();
        assert_eq!(net.drops().get(DropReason::Malformed), 65_536);
    });
}
