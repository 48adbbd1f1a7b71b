//! Addresses as people type them, names, and mistakes at the start.

use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::sync::{Mutex, mpsc};

use netcore::prelude::*;
use netcore::{Error, Limits};
use netcore_tests::{ms, poll_until, secs};

use crate::games::*;
use crate::rig::*;

#[test]
fn addresses_are_read_as_people_type_them() {
    let mut rig = Rig::simulated(1);
    let server =
        rig.serve(Server::builder().listen(" localhost:7100 ").listen("udp://[::1]:7200"), Game::default());
    let key = server.public_key().to_string();
    for address in [
        "127.0.0.1:7100",
        " 127.0.0.1:7100\r\n",
        "127.0.0.1 : 7100",
        "LocalHost:7100",
        "localhost.:7200",
        "UDP://127.0.0.1:7100/",
        "0.0.0.0:7100",
        "[::]:7200",
        "[::1]:7200",
        "[::ffff:127.0.0.1]:7100",
        &format!("localhost:7100 # {}\n", key.to_uppercase()),
        &format!("udp://localhost:7100/#{key}"),
    ] {
        assert_eq!(rig.try_join(Client::builder(), address).trace.last(), IN, "{address:?}");
    }
}

#[test]
fn a_mistyped_address_is_an_error_that_says_what_to_write() {
    for (address, advice) in [
        ("", "write host:port"),
        ("7100", "write host:port"),
        ("localhost", "write host:port"),
        ("[::1]", "write host:port"),
        ("::1", "in brackets"),
        ("::1:7100", "in brackets"),
        (":7100", "the host is missing"),
        ("localhost:", "the port must be a number"),
        ("localhost:70000", "the port must be a number"),
        ("localhost:0", "port 0 is only for listening"),
        ("127.0.0.256:7100", "not a valid IP address"),
        ("127.1:7100", "not a valid IP address"),
        ("http://localhost:7100", "the schemes are"),
        ("my server:7100", "only letters"),
        ("bücher.example:7100", "xn--"),
        ("localhost:7100#", "64 hexadecimal digits"),
        ("localhost:7100#abc", "64 hexadecimal digits"),
    ] {
        let error = Rig::simulated(1).sim.add_client(Client::builder(), address, ()).err().unwrap();
        assert!(
            matches!(error, Error::Address { .. }) && error.to_string().contains(advice),
            "{address:?}: {error}"
        );
    }
}

#[test]
fn a_port_in_use_is_an_error_and_leaves_no_other_port_taken() {
    let taken = UdpSocket::bind(ANY_PORT).unwrap();
    let (address, mut game) = (taken.local_addr().unwrap(), Game::default());
    let error = Server::builder().listen(address).start(&mut game).err().unwrap();
    assert!(error.to_string().ends_with("stop the program that has this port, or choose another"));
    assert!(
        matches!(error, Error::Bind { address: at, source } if at == address && source.kind() == io::ErrorKind::AddrInUse)
    );
    game.trace.assert_is(&["pre_start"], &[]);

    let (mut sim, config) = (Rig::simulated(1).sim, || Server::builder().listen("10.0.0.1:1"));
    assert!(matches!(sim.add_server(config().listen("10.0.0.1:1"), ()), Err(Error::Bind { .. })));
    assert!(sim.add_server(config(), ()).is_ok());
}

#[test]
fn limits_that_cannot_work_are_errors_on_both_sides() {
    let mistakes: [fn(&mut Limits); 4] = [
        |limits| limits.udp_payload = 100,
        |limits| limits.send_queue = 1000,
        |limits| limits.idle_timeout = ms(0),
        |limits| limits.message_to_client = usize::MAX,
    ];
    for mistake in mistakes {
        let (mut sim, mut limits) = (Rig::simulated(1).sim, Limits::default());
        mistake(&mut limits);
        assert!(matches!(
            sim.add_server(Server::builder().limits(limits.clone()), ()),
            Err(Error::Limits(_))
        ));
        assert!(matches!(
            sim.add_client(Client::builder().limits(limits), "localhost:1", ()),
            Err(Error::Limits(_))
        ));
    }
}

#[test]
fn endless_timeouts_are_allowed() {
    let (mut rig, mut limits) = (Rig::simulated(1), Limits::default());
    let Limits {
        connect_timeout, approval_timeout, request_timeout, idle_timeout, max_stall, linger, ..
    } = &mut limits;
    for time in [connect_timeout, approval_timeout, request_timeout, idle_timeout, max_stall, linger] {
        *time = std::time::Duration::MAX;
    }
    let (server, client) = rig.pair_with(
        Server::builder().limits(limits.clone()),
        Game::default(),
        Client::builder().limits(limits),
        View::default(),
    );
    rig.until_seen(&client, IN);
    server.disconnect();
    rig.until_seen(&server, "uninitialized");
    client.trace.assert_is(&JOINED, &["disconnected: the server shut down"]);
}

fn resolving(addresses: Vec<SocketAddr>) -> ClientConfig {
    Client::builder().resolver(move |name, port| {
        assert_eq!((name, port), ("game.example", 7100));
        Ok(addresses.clone())
    })
}

#[test]
fn a_name_with_both_families_reaches_whichever_answers_without_delay() {
    let (v4, v6): (SocketAddr, SocketAddr) =
        ("203.0.113.1:7100".parse().unwrap(), "[2001:db8::1]:7100".parse().unwrap());
    for listen in [&[v4][..], &[v6], &[v4, v6]] {
        for order in [[v4, v6], [v6, v4]] {
            let mut rig = Rig::simulated(1);
            let server =
                rig.serve(listen.iter().fold(Server::builder(), ServerConfig::listen), Game::default());
            rig.try_join(resolving(order.into()), format!("game.example:7100#{}", server.public_key()));
            assert!(rig.sim.now().since_start() < ms(5));
            rig.pass(secs(30));
            server.trace.assert_is(&SERVED, &[]);
        }
    }
}

#[test]
fn a_name_with_both_families_reaches_real_servers_of_either_or_both() {
    let families = [&["127.0.0.1:0"][..], &["[::1]:0"], &["127.0.0.1:0", "[::1]:0"]];
    let usable = if UdpSocket::bind("[::1]:0").is_ok() { 3 } else { 1 };
    side_by_side([Wire::Udp, Wire::PortableUdp, Wire::Tcp], |wire| {
        for (listen, reversed) in
            families[..usable].iter().flat_map(|listen| [(listen, false), (listen, true)])
        {
            let config =
                listen.iter().fold(Server::builder(), |config, at| config.transport(wire.listen(at)));
            let mut server = config.start(&mut ()).unwrap();
            let mut addresses = server.net().local_addrs().to_vec();
            // The other family has a socket that never answers.
            let other = if addresses[0].is_ipv4() && usable > 1 { "[::1]:0" } else { "127.0.0.1:0" };
            let deaf = wire.listen(other);
            addresses.extend((listen.len() == 1).then(|| deaf.local_addr()));
            addresses.rotate_left(reversed.into());
            let mut config = resolving(addresses).transport(move |server| wire.towards(server));
            // To wait one address out would take too long.
            config.limits.connect_timeout = secs(3600);
            let name = format!("game.example:7100#{}", server.net().public_key());
            let mut client = config.connect(name, &mut ()).unwrap();
            poll_until(|| {
                server.poll(&mut (), ms(0)).and(client.poll(&mut (), ms(1))).unwrap();
                client.net().is_connected()
            });
            assert_eq!(server.net().player_count(), 1);
        }
    });
}

#[test]
fn a_name_needs_a_key_even_if_it_leads_to_a_private_address() {
    let client =
        Rig::simulated(1).try_join(resolving(vec!["10.0.0.1:7100".parse().unwrap()]), "game.example:7100");
    assert!(client.trace.has("failed: unverified server"));
}

#[test]
fn a_failed_look_up_fails_the_attempt() {
    on_every_wire(|rig| {
        let failing = Client::builder().resolver(|_, _| Err(io::Error::other("no such host")));
        for (config, problem) in [(failing, "no such host"), (resolving(Vec::new()), "it has no address")] {
            let client = rig.try_join(config.allow_unverified_server(), "game.example:7100");
            client.trace.assert_is(
                &["pre_start"],
                &[&format!("failed: cannot look up the server's name: {problem}")],
            );
        }
    });
}

/// A client whose look-up lasts until it is sent the answer.
fn slowly_resolving(limits: Limits, view: &mut View) -> (Client, mpsc::Sender<SocketAddr>) {
    let (answer, answers) = mpsc::channel();
    let answers = Mutex::new(answers);
    let resolver =
        move |_: &str, _| answers.lock().unwrap().recv().map(|at| vec![at]).map_err(io::Error::other);
    let config = Client::builder().limits(limits).allow_unverified_server().resolver(resolver);
    (config.connect("game.example:7100", view).unwrap(), answer)
}

#[test]
fn a_slow_look_up_blocks_no_poll() {
    let (mut rig, mut view) = (Rig::new(Wire::Udp), View::default());
    let server = rig.serve(Server::builder(), Game::default());
    let (mut client, answer) = slowly_resolving(Limits::default(), &mut view);
    client.net().rpc(&Note(0)).unwrap();
    (0..10).for_each(|_| client.poll(&mut view, ms(1)).unwrap());
    view.trace.assert_is(&["pre_start"], &[]);
    answer.send(server.local_addr()).unwrap();
    rig.until(|| client.poll(&mut view, ms(0)).map(|()| server.trace.has("note")).unwrap());
    view.trace.assert_is(&JOINED, &[]);
}

#[test]
fn a_look_up_can_be_cancelled_and_its_late_answer_does_nothing() {
    let (mut rig, mut view) = (Rig::new(Wire::Udp), View::default());
    let server = rig.serve(Server::builder(), Game::default());
    let (mut client, answer) = slowly_resolving(Limits::default(), &mut view);
    client.stop(&mut view).unwrap();
    answer.send(server.local_addr()).unwrap();
    for _ in 0..20 {
        client.poll(&mut view, ms(1)).unwrap();
        rig.pass(ms(1));
    }
    view.trace.assert_is(&["pre_start"], &["failed: cancelled"]);
    server.trace.assert_is(&SERVED[..2], &[]);
}

#[test]
fn a_look_up_that_never_ends_times_out() {
    let (mut limits, mut view) = (Limits::default(), View::default());
    limits.connect_timeout = ms(50);
    let (mut client, _answer) = slowly_resolving(limits, &mut view);
    poll_until(|| client.poll(&mut view, secs(61)).map(|()| !client.is_running()).unwrap());
    view.trace.assert_is(&["pre_start"], &["failed: cannot look up the server's name: timed out"]);
}
