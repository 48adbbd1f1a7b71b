//! Lays out a frame: the field, the panels beside it and a notice on top.

use std::cmp::Reverse;
use std::time::Duration;

use netcore::{ClientNet, PlayerId, Stats, Time, printable};
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::prelude::*;
use ratatui::widgets::{Block, BorderType, Clear, Padding, Paragraph, Row, Table, Wrap};

use super::field::{self, Camera};
use crate::client::view::View;
use crate::game::KILLS_TO_WIN;

const SIDE_WIDTH: u16 = 26;
const SMALLEST: Size = Size::new(24, 10);
const HELP: &str = "wasd qezc run · arrows or mouse fire · space stop · esc quit";

/// The connection's figures, as of the last whole second.
#[derive(Default)]
pub struct Meter {
    stats: Stats,
    read_at: Time,
    /// Kilobytes a second, received and sent.
    rates: [f32; 2],
}

impl Meter {
    pub fn read(&mut self, net: &ClientNet) {
        let elapsed = net.time() - self.read_at;
        if elapsed >= Duration::from_secs(1) {
            let (new, old) = (net.stats(), &self.stats);
            let bytes = [(new.bytes_received, old.bytes_received), (new.bytes_sent, old.bytes_sent)];
            let rates = bytes.map(|(new, old)| new.saturating_sub(old) as f32 / 1e3 / elapsed.as_secs_f32());
            *self = Self { stats: new, read_at: net.time(), rates };
        }
    }
}

/// Returns where the field went, for the mouse.
pub fn draw(frame: &mut Frame, title: &str, view: &View, meter: &Meter, aim: f32) -> Option<Camera> {
    let whole = frame.area();
    if whole.width < SMALLEST.width || whole.height < SMALLEST.height {
        frame.render_widget(Paragraph::new("The window is too small").wrap(Wrap { trim: true }), whole);
        return None;
    }
    let (Some(level), Some(me)) = (&view.level, view.own_figure()) else {
        notice(frame, whole, format!("Joining {}", printable(title)).into());
        return None;
    };
    let side_width = if whole.width >= 2 * SIDE_WIDTH + 4 { SIDE_WIDTH } else { 0 };
    let room = Rect { width: whole.width - side_width, height: whole.height - 1, ..whole };
    let mut camera = Camera::new(room, level, me.place);
    let used = whole.centered(Length(camera.area.width + side_width), Length(camera.area.height + 1));
    let [top, help] = Layout::vertical([Fill(1), Length(1)]).areas(used);
    let side;
    [camera.area, side] = Layout::horizontal([Fill(1), Length(side_width)]).areas(top);
    let kills_height = if side.height >= 20 { 7 } else { 0 };
    let [scores, kills, network] = Layout::vertical([Fill(1), Length(kills_height), Length(6)]).areas(side);

    field::draw(frame.buffer_mut(), camera, level, view, aim);
    frame.render_widget(scoreboard(view, scores.height.saturating_sub(3).into()), scores);
    frame.render_widget(kill_feed(view), kills);
    frame.render_widget(gauges(title, meter), network);
    frame.render_widget(Line::from(HELP).centered().dim(), help);
    if view.is_reconnecting {
        notice(frame, camera.area, "Reconnecting…".light_red().into());
    } else if let Some((_, winner)) = view.winner {
        notice(frame, Rect { height: 5, ..camera.area }, name(view, winner) + " wins the round".into());
    } else if !me.fighter.is_alive() {
        notice(frame, Rect { height: 5, ..camera.area }, "Shot! Back in a moment".into());
    }
    Some(camera)
}

pub fn panel(title: &str) -> Block<'static> {
    let block = Block::bordered().border_type(BorderType::Rounded).border_style(field::WALL);
    block.padding(Padding::horizontal(1)).title(format!(" {} ", printable(title)).fg(Color::Reset).bold())
}

fn name(view: &View, player: PlayerId) -> Span<'static> {
    let name = view.latest(player).map_or("someone", |fighter| &fighter.name);
    printable(name).to_string().fg(field::colour(view, player))
}

fn scoreboard(view: &View, room: usize) -> Table<'static> {
    let mut ranking: Vec<_> = view.figures().collect();
    ranking.sort_by_key(|figure| (Reverse(figure.fighter.kills), figure.fighter.deaths));
    // One's own row is always among those that fit.
    if let Some(own) = ranking.iter().position(|figure| view.me == Some(figure.player)) {
        ranking.swap(own, own.min(room.saturating_sub(1)));
    }
    let row = |name: Span<'static>, [kills, deaths]: [String; 2]| {
        Row::new([name.into(), Line::from(kills).right_aligned(), Line::from(deaths).right_aligned()])
    };
    let rows = ranking.iter().map(|figure| {
        row(name(view, figure.player), [figure.fighter.kills, figure.fighter.deaths].map(|n| n.to_string()))
    });
    let header = row(format!("{} playing", ranking.len()).into(), ["K".into(), "D".into()]).dim();
    let block = panel(&format!("First to {KILLS_TO_WIN}"));
    Table::new(rows, [Fill(1), Length(2), Length(2)]).header(header).block(block)
}

fn kill_feed(view: &View) -> Paragraph<'static> {
    let line = |&[killer, victim]: &[PlayerId; 2]| name(view, killer) + " » ".dim() + name(view, victim);
    Paragraph::new(Text::from_iter(view.kills.iter().map(line))).block(panel("Kills"))
}

fn gauges(title: &str, Meter { stats, rates: [down, up], .. }: &Meter) -> Paragraph<'static> {
    let readings = [
        ("round trip", format!("{} ms", stats.rtt.as_millis())),
        ("loss", format!("{:.1} %", stats.loss * 100.0)),
        ("down", format!("{down:.1} kB/s")),
        ("up", format!("{up:.1} kB/s")),
    ];
    let lines = readings.map(|(what, reading)| format!("{what:10}").dim() + format!("{reading:>12}").into());
    Paragraph::new(Text::from_iter(lines)).block(panel(title))
}

fn notice(frame: &mut Frame, within: Rect, text: Line) {
    let area = within.centered(Length(text.width().min(200) as u16 + 4), Length(3));
    frame.render_widget(Clear, area);
    frame.render_widget(
        Paragraph::new(text.centered().bold()).block(Block::bordered().border_type(BorderType::Rounded)),
        area,
    );
}
