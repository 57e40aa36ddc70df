//! The sentences under "Not checked".

use crate::analysis::diff::{Diff, Gap, GapCause};
use crate::domain::run::{Run, Status};

/// How many cases a sentence names, unless it is to name them all.
pub const MAX_BRIEF_EXAMPLES: usize = 3;

/// A sentence for each cause, which names at most `max_examples` cases.
pub fn sentences(diff: &Diff, max_examples: usize) -> Vec<String> {
    let mut sentences = Vec::new();
    for gaps in diff.gaps.chunk_by(|a, b| a.cause == b.cause && a.is_allowed == b.is_allowed) {
        let mut sentence = describe_cause(gaps[0].cause, diff);
        if gaps[0].is_allowed {
            sentence += " (allowed)";
        }
        let examples: Vec<String> = gaps.iter().take(max_examples).filter_map(name_of).collect();
        if !examples.is_empty() {
            sentence += &format!(": {}", examples.join("; "));
        }
        if gaps.len() > max_examples {
            sentence += &format!("; and {} more", gaps.len() - max_examples);
        }
        sentences.push(sentence + ".");
    }
    sentences
}

fn describe_cause(cause: GapCause, diff: &Diff) -> String {
    let text = match cause {
        GapCause::SameRun => "One run was compared with itself",
        GapCause::Prediction => "A prediction cannot be gated against a measurement",
        GapCause::PartialBase => return describe_partial("base", diff.base),
        GapCause::PartialNew => return describe_partial("new", diff.new),
        GapCause::Removed => "Removed, renamed or left out",
        GapCause::NotRun => "Not run on both sides",
        GapCause::BaseFault => "Crashed or timed out in the base",
        GapCause::Unsupported => "Unsupported in the base",
        GapCause::Oom => "Ended as oom in the base, so a growth may not show",
        GapCause::SharedCode => "The same file ran on both sides",
        GapCause::VerdictGone => "No longer judged by a threshold",
        GapCause::NewFailure => "Fails a threshold that the base did not decide",
        GapCause::Usable => "Judged against another usable memory than in the base",
        GapCause::UndecidedAmount => "Amounts without a decision",
        GapCause::UndecidedTiming => "Timings without a decision",
    };
    text.into()
}

fn describe_partial(side: &str, run: &Run) -> String {
    let info = &run.info;
    if info.status != Status::Finished {
        format!("The {side} run is {}", info.status)
    } else if let Some(shard) = info.shard {
        format!("The {side} run has only the cases of shard {shard}")
    } else {
        format!("The {side} run has only the cases with {}", info.filters.join(" "))
    }
}

/// As in "latency of dqn f32 inference batch 1". Absent for a gap in a whole run.
fn name_of(gap: &Gap) -> Option<String> {
    match (gap.metric, gap.case) {
        (Some(metric), Some(case)) => Some(format!("{metric} of {case}")),
        (Some(metric), None) => Some(metric.into()),
        (None, Some(case)) => Some(case.to_string()),
        (None, None) => None,
    }
}
