//! The grid that a game needs for a library which has none. Only a move into another cell costs anything.

use crate::workloads::sync::scene::{Scene, cell};

pub struct Interest {
    /// For each moving unit, a position in the cell that it was last in.
    last: Vec<[f32; 2]>,
}

impl Interest {
    pub fn new(scene: &Scene) -> Self {
        Self { last: scene.moved().map(|(_, unit)| unit.position).collect() }
    }

    /// Calls `set` with the seat, the unit's number and whether it is now seen, wherever that has changed.
    pub fn update(&mut self, scene: &Scene, mut set: impl FnMut(usize, usize, bool)) {
        for ((number, unit), last) in scene.moved().zip(&mut self.last) {
            if cell(unit.position) == cell(*last) {
                continue;
            }
            for seat in 0..scene.viewpoints.len() {
                let seen = scene.sees(seat, unit.position);
                if seen != scene.sees(seat, *last) {
                    set(seat, number, seen);
                }
            }
            *last = unit.position;
        }
    }
}
