use netcore_examples::classic::Map;
use serde::{Deserialize, Serialize};

use super::{FIGHTER_RADIUS, Vec2};

/// The walls, which travel run-length encoded as the approval data. Tile (0, 0) reaches from 0 to 1.
#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
pub struct Level(pub Map);

impl Level {
    pub fn standard() -> Self {
        Self::parse(include_str!("level.txt"))
    }

    /// Reads rows of `#` for wall and `.` for floor.
    pub fn parse(text: &str) -> Self {
        let tiles: Vec<_> = text.lines().flat_map(str::bytes).map(|tile| u8::from(tile == b'#')).collect();
        let height = text.lines().count();
        Self(Map::new(tiles.len() / height, height, tiles).expect("the level is a rectangle"))
    }

    pub fn size(&self) -> Vec2 {
        Vec2::new(self.0.width() as f32, self.0.height() as f32)
    }

    /// All that is outside the map is wall too.
    pub fn is_wall(&self, Vec2 { x, y }: Vec2) -> bool {
        let size = self.size();
        let is_inside = (0.0..size.x).contains(&x) && (0.0..size.y).contains(&y);
        !is_inside || self.0.tiles()[y as usize * self.0.width() + x as usize] != 0
    }

    /// The middle of each floor tile.
    pub fn floor(&self) -> impl Iterator<Item = Vec2> {
        let width = self.0.width();
        let middle = move |tile| Vec2::new((tile % width) as f32 + 0.5, (tile / width) as f32 + 0.5);
        (0..self.0.tiles().len()).map(middle).filter(|&point| !self.is_wall(point))
    }

    /// Where a step of less than a tile takes a fighter, who slides along walls.
    pub fn walk(&self, from: Vec2, step: Vec2) -> Vec2 {
        let corners = [[-1.0, -1.0], [-1.0, 1.0], [1.0, -1.0], [1.0, 1.0]].map(Vec2::from);
        let fits = |at: Vec2| corners.iter().all(|&corner| !self.is_wall(at + corner * FIGHTER_RADIUS));
        let axes = [Vec2::new(step.x, 0.0), Vec2::new(0.0, step.y)];
        axes.into_iter().fold(from, |at, step| if fits(at + step) { at + step } else { at })
    }

    /// How far a ray gets before a wall. It visits each tile that it crosses, so it misses no corner.
    pub fn range(&self, from: Vec2, direction: Vec2) -> f32 {
        let Vec2 { x: dx, y: dy } = direction.normalized();
        let (mut tile, mut distance) = (Vec2::new(from.x.floor() + 0.5, from.y.floor() + 0.5), 0.0);
        while !self.is_wall(tile) {
            let to_edge = |offset: f32, speed: f32| (offset * speed.signum() + 0.5) / speed.abs();
            let (across, down) = (to_edge(tile.x - from.x, dx), to_edge(tile.y - from.y, dy));
            distance = across.min(down);
            if distance == across { tile.x += dx.signum() } else { tile.y += dy.signum() }
        }
        distance
    }

    pub fn is_clear(&self, from: Vec2, to: Vec2) -> bool {
        self.range(from, to - from) >= (to - from).length()
    }
}
