//! What to do about a run. It quotes only what the run itself found.

use crate::domain::case::DeviceKind;
use crate::domain::metric::Metric;
use crate::domain::record::Outcome;
use crate::domain::run::{Entry, Run, by_mode, series};
use crate::domain::target::{Fit, Target};
use crate::domain::threshold::{Level, Verdict};
use crate::domain::units::{bytes, count};

const MAX_ADVICE: usize = 8;

pub fn advise(run: &Run) -> Vec<String> {
    let mut advice = Vec::new();
    let faults = run.records().filter(|(_, record)| record.outcome.is_fault());
    if let Some((case, _)) = faults.clone().next() {
        let faults = count(faults.count(), "case");
        advice.push(format!("{faults} crashed or timed out, first {case}. \"runner show\" on the database prints the logs."));
    }
    let target = run.experiment.target.as_ref();
    let mut cramped = by_mode(&run.entries)
        .flat_map(|mode| series(mode).filter_map(move |own| room(own, mode, target)));
    advice.extend(cramped.by_ref().take(MAX_ADVICE));
    if cramped.next().is_some() {
        advice.push("More cases are short of room; the budget tables have them.".into());
    }
    let gates = |threshold: usize| run.experiment.thresholds[threshold].level == Level::Error;
    let mut undecided = run.judgements.iter().filter(|judgement| {
        judgement.verdict == Verdict::Inconclusive && gates(judgement.threshold)
    });
    if let Some(judgement) = undecided.next() {
        let name = &run.experiment.thresholds[judgement.threshold].name;
        advice.push(format!(
            "\"{name}\" is undecided: {}.",
            judgement.reason.as_deref().unwrap_or_default()
        ));
    }
    if run.info.device == DeviceKind::Cpu && target.is_some() {
        advice.push("For the card's own memory figures, use \"runner predict\" on this spec. It needs no GPU.".into());
    }
    advice
}

/// Whether a case ran with room to spare; absent if it says nothing about that.
fn is_safe(entry: &Entry, target: Option<&Target>) -> Option<bool> {
    let record = entry.record.as_ref().filter(|record| record.outcome.is_result())?;
    Some(record.outcome == Outcome::Ok && record.fit(target).is_none_or(|fit| fit == Fit::Safe))
}

/// For the smallest batch of a series that is not safe, what is safe instead.
fn room(own: &[Entry], mode: &[Entry], target: Option<&Target>) -> Option<String> {
    let cramped = own
        .iter()
        .filter(|entry| is_safe(entry, target) == Some(false))
        .min_by_key(|entry| entry.case.batch_size)?;
    let (case, record) = (&cramped.case, cramped.record.as_ref()?);
    let problem = record.fit(target).map_or("does not fit".into(), |fit| format!("is {fit}"));
    let safe = |entry: &&Entry| is_safe(entry, target) == Some(true);
    let peak = |entry: &Entry| {
        entry.record.as_ref()?.value(Metric::PeakMemory).map(|peak| bytes(peak as u64))
    };
    let with_peak =
        |name: String, entry| peak(entry).map_or(name.clone(), |peak| format!("{name} ({peak})"));

    let smaller = own
        .iter()
        .filter(safe)
        .filter(|entry| entry.case.batch_size < case.batch_size)
        .max_by_key(|entry| entry.case.batch_size);
    let mut options = Vec::from_iter(
        smaller
            .and_then(|entry| Some(with_peak(format!("batch {}", entry.case.batch_size?), entry))),
    );
    let same_batch =
        mode.iter().filter(safe).filter(|entry| entry.case.batch_size == case.batch_size);
    options.extend(same_batch.map(|entry| with_peak(entry.case.precision.to_string(), entry)));
    Some(match (options.is_empty(), case.batch_size) {
        (false, _) => format!("{case} {problem}. Safe instead: {}.", options.join(", ")),
        (true, Some(2..)) => format!(
            "{case} {problem}, and nothing like it in this run is safe. Try a smaller batch."
        ),
        (true, _) => format!(
            "{case} {problem}, and nothing like it in this run is safe. Try a smaller model or precision."
        ),
    })
}
