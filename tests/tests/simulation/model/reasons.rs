//! Nothing ends without a cause, and the reason names it.

use netcore::{ConnectFailure, DisconnectReason};

use super::history::{History, Moment, Story};
use crate::journal::{End, Event, Fate, Process, Run, Step};

pub fn check(history: &History, story: &Story) {
    for &(moment, step) in &story.steps {
        let has_cause = match step {
            Step::Disconnected(DisconnectReason::ConnectionLost) => is_lost(history, story, moment),
            Step::Disconnected(reason) => [Some(story), history.peer(story)]
                .iter()
                .flatten()
                .any(|by| closed_as(history, by, reason) < moment),
            Step::Failed(failure) => has_failed(history, story, moment, failure),
            _ => true,
        };
        assert!(has_cause, "{:?}: {step:?} has no cause, at {moment:?}", story.end);
    }
}

fn closed_as(history: &History, story: &Story, reason: &DisconnectReason) -> Moment {
    let stopping = if story.is_server() { DisconnectReason::ServerShutDown } else { DisconnectReason::Left };
    let stopped =
        if *reason == stopping { history.when(&Event::Stopped(story.end.process())) } else { Moment::NEVER };
    stopped.min(story.when(&Step::Closed(reason.clone())))
}

fn is_lost(history: &History, story: &Story, now: Moment) -> bool {
    let peer = history.peer(story).expect("it was connected");
    // A server answers with a reset once it has forgotten the connection, and so does its successor.
    let is_reset = !story.is_server() && (history.open_until(peer) < now || history.may_time_out(peer, now));
    let is_remote = history.link(story).delay.is_some();
    is_remote && !history.hears_close(story) && (history.may_time_out(story, now) || is_reset)
}

fn has_failed(history: &History, story: &Story, now: Moment, failure: &ConnectFailure) -> bool {
    if *failure == ConnectFailure::Cancelled {
        return history.closed(story) < now;
    }
    let dialled = story.steps.iter().rev().find_map(|&(moment, step)| match *step {
        Step::Dialled { site, .. } => Some((moment, site)),
        _ => None,
    });
    let Some((dialled, site)) = dialled else { return false };
    let (link, peer, limits) = (history.link(story), history.peer(story), &history.record.limits);
    let gone = |run| {
        history
            .when(&Event::Stopped(Process::Server(run)))
            .min(history.when(&Event::Killed(Process::Server(run))))
    };
    let mut runs = history.facts.iter().filter_map(|&(started, fact)| match *fact {
        Event::Initialized { run, site: at, places, is_host, has_new_key } if at == site && started < now => {
            Some((run, started, places - usize::from(is_host), has_new_key))
        }
        _ => None,
    });
    match *failure {
        ConnectFailure::Denied { code, ref text } => peer.is_some_and(|peer| {
            let kick = Step::Closed(DisconnectReason::Kicked { code, text: text.clone() });
            let lost_accept = !link.is_clean(dialled.at..now.at);
            peer.when(&Step::Denied(code)) < now || (lost_accept && peer.when(&kick) < now)
        }),
        ConnectFailure::ApprovalTimeout => peer.is_some_and(|peer| {
            let deadline = peer.when(&Step::Deferred).at + limits.approval_timeout;
            let decided = peer.first(|step| matches!(step, Step::Approved | Step::Denied(_)));
            deadline <= now.at && deadline <= history.noticed(peer.end.process(), decided.at)
        }),
        ConnectFailure::ServerFull => {
            runs.any(|(run, _, places, _)| most_remote_players(history, run, dialled, now) >= places)
        }
        ConnectFailure::ServerShutDown => {
            runs.any(|(run, ..)| history.when(&Event::Stopped(Process::Server(run))) < now)
        }
        ConnectFailure::ServerKeyMismatch(_) => runs.any(|(.., has_new_key)| has_new_key),
        ConnectFailure::Timeout | ConnectFailure::Unreachable(_) => {
            let losses = link.packets.iter().filter(|packet| packet.fate != Fate::Passed).count();
            let has_moved = link.moves.iter().any(|at| (dialled.at..now.at).contains(at));
            losses >= 2
                || has_moved
                || !runs.any(|(run, started, ..)| started.at <= dialled.at && now < gone(run))
        }
        _ => false,
    }
}

fn most_remote_players(history: &History, run: Run, from: Moment, to: Moment) -> usize {
    let is_remote = |story: &&Story| {
        matches!(story.end, End::Player(at, _) if at == run) && history.link(story).delay.is_some()
    };
    let stays: Vec<_> =
        history.stories.values().filter(is_remote).map(|story| story.connected()..story.ended()).collect();
    let moments = stays.iter().map(|stay| stay.start.max(from)).filter(|&moment| moment < to);
    moments.map(|moment| stays.iter().filter(|stay| stay.contains(&moment)).count()).max().unwrap_or(0)
}
