//! How large one thing may be.

use netcore::prelude::*;
use netcore::rpc::RpcInfo;
use netcore::sim::Simulator;
use netcore::{DropReason, Error, Limits};
use netcore_tests::{ms, secs};
use serde::{Deserialize, Serialize};

use crate::fixture::{self, Note, id, limits, padding};
use crate::game::{Kind, noise};
use crate::raw::*;
use crate::world::{World, stranger};
use crate::{KIB, MIB, capped, edge, succeeds};

fn starts(limits: Limits) -> bool {
    succeeds!(Simulator::new(1).add_server(Server::builder().limits(limits), ()), Error::Limits(_))
}

#[test]
fn settings_have_their_ranges() {
    capped(16, || {
        edge(640, 639, |bytes| starts(limits(|limits| limits.udp_payload = bytes)));
        edge(2048, 2049, |bytes| starts(limits(|limits| limits.udp_payload = bytes)));
        let roomy = || limits(|limits| limits.send_queue = usize::MAX);
        edge(1 << 30, (1 << 30) + 1, |bytes| starts(with(roomy(), |it| it.message_to_client = bytes)));
        edge(1 << 30, (1 << 30) + 1, |bytes| starts(with(roomy(), |it| it.message_to_server = bytes)));
    });
}

fn with(mut limits: Limits, change: impl FnOnce(&mut Limits)) -> Limits {
    change(&mut limits);
    limits
}

#[test]
fn packets_are_filled_to_1200_bytes() {
    capped(16, || {
        let mut world = World::new(1);
        let log = world.record(true);
        world.send_both_ways(Kind::Ordered, &noise(1, 100_000));
        world.sim.run_for(secs(1));
        assert_eq!(log.borrow().iter().map(|packet| packet.bytes.len()).max(), Some(1200));
    });
}

/// Each kind of call, whether it goes to the server, and its limit.
const CALLS: [(Kind, bool, usize); 4] = [
    (Kind::Ordered, true, MIB),
    (Kind::Ordered, false, 16 * MIB),
    (Kind::Unreliable, true, 16 * KIB),
    (Kind::Unreliable, false, 16 * KIB),
];

fn send(world: &mut World, kind: Kind, up: bool, size: usize) -> netcore::Result<usize> {
    match up {
        true => kind.to_server(world.client.net(), &vec![7; size])?,
        false => kind.to_client(world.server.net(), world.player, &vec![7; size])?,
    }
    world.sim.run_for(secs(5));
    Ok(if up { world.game() } else { world.view() }.calls.iter().map(|call| call.1.len()).sum())
}

#[test]
fn a_call_of_one_byte_more_is_an_error_to_its_sender() {
    capped(160, || {
        for (kind, up, limit) in CALLS {
            edge(limit, limit + 1, |size| {
                let sent = send(&mut World::new(1), kind, up, size);
                succeeds!(sent.map(|arrived| assert_eq!(arrived, size)), Error::TooLarge { .. })
            });
        }
    });
}

#[test]
fn a_larger_call_is_a_violation_to_its_receiver() {
    capped(160, || {
        let lax = limits(|it| {
            (it.message_to_server, it.message_to_client, it.unreliable_message) = (2 * MIB, 17 * MIB, MIB)
        });
        for (kind, up, limit) in CALLS {
            // A client checks only a message as a whole, with room for its header.
            edge(limit, limit + if up { 1 } else { 4 * KIB }, |size| {
                let (server, client) = (Server::builder(), Client::builder());
                let mut world = match up {
                    true => World::with(1, server, client.limits(lax.clone())),
                    false => World::with(1, server.limits(lax.clone()), client),
                };
                let arrived = send(&mut world, kind, up, size).unwrap() == size;
                assert_eq!(world.view().disconnects == [DisconnectReason::ProtocolViolation], !arrived);
                arrived
            });
        }
    });
}

#[test]
fn login_data_has_64_kib() {
    capped(16, || {
        // The count takes three bytes.
        let login = |size: usize| Client::builder().login(&"a".repeat(size - 3));
        edge(64 * KIB, 64 * KIB + 1, |size| {
            let mut world = World::new(1);
            succeeds!(world.sim.add_client(login(size), world.address(), ()), Error::TooLarge { .. })
        });
        edge(64 * KIB, 64 * KIB + 1, |size| {
            let mut world = World::new(1);
            let client = world.add_client(login(size).limits(limits(|limits| limits.login_data = MIB)));
            world.sim.run_for(secs(5));
            assert_eq!(
                world.sim[&client].0.failures == [ConnectFailure::BadLoginData],
                !client.net().is_connected()
            );
            world.game().logins.iter().any(|login| login.len() == size - 3)
        });
    });
}

#[derive(Rpc, Serialize, Deserialize)]
struct Tree(Vec<Tree>);

#[derive(Rpc, Serialize, Deserialize)]
struct Nothings(Vec<()>);

/// Each element takes one byte on the wire, and 264 in memory.
#[derive(Rpc, Serialize, Deserialize)]
struct Sparse(Vec<Option<[u64; 32]>>);

#[derive(Default)]
struct Decoder(u64);

#[netcore::rpcs]
impl ServerCallbacks for Decoder {
    #[rpc]
    fn tree(&mut self, _: &ServerNet, _: Tree) {
        self.0 += 1;
    }

    #[rpc]
    fn nothings(&mut self, _: &ServerNet, _: Nothings) {
        self.0 += 1;
    }

    #[rpc]
    fn sparse(&mut self, _: &ServerNet, _: Sparse) {
        self.0 += 1;
    }
}

fn decodes(call: impl Rpc) -> bool {
    let mut world = fixture::World::of(1, Limits::default(), Decoder::default());
    world.join().net().rpc(&call).unwrap();
    world.settle();
    assert_eq!(world.game().0 + world.net.drops().get(DropReason::BadArguments), 1);
    world.game().0 == 1
}

#[test]
fn decoding_is_bounded_in_depth_elements_and_memory() {
    capped(96, || {
        // A tree and its list are a level each.
        edge(64, 66, |depth| decodes((1..depth / 2).fold(Tree(Vec::new()), |tree, _| Tree(vec![tree]))));
        edge(4096, 4100, |count| decodes(Nothings(vec![(); count])));
        let most = 16 * MIB / (264 - 64);
        edge(most - 2, most + 3, |count| decodes(Sparse(vec![None; count])));
    });
}

#[test]
fn a_kicks_text_has_512_bytes() {
    capped(16, || {
        for len in [512, 513] {
            let mut world = World::new(1);
            world.server.net().close_connection(world.player, "a".repeat(len));
            world.sim.run_for(ms(10));
            assert!(
                matches!(&world.view().disconnects[..], [DisconnectReason::Kicked { text, .. }] if text.len() == 512)
            );
        }
    });
}

#[test]
fn a_relay_lists_256_players() {
    capped(16, || {
        let mut world = fixture::World::new();
        let player = world.join();
        edge(256, 257, |count| {
            succeeds!(
                player.net().relay(Target::Players(&vec![id(&player); count]), &Note(1)),
                Error::TooMany { .. }
            )
        });
        world.settle();
        assert_eq!(world.sim[&player].numbers(), [1]);
    });
}

#[test]
fn a_type_has_1024_fields() {
    struct Wide<const FIELDS: usize>;

    impl<const FIELDS: usize> Rpc for Wide<FIELDS> {
        const INFO: &'static RpcInfo = &RpcInfo::new("Wide", "Wide", &[0; FIELDS], 0);
        type Reply = ();

        fn encode(&self, _: &mut Vec<u8>) -> Result<(), netcore::codec::CodecError> {
            Ok(())
        }
    }

    capped(16, || {
        let mut world = World::new(1);
        assert!(!succeeds!(world.client.net().rpc(&Wide::<1025>), Error::TooMany { .. }));
        world.client.net().rpc(&Wide::<1024>).unwrap();
        world.sim.run_for(ms(10));
        assert_eq!((world.drops(DropReason::UnknownRpc), world.game().disconnects.len()), (1, 0));
    });
}

#[test]
fn declarations_are_bounded_in_name_fields_number_and_bytes() {
    let accepted = |declarations: Vec<Vec<u8>>| {
        let mut world = World::new(1);
        let mut raw = Raw::join(&mut world, stranger(1, 1));
        raw.write_bytes(&mut world, 0, &Vec::from_iter(declarations.iter().flat_map(|one| message(one))));
        raw.closed.inspect(|reason| assert_eq!(reason, VIOLATION)).is_none()
    };
    let of = |name: usize, fields: usize| declaration(&"n".repeat(name), &vec!["x"; fields], None);
    capped(16, || {
        edge(128, 129, |name| accepted(vec![of(name, 0)]));
        edge(1024, 1025, |fields| accepted(vec![of(1, fields)]));
        edge(4096, 4097, |types| accepted(vec![of(1, 0); types]));
        assert_eq!(of(79, 1000).len(), 4 * KIB);
        edge(79, 80, |last| accepted([vec![of(79, 1000); 127], vec![of(last, 1000)]].concat()));
    });
}

#[test]
fn a_redirects_data_has_64_kib_and_its_secret_at_least_16_bytes() {
    capped(16, || {
        let config = |len| Server::builder().redirect_secret("s".repeat(len));
        edge(16, 15, |len| Simulator::new(1).add_server(config(len), ()).is_ok());
        edge(64 * KIB, 64 * KIB + 1, |size| {
            let world = World::with(1, config(16), Client::builder());
            let net = world.server.net();
            succeeds!(
                net.redirect_with(world.player, net.join_string(), &padding(size - 3)),
                Error::TooLarge { .. }
            )
        });
    });
}
