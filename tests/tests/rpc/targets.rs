use crate::fixture::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Via {
    Server,
    OnBehalf,
    Relay,
}

/// Of four players the first is the sender, and the first three are in the room.
fn check_every_target(via: Via) {
    let mut world = World::new();
    let players = world.players::<4>();
    let [a, b, c, d] = players.each_ref().map(id);
    [a, b, c].into_iter().for_each(|player| world.net.join_group(player, ROOM));
    let (listed, others) = ([b, d], if via == Via::Server { "abcd" } else { "bcd" });
    // Who hears it now; S is a later player and R a later member of the room.
    let cases = [
        (Target::Player(c), "c".to_owned()),
        (Target::Players(&listed), "bd".into()),
        (Target::Players(&[]), "".into()),
        (Target::All, "abcd".into()),
        (Target::Others, others.into()),
        (Target::AllExcept(b), "acd".into()),
        (Target::Group(ROOM), "abc".into()),
        (Target::GroupExcept(ROOM, b), "ac".into()),
        (Target::PlayersBuffered(&listed), "bdS".into()),
        (Target::AllBuffered, "abcdS".into()),
        (Target::OthersBuffered, format!("{others}S")),
        (Target::AllExceptBuffered(b), "acdS".into()),
        (Target::GroupBuffered(ROOM), "abcR".into()),
        (Target::GroupExceptBuffered(ROOM, b), "acR".into()),
        (Target::Buffer, "S".into()),
        (Target::GroupBuffer(ROOM), "R".into()),
    ];
    for (number, &(target, _)) in (0..).zip(&cases) {
        match via {
            Via::Server => world.net.rpc(target, &Note(number)),
            Via::OnBehalf => world.net.rpc_from(a, target, &Note(number)),
            Via::Relay => players[0].net().relay(target, &Note(number)),
        }
        .unwrap();
    }
    world.settle();

    let expected = |who| -> Vec<u32> {
        (0..).zip(&cases).filter(|(_, case)| case.1.contains(who)).map(|(number, _)| number).collect()
    };
    let sender = (via != Via::Server).then_some(a);
    for (player, who) in players.iter().zip("abcd".chars()) {
        assert_eq!(world.sim[player].numbers(), expected(who), "player {who}");
        assert!(world.sim[player].heard.iter().all(|heard| heard.from == sender));
    }
    assert_eq!(world.buffered(), expected('S'));
    assert_eq!(world.buffered_in(ROOM), expected('R'));
    assert_eq!(world.game().numbers(), NOTHING);
}

#[test]
fn the_server_reaches_every_target() {
    check_every_target(Via::Server);
}

#[test]
fn a_call_on_behalf_of_a_player_reaches_every_target() {
    check_every_target(Via::OnBehalf);
}

#[test]
fn a_relay_reaches_every_target() {
    check_every_target(Via::Relay);
}

#[test]
fn sending_to_a_player_who_left_does_nothing() {
    let mut world = World::new();
    let [gone, stays] = world.players();
    world.net.join_group(id(&gone), ROOM);
    gone.net().disconnect();
    world.settle();
    let newcomer = world.join();

    world.net.rpc(id(&gone), &Note(1)).unwrap();
    world.net.rpc(&[id(&gone), id(&stays)], &Note(2)).unwrap();
    world.net.join_group(id(&gone), ROOM);
    world.net.rpc(ROOM, &Note(3)).unwrap();
    stays.net().relay(id(&gone), &Note(4)).unwrap();
    world.settle();

    assert_eq!(
        [&gone, &stays, &newcomer].map(|player| world.sim[player].numbers()),
        [vec![], vec![2], vec![]]
    );
    assert_eq!((world.net.members(ROOM), world.net.groups(id(&gone))), (vec![], vec![]));
}

#[test]
fn membership_can_be_read_from_either_end() {
    let world = &mut World::new();
    let [a, b] = world.players().each_ref().map(id);
    for (player, group) in [(b, ROOM), (a, HALL), (a, ROOM), (b, HALL)] {
        world.net.join_group(player, group);
    }
    world.net.leave_group(b, HALL);
    assert_eq!([ROOM, HALL].map(|group| world.net.members(group)), [vec![a, b], vec![a]]);
    assert_eq!([a, b].map(|player| world.net.groups(player)), [vec![ROOM, HALL], vec![ROOM]]);
}

#[test]
fn reliable_calls_made_while_connecting_are_sent_on_acceptance() {
    let mut world = World::new();
    let player = world.dial(Peer::default());
    player.net().rpc(&Note(1)).unwrap();
    player.net().rpc(&Blip(2)).unwrap();
    player.net().relay(Target::All, &Note(3)).unwrap();
    let request = player.net().request(&Ask::Repeat(1)).unwrap();
    player.net().rpc(&Note(4)).unwrap();
    world.settle();
    assert_eq!(world.game().numbers(), [1, 4]);
    assert_eq!(world.sim[&player].numbers(), [3]);
    assert_eq!(world.sim[&player].outcomes, [(request, Ok("a".into()))]);

    player.net().disconnect();
    assert!(matches!(player.net().rpc(&Note(5)), Err(Error::NotConnected)));
}
