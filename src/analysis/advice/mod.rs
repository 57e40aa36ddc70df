//! What to do about a run. It quotes only what the run itself found.

mod room;

use crate::domain::case::DeviceKind;
use crate::domain::metric::Metric;
use crate::domain::named::Named;
use crate::domain::note::NoteKind;
use crate::domain::record::Outcome;
use crate::domain::run::{Entry, Run, series};
use crate::domain::threshold::{Level, Verdict};
use crate::domain::units::count;

const MAX_ADVICE: usize = 8;
/// Bytes per 100 steps. A thread pool alone can account for somewhat less.
const NOTABLE_LEAK: f64 = 65_536.0;

pub fn advise(run: &Run) -> Vec<String> {
    let mut advice = Vec::new();
    let faults = run.records().filter(|(_, record)| record.outcome.is_fault());
    if let Some((case, _)) = faults.clone().next() {
        let faults = count(faults.count(), "case");
        advice.push(format!("{faults} crashed or timed out, first {case}. \"runner show\" on the database prints the logs."));
    }
    let leaks = run
        .records()
        .filter_map(|(case, record)| Some((case, record.get(Metric::LeakPer100Steps.name())?)));
    let leaks = leaks.filter(|(_, leak)| !leak.few_samples && leak.value > NOTABLE_LEAK);
    if let Some((case, leak)) = leaks.max_by(|a, b| a.1.value.total_cmp(&b.1.value)) {
        advice.push(format!(
            "{case} leaks {} every 100 steps, so in time it runs out of any card.",
            leak.text()
        ));
    }
    let unreported =
        run.records().flat_map(|(case, record)| record.notes.iter().map(move |note| (case, note)));
    advice.extend(
        unreported
            .filter(|(_, note)| note.kind == NoteKind::UndeclaredMetric)
            .take(1)
            .map(|(case, note)| format!("In {case}, {note}.")),
    );
    advice.extend(for_room(run));
    let gating = run
        .judgements
        .iter()
        .map(|judgement| (judgement, &run.experiment.thresholds[judgement.threshold]));
    let gating = gating.filter(|(_, threshold)| threshold.level == Level::Error);
    if let Some((judgement, threshold)) =
        gating.clone().find(|(judgement, _)| judgement.verdict == Verdict::Fail)
    {
        let case =
            judgement.case.map(|case| run.entries[case].case.to_string()).unwrap_or_default();
        advice.push(format!(
            "Change the model or the claim \"{}\": for {case}, {}.",
            threshold.name,
            judgement.explain(threshold)
        ));
    }
    if let Some((judgement, threshold)) =
        gating.clone().find(|(judgement, _)| judgement.verdict == Verdict::Inconclusive)
    {
        advice.push(format!(
            "\"{}\" is undecided: {}.",
            threshold.name,
            judgement.reason.as_deref().unwrap_or_default()
        ));
    }
    advice.extend(match (run.info.device, &run.experiment.target) {
        (DeviceKind::Cpu, Some(_)) if run.has_counted_memory() => Some("For the card's own memory figures, use \"runner predict\" on this spec. It needs no GPU.".into()),
        (DeviceKind::Virtual, None) => Some("No card was named, so any size passes. Add a [target] to the spec, or use --gpu.".into()),
        _ => None,
    });
    advice
}

/// For each series, its smallest batch that is not safe, and its smallest that does not fit at all.
/// Variants of one case share one piece of advice.
fn for_room(run: &Run) -> Vec<String> {
    let (mut advised, mut advice): (Vec<&Entry>, _) = (Vec::new(), Vec::new());
    for series in series(&run.entries) {
        let cramped = series.iter().filter(|entry| room::is_safe(run, entry) == Some(false));
        let too_big = cramped.clone().filter(|entry| {
            entry.record.as_ref().is_some_and(|record| record.outcome == Outcome::Oom)
        });
        for entry in [
            cramped.min_by_key(|entry| entry.case.batch_size),
            too_big.min_by_key(|entry| entry.case.batch_size),
        ]
        .into_iter()
        .flatten()
        {
            if advised.iter().any(|other| room::is_variant(&other.case, &entry.case)) {
                continue;
            }
            if advice.len() == MAX_ADVICE {
                advice.push("More cases are short of room; the budget tables have them.".into());
                return advice;
            }
            advised.push(entry);
            advice.push(room::advise(run, series, entry));
        }
    }
    advice
}
