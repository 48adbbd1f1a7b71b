//! States that a client cannot decode, because the server's build has another variant of an enum.

use netcore::RpcErrorKind;
use netcore::prelude::*;
use netcore::sim::{Node, Simulator};
use netcore_tests::{join, secs};
use serde::{Deserialize, Serialize};

use self::newer::Colour::{self, *};

mod newer {
    use super::*;

    #[derive(Serialize, Deserialize)]
    pub enum Colour {
        Red,
        Green,
        Blue,
    }

    #[derive(Object)]
    pub struct Lamp(pub Colour);
}

mod older {
    use super::*;

    #[derive(Debug, Serialize, Deserialize)]
    pub enum Colour {
        Red,
        Green,
    }

    #[derive(Object)]
    pub struct Lamp(pub Colour);
}

#[derive(Rpc, Serialize, Deserialize)]
struct Flicker;

#[derive(Default)]
struct Log(Vec<String>);

#[netcore::rpcs]
impl ClientCallbacks for Log {
    fn on_rpc_error(&mut self, _: &ClientNet, error: &RpcError) {
        assert!(matches!(error.kind, RpcErrorKind::BadArguments(_)), "{error}");
        self.0.push("error".into());
    }

    #[object]
    fn lamp(&mut self, _: &ClientNet, event: ObjectEvent<older::Lamp>) {
        self.0.push(format!("{:?} {:?}", event.change, event.state.0));
    }

    #[rpc]
    fn flicker(&mut self, _: &ClientNet, _: Handle<older::Lamp>, _: Flicker) {
        self.0.push("flicker".into());
    }
}

struct Room {
    sim: Simulator,
    net: ServerNet,
    client: Node<ClientNet, Log>,
    lamp: Handle<newer::Lamp>,
}

impl Room {
    fn new(colour: Colour) -> Self {
        let mut sim = Simulator::new(1);
        let server = sim.add_server(Server::builder(), ()).unwrap();
        let (client, _) = join(&mut sim, &server, Client::builder(), Log::default());
        let lamp = server.net().instantiate(&newer::Lamp(colour), Spawn::new()).unwrap();
        Self { sim, net: server.net().clone(), client, lamp }
    }

    fn paint(&mut self, colour: Colour) -> &mut Self {
        self.net.set_state(self.lamp, &newer::Lamp(colour)).unwrap();
        self
    }

    fn events(&mut self) -> Vec<String> {
        self.sim.run_for(secs(1));
        std::mem::take(&mut self.sim[&self.client].0)
    }
}

#[test]
fn an_object_is_out_of_view_while_its_state_does_not_decode() {
    let mut room = Room::new(Red);
    assert_eq!(room.events(), ["Appeared Red"]);
    assert_eq!(room.paint(Green).events(), ["Updated Green"]);
    assert_eq!(room.paint(Blue).events(), ["error", "Hidden Green"]);
    room.net.rpc_on(room.lamp, Target::All, &Flicker).unwrap();
    assert_eq!(room.events(), [""; 0]);
    assert_eq!(room.paint(Red).events(), ["Appeared Red"]);
    room.net.rpc_on(room.lamp, Target::All, &Flicker).unwrap();
    assert_eq!(room.events(), ["flicker"]);
}

#[test]
fn an_object_appears_with_its_first_state_that_decodes() {
    let mut room = Room::new(Blue);
    assert_eq!(room.events(), ["error"]);
    assert_eq!(room.paint(Green).events(), ["Appeared Green"]);
}

#[test]
fn an_object_that_never_appeared_does_not_go() {
    let mut room = Room::new(Blue);
    assert_eq!(room.events(), ["error"]);
    room.paint(Red);
    room.net.destroy(room.lamp);
    assert_eq!(room.events(), [""; 0]);
}

#[test]
fn an_object_goes_even_if_its_final_state_does_not_decode() {
    let mut room = Room::new(Red);
    room.events();
    room.paint(Blue);
    room.net.destroy(room.lamp);
    assert_eq!(room.events(), ["error", "Destroyed Red"]);
}

#[test]
fn a_change_of_owner_with_a_state_that_does_not_decode_hides_the_object() {
    let mut room = Room::new(Red);
    room.events();
    room.paint(Blue);
    room.net.set_owner(room.lamp, room.client.net().player_id()).unwrap();
    assert_eq!(room.events(), ["error", "Hidden Red"]);
}
