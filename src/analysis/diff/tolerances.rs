//! The two runs' `[diff]` tables.

use super::change::{Aspect, Change, ChangeStatus, Note, Side};
use super::findings::Findings;
use crate::domain::experiment::Tolerance;
use crate::domain::run::Run;
use crate::domain::units::Unit;

/// The lower of each tolerance, so that a change cannot excuse itself by loosening one.
pub fn stricter(base: &Run, new: &Run) -> Tolerance {
    let base = base.experiment.tolerance;
    let new = new.experiment.tolerance;
    Tolerance { memory: base.memory.min(new.memory), time: base.time.min(new.time) }
}

/// Lists the tolerances that changed.
pub fn compare(base: &Run, new: &Run, findings: &mut Findings) {
    static FRACTION: Unit = Unit::Fraction;
    let base = base.experiment.tolerance;
    let new = new.experiment.tolerance;
    for (key, before, after) in [("memory", base.memory, new.memory), ("time", base.time, new.time)]
    {
        if before != after {
            let change = Change {
                base: Side::Amount(&FRACTION, before),
                new: Side::Amount(&FRACTION, after),
                note: Note::Text("this diff uses the stricter"),
                ..Change::bare(ChangeStatus::Changed, Aspect::Tolerance, None, key)
            };
            findings.add(change, None);
        }
    }
}
