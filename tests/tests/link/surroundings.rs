//! Machines that are set up awkwardly. Each test runs again in a network namespace or under a false clock.

use std::net::UdpSocket;
use std::time::{SystemTime, UNIX_EPOCH};

use netcore::prelude::*;
use netcore_tests::{Wire, in_child, ms, secs};

use crate::sockets::Pair;

const SOCKETS: [Wire; 3] = [Wire::Udp, Wire::PortableUdp, Wire::Tcp];

fn in_namespace(setup: &str, test: impl FnOnce()) {
    in_child(&["unshare", "-rn"], &format!("ip link set lo up; {setup}"), test);
}

#[test]
#[ignore = "needs unshare, ip and nft, for a network namespace"]
fn a_path_that_silently_drops_packets_over_1280_bytes_carries_everything() {
    // Without batches on the device, the filter sees each packet at its real size.
    let setup = "ip link set lo mtu 1500 gso_max_segs 1
        ip address add 10.0.0.1/8 dev lo; ip address add fd00::1/64 dev lo nodad
        nft 'table inet path { chain in { type filter hook input priority 0; meta length > 1280 drop; }; }'";
    in_namespace(setup, || {
        for (host, headers) in [("10.0.0.1", 28), ("[fd00::1]", 48)] {
            let probe = UdpSocket::bind(format!("{host}:0")).unwrap();
            for size in [1281, 1280] {
                probe.send_to(&vec![0; size - headers], probe.local_addr().unwrap()).unwrap();
            }
            assert_eq!(probe.recv(&mut [0; 2048]).unwrap(), 1280 - headers, "the path drops nothing");
            for wire in SOCKETS {
                let server = Server::builder().transport(wire.listen(&format!("{host}:0")));
                Pair::join(server, wire.client(), host).transfer(1 << 20);
            }
        }
    });
}

#[test]
#[ignore = "needs unshare, ip and nft, for a network namespace"]
fn a_wildcard_server_is_heard_by_a_client_that_takes_only_the_address_that_it_wrote_to() {
    // As a NAT or a firewall does.
    let setup = "nft 'table inet wall { chain in { type filter hook input priority 0; \
        ip saddr 127.0.0.1 ip daddr 127.0.0.1 drop; }; }'";
    in_namespace(setup, || {
        for (scheme, wildcard) in
            ["udp", "tcp"].into_iter().flat_map(|scheme| [(scheme, "0.0.0.0"), (scheme, "[::]")])
        {
            let server = Server::builder().listen(format!("{scheme}://{wildcard}:0"));
            Pair::join(server, Client::builder(), &format!("{scheme}://127.0.0.2")).transfer(100_000);
        }
        for wildcard in ["0.0.0.0:0", "[::]:0"] {
            let server = Server::builder().transport(Wire::PortableUdp.listen(wildcard));
            Pair::join(server, Client::builder(), "127.0.0.2").transfer(100_000);
        }
    });
}

fn play_without_ipv6() {
    assert!(UdpSocket::bind("[::1]:0").is_err());
    for (scheme, host) in
        ["udp", "tcp"].into_iter().flat_map(|scheme| [(scheme, "[::]"), (scheme, "localhost")])
    {
        let server = Server::builder().listen(format!("{scheme}://{host}:0"));
        Pair::join(server, Client::builder(), &format!("{scheme}://localhost")).transfer(10_000);
    }
    Pair::join(
        Server::builder().transport(Wire::PortableUdp.listen("[::]:0")),
        Client::builder(),
        "localhost",
    );
}

#[test]
#[ignore = "needs unshare and ip, for a network namespace"]
fn with_ipv6_turned_off_a_wildcard_and_localhost_still_work() {
    in_namespace("echo 1 >/proc/sys/net/ipv6/conf/all/disable_ipv6", play_without_ipv6);
}

#[test]
#[ignore = "needs unshare and ip, for a network namespace"]
fn with_a_kernel_that_lacks_ipv6_a_wildcard_and_localhost_still_work() {
    let folder = tempfile::tempdir().unwrap();
    let (source, library) =
        (concat!(env!("CARGO_MANIFEST_DIR"), "/tests/link/no_ipv6.c"), folder.path().join("no_ipv6.so"));
    let setup =
        format!("cc -Wall -Werror -shared -fPIC -o {library:?} {source:?}; export LD_PRELOAD={library:?}");
    in_namespace(&setup, play_without_ipv6);
}

#[test]
#[ignore = "needs faketime"]
fn steps_of_the_wall_clock_change_nothing() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "+0").unwrap();
    // Without FAKETIME, the library reads the offset from the file at each call.
    let setup =
        format!("unset FAKETIME; export FAKETIME_NO_CACHE=1 FAKETIME_TIMESTAMP_FILE={:?}", file.path());
    in_child(&["faketime", "-m", "--exclude-monotonic", "-f", "+0"], &setup, || {
        let file = std::env::var("FAKETIME_TIMESTAMP_FILE").unwrap();
        let days = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs_f64() / 86_400.0;
        let today = days();
        for wire in Wire::REAL {
            let mut pair = Pair::join(wire.server(), wire.client(), "127.0.0.1");
            for (offset, expected) in [("+400d", 400.0), ("-4000d", -4000.0), ("+0 x1000", 0.0), ("+0", 0.0)]
            {
                let times = |pair: &Pair| [pair.server.net().time(), pair.client.net().time()];
                let before = times(&pair);
                std::fs::write(format!("{file}.next"), offset)
                    .and(std::fs::rename(format!("{file}.next"), &file))
                    .unwrap();
                assert!((days() - today - expected).abs() < 2.0, "the wall clock did not move");
                pair.transfer(10_000);
                pair.poll_until(|pair| pair.server.net().time() > before[0] + ms(50));
                for (before, after) in before.into_iter().zip(times(&pair)) {
                    assert!(before <= after && after < before + secs(45), "{offset}: {before:?}, {after:?}");
                }
                pair.game.calls.clear();
                pair.view.0.calls.clear();
            }
        }
    });
}
