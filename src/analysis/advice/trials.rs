//! The ways to save memory that `--advise` predicts, and what to say of the results.

use crate::domain::case::{Case, Mode, Params, Precision, show};
use crate::domain::metric::Metric;
use crate::domain::record::{OomCause, Outcome, Record, Trial};
use crate::domain::run::{Entry, Run};
use crate::domain::target::Target;
use crate::domain::units::{Unit, count};
use crate::kinds;

/// What to change about a case.
#[derive(Clone, PartialEq)]
pub struct Saving {
    pub precision: Precision,
    pub params: Params,
}

impl Saving {
    pub fn apply(&self, case: &Case) -> Case {
        let mut changed = Case { precision: self.precision, ..case.clone() };
        for (param, value) in &self.params {
            changed = changed.with_param(param, value.clone());
        }
        changed
    }

    pub fn into_trial(self, record: &Record) -> Trial {
        Trial {
            precision: self.precision,
            params: self.params,
            outcome: record.outcome,
            peak_memory: record.value(Metric::PeakMemory),
            target_share: record.value(Metric::TargetShare),
            doubt: record.notes.iter().find(|note| note.casts_doubt()).map(ToString::to_string),
        }
    }
}

/// For each model, the position of the case that needs least of those that do not fit.
pub fn smallest_failures(run: &Run) -> Vec<usize> {
    let need = |&position: &usize| {
        let entry = &run.entries[position];
        let peak = entry.figure(Metric::PeakMemory).map_or(u64::MAX, |peak| peak.value as u64);
        (peak, entry.case.batch_size)
    };
    let does_not_fit = |&position: &usize| {
        let entry = &run.entries[position];
        let cause = entry.record.as_ref().and_then(|record| record.oom_cause);
        !entry.case.is_search() && cause.is_some_and(|cause| cause != OomCause::Host)
    };
    let failures: Vec<usize> = (0..run.entries.len()).filter(does_not_fit).collect();
    let models =
        failures.chunk_by(|&a, &b| run.entries[a].case.model() == run.entries[b].case.model());
    models.filter_map(|positions| positions.iter().copied().min_by_key(need)).collect()
}

/// Whether `--advise` has not been used, and would have something to try.
pub fn could_help(run: &Run) -> bool {
    smallest_failures(run).into_iter().map(|position| &run.entries[position]).any(|entry| {
        let is_untried = entry.record.as_ref().is_some_and(|record| record.trials.is_none());
        is_untried && !single_savings(&entry.case).is_empty()
    })
}

/// Each way by itself.
pub fn single_savings(case: &Case) -> Vec<Saving> {
    let mut savings = Vec::new();
    for &precision in lower_precisions(case) {
        savings.push(Saving { precision, params: Params::new() });
    }
    for (param, value) in saving_params(case, false) {
        savings.push(Saving { precision: case.precision, params: Params::from([(param, value)]) });
    }
    savings
}

/// For when none is enough: the params together, at each precision, and then with the batch split
/// into single items.
pub fn combined_savings(entry: &Entry, tried: &[Trial]) -> Vec<Saving> {
    let case = &entry.case;
    let singles = single_savings(case);
    // A param that changed nothing may still help beside another, unless a warning says otherwise.
    let peak = entry.figure(Metric::PeakMemory).map(|peak| peak.value);
    let is_useless = |param: &String| {
        let mut alone = tried.iter().filter(|trial| trial.params.contains_key(param));
        alone.any(|trial| trial.peak_memory == peak && trial.doubt.is_some())
    };
    let mut savings = Vec::new();
    for splits_fully in [false, true] {
        for &precision in [case.precision].iter().chain(lower_precisions(case)) {
            let mut saving = Saving { precision, params: saving_params(case, splits_fully) };
            saving.params.retain(|param, _| !is_useless(param));
            if !saving.params.is_empty() && !singles.contains(&saving) && !savings.contains(&saving)
            {
                savings.push(saving);
            }
        }
    }
    savings
}

/// Only its author knows what another program's precisions are.
fn lower_precisions(case: &Case) -> &'static [Precision] {
    let kind = kinds::catalog().iter().find(|kind| kind.name == case.definition.kind);
    let Some(kind) = kind else { return &[] };
    let has_one_format = (kind.check)(&case.definition.params).is_ok_and(|it| it.is_native);
    let is_users_program = kind.traits.is_external && kind.traits.accepts_any_param;
    if has_one_format || is_users_program || kind.traits.has_members {
        return &[];
    }
    match (case.mode, case.precision) {
        (Mode::Training, Precision::F32) => &[Precision::Bf16],
        (Mode::Training, _) => &[],
        (_, Precision::F32) => &[Precision::F16, Precision::Int8, Precision::Int4],
        (_, Precision::F16 | Precision::Bf16 | Precision::Native | Precision::Int8Cached) => {
            &[Precision::Int8, Precision::Int4]
        }
        (
            _,
            Precision::Int8 | Precision::Q6K | Precision::Q5K | Precision::Q5_0 | Precision::Q5_1,
        ) => &[Precision::Int4],
        _ => &[],
    }
}

/// The kind's memory savers that the case does not use yet.
fn saving_params(case: &Case, splits_fully: bool) -> Params {
    let traits = kinds::traits(&case.definition.kind);
    let batch_size = case.batch_size.unwrap_or(1);
    let mut params = Params::new();
    for saver in traits.memory_savers.iter().filter(|saver| saver.mode == case.mode) {
        let current = case.definition.params.get(saver.param);
        let mut value: serde_json::Value =
            saver.suggestion.parse().expect("a suggestion is valid as TOML and as JSON");
        if saver.splits_batch {
            let parts = current.and_then(|parts| parts.as_u64()).unwrap_or(1);
            let more_parts = parts.saturating_mul(value.as_u64().unwrap_or(1));
            if parts >= batch_size {
                continue;
            }
            value = if splits_fully { batch_size } else { more_parts.min(batch_size) }.into();
        }
        if current != Some(&value) {
            params.insert(saver.param.into(), value);
        }
    }
    params
}

/// A sentence on the trials that fit, or else on the nearest miss.
pub fn describe(case: &Case, trials: &[Trial], target: Option<&Target>) -> String {
    let by_peak = |a: &&Trial, b: &&Trial| {
        a.peak_memory.unwrap_or(f64::MAX).total_cmp(&b.peak_memory.unwrap_or(f64::MAX))
    };
    let mut fitting: Vec<&Trial> = trials.iter().filter(|it| it.outcome == Outcome::Ok).collect();
    fitting.sort_by(by_peak);
    if !fitting.is_empty() {
        let phrases: Vec<_> = fitting.iter().map(|it| describe_trial(case, it, target)).collect();
        return format!("Predicted to fit: {}.", phrases.join("; "));
    }
    let too_big: Vec<&Trial> = trials.iter().filter(|it| it.outcome == Outcome::Oom).collect();
    match too_big.iter().copied().min_by(by_peak) {
        Some(nearest) => format!(
            "Of {} to save memory, none fits; the nearest is {}.",
            count(too_big.len(), "way"),
            describe_trial(case, nearest, target)
        ),
        None if trials.is_empty() => "There is no further way to save memory to try.".into(),
        None => "No way to save memory gave a result.".into(),
    }
}

/// As in "bf16 with checkpoint=true (912 MiB, safe)".
fn describe_trial(case: &Case, trial: &Trial, target: Option<&Target>) -> String {
    let mut changes = Vec::new();
    if trial.precision != case.precision {
        changes.push(trial.precision.to_string());
    }
    changes.extend(trial.params.iter().map(|(param, value)| format!("{param}={}", show(value))));

    let mut facts = Vec::from_iter(trial.peak_memory.map(|peak| Unit::Bytes.format(peak)));
    if trial.outcome == Outcome::Ok
        && let (Some(target), Some(share)) = (target, trial.target_share)
    {
        facts.push(target.fit(share).to_string());
    }
    facts.extend(trial.doubt.iter().map(|doubt| format!("but {doubt}")));
    if facts.is_empty() {
        return changes.join(" with ");
    }
    format!("{} ({})", changes.join(" with "), facts.join(", "))
}
