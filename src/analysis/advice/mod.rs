//! What to do about a run. The advice quotes only what the run itself found.

mod alternatives;
mod memory;
mod piece;
mod spec_changes;
#[cfg(test)]
mod tests;
pub mod trials;

pub use self::piece::Advice;
use crate::domain::case::{Case, DeviceKind};
use crate::domain::metric::{Measurement, Metric};
use crate::domain::named::Named;
use crate::domain::note::NoteKind;
use crate::domain::run::Run;
use crate::domain::threshold::{Level, Verdict};
use crate::domain::units::count;
use crate::kinds;

/// The smallest leak that is worth advice, in bytes per 100 steps. A thread pool alone can account
/// for somewhat less.
const NOTABLE_LEAK: f64 = 65_536.0;

/// The pieces of advice for a run, most urgent first.
pub fn advise(run: &Run) -> Vec<Advice> {
    let urgent = [about_faults(run), about_worst_leak(run), about_undeclared_metric(run)];
    let mut advice: Vec<Advice> = urgent.into_iter().flatten().map(Advice::from).collect();
    advice.extend(memory::about_unsafe_cases(run));
    advice.extend(about_failed_threshold(run).map(Advice::from));
    advice.extend(about_device(run).map(|text| Advice::from(text.to_owned())));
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
    let failures = run.judgements.iter().filter(|judgement| judgement.verdict == Verdict::Fail);
    let mut thresholds = failures.map(|judgement| &run.experiment.thresholds[judgement.threshold]);
    let threshold = thresholds.find(|threshold| threshold.level == Level::Error)?;
    Some(format!("Change the model, or the threshold \"{}\".", threshold.name))
}

fn about_device(run: &Run) -> Option<&'static str> {
    let has_target = run.experiment.target.is_some();
    let can_be_predicted = run.experiment.models.iter().any(|model| {
        model.asks_for_prediction || kinds::traits(&model.kind).unpredictable.is_none()
    });
    if run.info.device == DeviceKind::Cpu && has_target && can_be_predicted {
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
