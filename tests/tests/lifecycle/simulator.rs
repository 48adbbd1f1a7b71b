//! The simulator's own promises.

use netcore::prelude::*;
use netcore::sim::Datagram;
use netcore_tests::{awful_network, ms, secs};

use crate::games::*;
use crate::restarts::record;
use crate::rig::*;

fn eventful_run(seed: u64) -> (Vec<Datagram>, Vec<String>) {
    let mut rig = Rig::simulated(seed);
    let datagrams = record(&mut rig);
    let game = Game::default().on("note", |net, player| {
        let (player, group) = (player.unwrap(), GroupId(1));
        net.join_group(player, group);
        net.rpc_from(player, Target::AllBuffered, &Note(0)).and(net.rpc(group, &Note(1))).unwrap();
    });
    let (server, _own) = rig.host(Server::builder(), game, Client::builder(), View::default());
    for _ in 0..8 {
        let client = rig.connect(Client::builder(), server.join_string(), View::default());
        rig.sim.set_conditions(client.node(), awful_network());
        (0..20).for_each(|number| client.rpc(&Note(number)).unwrap());
    }
    rig.pass(secs(10));
    server.disconnect();
    rig.pass(secs(30));
    (datagrams.take(), server.trace.all())
}

#[test]
fn the_same_seed_gives_the_same_run_to_the_byte() {
    let (first, other) = (eventful_run(1), eventful_run(2));
    assert!(first.1.len() > 160 && first == eventful_run(1));
    assert!(first.0 != other.0 && first.1 != other.1);
}

#[test]
fn a_cut_shorter_than_the_idle_timeout_costs_nothing() {
    let mut rig = Rig::simulated(1);
    let (server, client) = rig.playing();
    rig.set_cut(&client, true);
    client.rpc(&Note(0)).unwrap();
    rig.pass(secs(15));
    assert!(!server.trace.has("note"));
    rig.set_cut(&client, false);
    rig.pass(secs(60));
    server.trace.assert_is(&SERVED, &["note 1: 0"]);
}

#[test]
fn a_node_with_a_frame_time_polls_only_once_a_frame() {
    let mut rig = Rig::simulated(1);
    let (server, client) = rig.playing();
    rig.sim.set_frame_time(client.node(), ms(100));
    rig.pass(ms(10));
    server.rpc(Target::All, &Note(0)).unwrap();
    rig.pass(ms(85));
    assert!(!client.trace.has("note"));
    rig.pass(ms(10));
    assert!(client.trace.has("note"));
}
