//! Advice for the cases that do not fit, or that fit with too little memory to spare.

use super::alternatives::{self, Alternatives};
use super::piece::Advice;
use super::{spec_changes, trials};
use crate::domain::metric::Metric;
use crate::domain::record::{Outcome, Trial};
use crate::domain::run::{Entry, Run, series};
use crate::kinds;

/// At most this many cases get advice of their own.
const MAX_ADVISED_CASES: usize = 8;

/// One piece of advice for each case that [`cases_to_advise`] picks, after those that `--advise` has
/// tried to help. The variants of one case share a piece.
pub fn about_unsafe_cases(run: &Run) -> Vec<Advice> {
    let mut advised: Vec<&Entry> = Vec::new();
    let mut advice = Vec::new();
    for series in series(&run.entries) {
        for entry in series.iter().filter(|entry| trials_of(entry).is_some()) {
            advised.push(entry);
            advice.extend(about_case(run, series, entry));
        }
    }
    if run.is_prediction() && trials::could_help(run) {
        let text =
            "Add --advise to predict the ways to save memory, for each model's smallest oom case.";
        advice.push(text.to_owned().into());
    }
    let max_advised = advised.len() + MAX_ADVISED_CASES;
    for series in series(&run.entries) {
        for entry in cases_to_advise(run, series) {
            if advised.iter().any(|other| alternatives::is_variant(&other.case, &entry.case)) {
                continue;
            }
            if advised.len() == max_advised {
                let text = "More cases are short of room; the budget tables have them.";
                advice.push(text.to_owned().into());
                return advice;
            }
            if let Some(piece) = about_case(run, series, entry) {
                advised.push(entry);
                advice.push(piece);
            }
        }
    }
    advice
}

/// The smallest batch of a series that is not safe, and the smallest that does not fit at all.
fn cases_to_advise<'a>(run: &Run, series: &'a [Entry]) -> Vec<&'a Entry> {
    let mut not_safe: Vec<&Entry> =
        series.iter().filter(|entry| alternatives::is_safe(run, entry) == Some(false)).collect();
    not_safe.sort_by_key(|entry| entry.case.batch_size);

    let mut cases = Vec::new();
    if let Some(&smallest) = not_safe.first() {
        cases.push(smallest);
    }
    if let Some(&smallest_oom) = not_safe.iter().find(|entry| is_oom(entry)) {
        cases.push(smallest_oom);
    }
    cases
}

fn trials_of(entry: &Entry) -> Option<&[Trial]> {
    entry.record.as_ref()?.trials.as_deref()
}

fn is_oom(entry: &Entry) -> bool {
    entry.record.as_ref().is_some_and(|record| record.outcome == Outcome::Oom)
}

fn describe_oom(entry: &Entry) -> String {
    let case = &entry.case;
    let reason = entry.record.as_ref().and_then(|record| record.reason.as_ref()?.lines().next());
    match reason {
        Some(reason) => format!("{case} is oom: {}.", reason.trim_end_matches('.')),
        None => format!("{case} is oom."),
    }
}

/// `series` holds the case of `entry` at every batch size. Absent if the case fits, and there is
/// nothing to suggest.
fn about_case(run: &Run, series: &[Entry], entry: &Entry) -> Option<Advice> {
    let case = &entry.case;
    let alternatives = Alternatives::find(run, series, entry);
    let mut sentences = Vec::new();

    let target = run.experiment.target.as_ref();
    match entry.record.as_ref().and_then(|record| record.fit(target)) {
        Some(fit) => sentences.push(format!("{case} is {fit}.")),
        None => sentences.push(describe_oom(entry)),
    }

    if let Some(trials) = trials_of(entry) {
        sentences.push(trials::describe(case, trials, target));
    }

    let descriptions = alternatives.describe();
    if !descriptions.is_empty() {
        sentences.push(format!("Safe instead: {}.", descriptions.join("; ")));
    }

    let mut toml = Vec::new();
    let mut aims = Vec::new();
    if let Some(largest) = series.iter().find_map(|entry| entry.figure(Metric::MaxBatchSize)) {
        if largest.value > 0.0 {
            let basis = if kinds::is_judged_by_host_memory(case) { ", by host memory" } else { "" };
            sentences.push(format!("The largest safe batch is {}{basis}.", largest.text()));
        } else {
            sentences.push("No batch is safe.".into());
        }
    } else if alternatives.smaller_batch.is_none() && case.batch_size > Some(1) {
        aims.push("find a safe batch");
        toml.push("max_batch = true".into());
    }

    let mut model = "the model";
    let is_for_advise = run.is_prediction() && is_oom(entry);
    if alternatives.safe_variants.is_empty() && !is_for_advise {
        let keys = spec_changes::suggest(run, case, alternatives.has_other_variants);
        if !keys.is_empty() {
            aims.push("try other ways");
            toml.extend(keys);
            if !case.definition.swept.is_empty() {
                model = "a copy of the model, without its sweep";
            }
        }
    }
    if !aims.is_empty() {
        sentences.push(format!("To {}, add to {model}:", aims.join(" and ")));
    }
    if sentences.len() == 1 && !is_oom(entry) {
        return None;
    }
    Some(Advice { text: sentences.join(" "), toml, was_tried: trials_of(entry).is_some() })
}
