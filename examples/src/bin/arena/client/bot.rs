//! A client that plays by itself, knowing only what any client knows.

use std::collections::BTreeMap;
use std::time::Duration;

use netcore::prelude::*;
use netcore_examples::classic::{NewBullets, RemoveBullets};

use crate::game::{Fighter, Hit, Input, Level, Vec2, Won};

/// It holds its fire beyond this, so it does not shoot from off a small screen.
const SIGHT: f32 = 11.0;
/// How many degrees its aim may be off.
const SHAKE: f32 = 9.0;

#[derive(Default)]
pub struct Bot {
    pub tally: Tally,
    /// Why it is out of the game.
    pub ending: Option<String>,
    level: Option<Level>,
    fighters: BTreeMap<PlayerId, Fighter>,
    heading: Vec2,
    next_turn: Time,
    random: fastrand::Rng,
}

#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub tiles_run: f32,
    pub bullets_seen: usize,
    pub hits: usize,
    pub kills: usize,
}

#[netcore::rpcs]
impl ClientCallbacks for Bot {
    fn on_connected_to_server(&mut self, _: &ClientNet, approval: ApprovalData) {
        self.level = approval.read().ok();
        if self.level.is_none() {
            self.ending = Some("cannot join: that is not an arena server".into());
        }
    }

    fn on_failed_to_connect(&mut self, _: &ClientNet, reason: ConnectFailure) {
        self.ending = Some(format!("cannot join: {reason}"));
    }

    fn on_disconnected_from_server(&mut self, _: &ClientNet, reason: DisconnectReason) {
        self.ending.get_or_insert(format!("disconnected: {reason}"));
    }

    #[object]
    fn fighter(&mut self, _: &ClientNet, event: ObjectEvent<Fighter>) {
        let (Some(player), place) = (event.owner, event.state.place()) else { return };
        if event.change.is_gone() {
            self.fighters.remove(&player);
        } else if let Some(before) = self.fighters.insert(player, event.state)
            && event.role == ObjectRole::Owner
            && before.is_alive()
        {
            self.tally.tiles_run += (place - before.place()).length();
        }
    }

    #[rpc]
    fn new_bullets(&mut self, _: &ClientNet, new: NewBullets) {
        self.tally.bullets_seen += new.bullets.len();
    }

    #[rpc]
    fn hit(&mut self, net: &ClientNet, hit: Hit) {
        if Some(hit.shooter) == net.player_id() {
            self.tally.hits += 1;
            self.tally.kills += usize::from(hit.is_fatal);
        }
    }

    #[rpc]
    fn remove_bullets(&mut self, _: &ClientNet, _: RemoveBullets) {}

    #[rpc]
    fn won(&mut self, _: &ClientNet, _: Won) {}
}

impl Bot {
    pub fn new(seed: u64) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), ..Self::default() }
    }

    pub fn has_joined(&self) -> bool {
        self.level.is_some()
    }

    /// Heads roughly for the nearest enemy, circles it once it is close, and shoots when it sees it.
    pub fn think(&mut self, net: &ClientNet) -> Option<Input> {
        let (level, me) = (self.level.as_ref()?, net.player_id()?);
        let here = self.fighters.get(&me)?.place();
        let enemies = self.fighters.iter().filter(|&(&player, fighter)| player != me && fighter.is_alive());
        let offsets = enemies.map(|(_, enemy)| enemy.place() - here);
        let nearest = offsets.min_by(|a, b| a.dot(*a).total_cmp(&b.dot(*b)));
        let target = nearest.filter(|&offset| offset.length() < SIGHT && level.is_clear(here, here + offset));
        let mut either_way = |degrees: f32| (self.random.f32() * 2.0 - 1.0) * degrees;

        let is_stuck = level.walk(here, self.heading * 0.5) != here + self.heading * 0.5;
        if is_stuck || net.time() >= self.next_turn {
            self.heading = Vec2::from_degrees(match nearest.filter(|_| !is_stuck) {
                Some(offset) if offset.length() < SIGHT / 2.0 => offset.degrees() + either_way(140.0),
                Some(offset) => offset.degrees() + either_way(50.0),
                None => either_way(180.0),
            });
            self.next_turn = net.time() + Duration::from_secs_f32(1.0 + either_way(0.5));
        }
        let rotation = target.map_or(self.heading.degrees(), |offset| offset.degrees() + either_way(SHAKE));
        // A finger that is seldom on the trigger gives people a chance.
        Some(Input {
            direction: self.heading,
            rotation,
            firing: target.is_some() && self.random.u8(..6) == 0,
        })
    }
}
