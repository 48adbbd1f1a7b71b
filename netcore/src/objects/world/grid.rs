//! Which objects are near which viewpoints. Work is done only when one crosses into another cell.

use super::index::Index;
use crate::GroupId;

/// Cells end this far out, and the outermost take in all beyond.
const EDGE: f64 = (1u64 << 40) as f64;

/// Square cells, by which a server finds the objects near each player's viewpoint.
///
/// A player sees the cells that come within its radius on both axes. The default has cells of 32.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Grid {
    cell_size: f64,
    hysteresis: i64,
}

impl Default for Grid {
    fn default() -> Self {
        Self::new(32.0)
    }
}

impl Grid {
    /// Cells of this width. A third of the usual radius works well.
    ///
    /// # Panics
    /// Unless it is finite and above zero.
    pub fn new(cell_size: f32) -> Self {
        assert!(cell_size.is_finite() && cell_size > 0.0, "a cell's size must be finite and above zero");
        Self { cell_size: cell_size.into(), hysteresis: 0 }
    }

    /// Keeps what a player already sees in view for so many cells more, so that an object on the
    /// border does not come and go.
    pub fn hysteresis(self, cells: u8) -> Self {
        Self { hysteresis: cells.into(), ..self }
    }

    /// `None` if a coordinate is not a number.
    #[inline]
    pub(super) fn cell(&self, position: [f32; 2], offset: f32) -> Option<Cell> {
        let cell = position.map(|at| ((f64::from(at) + f64::from(offset)) / self.cell_size).floor());
        cell.iter().all(|at| !at.is_nan()).then(|| cell.map(|at| at.clamp(-EDGE, EDGE) as i64))
    }

    pub(super) fn view(&self, (position, radius): Viewpoint) -> Option<View> {
        let near = Area { min: self.cell(position, -radius)?, max: self.cell(position, radius)? };
        let far = Area {
            min: near.min.map(|at| at - self.hysteresis),
            max: near.max.map(|at| at + self.hysteresis),
        };
        (radius >= 0.0).then_some(View { near, far })
    }
}

pub(super) type Cell = [i64; 2];

/// A position and a radius.
pub(super) type Viewpoint = ([f32; 2], f32);

/// A rectangle of cells, with its borders.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Area {
    min: Cell,
    max: Cell,
}

impl Area {
    #[inline]
    pub fn contains(&self, cell: Cell) -> bool {
        (0..2).all(|axis| (self.min[axis]..=self.max[axis]).contains(&cell[axis]))
    }

    fn extents(&self) -> [u64; 2] {
        [0, 1].map(|axis| self.max[axis].abs_diff(self.min[axis]) + 1)
    }

    fn cells(self) -> impl Iterator<Item = Cell> {
        (self.min[0]..=self.max[0]).flat_map(move |x| (self.min[1]..=self.max[1]).map(move |y| [x, y]))
    }
}

/// Where objects come into a player's view, and where they stay in it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct View {
    pub near: Area,
    pub far: Area,
}

#[derive(Default)]
pub(super) struct Cells {
    pub grid: Grid,
    /// Each group has its own, as rooms often share their coordinates.
    pub objects: Index<(Option<GroupId>, Cell)>,
    /// Viewers by the blocks that they look into. A block of level `n` is `2^n` cells wide, and each
    /// view takes the level at which it touches at most four, whatever its radius.
    viewers: Index<(u32, Cell)>,
    levels: u64,
}

impl Cells {
    pub fn new(grid: Grid) -> Self {
        Self { grid, ..Self::default() }
    }

    pub fn list_viewer(&mut self, viewer: u32, View { near, .. }: View, present: bool) {
        let [width, height] = near.extents();
        let level = width.max(height).next_power_of_two().ilog2();
        self.levels |= 1 << level;
        let blocks = Area { min: near.min.map(|at| at >> level), max: near.max.map(|at| at >> level) };
        blocks.cells().for_each(|block| self.viewers.set((level, block), viewer, present));
    }

    /// Those who have `cell` in view, and some who are close to that.
    pub fn viewers_around(&self, cell: Cell) -> impl Iterator<Item = u32> {
        let levels =
            (0..u64::BITS - self.levels.leading_zeros()).filter(|level| self.levels >> level & 1 == 1);
        levels.flat_map(move |level| self.viewers.get((level, cell.map(|at| at >> level))))
    }

    /// Adds the objects of `group` that are in `area` but not in `except`.
    pub fn find(
        &self,
        group: Option<GroupId>,
        area: Option<Area>,
        except: Option<Area>,
        found: &mut Vec<u32>,
    ) {
        let Some(area) = area else { return };
        let take = |(of, cell): (Option<GroupId>, Cell)| {
            if of == group && area.contains(cell) && !except.is_some_and(|except| except.contains(cell)) {
                found.extend(self.objects.get((group, cell)));
            }
        };
        let ([width, height], occupied) = (area.extents(), self.objects.headings());
        if width.saturating_mul(height) < occupied.len() as u64 {
            area.cells().map(|cell| (group, cell)).for_each(take);
        } else {
            occupied.for_each(take);
        }
    }
}
