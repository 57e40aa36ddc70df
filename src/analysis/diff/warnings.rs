//! The doubts about the new run's figures, and the ways in which two runs differ that have nothing
//! to do with the code.

use std::collections::{BTreeSet, HashMap};

use super::criteria::are_interleaved;
use crate::analysis::doubts;
use crate::domain::note::NoteKind;
use crate::domain::run::{Run, Status};
use crate::domain::target::Target;

/// Something that two runs have to share for their diff to be fair.
struct Condition {
    plural_name: &'static str,
    describe: fn(&Run) -> String,
}

const CONDITIONS: [Condition; 7] = [
    Condition { plural_name: "experiments", describe: |run| run.experiment.name.clone() },
    Condition { plural_name: "devices", describe: devices },
    Condition { plural_name: "hosts", describe: hosts },
    Condition { plural_name: "targets", describe: target },
    Condition { plural_name: "candle versions", describe: |run| run.info.candle_version.clone() },
    Condition { plural_name: "--only filters", describe: filters },
    Condition { plural_name: "environments", describe: environment },
];

pub fn between(base: &Run, new: &Run) -> Vec<String> {
    let mut warnings = doubts::of(new);
    if base.info.uuid == new.info.uuid {
        warnings.push("Both sides are the same run.".into());
    }
    if base.is_prediction() != new.is_prediction() {
        warnings.push(
            "One side is a prediction and the other a measurement, \
             so nothing here is a regression."
                .into(),
        );
    }
    // A side that ran no case has no device or host.
    if has_run_a_case(base) && has_run_a_case(new) {
        for Condition { plural_name, describe } in CONDITIONS {
            let before = describe(base);
            let after = describe(new);
            if before != after {
                warnings.push(format!("The {plural_name} differ: {before} before, {after} now."));
            }
        }
    }
    if secrets_differ(base, new) {
        warnings.push(
            "The tokens or passwords differ. Cases that only those tell apart are matched by their \
             order in the spec."
                .into(),
        );
    }
    if threads_differ(base, new) {
        warnings.push("The runs used different numbers of threads.".into());
    }
    for (side, status) in [("base", base.info.status), ("new", new.info.status)] {
        if status != Status::Finished {
            warnings.push(format!(
                "The {side} run is {status}, and its missing cases are not compared."
            ));
        }
    }
    for (side, shard) in [("base", base.info.shard), ("new", new.info.shard)] {
        if let Some(shard) = shard {
            warnings.push(format!(
                "The {side} run is only shard {shard}; \"runner merge\" joins a run's shards."
            ));
        }
    }
    if are_interleaved(base, new) {
        warnings.extend(shared_code(base, new));
    }
    warnings
}

/// A sentence for each file that both sides ran.
fn shared_code(base: &Run, new: &Run) -> Vec<String> {
    let mut texts = BTreeSet::new();
    for (case, record) in base.records().chain(new.records()) {
        for note in &record.notes {
            if note.kind == NoteKind::SharedCode {
                texts.insert(format!("For {}, {note}.", case.model()));
            }
        }
    }
    Vec::from_iter(texts)
}

fn has_run_a_case(run: &Run) -> bool {
    run.records().next().is_some()
}

/// A digest is salted with its experiment's name, so those of two names cannot be compared.
fn secrets_differ(base: &Run, new: &Run) -> bool {
    let Some(before) = &base.experiment.secrets_digest else { return false };
    let Some(after) = &new.experiment.secrets_digest else { return false };
    base.experiment.name == new.experiment.name && before != after
}

/// Whether a model that both runs have was given another number of threads.
fn threads_differ(base: &Run, new: &Run) -> bool {
    let mut base_threads = HashMap::new();
    for model in &base.experiment.models {
        base_threads.insert(&model.name, model.measure.threads);
    }
    new.experiment.models.iter().any(|model| {
        base_threads.get(&model.name).is_some_and(|&threads| threads != model.measure.threads)
    })
}

fn devices(run: &Run) -> String {
    join_distinct(run.machines().iter().map(|machine| machine.title()))
}

fn hosts(run: &Run) -> String {
    join_distinct(run.machines().iter().filter_map(|machine| machine.host.name.clone()))
}

fn target(run: &Run) -> String {
    run.experiment.target.as_ref().map_or("none".into(), Target::in_full)
}

fn filters(run: &Run) -> String {
    join_distinct(run.info.filters.iter().cloned())
}

fn environment(run: &Run) -> String {
    join_distinct(run.info.environment.iter().map(|(name, value)| format!("{name}={value}")))
}

/// "a and b", in alphabetical order and without repeats, or "none".
fn join_distinct(items: impl Iterator<Item = String>) -> String {
    let distinct: BTreeSet<String> = items.collect();
    if distinct.is_empty() {
        return "none".into();
    }
    Vec::from_iter(distinct).join(" and ")
}
