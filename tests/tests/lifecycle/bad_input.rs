//! Bad packets and arguments on real wires. The `link` tests go through them in detail, in the simulator.

use netcore::DropReason;
use netcore::prelude::*;
use netcore_tests::{ms, poll_until};
use serde::{Deserialize, Serialize};

use crate::games::*;
use crate::rig::*;

#[test]
fn every_truncation_of_every_datagram_is_dropped() {
    side_by_side([Wire::Udp, Wire::PortableUdp, Wire::Memory], |wire| {
        let mut rig = Rig::new(wire);
        let (server, client) = rig.playing();
        let heard = rig.heard.take();
        let cuts =
            Vec::from_iter(heard.iter().flat_map(|whole| (0..whole.len()).map(|len| whole[..len].to_vec())));
        assert!(cuts.len() > 500);
        for batch in cuts.chunks(50) {
            let expected = server.drops().total() + batch.len() as u64;
            rig.smuggle(batch.to_vec());
            client.rpc(&Note(0)).unwrap();
            rig.until(|| server.drops().total() >= expected);
        }
        rig.until(|| server.trace.starting("note").len() == cuts.len().div_ceil(50));
        client.trace.assert_is(&JOINED, &[]);
        assert_eq!(server.player_count(), 1);
    });
}

#[test]
fn a_handshake_that_stalls_gives_its_place_up() {
    on_every_wire(|rig| {
        let mut limits = impatient();
        limits.pending_connections = 1;
        let (server, sealed) = (rig.serve(Server::builder().limits(limits), Game::default()), Log::default());
        let seen = sealed.clone();
        rig.filter(move |packet| (packet[0] >= 0x10).then(|| seen.push(())).is_none());
        let stalled = rig.connect(Client::builder(), server.join_string(), View::default());
        rig.until(|| sealed.len() > 0);
        rig.set_cut(&stalled, true);
        rig.pass(TIMEOUT * 3);
        rig.filter(|_| true);
        assert_eq!(rig.outcome(Client::builder(), &server), IN);
        assert_eq!(server.trace.starting("approval").len(), 1);
    });
}

#[test]
fn a_huge_count_or_a_deep_value_costs_only_that_call() {
    #[derive(Rpc, Serialize, Deserialize)]
    struct Tree(Items);
    type Items = Vec<Tree>;

    /// Types agree by the names of their fields' types, so these are taken for a `Tree`.
    mod forged {
        use super::*;

        #[derive(Rpc, Serialize, Deserialize)]
        pub struct Tree(pub Items);
        /// Each is read as the count of the next level.
        type Items = [[u64; 32]; 32];
    }

    struct Gardener(usize);
    #[netcore::rpcs]
    impl ServerCallbacks for Gardener {
        #[rpc]
        fn tree(&mut self, _: &ServerNet, _: Tree) {
            self.0 += 1;
        }
    }

    side_by_side(Wire::REAL, |wire| {
        let mut game = Gardener(0);
        let mut server = wire.server().start(&mut game).unwrap();
        let mut client = wire.client().connect(server.net().join_string(), &mut ()).unwrap();
        for count in [u64::MAX, u32::MAX.into(), 1] {
            client.net().rpc(&forged::Tree([[count; 32]; 32])).unwrap();
        }
        let mut leaf = wire.client().connect(server.net().join_string(), &mut ()).unwrap();
        leaf.net().rpc(&Tree(Vec::new())).unwrap();
        poll_until(|| {
            client.poll(&mut (), ms(0)).and(leaf.poll(&mut (), ms(0))).unwrap();
            server.poll(&mut game, ms(1)).unwrap();
            game.0 as u64 + server.net().drops().get(DropReason::BadArguments) == 4
        });
        assert_eq!((game.0, server.net().player_count()), (1, 2));
    });
}
