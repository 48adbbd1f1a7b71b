//! The server and a client are of different builds.

use netcore::prelude::*;
use netcore::sim::Simulator;
use netcore::{Error, RpcErrorKind};

use crate::game::{Ship, ship};
use crate::world::World;

/// Makes a client whose build of `Ship` has these fields.
macro_rules! build {
    ($module:ident { $($fields:tt)* }) => {
        mod $module {
            use super::*;

            #[derive(Object, Debug, PartialEq)]
            pub struct Ship { $($fields)* }

            #[derive(Default)]
            pub struct View(pub Vec<Ship>, pub Vec<String>);

            #[netcore::rpcs]
            impl ClientCallbacks for View {
                fn on_rpc_error(&mut self, _: &ClientNet, error: &RpcError) {
                    self.1.push(error.to_string());
                }

                #[object]
                fn ship(&mut self, _: &ClientNet, event: ObjectEvent<Ship>) {
                    self.0.push(event.state);
                }
            }
        }
    };
}

build!(older { #[object(step = 0.5)] pub position: [f32; 2], #[object(name = "health")] pub hp: u32, #[object(skip)] pub local: u8 });
build!(newer { #[object(step = 0.5)] pub position: [f32; 2], pub health: u32, pub name: String, #[object(owner_only)] pub secret: String, #[object(default)] pub fuel: u8 });
build!(demanding { #[object(step = 0.5)] pub position: [f32; 2], pub health: u32, pub name: String, #[object(owner_only)] pub secret: String, pub fuel: u8 });
build!(finer { #[object(step = 0.25)] pub position: [f32; 2] });
build!(signed { #[object(step = 0.5)] pub position: [f32; 2], pub health: i32 });

#[test]
fn fields_added_at_the_end_are_left_alone_or_take_their_default_in_both_directions() {
    let mut world = World::new(1);
    let (old, new) = (world.join_as(older::View::default()), world.join_as(newer::View::default()));
    let named = |health| Ship { name: "kept".into(), ..ship(health) };
    let [first, second] = [old.id, new.id]
        .map(|owner| world.net.instantiate(&named(1), Spawn::new().owner(owner).granted()).unwrap());
    world.settle();
    assert_eq!(world.sim[&old.node].0[1], older::Ship { position: [0.0; 2], hp: 1, local: 0 });
    let mut theirs = world.sim[&new.node].0.pop().unwrap();
    assert_eq!((&*theirs.name, theirs.fuel), ("kept", 0));

    (theirs.health, theirs.fuel) = (3, 9);
    new.net.set_state(Handle::from_id(second.id()), &theirs).unwrap();
    old.net
        .set_state(Handle::from_id(first.id()), &older::Ship { position: [0.0; 2], hp: 2, local: 5 })
        .unwrap();
    world.settle();
    assert_eq!([first, second].map(|handle| world.net.state(handle).unwrap()), [named(2), named(3)]);
}

#[test]
fn any_other_difference_is_reported_and_never_misread() {
    let mut world = World::new(1);
    let (finer, signed) = (world.join_as(finer::View::default()), world.join_as(signed::View::default()));
    let demanding = world.join_as(demanding::View::default());
    let handle = world.spawn(Spawn::new());
    world.settle();
    assert!(world.sim[&demanding.node].1[0].contains("no field `fuel`"));
    world.net.set_state(handle, &ship(1)).unwrap();
    world.settle();
    let changed = [format!("RPC Ship: {}", RpcErrorKind::Changed)];
    assert_eq!((&world.sim[&finer.node].1[..], &world.sim[&signed.node].1[..]), (&changed[..], &changed[..]));
    assert!(world.sim[&finer.node].0.is_empty() && world.sim[&signed.node].0.is_empty());
    assert!(signed.net.state(Handle::<signed::Ship>::from_id(handle.id())).is_none());
}

#[test]
fn an_unknown_type_is_reported_once_and_skipped() {
    #[derive(Object)]
    struct Comet(u8);
    let mut world = World::new(1);
    let ada = world.join();
    let comets = [1, 2].map(|size| world.net.instantiate(&Comet(size), Spawn::new()).unwrap());
    let handle = world.spawn(Spawn::new());
    world.net.set_state(comets[0], &Comet(3)).unwrap();
    world.net.set_state(handle, &ship(4)).unwrap();
    world.settle();
    assert_eq!(world.diary(&ada).errors, ["Unknown"]);
    assert_eq!(world.diary(&ada).ships[&handle].state, ship(4));
}

#[test]
fn two_types_of_one_name_are_an_error() {
    struct Both;
    #[netcore::rpcs]
    impl ServerCallbacks for Both {
        #[object]
        fn ours(&mut self, _: &ServerNet, _: ObjectEvent<Ship>) {}

        #[object]
        fn theirs(&mut self, _: &ServerNet, _: ObjectEvent<finer::Ship>) {}
    }
    assert!(matches!(Simulator::new(1).add_server(Server::builder(), Both), Err(Error::Clash { .. })));
    let world = World::new(1);
    world.spawn(Spawn::new());
    let other = world.net.instantiate(&finer::Ship { position: [0.0; 2] }, Spawn::new());
    assert!(matches!(other, Err(Error::Clash { .. })));
}
