//! Announcing and finding, with real broadcasts. All that announces or finds runs on a [`Machine`].

use std::net::{SocketAddr, UdpSocket};
use std::time::Instant;

use netcore::discovery::{Filter, GameEntry, GameList};
use netcore::lan::{Finder, FinderCallbacks};
use netcore::prelude::*;
use netcore::{Error, ServerKey};
use netcore_tests::{Machine, Switch, ms, poll_until, secs};
use serde_json::{Value, json};

use crate::rig::*;

/// A finder, and what its callbacks were told.
struct Watch(Finder, Log);

#[derive(Default)]
struct Log {
    found: Vec<GameEntry>,
    changed: Vec<GameEntry>,
    lost: Vec<GameEntry>,
}

impl FinderCallbacks for Log {
    fn on_game_found(&mut self, game: &GameEntry) {
        self.found.push(game.clone());
    }

    fn on_game_changed(&mut self, game: &GameEntry) {
        self.changed.push(game.clone());
    }

    fn on_game_lost(&mut self, game: &GameEntry) {
        self.lost.push(game.clone());
    }
}

impl Watch {
    fn on(machine: &Machine) -> Self {
        Self(machine.run(|| Finder::builder().start().unwrap()), Log::default())
    }

    #[track_caller]
    fn until(&mut self, wanted: impl Fn(&[GameEntry]) -> bool) -> Vec<GameEntry> {
        poll_until(|| {
            self.0.poll(&mut self.1, ms(100));
            wanted(&self.0.games())
        });
        self.0.games()
    }

    /// Waits for a whole round of beacons and answers, by changing the server's data twice.
    fn outlast_a_round(&mut self, server: &Running) -> Vec<GameEntry> {
        for round in ["first", "second"] {
            let mark = format!("{round} {:?}", Instant::now());
            server.net.set_listed_data("round", &mark).unwrap();
            self.until(|games| games.iter().any(|game| game.data.get("round") == Some(&mark)));
        }
        self.0.games()
    }
}

fn announce(machine: &Machine, listen: &str, name: &str) -> Running {
    machine.run(|| Running::start(Server::builder().listen(listen).announce(name), ()))
}

fn socket(machine: &Machine, address: &str) -> UdpSocket {
    let socket = machine.run(|| UdpSocket::bind(address).unwrap());
    socket.set_broadcast(true).unwrap();
    socket.set_read_timeout(Some(secs(60))).unwrap();
    socket
}

fn receive(socket: &UdpSocket) -> (String, SocketAddr) {
    let mut buffer = [0; 2048];
    let (len, source) = socket.recv_from(&mut buffer).unwrap();
    (String::from_utf8(buffer[..len].to_vec()).unwrap(), source)
}

fn question(token: u64) -> Vec<u8> {
    GameList::new(7100).ask(Time::ZERO, 8014, token)
}

#[test]
#[ignore = "needs network namespaces"]
fn a_game_is_found_joined_followed_and_lost() {
    // Public addresses, which a client would not join without a key.
    let switch = Switch::new();
    let (host, guest) = (switch.machine("192.0.2.1"), switch.machine("192.0.2.2"));
    let config =
        Server::builder().listen("0.0.0.0:7100,tcp://0.0.0.0:7101").max_players(8).password("sesame");
    let config = config.game_versions(2..=3).game_type("arena").listed_data("map", "harbour");
    let server = host.run(|| Running::start(config.announce("Friday"), ()));
    let _silent = host.run(|| Running::start(Server::builder().listen("0.0.0.0:7102"), ()));

    let mut watch = Watch::on(&guest);
    let game = watch.until(|games| games.iter().any(|game| game.ping.is_some())).remove(0);
    assert_eq!((&*game.name, &*game.game_type, &*game.data["map"]), ("Friday", "arena", "harbour"));
    assert_eq!((game.players, game.max_players, game.has_password), (Some(0), Some(8), true));
    assert_eq!(game.game_versions, Some(2..=3));
    assert_eq!(
        game.join_string(),
        format!("192.0.2.1:7100,tcp://192.0.2.1:7101#{}", server.net.public_key())
    );

    let player = Client::builder().game_version(2).password("sesame");
    let (client, witness) = guest.run(|| settle(player.join(&game, &mut ())));
    assert!(client.net().is_connected() && witness.security.unwrap().verified);
    server.net.set_listed_name("Saturday").unwrap();
    server.net.remove_listed_data("map");
    watch.until(|games| games[0].players == Some(1) && games[0].data.is_empty());
    assert_eq!(watch.1.changed.last().unwrap().name, "Saturday");

    drop((client, server));
    watch.until(<[_]>::is_empty);
    assert_eq!((names(&watch.1.found), names(&watch.1.lost)), (vec!["Friday"], vec!["Saturday"]));
}

#[test]
#[ignore = "needs network namespaces"]
fn a_server_with_several_interfaces_is_found_once_at_an_address_that_works() {
    let (office, lab, broken) = (Switch::new(), Switch::new(), Switch::new());
    let host = office.machine("10.1.0.1");
    host.ip("route add default via 10.1.0.254");
    lab.plug(&host, "eth1", "10.2.0.1");
    // The lab hears this one too, and has no route to it.
    lab.plug(&host, "eth2", "10.0.9.1");
    broken.plug(&host, "eth3", "10.0.0.1");
    host.ip("link set eth3 down");
    let (in_lab, in_both) = (lab.machine("10.2.0.2"), lab.machine("10.2.0.3"));
    office.plug(&in_both, "eth1", "10.1.0.3");

    let mut watches = [&in_lab, &in_both, &host].map(|machine| (machine, Watch::on(machine)));
    let server = announce(&host, "0.0.0.0:7100", "den");
    for (machine, watch) in &mut watches {
        let games = watch.outlast_a_round(&server);
        assert_eq!((games.len(), watch.1.found.len(), watch.1.lost.len()), (1, 1, 0));
        machine.run(|| (join(&watch.1.found[0]), join(&games[0])));
    }
    assert_eq!(watches[0].1.1.found[0].address.to_string(), "10.2.0.1:7100");
}

#[test]
#[ignore = "needs network namespaces"]
fn two_servers_and_two_finders_share_a_machine_but_not_a_game_port() {
    let switch = Switch::new();
    let (host, guest) = (switch.machine("10.1.0.1"), switch.machine("10.1.0.2"));
    let mut watches = [&host, &host, &guest, &guest].map(Watch::on);
    let _servers = [announce(&host, "0.0.0.0:7100", "one"), announce(&host, "[::]:7101", "two")];

    let clash = host.run(|| Server::builder().listen("0.0.0.0:7100").announce("three").start(&mut ()).err());
    assert!(matches!(clash, Some(Error::Bind { .. })));
    assert!(clash.unwrap().to_string().contains("stop the program that has this port"));

    // Only a beacon tells of this one, so each finder must also share the beacon port.
    let unity = socket(&host, "10.1.0.1:0");
    for watch in &mut watches {
        unity.send_to(br#"{"gameName":"unity","port":9}"#, "255.255.255.255:8014").unwrap();
        watch.until(|games| {
            names(games) == ["one", "two", "unity"] && games[..2].iter().all(|it| it.ping.is_some())
        });
    }
}

#[test]
#[ignore = "needs network namespaces"]
fn interfaces_may_come_and_go() {
    let (host, guest, switch) = (Machine::new(), Machine::new(), Switch::new());
    let (_server, mut watch) = (announce(&host, "0.0.0.0:7100", "den"), Watch::on(&guest));
    assert_eq!(Watch::on(&host).until(|games| !games.is_empty())[0].address.to_string(), "127.0.0.1:7100");

    switch.plug(&guest, "eth0", "10.1.0.2");
    switch.plug(&host, "eth0", "10.1.0.1");
    watch.until(|games| games.iter().any(|game| game.ping.is_some()));
    host.ip("link delete eth0");
    switch.plug(&host, "eth0", "10.1.0.7");
    let games = watch.until(|games| games.iter().any(|game| game.address.to_string() == "10.1.0.7:7100"));
    guest.run(|| join(&games[0]));
}

#[test]
#[ignore = "needs network namespaces"]
fn a_server_is_announced_only_where_it_listens() {
    let (office, lab) = (Switch::new(), Switch::new());
    let (host, guest) = (office.machine("10.1.0.1"), office.machine("10.1.0.2"));
    lab.plug(&host, "eth1", "10.2.0.1");
    let mut watch = Watch::on(&guest);
    let _private = announce(&host, "127.0.0.2:7101", "private");
    let _elsewhere = announce(&host, "10.2.0.1:7102", "lab");
    let public = announce(&host, "10.1.0.1:7100", "office");

    assert_eq!(names(&watch.outlast_a_round(&public)), ["office"]);
    for game in Watch::on(&host).until(|games| games.len() == 3 && games.iter().all(|it| it.ping.is_some())) {
        host.run(|| join(&game));
    }
}

#[test]
#[ignore = "needs network namespaces"]
fn a_unity_listener_gets_beacons_in_its_own_layout_and_no_questions() {
    let switch = Switch::new();
    let (host, guest) = (switch.machine("10.1.0.1"), switch.machine("10.1.0.2"));
    // It holds the port for itself, which a finder beside it must survive by asking.
    let unity = socket(&guest, "0.0.0.0:8014");
    let (_server, mut watch) = (announce(&host, "0.0.0.0:7777", "Zoë \"的\""), Watch::on(&guest));
    watch.until(|games| games.len() == 1);

    let stamps = [(); 3].map(|()| {
        let (text, source) = receive(&unity);
        assert!(
            text.starts_with(r#"{"gameName":"Zoë \"的\"","ipAddress":"10.1.0.1","timeStamp":""#),
            "{text}"
        );
        assert!(text.ends_with(r#","port":7777}"#) && source.port() != 8014, "{text}");
        serde_json::from_str::<Value>(&text).unwrap()["timeStamp"].as_str().unwrap().parse::<u32>().unwrap()
    });
    assert!(stamps[0] + 2 <= stamps[1] && stamps[1] + 2 <= stamps[2], "{stamps:?}");

    drop(unity);
    let unity_host = socket(&host, "10.1.0.1:0");
    poll_until(|| {
        unity_host.send_to(br#"{"gameName":"unity"}"#, "255.255.255.255:8014").unwrap();
        watch.0.poll(&mut (), ms(100));
        names(&watch.0.games()).contains(&"unity")
    });
}

#[test]
#[ignore = "needs network namespaces"]
fn a_host_without_a_key_is_joined_only_if_it_was_found_on_the_lan() {
    let switch = Switch::new();
    let (host, guest) = (switch.machine("192.0.2.1"), switch.machine("192.0.2.2"));
    host.ip("address add 198.51.100.1/24 dev eth0");
    guest.ip("route add default via 192.0.2.1");
    let _server = host.run(|| Running::start(Server::builder().listen("0.0.0.0:7100"), ()));
    let mut watch = Watch::on(&guest);

    let (near, far) = (socket(&host, "192.0.2.1:0"), socket(&host, "198.51.100.1:0"));
    far.send_to(br#"{"gameName":"far"}"#, "192.0.2.2:8014").unwrap();
    let oversized = json!({"gameName": "big", "port": 1}).to_string() + &" ".repeat(1200);
    for datagram in
        ["", "\u{0}junk", "{}", &oversized, r#"{"gameName":"Den","ipAddress":"","timeStamp":"1,5"}"#]
    {
        near.send_to(datagram.as_bytes(), "255.255.255.255:8014").unwrap();
    }
    let games = watch.until(|games| !games.is_empty());
    assert_eq!((names(&games), &*games[0].join_string()), (vec!["Den"], "192.0.2.1:7100"));

    guest.run(|| {
        let typed = GameEntry::new("Den", games[0].address);
        let refused = Some(ConnectFailure::UnverifiedServer);
        assert_eq!(settle(Client::builder().join(&typed, &mut ())).1.failure, refused);
        // The trust is for that address, and not for the next that the client goes to.
        let (mut client, mut witness) = (join(&games[0]), Witness::default());
        client.net().connect("198.51.100.1:7100").unwrap();
        poll_until(|| client.poll(&mut witness, ms(10)).map(|()| witness.failure.is_some()).unwrap());
        assert_eq!(witness.failure, refused);
    });
}

#[test]
#[ignore = "needs network namespaces"]
fn only_a_neighbours_full_question_is_answered_and_with_no_more_than_it_sent() {
    let switch = Switch::new();
    let (host, guest) = (switch.machine("10.1.0.1"), switch.machine("10.1.0.2"));
    guest.ip("address add 10.7.0.2/24 dev eth0");
    host.ip("route add default via 10.1.0.2");
    let config = Server::builder().listen("0.0.0.0:65535,tcp://0.0.0.0:65535").max_players(usize::MAX);
    let config = config.game_versions(u32::MAX..=u32::MAX).game_type("t".repeat(128));
    let server = host.run(|| Running::start(config.announce("n".repeat(128)), ()));
    let most =
        (0..).take_while(|&len| server.net.set_listed_data("k", "v".repeat(len)).is_ok()).last().unwrap();

    let (near, far) = (socket(&guest, "10.1.0.2:0"), socket(&guest, "10.7.0.2:0"));
    far.send_to(&question(1), "10.1.0.1:8015").unwrap();
    near.send_to(&question(2)[..1199], "10.1.0.1:8015").unwrap();
    near.send_to(&GameList::new(7100).ask(Time::ZERO, 9000, 3), "10.1.0.1:8015").unwrap();
    near.send_to(&question(u64::MAX), "10.1.0.1:8015").unwrap();
    let (answer, _) = receive(&near);
    assert!(
        answer.contains(r#""reply":"ffffffffffffffff""#) && answer.contains(&"v".repeat(most)),
        "{answer}"
    );
    assert!(answer.len() <= question(0).len());
    far.set_nonblocking(true).unwrap();
    assert!(far.recv(&mut [0]).is_err());
}

#[test]
#[ignore = "needs network namespaces"]
fn one_asker_cannot_use_up_the_answers() {
    let machine = Machine::new();
    let _server = announce(&machine, "127.0.0.1:7100", "den");
    let (greedy, modest) = (socket(&machine, "127.0.0.2:0"), socket(&machine, "127.0.0.3:0"));
    greedy.set_nonblocking(true).unwrap();
    let (start, mut answers) = (Instant::now(), 0);
    for _ in 0..20 {
        (0..30).for_each(|_| _ = greedy.send_to(&question(1), "127.255.255.255:8015").unwrap());
        modest.send_to(&question(2), "127.255.255.255:8015").unwrap();
        receive(&modest);
        answers += std::iter::from_fn(|| greedy.recv(&mut [0]).ok()).count() as u64;
    }
    assert!((100..=120 + 20 * start.elapsed().as_secs()).contains(&answers), "{answers}");
}

#[test]
#[ignore = "needs network namespaces"]
fn a_stalled_game_stays_announced_and_a_dropped_one_frees_its_ports() {
    let machine = Machine::new();
    let never_polled = machine.run(|| local().announce("loading").start(&mut ()).unwrap());
    let mut watch = Watch::on(&machine);
    watch.until(|games| games.len() == 1);
    never_polled.net().set_listed_data("progress", 50).unwrap();
    watch.until(|games| games[0].data.contains_key("progress"));
    drop(never_polled);
    // Another test's child holds a copy of the socket while it starts.
    keep_looking(|| machine.run(|| UdpSocket::bind("0.0.0.0:8015").is_ok()));
}

#[test]
#[ignore = "needs network namespaces"]
fn pinned_keys_outrank_an_entrys_and_an_entrys_key_is_checked() {
    let machine = Machine::new();
    let _server = announce(&machine, "127.0.0.1:7100", "den");
    let mut game = Watch::on(&machine).until(|games| games.len() == 1).remove(0);
    let (real, other) = (game.key.unwrap(), ServerKey::generate().unwrap().public());
    let mismatch = Some(ConnectFailure::ServerKeyMismatch(real));
    machine.run(|| {
        assert_eq!(settle(Client::builder().pin_key(other).join(&game, &mut ())).1.failure, mismatch);
        game.key = Some(other);
        assert_eq!(settle(Client::builder().join(&game, &mut ())).1.failure, mismatch);
    });
}

#[test]
#[ignore = "needs network namespaces"]
fn finders_keep_to_their_port_and_filter() {
    let machine = Machine::new();
    machine.run(|| {
        let _usual = Running::start(local().announce("usual"), ());
        let _chat = Running::start(local().game_type("chat").announce_on(8013, "chat"), ());
        let arena = Running::start(local().game_type("arena").announce_on(8013, "arena"), ());
        let finder = Finder::builder().beacon_port(8013).filter(Filter::new().game_type("arena"));
        let mut watch = Watch(finder.start().unwrap(), Log::default());
        assert_eq!(names(&watch.outlast_a_round(&arena)), ["arena"]);
        watch.0.set_filter(Filter::new());
        assert_eq!(names(&watch.outlast_a_round(&arena)), ["arena", "chat"]);

        let only_ipv6 = Server::builder().listen("[::1]:0").announce("six").start(&mut ());
        assert!(only_ipv6.err().unwrap().to_string().contains("listen on an IPv4 address"));
    });
}

#[test]
#[ignore = "needs network namespaces"]
fn the_command_discovers_games_as_a_table_or_as_json() {
    let switch = Switch::new();
    let (host, guest) = (switch.machine("10.1.0.1"), switch.machine("10.1.0.2"));
    let config = Server::builder().listen("0.0.0.0:7777").announce_on(9000, "den\u{1b}[2J");
    let (_server, unity) = (host.run(|| Running::start(config, ())), socket(&host, "10.1.0.1:0"));
    let discover = |options: &[&str]| {
        let mut command = netcore(&[&["discover", "--port", "9000", "--seconds", "1"], options].concat());
        let mut process = guest.run(|| Process::spawn(&mut command));
        keep_looking(|| {
            unity.send_to(br#"{"gameName":"unity"}"#, "255.255.255.255:9000").unwrap();
            process.0.try_wait().unwrap().is_some()
        });
        assert!(process.succeeds());
        std::iter::from_fn(|| process.try_to_hear("")).collect::<Vec<_>>()
    };
    let games: Vec<Value> = discover(&["--json"]).iter().map(|line| line.parse().unwrap()).collect();
    let found: Vec<_> = games.iter().map(|game| json!([game["name"], game["address"]])).collect();
    assert_eq!(found, [json!([r"den\u{1b}[2J", "10.1.0.1:7777"]), json!(["unity", "10.1.0.1:7100"])]);
    let table = discover(&["--name", "DEN"]);
    assert!(table.len() == 2 && table[1].starts_with("10.1.0.1:7777  0/64 "), "{table:?}");
}

#[test]
#[ignore = "needs network namespaces"]
fn time_to_fill_a_list() {
    let switch = Switch::new();
    let (host, guest) = (switch.machine("10.1.0.1"), switch.machine("10.1.0.2"));
    let _servers: Vec<_> = (0..20).map(|_| announce(&host, "0.0.0.0:0", "den")).collect();
    let mut times = [(); 21].map(|()| {
        let start = Instant::now();
        Watch::on(&guest).until(|games| games.iter().filter(|game| game.ping.is_some()).count() == 20);
        start.elapsed()
    });
    times.sort_unstable();
    println!("20 servers are listed in {:?} at the median, and {:?} at most", times[10], times[20]);
}

#[test]
#[ignore = "needs network namespaces"]
fn a_master_lists_the_address_that_a_game_listens_on_and_no_loopback_server() {
    let switch = Switch::new();
    let (hub, host) = (switch.machine("10.1.0.9"), switch.machine("10.1.0.1"));
    host.ip("address add 10.1.0.2/24 dev eth0");
    let master =
        hub.run(|| Running::start(Server::builder().listen("0.0.0.0:7200"), netcore::master::Master::new()));
    let register =
        |listen, name| Running::start(Server::builder().listen(listen).register(name, "10.1.0.9:7200"), ());
    let _servers = host.run(|| {
        [
            register("127.0.0.1:7100", "private"),
            register("10.1.0.2:7101", "second"),
            register("[::]:7102", "any"),
        ]
    });
    let games = hub.run(|| listed(&master.net.join_string(), |games| games.len() >= 2));
    let addresses: Vec<_> = games.iter().map(|game| game.address.to_string()).collect();
    assert_eq!(addresses, ["10.1.0.1:7102", "10.1.0.2:7101"]);
    hub.run(|| games.iter().for_each(|game| drop(join(game))));
}
