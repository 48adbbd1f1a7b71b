use std::{fmt, iter};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Tiles row by row from the top left. Tile 0 is floor, and any other is wall.
///
/// It travels as runs of equal tiles, so a busy map may not fit a datagram.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Map {
    width: usize,
    tiles: Vec<u8>,
}

/// The tiles do not make a map.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BadMap(&'static str);

impl fmt::Display for BadMap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "bad map: {}", self.0)
    }
}

impl std::error::Error for BadMap {}

impl Map {
    /// Each side is from 1 to 256 tiles long.
    pub fn new(width: usize, height: usize, tiles: Vec<u8>) -> Result<Self, BadMap> {
        if ![width, height].iter().all(|side| (1..=256).contains(side)) {
            Err(BadMap("each side must be from 1 to 256"))
        } else if tiles.len() != width * height {
            Err(BadMap("the tiles do not total its width times its height"))
        } else {
            Ok(Self { width, tiles })
        }
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn height(&self) -> usize {
        self.tiles.len() / self.width
    }

    pub fn tiles(&self) -> &[u8] {
        &self.tiles
    }

    /// Swaps rows and columns. The existing client draws a square map transposed, so send it this.
    pub fn transposed(&self) -> Self {
        let columns = (0..self.width).flat_map(|x| self.tiles[x..].iter().step_by(self.width));
        Self { width: self.height(), tiles: columns.copied().collect() }
    }
}

impl Serialize for Map {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let runs = self.tiles.chunk_by(u8::eq).flat_map(|equal| equal.chunks(u8::MAX.into()));
        let runs: Vec<u8> = runs.flat_map(|run| [run.len() as u8, run[0]]).collect();
        ((self.width - 1) as u8, (self.height() - 1) as u8, runs).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Map {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (last_x, last_y, runs) = <(u8, u8, &[u8])>::deserialize(deserializer)?;
        let (width, height) = (usize::from(last_x) + 1, usize::from(last_y) + 1);
        let (runs, []) = runs.as_chunks() else { return Err(de::Error::custom(BadMap("half a run"))) };
        let tiles = runs.iter().flat_map(|&[count, tile]| iter::repeat_n(tile, count.into()));
        // One tile too many is enough to refuse it.
        Self::new(width, height, tiles.take(width * height + 1).collect()).map_err(de::Error::custom)
    }
}
