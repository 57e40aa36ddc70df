use std::sync::Arc;

use super::{Allowance, Diff};
use crate::analysis::fixtures::{DQN, ended, ok, peak, run, run_of, timed};
use crate::analysis::tally::Conclusion;
use crate::domain::case::DeviceKind;
use crate::domain::machine::{Host, Machine};
use crate::domain::metric::Metric;
use crate::domain::named::Named;
use crate::domain::record::{Outcome, Record};
use crate::domain::run::Run;
use crate::domain::selector::Selector;
use crate::domain::source::{Method, Source};

/// Each change as its status, aspect, subject and batch size.
fn lines(diff: &Diff) -> Vec<String> {
    let mut lines = Vec::new();
    for change in &diff.changes {
        let batch_size = change.case.and_then(|case| case.batch_size).unwrap_or(0);
        let line = format!("{} {} {} {batch_size}", change.status, change.aspect, change.subject);
        lines.push(line.replace("  ", " "));
    }
    lines
}

/// Asserts on the diff of two runs of one case each.
#[track_caller]
fn assert_diff(base: Record, new: Record, expected: &[&str], conclusion: Conclusion) {
    let base = run_of(base);
    let new = run_of(new);
    let diff = Diff::new(&base, &new, None);
    assert_eq!(lines(&diff), expected);
    assert_eq!(diff.conclusion(), conclusion);
}

fn conclusion(base: Record, new: Record) -> Conclusion {
    Diff::new(&run_of(base), &run_of(new), None).conclusion()
}

#[test]
fn counted_memory_is_compared_exactly_against_the_tolerance() {
    let regression = ["regression metric peak_memory 1"];
    let improvement = ["improvement metric peak_memory 1"];
    assert_diff(peak(1000.0), peak(1010.0), &[], Conclusion::Passed);
    assert_diff(peak(1000.0), peak(1011.0), &regression, Conclusion::Failed);
    assert_diff(peak(1000.0), peak(989.0), &improvement, Conclusion::Passed);
}

#[test]
fn polled_memory_has_to_move_by_a_quarter() {
    let polled = |bytes| ok(Metric::PeakMemory.measured(bytes, Source::new(Method::Polled, "")));
    assert_eq!(conclusion(polled(1e9), polled(1.1e9)), Conclusion::Passed);
    assert_eq!(conclusion(polled(1e9), polled(1.3e9)), Conclusion::Failed);
}

#[test]
fn outcomes_decide_the_conclusion() {
    for (base, new, expected) in [
        (Outcome::Ok, Outcome::Oom, Conclusion::Failed),
        (Outcome::Oom, Outcome::Oom, Conclusion::Passed),
        (Outcome::Oom, Outcome::Ok, Conclusion::Passed),
        (Outcome::Ok, Outcome::Crashed, Conclusion::Broken),
        (Outcome::Unsupported, Outcome::Unsupported, Conclusion::Broken),
    ] {
        assert_eq!(conclusion(ended(base), ended(new)), expected, "{base} to {new}");
    }
}

/// A base run and a new run that differ in every way that a diff lists.
fn runs_with_every_kind_of_change() -> (Run, Run) {
    let threshold = "[[threshold]]\nname = 'cap'\nmetric = 'peak_memory'\nmax = '150 B'\n\
                     where.batch_size = 2";
    let base_spec = format!("{DQN}batch_sizes = [1, 2, 3, 4, 5]\n{threshold}");
    let new_spec = format!("{DQN}batch_sizes = [1, 2, 3, 4, 6]\nparams.inputs = 65\n{threshold}");
    let base = run(&base_spec, &[], |_| peak(100.0));
    let new = run(&new_spec, &[], |case| match case.batch_size {
        Some(1) => peak(120.0),
        Some(2) => peak(200.0),
        Some(3) => ended(Outcome::Oom),
        _ => peak(50.0),
    });
    (base, new)
}

#[test]
fn every_kind_of_change_is_listed_worst_first() {
    let (base, new) = runs_with_every_kind_of_change();
    let expected = [
        "regression outcome 3",
        "regression verdict cap 2",
        "regression metric peak_memory 2",
        "regression metric peak_memory 1",
        "changed definition inputs 1",
        "removed case 5",
        "added case 6",
        "improvement metric peak_memory 4",
    ];
    assert_eq!(lines(&Diff::new(&base, &new, None)), expected);
}

#[test]
fn an_allowance_accepts_regressions_by_case_or_by_metric() {
    let (base, new) = runs_with_every_kind_of_change();
    let regressions = |batch_sizes: &[u64], metrics: &[&str]| {
        let allowance = Allowance {
            cases: Selector { batch_size: batch_sizes.into(), ..Selector::default() },
            metrics: metrics.iter().map(ToString::to_string).collect(),
        };
        Diff::new(&base, &new, Some(&allowance)).counts.regressions
    };
    assert_eq!(regressions(&[2], &[]), 2);
    assert_eq!(regressions(&[], &["peak_memory"]), 1);
    assert_eq!(regressions(&[1, 2, 3], &[]), 0);
}

/// A record in which every built-in metric has this value.
fn with_every_metric(value: f64) -> Record {
    let measure = |metric: &Metric| metric.measured(value, Source::new(Method::Counted, ""));
    Record { measurements: Metric::ALL.iter().map(measure).collect(), ..ended(Outcome::Ok) }
}

#[test]
fn gated_amounts_are_listed_in_order_and_weights_only_once() {
    let spec = format!("{DQN}batch_sizes = [1, 2]");
    let base = run(&spec, &[], |_| with_every_metric(1e9));
    let new = run(&spec, &[], |_| with_every_metric(2e9));
    let expected = [
        "regression metric peak_memory 1",
        "regression metric resident_memory 1",
        "regression metric weight_memory 1",
        "regression metric parameters 1",
        "regression metric leak_per_100_steps 1",
        "regression metric perplexity 1",
        "regression metric peak_memory 2",
        "regression metric resident_memory 2",
        "regression metric leak_per_100_steps 2",
        "regression metric perplexity 2",
        "improvement metric max_batch_size 1",
        "improvement metric max_batch_size 2",
    ];
    assert_eq!(lines(&Diff::new(&base, &new, None)), expected);
}

#[test]
fn a_prediction_and_a_measurement_are_never_a_regression() {
    let measured = run_of(peak(100.0));
    let mut predicted = run_of(peak(900.0));
    predicted.info.device = DeviceKind::Virtual;
    predicted.entries[0].case.device = DeviceKind::Virtual;
    for diff in [Diff::new(&measured, &predicted, None), Diff::new(&predicted, &measured, None)] {
        assert!(diff.changes.is_empty());
        assert_eq!(diff.conclusion(), Conclusion::Passed);
        assert_eq!(diff.prediction_checks[0].predicted.value(Metric::PeakMemory), Some(900.0));
    }
}

#[test]
fn a_small_slowdown_counts_only_between_interleaved_runs() {
    let base = run_of(timed(&[1.0; 10]));
    let mut new = run_of(timed(&[1.15; 10]));
    assert_eq!(lines(&Diff::new(&base, &new, None)), ["inconclusive metric latency 1"]);
    new.info.paired_with = Some(base.info.uuid.clone());
    assert_eq!(lines(&Diff::new(&base, &new, None)), ["regression metric latency 1"]);
}

#[test]
fn times_on_other_hardware_or_a_busy_machine_decide_nothing() {
    let inconclusive = ["inconclusive metric latency 1"];
    assert_eq!(conclusion(timed(&[1.0]), timed(&[9.0])), Conclusion::Failed);

    let mut crowded = timed(&[9.0]);
    crowded.repeats[0].crowded = true;
    assert_diff(timed(&[1.0]), crowded, &inconclusive, Conclusion::Passed);

    let host = Host { cpu: Some("slow".into()), ..Host::default() };
    let elsewhere = Record { machine: Arc::new(Machine { host, gpu: None }), ..timed(&[9.0]) };
    assert_diff(timed(&[1.0]), elsewhere, &inconclusive, Conclusion::Passed);
}

proptest::proptest! {
    #![proptest_config(crate::testing::seeded())]
    #[test]
    fn a_run_never_differs_from_itself(bytes in 1.0..1e9) {
        assert_diff(peak(bytes), peak(bytes), &[], Conclusion::Passed);
    }

    #[test]
    fn no_change_is_bad_both_ways(one in 1.0..1e9, other in 1.0..1e9) {
        let forward = conclusion(peak(one), peak(other));
        let backward = conclusion(peak(other), peak(one));
        assert!(forward == Conclusion::Passed || backward == Conclusion::Passed);
    }
}
