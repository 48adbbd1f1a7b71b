//! Which callback may follow which, and that every attempt and player comes to an end.

use netcore::DisconnectReason;

use super::history::{History, Moment, Story, events};
use crate::journal::{End, Event, Process, Step};

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    New,
    Redirected,
    Joining,
    Approved,
    Connected,
    Playing,
    Interrupted,
    Over,
}

pub fn check(history: &History, story: &Story) {
    use State::*;
    let (end, mut state) = (story.end, New);
    let is_wanted = story.is_server() || story.steps[0].1 == &Step::Wanted;
    assert!(is_wanted, "{end:?}: nobody asked for this attempt");
    for &(moment, step) in &story.steps {
        state = match (state, step) {
            (New | Redirected, Step::Dialled { .. }) | (New, Step::Applied { .. }) => Joining,
            (New | Joining, Step::Redirecting) => Redirected,
            (Joining, Step::Approved) => Approved,
            (Joining, Step::Connected(_)) if !story.is_server() => Connected,
            (Approved, Step::Connected(_)) => Connected,
            (Connected, Step::Secured) | (Interrupted, Step::Resumed) => Playing,
            (Playing, Step::Interrupted) => Interrupted,
            (New | Redirected | Joining, Step::Failed(_)) => Over,
            (Playing | Interrupted, Step::Disconnected(_)) => Over,
            (Playing | Interrupted, Step::Received(_) | Step::Replay(..) | Step::Object(..)) => state,
            (_, Step::Outcome(..)) if state != Over => state,
            (_, Step::Wanted | Step::Closed(_) | Step::Deferred | Step::Denied(_) | Step::Holding(_)) => {
                state
            }
            (_, Step::Sent(_) | Step::Answered(_) | Step::Ignored(_) | Step::Wrote(..)) => state,
            _ => panic!("{end:?}: {step:?} while {state:?}, at {moment:?}"),
        };
    }

    let peer = history.peer(story);
    if let (End::Attempt(..), Some(&(_, &Step::Connected(id)))) =
        (end, story.steps.iter().find(|(moment, _)| *moment == story.connected()))
    {
        let is_known = peer.is_some_and(|peer| peer.when(&Step::Connected(id)) < story.connected());
        assert!(is_known, "{end:?}: is {id}, whom its server has not connected");
    }

    let is_player =
        |story: &Story| story.connected() < history.settled && history.settled < history.open_until(story);
    if story.is_server() {
        assert_eq!(is_player(story), history.final_players.contains(&end), "{end:?}: players() disagrees");
    }
    if is_player(story) {
        assert!(peer.is_some_and(|peer| is_player(peer) && peer.dial == story.dial), "{end:?}: is a ghost");
    }
    let is_applicant = story.is_server() && story.connected() == Moment::NEVER;
    if !is_applicant && history.when(&Event::Ended(end.process())) == Moment::NEVER {
        assert!(is_player(story) || story.ended() < history.settled, "{end:?}: hangs while {state:?}");
        assert_eq!(state, Over, "{end:?}: outlasts its server");
    }
}

pub fn check_processes(history: &History) {
    for &(started, fact) in &history.facts {
        match *fact {
            Event::RpcError(process, ref error) => panic!("{process:?}: {error}, at {started:?}"),
            Event::Initialized { run, places, is_host, .. } => {
                let (process, last) = (Process::Server(run), history.when(&Event::Uninitialized(run)));
                let is_ended = history.when(&Event::Ended(process)) < Moment::NEVER;
                assert!(last < Moment::NEVER || is_ended, "{process:?}: never stops");
                assert!(last >= history.when(&Event::Stopped(process)), "{process:?}: stops unasked");
                let stories = || history.stories.values().filter(|story| story.end.process() == process);
                // A host's own player has a place kept for it, and is spared the check.
                let remote = || stories().filter(|story| history.link(story).delay.is_some());
                let places = places - usize::from(is_host);
                for joined in remote().map(Story::connected).filter(|&joined| joined < Moment::NEVER) {
                    let present = remote()
                        .filter(|story| (story.connected()..history.open_until(story)).contains(&joined));
                    assert!(present.count() <= places, "{process:?}: is overfull at {joined:?}");
                }
                for story in stories() {
                    let callbacks = [story.steps[0].0, story.connected(), story.ended()];
                    let is_within =
                        |&moment: &Moment| moment == Moment::NEVER || (started..last).contains(&moment);
                    assert!(callbacks.iter().all(is_within), "{:?}: is outside its server's life", story.end);
                }
            }
            _ => {}
        }
    }
    for (moment, event) in events(history.record) {
        if let Event::At(end @ End::Attempt(client, number), Step::Redirecting) = *event {
            let sent_on = |story: &Story| story.when(&Step::Closed(DisconnectReason::Redirected)) < moment;
            let at_approval = history.stories[&end].steps.iter().rev().find_map(|&(at, step)| match *step {
                Step::Dialled { dial, .. } if at < moment => Some(history.applicant(dial)),
                _ => None,
            });
            let later = || history.peer(&history.stories[&End::Attempt(client, number.checked_sub(1)?)]);
            assert!(at_approval.unwrap_or_else(later).is_some_and(sent_on), "{end:?}: nobody redirected it");
        }
    }
}
