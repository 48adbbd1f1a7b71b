//! netcore alone, through its other interfaces and at small and large sizes.

mod calls;
mod joins;
mod objects;
mod rig;
mod ticks;

use anyhow::Result;
use comfy_table::{Table, presets};

use crate::report::{median, rounded};

struct Case {
    name: &'static str,
    unit: &'static str,
    /// What the size counts, and the sizes.
    sizes: (&'static str, &'static [usize]),
    measure: fn(usize) -> Result<f64>,
}

const PER_PLAYER: &str = "µs per player per tick";
const PER_CALL: &str = "ns per call";

#[rustfmt::skip]
static CASES: &[Case] = &[
    Case { name: "players", unit: PER_PLAYER, sizes: ("players", &[10, 100, 1000, 10_000]), measure: ticks::broadcasts },
    Case { name: "per-player", unit: PER_PLAYER, sizes: ("players", &[50, 500]), measure: ticks::per_player },
    Case { name: "groups", unit: PER_PLAYER, sizes: ("players", &[50, 500]), measure: ticks::groups },
    Case { name: "all-but-one", unit: "ns per delivery", sizes: ("players", &[20, 200]), measure: ticks::all_but_one },
    Case { name: "portable", unit: PER_PLAYER, sizes: ("players", &[10, 1000]), measure: ticks::portable },
    Case { name: "crowd-tuned", unit: PER_PLAYER, sizes: ("calls", &[20, 200]), measure: ticks::crowd_tuned },
    Case { name: "crowd-portable", unit: PER_PLAYER, sizes: ("calls", &[20, 200]), measure: ticks::crowd_portable },
    Case { name: "crowd-client", unit: "µs per tick", sizes: ("calls", &[20, 200]), measure: ticks::crowd_client },
    Case { name: "idle-poll", unit: "µs per poll", sizes: ("idle", &[10, 10_000]), measure: ticks::idle_poll },
    Case { name: "keep-alive", unit: "µs per player per s", sizes: ("idle", &[1000, 10_000]), measure: ticks::keep_alive },
    Case { name: "string", unit: PER_CALL, sizes: ("bytes", &[16, 4096]), measure: calls::string },
    Case { name: "bytes", unit: PER_CALL, sizes: ("bytes", &[16, 4096]), measure: calls::bytes },
    Case { name: "vector", unit: PER_CALL, sizes: ("structs", &[1, 256]), measure: calls::vector },
    Case { name: "requests", unit: PER_CALL, sizes: ("open", &[32, 3200]), measure: calls::requests },
    Case { name: "types", unit: PER_CALL, sizes: ("types", &[2, 200]), measure: calls::types },
    Case { name: "rush", unit: "ms until all are in", sizes: ("joiners", &[500, 5000]), measure: joins::rush },
    Case { name: "rush-ticks", unit: "ms latest tick", sizes: ("joiners", &[500, 5000]), measure: joins::rush_ticks },
    Case { name: "late-join", unit: "ms", sizes: ("buffered", &[10_000, 100_000]), measure: joins::late_join },
    Case { name: "unchanged", unit: PER_PLAYER, sizes: ("objects", &[10_000, 100_000]), measure: objects::unchanged },
    Case { name: "world", unit: PER_PLAYER, sizes: ("objects", &[1000, 10_000, 100_000]), measure: objects::world },
];

pub fn names() -> impl Iterator<Item = &'static str> {
    CASES.iter().map(|case| case.name)
}

/// Times the cases named, or all. `quick` takes only the smallest size of each.
pub fn run(names: &[String], runs: usize, quick: bool) -> Result<String> {
    crate::os::process::allow_all_descriptors()?;
    let mut table = Table::new();
    table.load_style(presets::ASCII_MARKDOWN).set_header(["case", "unit", "size: figure"]);
    for case in CASES.iter().filter(|case| names.is_empty() || names.iter().any(|name| name == case.name)) {
        let (counted, sizes) = case.sizes;
        let mut figures = Vec::new();
        for &size in if quick { &sizes[..1] } else { sizes } {
            eprintln!("{} at {size} {counted}", case.name);
            let samples = (0..runs).map(|_| (case.measure)(size)).collect::<Result<_>>()?;
            figures.extend(median(samples).map(|figure| format!("{size} {counted}: {}", rounded(figure))));
        }
        table.add_row([case.name, case.unit, &figures.join("; ")]);
    }
    Ok(table.to_string())
}
