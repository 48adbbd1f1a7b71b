//! The figures, and how netcore stands among them.

pub mod chart;
pub mod table;

use anyhow::Result;
use serde::Serialize;

use crate::systems::{FLOOR, SUBJECT, System};
use crate::workloads::{Metric, Rival};

pub struct Results {
    systems: Vec<&'static System>,
    rows: Vec<Row>,
    /// The runs that failed in every attempt.
    pub failures: Vec<String>,
}

struct Row {
    metric: &'static Metric,
    samples: Vec<(&'static System, f64)>,
}

impl Results {
    pub fn new(systems: &[&'static System]) -> Self {
        Self { systems: systems.to_vec(), rows: Vec::new(), failures: Vec::new() }
    }

    pub fn record(&mut self, system: &'static System, figures: &[(&'static Metric, f64)]) {
        for &(metric, value) in figures.iter().filter(|(_, value)| value.is_finite()) {
            match self.rows.iter_mut().find(|row| row.metric.name == metric.name) {
                Some(row) => row.samples.push((system, value)),
                None => self.rows.push(Row { metric, samples: vec![(system, value)] }),
            }
        }
    }

    pub fn to_json(&self) -> Result<String> {
        #[derive(Serialize)]
        struct Entry {
            workload: &'static str,
            system: &'static str,
            median: f64,
            unit: &'static str,
        }
        let entries = self.rows.iter().flat_map(|row| {
            let Metric { name: workload, unit, .. } = *row.metric;
            self.systems.iter().filter_map(move |system| {
                Some(Entry { workload, system: system.name, median: row.median(system.name)?, unit })
            })
        });
        Ok(serde_json::to_string_pretty(&entries.collect::<Vec<_>>())?)
    }
}

impl Row {
    /// Those of `systems` that can run this row's workload.
    fn entrants(&self, systems: &[&'static System]) -> Vec<&'static System> {
        systems.iter().copied().filter(|system| system.life(self.metric).is_some()).collect()
    }

    fn median(&self, name: &str) -> Option<f64> {
        median(
            self.samples.iter().filter(|(system, _)| system.name == name).map(|&(_, value)| value).collect(),
        )
    }

    /// How many times better one system is than another.
    fn lead(&self, of: &str, over: &str) -> Option<f64> {
        let ratio = self.median(of)? / self.median(over)?;
        Some(if self.metric.more_is_better { ratio } else { ratio.recip() })
    }

    /// The rival's name, and how many times better netcore is.
    fn lead_over_rival(&self) -> Option<(&'static str, f64)> {
        let rivals =
            self.samples.iter().map(|&(system, _)| system).filter(|system| match self.metric.rival {
                Rival::Best => system.is_peer(),
                Rival::BestEncrypted => system.is_peer() && system.encrypted,
                Rival::Named(name) => system.name == name,
            });
        let leads = rivals.filter_map(|rival| Some((rival.name, self.lead(SUBJECT, rival.name)?)));
        leads.min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// netcore's lead over its rival, the target, and its distance from the floor, where known.
    fn verdicts(&self) -> [Option<String>; 3] {
        let (lead, target) = (self.lead_over_rival(), self.metric.target);
        [
            lead.map(|(rival, lead)| format!("{lead:.2}x {rival}")),
            lead.zip(target).map(|((_, lead), target)| {
                format!("{target}x {}", if lead >= target { "met" } else { "missed" })
            }),
            self.lead(FLOOR, SUBJECT).map(|lead| format!("{lead:.2}x")),
        ]
    }
}

pub fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    let upper = values.get(values.len() / 2)?;
    Some(upper.midpoint(values[(values.len() - 1) / 2]))
}

/// About three significant digits.
pub fn rounded(value: f64) -> String {
    let decimals = [10.0, 100.0].into_iter().filter(|&limit| value < limit).count();
    format!("{value:.decimals$}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workloads::Workload;

    fn verdicts(workload: &str) -> [String; 3] {
        let others = [("renet", 12.0), ("enet", 6.0), ("quinn", 24.0), (FLOOR, 2.0)];
        let mut samples = others.map(|(name, value)| (System::named(name).unwrap(), value)).to_vec();
        samples.extend([100.0, 3.0, 1.0, 5.0].map(|value| (System::named(SUBJECT).unwrap(), value)));
        Row { metric: &Workload::named(workload).unwrap().metric, samples }.verdicts().map(Option::unwrap)
    }

    #[test]
    fn the_median_is_held_against_the_right_peer() {
        assert_eq!(verdicts("tick"), ["1.50x enet", "2x missed", "2.00x"]);
        assert_eq!(verdicts("idle"), ["3.00x renet", "2.5x met", "2.00x"]);
        assert_eq!(verdicts("bulk"), ["0.17x quinn", "1.25x missed", "0.50x"]);
    }
}
