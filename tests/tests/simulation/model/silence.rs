//! Keep-alives, changes of address, and what a game is told when its peer falls silent.
//!
//! An open end keeps sending, and only a whole idle timeout without a packet loses a connection. So it
//! outlives every shorter outage.

use super::history::{History, LAG, Moment, Story, gaps};
use crate::journal::{Fate, Step};

pub fn check(history: &History, story: &Story) {
    let (end, limits, link) = (story.end, &history.record.limits, history.link(story));
    let Some(peer) = history.peer(story).filter(|_| story.connected() < Moment::NEVER) else { return };
    let Some(delay) = link.delay else {
        return assert_eq!(
            story.when(&Step::Interrupted),
            Moment::NEVER,
            "{end:?}: is local, yet interrupted"
        );
    };
    let (inward, connected, open_until) =
        (story.is_server(), story.connected().at, history.open_until(story).at);
    let noticed = |time| history.noticed(end.process(), time);
    let both_open_until = open_until.min(history.open_until(peer).at);
    // A stalled game learns late that its connection is over.
    let is_open = |time| noticed(time).max(history.noticed(peer.end.process(), time)) < both_open_until;

    // A server leaves it to the client to ping first.
    let keep_alive = if story.is_server() { limits.keep_alive * 3 / 2 } else { limits.keep_alive };
    for gap in gaps(link.sent(!inward).map(|packet| packet.at), both_open_until) {
        let due = gap.start.max(connected) + keep_alive + LAG;
        assert!(gap.end <= due || !is_open(due), "{end:?}: sends nothing during {gap:?}");
    }

    for packet in link.sent(!inward).filter(|packet| packet.fate == Fate::Misdirected && is_open(packet.at)) {
        let recently = packet.at.saturating_sub(limits.keep_alive + 4 * delay + 3 * LAG)..=packet.at;
        let is_excused = recently.contains(&connected)
            || link.moves.iter().any(|at| recently.contains(at))
            || link.packets.iter().any(|other| other.fate == Fate::Lost && recently.contains(&other.at));
        assert!(is_excused, "{end:?}: still sends to the old address at {:?}", packet.at);
    }

    let news: Vec<_> =
        story.steps.iter().filter(|(_, step)| matches!(step, Step::Interrupted | Step::Resumed)).collect();
    for pair in news.chunks(2) {
        let (told, resumed) = (pair[0].0.at, pair.get(1).map(|(moment, _)| moment.at));
        let was_heard =
            link.arrived(inward).any(|sent| told < sent + limits.interruption && sent + delay + LAG < told);
        assert!(!was_heard, "{end:?}: is interrupted at {told:?} without a silence");
        if let Some(resumed) = resumed {
            let is_heard = link.passed(inward).any(|sent| told <= sent + delay + LAG && sent <= resumed);
            assert!(is_heard, "{end:?}: resumes at {resumed:?} without a packet");
        }
        if let Some(back) = link.arrived(inward).find(|&sent| sent > told) {
            let due = noticed(back + delay);
            let is_excused = due >= both_open_until || due >= back + limits.interruption;
            assert!(is_excused || resumed.is_some_and(|at| at <= due), "{end:?}: has not resumed by {due:?}");
        }
    }

    for gap in gaps(link.passed(inward), open_until) {
        let heard = (gap.start + delay + LAG).max(connected);
        let due = noticed(heard + limits.interruption);
        let is_interrupted = news.iter().filter(|(moment, _)| moment.at <= due).count() % 2 == 1;
        assert!(gap.end <= due || is_interrupted, "{end:?}: is not told of the silence during {gap:?}");
        assert!(
            gap.end <= noticed(heard + limits.idle_timeout),
            "{end:?}: outlives the silence during {gap:?}"
        );
    }
}
