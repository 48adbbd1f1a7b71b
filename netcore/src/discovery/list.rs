use std::collections::{BTreeMap, VecDeque};
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use super::{Beacon, BeaconError, Filter, GameEntry, Question};
use crate::Time;

const SILENCE: Duration = Duration::from_secs(6);
const MAX_ADDRESSES: usize = 4096;
const MAX_PER_SOURCE: usize = 256;
/// Answers to older questions are taken for plain beacons.
const OPEN_QUESTIONS: usize = 4;

/// How a [`GameList`] differs from when it was last asked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// A game has appeared, or now passes the filter.
    Found(GameEntry),
    /// Something about a game is new, its ping in whole milliseconds included.
    Changed(GameEntry),
    /// A game has fallen silent, or no longer passes the filter.
    Lost(GameEntry),
}

/// A game at one of its addresses.
struct Sighting {
    entry: GameEntry,
    id: Option<u64>,
    first_heard: Time,
    heard: Time,
    answered: Option<Time>,
}

/// A server that gives an id is one game, at however many addresses it is heard.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Identity {
    Id(u64, Option<[u8; 32]>),
    Address(SocketAddr),
}

impl Sighting {
    fn identity(&self) -> Identity {
        let key = self.entry.key.map(|key| key.0);
        self.id.map_or(Identity::Address(self.entry.address), |id| Identity::Id(id, key))
    }

    /// An address that has answered is known to work both ways. Among equals the first stays.
    fn rank(&self) -> (bool, Time) {
        (self.answered.is_none(), self.first_heard)
    }
}

/// The games on a LAN, from the datagrams that it is given. A [`Finder`](crate::lan::Finder) is one
/// of these with sockets.
///
/// It holds 4,096 addresses, 256 of them from one source, and ignores newcomers beyond that.
pub struct GameList {
    default_port: u16,
    filter: Filter,
    sightings: BTreeMap<SocketAddr, Sighting>,
    shown: BTreeMap<Identity, GameEntry>,
    /// When `shown` may next be out of date.
    review_at: Time,
    /// No sighting ends before this.
    expire_at: Time,
    questions: VecDeque<(u64, Time)>,
}

impl GameList {
    /// An empty list, in which a beacon that names no port gets `default_port`.
    pub fn new(default_port: u16) -> Self {
        Self {
            default_port,
            filter: Filter::new(),
            sightings: BTreeMap::new(),
            shown: BTreeMap::new(),
            review_at: Time::NEVER,
            expire_at: Time::NEVER,
            questions: VecDeque::new(),
        }
    }

    /// Shows only the games that pass `filter`, from the next [`Self::take_changes`].
    pub fn set_filter(&mut self, filter: Filter) {
        (self.filter, self.review_at) = (filter, Time::ZERO);
    }

    /// A question to broadcast now, for the servers that use `beacon_port`. `token` should be random.
    pub fn ask(&mut self, now: Time, beacon_port: u16, token: u64) -> Vec<u8> {
        self.questions.push_front((token, now));
        self.questions.truncate(OPEN_QUESTIONS);
        Question { beacon_port, token }.datagram()
    }

    /// Takes in a beacon or an answer.
    pub fn handle_datagram(&mut self, now: Time, source: IpAddr, datagram: &[u8]) -> Result<(), BeaconError> {
        let beacon = Beacon::decode(datagram)?;
        let (mut entry, id) = (beacon.entry(source, self.default_port), beacon.id());
        self.expire(now);
        let known = self.sightings.get(&entry.address);
        if known.is_none() && !self.has_room_for(source) {
            return Ok(());
        }
        let known = known.filter(|known| known.id == id);
        let asked = self.questions.iter().find(|(token, _)| Some(*token) == beacon.reply());
        entry.ping = asked.map(|&(_, asked)| now - asked).or(known.and_then(|known| known.entry.ping));
        if known.is_none_or(|known| known.entry != entry) {
            self.review_at = Time::ZERO;
        }
        let first_heard = known.map_or(now, |known| known.first_heard);
        let answered = asked.map(|_| now).or(known.and_then(|known| known.answered));
        self.sightings.insert(entry.address, Sighting { entry, id, first_heard, heard: now, answered });
        self.expire_at = self.expire_at.min(now + SILENCE);
        Ok(())
    }

    /// When [`Self::take_changes`] may next have something to tell, if no datagram comes.
    pub fn next_change(&self) -> Time {
        self.review_at.min(self.expire_at)
    }

    /// Brings [`Self::games`] up to date, and returns how.
    pub fn take_changes(&mut self, now: Time) -> Vec<Change> {
        self.expire(now);
        if std::mem::replace(&mut self.review_at, Time::NEVER) > now {
            return Vec::new();
        }
        let mut before = std::mem::take(&mut self.shown);
        self.shown = self.best_entries();
        let news: Vec<_> = (self.shown.iter())
            .filter_map(|(identity, game)| match before.remove(identity) {
                None => Some(Change::Found(game.clone())),
                Some(old) => differs(old, game).then(|| Change::Changed(game.clone())),
            })
            .collect();
        // Losses come first, so that a restarted server's new entry outlasts its old one in a view.
        before.into_values().map(Change::Lost).chain(news).collect()
    }

    /// The games as of the last [`Self::take_changes`], by name.
    pub fn games(&self) -> Vec<GameEntry> {
        let mut games: Vec<_> = self.shown.values().cloned().collect();
        games.sort_by(|a, b| (&a.name, a.address).cmp(&(&b.name, b.address)));
        games
    }

    fn best_entries(&self) -> BTreeMap<Identity, GameEntry> {
        let mut best = BTreeMap::new();
        for sighting in self.sightings.values() {
            let rival = best.entry(sighting.identity()).or_insert(sighting);
            if sighting.rank() < rival.rank() {
                *rival = sighting;
            }
        }
        let wanted = best.into_iter().filter(|(_, sighting)| self.filter.matches(&sighting.entry));
        wanted.map(|(identity, sighting)| (identity, sighting.entry.clone())).collect()
    }

    fn has_room_for(&self, source: IpAddr) -> bool {
        let ports = SocketAddr::new(source, 0)..=SocketAddr::new(source, u16::MAX);
        self.sightings.len() < MAX_ADDRESSES && self.sightings.range(ports).count() < MAX_PER_SOURCE
    }

    fn expire(&mut self, now: Time) {
        if now < self.expire_at {
            return;
        }
        self.sightings.retain(|_, sighting| now < sighting.heard + SILENCE);
        for sighting in self.sightings.values_mut() {
            sighting.answered.take_if(|answered| *answered + SILENCE <= now);
        }
        let oldest = self.sightings.values().map(|sighting| sighting.heard).min();
        (self.expire_at, self.review_at) = (oldest.map_or(Time::NEVER, |heard| heard + SILENCE), Time::ZERO);
    }
}

fn differs(old: GameEntry, new: &GameEntry) -> bool {
    let millis = |game: &GameEntry| game.ping.map(|ping| ping.as_millis());
    millis(&old) != millis(new) || GameEntry { ping: new.ping, ..old } != *new
}
