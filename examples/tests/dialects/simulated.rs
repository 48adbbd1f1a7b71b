//! Timeouts on the virtual clock, and netcore's own clients in the simulator.

use netcore::prelude::*;
use netcore::sim::{Node, Simulator};
use netcore::{ConnectFailure as Failure, DisconnectReason::*};
use netcore_examples::classic::{self, RemoveBullets};
use netcore_tests::{awful_network, ms, secs};

use crate::clients::arena_client;
use crate::datagrams::Arena;
use crate::game::{Game, View, denied};
use crate::rig::limits;
use crate::wire::Kind::{Own, Packs};
use crate::wire::{KINDS, short_pack};

const ADA: &str = "192.168.0.7:4000";
const SERVER: &str = "10.0.0.1:7000";
/// What opens and ends a simulated stream.
const EDGE: Vec<u8> = Vec::new();

fn serve(seed: u64, dialect: netcore::dialect::Dialect) -> (Simulator, Node<ServerNet, Game>) {
    let mut sim = Simulator::new(seed);
    let server =
        sim.add_server(Server::builder().tick_rate(0).listen_dialect(dialect, SERVER), Game::default());
    (sim, server.unwrap())
}

#[test]
fn a_guest_may_be_silent_for_five_minutes_and_a_streams_player_for_ever() {
    let mut arena = Arena::new(Packs.dialect());
    assert_eq!(arena.send("10.1.1.1:1", &Packs.login("bob")), [EDGE, Packs.welcome("bob")]);
    assert_eq!(arena.send(ADA, &EDGE), [EDGE]);
    assert!(arena.wait(299_000).is_empty());
    assert_eq!(arena.send(ADA, &short_pack(3, 1)), [short_pack(1003, 1)]);
    assert!(arena.wait(299_990).is_empty());
    assert_eq!(arena.wait(20), [EDGE]);
    assert!(arena.wait(3_600_000).is_empty());
    assert_eq!(arena.server.net().player_count(), 1);
}

#[test]
fn waiting_for_a_verdict_is_not_silence() {
    let mut sim = Simulator::new(1);
    let config = Server::builder().limits(limits(|limits| limits.guest_timeout = secs(5)));
    let server = sim.add_server(config.listen_dialect(Own.dialect(), SERVER), Game::default()).unwrap();
    let client = sim.add_client(Own.client("later"), SERVER, View::default()).unwrap();
    sim.run_for(secs(59));
    assert_eq!((sim[&server].tickets.len(), sim[&client].failures.len()), (1, 0));
    sim.run_for(secs(2));
    assert_eq!(sim[&client].failures, [denied(0, &Failure::ApprovalTimeout.to_string())]);
}

#[test]
fn a_client_gives_up_on_a_server_that_never_decides() {
    let (mut sim, _server) = serve(1, Packs.dialect());
    let config = Packs.client("later").limits(limits(|limits| limits.approval_timeout = secs(1)));
    let client = sim.add_client(config, SERVER, View::default()).unwrap();
    sim.run_for(ms(11_100));
    assert_eq!(sim[&client].failures, [Failure::ApprovalTimeout]);
}

#[test]
fn guesses_on_one_connection_count_against_the_address() {
    let (mut arena, guess) = (Arena::new(Own.dialect()), Own.login("denied"));
    let answers: Vec<_> = (0..600).flat_map(|_| arena.send(ADA, &guess)).collect();
    // 500 at once, and 50 a second.
    assert!((529..=531).contains(&arena.game().logins.len()));
    assert_eq!(answers.len(), 1 + 600);
    assert!(answers.contains(&Own.denial(&Failure::TooManyAttempts)));
}

#[test]
fn a_stream_dialect_has_its_whole_lifecycle_in_the_simulator() {
    for kind in KINDS {
        let (mut sim, server) = serve(1, kind.dialect());
        let client = sim.add_client(kind.client("ada"), SERVER, View::default()).unwrap();
        let texts: Vec<_> = (0..300).map(|index| format!("{index:900}")).collect();
        texts.iter().for_each(|text| kind.say(client.net(), text).unwrap());
        sim.run_for(secs(1));
        assert!(sim[&client].heard == texts);

        client.net().reconnect();
        sim.run_for(secs(1));
        server.net().close_connection(sim[&server].joined[1], "out");
        sim.run_for(secs(1));
        assert_eq!(sim[&server].reasons(), [Left, Kicked { code: 0, text: "out".into() }]);
        assert_eq!(sim[&client].left, [Left, ConnectionLost]);
    }
}

#[test]
fn a_client_gives_up_on_silence_and_needs_leave_to_go_public() {
    for config in [|| Packs.client("ada"), || arena_client("ada")] {
        let mut sim = Simulator::new(1);
        let [lost, public] =
            [SERVER, "203.0.113.9:7000"].map(|to| sim.add_client(config(), to, View::default()).unwrap());
        sim.run_for(ms(9900));
        assert_eq!(
            (sim[&lost].failures.len(), &sim[&public].failures[..]),
            (0, &[Failure::UnverifiedServer][..])
        );
        sim.run_for(ms(200));
        assert_eq!(sim[&lost].failures, [Failure::Timeout]);
    }
}

#[test]
fn a_client_goes_on_to_the_next_address_when_one_is_silent() {
    for (dialect, config) in
        [(Packs.dialect(), Packs.client("ada")), (classic::dialect(), arena_client("ada"))]
    {
        let (mut sim, server) = serve(1, dialect);
        let client =
            sim.add_client(config, format!("10.9.9.9:1,10.9.9.8:1,{SERVER}"), View::default()).unwrap();
        assert!(sim.run_until(ms(2100), |_| client.net().is_connected()));
        sim.run_for(secs(15));
        assert_eq!((sim[&server].joined.len(), sim[&server].left.len()), (1, 0));
    }
}

#[test]
fn a_cancelled_announce_is_not_repeated() {
    let (mut sim, server) = serve(1, classic::dialect());
    sim.cut(&server);
    let client = sim.add_client(arena_client("ada"), SERVER, View::default()).unwrap();
    sim.set_frame_time(&client, ms(16));
    sim.run_for(ms(600));
    client.net().disconnect();
    sim.run_for(ms(50));
    sim.mend(&server);
    sim.run_for(secs(10));
    assert_eq!((&sim[&client].failures[..], sim[&server].logins.len()), (&[Failure::Cancelled][..], 0));
}

#[test]
fn an_arena_client_joins_once_through_loss_and_duplicates() {
    for seed in 0..40 {
        let (mut sim, server) = serve(seed, classic::dialect());
        let client = sim.add_client(arena_client("ada"), SERVER, View::default()).unwrap();
        sim.set_conditions(&client, awful_network().duplicates(0.5));
        sim.set_frame_time(&client, ms(100));
        sim.run_for(secs(10));
        sim.set_conditions(&client, netcore::Conditions::new());
        server.net().rpc(Target::All, &RemoveBullets { ids: vec![1] }).unwrap();
        sim.run_for(secs(1));
        let view = &sim[&client];
        assert_eq!((view.connections, view.errors, &view.heard[..]), (1, 0, &["[1]".into()][..]), "{seed}");
        assert_eq!((sim[&server].logins.len(), sim[&server].errors), (1, 0), "{seed}");
    }
}
