//! When a figure counts as changed.

use std::sync::Arc;

use super::support::{ORDINARY, assert_diff, conclusion, lines};
use crate::analysis::diff::Diff;
use crate::analysis::fixtures::{ended, interleave, logged, ok, own, peak, run_of, timed};
use crate::analysis::tally::Conclusion::{Failed, Passed};
use crate::domain::machine::{Host, Machine};
use crate::domain::metric::{Better, Metric};
use crate::domain::record::{Outcome, Record};
use crate::domain::source::{Method, Source};
use crate::domain::units::{MIB, Unit};

const OWN_WORSE: [&str; 1] = ["regression metric own 1"];
const OWN_BETTER: [&str; 1] = ["improvement metric own 1"];
const OWN_UNDECIDED: [&str; 1] = ["inconclusive metric own 1"];

fn memory(metric: Metric, method: Method, mebibytes: f64) -> Record {
    ok(metric.measured(mebibytes * MIB as f64, Source::new(method, "")))
}

#[test]
fn counted_memory_is_compared_exactly_against_the_tolerance() {
    assert_diff(peak(1000.0), peak(1010.0), &[], Passed);
    assert_diff(peak(1000.0), peak(1011.0), &["regression metric peak_memory 1"], Failed);
    assert_diff(peak(1000.0), peak(989.0), &["improvement metric peak_memory 1"], Passed);
}

#[test]
fn polled_memory_has_to_move_by_a_quarter() {
    let polled = |mebibytes| memory(Metric::PeakMemory, Method::Polled, mebibytes);
    assert_diff(polled(1000.0), polled(1100.0), &["inconclusive metric peak_memory 1"], Passed);
    assert_diff(polled(1000.0), polled(1300.0), &["regression metric peak_memory 1"], Failed);
}

#[test]
fn a_counted_resident_set_has_to_move_by_a_twentieth_and_a_huge_page() {
    let counted = |mebibytes| memory(Metric::ProcessMemory, Method::Counted, mebibytes);
    assert_diff(counted(100.0), counted(106.0), &["regression metric process_memory 1"], Failed);
    assert_diff(counted(100.0), counted(104.0), &["inconclusive metric process_memory 1"], Passed);
    assert_diff(counted(2.0), counted(3.0), &[], Passed);
}

#[test]
fn a_leak_that_starts_is_a_regression_sooner_than_one_that_grows() {
    let leak = |mebibytes| memory(Metric::LeakPer100Steps, Method::Counted, mebibytes);
    assert_eq!(conclusion(leak(0.0), leak(5.0)), Failed);
    assert_eq!(conclusion(leak(1.0), leak(6.0)), Passed);
}

#[test]
fn a_value_that_reaches_zero_or_crosses_it_is_judged_by_its_direction() {
    for unit in [Unit::PerSecond, Unit::Seconds, Unit::Ratio] {
        for (low, high) in [(0.0, 1000.0), (-1.0, 1000.0), (-1.0, 0.0), (-1000.0, -1.0)] {
            let higher = |value| ok(own(unit.clone(), Better::Higher, value));
            assert_diff(higher(high), higher(low), &OWN_WORSE, Failed);
            assert_diff(higher(low), higher(high), &OWN_BETTER, Passed);
            let lower = |value| ok(own(unit.clone(), Better::Lower, value));
            assert_diff(lower(low), lower(high), &OWN_WORSE, Failed);
            assert_diff(lower(high), lower(low), &OWN_BETTER, Passed);
        }
        let zero = || ok(own(unit.clone(), Better::Lower, 0.0));
        assert_diff(zero(), zero(), &[], Passed);
    }
}

#[test]
fn a_time_that_flickers_around_zero_decides_nothing() {
    let inconclusive = ["inconclusive metric latency 1"];
    assert_diff(timed(&[0.0, 0.0, 1.0]), timed(&[1.0, 1.0, 0.0]), &inconclusive, Passed);
}

#[test]
fn a_metric_that_vanishes_is_a_regression_and_one_that_appears_is_listed() {
    let loss = || ok(own(Unit::Ratio, Better::Lower, 1.0));
    assert_diff(loss(), ended(Outcome::Ok), &OWN_WORSE, Failed);
    assert_diff(ended(Outcome::Ok), loss(), &["changed metric own 1"], Passed);

    let too_big = Record { outcome: Outcome::Oom, ..peak(9.0) };
    assert_diff(too_big, ended(Outcome::Oom), &["regression metric peak_memory 1"], Failed);
    // The outcome says it all.
    assert_diff(peak(9.0), ended(Outcome::Oom), &["regression outcome 1"], Failed);
}

#[test]
fn a_new_unit_or_direction_hides_nothing() {
    let loss = ok(own(Unit::Ratio, Better::Lower, 1.0));
    assert_diff(loss.clone(), ok(own(Unit::Bytes, Better::Lower, 1.0)), &OWN_WORSE, Failed);
    assert_diff(loss.clone(), ok(own(Unit::Ratio, Better::Higher, 9.0)), &OWN_WORSE, Failed);
    assert_diff(loss, ok(own(Unit::Ratio, Better::Higher, 1.0)), &[], Passed);
}

#[test]
fn a_logged_series_is_compared_step_by_step_where_the_values_overlap() {
    let base = || logged(&[4.0, 3.0, 2.5, 2.2, 2.0]);
    assert_diff(base(), logged(&[6.0, 4.5, 3.75, 3.3, 3.0]), &OWN_WORSE, Failed);
    assert_diff(base(), logged(&[4.0, 3.5, 3.0, 2.5]), &OWN_WORSE, Failed);
    assert_diff(base(), logged(&[3.0, 2.5, 2.0, 1.5, 1.0]), &OWN_BETTER, Passed);
    assert_diff(base(), logged(&[3.9, 3.5, 3.0, 2.5, 1.9]), &OWN_UNDECIDED, Passed);
    // The same curve, followed for longer.
    assert_diff(base(), logged(&[4.0, 3.0, 2.5, 2.2, 2.0, 1.9, 1.8]), &OWN_UNDECIDED, Passed);
}

#[test]
fn a_series_that_diverges_behind_an_unchanged_median_is_listed() {
    let base = || logged(&[1.0; 5]);
    assert_diff(base(), logged(&[1.0, 1.0, 1.0, 50.0, 500.0]), &OWN_UNDECIDED, Passed);
    assert_diff(base(), logged(&[1.0, 1.0, 1.0, 1.005, 0.5]), &[], Passed);
}

#[test]
fn a_leak_that_too_few_steps_cannot_show_is_undecided() {
    let leak = memory(Metric::LeakPer100Steps, Method::Counted, 0.0);
    assert_diff(leak, ended(Outcome::Ok), &["inconclusive metric leak_per_100_steps 1"], Passed);
}

#[test]
fn a_small_slowdown_counts_only_between_interleaved_runs() {
    let base = run_of(timed(&[1.0; 10]));
    let mut new = run_of(timed(&[1.15; 10]));
    assert_eq!(lines(&Diff::new(&base, &new, &ORDINARY)), ["inconclusive metric latency 1"]);
    interleave(&base, &mut new);
    assert_eq!(lines(&Diff::new(&base, &new, &ORDINARY)), ["regression metric latency 1"]);
}

#[test]
fn times_on_other_hardware_or_a_busy_machine_decide_nothing() {
    let inconclusive = ["inconclusive metric latency 1"];
    assert_eq!(conclusion(timed(&[1.0]), timed(&[9.0])), Failed);

    let mut crowded = timed(&[9.0]);
    crowded.repeats[0].crowded = true;
    assert_diff(timed(&[1.0]), crowded, &inconclusive, Passed);

    let host = Host { cpu: Some("slow".into()), ..Host::default() };
    let elsewhere = Record { machine: Arc::new(Machine { host, gpu: None }), ..timed(&[9.0]) };
    assert_diff(timed(&[1.0]), elsewhere, &inconclusive, Passed);
}

#[test]
fn a_base_whose_steps_scatter_takes_a_larger_slowdown_to_decide() {
    let scattered = |seconds: f64, cv: f64| {
        let mut record = timed(&[seconds]);
        record.measurements.push(Metric::LatencyCv.measured(cv, Source::new(Method::Timed, "")));
        record
    };
    assert_eq!(conclusion(scattered(1.0, 0.05), scattered(2.0, 0.05)), Failed);
    assert_eq!(conclusion(scattered(1.0, 0.3), scattered(2.0, 0.05)), Passed);
    assert_eq!(conclusion(scattered(1.0, 9.0), scattered(3.0, 0.05)), Failed);
    assert_eq!(conclusion(scattered(1.0, 0.05), scattered(2.0, 9.0)), Failed);
}

#[test]
fn a_step_too_slow_for_enough_samples_is_still_a_regression() {
    let from_few_samples = |seconds| {
        let mut record = timed(&[seconds]);
        record.measurements[0].few_samples = true;
        record
    };
    assert_eq!(conclusion(timed(&[0.1]), from_few_samples(0.9)), Failed);
    assert_eq!(conclusion(from_few_samples(0.1), from_few_samples(0.9)), Passed);
}

proptest::proptest! {
    #![proptest_config(crate::testing::seeded())]
    #[test]
    fn a_run_never_differs_from_itself(bytes in 1.0..1e9) {
        assert_diff(peak(bytes), peak(bytes), &[], Passed);
    }

    #[test]
    fn no_change_is_bad_both_ways(one in 1.0..1e9, other in 1.0..1e9) {
        let forward = conclusion(peak(one), peak(other));
        let backward = conclusion(peak(other), peak(one));
        assert!(forward == Passed || backward == Passed);
    }
}
