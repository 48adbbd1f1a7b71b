//! How long, on the virtual clock.

use std::time::Duration;

use netcore::sim::{Datagram, Simulator};

use crate::fixture::*;
use crate::raw::{AES, Raw};
use crate::world::{self, stranger};
use crate::{around, capped, edge};

#[derive(Default)]
struct Watcher {
    tickets: Vec<Ticket>,
    events: Vec<String>,
}

impl ServerCallbacks for Watcher {
    fn on_player_approval(&mut self, _: &ServerNet, approval: &mut Approval) -> Result<(), Denial> {
        self.tickets.push(approval.wait());
        Ok(())
    }
}

impl ClientCallbacks for Watcher {
    fn on_failed_to_connect(&mut self, _: &ClientNet, reason: ConnectFailure) {
        self.events.push(format!("{reason:?}"));
    }

    fn on_connection_interrupted(&mut self, _: &ClientNet) {
        self.events.push("interrupted".into());
    }

    fn on_disconnected_from_server(&mut self, _: &ClientNet, reason: DisconnectReason) {
        self.events.push(format!("{reason:?}"));
    }
}

#[test]
fn a_client_waits_10_s_for_an_answer() {
    capped(16, || {
        around(secs(10), |wait| {
            let mut sim = Simulator::new(1);
            let client = sim.add_client(Client::builder(), "127.0.0.1:1", Watcher::default()).unwrap();
            sim.run_for(wait);
            sim[&client].events != ["Timeout"]
        });
    });
}

#[test]
fn a_handshake_may_take_30_s_however_often_it_is_answered() {
    capped(16, || {
        around(secs(30), |wait| {
            let (mut world, from) = (world::World::new(1), stranger(1, 1));
            let config = Client::builder().allow_unverified_server();
            let client = world.sim.add_client(config, from, Watcher::default()).unwrap();
            for _ in 0..10 {
                world.sim.run_for(wait / 10);
                let hello = world.take_sent_to(from).remove(0);
                if let Some(to) = world.sim.address(&client) {
                    let cookie = [&[2], &hello[10..26], &[1; 16]].concat();
                    world.sim.inject(Datagram { from, to, bytes: cookie });
                }
            }
            world.sim[&client].events != ["Timeout"]
        });
    });
}

#[test]
fn a_server_waits_10_s_for_a_first_packet_and_20_for_a_login() {
    capped(16, || {
        for (limit, pings) in [(secs(10), false), (secs(20), true)] {
            around(limit, |wait| {
                let mut world = world::World::new(1);
                let mut raw = Raw::handshake(&mut world, stranger(1, 1), AES);
                for _ in 0..4 {
                    pings.then(|| raw.send(&mut world, &[crate::raw::PING]));
                    world.sim.run_for(wait / 4);
                }
                raw.log_in(&mut world, "", &[]);
                world.game().connects == 2
            });
        }
    });
}

#[test]
fn an_approval_may_take_60_s() {
    capped(16, || {
        around(secs(60), |wait| {
            let mut world = World::of(1, Limits::default(), Watcher::default());
            let client = world.dial(Watcher::default());
            world.sim.run_for(wait);
            world.game().tickets.remove(0).approve();
            world.settle();
            assert_eq!(world.sim[&client].events == ["ApprovalTimeout"], !client.net().is_connected());
            client.net().is_connected()
        });
    });
}

#[test]
fn a_reply_may_take_30_s() {
    capped(16, || {
        around(secs(30), |wait| {
            let mut world = World::new();
            let player = world.join();
            player.net().request(&Ponder).unwrap();
            world.sim.run_for(wait);
            let _ = world.game().responders.remove(0).reply(&String::new());
            world.settle();
            let [(_, outcome)] = &world.sim[&player].outcomes[..] else { panic!("not one outcome") };
            outcome.as_ref().inspect_err(|error| assert_eq!(**error, RequestError::Timeout)).is_ok()
        });
    });
}

#[test]
fn silence_is_an_interruption_after_3_s_and_the_end_after_20() {
    capped(16, || {
        for (limit, event) in [(secs(3), "interrupted"), (secs(20), "ConnectionLost")] {
            around(limit, |wait| {
                let mut world = World::new();
                let client = world.join_as(Watcher::default());
                world.net.rpc(Target::All, &Note(0)).unwrap();
                world.sim.run_for(ms(1));
                world.sim.cut(&client);
                world.sim.run_for(wait);
                !world.sim[&client].events.contains(&event.into())
            });
        }
    });
}

#[test]
fn an_idle_client_pings_after_1_s() {
    capped(16, || {
        let mut world = world::World::new(1);
        let (log, server) = (world.record(true), world.address());
        let mut longest = Duration::ZERO;
        for _ in 0..300 {
            let since = world.sim.now();
            assert!(world.sim.run_until(secs(5), |_| log.take().iter().any(|packet| packet.to == server)));
            longest = longest.max(world.sim.now() - since);
        }
        assert!((ms(950)..ms(1050)).contains(&longest), "{longest:?}");
    });
}

#[test]
fn a_stalled_game_is_kept_alive_for_2_min() {
    capped(16, || {
        // Its last ping may be a second before the end.
        edge(ms(119_000), ms(121_000), |wait| {
            let mut world = world::World::new(1);
            world.sim.stall(&world.client, secs(200));
            world.sim.run_for(wait);
            let (log, server) = (world.record(true), world.address());
            world.sim.run_for(secs(5));
            log.borrow().iter().any(|packet| packet.to == server)
        });
    });
}

#[test]
fn a_redirects_data_is_good_for_60_s() {
    capped(16, || {
        around(secs(60), |wait| {
            let config = || Server::builder().redirect_secret("s".repeat(16));
            let mut world = world::World::with(1, config(), Client::builder());
            let second = world.sim.add_server(config().listen("10.9.9.9:1"), ()).unwrap();
            world.server.net().redirect_with(world.player, second.net().join_string(), &7).unwrap();
            world.sim.stall(&world.client, wait);
            world.sim.run_for(wait + secs(1));
            assert_eq!(
                world.view().failures == [ConnectFailure::BadRedirect],
                second.net().player_count() == 0
            );
            second.net().player_count() == 1
        });
    });
}
