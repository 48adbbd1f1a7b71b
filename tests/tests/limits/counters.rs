//! Counters that wrap round, or take another byte on the wire.

use crate::capped;
use crate::fixture::{Deserialize, Download, DropReason, Object, Rpc, Serialize, Spawn, ms, padding, secs};
use crate::game::{Kind, noise};
use crate::raw::*;
use crate::world::{World, stranger};

fn joined() -> (World, Raw, netcore::PlayerId) {
    let mut world = World::new(1);
    let raw = Raw::join(&mut world, stranger(1, 1));
    let player = *world.server.net().players().last().unwrap();
    (world, raw, player)
}

/// Takes all that the server has for a lane, with credit for any amount.
fn drain(world: &mut World, raw: &mut Raw, player: netcore::PlayerId, lane: u8) {
    let credit = [vec![3, lane], var(MAX_VAR)].concat();
    raw.send(world, &credit);
    while world.server.net().stats(player).unwrap().backlog > 0 {
        raw.send(world, &credit);
    }
}

#[test]
fn request_ids_of_every_length_come_back_in_their_replies() {
    capped(16, || {
        let (mut world, mut raw, _) = joined();
        raw.write(&mut world, 0, &declaration("Shout", &["text:str"], Some("str")));
        for id in (1..56).flat_map(|bits| [(1 << bits) - 1, 1 << bits]).chain([MAX_VAR - 1, MAX_VAR]) {
            raw.write(&mut world, 1, &[vec![1, 1], var(id), vec![1, b'a']].concat());
            assert_eq!(raw.messages(1).pop().unwrap(), [vec![1, 2], var(id), vec![0, 0, 1, b'A']].concat());
        }
    });
}

#[test]
fn lane_offsets_grow_to_four_bytes_either_way() {
    /// Small calls near a boundary, so that frames start just before and just after it.
    fn next_call(offset: u64) -> Option<Vec<u8>> {
        let boundary = [1 << 7, 1 << 14, 1 << 21].into_iter().find(|boundary| offset < boundary + 32)?;
        Some(noise(offset, (boundary - 32_u64).saturating_sub(offset).clamp(1, 8000) as usize))
    }

    capped(32, || {
        for (kind, name, lane) in [(Kind::Ordered, "Ordered", 1), (Kind::Unordered, "Unordered", 2)] {
            let ((mut world, mut raw, player), at) = (joined(), usize::from(lane));
            raw.write(&mut world, 0, &verbatim(name));
            while let Some(call) = next_call(raw.sent[at]) {
                raw.write(&mut world, lane, &[&[0], &call[..]].concat());
                assert_eq!(world.sim[&world.server].calls.pop(), Some((kind, call)));
            }
            while let Some(call) = next_call(raw.lanes[at].len() as u64) {
                kind.to_client(world.server.net(), player, &call).unwrap();
                drain(&mut world, &mut raw, player, lane);
                assert!(raw.lanes[at].ends_with(&message(&[&[0], &call[..]].concat())));
            }
        }
    });
}

#[test]
fn events_object_numbers_and_ids_grow_to_three_bytes() {
    #[derive(Object, Debug, PartialEq)]
    struct Lamp(bool);

    capped(64, || {
        let (mut world, mut raw, player) = joined();
        let (net, owner) = (world.server.net().clone(), world.client.net().clone());
        for event in 1..=(1 << 14) + 1 {
            let lamp = net.instantiate(&Lamp(false), Spawn::new().owner(world.player).granted()).unwrap();
            if [1 << 7, 1 << 14].iter().all(|boundary| u64::abs_diff(event, *boundary) > 1) {
                continue;
            }
            net.rpc_on(lamp, player, &Download(7, padding(0))).unwrap();
            drain(&mut world, &mut raw, player, 1);
            let appearance = [vec![1, 8], var(event - 1), var(event)].concat();
            assert!(raw.messages(1).last().unwrap().starts_with(&appearance));
            assert_eq!(
                raw.messages(15).pop().unwrap(),
                [vec![3, 134], var(event), var(event), vec![7, 0]].concat()
            );
            raw.write(&mut world, 1, &[vec![1, 13], var(event)].concat());

            // An owner's change counts only if it has counted the events as the server has.
            world.sim.run_for(ms(100));
            owner.set_state(lamp, &Lamp(true)).unwrap();
            world.sim.run_for(ms(100));
            assert_eq!((net.state(lamp), &raw.closed), (Some(Lamp(true)), &None));
        }
        raw.write(&mut world, 1, &[vec![1, 13], var((1 << 14) + 2)].concat());
        assert_eq!(raw.closed.as_deref(), Some(VIOLATION), "it confirmed one event too many");
    });
}

#[test]
fn every_kind_of_call_keeps_to_its_level_as_the_count_wraps_round() {
    #[derive(Rpc, Serialize, Deserialize)]
    struct Load;

    capped(32, || {
        let mut world = World::new(1);
        let net = world.server.net().clone();
        // An unreliable call that overtakes its type's declaration is dropped.
        Kind::ALL.iter().for_each(|&kind| world.send_both_ways(kind, b""));
        world.sim.run_for(ms(100));
        (0..65_534).for_each(|_| net.change_level(&Load).unwrap());
        world.sim.run_for(secs(2));
        for _ in 65_535..=65_537 {
            world.sim[&world.server].calls.clear();
            world.sim[&world.client].0.calls.clear();
            let dropped = world.drops(DropReason::OtherLevel);
            net.change_level(&Load).unwrap();
            Kind::ALL.iter().for_each(|kind| kind.to_server(world.client.net(), b"old").unwrap());
            world.sim.run_for(ms(100));
            Kind::ALL.iter().for_each(|&kind| world.send_both_ways(kind, b"new"));
            world.sim.run_for(ms(100));
            for &kind in Kind::ALL {
                assert_eq!([world.game().got(kind), world.view().got(kind)], [[b"new"]; 2], "{kind:?}");
            }
            assert_eq!(world.drops(DropReason::OtherLevel) - dropped, Kind::ALL.len() as u64);
        }
    });
}
