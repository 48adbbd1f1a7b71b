use netcore::Conditions;
use netcore::discovery::GameEntry;
use netcore_tests::{ms, secs};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::crossterm::event::{Event, KeyCode, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::prelude::*;

use super::{Match, firing};
use crate::client::view::View;
use crate::game::Vec2;
use crate::terminal::controls::Controls;
use crate::terminal::field::{self, Camera};
use crate::terminal::panels::{self, Meter};
use crate::terminal::picker;

struct Picture {
    buffer: Buffer,
    camera: Option<Camera>,
}

impl Picture {
    fn of(view: &View, meter: &Meter, width: u16, height: u16) -> Self {
        let (mut terminal, mut camera) = (Terminal::new(TestBackend::new(width, height)).unwrap(), None);
        terminal.draw(|frame| camera = panels::draw(frame, "den", view, meter, 0.0)).unwrap();
        Self { buffer: terminal.backend().buffer().clone(), camera }
    }

    fn colour_at(&self, point: Vec2) -> Color {
        let (cell, is_upper) = self.camera.unwrap().cell_at(point).unwrap();
        if is_upper { self.buffer[cell].fg } else { self.buffer[cell].bg }
    }
}

/// With each run of spaces as one.
fn text(buffer: &Buffer) -> String {
    let text: String = buffer.content.iter().map(|cell| cell.symbol()).collect();
    text.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_frame_shows_walls_fighters_bullets_scores_and_the_network() {
    let (mut game, mut meter) = (Match::new(), Meter::default());
    let (ada, bo) = (game.join("ada", [2.5, 14.5]), game.join("bo", [20.5, 9.5]));
    game.sim.set_conditions(&ada, Conditions::new().latency(ms(50)));
    game.fighter(&bo).kills = 7;
    game.hold(&ada, firing(0.0), 300);
    meter.read(ada.net());
    let view = game.view(&ada);
    let picture = Picture::of(view, &meter, 100, 40);

    assert_eq!(picture.colour_at(Vec2::new(4.5, 6.5)), field::WALL);
    assert_eq!(picture.colour_at(view.bullets().nth(1).unwrap().0), field::BULLET);
    assert!(view.figures().all(|one| picture.colour_at(one.place) == field::colour(view, one.player)));
    let (text, rtt) = (text(&picture.buffer), ada.net().stats().rtt.as_millis());
    for expected in ["ada ♥♥♥", &format!("round trip {rtt} ms"), "loss 0.0 %", "kB/s"] {
        assert!(text.contains(expected) && !text.contains(" 0.0 kB/s"), "no {expected} in {text}");
    }
    assert!(text.find("│ bo 7 0").unwrap() < text.find("│ ada 0 0").unwrap());
}

#[test]
fn any_size_draws_and_a_small_window_follows_the_player() {
    let mut game = Match::new();
    let ada = game.join("ada", [29.5, 29.5]);
    game.sim.run_for(secs(1));
    let view = game.view(&ada);
    for (width, height) in
        [0, 1, 23, 24, 56, 80, 200].into_iter().flat_map(|x| [0, 1, 10, 24, 70].map(|y| (x, y)))
    {
        let picture = Picture::of(view, &Meter::default(), width, height);
        assert_eq!(picture.camera.is_some(), width >= 24 && height >= 10);
        if picture.camera.is_some() {
            assert_eq!(picture.colour_at(Vec2::new(29.5, 29.5)), field::colour(view, view.me.unwrap()));
        }
    }
}

#[test]
fn a_name_stays_text() {
    let mut game = Match::new();
    let ada = game.join(" \u{1b}[2J\t\u{202e}é and much too long", [16.0, 15.0]);
    game.sim.run_for(secs(1));
    assert_eq!(game.fighter(&ada).name.chars().count(), 16);
    let text = text(&Picture::of(game.view(&ada), &Meter::default(), 100, 40).buffer);
    assert!(text.contains(r"\u{1b}[2J") && !text.contains(['\u{1b}', '\t', '\u{202e}']), "{text}");
}

#[test]
fn an_outage_shows_a_notice_until_it_is_over() {
    let mut game = Match::new();
    let ada = game.join("ada", [2.5, 14.5]);
    let shows_notice = |game: &mut Match| {
        game.sim.run_for(secs(5));
        text(&Picture::of(game.view(&ada), &Meter::default(), 80, 24).buffer).contains("Reconnecting")
    };
    assert!(!shows_notice(&mut game));
    game.sim.cut(&ada);
    assert!(shows_notice(&mut game));
    game.sim.mend(&ada);
    assert!(!shows_notice(&mut game));
}

#[test]
fn keys_hold_the_arrows_find_an_enemy_and_the_mouse_aims() {
    let (mut game, mut controls) = (Match::new(), Controls::default());
    let (ada, _bo) = (game.join("ada", [18.0, 9.0]), game.join("bo", [22.0, 10.0]));
    game.sim.run_for(secs(1));
    let view = game.view(&ada);
    let camera = Picture::of(view, &Meter::default(), 100, 40).camera;
    let mut after = |event: Event| {
        controls.handle(&event);
        let input = controls.input(view, camera);
        (input.direction.y.round(), input.rotation.round(), input.firing)
    };
    assert_eq!(after(Event::Key(KeyCode::Right.into())), (0.0, 14.0, true));
    assert_eq!(after(Event::Key(KeyCode::Char('W').into())), (-1.0, 14.0, true));
    assert_eq!(after(Event::Key(KeyCode::Left.into())), (-1.0, 180.0, true));
    assert_eq!(after(Event::Key(KeyCode::Char(' ').into())), (0.0, 180.0, false));
    let (Position { x: column, y: row }, _) = camera.unwrap().cell_at(Vec2::new(18.0, 30.0)).unwrap();
    let mouse = |kind| Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE });
    assert_eq!(after(mouse(MouseEventKind::Down(MouseButton::Left))), (0.0, 89.0, true));
    assert_eq!(after(mouse(MouseEventKind::Up(MouseButton::Left))), (0.0, 89.0, false));
}

#[test]
fn the_picker_lists_games() {
    let mut den = GameEntry::new("Den", "10.0.0.1:7100".parse().unwrap());
    (den.players, den.max_players) = (Some(3), Some(256));
    let mut terminal = Terminal::new(TestBackend::new(80, 24)).unwrap();
    terminal.draw(|frame| picker::draw(frame, &[den], 0)).unwrap();
    assert!(text(terminal.backend().buffer()).contains("Den 10.0.0.1:7100 3/256"));
}
