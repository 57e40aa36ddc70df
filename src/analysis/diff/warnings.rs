//! The ways in which two runs differ that have nothing to do with the code.

use std::collections::BTreeSet;

use crate::domain::run::{Run, Status};
use crate::domain::target::Target;

type Trait = (&'static str, fn(&Run) -> String);

const TRAITS: [Trait; 7] = [
    ("experiments", |run| run.experiment.name.clone()),
    ("devices", |run| listing(run.machines().iter().map(|machine| machine.title()))),
    ("hosts", |run| listing(run.machines().iter().filter_map(|machine| machine.host.name.clone()))),
    ("targets", |run| listing(run.experiment.target.iter().map(Target::in_full))),
    ("candle versions", |run| run.info.candle_version.clone()),
    ("--only filters", |run| listing(run.info.filters.iter().cloned())),
    ("environments", |run| {
        listing(run.info.environment.iter().map(|(name, value)| format!("{name}={value}")))
    }),
];

fn listing(items: impl Iterator<Item = String>) -> String {
    let items: Vec<String> = items.collect::<BTreeSet<_>>().into_iter().collect();
    if items.is_empty() { "none".into() } else { items.join(" and ") }
}

pub fn of(base: &Run, new: &Run) -> Vec<String> {
    let mut warnings = Vec::new();
    if base.info.uuid == new.info.uuid {
        warnings.push("Both sides are the same run.".into());
    }
    if base.is_prediction() != new.is_prediction() {
        warnings.push("One side is a prediction and the other a measurement, so nothing here is a regression.".into());
    }
    let run_cases = [base, new].iter().all(|run| run.records().next().is_some());
    for (name, describe) in TRAITS {
        let (before, after) = (describe(base), describe(new));
        // A side without a case has no device or host.
        if before != after && run_cases {
            warnings.push(format!("The {name} differ: {before} before, {after} now."));
        }
    }
    let threads =
        |run: &Run, model: &str| run.experiment.model(model).map(|model| model.measure.threads);
    if new.experiment.models.iter().any(|model| {
        threads(base, &model.name).is_some_and(|before| before != model.measure.threads)
    }) {
        warnings.push("The runs used different numbers of threads.".into());
    }
    for (side, run) in [("base", base), ("new", new)]
        .into_iter()
        .filter(|(_, run)| run.info.status != Status::Finished)
    {
        warnings.push(format!(
            "The {side} run is {}, and its missing cases are not compared.",
            run.info.status
        ));
    }
    warnings
}
