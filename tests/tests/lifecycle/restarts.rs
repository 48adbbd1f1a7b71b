//! Clients and servers that die and come back on the same port.

use std::collections::HashSet;

use netcore::prelude::*;
use netcore::sim::Datagram;
use netcore::{DropReason, ServerKey};
use netcore_tests::{ms, secs};

use crate::games::*;
use crate::processes::no_spawning;
use crate::rig::*;

const LOST: &str = "disconnected: connection lost";

fn keyed() -> ServerConfig {
    Server::builder().key(ServerKey::from_secret([7; 32]))
}

pub fn record(rig: &mut Rig) -> Log<Datagram> {
    let datagrams = Log::default();
    let kept = datagrams.clone();
    rig.sim.intercept(move |datagram| {
        kept.push(datagram.clone());
        true
    });
    datagrams
}

#[test]
fn a_client_restarted_on_its_port_joins_while_its_old_self_times_out() {
    let _guard = no_spawning();
    on_every_wire(|rig| {
        let server = rig.serve(Server::builder().limits(impatient()), Game::default());
        let old = rig.try_join(Client::builder().limits(keeperless()), server.join_string());
        let address = server.address(old.player_id().unwrap());
        rig.kill(&old);
        rig.next_address = address;
        let new = rig.join(&server);
        assert!(rig.wire.is_tcp() || server.address(new.player_id().unwrap()) == address);
        rig.until_seen(&server, "disconnected");
        new.rpc(&Note(0)).unwrap();
        rig.until_seen(&server, "note");
        server.trace.assert_is(
            &SERVED,
            &["approval 2", "connected 2", "secured 2", "disconnected 1: connection lost", "note 2: 0"],
        );
        new.trace.assert_is(&JOINED, &[]);
    });
}

#[test]
fn replaying_an_old_connection_evicts_and_admits_nobody() {
    for delay in [ms(0), secs(25)] {
        let mut rig = Rig::simulated(1);
        let recorded = record(&mut rig);
        let server = rig.serve(Server::builder(), Game::default());
        let old = rig.join(&server);
        let address = rig.sim.address(old.node());
        old.rpc(&Note(0)).unwrap();
        rig.until_seen(&server, "note");
        rig.kill(&old);
        let (recorded, restarted_at) = (recorded.take(), rig.sim.now());

        rig.next_address = address;
        let new = rig.join(&server);
        assert!(rig.sim.now() - restarted_at < ms(5));
        rig.pass(delay);
        for datagram in recorded {
            rig.sim.inject(datagram);
            rig.pass(ms(1));
        }
        rig.pass(secs(90));
        server.trace.assert_is(
            &SERVED,
            &["note 1: 0", "approval 2", "connected 2", "secured 2", "disconnected 1: connection lost"],
        );
        new.trace.assert_is(&JOINED, &[]);
        assert!(
            server.drops().get(if delay.is_zero() {
                DropReason::Replayed
            } else {
                DropReason::UnknownConnection
            }) > 0
        );
    }
}

#[test]
fn replaying_an_old_connection_evicts_and_admits_nobody_on_real_wires() {
    let _guard = no_spawning();
    on_real_wires(|rig| {
        let mut config = Server::builder();
        config.limits.idle_timeout = secs(3600);
        let server = rig.serve(config, Game::default());
        let old = rig.try_join(Client::builder().limits(keeperless()), server.join_string());
        old.rpc(&Note(0)).unwrap();
        rig.until_seen(&server, "note");
        rig.next_address = server.address(old.player_id().unwrap());
        rig.kill(&old);
        let recorded = rig.heard.take();
        let new = rig.join(&server);

        rig.smuggle(recorded);
        for number in 1..=2 {
            new.rpc(&Note(number)).unwrap();
            rig.until(|| {
                server.trace.has(&format!("note 2: {number}")) && server.drops().get(DropReason::Replayed) > 0
            });
        }
        let rest = ["note 1: 0", "approval 2", "connected 2", "secured 2", "note 2: 1", "note 2: 2"];
        server.trace.assert_is(&SERVED, &rest);
        new.trace.assert_is(&JOINED, &[]);
    });
}

#[test]
fn resets_on_the_servers_socket_after_a_client_dies_disturb_nobody_else() {
    on_real_wires(|rig| {
        let (server, dead) = rig.playing();
        let other = rig.join(&server);
        rig.kill(&dead);
        // One at a time, and more than a poll reads.
        for (number, resets) in (0..).zip([1, 1, 1000]) {
            rig.meddler.lock().unwrap().resets = resets;
            server.rpc(Target::All, &Note(number)).unwrap();
            other.rpc(&Note(number)).unwrap();
            let (up, down) = (format!("note 2: {number}"), format!("note: {number}"));
            rig.until(|| server.trace.has(&up) && other.trace.has(&down));
            assert_eq!(rig.meddler.lock().unwrap().resets, 0);
        }
        other.trace.assert_is(&JOINED, &["note: 0", "note: 1", "note: 2"]);
        assert_eq!(other.stats().drops.get(DropReason::SendFailed), 0);
    });
}

/// A client that tries again when it is disconnected, and would never time out by itself.
pub fn returning() -> (ClientConfig, View) {
    let mut limits = netcore::Limits::default();
    (limits.idle_timeout, limits.keep_alive) = (secs(3600), ms(100));
    (Client::builder().limits(limits), View::default().on("disconnected", ClientNet::reconnect))
}

#[test]
fn a_server_restarted_with_its_key_is_noticed_at_once_and_rejoined() {
    let _guard = no_spawning();
    on_every_wire(|rig| {
        let (config, view) = returning();
        let (old, client) = rig.pair_with(keyed().limits(keeperless()), Game::default(), config, view);
        rig.until_seen(&client, IN);
        rig.kill(&old);
        rig.next_address = Some(old.local_addr());
        let new = rig.serve(keyed(), Game::default());
        rig.until(|| client.trace.starting(IN).len() == 2);
        client.trace.assert_is(&[&JOINED[..], &[LOST]].concat(), &JOINED);
        new.trace.assert_is(&SERVED, &[]);
    });
}

#[test]
fn a_server_restarted_with_another_key_cannot_end_connections_or_be_rejoined() {
    let mut rig = Rig::simulated(1);
    let (old, client) = rig.pair(Game::default(), returning().1);
    rig.until_seen(&client, IN);
    rig.kill(&old);
    rig.next_address = Some(old.local_addr());
    let new = rig.serve(Server::builder(), Game::default());
    rig.pass(secs(19));
    assert!(client.is_connected());
    rig.pass(secs(2));
    let mismatch = format!("failed: {}", ConnectFailure::ServerKeyMismatch(new.public_key()));
    client.trace.assert_is(&JOINED, &[LOST, "pre_start", &mismatch]);
}

#[test]
fn a_server_that_was_stopped_or_dropped_restarts_on_its_port_at_once() {
    let _guard = no_spawning();
    for stop in [true, false] {
        let mut rig = Rig::new(Wire::Udp);
        let mut limits = netcore::Limits::default();
        limits.linger = if stop { ms(50) } else { secs(60) };
        let mut old = keyed().limits(limits).listen(ANY_PORT).start(&mut ()).unwrap();
        let (address, (config, view)) = (old.net().local_addr(), returning());
        let client = rig.connect(config, old.net().join_string(), view);
        rig.until(|| old.poll(&mut (), ms(0)).map(|()| client.trace.has(IN)).unwrap());
        // Its goodbye goes unacknowledged, so it has every reason to linger.
        rig.set_cut(&client, true);
        if stop {
            old.stop(&mut ()).unwrap();
        }
        drop(old);
        let mut new = keyed().listen(address).start(&mut ()).unwrap();
        rig.set_cut(&client, false);
        rig.until(|| new.poll(&mut (), ms(0)).map(|()| client.trace.starting(IN).len() == 2).unwrap());
    }
}

/// Compares what a server sent in two like sessions. Their nonces are the same, so the same key would
/// show as a run of the same sealed bytes, and as the same ephemeral key in the welcome.
pub fn assert_no_bytes_recur(first: &[Vec<u8>], second: &[Vec<u8>]) {
    let runs = |packets: &[Vec<u8>]| -> HashSet<Vec<u8>> {
        let sealed = packets.iter().filter(|packet| packet[0] & 0xfe == 0x10);
        sealed.flat_map(|packet| packet[5..].windows(12).map(<[u8]>::to_vec)).collect()
    };
    let ephemeral =
        |packets: &[Vec<u8>]| packets.iter().find(|packet| packet[0] == 3).unwrap()[1..33].to_vec();
    assert!(!runs(first).is_empty() && !runs(second).is_empty());
    assert!(runs(first).is_disjoint(&runs(second)));
    assert_ne!(ephemeral(first), ephemeral(second));
}

#[test]
fn a_restarted_server_never_seals_with_its_old_keys() {
    let mut rig = Rig::simulated(1);
    let (recorded, address) = (record(&mut rig), "10.9.9.9:7100".parse().unwrap());
    let [first, second] = [(); 2].map(|()| {
        rig.next_address = Some(address);
        let (server, client) = rig.pair_with(keyed(), Game::default(), Client::builder(), View::default());
        rig.until_seen(&client, IN);
        rig.kill(&server);
        rig.kill(&client);
        Vec::from_iter(
            recorded
                .take()
                .into_iter()
                .filter(|datagram| datagram.from == address)
                .map(|datagram| datagram.bytes),
        )
    });
    assert_no_bytes_recur(&first, &second);
}
