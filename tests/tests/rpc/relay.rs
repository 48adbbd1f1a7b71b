use crate::fixture::*;

/// Lets notes through to single players only, and rounds them down.
#[derive(Default)]
struct Censor {
    asked: Vec<(PlayerId, u32)>,
    errors: Vec<String>,
}

#[netcore::rpcs]
impl ServerCallbacks for Censor {
    #[relay(buffered)]
    fn note(&mut self, _: &ServerNet, from: PlayerId, to: Target<'_>, note: &mut Note) -> bool {
        self.asked.push((from, note.0));
        note.0 -= note.0 % 10;
        to != Target::All
    }

    #[relay]
    fn line(&mut self, _: &ServerNet, _: Target<'_>, _: &Line) -> Result<bool, &'static str> {
        Err(SECRET)
    }

    #[rpc]
    fn door(&mut self, _: &ServerNet, _: Door) {
        unreachable!("a relay is not a call to the server");
    }

    fn on_rpc_error(&mut self, _: &ServerNet, _: PlayerId, error: &RpcError) {
        self.errors.push(format!("{} {:?}", error.name, error.kind));
    }
}

fn censored() -> (World<Censor>, [Player; 2]) {
    let mut world = World::of(1, Limits::default(), Censor::default());
    let players = world.players();
    (world, players)
}

fn refusals(world: &World<Censor>, player: &Player) -> u64 {
    world.net.stats(id(player)).unwrap().drops.get(DropReason::Unauthorised)
}

#[test]
fn a_hook_edits_or_vetoes_and_the_server_stamps_the_sender() {
    let (mut world, [a, b]) = censored();
    a.net().relay(Target::All, &Note(11)).unwrap();
    a.net().relay(id(&b), &Note(22)).unwrap();
    world.settle();
    assert_eq!(world.game().asked, [(id(&a), 11), (id(&a), 22)]);
    assert_eq!(world.sim[&b].numbers(), [20]);
    assert_eq!(world.sim[&b].heard[0].from, Some(id(&a)));
    assert_eq!((refusals(&world, &a), refusals(&world, &b)), (1, 0));
    assert!(world.game().errors.is_empty());
}

#[test]
fn a_type_without_a_hook_is_refused() {
    let (mut world, [a, b]) = censored();
    a.net().relay(Target::AllBuffered, &Door(1, 1)).unwrap();
    a.net().relay(Target::All, &Loose(2)).unwrap();
    world.settle();
    world.game().errors.sort();
    assert_eq!(world.game().errors, ["Door RelayRefused", "Loose RelayRefused"]);
    assert_eq!((world.sim[&b].numbers(), world.buffered()), (vec![], vec![]));
    assert_eq!(refusals(&world, &a), 2);
}

#[test]
fn only_a_hook_that_says_so_lets_a_player_write_to_the_buffer() {
    let (mut world, [a, _]) = censored();
    a.net().relay(Target::AllBuffered, &Line(1)).unwrap();
    a.net().relay(Target::AllBuffered, &Note(20)).unwrap();
    world.settle();
    assert_eq!(world.game().errors, ["Line RelayRefused"]);
    assert_eq!(world.buffered(), [20]);
}

#[test]
fn a_hook_that_fails_lets_nothing_through() {
    let (mut world, [a, b]) = censored();
    a.net().relay(id(&b), &Line(1)).unwrap();
    world.settle();
    assert_eq!(world.game().errors, [format!("Line Handler({SECRET:?})")]);
    assert_eq!(world.sim[&b].numbers(), NOTHING);
}

#[test]
fn a_relay_to_a_group_needs_membership() {
    let (mut world, [outsider, member]) = censored();
    world.net.join_group(id(&member), ROOM);
    let targets = [
        Target::Group(ROOM),
        Target::GroupExcept(ROOM, id(&outsider)),
        Target::GroupBuffered(ROOM),
        Target::GroupExceptBuffered(ROOM, id(&outsider)),
        Target::GroupBuffer(ROOM),
    ];
    targets.into_iter().for_each(|target| outsider.net().relay(target, &Note(1)).unwrap());
    world.settle();
    assert_eq!(world.game().errors, ["Note RelayRefused"; 5]);
    assert_eq!((world.game().asked.len(), refusals(&world, &outsider)), (0, 5));
    assert_eq!((world.sim[&member].numbers(), world.buffered_in(ROOM)), (vec![], vec![]));
}

#[test]
fn a_relays_list_is_bounded_and_reaches_each_player_once() {
    let (mut world, [a, b]) = censored();
    a.net().relay(&[id(&b); 256], &Note(10)).unwrap();
    assert!(matches!(a.net().relay(&[id(&b); 257], &Note(20)), Err(Error::TooMany { limit: 256, .. })));
    world.settle();
    assert_eq!(world.sim[&b].numbers(), [10]);
}

#[test]
fn an_unreliable_call_can_be_relayed() {
    let mut world = World::new();
    let [a, b] = world.players();
    a.net().relay(Target::Others, &Blip(1)).unwrap();
    world.settle();
    assert_eq!((world.sim[&a].numbers(), world.sim[&b].numbers()), (vec![], vec![1]));
}
