//! The results as a Markdown table, which also reads well in a terminal.

use comfy_table::{CellAlignment, Table, presets};

use super::{Results, rounded};
use crate::systems::SUBJECT;

const VERDICTS: [&str; 3] = ["times better than", "target", "from the floor"];

pub fn render(results: &Results) -> String {
    let names = || results.systems.iter().map(|system| system.name);
    let compares = results.rows.iter().any(|row| row.median(SUBJECT).is_some());

    let mut table = Table::new();
    table.load_style(presets::ASCII_MARKDOWN);
    table.set_header(
        ["workload", "unit"].into_iter().chain(names()).chain(VERDICTS.into_iter().filter(|_| compares)),
    );
    for row in &results.rows {
        let labels = [row.metric.name, row.metric.unit].map(|label| Some(label.to_owned()));
        let medians = names().map(|name| row.median(name).map(rounded));
        let cells = labels.into_iter().chain(medians).chain(row.verdicts().into_iter().filter(|_| compares));
        table.add_row(cells.map(|cell| cell.unwrap_or_else(|| "-".into())));
    }
    table.column_iter_mut().skip(2).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    table.to_string()
}
