//! Changes of thresholds and their verdicts.

use super::support::{ORDINARY, STRICT, lines};
use crate::analysis::diff::{Diff, Side};
use crate::analysis::fixtures::{DQN, ended, ok, peak, run};
use crate::analysis::tally::Conclusion::{self, Broken, Failed, Passed};
use crate::domain::metric::{Interval, Measurement, Metric};
use crate::domain::record::{Outcome, Record};
use crate::domain::run::Run;
use crate::domain::source::{Method, Source};

/// A diff does not gate on this metric, so only its verdicts can fail one.
const FLOOR: &str = "[[threshold]]\nname = 'floor'\nmetric = 'throughput'\nmin = '100/s'\n";

/// A throughput with this interval, and a value in its middle.
fn speed(low: f64, high: f64) -> Record {
    let figure = Metric::Throughput.measured((low + high) / 2.0, Source::new(Method::Derived, ""));
    ok(Measurement { interval: Some(Interval { low, high }), ..figure })
}

fn from_few_samples(value: f64) -> Record {
    let mut record = speed(value, value);
    record.measurements[0].few_samples = true;
    record
}

fn passing(spec: &str) -> Run {
    run(spec, &[], |_| speed(200.0, 200.0))
}

/// The conclusions of an ordinary diff and of a strict one.
fn conclusions(base: &Run, new: &Run) -> [Conclusion; 2] {
    [&ORDINARY, &STRICT].map(|options| Diff::new(base, new, options).conclusion())
}

#[test]
fn a_pass_that_can_no_longer_be_judged_is_a_regression() {
    let spec = format!("{DQN}{FLOOR}");
    for record in [ended(Outcome::Ok), from_few_samples(120.0), speed(60.0, 110.0)] {
        let new = run(&spec, &[], |_| record.clone());
        assert_eq!(
            lines(&Diff::new(&passing(&spec), &new, &ORDINARY)),
            ["regression verdict floor 1"]
        );
    }
}

#[test]
fn a_timing_whose_interval_only_touches_the_bound_is_undecided() {
    let spec = format!("{DQN}{FLOOR}");
    let new = run(&spec, &[], |_| speed(95.0, 200.0));
    assert_eq!(conclusions(&passing(&spec), &new), [Passed, Broken]);
}

#[test]
fn an_unchanged_timing_that_lost_a_sample_is_undecided_unless_the_spec_took_it() {
    let spec = format!("{DQN}{FLOOR}");
    let by_chance = run(&spec, &[], |_| from_few_samples(195.0));
    assert_eq!(conclusions(&passing(&spec), &by_chance), [Passed, Broken]);

    let hurried = format!("{DQN}measure.max_time = '1 ms'\n{FLOOR}");
    let by_the_spec = run(&hurried, &[], |_| from_few_samples(195.0));
    assert_eq!(conclusions(&passing(&spec), &by_the_spec), [Failed, Failed]);
}

#[test]
fn a_threshold_that_is_lowered_to_a_warning_as_it_fails_leaves_a_gap() {
    let new = run(&format!("{DQN}{FLOOR}level = 'warn'"), &[], |_| speed(1.0, 1.0));
    assert_eq!(conclusions(&passing(&format!("{DQN}{FLOOR}")), &new), [Passed, Broken]);
}

#[test]
fn a_warning_never_fails_a_diff() {
    let spec = format!("{DQN}{FLOOR}level = 'warn'");
    let new = run(&spec, &[], |_| ended(Outcome::Ok));
    assert_eq!(conclusions(&passing(&spec), &new), [Passed, Passed]);
}

#[test]
fn a_case_that_slips_out_of_an_unchanged_threshold_is_a_regression() {
    let spec = |inputs: u32| {
        format!(
            "{DQN}params.inputs = {inputs}\n{DQN}name = 'other'\nparams.inputs = 7\n\
             {FLOOR}where.inputs = 7"
        )
    };
    assert_eq!(conclusions(&passing(&spec(7)), &passing(&spec(8))), [Failed, Failed]);
}

#[test]
fn a_threshold_that_is_removed_or_narrowed_is_listed_and_leaves_a_gap() {
    let model = format!("{DQN}batch_sizes = [1, 2]\n");
    let base = passing(&format!("{model}{FLOOR}"));
    assert_eq!(conclusions(&base, &passing(&model)), [Passed, Broken]);

    let narrowed = passing(&format!("{model}{FLOOR}except.batch_size = 2"));
    assert_eq!(conclusions(&base, &narrowed), [Passed, Broken]);
    let expected = "throughput at least 100/s, level error, all cases, except batch_size=2";
    assert_eq!(Diff::new(&base, &narrowed, &ORDINARY).changes[0].new, Side::Text(expected.into()));
}

#[test]
fn a_verdict_that_a_partial_run_skips_is_only_a_gap() {
    let spec = format!(
        "{DQN}batch_sizes = [1, 2]\n\
         [[threshold]]\nmetric = 'peak_memory'\nversus.batch_size = 1\nmax_ratio = 2"
    );
    let base = run(&spec, &[], |_| peak(1.0));
    let without_twin = run(&spec, &["batch_size=2"], |_| peak(1.0));
    assert_eq!(conclusions(&base, &without_twin), [Passed, Broken]);
}

#[test]
fn a_new_threshold_that_fails_leaves_a_gap() {
    let new = run(&format!("{DQN}{FLOOR}"), &[], |_| speed(1.0, 1.0));
    assert_eq!(conclusions(&passing(DQN), &new), [Passed, Broken]);
}

#[test]
fn unnamed_thresholds_whose_bounds_changed_are_matched_in_order() {
    let spec = |unit: &str| {
        let mut spec = DQN.to_owned();
        for bound in [1, 2] {
            spec += &format!("[[threshold]]\nmetric = 'peak_memory'\nmax = '{bound} {unit}'\n");
        }
        spec
    };
    let base = run(&spec("KiB"), &[], |_| peak(2.0));
    let new = run(&spec("B"), &[], |_| peak(2.0));
    let counts = Diff::new(&base, &new, &ORDINARY).counts;
    assert_eq!((counts.changed, counts.regressions, counts.unchecked), (2, 1, 0));
}
