//! Players who speak a dialect.

use netcore::codec::Protobuf;
use netcore::dialect::{Dialect, Login};
use netcore::prelude::*;
use netcore::sim::Simulator;
use netcore_tests::secs;

use crate::game::{Game, Ship, View, ship};

#[derive(Rpc, prost::Message)]
#[rpc(id = 1, codec = Protobuf)]
struct Hello {}

impl Login for Hello {
    type Answer = Hello;

    fn answer(&self, verdict: Result<(), &ConnectFailure>) -> Option<Hello> {
        verdict.ok().map(|()| Hello {})
    }

    fn verdict(_: &Hello) -> Result<(), Denial> {
        Ok(())
    }
}

#[derive(Rpc, prost::Message)]
#[rpc(id = 2, codec = Protobuf)]
struct Chime {}

#[test]
fn a_foreign_player_owns_objects_but_is_sent_nothing_of_them() {
    let (mut sim, address) = (Simulator::new(1), "10.0.0.1:7000");
    let config = Server::builder().listen_dialect(Dialect::command_stream::<Hello>(), address);
    let server = sim.add_server(config, Game::default()).unwrap();
    let net = server.net();
    let earlier = net.instantiate(&ship(0), Spawn::new()).unwrap();
    net.rpc_on(earlier, Target::AllBuffered, &Chime {}).unwrap();
    let config = Client::builder().dialect(Dialect::command_stream::<Hello>()).login_message(&Hello {});
    let client = sim.add_client(config, address, View::default()).unwrap();
    sim.run_for(secs(1));

    let player = net.players()[0];
    let owned = net.instantiate(&ship(0), Spawn::new().owner(player).granted()).unwrap();
    net.set_state(owned, &ship(1)).unwrap();
    net.set_visible(earlier, player, true).unwrap();
    net.rpc_on(owned, Target::Owner, &Chime {}).unwrap();
    sim.run_for(secs(1));
    assert!(!net.sees(player, owned) && client.net().objects::<Ship>().is_empty());
    assert!(sim[&client].diary.errors.is_empty() && net.drops().total() == 0);
    // The dialect does carry the type.
    net.rpc(player, &Chime {}).unwrap();
    sim.run_for(secs(1));
    assert_eq!(sim[&client].diary.errors, ["Unknown"]);

    net.close_connection(player, "bye");
    sim.run_for(secs(1));
    assert_eq!(net.objects(), [earlier]);
}
