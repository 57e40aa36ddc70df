//! A run's result in words: its headline, what fails it, and what only warns.

use crate::analysis::doubts;
use crate::analysis::tally::{Conclusion, Tally};
use crate::domain::case::Case;
use crate::domain::record::{OomCause, Outcome, Record};
use crate::domain::run::Run;
use crate::domain::threshold::{Judgement, Level, Verdict};
use crate::domain::units::count;
use crate::report::conclusion::conclusion_name;
use crate::report::judged::{JudgedThreshold, judged_thresholds};
use crate::report::table::Tone;

/// Of each outcome. The table of problems has them all.
const MAX_REASONS: usize = 5;

/// The conclusion, and what keeps a run that passed from being plain good news.
pub fn headline(run: &Run, tally: &Tally) -> (String, Tone) {
    let conclusion = tally.conclusion(run);
    if conclusion != Conclusion::Passed {
        return (conclusion_name(conclusion).into(), Tone::Bad);
    }
    let mut reservations = Vec::new();
    for (number, outcome) in [(tally.oom, Outcome::Oom), (tally.unsupported, Outcome::Unsupported)]
    {
        if number > 0 {
            let verb = if number == 1 { "is" } else { "are" };
            reservations
                .push(format!("{number} of {} {verb} {outcome}", count(tally.cases, "case")));
        }
    }
    let target = run.experiment.target.as_ref();
    let critical = run.records().filter(|(_, record)| record.is_critical(target)).count();
    if critical > 0 && tally.oom == 0 {
        let verb = if critical == 1 { "is" } else { "are" };
        reservations.push(format!("{critical} of {} {verb} critical", count(tally.cases, "case")));
    }
    let warning_thresholds = failed_thresholds(run, Level::Warn).len();
    if warning_thresholds > 0 {
        let verb = if warning_thresholds == 1 { "warns" } else { "warn" };
        reservations.push(format!("{} {verb}", count(warning_thresholds, "threshold")));
    }
    if reservations.is_empty() && tally.undecided > 0 {
        reservations.push(format!("left {} undecided", count(tally.undecided, "verdict")));
    }
    // Under `--against`, the diff can still fail the command.
    let (passed, tone) = match run.info.paired_with {
        Some(_) => ("passed on its own", Tone::Muted),
        None => ("passed", Tone::Good),
    };
    if reservations.is_empty() {
        return (passed.into(), tone);
    }
    (format!("{passed}, but {}", reservations.join(" and ")), Tone::Warn)
}

/// Everything that decides the exit code. Empty for a run that passed.
pub fn errors(run: &Run, tally: &Tally) -> Vec<String> {
    let mut sentences = failed_thresholds(run, Level::Error);
    if fails_for_undecided(run) {
        sentences.extend(undecided_thresholds(run));
    }
    sentences.extend(reasons(run, |record| record.outcome.is_fault()));
    if fails_as_unsupported(run, tally) {
        sentences.extend(reasons(run, |record| record.outcome == Outcome::Unsupported));
    }
    sentences
}

/// What leaves the exit code as it is. The doubts about figures come first.
pub fn warnings(run: &Run, tally: &Tally) -> Vec<String> {
    let mut sentences = doubts::under_heading(run);
    if !fails_as_unsupported(run, tally) {
        sentences.extend(reasons(run, |record| record.outcome == Outcome::Unsupported));
    }
    // Such a case is not too large for the card, as a reader of `oom` would think.
    sentences.extend(reasons(run, |record| record.oom_cause == Some(OomCause::Host)));
    sentences.extend(failed_thresholds(run, Level::Warn));
    if !fails_for_undecided(run) {
        sentences.extend(undecided_thresholds(run));
    }
    sentences
}

fn fails_for_undecided(run: &Run) -> bool {
    run.info.strict && run.info.shard.is_none()
}

fn fails_as_unsupported(run: &Run, tally: &Tally) -> bool {
    tally.unsupported == tally.cases && run.info.shard.is_none()
}

/// Each with its worst case, as in `"cap" fails in dqn f32 inference batch 8: 51 MiB; expected ...`.
fn failed_thresholds(run: &Run, level: Level) -> Vec<String> {
    let mut sentences = Vec::new();
    for judged in judged_thresholds(run).iter().filter(|judged| judged.threshold.level == level) {
        let threshold = judged.threshold;
        let margin = |it: &Judgement| it.value.map_or(f64::MAX, |value| threshold.margin(value));
        let failures = || judged.with_verdict(Verdict::Fail);
        if let Some(worst) = failures().min_by(|a, b| margin(a).total_cmp(&margin(b))) {
            let verb = if level == Level::Warn { "warns" } else { "fails" };
            let place = place(run, worst, failures().count());
            sentences.push(format!(
                "\"{}\" {verb}{place}: {}.",
                threshold.name,
                worst.explain(threshold)
            ));
        }
    }
    sentences
}

/// Those at level `error` that have a skipped or an inconclusive verdict.
fn undecided_thresholds(run: &Run) -> Vec<String> {
    let describe = |judged: JudgedThreshold| {
        let is_undecided =
            |it: &&Judgement| matches!(it.verdict, Verdict::Skipped | Verdict::Inconclusive);
        let undecided: Vec<&Judgement> = judged.judgements.iter().filter(is_undecided).collect();
        let first = undecided.first()?;
        let place = place(run, first, undecided.len());
        let reason = first.reason.as_deref().unwrap_or("there is no value");
        Some(format!("\"{}\" is {}{place}: {reason}.", judged.threshold.name, first.verdict))
    };
    let thresholds = judged_thresholds(run).into_iter();
    thresholds
        .filter(|judged| judged.threshold.level == Level::Error)
        .filter_map(describe)
        .collect()
}

/// As in " in dqn f32 inference batch 8 and 2 more cases".
fn place(run: &Run, judgement: &Judgement, cases: usize) -> String {
    let case = judgement.case.map(|position| &run.entries[position].case);
    case.map(|case| format!(" in {}", with_others(case, cases - 1))).unwrap_or_default()
}

fn with_others(case: &Case, others: usize) -> String {
    if others == 0 {
        case.to_string()
    } else {
        format!("{case} and {}", count(others, "more case"))
    }
}

/// A sentence for each reason that the selected cases ended for.
fn reasons(run: &Run, is_selected: impl Fn(&Record) -> bool) -> Vec<String> {
    let mut groups: Vec<(&Case, &Record, usize)> = Vec::new();
    let mut left_out = 0;
    for (case, record) in run.records().filter(|(_, record)| is_selected(record)) {
        if let Some((_, _, others)) =
            groups.iter_mut().find(|(_, it, _)| it.reason == record.reason)
        {
            *others += 1;
        } else if groups.len() < MAX_REASONS {
            groups.push((case, record, 0));
        } else {
            left_out += 1;
        }
    }
    let mut sentences = Vec::new();
    for (case, record, others) in groups {
        let reason = record.reason.as_deref().unwrap_or("no reason was given");
        sentences.push(format!("{}: {}: {reason}.", with_others(case, others), record.outcome));
    }
    if left_out > 0 {
        sentences.push(format!("And {}, for other reasons.", count(left_out, "more case")));
    }
    sentences
}
