//! What to do about a run. The advice quotes only what the run itself found.

mod alternatives;
mod memory;
mod spec_changes;
#[cfg(test)]
mod tests;
pub mod trials;

use crate::domain::case::{Case, DeviceKind};
use crate::domain::metric::{Measurement, Metric};
use crate::domain::named::Named;
use crate::domain::note::NoteKind;
use crate::domain::run::Run;
use crate::domain::threshold::{Judgement, Level, Threshold, Verdict};
use crate::domain::units::count;

/// The smallest leak that is worth advice, in bytes per 100 steps. A thread pool alone can account
/// for somewhat less.
const NOTABLE_LEAK: f64 = 65_536.0;

/// The pieces of advice for a run, most urgent first.
pub fn advise(run: &Run) -> Vec<String> {
    let mut advice = Vec::new();
    if let Some(text) = about_faults(run) {
        advice.push(text);
    }
    if let Some(text) = about_worst_leak(run) {
        advice.push(text);
    }
    if let Some(text) = about_undeclared_metric(run) {
        advice.push(text);
    }
    advice.extend(memory::about_unsafe_cases(run));
    if let Some(text) = about_failed_threshold(run) {
        advice.push(text);
    }
    if let Some(text) = about_inconclusive_threshold(run) {
        advice.push(text);
    }
    if let Some(text) = about_device(run) {
        advice.push(text.into());
    }
    advice
}

fn about_faults(run: &Run) -> Option<String> {
    let faults: Vec<_> = run.records().filter(|(_, record)| record.outcome.is_fault()).collect();
    let (first_case, _) = faults.first()?;
    let cases = count(faults.len(), "case");
    Some(format!(
        "{cases} crashed or timed out, first {first_case}. \
         \"runner show\" on the database prints the logs."
    ))
}

fn about_worst_leak(run: &Run) -> Option<String> {
    let mut leaks: Vec<(&Case, &Measurement)> = Vec::new();
    for (case, record) in run.records() {
        if let Some(leak) = record.get(Metric::LeakPer100Steps.name())
            && !leak.few_samples
            && leak.value > NOTABLE_LEAK
        {
            leaks.push((case, leak));
        }
    }
    let (case, leak) = leaks.iter().max_by(|(_, a), (_, b)| a.value.total_cmp(&b.value))?;
    let amount = leak.text();
    Some(format!("{case} leaks {amount} every 100 steps, so in time it runs out of any card."))
}

fn about_undeclared_metric(run: &Run) -> Option<String> {
    for (case, record) in run.records() {
        for note in &record.notes {
            if note.kind == NoteKind::UndeclaredMetric {
                return Some(format!("In {case}, {note}."));
            }
        }
    }
    None
}

fn about_failed_threshold(run: &Run) -> Option<String> {
    let (judgement, threshold) = first_error_with_verdict(run, Verdict::Fail)?;
    let case = match judgement.case {
        Some(position) => run.entries[position].case.to_string(),
        None => String::new(),
    };
    let explanation = judgement.explain(threshold);
    let name = &threshold.name;
    Some(format!("Change the model or the claim \"{name}\": for {case}, {explanation}."))
}

fn about_inconclusive_threshold(run: &Run) -> Option<String> {
    let (judgement, threshold) = first_error_with_verdict(run, Verdict::Inconclusive)?;
    let reason = judgement.reason.as_deref().unwrap_or_default();
    Some(format!("\"{}\" is undecided: {reason}.", threshold.name))
}

/// The first judgement with this verdict whose threshold has the level `error`.
fn first_error_with_verdict(run: &Run, verdict: Verdict) -> Option<(&Judgement, &Threshold)> {
    for judgement in &run.judgements {
        let threshold = &run.experiment.thresholds[judgement.threshold];
        if threshold.level == Level::Error && judgement.verdict == verdict {
            return Some((judgement, threshold));
        }
    }
    None
}

fn about_device(run: &Run) -> Option<&'static str> {
    let has_target = run.experiment.target.is_some();
    if run.info.device == DeviceKind::Cpu && has_target && run.has_counted_memory() {
        Some(
            "For the card's own memory figures, use \"runner predict\" on this spec. \
             It needs no GPU.",
        )
    } else if run.is_prediction() && !has_target {
        Some("No card was named, so any size passes. Add a [target] to the spec, or use --gpu.")
    } else {
        None
    }
}
