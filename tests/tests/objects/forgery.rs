//! A client written from docs/wire-format.md sees only what it may, and changes only what is its own.

use netcore::DropReason;
use netcore::prelude::*;

use crate::game::{Aside, Note, Ship, ship};
use crate::raw::{MAX_VAR, PING, Raw, VIOLATION, declaration, message, var, with_length};
use crate::world::World;

const APPEAR: u8 = 8;
const BULKY: u8 = 12;
const CONFIRM: u8 = 13;
const SNAPSHOT: u8 = 14;
const ACK: u8 = 15;
const HEALTH: u8 = 0b10;

fn join(world: &mut World) -> (Raw, PlayerId) {
    let raw = Raw::join(world, ([192, 0, 2, 1], 1).into());
    (raw, *world.net.players().last().unwrap())
}

fn send_unreliable(raw: &mut Raw, world: &mut World, body: &[u8]) {
    raw.send(world, &[vec![8], with_length(&[&[0, 0], &message(body)[..]].concat())].concat());
}

/// Sets one field of the object with `number`, which the event `tag` has stated.
fn update(kind: u8, sequence: u64, number: u8, tag: u8, mask: u8, field: &[u8]) -> Vec<u8> {
    [vec![1, kind], var(sequence), vec![number << 2 | 1, tag, mask], message(field)].concat()
}

#[test]
fn the_bytes_are_as_documented() {
    let mut world = World::new(1);
    let (mut raw, player) = join(&mut world);
    let state = Ship { position: [0.5, -1.0], health: 7, name: "a".into(), secret: "s".into() };
    let handle = world.net.instantiate(&state, Spawn::new().owner(player)).unwrap();
    world.net.rpc_on(handle, Target::All, &Aside(5)).unwrap();
    world.net.set_state(handle, &Ship { health: 8, ..state }).unwrap();
    world.net.flush();
    world.net.destroy(handle);
    raw.send(&mut world, &[PING]);
    let appearance = vec![1, APPEAR, 0, 1, 0, 2, 0, 0b1111, 2, 3, 4, 1, 7, 2, 1, b'a', 2, 1, b's'];
    assert_eq!(raw.messages(1)[2..], [appearance, vec![1, 11, 0, 0, HEALTH, 1, 8]]);
    assert_eq!(raw.messages(3), [[3, 0x86, 1, 1, 5]]);
    assert_eq!(raw.unreliable, [update(SNAPSHOT, 0, 0, 1, HEALTH, &[8])]);
}

#[test]
fn what_a_player_may_not_see_never_reaches_its_socket() {
    let mut world = World::new(1);
    let ada = world.join();
    let marked = |text: &str| Ship { name: text.into(), secret: "TABOO".into(), ..ship(0) };
    let spawns = [Spawn::new().hidden(), Spawn::new().group(GroupId(1)), Spawn::new().at([900.0, 0.0])];
    let unseen = spawns.map(|spawn| world.net.instantiate(&marked("TABOO"), spawn.owner(ada.id)).unwrap());
    let taboo = Note(u32::from_le_bytes(*b"TABO"));
    unseen.iter().for_each(|&handle| world.net.rpc_on(handle, Target::AllBuffered, &taboo).unwrap());
    let seen = world.net.instantiate(&marked("first"), Spawn::new().owner(ada.id)).unwrap();
    let (mut raw, player) = join(&mut world);
    world.net.set_viewpoint(player, [0.0, 0.0], 100.0);

    for handle in unseen {
        world.net.set_state(handle, &marked("TABOO again")).unwrap();
        world.net.rpc_on(handle, Target::All, &taboo).unwrap();
        world.net.rpc_on(handle, player, &Aside(taboo.0)).unwrap();
        world.net.set_granted(handle, true).unwrap();
    }
    world.net.set_state(seen, &Ship { secret: "TABOO too".into(), ..marked("second") }).unwrap();
    world.net.set_granted(seen, true).unwrap();
    world.net.set_state(seen, &marked("third")).unwrap();
    raw.send(&mut world, &[PING]);
    // It changes and moves out of view in one tick, with its last snapshot unacknowledged.
    world.net.set_state(seen, &marked("TABOO, far away")).unwrap();
    world.net.set_position(seen, [900.0, 0.0]).unwrap();
    world.settle();
    world.net.destroy_player_objects(ada.id);
    raw.send(&mut world, &[PING]);

    let received = (0..17).flat_map(|lane| raw.messages(lane)).chain(raw.unreliable.clone()).flatten();
    let text: String = received.map(char::from).collect();
    assert!(["first", "second", "third"].iter().all(|word| text.contains(word)) && !text.contains("TABO"));
}

#[test]
fn a_forged_spawn_despawn_or_answer_closes_its_sender_and_changes_nothing() {
    let forgeries = [
        (1, vec![1, APPEAR, 1, 9, 0, 2, 0, 0]),
        (1, vec![1, 9, 0, 0, 5, 0, 0]),
        (1, vec![1, 10, 0]),
        (1, vec![1, 11, 0, 0, 0]),
        (1, vec![1, CONFIRM, 2]),
        (1, vec![1, CONFIRM, 0]),
        (3, vec![1, CONFIRM, 1]),
        (1, update(SNAPSHOT, 0, 0, 1, HEALTH, &[1])),
        (1, [vec![1, BULKY, 0], var(MAX_VAR)].concat()),
        (1, [vec![1, BULKY, 0, 0, HEALTH], var(MAX_VAR)].concat()),
        (1, vec![1, 0x80, 1, 0, 1, 5]),
        (1, vec![1, 0x80 | APPEAR, 1, 0]),
        (17, vec![1, ACK, 1, 0]),
    ];
    for (lane, body) in forgeries {
        let mut world = World::new(1);
        let ada = world.join();
        let handle = world.spawn(Spawn::new().owner(ada.id).granted());
        let (mut raw, _) = join(&mut world);
        world.take(&ada);
        raw.write(&mut world, 0, &declaration("Ship", &[], None));
        match lane {
            17 => send_unreliable(&mut raw, &mut world, &body),
            _ => raw.write(&mut world, lane, &body),
        }
        assert_eq!(raw.closed.as_deref(), Some(VIOLATION), "{body:?}");
        assert_eq!((world.take(&ada), world.net.objects()), (vec![], vec![handle]));
    }
}

#[test]
fn a_forged_state_or_call_changes_nothing() {
    let mut world = World::new(1);
    let ada = world.join();
    let (mut raw, player) = join(&mut world);
    let spawns = [
        Spawn::new().owner(ada.id).granted(),
        Spawn::new().owner(player),
        Spawn::new().owner(player).granted(),
        Spawn::new().hidden(),
    ];
    let handles = spawns.map(|spawn| world.spawn(spawn));
    let _ = (world.take(&ada), world.take_own());
    // Another's, its own without a grant, one that it was never shown, and a field that does not decode.
    for (number, field) in [(0, &[9][..]), (1, &[9]), (3, &[9]), (2, &[255]), (2, &[9, 9])] {
        let sequence = raw.next;
        send_unreliable(&mut raw, &mut world, &update(SNAPSHOT, sequence, number, number + 1, HEALTH, field));
        raw.write(&mut world, 1, &update(BULKY, sequence + 1, number, number + 1, HEALTH, field));
    }
    raw.write(&mut world, 0, &declaration("Note", &[":u32"], None));
    raw.write(&mut world, 0, &declaration("Knock", &[":u32"], Some("u32")));
    for (head, id) in [(1, 1), (1, 4), (3, 4), (3, 99)] {
        raw.write(&mut world, 1, &[head, 0x86, id, 0, 5]);
    }
    assert_eq!((world.take(&ada), world.take_own(), &raw.closed), (vec![], vec![], &None));
    assert!(handles.iter().all(|&handle| world.net.state(handle) == Some(ship(0))));
    let reasons = [DropReason::Unauthorised, DropReason::BadArguments, DropReason::NoSuchObject];
    assert_eq!(reasons.map(|reason| world.drops(reason)), [5, 4, 3]);

    raw.write(&mut world, 1, &[1, 0x86, 2, 0, 5]);
    send_unreliable(&mut raw, &mut world, &update(SNAPSHOT, 100, 2, 3, HEALTH, &[9]));
    assert_eq!((world.game().diary.calls(), world.net.state(handles[2])), (vec![5], Some(ship(9))));
}

#[test]
fn snapshot_numbers_pass_16_and_32_bits_and_an_older_one_never_wins() {
    let mut world = World::new(1);
    let (mut raw, player) = join(&mut world);
    let handle = world.spawn(Spawn::new().owner(player).granted());
    let sequences = [(1 << 16) - 1, 1 << 16, (1 << 32) - 1, 1 << 32, MAX_VAR - 1];
    for (health, sequence) in (1..).zip(sequences) {
        send_unreliable(&mut raw, &mut world, &update(SNAPSHOT, sequence, 0, 1, HEALTH, &[health]));
        world.settle();
        raw.send(&mut world, &[PING]);
        assert_eq!(
            raw.unreliable.last().unwrap()[..2 + var(sequence + 1).len()],
            [vec![1, ACK], var(sequence + 1)].concat()
        );
        send_unreliable(&mut raw, &mut world, &update(SNAPSHOT, sequence - 1, 0, 1, HEALTH, &[99]));
        assert_eq!(world.net.state(handle), Some(ship(health.into())));
    }
}

#[test]
fn random_messages_about_objects_harm_nobody_else() {
    let (mut world, mut random) = (World::new(1), fastrand::Rng::with_seed(1));
    let ada = world.join();
    let hers = world.spawn(Spawn::new().owner(ada.id).granted());
    for port in 1..150 {
        let mut raw = Raw::join(&mut world, ([192, 0, 2, port], 1).into());
        let own = world.spawn(Spawn::new().owner(*world.net.players().last().unwrap()).granted());
        while raw.closed.is_none() {
            let (number, field) = (random.u8(..3), [random.u8(..4), random.u8(..)]);
            let mut body =
                update(random.u8(BULKY..=ACK), raw.next, number, number + 1, 1 << random.u8(..6), &field);
            if random.bool() {
                let at = random.usize(2..body.len());
                body[at] = random.u8(..);
            }
            match body[1] {
                SNAPSHOT | ACK => send_unreliable(&mut raw, &mut world, &body),
                _ => raw.write(&mut world, 1, &body),
            }
            assert!(world.net.state(own).is_some() || raw.closed.is_some(), "a state that does not decode");
        }
    }
    world.settle();
    assert_eq!((world.diary(&ada).handles(), world.net.state(hers)), (vec![hers], Some(ship(0))));
    assert!(world.diary(&ada).errors.is_empty());
}
