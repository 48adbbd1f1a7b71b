//! A record, sorted into the story of each end and the facts about each process and link.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use netcore::prelude::*;

use crate::journal::{End, Event, Fate, Id, Packet, Process, Record, Replica, Run, Step};
use crate::play::LONGEST_FRAME;

pub const NEVER: Duration = Duration::from_secs(1 << 32);
/// How long packets can lie unread: the keeper takes over from a stalled game after 200 ms.
pub const LAG: Duration = Duration::from_millis(210).saturating_add(LONGEST_FRAME);
/// How long after its last loss a link counts as good again.
pub const RECOVERY: Duration = Duration::from_secs(2);

/// When something happened. Many things share a time, so the place in the record comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    pub index: usize,
    pub at: Duration,
}

impl Moment {
    pub const NEVER: Self = Self { index: usize::MAX, at: NEVER };
}

pub struct Story<'a> {
    pub end: End,
    pub steps: Vec<(Moment, &'a Step)>,
    /// The last one, if it was redirected at approval.
    pub dial: Option<Id>,
}

impl<'a> Story<'a> {
    pub fn first(&self, which: impl Fn(&Step) -> bool) -> Moment {
        self.steps.iter().find(|(_, step)| which(step)).map_or(Moment::NEVER, |&(moment, _)| moment)
    }

    pub fn when(&self, step: &Step) -> Moment {
        self.first(|other| other == step)
    }

    pub fn connected(&self) -> Moment {
        self.first(|step| matches!(step, Step::Connected(_)))
    }

    pub fn ended(&self) -> Moment {
        self.first(|step| matches!(step, Step::Disconnected(_) | Step::Failed(_)))
    }

    pub fn is_holding(&self, at: Moment) -> bool {
        let holds = self.steps.iter().rev().find_map(|&(moment, step)| match step {
            Step::Holding(holds) if moment < at => Some(*holds),
            _ => None,
        });
        holds == Some(true)
    }

    pub fn is_server(&self) -> bool {
        matches!(self.end, End::Player(..))
    }
}

pub struct History<'a> {
    pub record: &'a Record,
    pub stories: BTreeMap<End, Story<'a>>,
    /// Everything that is neither a step nor a deed.
    pub facts: Vec<(Moment, &'a Event)>,
    /// Both ends of each dial, as far as it has them.
    attempts: BTreeMap<Id, End>,
    players: BTreeMap<Id, End>,
    packets: BTreeMap<Id, Vec<&'a Packet>>,
    pub settled: Moment,
    pub final_players: &'a [End],
    pub final_objects: &'a BTreeMap<Process, BTreeMap<ObjectId, Replica>>,
}

pub fn events(record: &Record) -> impl Iterator<Item = (Moment, &Event)> {
    record.entries.iter().enumerate().map(|(index, entry)| (Moment { index, at: entry.at }, &entry.event))
}

impl<'a> History<'a> {
    pub fn new(record: &'a Record) -> Self {
        let settled = events(record).find_map(|(moment, event)| match event {
            Event::Settled { players, objects } => Some((moment, &players[..], objects)),
            _ => None,
        });
        let (settled, final_players, final_objects) = settled.expect("every game settles");
        let (stories, facts, attempts, players, packets) = Default::default();
        let mut history = Self {
            record,
            stories,
            facts,
            attempts,
            players,
            packets,
            settled,
            final_players,
            final_objects,
        };
        for (moment, event) in events(record) {
            match event {
                Event::At(end, step) => history.add(moment, *end, step),
                Event::Did(..) => {}
                _ => history.facts.push((moment, event)),
            }
        }
        record.packets.iter().for_each(|packet| history.packets.entry(packet.dial).or_default().push(packet));
        history
    }

    fn add(&mut self, moment: Moment, end: End, step: &'a Step) {
        let story = self.stories.entry(end).or_insert(Story { end, steps: Vec::new(), dial: None });
        story.steps.push((moment, step));
        if let Step::Dialled { dial, .. } | Step::Applied { dial } = *step {
            story.dial = Some(dial);
            let ends = if story.is_server() { &mut self.players } else { &mut self.attempts };
            assert!(ends.insert(dial, end).is_none(), "{end:?}: dial {dial} has applied twice");
        }
    }

    pub fn applicant(&self, dial: Id) -> Option<&Story<'a>> {
        self.players.get(&dial).map(|end| &self.stories[end])
    }

    pub fn peer(&self, story: &Story) -> Option<&Story<'a>> {
        let ends = if story.is_server() { &self.attempts } else { &self.players };
        ends.get(&story.dial?).map(|end| &self.stories[end])
    }

    pub fn when(&self, fact: &Event) -> Moment {
        self.facts.iter().find(|(_, other)| *other == fact).map_or(Moment::NEVER, |&(moment, _)| moment)
    }

    /// When this end's own game first closed it.
    pub fn closed(&self, story: &Story) -> Moment {
        story
            .first(|step| matches!(step, Step::Closed(_)))
            .min(self.when(&Event::Stopped(story.end.process())))
    }

    /// Until when an end is neither closed, over nor crashed.
    pub fn open_until(&self, story: &Story) -> Moment {
        self.closed(story).min(story.ended()).min(self.when(&Event::Ended(story.end.process())))
    }

    /// By when a game has seen what was ready for it at `time`.
    pub fn noticed(&self, process: Process, time: Duration) -> Duration {
        self.facts.iter().fold(time + LAG, |time, &(moment, event)| match *event {
            Event::Stalled(who, duration) if who == process && moment.at <= time => {
                time.max(moment.at + duration + LAG)
            }
            _ => time,
        })
    }

    pub fn link(&self, story: &Story) -> Link<'_> {
        let (mut client, mut run) = (None, None);
        for end in [Some(story.end), self.peer(story).map(|peer| peer.end)].into_iter().flatten() {
            match end {
                End::Player(number, _) => run = Some(number),
                End::Attempt(number, _) => client = Some(number),
            }
        }
        let mut link = Link { run, delay: None, moves: Vec::new(), packets: &[] };
        link.packets = story.dial.and_then(|dial| self.packets.get(&dial)).map_or(&[], Vec::as_slice);
        for &(moment, event) in &self.facts {
            match *event {
                Event::Linked { client: who, delay } if client == Some(who) => link.delay = delay,
                Event::Moved(who) if client == Some(who) => link.moves.push(moment.at),
                _ => {}
            }
        }
        link
    }
    /// Whether an end may have heard nothing for a whole idle timeout.
    pub fn may_time_out(&self, story: &Story, by: Moment) -> bool {
        let link = self.link(story);
        let is_long = |gap: &Range<Duration>| {
            gap.end + link.delay.unwrap_or_default() + LAG >= gap.start + self.record.limits.idle_timeout
        };
        let dialled = link.packets.first().map(|packet| packet.at);
        gaps(dialled.into_iter().chain(link.arrived(story.is_server())), by.at).iter().any(is_long)
    }

    /// Whether only the peer closed, and was still there when this end was told.
    fn is_closed_by(&self, story: &Story, peer: &Story) -> bool {
        let ended = story.ended();
        self.closed(peer) < ended.min(peer.ended())
            && ended < self.closed(story)
            && ended < self.when(&Event::Killed(peer.end.process()))
    }

    /// Whether this end was told of the peer's close before the peer could give up on its data.
    pub fn ends_within_linger(&self, story: &Story, peer: &Story) -> bool {
        self.is_closed_by(story, peer)
            && story.ended().at < self.closed(peer).at + self.record.limits.linger * 3 / 4
            && ![story, peer].iter().any(|end| self.may_time_out(end, story.ended()))
    }

    /// Whether nothing stood between the peer's close and this end: no loss, crash or close of its own.
    pub fn hears_close(&self, story: &Story) -> bool {
        let Some(peer) = self.peer(story) else { return false };
        let before = self.closed(peer).at.saturating_sub(self.record.limits.idle_timeout);
        self.is_closed_by(story, peer) && self.link(story).is_clean(before..story.ended().at)
    }
}

/// The network, as one dial found it.
pub struct Link<'a> {
    run: Option<Run>,
    pub delay: Option<Duration>,
    pub moves: Vec<Duration>,
    pub packets: &'a [&'a Packet],
}

impl Link<'_> {
    pub fn is_clean(&self, span: Range<Duration>) -> bool {
        !self.moves.iter().any(|at| span.contains(at))
            && self.packets.iter().all(|packet| packet.fate == Fate::Passed || !span.contains(&packet.at))
    }

    /// What one end sent. A restarted server's answers are no part of the connection.
    pub fn sent(&self, to_server: bool) -> impl Iterator<Item = &Packet> {
        let is_ours = move |packet: &&Packet| to_server || self.run == Some(packet.run);
        self.packets.iter().copied().filter(move |packet| packet.to_server == to_server).filter(is_ours)
    }

    /// When the packets that may have arrived were sent.
    pub fn passed(&self, to_server: bool) -> impl Iterator<Item = Duration> {
        self.sent(to_server).filter(|packet| packet.fate == Fate::Passed).map(|packet| packet.at)
    }

    /// The same for those that surely have: one on its way is lost if the client moves.
    pub fn arrived(&self, to_server: bool) -> impl Iterator<Item = Duration> {
        let flight = |sent| sent..=sent + self.delay.unwrap_or_default() + Duration::from_millis(1);
        self.passed(to_server)
            .filter(move |&sent| to_server || !self.moves.iter().any(|at| flight(sent).contains(at)))
    }
}

/// The spans between `times`, the last of which runs to `end`.
pub fn gaps(times: impl Iterator<Item = Duration>, end: Duration) -> Vec<Range<Duration>> {
    let times: Vec<_> = times.take_while(|&time| time < end).chain([end]).collect();
    times.windows(2).map(|pair| pair[0]..pair[1]).collect()
}
