//! Masters that share a real Valkey or Redis.

use std::net::TcpListener;
use std::process::Command;
use std::time::Instant;

use netcore::discovery::Filter;
use netcore::master::protocol::LEASE;
use netcore::master::{Master, list};
use netcore::prelude::*;
use netcore::{Limits, Rate, ServerKey};
use netcore_tests::{ms, poll_until, secs};
use tempfile::TempDir;

use crate::rig::*;

/// A store on a free port of loopback, which keeps nothing on disk.
struct Store {
    port: u16,
    process: Option<Process>,
    folder: TempDir,
}

impl Store {
    fn start() -> Self {
        let mut store = Self { port: 0, process: None, folder: tempfile::tempdir().unwrap() };
        // It cannot choose a port itself, and another test may take the one that was free.
        poll_until(|| {
            store.port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            store.restart()
        });
        store
    }

    fn restart(&mut self) -> bool {
        let is_installed = |program: &&str| Command::new(program).arg("--version").output().is_ok();
        let program =
            ["valkey-server", "redis-server"].into_iter().find(is_installed).expect("no store is installed");
        let mut command = Command::new(program);
        command.args(["--bind", "127.0.0.1", "--save", "", "--requirepass", "hunter@2", "--port"]);
        command.arg(self.port.to_string()).current_dir(&self.folder);
        self.process.insert(Process::spawn(&mut command)).try_to_hear("Ready to accept connections").is_some()
    }

    fn url(&self) -> String {
        format!("redis://:hunter%402@127.0.0.1:{}", self.port)
    }

    /// A master in a process, and its address. All of one store have the same key.
    fn master(&self) -> (Process, String) {
        let mut command =
            netcore(&["master", "--listen", "127.0.0.1:0", "--store", &self.url(), "--key-file"]);
        let (process, address) = Process::listening(command.arg(self.folder.path().join("master.key")));
        (process, address.split('#').next().unwrap().into())
    }

    fn key(&self) -> ServerKey {
        ServerKey::load_or_create(self.folder.path().join("master.key")).unwrap()
    }
}

/// Keeps what each player was redirected with.
struct Seats;

impl ServerCallbacks for Seats {
    fn on_player_approval(&mut self, _: &ServerNet, approval: &mut Approval<'_>) -> Result<(), Denial> {
        let seat: u8 = approval.redirect_data()?.ok_or(Denial::because("no seat"))?;
        approval.attach(seat);
        Ok(())
    }
}

#[test]
#[ignore = "needs valkey-server or redis-server"]
fn a_fleet_survives_the_death_of_a_master_forgets_a_dead_server_and_redirects_a_player() {
    as_child(|masters, _| local().register("doomed", masters).run(&mut ()).unwrap());
    let store = Store::start();
    let ((first_process, first), (_second_process, second)) = (store.master(), store.master());
    // A server talks to one of these at a time, so the other knows of it only through the store.
    let masters = format!("{first},{second}#{}", store.key().public());
    let fleet = |name| local().register(name, &masters).redirect_secret("a secret of the whole fleet");
    let (lobby_server, arena_server) =
        (Running::start(fleet("lobby"), ()), Running::start(fleet("arena"), Seats));
    let doomed_process = Process::spawn(&mut child(&masters));
    listed(&first, |games| games.len() == 3);
    listed(&second, |games| games.len() == 3);

    drop((first_process, doomed_process));
    let killed = Instant::now();
    let games = listed(&second, |games| {
        let names = names(games);
        assert!(
            names.contains(&"lobby") && names.contains(&"arena"),
            "{names:?} after {:?}",
            killed.elapsed()
        );
        assert!(!names.contains(&"doomed") || killed.elapsed() < secs(30));
        // Whatever the dead master wrote has run out by now.
        killed.elapsed() > LEASE + secs(3) && games.len() == 2
    });

    let [arena, lobby] = &games[..] else { unreachable!() };
    assert_eq!(names(&games), ["arena", "lobby"]);
    let mut client = join(lobby);
    let player = client.net().player_id().unwrap();
    lobby_server.net.redirect_with(player, arena.join_string(), &7u8).unwrap();
    let seat = || arena_server.net.data::<u8>(*arena_server.net.players().first()?);
    poll_until(|| client.poll(&mut (), ms(10)).is_ok() && client.net().is_connected() && seat().is_some());
    assert_eq!((*seat().unwrap(), lobby_server.net.player_count()), (7, 0));
}

#[test]
#[ignore = "needs valkey-server or redis-server"]
fn masters_share_changes_and_withdrawals_and_a_new_one_starts_with_the_whole_list() {
    let store = Store::start();
    let ((_first, first), (_second, second)) = (store.master(), store.master());
    let one = Running::start(local().register("one", &first), ());
    let two = Running::start(local().register("two", &second), ());
    one.net.set_listed_data("map", "harbour").unwrap();
    let is_whole = |games: &[netcore::discovery::GameEntry]| games.len() == 2 && !games[0].data.is_empty();
    assert_eq!(listed(&first, is_whole), listed(&second, is_whole));

    // The withdrawal is seen while a listing that is as old, and no longer renewed, is still there.
    let (mut client, mut witness) = settle(Client::builder().connect(&first, &mut ()));
    client.net().request(&listing(1, "0.0.0.0:9")).unwrap();
    poll_until(|| client.poll(&mut witness, ms(10)).map(|()| witness.verdicts == [Ok(())]).unwrap());
    two.net.set_listed_name("leaving").unwrap();
    listed(&first, |games| names(games).contains(&"leaving"));
    drop(two);
    listed(&first, |games| names(games) == ["game 1", "one"]);

    let (_third, third) = store.master();
    assert_eq!(names(&list(third, Filter::new()).unwrap()), ["game 1", "one"]);
}

#[test]
#[cfg(unix)]
#[ignore = "needs valkey-server or redis-server"]
fn masters_carry_on_while_the_store_hangs_or_is_gone_and_meet_again_in_an_empty_one() {
    let mut store = Store::start();
    let (_first, first) = store.master();
    store.process.as_ref().unwrap().signal("STOP");
    let _one = Running::start(local().register("one", &first), ());
    listed(&first, |games| names(games) == ["one"]);

    store.process = None;
    let (_second, second) = store.master();
    let _two = Running::start(local().register("two", &second), ());
    listed(&second, |games| names(games) == ["two"]);

    keep_looking(|| store.restart());
    for master in [first, second] {
        listed(&master, |games| names(games) == ["one", "two"]);
    }
}

#[test]
#[ignore = "needs valkey-server or redis-server"]
fn a_wrong_password_stops_the_master_and_is_not_printed() {
    let store = Store::start();
    for url in [store.url().replace("hunter", "hunted"), format!("redis://127.0.0.1:{}", store.port)] {
        let complaint =
            outcome(&mut netcore(&["master", "--listen", "127.0.0.1:0", "--store", &url])).unwrap_err();
        assert!(
            complaint.contains("cannot use the store: 127.0.0.1") && !complaint.contains("hunte"),
            "{complaint}"
        );
    }
}

/// Lists 10,000 servers through `front`, and times whole queries of `back` that find 100 of them.
fn time_queries(label: &str, front: Master, back: Option<Master>) {
    let mut limits = Limits::default();
    limits.inbound_calls = Rate::UNLIMITED;
    let front = Running::start(local().limits(limits), front.token("sesame"));
    let back = back.map(|back| Running::start(local(), back));
    let (mut client, mut witness) =
        settle(Client::builder().login("sesame").connect(front.net.join_string(), &mut ()));
    for n in 0..10_000 {
        let mut call = listing(n, "0.0.0.0:7100");
        (call.entry.players, call.entry.max_players) = (Some(n % 8), Some(8));
        (call.entry.game_type, call.entry.key) = ("arena".into(), Some(front.net.public_key()));
        call.entry.data.extend([("map".into(), format!("map {}", n % 100)), ("mode".into(), "duel".into())]);
        client.net().request(&call).unwrap();
        if n % 1000 == 999 {
            poll_until(|| {
                client.poll(&mut witness, ms(10)).map(|()| witness.verdicts.len() > n as usize).unwrap()
            });
        }
    }
    let master = back.as_ref().unwrap_or(&front).net.join_string();
    listed(&master, |games| games.len() == 10_000);

    let filter = Filter::new().game_type("arena").not_full().name_contains("game").data("map", "map 8");
    let mut times = [(); 41].map(|()| {
        let start = Instant::now();
        assert_eq!(list(&master, filter.clone()).unwrap().len(), 100);
        start.elapsed()
    });
    times.sort_unstable();
    println!("{label}: {:?} at the median, and {:?} at most", times[20], times[40]);
}

#[test]
#[ignore = "needs valkey-server or redis-server"]
fn time_a_filtered_query_over_10_000_servers() {
    time_queries("in memory", Master::new(), None);
    let store = Store::start();
    let master = || Master::new().store(&store.url()).unwrap();
    time_queries("through a store", master(), Some(master()));
}
