use std::ops::{Add, Mul, Sub};

use serde::{Deserialize, Serialize};

/// A point or a direction. `y` points down, so angles grow clockwise from the right.
#[derive(Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq)]
pub struct Vec2 {
    pub x: f32,
    pub y: f32,
}

impl Vec2 {
    pub const ZERO: Self = Self::new(0.0, 0.0);

    pub const fn new(x: f32, y: f32) -> Self {
        Self { x, y }
    }

    pub fn from_degrees(degrees: f32) -> Self {
        let (y, x) = degrees.to_radians().sin_cos();
        Self { x, y }
    }

    pub fn degrees(self) -> f32 {
        self.y.atan2(self.x).to_degrees()
    }

    pub fn dot(self, other: Self) -> f32 {
        self.x * other.x + self.y * other.y
    }

    pub fn length(self) -> f32 {
        self.dot(self).sqrt()
    }

    /// The same direction at length 1, or zero if it has none. No `f32` overflows the `f64`s.
    pub fn normalized(self) -> Self {
        let (x, y) = (f64::from(self.x), f64::from(self.y));
        let length = x.hypot(y);
        if length.is_normal() { Self::new((x / length) as f32, (y / length) as f32) } else { Self::ZERO }
    }
}

impl From<[f32; 2]> for Vec2 {
    fn from([x, y]: [f32; 2]) -> Self {
        Self { x, y }
    }
}

impl Add for Vec2 {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(self.x + other.x, self.y + other.y)
    }
}

impl Sub for Vec2 {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self::new(self.x - other.x, self.y - other.y)
    }
}

impl Mul<f32> for Vec2 {
    type Output = Self;

    fn mul(self, factor: f32) -> Self {
        Self::new(self.x * factor, self.y * factor)
    }
}
