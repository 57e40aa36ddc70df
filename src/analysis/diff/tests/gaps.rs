//! What a diff could not check, and what a strict diff makes of that.

use super::support::{ORDINARY, STRICT};
use crate::analysis::diff::{Allowance, Diff, DiffOptions, GapCause};
use crate::analysis::fixtures::{DQN, as_prediction, ended, interleave, peak, run, run_of, timed};
use crate::analysis::tally::Conclusion;
use crate::domain::note::{Note, NoteKind};
use crate::domain::record::{Outcome, Record};
use crate::domain::run::{Run, Shard, Status};
use crate::domain::selector::Selector;

/// A run whose first case is always the same, and whose second has this record.
fn with_second(record: Record) -> Run {
    run(&format!("{DQN}batch_sizes = [1, 2]"), &[], |case| {
        if case.batch_size == Some(1) { peak(1.0) } else { record.clone() }
    })
}

/// Asserts that an ordinary diff passes with these gaps, and that a strict one fails if it has any.
#[track_caller]
fn assert_gaps(base: &Run, new: &Run, expected: &[GapCause]) {
    let diff = Diff::new(base, new, &ORDINARY);
    assert_eq!(Vec::from_iter(diff.gaps.iter().map(|gap| gap.cause)), expected);
    assert_eq!(diff.conclusion(), Conclusion::Passed);
    let strictly = if expected.is_empty() { Conclusion::Passed } else { Conclusion::Broken };
    assert_eq!(Diff::new(base, new, &STRICT).conclusion(), strictly);
}

#[test]
fn a_removed_case_is_a_gap_and_an_added_one_is_not() {
    let one = run_of(peak(1.0));
    let two = with_second(peak(1.0));
    assert_gaps(&two, &one, &[GapCause::Removed]);
    assert_gaps(&one, &two, &[]);
}

#[test]
fn an_unfinished_or_partial_run_is_a_gap_on_either_side() {
    let whole = with_second(peak(1.0));
    let mut unfinished = with_second(peak(1.0));
    unfinished.info.status = Status::Unfinished;
    unfinished.entries[1].record = None;
    assert_gaps(&whole, &unfinished, &[GapCause::PartialNew, GapCause::NotRun]);
    assert_gaps(&unfinished, &whole, &[GapCause::PartialBase, GapCause::NotRun]);

    let filtered = run(&format!("{DQN}batch_sizes = [1, 2]"), &["batch_size=1"], |_| peak(1.0));
    assert_gaps(&filtered, &whole, &[GapCause::PartialBase]);

    let mut shard = run_of(peak(1.0));
    shard.info.shard = Some(Shard { index: 1, count: 2 });
    assert_gaps(&whole, &shard, &[GapCause::PartialNew, GapCause::Removed]);
}

#[test]
fn a_run_against_itself_or_a_prediction_is_a_gap() {
    let measured = run_of(peak(1.0));
    assert_gaps(&measured, &measured, &[GapCause::SameRun]);
    assert_gaps(&measured, &as_prediction(run_of(peak(1.0))), &[GapCause::Prediction]);
}

#[test]
fn an_oom_on_both_sides_is_a_gap_unless_its_need_was_predicted() {
    let counted = || run_of(Record { outcome: Outcome::Oom, ..peak(9.0) });
    let stopped = || run_of(ended(Outcome::Oom));
    assert_gaps(&stopped(), &stopped(), &[GapCause::Oom]);
    assert_eq!(Diff::new(&stopped(), &stopped(), &ORDINARY).counts.compared, 0);
    assert_gaps(&counted(), &counted(), &[GapCause::Oom]);
    assert_gaps(&as_prediction(stopped()), &as_prediction(stopped()), &[GapCause::Oom]);
    assert_gaps(&as_prediction(counted()), &as_prediction(counted()), &[]);
}

#[test]
fn a_measured_oom_that_fits_only_a_larger_target_is_a_gap() {
    let spec = |memory: &str| format!("[target]\nmemory = '{memory}'\n{DQN}");
    let base = run(&spec("1 MiB"), &[], |_| ended(Outcome::Oom));
    assert_gaps(&base, &run(&spec("1 MiB"), &[], |_| peak(1.0)), &[]);
    assert_gaps(&base, &run(&spec("1 GiB"), &[], |_| peak(1e8)), &[GapCause::Oom]);
}

#[test]
fn a_case_without_a_result_in_the_base_is_a_gap() {
    for (outcome, cause) in [
        (Outcome::Crashed, GapCause::BaseFault),
        (Outcome::Timeout, GapCause::BaseFault),
        (Outcome::Unsupported, GapCause::Unsupported),
    ] {
        let base = with_second(ended(outcome));
        assert_gaps(&base, &with_second(peak(1.0)), &[cause]);
        assert_gaps(&base, &with_second(ended(outcome)), &[cause]);
    }
}

#[test]
fn shared_code_is_a_gap_only_between_the_two_runs_that_shared_it() {
    let base = run_of(peak(1.0));
    let note = Note::new(NoteKind::SharedCode, "both sides ran /opt/bench");
    let mut new = run_of(Record { notes: vec![note], ..peak(1.0) });
    assert_gaps(&base, &new, &[]);
    interleave(&base, &mut new);
    assert_gaps(&base, &new, &[GapCause::SharedCode]);
    assert_eq!(Diff::new(&base, &new, &ORDINARY).warnings, ["For dqn, both sides ran /opt/bench."]);
}

#[test]
fn an_undecided_timing_is_a_gap_unless_timings_are_left_out() {
    let base = run_of(timed(&[1.0]));
    assert_gaps(&base, &run_of(timed(&[1.2])), &[GapCause::UndecidedTiming]);

    let options = DiffOptions { allowance: None, strict: true, memory_only: true, other_diffs: 0 };
    for new in [timed(&[1.2]), timed(&[99.0]), ended(Outcome::Ok)] {
        assert_eq!(Diff::new(&base, &run_of(new), &options).conclusion(), Conclusion::Passed);
    }
}

#[test]
fn an_allowance_accepts_the_gap_of_a_case_but_not_of_a_whole_run() {
    let cases = Selector { batch_size: vec![2], ..Selector::default() };
    let allowance = Some(Allowance { cases, metrics: Vec::new() });
    let options = DiffOptions { allowance, strict: true, memory_only: false, other_diffs: 0 };
    let base = with_second(peak(1.0));
    let mut new = run_of(peak(1.0));
    assert_eq!(Diff::new(&base, &new, &options).conclusion(), Conclusion::Passed);
    new.info.status = Status::Interrupted;
    assert_eq!(Diff::new(&base, &new, &options).conclusion(), Conclusion::Broken);
}
