//! The game that `sync` plays. It is seeded, so the load generator can work out what the server holds.

use std::f32::consts::{PI, TAU};

use fastrand::Rng;

pub const CELL: f32 = 32.0;
/// A player sees its own cell and so many more each way.
const REACH: u32 = 3;
pub const RADIUS: f32 = REACH as f32 * CELL;
/// It puts about 500 objects in each view.
const OBJECTS_PER_CELL: f64 = 10.4;
/// How far a moving object goes in a tick.
const STRIDE: f32 = 0.25;

/// What every system replicates, with no rounding. Only the position and the heading change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Unit {
    pub number: u32,
    pub position: [f32; 2],
    pub heading: f32,
    pub health: u8,
}

#[derive(Clone)]
pub struct Scene {
    pub units: Vec<Unit>,
    /// The numbers of those that move, in order.
    pub moving: Vec<usize>,
    /// Where each seat's player stands: in the middle of a cell, with a whole view.
    pub viewpoints: Vec<[f32; 2]>,
    width: f32,
    rng: Rng,
}

impl Scene {
    /// A square that grows with its objects, of which a random tenth move.
    pub fn new(objects: usize, seats: usize) -> Self {
        let cells = ((objects as f64 / OBJECTS_PER_CELL).sqrt().round() as u32).max(2 * REACH + 2);
        let mut rng = Rng::with_seed(1);
        let mut moving = rng.choose_multiple(0..objects, objects / 10);
        moving.sort_unstable();
        let mut middle = |()| (rng.u32(REACH..cells - REACH) as f32 + 0.5) * CELL;
        let viewpoints = (0..seats).map(|_| [(); 2].map(&mut middle)).collect();
        let mut scene = Self { units: Vec::new(), moving, viewpoints, width: cells as f32 * CELL, rng };
        scene.scatter(objects);
        scene
    }

    /// Adds objects that stand still, all over the square.
    pub fn scatter(&mut self, count: usize) {
        for _ in 0..count {
            self.units.push(Unit {
                number: self.units.len() as u32,
                position: [(); 2].map(|()| self.rng.f32() * self.width),
                heading: self.rng.f32() * TAU,
                health: self.rng.u8(..),
            });
        }
    }

    /// Each moving object turns a little and walks on, or turns round at the edge.
    pub fn step(&mut self) {
        for &number in &self.moving {
            let unit = &mut self.units[number];
            unit.heading += (self.rng.f32() - 0.5) / 8.0;
            let ([x, y], (sin, cos)) = (unit.position, unit.heading.sin_cos());
            unit.position = [x + STRIDE * cos, y + STRIDE * sin];
            if unit.position.iter().any(|at| !(0.0..self.width).contains(at)) {
                unit.heading = (unit.heading + PI) % TAU;
                unit.position = [x - STRIDE * cos, y - STRIDE * sin];
            }
        }
    }

    pub fn moved(&self) -> impl Iterator<Item = (usize, &Unit)> {
        self.moving.iter().map(|&number| (number, &self.units[number]))
    }

    pub fn sees(&self, seat: usize, position: [f32; 2]) -> bool {
        let (own, other) = (cell(self.viewpoints[seat]), cell(position));
        (0..2).all(|axis| own[axis].abs_diff(other[axis]) <= REACH)
    }

    /// What a seat should hold, in order.
    pub fn view(&self, seat: usize) -> Vec<Unit> {
        self.units.iter().copied().filter(|unit| self.sees(seat, unit.position)).collect()
    }
}

pub fn cell(position: [f32; 2]) -> [i32; 2] {
    position.map(|at| (at / CELL).floor() as i32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tenth_move_and_each_seat_sees_about_500_which_come_and_go() {
        let mut scene = Scene::new(10_000, 200);
        let numbers = |scene: &Scene| -> Vec<Vec<u32>> {
            (0..200).map(|seat| scene.view(seat).iter().map(|unit| unit.number).collect()).collect()
        };
        let (units, before) = (scene.units.clone(), numbers(&scene));
        assert!((490..530).contains(&(before.iter().map(Vec::len).sum::<usize>() / 200)));
        scene.step();
        assert_eq!(units.iter().zip(&scene.units).filter(|(old, new)| old != new).count(), 1000);
        (0..60).for_each(|_| scene.step());
        assert!(before.iter().zip(numbers(&scene)).filter(|(old, new)| *old != new).count() > 190);
    }
}
