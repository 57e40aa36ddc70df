//! The sentences that open a report: what fits, and what failed.

use crate::domain::record::Outcome;
use crate::domain::run::{Entry, Run, by_model};
use crate::domain::target::Fit;
use crate::domain::threshold::{Level, Verdict};
use crate::domain::units::{bytes, count};

const MAX_LINES: usize = 8;

fn capped(mut lines: impl Iterator<Item = String>, noun: &str) -> Vec<String> {
    let mut kept: Vec<String> = lines.by_ref().take(MAX_LINES).collect();
    kept.extend(
        Some(lines.count())
            .filter(|&more| more > 0)
            .map(|more| format!("And {}.", count(more, &format!("more {noun}")))),
    );
    kept
}

/// A line for each model that has a case which is not safe, after one for all the others.
pub fn fits(run: &Run) -> Vec<String> {
    let Some(target) = &run.experiment.target else { return Vec::new() };
    // A search has no size of its own.
    let sized =
        |entries: &[Entry]| entries.iter().filter(|entry| entry.case.batch_size.is_some()).count();
    let tally = |entries: &[Entry]| {
        let records = || entries.iter().filter_map(|entry| entry.record.as_ref());
        let with = |fit| records().filter(|record| record.fit(Some(target)) == Some(fit)).count();
        let too_big = records().filter(|record| record.outcome == Outcome::Oom).count();
        let known = [
            (with(Fit::Safe), "safe"),
            (with(Fit::Tight), "tight"),
            (with(Fit::Critical), "critical"),
            (too_big, "too big"),
        ];
        let unknown = sized(entries) - known.iter().map(|(amount, _)| amount).sum::<usize>();
        let parts = known
            .into_iter()
            .chain([(unknown, "without a result")])
            .filter(|(amount, _)| *amount > 0);
        (
            known[0].0 == sized(entries),
            parts.map(|(amount, word)| format!("{amount} {word}")).collect::<Vec<_>>().join(", "),
        )
    };
    let models = by_model(&run.entries)
        .map(|entries| (entries[0].case.model(), sized(entries), tally(entries)));
    let (safe, others): (Vec<_>, Vec<_>) = models.partition(|(.., (is_safe, _))| *is_safe);
    let card = target.gpu.clone().unwrap_or_else(|| bytes(target.memory));
    let names = match safe.len() {
        0 => None,
        1..=MAX_LINES => Some(safe.iter().map(|(name, ..)| *name).collect::<Vec<_>>().join(", ")),
        many => Some(count(many, "model")),
    };
    let others = others
        .into_iter()
        .map(|(name, cases, (_, parts))| format!("{name}, of {}: {parts}.", count(cases, "case")));
    names
        .map(|names| format!("Safe on {card} in every case tried: {names}."))
        .into_iter()
        .chain(capped(others, "model"))
        .collect()
}

/// Faults and cases that did not fit, then each threshold that failed, errors before warnings.
pub fn failed(run: &Run) -> Vec<String> {
    let faults = run.records().filter(|(_, record)| record.outcome.is_fault()).count();
    let mut failures = Vec::new();
    for group in run.judgements.chunk_by(|a, b| a.threshold == b.threshold) {
        let threshold = &run.experiment.thresholds[group[0].threshold];
        let cases = group.iter().filter(|judgement| judgement.verdict == Verdict::Fail).count();
        let verb = if threshold.level == Level::Warn { "warns" } else { "fails" };
        failures.extend((cases > 0).then(|| {
            (threshold.level, format!("\"{}\" {verb} in {}.", threshold.name, count(cases, "case")))
        }));
    }
    failures.sort_by_key(|(level, _)| *level);
    let faults = (faults > 0).then(|| format!("{} crashed or timed out.", count(faults, "case")));
    let too_big = run.records().filter(|(_, record)| record.outcome == Outcome::Oom);
    let too_big = too_big
        .clone()
        .next()
        .map(|(case, _)| format!("{} did not fit, first {case}.", count(too_big.count(), "case")));
    faults
        .into_iter()
        .chain(too_big)
        .chain(capped(failures.into_iter().map(|(_, line)| line), "threshold"))
        .collect()
}
