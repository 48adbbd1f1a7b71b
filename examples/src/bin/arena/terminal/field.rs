//! Draws the match in square pixels, two to a cell, in the 256 colours that nearly every terminal has.

use netcore::{PlayerId, printable};
use ratatui::prelude::*;

use crate::client::view::{Blast, Figure, View};
use crate::game::{FIGHTER_RADIUS, Level, Vec2};

pub const WALL: Color = Color::Indexed(60);
pub const BULLET: Color = Color::Indexed(229);
const WALL_TOP: Color = Color::Indexed(103);
const FLOOR: [Color; 2] = [Color::Indexed(233), Color::Indexed(234)];
const SIGHTS: Color = Color::Indexed(23);
const FIRE: [u8; 6] = [231, 227, 214, 202, 124, 52];

/// Cyan is kept for one's own fighter.
pub fn colour(view: &View, player: PlayerId) -> Color {
    const OTHERS: [u8; 7] = [203, 113, 213, 215, 141, 185, 69];
    Color::Indexed(if view.me == Some(player) { 51 } else { OTHERS[player.get() as usize % OTHERS.len()] })
}

/// Which part of the level is shown where.
#[derive(Clone, Copy)]
pub struct Camera {
    pub area: Rect,
    /// Pixels to a tile.
    scale: f32,
    /// The level's pixel at the top left.
    corner: Vec2,
}

impl Camera {
    /// Shows the level as large as fits in `room`. If it does not fit at all, it follows `focus`.
    pub fn new(room: Rect, level: &Level, focus: Vec2) -> Self {
        let (size, pixels) = (level.size(), Vec2::new(room.width.into(), 2.0 * f32::from(room.height)));
        let scale = (pixels.x / size.x).min(pixels.y / size.y).floor().max(2.0);
        let shown = Vec2::new(pixels.x.min(size.x * scale), pixels.y.min(size.y * scale));
        let (wanted, most) = (focus * scale - shown * 0.5, size * scale - shown);
        let corner = Vec2::new(wanted.x.clamp(0.0, most.x).floor(), wanted.y.clamp(0.0, most.y).floor());
        Self { area: Rect { width: shown.x as u16, height: shown.y as u16 / 2, ..room }, scale, corner }
    }

    /// The point of the level in the middle of a cell.
    pub fn point_at(self, cell: Position) -> Vec2 {
        let (x, y) = (f32::from(cell.x) - f32::from(self.area.x), f32::from(cell.y) - f32::from(self.area.y));
        (self.corner + Vec2::new(x + 0.5, 2.0 * y + 1.0)) * self.pixel()
    }

    /// The cell that shows `point`, and whether its upper half does.
    pub fn cell_at(self, point: Vec2) -> Option<(Position, bool)> {
        let Vec2 { x, y } = point * self.scale - self.corner;
        let (width, height) = (f32::from(self.area.width), 2.0 * f32::from(self.area.height));
        ((0.0..width).contains(&x) && (0.0..height).contains(&y))
            .then(|| (Position::new(self.area.x + x as u16, self.area.y + (y / 2.0) as u16), y % 2.0 < 1.0))
    }

    /// A pixel's side, in tiles.
    fn pixel(self) -> f32 {
        self.scale.recip()
    }
}

struct Canvas<'a> {
    buffer: &'a mut Buffer,
    camera: Camera,
    level: &'a Level,
}

/// `aim` is the player's own rotation, which is shown without waiting for the server.
pub fn draw(buffer: &mut Buffer, camera: Camera, level: &Level, view: &View, aim: f32) {
    let mut canvas = Canvas { buffer, camera, level };
    let living = || view.figures().filter(|figure| figure.fighter.is_alive());
    canvas.ground();
    if let Some(me) = view.own_figure().filter(|me| me.fighter.is_alive()) {
        canvas.sights(me.place, Vec2::from_degrees(aim));
    }
    for blast in view.blasts.iter().filter(|blast| blast.start <= view.now) {
        canvas.blast(blast, (view.now - blast.start).as_secs_f32());
    }
    for (place, velocity) in view.bullets() {
        for (behind, colour) in [(2.0, Color::Indexed(94)), (1.0, Color::Indexed(214)), (0.0, BULLET)] {
            canvas.on_floor(place - velocity.normalized() * (behind * camera.pixel()), colour);
        }
    }
    for figure in living() {
        let rotation = if view.me == Some(figure.player) { aim } else { figure.fighter.rotation };
        canvas.fighter(&figure, rotation, colour(view, figure.player));
    }
    living().for_each(|figure| canvas.label(&figure, colour(view, figure.player)));
}

impl Canvas<'_> {
    fn plot(&mut self, point: Vec2, colour: Color) {
        if let Some((cell, is_upper)) = self.camera.cell_at(point) {
            let cell = self.buffer[cell].set_symbol("▀");
            *if is_upper { &mut cell.fg } else { &mut cell.bg } = colour;
        }
    }

    fn on_floor(&mut self, point: Vec2, colour: Color) {
        if !self.level.is_wall(point) {
            self.plot(point, colour);
        }
    }

    fn ground(&mut self) {
        let down = Vec2::new(0.0, self.camera.pixel());
        for cell in self.camera.area.positions() {
            for point in [-0.5, 0.5].map(|half| self.camera.point_at(cell) + down * half) {
                let colour = match (self.level.is_wall(point), self.level.is_wall(point - down)) {
                    (true, true) => WALL,
                    (true, false) => WALL_TOP,
                    (false, _) => FLOOR[(point.x as usize / 2 + point.y as usize / 2) % 2],
                };
                self.plot(point, colour);
            }
        }
    }

    fn sights(&mut self, from: Vec2, direction: Vec2) {
        for tiles in 2..=self.level.range(from, direction).min(8.0) as u8 {
            self.on_floor(from + direction * tiles.into(), SIGHTS);
        }
    }

    /// A ring of sparks that widens and cools.
    fn blast(&mut self, blast: &Blast, age: f32) {
        let (seconds, radius, sparks) = if blast.is_fatal { (0.6, 2.5, 20) } else { (0.2, 1.0, 6) };
        let Some(&colour) = FIRE.get((age / seconds * FIRE.len() as f32) as usize) else { return };
        for spark in 0..sparks {
            let direction = Vec2::from_degrees(360.0 * spark as f32 / sparks as f32);
            let reach = radius * (age / seconds).sqrt() * [1.0, 0.6][spark % 2];
            self.on_floor(blast.place + direction * (FIGHTER_RADIUS + reach), Color::Indexed(colour));
        }
    }

    fn fighter(&mut self, figure: &Figure, rotation: f32, colour: Color) {
        let (pixel, side) = (self.camera.pixel(), self.camera.scale as u16);
        for spark in (0..12u8).filter(|_| figure.fighter.shielded) {
            self.on_floor(
                figure.place + Vec2::from_degrees(30.0 * f32::from(spark)) * 1.1,
                Color::Indexed(243),
            );
        }
        // The barrel reaches one pixel beyond the fighter's square, whichever way it points.
        let barrel = Vec2::from_degrees(rotation);
        for reach in [1.0, barrel.x.abs().max(barrel.y.abs()).recip()] {
            self.on_floor(figure.place + barrel * (reach * (0.5 + pixel / 2.0)), Color::Indexed(255));
        }
        for Position { x, y } in Rect::new(0, 0, side, side).positions() {
            let offset = Vec2::new(f32::from(x) + 0.5, f32::from(y) + 0.5) * pixel - Vec2::new(0.5, 0.5);
            if offset.length() <= 0.5 {
                self.plot(figure.place + offset, colour);
            }
        }
    }

    fn label(&mut self, figure: &Figure, colour: Color) {
        let gap = Vec2::new(0.0, 0.5 + 2.5 * self.camera.pixel());
        let [above, below] = [-1.0, 1.0].map(|side| self.camera.cell_at(figure.place + gap * side));
        let Some((cell, _)) = self.camera.cell_at(figure.place).and(above.or(below)) else { return };
        let health = "♥".repeat(figure.fighter.health.into());
        let label = format!("{} {health}", printable(&figure.fighter.name)).fg(colour).bg(FLOOR[0]);
        let width = label.width().min(24) as u16;
        let place = Rect::new(cell.x.saturating_sub(width / 2), cell.y, width, 1);
        label.render(place.clamp(self.camera.area), self.buffer);
    }
}
