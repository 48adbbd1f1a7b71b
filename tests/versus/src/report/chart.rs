//! The results as SVG: a small bar chart for each row.

use svg::Document;
use svg::node::element::{Group, Rectangle, Text};

use super::{Results, Row, rounded};
use crate::systems::{FLOOR, SUBJECT, System};

const COLUMNS: usize = 3;
const MARGIN: usize = 20;
const PANEL_WIDTH: usize = 310;
/// Room above and below a panel's bars.
const HEADING: usize = 42;
const FOOTING: usize = 46;
const LINE: usize = 20;
const BAR_START: usize = 92;
const LONGEST_BAR: f64 = 150.0;

const INK: &str = "#1f2328";
const MUTED: &str = "#656d76";
const ACCENT: &str = "#0969da";

pub fn render(results: &Results, caption: &str) -> String {
    let bars = results.rows.iter().map(|row| row.entrants(&results.systems).len()).max().unwrap_or(0);
    let panel_height = HEADING + bars * LINE + FOOTING;
    let width = 2 * MARGIN + COLUMNS * PANEL_WIDTH;
    let height = 2 * MARGIN + results.rows.len().div_ceil(COLUMNS) * panel_height + LINE;
    let mut chart = Document::new()
        .set("viewBox", (0, 0, width, height))
        .set("width", width)
        .set("height", height)
        .set("font-family", "Helvetica, Arial, sans-serif")
        .set("font-size", 12)
        // A background of its own keeps it legible on a dark page.
        .add(Rectangle::new().set("width", width).set("height", height).set("fill", "white"));
    for (index, row) in results.rows.iter().enumerate() {
        let (x, y) = (MARGIN + index % COLUMNS * PANEL_WIDTH, MARGIN + index / COLUMNS * panel_height);
        chart = chart
            .add(panel(row, &row.entrants(&results.systems)).set("transform", format!("translate({x} {y})")));
    }
    let plaintext = results.systems.iter().filter(|system| !system.encrypted);
    let notes: String = plaintext.map(|system| format!(" {} does not encrypt.", system.name)).collect();
    chart.add(text(&format!("{caption}{notes}"), MARGIN, height - MARGIN, MUTED)).to_string()
}

fn panel(row: &Row, systems: &[&System]) -> Group {
    let better = if row.metric.more_is_better { "higher" } else { "lower" };
    let mut panel = Group::new()
        .add(text(row.metric.name, 0, 14, INK).set("font-size", 15).set("font-weight", "bold"))
        .add(text(&format!("{}, {better} is better", row.metric.unit), 0, 31, MUTED));

    let largest =
        systems.iter().filter_map(|system| row.median(system.name)).fold(f64::MIN_POSITIVE, f64::max);
    for (index, system) in systems.iter().enumerate() {
        let (top, median) = (HEADING + index * LINE, row.median(system.name));
        let length = median.map_or(0, |median| (median / largest * LONGEST_BAR).ceil() as usize);
        let colour = match system.name {
            SUBJECT => ACCENT,
            FLOOR => "#d0d7de",
            _ => "#8c959f",
        };
        let bar = Rectangle::new().set("x", BAR_START).set("y", top).set("width", length).set("height", 14);
        panel = panel
            .add(text(system.name, 0, top + 11, INK))
            .add(bar.set("rx", 2).set("fill", colour))
            .add(text(&median.map_or("failed".into(), rounded), BAR_START + length + 6, top + 11, INK));
    }

    let [lead, target, floor] = row.verdicts();
    let parts =
        [lead, target.map(|target| format!("target {target}")), floor.map(|by| format!("{by} from floor"))];
    let verdict = parts.into_iter().flatten().collect::<Vec<_>>().join(" · ");
    panel.add(text(&verdict, 0, HEADING + systems.len() * LINE + 12, ACCENT).set("font-size", 11))
}

fn text(content: &str, x: usize, y: usize, colour: &str) -> Text {
    Text::new(content).set("x", x).set("y", y).set("fill", colour)
}
