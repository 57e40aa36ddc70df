//! A run's tally in words.

use crate::analysis::tally::Tally;
use crate::domain::units::count;

/// "12 cases: 10 ok, 2 oom". An outcome that no case had is left out.
pub fn of_cases(tally: &Tally) -> String {
    let outcomes = [
        ("ok", tally.ok),
        ("oom", tally.oom),
        ("timeout", tally.timeout),
        ("crashed", tally.crashed),
        ("unsupported", tally.unsupported),
        ("not run", tally.not_run),
    ];
    let total = count(tally.cases, "case");
    if tally.cases == 0 { total } else { format!("{total}: {}", list_nonzero(&outcomes)) }
}

/// "3 verdicts: 2 pass, 1 fail, 0 warn, 0 inconclusive, 0 skipped".
pub fn of_verdicts(tally: &Tally) -> String {
    let Tally { pass, fail, warn, inconclusive, skipped, .. } = tally;
    let total = count(pass + fail + warn + inconclusive + skipped, "verdict");
    format!(
        "{total}: {pass} pass, {fail} fail, {warn} warn, {inconclusive} inconclusive, {skipped} skipped"
    )
}

/// Turns `[("ok", 10), ("crashed", 0), ("oom", 2)]` into "10 ok, 2 oom".
pub fn list_nonzero(counts: &[(&str, usize)]) -> String {
    let mut parts = Vec::new();
    for &(label, number) in counts {
        if number > 0 {
            parts.push(format!("{number} {label}"));
        }
    }
    parts.join(", ")
}
