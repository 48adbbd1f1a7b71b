//! What arrives: only what was sent, once, in order, on its level, and all of it unless the link failed.

use super::history::{History, Moment, Story};
use super::world::{Parcel, View, World, Worlds};
use crate::journal::{End, Id, Kind, Note, Step};

#[derive(PartialEq)]
enum Delivery {
    Ordered { channel: u8 },
    Unordered,
    Unreliable,
    Sequenced,
}

fn delivery(step: &Step) -> Delivery {
    let Step::Received(note) = step else { return Delivery::Ordered { channel: 0 } };
    match note.kind {
        Kind::SecondChannel => Delivery::Ordered { channel: 1 },
        Kind::Download => Delivery::Ordered { channel: 7 },
        Kind::Unordered => Delivery::Unordered,
        Kind::Unreliable => Delivery::Unreliable,
        Kind::Sequenced => Delivery::Sequenced,
        _ => Delivery::Ordered { channel: 0 },
    }
}

fn loaded(step: &Step) -> Option<Id> {
    if let Step::Received(Note { id, kind: Kind::Load }) = *step { Some(id) } else { None }
}

/// What a client has sent, each call with the level that it was on.
fn sent_by(client: &Story, first_level: Id) -> Vec<Parcel> {
    let (mut level, mut parcels) = (first_level, Vec::new());
    for &(sent, step) in &client.steps {
        level = loaded(step).unwrap_or(level);
        if let Step::Sent(note) = *step {
            parcels.push(Parcel { sent, step: Step::Received(note), level, view: None });
        }
    }
    parcels
}

pub fn check(history: &History, worlds: &Worlds, story: &Story) {
    let Some(peer) = history.peer(story).filter(|_| story.connected() < Moment::NEVER) else { return };
    match (story.end, peer.end) {
        (End::Player(run, player), _) => {
            let world = &worlds[&run];
            let is_accepted = peer.connected() < Moment::NEVER && peer.dial == story.dial;
            let due =
                if is_accepted { sent_by(peer, world.players[&player].first_level) } else { Vec::new() };
            compare(history, story, peer, &due, Some(world));
        }
        (_, End::Player(run, player)) => {
            compare(history, story, peer, &worlds[&run].players[&player].due, None)
        }
        _ => unreachable!("one end is a server's"),
    }
}

/// `server` is the receiver's world, if it is a server. That drops what is meant for an earlier level.
fn compare(history: &History, story: &Story, peer: &Story, due: &[Parcel], server: Option<&World>) {
    let (end, mut waiting) = (story.end, due.iter().collect::<Vec<_>>());
    let (mut level, mut view) = (0, View::new());
    let is_stale = |parcel: &Parcel, now| server.is_some_and(|world| parcel.level < world.level(now));
    for &(now, step) in &story.steps {
        match *step {
            Step::Object(id, change, _) if change.is_gone() => _ = view.remove(&id),
            Step::Object(id, _, replica) => _ = view.insert(id, replica.owner),
            Step::Received(_) | Step::Replay(..) => {
                assert!(!story.is_holding(now), "{end:?}: {step:?} runs during a hold, at {now:?}");
                waiting.retain(|parcel| !is_stale(parcel, now));
                let position = waiting.iter().position(|parcel| parcel.step == *step);
                let position = position.unwrap_or_else(|| panic!("{end:?}: {step:?} is not due, at {now:?}"));
                let (parcel, lane) = (waiting.remove(position), delivery(step));
                let overtaken = waiting[..position].iter().find(|earlier| delivery(&earlier.step) == lane);
                if let (Delivery::Ordered { .. }, Some(earlier)) = (&lane, overtaken) {
                    panic!("{end:?}: {step:?} overtakes {:?}, at {now:?}", earlier.step);
                }
                if lane == Delivery::Sequenced {
                    waiting.retain(|other| other.sent > parcel.sent || delivery(&other.step) != lane);
                }
                level = loaded(step).unwrap_or(level);
                assert!(server.is_some() || parcel.level == level, "{end:?}: {step:?} is for another level");
                assert_eq!(parcel.view.as_ref().unwrap_or(&view), &view, "{end:?}: objects at {step:?}");
            }
            _ => {}
        }
    }

    // A release from the object events that lead up to the disconnect comes too late.
    let held_to_the_end =
        story.steps.iter().any(|&(now, _)| now.at == story.ended().at && story.is_holding(now));
    let both_open_until = history.open_until(story).min(history.open_until(peer));
    let sent_before = if both_open_until > history.settled {
        history.settled
    } else if (history.hears_close(story) || history.ends_within_linger(story, peer))
        && !held_to_the_end
        && peer.connected() < history.closed(peer)
    {
        history.closed(peer)
    } else {
        return;
    };
    let is_missed = |parcel: &&&Parcel| {
        let is_reliable = matches!(delivery(&parcel.step), Delivery::Ordered { .. } | Delivery::Unordered);
        is_reliable && parcel.sent < sent_before && !is_stale(parcel, story.ended())
    };
    if let Some(parcel) = waiting.iter().find(is_missed) {
        panic!("{end:?}: never gets {:?}, sent at {:?}", parcel.step, parcel.sent);
    }
}
