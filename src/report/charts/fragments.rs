//! Charts of quality against the fragments that are loaded.

use super::axis::Scale;
use super::shapes::{Chart, Dot, Key, Plot};
use super::{COLORS, lines, positive};
use crate::domain::case::show;
use crate::domain::metric::Metric;
use crate::domain::run::Entry;
use crate::domain::units::Unit;

fn plot(title: &str, scale: Scale) -> Plot {
    Plot {
        title: title.into(),
        x_title: "fragments loaded",
        x: (Scale::Linear, Unit::Ratio),
        y: (scale, Unit::Ratio),
        names: Vec::new(),
        limits: Vec::new(),
    }
}

/// A line for each matrix that is swept over `loaded`.
pub fn cosine(entries: &[Entry]) -> Option<Chart> {
    let mut found: Vec<(Key, Vec<Dot>)> = Vec::new();
    for entry in entries {
        let (case, loaded) = (
            &entry.case,
            entry.case.definition.params.get("loaded").and_then(|loaded| loaded.as_f64()),
        );
        let Some((loaded, figure)) = loaded.zip(positive(entry, Metric::WeightCosine)) else {
            continue;
        };
        let others = case.definition.swept_params().filter(|(key, _)| *key != "loaded");
        let name = others.fold(case.precision.to_string(), |name, (key, value)| {
            format!("{name} {key}={}", show(value))
        });
        let dot = Dot::new(loaded, figure.value, format!("{case}: {}", figure.text()));
        match found.iter_mut().find(|(key, _)| key.name == name) {
            Some((_, dots)) => dots.insert(dots.partition_point(|other| other.x < loaded), dot),
            None => {
                found.push((Key { name, color: found.len() % COLORS, dashed: false }, vec![dot]))
            }
        }
    }
    plot("Cosine against fragments", Scale::Linear).draw(found.into_iter())
}

pub fn perplexity(entries: &[Entry]) -> Option<Chart> {
    let dots = |series: &[Entry]| {
        let levels = series[0].record.iter().flat_map(|record| &record.curves.levels);
        let text = |loaded, value| {
            format!("{}: {} with {loaded} fragments", series[0].case, Unit::Ratio.format(value))
        };
        levels
            .map(|level| {
                Dot::new(
                    level.loaded as f64,
                    level.perplexity,
                    text(level.loaded, level.perplexity),
                )
            })
            .collect()
    };
    plot("Perplexity as fragments arrive", Scale::Logarithmic).draw(lines(entries, dots))
}
