//! How a case ended, as one coloured word.

use crate::domain::record::{Outcome, Record};
use crate::domain::target::{Fit, Target};
use crate::report::table::{Cell, Tone};

/// "safe", "tight" or "critical" for a case that fits the target. For any other, its outcome.
pub fn status(record: Option<&Record>, target: Option<&Target>) -> Cell {
    let Some(record) = record else { return Cell::toned("not run", Tone::Muted) };
    match record.fit(target) {
        Some(_) if record.has_only_host_memory() => Cell::toned("host memory", Tone::Muted),
        Some(fit) => fit_cell(fit),
        None => outcome_cell(record.outcome),
    }
}

fn fit_cell(fit: Fit) -> Cell {
    let tone = match fit {
        Fit::Safe => Tone::Good,
        Fit::Tight | Fit::Critical => Tone::Warn,
    };
    Cell::toned(fit, tone)
}

pub fn outcome_cell(outcome: Outcome) -> Cell {
    let tone = match outcome {
        Outcome::Ok => Tone::Good,
        Outcome::Unsupported => Tone::Muted,
        Outcome::Oom | Outcome::Timeout | Outcome::Crashed => Tone::Bad,
    };
    Cell::toned(outcome, tone)
}
