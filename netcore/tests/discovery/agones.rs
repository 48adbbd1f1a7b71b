//! A server under `run`, in a process of its own, beside a stand-in for the Agones sidecar.

use std::sync::mpsc::Receiver;
use std::thread;
use std::time::Duration;

use netcore::master::Master;
use netcore::prelude::*;
use netcore_tests::{Sidecar, ms, poll_until};

use crate::rig::*;

const PORT: &str = "AGONES_SDK_HTTP_PORT";

/// Does as its input says: `hang` until the next line, or `stop`.
struct Game(Receiver<String>);

impl ServerCallbacks for Game {
    fn on_server_initialized(&mut self, net: &ServerNet) {
        println!("listening on {}", net.join_string());
    }

    fn on_tick(&mut self, net: &ServerNet, _: Duration) {
        match self.0.try_recv().as_deref() {
            Ok("hang") => {
                println!("hanging");
                self.0.recv().unwrap();
            }
            Ok(_) => net.disconnect(),
            Err(_) => {}
        }
    }

    fn on_server_uninitialized(&mut self, _: &ServerNet) {
        println!("saving");
        // Only a test of the order of things waits here.
        if std::env::var("SAVE_SLOWLY").is_ok() {
            self.0.recv().unwrap();
        }
    }
}

/// The argument is `plain`, `agones`, or a master to register with under Agones.
fn play_the_server() {
    as_child(|argument, input| {
        let config = match argument {
            "plain" => local(),
            "agones" => local().agones(),
            master => local().agones().register("den", master),
        };
        config.run(&mut Game(input)).unwrap_or_else(|error| println!("error: {error}"));
    });
}

fn wait_for_ending(client: &mut Client) -> DisconnectReason {
    let mut witness = Witness::default();
    poll_until(|| client.poll(&mut witness, ms(10)).map(|()| witness.ending.is_some()).unwrap());
    witness.ending.unwrap()
}

/// Signals, and waits until a newcomer is turned away.
fn drain(server: &Process, address: &str) {
    server.signal("TERM");
    keep_looking(|| {
        settle(Client::builder().connect(address, &mut ())).1.failure == Some(ConnectFailure::ServerShutDown)
    });
}

#[test]
fn ready_is_repeated_until_heard_health_stops_with_the_loop_and_shutdown_comes_last() {
    play_the_server();
    let (sidecar, proxy) = (Sidecar::start(2), Sidecar::start(0));
    let mut command = child("agones");
    command.env(PORT, &sidecar.port).env("SAVE_SLOWLY", "1").env_remove("NO_PROXY").env_remove("no_proxy");
    let mut server = Process::spawn(command.env("ALL_PROXY", format!("http://127.0.0.1:{}", proxy.port)));
    assert_eq!([(); 5].map(|()| sidecar.next()), ["ready", "ready", "ready", "health", "health"]);

    server.tell("hang");
    server.hear("hanging");
    sidecar.news();
    // One report may be under way, and one more may tell of the polls before the hang.
    let late = (0..3).map_while(|_| sidecar.calls.recv_timeout(ms(2500)).ok()).count();
    assert!(late <= 2, "health went on during a hang");
    server.tell("go on");
    assert_eq!(sidecar.next(), "health");

    server.tell("stop");
    server.hear("saving");
    thread::sleep(ms(300));
    assert!(sidecar.news().iter().all(|call| call == "health"));
    server.tell("saved");
    assert!(server.succeeds());
    assert_eq!((sidecar.news().pop().unwrap(), proxy.news()), ("shutdown".into(), vec![]));
}

#[test]
fn sigterm_drains_the_server_which_is_unlisted_and_stops_with_its_last_player() {
    play_the_server();
    let (sidecar, master) = (Sidecar::start(0), Running::start(local(), Master::new()));
    let master = master.net.join_string();
    let (mut server, address) = Process::listening(child(&master).env(PORT, &sidecar.port));
    let mut player = join(&listed(&master, |games| games.len() == 1)[0]);

    drain(&server, &address);
    listed(&master, <[_]>::is_empty);
    sidecar.news();
    assert_eq!(sidecar.next(), "health");
    player.poll(&mut (), ms(0)).unwrap();
    assert!(player.net().is_connected());

    player.stop(&mut ()).unwrap();
    assert!(server.succeeds());
    assert_eq!(sidecar.news().pop().unwrap(), "shutdown");
}

#[test]
fn ctrl_c_or_a_second_signal_stops_at_once_and_in_good_order() {
    play_the_server();
    for (is_draining, signal) in [(false, "INT"), (true, "INT"), (true, "TERM")] {
        let sidecar = Sidecar::start(0);
        let (mut server, address) = Process::listening(child("agones").env(PORT, &sidecar.port));
        let mut player = settle(Client::builder().connect(&address, &mut ())).0;
        if is_draining {
            drain(&server, &address);
        }
        server.signal(signal);
        assert_eq!(wait_for_ending(&mut player), DisconnectReason::ServerShutDown);
        assert!(server.succeeds());
        assert_eq!(sidecar.news().pop().unwrap(), "shutdown");
    }
}

#[test]
fn it_takes_both_the_builder_call_and_the_variable() {
    play_the_server();
    let sidecar = Sidecar::start(0);
    for command in [child("plain").env(PORT, &sidecar.port), child("agones").env_remove(PORT)] {
        let (mut server, address) = Process::listening(command);
        let mut player = settle(Client::builder().connect(&address, &mut ())).0;
        server.signal("TERM");
        assert_eq!(wait_for_ending(&mut player), DisconnectReason::ServerShutDown);
        assert!(server.succeeds());
    }
    assert_eq!(sidecar.news(), [""; 0]);
}

#[test]
fn a_bad_port_is_an_error_that_names_the_variable() {
    play_the_server();
    let mut server = Process::spawn(child("agones").env(PORT, "80/ready?"));
    assert!(server.hear("error: ").contains(PORT));
}
