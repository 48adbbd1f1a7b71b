//! Game servers and a master, on real sockets.

use netcore::codec::Packed;
use netcore::dialect::{Dialect, Login};
use netcore::discovery::Filter;
use netcore::master::{Master, Registration, list};
use netcore::prelude::*;
use netcore::sim::Simulator;
use netcore::{Error, Limits, ServerKey};
use netcore_tests::{ms, poll_until, secs};
use serde::{Deserialize, Serialize};

use crate::rig::*;

fn start_master(master: Master) -> (Running, String) {
    let master = Running::start(local(), master);
    let address = master.net.join_string();
    (master, address)
}

#[test]
fn a_server_is_listed_joined_followed_and_withdrawn_when_it_stops() {
    let (_master, master) = start_master(Master::new());
    let config =
        local().listen("tcp://127.0.0.1:0").max_players(2).game_type("arena").listed_data("map", "harbour");
    let server = Running::start(config.register("den", &master), ());
    let mut games = listed(&master, |games| games.len() == 1);
    let game = &games[0];
    assert_eq!((&*game.name, &*game.game_type, &*game.data["map"]), ("den", "arena", "harbour"));
    assert_eq!((game.players, game.max_players, game.has_password), (Some(0), Some(2), false));
    assert_eq!(game.join_string(), server.net.join_string());

    let (client, witness) = settle(Client::builder().join(game, &mut ()));
    assert!(witness.security.unwrap().verified);
    server.net.set_listed_data("map", "desert").unwrap();
    listed(&master, |games| games[0].players == Some(1) && games[0].data["map"] == "desert");
    assert_eq!(list(&master, Filter::new().data("map", "harbour")).unwrap(), []);

    assert_eq!(games[0].ping, None);
    netcore::diagnostics::measure_pings(&mut games, secs(60)).unwrap();
    assert!(games[0].ping.is_some());

    // The master reads the withdrawal before the farewell, and long before the lease ends.
    drop((client, server));
    keep_looking(|| _master.net.player_count() == 0);
    assert_eq!(list(&master, Filter::new()).unwrap(), []);
}

#[test]
fn a_server_waits_for_its_master_and_comes_back_when_that_is_killed_and_restarted() {
    let folder = tempfile::tempdir().unwrap();
    let key = folder.path().join("master.key");
    let start =
        |listen: &str| Process::listening(netcore(&["master", "--listen", listen, "--key-file"]).arg(&key));
    let master = start("127.0.0.1:0").1;
    let _server = Running::start(local().register("den", &master), ());
    for _ in 0..2 {
        let _process = start(master.split('#').next().unwrap());
        listed(&master, |games| names(games) == ["den"]);
    }
}

#[test]
fn a_stalled_game_stays_listed_until_its_players_would_be_lost() {
    let (_master, master) = start_master(Master::new());
    let never_polled = local().register("loading", &master).start(&mut ()).unwrap();
    listed(&master, |games| games.len() == 1);
    never_polled.net().set_listed_name("still loading").unwrap();
    listed(&master, |games| names(games) == ["still loading"]);

    let mut limits = Limits::default();
    (limits.max_stall, limits.idle_timeout) = (ms(500), ms(500));
    let mut hanging = local().limits(limits).register("hanging", &master).start(&mut ()).unwrap();
    for _ in 0..2 {
        keep_looking(|| {
            hanging.poll(&mut (), ms(50)).unwrap();
            list(&master, Filter::new()).unwrap().len() == 2
        });
        listed(&master, |games| names(games) == ["still loading"]);
    }
}

#[test]
fn a_crashed_server_with_a_key_file_takes_its_old_listing_over() {
    let config = |listen: &str, name, master: &str| {
        Server::builder().listen(listen).key(ServerKey::from_secret([7; 32])).register(name, master)
    };
    as_child(|master, _| config("127.0.0.1:0", "before", master).run(&mut ()).unwrap());
    let (_master, master) = start_master(Master::new());
    let process = Process::spawn(&mut child(&master));
    let address = listed(&master, |games| games.len() == 1)[0].address;
    drop(process);
    let _server = Running::start(config(&address.to_string(), "after", &master), ());
    assert_eq!(names(&listed(&master, |games| names(games).contains(&"after"))), ["after"]);
}

#[test]
fn a_server_lists_another_address_only_with_the_token() {
    let (_master, master) = start_master(Master::new().token("sesame"));
    let elsewhere = || Registration::new(&master).listed_at("203.0.113.5:9000".parse().unwrap());
    let _pretender = Running::start(local().register("pretender", elsewhere()), ());
    let proxied = Running::start(local().register("proxied", elsewhere().token("sesame")), ());
    listed(&master, |games| !games.is_empty());
    proxied.net.set_listed_name("renamed").unwrap();
    let games = listed(&master, |games| names(games).contains(&"renamed"));
    assert_eq!((games.len(), &*games[0].address.to_string()), (1, "203.0.113.5:9000"));
}

#[test]
fn a_server_is_listed_with_each_of_its_masters_over_udp_or_tcp() {
    let masters = ["127.0.0.1:0", "tcp://127.0.0.1:0"]
        .map(|at| Running::start(Server::builder().listen(at), Master::new()));
    let [first, second] = masters.each_ref().map(|master| master.net.join_string());
    let config =
        Server::builder().listen("tcp://127.0.0.1:0").register("den", &first).register("den", &second);
    let _server = Running::start(config, ());
    for master in [first, second] {
        join(&listed(&master, |games| games.len() == 1)[0]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn over_tcp_too_a_server_is_listed_only_at_an_address_that_it_has() {
    let master = Running::start(Server::builder().listen("tcp://[::1]:0,tcp://127.0.0.1:0"), Master::new());
    let &[v6, v4] = master.net.local_addrs() else { panic!() };
    let _servers = [("any", "0.0.0.0:0"), ("one", "127.0.0.2:0")].map(|(name, address)| {
        Running::start(Server::builder().listen(address).register(name, format!("tcp://{v6},tcp://{v4}")), ())
    });
    let mut games = listed(&format!("tcp://{v4}"), |games| games.len() == 2);
    games.sort_by_key(|game| game.name.clone());
    assert_eq!([0, 1].map(|index| games[index].address.ip().to_string()), ["127.0.0.1", "127.0.0.2"]);
}

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(id = 1, codec = Packed)]
struct Knock(u32);

#[derive(Rpc, Serialize, Deserialize)]
#[rpc(id = 2, codec = Packed)]
struct Door(bool);

impl Login for Knock {
    type Answer = Door;

    fn answer(&self, verdict: Result<(), &ConnectFailure>) -> Option<Door> {
        Some(Door(verdict.is_ok()))
    }

    fn verdict(door: &Door) -> Result<(), Denial> {
        if door.0 { Ok(()) } else { Err(Denial::because("shut")) }
    }
}

#[test]
fn a_server_of_dialects_only_is_listed_at_its_dialects_port_without_a_key() {
    let ((_master, master), dialect) = (start_master(Master::new()), Dialect::command_stream::<Knock>);
    let config = Server::builder().listen_dialect(dialect(), "127.0.0.1:0");
    let server = Running::start(config.register("den", &master), ());
    let game = listed(&master, |games| games.len() == 1).remove(0);
    assert_eq!((game.address, game.key), (server.net.local_addr(), None));
    let mut client =
        Client::builder().dialect(dialect()).login_message(&Knock(7)).join(&game, &mut ()).unwrap();
    poll_until(|| client.poll(&mut (), ms(10)).map(|()| client.net().is_connected()).unwrap());
}

#[test]
fn mistakes_are_errors_at_the_start_or_at_the_call() {
    let (_master, master) = start_master(Master::new());
    let complaint = |config: ServerConfig| config.start(&mut ()).err().unwrap().to_string();
    assert!(complaint(local().register("den", "nowhere")).contains("write host:port"));
    // It is refused before any look-up, as a name is not known to be local.
    assert!(complaint(local().register("den", "master.invalid:7200")).contains("give the master's key"));
    assert!(complaint(local().register("n".repeat(129), &master)).contains("128 bytes in a listed name"));

    let server = Running::start(local().listed_data("map", "harbour").register("den", &master), ());
    assert!(matches!(server.net.set_listed_data("map", "v".repeat(800)), Err(Error::TooMany { .. })));
    server.net.set_listed_name("lair").unwrap();
    assert_eq!(listed(&master, |games| names(games) == ["lair"])[0].data["map"], "harbour");
}

#[test]
fn a_simulated_server_does_not_reach_the_real_network() {
    let (_master, master) = start_master(Master::new());
    let mut sim = Simulator::new(1);
    sim.add_server(Server::builder().register("simulated", &master), ()).unwrap();
    sim.run_for(secs(10));
    let real = Running::start(local().register("real", &master), ());
    listed(&master, |games| !games.is_empty());
    real.net.set_listed_name("later").unwrap();
    assert_eq!(names(&listed(&master, |games| names(games).contains(&"later"))), ["later"]);
}
