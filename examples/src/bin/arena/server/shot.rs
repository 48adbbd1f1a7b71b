use std::collections::BTreeMap;

use netcore::PlayerId;
use netcore_examples::classic::Bullet;

use super::body::Body;
use crate::game::{BULLET_RADIUS, BULLET_SPEED, FIGHTER_RADIUS, Fighter, Level, TICK, Vec2};

/// A bullet in flight. Each tick it sweeps its whole path, so it passes through nothing.
pub struct Shot {
    pub id: u32,
    pub shooter: PlayerId,
    position: Vec2,
    direction: Vec2,
    to_wall: f32,
}

pub enum Impact {
    Wall,
    Fighter(PlayerId),
}

impl Shot {
    pub fn new(id: u32, shooter: PlayerId, fighter: &Fighter, level: &Level) -> Self {
        let (position, direction) = (fighter.place(), Vec2::from_degrees(fighter.rotation));
        Self { id, shooter, position, direction, to_wall: level.range(position, direction) }
    }

    /// What a client needs to fly it on from here.
    pub fn bullet(&self) -> Bullet {
        let (Vec2 { x, y }, Vec2 { x: vx, y: vy }) = (self.position, self.direction * BULLET_SPEED);
        Bullet { id: self.id, x, y, vx, vy, radius: BULLET_RADIUS, weapon: 0 }
    }

    /// Flies for a tick, or up to the first thing in its way.
    pub fn fly(&mut self, bodies: &BTreeMap<PlayerId, Body>) -> Option<Impact> {
        let step = self.to_wall.min(BULLET_SPEED * TICK.as_secs_f32());
        let targets =
            bodies.iter().filter(|&(&player, body)| player != self.shooter && body.fighter.is_alive());
        let in_the_way = targets.filter_map(|(&player, body)| {
            let offset = body.fighter.place() - self.position;
            let along = offset.dot(self.direction);
            let miss = offset - self.direction * along.clamp(0.0, step);
            (miss.length() <= FIGHTER_RADIUS + BULLET_RADIUS).then_some((along, player))
        });
        if let Some((_, victim)) = in_the_way.min_by(|a, b| a.0.total_cmp(&b.0)) {
            return Some(Impact::Fighter(victim));
        }
        self.position = self.position + self.direction * step;
        self.to_wall -= step;
        (self.to_wall <= 0.0).then_some(Impact::Wall)
    }
}
