//! Input that breaks the protocol costs only its sender.

use netcore::prelude::*;
use netcore::sim::Datagram;
use netcore::{DropReason, Limits};
use netcore_tests::ms;

use crate::game::{Kind, noise};
use crate::raw::*;
use crate::world::{World, stranger};

#[test]
fn what_is_not_netcore_is_counted_and_gets_no_answer() {
    let mut world = World::new(1);
    let request = format!("GET / HTTP/1.1\r\nHost: game\r\nCookie: {}\r\n\r\n", "x".repeat(200));
    let packets = [vec![], request.into_bytes(), vec![0xff; 65_507], vec![1; 1200], vec![0; 1200]];
    for packet in &packets {
        assert!(world.exchange(stranger(1, 1), packet).is_empty());
    }
    assert_eq!(world.server.net().drops().iter().collect::<Vec<_>>(), [(DropReason::Malformed, 5)]);
    world.assert_player_noticed_nothing();
}

#[track_caller]
fn assert_violation(what: &str, offend: impl FnOnce(&mut Raw, &mut World)) {
    let mut world = World::new(1);
    let mut raw = Raw::join(&mut world, stranger(1, 1));
    raw.write(&mut world, 0, &verbatim("Ordered"));
    offend(&mut raw, &mut world);
    assert_eq!(raw.closed.as_deref(), Some(VIOLATION), "{what}");
    assert_eq!(world.game().disconnects, [DisconnectReason::ProtocolViolation], "{what}");
    assert_eq!(world.drops(DropReason::Malformed), 1, "{what}");
    assert!(world.game().calls.is_empty(), "{what}");
    world.assert_player_noticed_nothing();
}

#[test]
fn a_frame_that_breaks_the_protocol_closes_its_sender() {
    let frames = [
        ("an unknown frame", vec![10]),
        ("a lane that does not exist", stream(17, 0, b"x")),
        ("a maximal message length", stream(1, 0, &var(MAX_VAR))),
        ("a maximal length beyond a gap", marked_stream(2, 9, 1, &var(MAX_VAR))),
        ("a maximal control length", stream(0, 60_000, &[0; 6000])),
        ("an endless number", stream(1, 0, &[0xff; 12])),
        ("a maximal offset", stream(1, MAX_VAR, b"x")),
        ("one byte beyond the credit", stream(1, 65_536, b"x")),
        ("a maximal frame length", vec![33, 0, 0xff, 0xff, 1]),
        ("a maximal fragment total", fragment(0, MAX_VAR, 0, b"x")),
        ("a fragment beyond its total", fragment(0, 100, MAX_VAR, b"x")),
        ("a fragment from before the first packet", fragment(MAX_VAR, 100, 0, b"x")),
        ("an unreliable message beyond its frame", [vec![8], with_length(&[0, 0, 100, 0])].concat()),
        ("an unreliable request", [vec![8], with_length(&[0, 0, 3, 1, 1, 0])].concat()),
        ("an acknowledgement of what was not sent", [vec![2], var(MAX_VAR), vec![0, 0, 1, 1]].concat()),
        ("an acknowledgement below zero", [vec![2, 0, 0, 0, 1], var(MAX_VAR)].concat()),
        ("two acknowledgements", [2, 0, 0, 0, 1, 1].repeat(2)),
        ("credit for no lane", vec![3, 17, 0]),
        ("a maximal reason", [vec![7, 0], var(MAX_VAR)].concat()),
    ];
    for (what, frame) in frames {
        assert_violation(what, |raw, world| raw.send(world, &frame));
    }
}

#[test]
fn a_message_that_breaks_the_protocol_closes_its_sender() {
    let messages = [
        ("a second login", 0, [vec![1], vec![0; 36]].concat()),
        ("a huge name", 0, [vec![3], vec![0; 13], var(MAX_VAR)].concat()),
        ("a huge count of fields", 0, [vec![3], vec![0; 14], var(MAX_VAR)].concat()),
        ("a huge type index", 1, var(MAX_VAR - 1)),
        ("a huge list of players", 1, [vec![1, 3, 1, 0], var(MAX_VAR)].concat()),
        ("an unknown target", 1, vec![1, 3, 18, 0, 0]),
        ("a call in another player's name", 1, vec![1, 0, 1]),
        ("a replay from a client", 1, vec![1, 4, 0]),
        ("one byte too many", 1, vec![0; 2 + Limits::default().message_to_server]),
    ];
    for (what, lane, body) in messages {
        assert_violation(what, |raw, world| raw.write(world, lane, &body));
    }
}

#[test]
fn huge_counts_and_deep_recursion_in_arguments_are_dropped() {
    let mut world = World::new(1);
    let mut raw = Raw::join(&mut world, stranger(1, 1));
    raw.write(&mut world, 0, &declaration("Tree", &["children:[Tree]"], None));
    raw.write(&mut world, 0, &declaration("Shout", &["text:str"], Some("str")));
    let huge = [&[253][..], &[0xff; 7], &[0x7f]].concat();
    let bodies = [
        [vec![0], huge.clone()].concat(),
        [vec![0, 1, 1], huge.clone()].concat(),
        [vec![0], vec![1; 200_000], vec![0]].concat(),
        [vec![3, 1, 0], huge].concat(),
    ];
    for (count, body) in (1..).zip(bodies) {
        raw.write(&mut world, 1, &body);
        assert_eq!(world.drops(DropReason::BadArguments), count);
    }
    raw.write(&mut world, 1, &[0, 1, 1, 0]);
    assert_eq!((world.game().trees, raw.closed), (1, None));
    world.assert_player_noticed_nothing();
}

#[test]
fn a_client_that_is_not_accepted_can_send_only_its_login() {
    let cases = [
        (stream(1, 0, &message(&[0])), 4),
        ([vec![8], with_length(&[0, 0, 1, 0])].concat(), 4),
        (fragment(0, 100, 0, b"x"), 4),
        (stream(0, 0, &var(MAX_VAR)), 11),
        (stream(0, 0, &message(&[1, 0, 0])), 11),
    ];
    for (frame, reason) in cases {
        let mut world = World::new(1);
        let mut raw = Raw::handshake(&mut world, stranger(1, 1), AES);
        raw.send(&mut world, &frame);
        assert_eq!((raw.closed, world.game().connects), (Some(vec![reason]), 1));
        world.assert_player_noticed_nothing();
    }
}

/// One of each frame, all valid just after joining.
fn valid_frames() -> Vec<Vec<u8>> {
    vec![
        vec![2, 0, 0, 0, 1, 1],
        [vec![3, 1], var(1 << 20)].concat(),
        [vec![4], var(1 << 30)].concat(),
        vec![5; 9],
        vec![6; 9],
        [vec![7], var(1 << 20), vec![1, 2]].concat(),
        [vec![8], with_length(&[0, 0, 2, 0, 7])].concat(),
        fragment(0, 3000, 200, b"part"),
        stream(1, 200, b"part"),
        marked_stream(2, 200, 1, &[0, 0, 9, 0]),
    ]
}

#[test]
fn every_truncation_of_every_frame_closes_its_sender() {
    for frame in valid_frames() {
        let mut world = World::new(1);
        let mut raw = Raw::join(&mut world, stranger(1, 1));
        raw.send(&mut world, &frame);
        assert_eq!((raw.closed, world.drops(DropReason::Malformed)), (None, 0), "{frame:?} is valid");
        for len in 1..frame.len() {
            assert_violation(&format!("{:?}", &frame[..len]), |raw, world| raw.send(world, &frame[..len]));
        }
    }
}

#[test]
fn every_truncation_of_every_packet_is_dropped_and_the_whole_still_works() {
    let mut world = World::new(1);
    let (held, mut kinds) = (world.record(false), std::collections::BTreeSet::new());
    let (server, bystander) = (world.address(), world.sim.address(&world.client).unwrap());
    let mut truncated_to_server = 0;
    let mut relay = |world: &mut World, steps| {
        for _ in 0..steps {
            world.sim.run_for(ms(1));
            for packet in held.take() {
                if packet.from != bystander && packet.to != bystander {
                    kinds.insert(packet.bytes[0] & !u8::from(packet.bytes[0] > 16));
                    for len in 0..packet.bytes.len() {
                        world.sim.inject(Datagram { bytes: packet.bytes[..len].to_vec(), ..packet });
                        truncated_to_server += u64::from(packet.to == server);
                    }
                }
                world.sim.inject(packet);
                world.sim.run_for(ms(1));
            }
        }
    };
    let client = world.add_client(Client::builder());
    relay(&mut world, 10);
    let player = client.net().player_id().unwrap();
    for kind in [Kind::Ordered, Kind::Unreliable] {
        kind.to_server(client.net(), &noise(1, 1500)).unwrap();
        kind.to_client(world.server.net(), player, &noise(1, 1500)).unwrap();
    }
    relay(&mut world, 10);
    for game in [world.game(), &world.sim[&client].0] {
        assert!([Kind::Ordered, Kind::Unreliable].iter().all(|&kind| game.got(kind) == [noise(1, 1500)]));
    }

    // The close never comes, so the client's next ping meets a reset.
    world.sim.cut(&client);
    world.server.net().close_connection(player, "");
    relay(&mut world, 3000);
    world.sim.mend(&client);
    assert!(client.net().is_connected());
    relay(&mut world, 2000);
    assert_eq!(world.sim[&client].0.disconnects, [DisconnectReason::ConnectionLost]);
    let drops = world.server.net().drops();
    assert!(drops.get(DropReason::Malformed) > 320 && drops.get(DropReason::Forged) > 2000, "{drops:?}");

    let unheld = world.record(true);
    world.assert_player_noticed_nothing();
    assert!(!unheld.borrow().is_empty() && drops.total() >= truncated_to_server);
    assert_eq!(kinds.into_iter().collect::<Vec<_>>(), [1, 2, 3, 5, 16]);
}

#[test]
fn only_a_whole_refusal_that_echoes_the_hello_ends_an_attempt() {
    let mut world = World::new(1);
    let held = world.record(false);
    let client = world.add_client(Client::builder());
    world.sim.run_for(ms(1));
    let hello = held.take().into_iter().find(|packet| packet.bytes[0] == 1).unwrap();
    let refusal = [&[4], &hello.bytes[10..26], &[1, 1, 0]].concat();
    let answer = |bytes: &[u8]| Datagram { from: hello.to, to: hello.from, bytes: bytes.to_vec() };
    (0..refusal.len()).for_each(|len| world.sim.inject(answer(&refusal[..len])));
    world.sim.inject(answer(&[&[4; 17][..], &[1, 1, 0]].concat()));
    world.sim.run_for(ms(1));
    assert_eq!(world.sim[&client].0.failures, []);
    world.sim.inject(answer(&refusal));
    world.sim.run_for(ms(1));
    assert_eq!(world.sim[&client].0.failures, [ConnectFailure::ServerFull]);
}

#[test]
fn too_many_gaps_are_refused_without_losing_the_stream() {
    let mut world = World::new(1);
    let mut raw = Raw::join(&mut world, stranger(1, 1));
    raw.write(&mut world, 0, &verbatim("Ordered"));
    let bytes = message(&[vec![0], noise(1, 2000)].concat());
    for offset in (1..bytes.len()).step_by(2) {
        raw.send(&mut world, &stream(1, offset as u64, &bytes[offset..=offset]));
    }
    assert_eq!(world.drops(DropReason::TooFragmented), bytes.len() as u64 / 2 - 256);
    raw.write_bytes(&mut world, 1, &bytes);
    assert_eq!(world.game().got(Kind::Ordered), [noise(1, 2000)]);
    world.assert_player_noticed_nothing();
}
