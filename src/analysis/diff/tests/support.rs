//! What the tests of diffs share.

use crate::analysis::diff::{Diff, DiffOptions};
use crate::analysis::fixtures::run_of;
use crate::analysis::tally::Conclusion;
use crate::domain::record::Record;

pub static ORDINARY: DiffOptions =
    DiffOptions { allowance: None, strict: false, memory_only: false, other_diffs: 0 };
pub static STRICT: DiffOptions =
    DiffOptions { allowance: None, strict: true, memory_only: false, other_diffs: 0 };

/// Each change as its status, aspect, subject and batch size.
pub fn lines(diff: &Diff) -> Vec<String> {
    let mut lines = Vec::new();
    for change in &diff.changes {
        let batch_size = change.case.and_then(|case| case.batch_size).unwrap_or(0);
        let line = format!("{} {} {} {batch_size}", change.status, change.aspect, change.subject);
        lines.push(line.replace("  ", " "));
    }
    lines
}

/// Asserts on the ordinary diff of two runs of one case each.
#[track_caller]
pub fn assert_diff(base: Record, new: Record, expected: &[&str], conclusion: Conclusion) {
    let base = run_of(base);
    let new = run_of(new);
    let diff = Diff::new(&base, &new, &ORDINARY);
    assert_eq!(lines(&diff), expected);
    assert_eq!(diff.conclusion(), conclusion);
}

pub fn conclusion(base: Record, new: Record) -> Conclusion {
    Diff::new(&run_of(base), &run_of(new), &ORDINARY).conclusion()
}
