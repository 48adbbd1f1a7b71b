use netcore::prelude::*;

use crate::game::{FULL_HEALTH, Fighter, Input, Level, RUN_SPEED, TICK, TICK_RATE, Vec2};

const RELOAD_TICKS: u32 = TICK_RATE / 5;
const DEAD_TICKS: u32 = 2 * TICK_RATE;
const SHIELD_TICKS: u32 = 2 * TICK_RATE;
/// A player who falls silent stops, long before its connection times out.
const INPUT_TICKS: u32 = TICK_RATE;

/// A fighter, with what only the server knows of it. Input is only noted, and acts once a tick, so
/// sending more of it gains nothing.
pub struct Body {
    pub handle: Handle<Fighter>,
    pub fighter: Fighter,
    input: Input,
    /// Set by a press that may be over before the tick comes.
    trigger: bool,
    ticks_since: TicksSince,
}

#[derive(Default)]
struct TicksSince {
    input: u32,
    shot: u32,
    birth_or_death: u32,
}

impl Body {
    pub fn spawn(net: &ServerNet, owner: PlayerId, fighter: &Fighter) -> netcore::Result<Self> {
        let fighter = Fighter { health: FULL_HEALTH, shielded: true, ..fighter.clone() };
        let handle = net.instantiate(&fighter, Spawn::new().owner(owner))?;
        let ticks_since = TicksSince { shot: RELOAD_TICKS, ..TicksSince::default() };
        Ok(Self { handle, fighter, input: Input::default(), trigger: false, ticks_since })
    }

    pub fn steer(&mut self, Input { direction, rotation, firing }: Input) {
        if [direction.x, direction.y, rotation].iter().all(|number| number.is_finite()) {
            self.input = Input { direction: direction.normalized(), rotation: rotation % 360.0, firing };
            self.trigger |= firing;
            self.ticks_since.input = 0;
        }
    }

    pub fn tick(&mut self, level: &Level) {
        let TicksSince { input, shot, birth_or_death } = &mut self.ticks_since;
        for ticks in [input, shot, birth_or_death] {
            *ticks = ticks.saturating_add(1);
        }
        if self.ticks_since.input > INPUT_TICKS {
            (self.input.direction, self.input.firing) = (Vec2::ZERO, false);
        }
        if self.fighter.is_alive() {
            let step = self.input.direction * (RUN_SPEED * TICK.as_secs_f32());
            let Vec2 { x, y } = level.walk(self.fighter.place(), step);
            (self.fighter.position, self.fighter.rotation) = ([x, y], self.input.rotation);
            self.fighter.shielded = self.ticks_since.birth_or_death < SHIELD_TICKS;
        }
    }

    /// Whether a bullet leaves in this tick.
    pub fn fire(&mut self) -> bool {
        let wants_to = std::mem::take(&mut self.trigger) || self.input.firing;
        let fires = wants_to && self.fighter.is_alive() && self.ticks_since.shot >= RELOAD_TICKS;
        if fires {
            self.ticks_since.shot = 0;
        }
        fires
    }

    /// Takes a bullet, and says whether that was fatal. `None` if the shield took it.
    pub fn wound(&mut self) -> Option<bool> {
        if self.fighter.shielded {
            return None;
        }
        self.fighter.health -= 1;
        if !self.fighter.is_alive() {
            self.fighter.deaths += 1;
            self.ticks_since.birth_or_death = 0;
        }
        Some(!self.fighter.is_alive())
    }

    pub fn is_due_back(&self) -> bool {
        !self.fighter.is_alive() && self.ticks_since.birth_or_death >= DEAD_TICKS
    }

    pub fn revive(&mut self, Vec2 { x, y }: Vec2) {
        (self.fighter.position, self.fighter.health, self.fighter.shielded) = ([x, y], FULL_HEALTH, true);
        self.ticks_since.birth_or_death = 0;
    }
}
