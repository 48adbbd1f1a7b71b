//! The server: it lets players in, takes their input, and tells everyone what comes of it.

mod body;
mod shot;

use std::collections::BTreeMap;
use std::time::Duration;

use netcore::prelude::*;
use netcore_examples::classic::{Announce, NewBullets, RemoveBullets, ServerInfo, Update};
use netcore_examples::output::{announce, note};

use self::body::Body;
use self::shot::{Impact, Shot};
use crate::game::{Fighter, Hit, Input, KILLS_TO_WIN, Level, TICK, Vec2, Won};

const MAX_NAME_CHARS: usize = 16;
/// After a longer stall the match just goes on from where it stood.
const MAX_TICKS_AT_ONCE: u32 = 8;

pub struct Referee {
    level: Level,
    pub bodies: BTreeMap<PlayerId, Body>,
    shots: Vec<Shot>,
    last_bullet: u32,
    random: fastrand::Rng,
}

#[netcore::rpcs]
impl ServerCallbacks for Referee {
    fn on_server_initialized(&mut self, net: &ServerNet) {
        announce(net.join_address());
        net.dialect_addrs().iter().for_each(|address| announce(format_args!("{address} (classic)")));
        note(format_args!("join string: {}", net.join_string()));
    }

    fn on_player_approval(&mut self, _: &ServerNet, approval: &mut Approval) -> Result<(), Denial> {
        let (player, Vec2 { x, y }) = (approval.player(), self.spawn_point());
        let classic = approval.message::<Announce>().filter(|_| !approval.is_secure());
        let name = match &classic {
            Some(announce) => announce.name.as_str(),
            None => approval.login()?,
        };
        let name = match name.trim() {
            "" => player.to_string(),
            name => name.chars().take(MAX_NAME_CHARS).collect(),
        };
        approval.attach(Fighter { name, position: [x, y], ..Fighter::default() });
        if classic.is_none() {
            return approval.approve_with(&self.level);
        }
        // The sequence is above every id, so a client that echoes the wrong one never gets by.
        let (sequence, player_id) = (self.random.u32(1 << 31..), player.get() as i32);
        approval.approve_with_message(&ServerInfo {
            sequence,
            map: self.level.0.transposed(),
            player_id,
            x,
            y,
        })
    }

    fn on_player_connected(&mut self, net: &ServerNet, player: PlayerId) {
        if let Err(error) = self.welcome(net, player) {
            net.close_connection(player, error.to_string());
        }
    }

    /// netcore destroys the player's fighter after this.
    fn on_player_disconnected(&mut self, _: &ServerNet, player: PlayerId, _: DisconnectReason) {
        self.bodies.remove(&player);
    }

    fn on_tick(&mut self, net: &ServerNet, elapsed: Duration) {
        let ticks = (elapsed.div_duration_f32(TICK).round() as u32).min(MAX_TICKS_AT_ONCE);
        if let Err(error) = (0..ticks).try_for_each(|_| self.tick(net)) {
            log::error!("a tick was cut short: {error}");
        }
    }

    #[rpc]
    fn input(&mut self, _: &ServerNet, from: PlayerId, input: Input) {
        self.bodies.entry(from).and_modify(|body| body.steer(input));
    }

    #[rpc]
    fn classic_input(&mut self, net: &ServerNet, from: PlayerId, update: Update) {
        let Update { rotation, firing, vx, vy } = update;
        self.input(net, from, Input { direction: Vec2::new(vx, vy), rotation, firing });
    }
}

impl Referee {
    pub fn new(level: Level, seed: u64) -> Self {
        let random = fastrand::Rng::with_seed(seed);
        Self { level, bodies: BTreeMap::new(), shots: Vec::new(), last_bullet: 0, random }
    }

    /// Of a few places, the one that is furthest from everyone.
    fn spawn_point(&mut self) -> Vec2 {
        let room = |place: Vec2| {
            self.bodies.values().map(|body| (body.fighter.place() - place).length()).fold(f32::MAX, f32::min)
        };
        let places = self.random.choose_multiple(self.level.floor(), 8);
        places.into_iter().max_by(|&a, &b| room(a).total_cmp(&room(b))).expect("the level has a floor")
    }

    fn welcome(&mut self, net: &ServerNet, player: PlayerId) -> netcore::Result<()> {
        let fighter = net.data::<Fighter>(player).ok_or(netcore::Error::PlayerLeft)?;
        self.bodies.insert(player, Body::spawn(net, player, &fighter)?);
        let in_flight: Vec<_> = self.shots.iter().map(Shot::bullet).collect();
        NewBullets::split(&in_flight).try_for_each(|bullets| net.rpc(player, &bullets))
    }

    fn tick(&mut self, net: &ServerNet) -> netcore::Result<()> {
        self.move_bullets(net)?;
        self.move_fighters(net)?;
        while let Some((&player, _)) = self.bodies.iter().find(|(_, body)| body.is_due_back()) {
            let place = self.spawn_point();
            self.bodies.entry(player).and_modify(|body| body.revive(place));
        }
        if let Some((&winner, _)) = self.bodies.iter().find(|(_, body)| body.fighter.kills >= KILLS_TO_WIN) {
            self.bodies.values_mut().for_each(|body| (body.fighter.kills, body.fighter.deaths) = (0, 0));
            net.rpc(Target::All, &Won(winner))?;
        }
        self.bodies.values().try_for_each(|body| net.set_state(body.handle, &body.fighter))
    }

    fn move_bullets(&mut self, net: &ServerNet) -> netcore::Result<()> {
        let (mut spent, mut hits) = (Vec::new(), Vec::new());
        self.shots.retain_mut(|shot| {
            let Some(impact) = shot.fly(&self.bodies) else { return true };
            if let Impact::Fighter(victim) = impact
                && let Some(is_fatal) = self.bodies.get_mut(&victim).and_then(Body::wound)
            {
                hits.push(Hit { shooter: shot.shooter, victim, is_fatal });
                self.bodies.entry(shot.shooter).and_modify(|body| body.fighter.kills += u32::from(is_fatal));
            }
            spent.push(shot.id);
            false
        });
        RemoveBullets::split(&spent).try_for_each(|ids| net.rpc(Target::All, &ids))?;
        hits.iter().try_for_each(|hit| net.rpc(Target::All, hit))
    }

    fn move_fighters(&mut self, net: &ServerNet) -> netcore::Result<()> {
        let mut fired = Vec::new();
        for (&player, body) in &mut self.bodies {
            body.tick(&self.level);
            if body.fire() {
                self.last_bullet = self.last_bullet.wrapping_add(1);
                let shot = Shot::new(self.last_bullet, player, &body.fighter, &self.level);
                fired.push(shot.bullet());
                self.shots.push(shot);
            }
        }
        NewBullets::split(&fired).try_for_each(|bullets| net.rpc(Target::All, &bullets))
    }
}
