//! A person's client: what the server has said, ready to be drawn a little in the past.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use netcore::Interpolation;
use netcore::prelude::*;
use netcore_examples::classic::{NewBullets, RemoveBullets};

use crate::game::{Fighter, Hit, Level, RUN_SPEED, Vec2, Won};

/// Fighters, bullets and blasts are all shown this late: over two ticks, which rides out a lost packet.
const DELAY: Duration = Duration::from_millis(80);
/// Nothing flies, burns or is news for longer.
const MEMORY: Duration = Duration::from_secs(5);
const MAX_KILLS: usize = 5;

#[derive(Default)]
pub struct View {
    /// `None` until the server has let us in.
    pub level: Option<Level>,
    pub me: Option<PlayerId>,
    /// The time of this frame.
    pub now: Time,
    pub blasts: Vec<Blast>,
    /// The latest killers and their victims, newest first.
    pub kills: VecDeque<[PlayerId; 2]>,
    pub winner: Option<(Time, PlayerId)>,
    pub is_reconnecting: bool,
    /// Why the game is over.
    pub ending: Option<String>,
    fighters: BTreeMap<PlayerId, Interpolation<Fighter>>,
    flights: BTreeMap<u32, Flight>,
}

/// A fighter in this frame.
pub struct Figure<'a> {
    pub player: PlayerId,
    pub fighter: &'a Fighter,
    pub place: Vec2,
    pub velocity: Vec2,
}

pub struct Blast {
    pub start: Time,
    pub place: Vec2,
    pub is_fatal: bool,
}

struct Flight {
    from: Vec2,
    velocity: Vec2,
    start: Time,
    end: Time,
}

#[netcore::rpcs]
impl ClientCallbacks for View {
    fn on_connected_to_server(&mut self, net: &ClientNet, approval: ApprovalData) {
        (self.me, self.level) = (net.player_id(), approval.read().ok());
        if self.level.is_none() {
            self.ending = Some("cannot join: that is not an arena server".into());
        }
    }

    fn on_failed_to_connect(&mut self, _: &ClientNet, reason: ConnectFailure) {
        self.ending = Some(format!("cannot join: {reason}"));
    }

    fn on_connection_interrupted(&mut self, _: &ClientNet) {
        self.is_reconnecting = true;
    }

    fn on_connection_resumed(&mut self, _: &ClientNet) {
        self.is_reconnecting = false;
    }

    fn on_disconnected_from_server(&mut self, _: &ClientNet, reason: DisconnectReason) {
        self.ending.get_or_insert(format!("disconnected: {reason}"));
    }

    #[object]
    fn fighter(&mut self, _: &ClientNet, event: ObjectEvent<Fighter>) {
        let Some(player) = event.owner else { return };
        if event.change.is_gone() {
            self.fighters.remove(&player);
        } else {
            self.fighters
                .entry(player)
                .or_insert_with(|| Interpolation::new(DELAY))
                .push(event.at, event.state);
        }
    }

    #[rpc]
    fn new_bullets(&mut self, _: &ClientNet, at: Time, new: NewBullets) {
        let Some(level) = &self.level else { return };
        for bullet in new.bullets {
            let (from, velocity) = (Vec2::new(bullet.x, bullet.y), Vec2::new(bullet.vx, bullet.vy));
            // It stops at the wall even if the word of that is late.
            let to_wall = Duration::try_from_secs_f32(level.range(from, velocity) / velocity.length());
            let (start, lifetime) = (at + DELAY, to_wall.unwrap_or_default().min(MEMORY));
            self.flights.insert(bullet.id, Flight { from, velocity, start, end: start + lifetime });
        }
    }

    #[rpc]
    fn remove_bullets(&mut self, _: &ClientNet, at: Time, spent: RemoveBullets) {
        for id in spent.ids {
            self.flights.entry(id).and_modify(|flight| flight.end = flight.end.min(at + DELAY));
        }
    }

    #[rpc]
    fn hit(&mut self, _: &ClientNet, at: Time, Hit { shooter, victim, is_fatal }: Hit) {
        let place = self.latest(victim).map(Fighter::place);
        self.blasts.extend(place.map(|place| Blast { start: at + DELAY, place, is_fatal }));
        if is_fatal {
            self.kills.push_front([shooter, victim]);
            self.kills.truncate(MAX_KILLS);
        }
    }

    #[rpc]
    fn won(&mut self, _: &ClientNet, at: Time, Won(player): Won) {
        self.winner = Some((at, player));
    }
}

impl View {
    /// Starts a frame.
    pub fn advance(&mut self, net: &ClientNet) {
        let now = net.arrival_time();
        self.flights.retain(|_, flight| now < flight.end);
        self.blasts.retain(|blast| now - blast.start < MEMORY);
        self.winner.take_if(|(since, _)| now - *since > MEMORY);
        self.now = now;
    }

    pub fn latest(&self, player: PlayerId) -> Option<&Fighter> {
        self.fighters.get(&player)?.latest()
    }

    pub fn figure(&self, player: PlayerId) -> Option<Figure<'_>> {
        let (fighter, next, share) = self.fighters.get(&player)?.at(self.now)?;
        // The dead come back somewhere else, and do not glide there.
        let step = if fighter.is_alive() { next.place() - fighter.place() } else { Vec2::ZERO };
        let (place, velocity) = (fighter.place() + step * share, step.normalized() * RUN_SPEED);
        Some(Figure { player, fighter, place, velocity })
    }

    pub fn figures(&self) -> impl Iterator<Item = Figure<'_>> {
        self.fighters.keys().filter_map(|&player| self.figure(player))
    }

    pub fn own_figure(&self) -> Option<Figure<'_>> {
        self.figure(self.me?)
    }

    /// The place and the velocity of each bullet.
    pub fn bullets(&self) -> impl Iterator<Item = (Vec2, Vec2)> {
        self.flights.values().filter(|flight| flight.start <= self.now).map(|flight| {
            (flight.from + flight.velocity * (self.now - flight.start).as_secs_f32(), flight.velocity)
        })
    }
}
