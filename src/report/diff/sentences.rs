//! The lines of text around a diff's tables.

use crate::analysis::diff::{Diff, GapCause};
use crate::analysis::tally::Tally;
use crate::domain::run::Run;
use crate::domain::units::count;
use crate::report::provenance;

const ADVICE_FOR_INTERLEAVED_RUNS: &str = "To decide the inconclusive timings, raise --max-pairs \
    and --max-pair-time, or use a quieter machine. --memory-only leaves timings out.";

const ADVICE_FOR_SEPARATE_RUNS: &str = "Between separate runs only a large change in time can be \
    told from drift. \"runner run SPEC --against REV\" interleaves the two commits, and decides \
    small ones. --memory-only leaves timings out.";

/// "run 3, nightly, commit 1a2b3c4d, measured on ..., --only model=dqn".
pub fn origin(run: &Run) -> String {
    let mut parts = vec![format!("run {}", run.info.id)];
    if let Some(label) = &run.info.label {
        parts.push(label.clone());
    }
    if let Some(commit) = provenance::commit(&run.info) {
        parts.push(format!("commit {commit}"));
    }
    let verb = if run.is_prediction() { "predicted" } else { "measured" };
    parts.push(format!("{verb} on {}", provenance::devices(run)));
    parts.extend(run.info.changes());
    parts.join(", ")
}

/// The result in a few words.
pub fn headline(diff: &Diff) -> String {
    if diff.counts.regressions > 0 {
        count(diff.counts.regressions, "regression")
    } else if !diff.has_common_result {
        "nothing could be compared".into()
    } else if diff.fails_for_gaps() {
        "not everything was checked".into()
    } else if diff.base.is_prediction() != diff.new.is_prediction() {
        "the prediction's error".into()
    } else if Tally::of(diff.new).fail > 0 {
        "no regression, but the new run fails a threshold".into()
    } else if !diff.gaps.is_empty() {
        "no regression, but not everything was checked".into()
    } else {
        "no regression".into()
    }
}

/// "12 cases compared, 1 added, 2 regressions". After the first count, zeros are left out.
pub fn count_line(diff: &Diff) -> String {
    let counts = &diff.counts;
    let timings = undecided_timings(diff);
    let mut parts = vec![format!("{} compared", count(counts.compared, "case"))];
    let mut add = |number: usize, describe: fn(usize) -> String| {
        if number > 0 {
            parts.push(describe(number));
        }
    };
    add(counts.not_compared, |number| format!("{number} not compared"));
    add(counts.added, |number| format!("{number} added"));
    add(counts.removed, |number| format!("{number} removed"));
    add(counts.regressions, |number| count(number, "regression"));
    add(counts.allowed, |number| format!("{number} allowed"));
    add(counts.improvements, |number| count(number, "improvement"));
    add(counts.changed, |number| count(number, "other change"));
    add(timings, |number| count(number, "inconclusive timing"));
    add(counts.inconclusive - timings, |number| count(number, "inconclusive amount"));
    parts.join(", ")
}

fn undecided_timings(diff: &Diff) -> usize {
    diff.gaps.iter().filter(|gap| gap.cause == GapCause::UndecidedTiming).count()
}

/// How to decide the inconclusive timings, if there are any.
pub fn advice(diff: &Diff) -> Option<&'static str> {
    if undecided_timings(diff) == 0 {
        None
    } else if diff.interleaved {
        Some(ADVICE_FOR_INTERLEAVED_RUNS)
    } else {
        Some(ADVICE_FOR_SEPARATE_RUNS)
    }
}

/// For a diff that cannot say where a peak grew.
pub fn growth_hint(diff: &Diff) -> Option<&'static str> {
    if diff.grown.is_empty() {
        return None;
    }
    if diff.interleaved && diff.new.is_prediction() {
        return Some(
            "Where the memory grew is not known. Only candle's and PyTorch's peaks can be explained; \
             for those, --explain notes the reason on each case.",
        );
    }
    Some(
        "To see where the memory grew, use \"runner predict SPEC --against REV\", or diff two runs of \
         \"runner predict --explain\".",
    )
}
