//! Most terminals never say that a key has come up, so each key holds until another replaces it.

use ratatui::crossterm::event::{Event, KeyCode, MouseButton, MouseEventKind};
use ratatui::layout::Position;

use super::field::Camera;
use crate::client::view::View;
use crate::game::{BULLET_SPEED, Input, Vec2};

/// The ring of keys around `s`, which goes down as usual, clockwise from the right.
const RUN_KEYS: &str = "dcszaqwe";

#[derive(Default)]
pub struct Controls {
    input: Input,
    /// The mouse, if it was used after the arrows.
    pointer: Option<Position>,
}

impl Controls {
    pub fn handle(&mut self, event: &Event) {
        if let Event::Mouse(mouse) = event {
            match mouse.kind {
                MouseEventKind::Down(MouseButton::Left) => self.input.firing = true,
                MouseEventKind::Up(MouseButton::Left) => self.input.firing = false,
                // A nudge does not take the aim from the arrows.
                _ if self.pointer.is_none() => return,
                _ => {}
            }
            self.pointer = Some(Position::new(mouse.column, mouse.row));
        }
        match event.as_key_press_event().map(|key| key.code) {
            Some(KeyCode::Right) => self.shoot(0.0),
            Some(KeyCode::Down) => self.shoot(90.0),
            Some(KeyCode::Left) => self.shoot(180.0),
            Some(KeyCode::Up) => self.shoot(270.0),
            Some(KeyCode::Char(' ')) => (self.input.direction, self.input.firing) = (Vec2::ZERO, false),
            Some(KeyCode::Char(key)) => {
                if let Some(eighths) = RUN_KEYS.find(key.to_ascii_lowercase()) {
                    self.input.direction = Vec2::from_degrees(45.0 * eighths as f32);
                }
            }
            _ => {}
        }
    }

    fn shoot(&mut self, rotation: f32) {
        (self.input.rotation, self.input.firing, self.pointer) = (rotation, true, None);
    }

    pub fn input(&self, view: &View, camera: Option<Camera>) -> Input {
        let aim = view.own_figure().and_then(|me| match self.pointer {
            Some(pointer) => Some(camera?.point_at(pointer) - me.place),
            None => assist(view, me.place, Vec2::from_degrees(self.input.rotation)),
        });
        Input { rotation: aim.map_or(self.input.rotation, Vec2::degrees), ..self.input }
    }
}

/// Four arrows are too few to aim with, so each takes the nearest enemy in its quarter, and leads it.
fn assist(view: &View, here: Vec2, arrow: Vec2) -> Option<Vec2> {
    let level = view.level.as_ref()?;
    view.figures()
        .filter(|enemy| enemy.fighter.is_alive() && (enemy.place - here).normalized().dot(arrow) > 0.7)
        .filter(|enemy| level.is_clear(here, enemy.place))
        .map(|enemy| enemy.place - here + enemy.velocity * ((enemy.place - here).length() / BULLET_SPEED))
        .min_by(|a, b| a.length().total_cmp(&b.length()))
}
