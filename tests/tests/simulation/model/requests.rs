//! Every request has one outcome, and the right one.

use netcore::RequestError;

use super::history::{History, Moment, RECOVERY, Story};
use super::world::Worlds;
use crate::journal::{End, Event, Kind, Note, Step};

pub fn check(history: &History, worlds: &Worlds, story: &Story) {
    let (end, peer) = (story.end, history.peer(story));
    let id_of = |step: &Step| match *step {
        Step::Sent(Note { id, kind: Kind::Request }) | Step::Received(Note { id, kind: Kind::Request }) => {
            Some(id)
        }
        _ => None,
    };
    let requests: Vec<_> = match end {
        End::Player(run, player) => {
            let due = worlds.get(&run).and_then(|world| world.players.get(&player)).map(|player| &player.due);
            due.into_iter().flatten().filter_map(|parcel| Some((parcel.sent, id_of(&parcel.step)?))).collect()
        }
        End::Attempt(..) => {
            let sent = story.steps.iter().filter(|(_, step)| matches!(step, Step::Sent(_)));
            sent.filter_map(|&(moment, step)| Some((moment, id_of(step)?))).collect()
        }
    };
    for (asked, id) in requests {
        let mut outcomes = story.steps.iter().filter_map(|&(moment, step)| match step {
            Step::Outcome(result, about) if *about == id => Some((moment, result)),
            _ => None,
        });
        let (outcome, second) = (outcomes.next(), outcomes.next());
        assert!(second.is_none(), "{end:?}: request {id} has two outcomes");
        let Some((now, result)) = outcome else {
            let is_cut_short =
                story.ended() == Moment::NEVER && history.when(&Event::Ended(end.process())) < Moment::NEVER;
            assert!(is_cut_short, "{end:?}: request {id} has no outcome");
            continue;
        };
        let peer_did = |step| peer.map_or(Moment::NEVER, |peer| peer.when(&step));
        let (answered, ignored) = (peer_did(Step::Answered(id)), peer_did(Step::Ignored(id)));
        let deadline = asked.max(story.connected()).at + history.record.limits.request_timeout;
        let has_held = story.when(&Step::Holding(true)) < now || peer_did(Step::Holding(true)) < now;
        let is_right = match result {
            Ok(reply) => *reply == id && answered < now,
            Err(RequestError::Failed) => {
                let is_for_old_level = matches!(peer.map(|peer| peer.end), Some(End::Player(run, _))
                    if worlds[&run].level(now) > 0 && peer_did(Step::Received(Note { id, kind: Kind::Request })) > now);
                ignored < now || is_for_old_level
            }
            Err(RequestError::Timeout) => {
                let replied = answered.min(ignored).at;
                let had_time = history.noticed(end.process(), replied + RECOVERY) < deadline
                    && history.link(story).is_clean(replied.saturating_sub(RECOVERY)..deadline)
                    && peer.is_some_and(|peer| now < history.open_until(peer));
                deadline <= now.at && (has_held || !had_time)
            }
            Err(RequestError::Disconnected) => history.open_until(story).at <= now.at,
            Err(_) => false,
        };
        assert!(is_right, "{end:?}: request {id} ends in {result:?}, at {now:?}");
        let is_late = history.noticed(end.process(), deadline) < now.min(history.closed(story)).at;
        assert!(!is_late || has_held, "{end:?}: request {id} outlasts its timeout");
    }
}
