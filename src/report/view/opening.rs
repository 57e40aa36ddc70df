//! The lists `fits` and `failed` of a template's context.

use super::counts::list_nonzero;
use crate::analysis::tally::Tally;
use crate::domain::record::Outcome;
use crate::domain::run::{Entry, Run, by_model};
use crate::domain::target::{Fit, Target};
use crate::domain::threshold::{Level, Verdict};
use crate::domain::units::{bytes, count};
use crate::report::judged::judged_thresholds;

/// How many models or thresholds are named. Any further ones are only counted.
const MAX_NAMED: usize = 8;

/// One sentence for the models that are safe in every case, then one for each other model.
/// Empty without a target.
pub fn what_fits(run: &Run) -> Vec<String> {
    let Some(target) = &run.experiment.target else { return Vec::new() };

    let mut safe_models = Vec::new();
    let mut about_other_models = Vec::new();
    for entries in by_model(&run.entries) {
        let model = entries[0].case.model();
        let counts = FitCounts::of(entries, target);
        if counts.on_host > 0 && counts.oom == 0 {
            about_other_models.push(format!(
                "{model} ran on the CPU. Its figure is host memory, which says nothing of a card."
            ));
        } else if counts.safe == counts.cases {
            safe_models.push(model);
        } else {
            let cases = count(counts.cases, "case");
            about_other_models.push(format!("{model}, of {cases}: {}.", counts.describe()));
        }
    }

    let mut sentences = Vec::new();
    if !safe_models.is_empty() {
        sentences.push(describe_safe_models(&safe_models, target));
    }
    sentences.extend(abridge(about_other_models, "model"));
    sentences
}

fn describe_safe_models(models: &[&str], target: &Target) -> String {
    let card = target.gpu.clone().unwrap_or_else(|| bytes(target.memory));
    let models =
        if models.len() <= MAX_NAMED { models.join(", ") } else { count(models.len(), "model") };
    format!("Safe on {card} in every case tried: {models}.")
}

/// How one model's cases fit the target.
#[derive(Default)]
struct FitCounts {
    /// Searches are left out.
    cases: usize,
    safe: usize,
    tight: usize,
    critical: usize,
    oom: usize,
    /// Those that fit, by another program's memory on a CPU.
    on_host: usize,
}

impl FitCounts {
    fn of(entries: &[Entry], target: &Target) -> Self {
        let mut counts = Self::default();
        for entry in entries {
            if !entry.case.is_search() {
                counts.cases += 1;
            }
            let Some(record) = &entry.record else { continue };
            match record.fit(Some(target)) {
                Some(_) if record.has_only_host_memory() => counts.on_host += 1,
                Some(Fit::Safe) => counts.safe += 1,
                Some(Fit::Tight) => counts.tight += 1,
                Some(Fit::Critical) => counts.critical += 1,
                None if record.outcome == Outcome::Oom => counts.oom += 1,
                None => {}
            }
        }
        counts
    }

    /// "2 safe, 1 oom".
    fn describe(&self) -> String {
        let with_result = self.safe + self.tight + self.critical + self.oom + self.on_host;
        list_nonzero(&[
            ("safe", self.safe),
            ("tight", self.tight),
            ("critical", self.critical),
            ("oom", self.oom),
            ("within it by host memory", self.on_host),
            ("without a result", self.cases - with_result),
        ])
    }
}

/// Crashes and timeouts, then the cases that did not fit, then each threshold that failed.
pub fn what_failed(run: &Run, tally: &Tally) -> Vec<String> {
    let mut sentences = Vec::new();

    let faults = tally.crashed + tally.timeout;
    if faults > 0 {
        sentences.push(format!("{} crashed or timed out.", count(faults, "case")));
    }

    let first_oom = run.records().find(|(_, record)| record.outcome == Outcome::Oom);
    if let Some((case, _)) = first_oom {
        sentences.push(format!("{} ended as oom, first {case}.", count(tally.oom, "case")));
    }

    sentences.extend(abridge(describe_failed_thresholds(run), "threshold"));
    sentences
}

/// Those at level `error` come first.
fn describe_failed_thresholds(run: &Run) -> Vec<String> {
    let mut thresholds = judged_thresholds(run);
    thresholds.sort_by_key(|judged| judged.threshold.level);

    let mut sentences = Vec::new();
    for judged in thresholds {
        let failures = judged.with_verdict(Verdict::Fail).count();
        if failures > 0 {
            let name = &judged.threshold.name;
            let verb = if judged.threshold.level == Level::Warn { "warns" } else { "fails" };
            sentences.push(format!("\"{name}\" {verb} in {}.", count(failures, "case")));
        }
    }
    sentences
}

/// Replaces the end of a long list with a sentence such as "And 3 more models."
fn abridge(mut sentences: Vec<String>, noun: &str) -> Vec<String> {
    if sentences.len() > MAX_NAMED {
        let omitted = sentences.len() - MAX_NAMED;
        sentences.truncate(MAX_NAMED);
        sentences.push(format!("And {}.", count(omitted, &format!("more {noun}"))));
    }
    sentences
}
