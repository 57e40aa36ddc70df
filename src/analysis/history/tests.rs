use super::{Step, tracks};
use crate::analysis::diff::{ChangeStatus, Diff, DiffOptions};
use crate::analysis::fixtures::{DQN, interleave, logged, ok, own, peak, run, run_of, timed};
use crate::domain::metric::{Better, Interval, Measurement, Metric};
use crate::domain::record::{Outcome, Record};
use crate::domain::run::Run;
use crate::domain::selector::Selector;
use crate::domain::source::{Method, Source};
use crate::domain::units::Unit;

const WORSE: Option<Step> = Some(Step::Worse);
const BETTER: Option<Step> = Some(Step::Better);

/// The steps of the first case, one for each run.
fn steps(runs: &[Run], metric: &str) -> Vec<Option<Step>> {
    let tracks = tracks(runs, metric, &Selector::default());
    tracks[0].points.iter().map(|point| point.step).collect()
}

/// Asserts that both the history of two runs and their diff find this step in the first case.
#[track_caller]
fn assert_both_find(base: Run, new: Run, metric: &str, expected: Option<Step>) {
    let options = DiffOptions::default();
    let diff = Diff::new(&base, &new, &options);
    let change = diff.changes.iter().find(|change| change.subject == metric);
    let in_diff = match change.map(|change| change.status) {
        Some(ChangeStatus::Regression) => WORSE,
        Some(ChangeStatus::Improvement) => BETTER,
        _ => None,
    };
    assert_eq!(in_diff, expected, "in the diff");
    assert_eq!(steps(&[base, new], metric), [None, expected], "in the history");
}

fn interleaved(base: Record, new: Record) -> (Run, Run) {
    let base = run_of(base);
    let mut new = run_of(new);
    interleave(&base, &mut new);
    (base, new)
}

#[test]
fn many_processes_show_a_slowdown_that_one_does_not() {
    assert_both_find(run_of(timed(&[1.0; 9])), run_of(timed(&[1.6; 9])), "latency", WORSE);
    assert_both_find(run_of(timed(&[1.0])), run_of(timed(&[1.6])), "latency", None);
}

#[test]
fn pairs_show_a_small_slowdown_even_from_few_samples() {
    let mut slower = timed(&[1.15; 6]);
    slower.measurements[0].few_samples = true;
    let (base, new) = interleaved(timed(&[1.0; 6]), slower);
    assert_both_find(base, new, "latency", WORSE);
}

#[test]
fn a_rate_is_judged_by_each_process_and_is_worse_when_it_falls() {
    let rate = |value: f64| {
        let mut record = ok(own(Unit::PerSecond, Better::Higher, value));
        record.curves.samples.insert("own".into(), vec![vec![value]; 9]);
        run_of(record)
    };
    assert_both_find(rate(160.0), rate(100.0), "own", WORSE);
    assert_both_find(rate(100.0), rate(160.0), "own", BETTER);
}

#[test]
fn one_crowded_process_among_several_hides_no_step() {
    let mut slower = timed(&[9.0; 3]);
    slower.repeats[0].crowded = true;
    assert_both_find(run_of(timed(&[1.0; 3])), run_of(slower.clone()), "latency", WORSE);
    slower.repeats[1].crowded = true;
    assert_both_find(run_of(timed(&[1.0; 3])), run_of(slower), "latency", None);
}

#[test]
fn the_cases_of_two_runs_share_the_chance_of_a_false_alarm() {
    // More runs do not raise the bar.
    let mut runs = vec![run_of(timed(&[1.0])); 50];
    runs.push(run_of(timed(&[2.0])));
    assert_eq!(steps(&runs, "latency")[50], WORSE);

    // More cases do, even those without the metric.
    let spec = format!("{DQN}batch_sizes = {:?}", Vec::from_iter(1..=50));
    let wide_run = |seconds: f64| {
        run(&spec, &[], |case| match case.batch_size {
            Some(1) => timed(&[seconds]),
            _ => peak(1.0),
        })
    };
    assert_both_find(wide_run(1.0), wide_run(2.0), "latency", None);
}

#[test]
fn each_step_is_judged_by_the_stricter_tolerance_of_its_two_runs() {
    let mut runs = [100.0, 110.0, 121.0].map(|bytes| run_of(peak(bytes)));
    for lenient in &mut runs[1..] {
        lenient.experiment.tolerance.memory = 0.5;
    }
    assert_eq!(steps(&runs, "peak_memory"), [None, WORSE, None]);
}

#[test]
fn an_amount_from_too_few_samples_is_no_step() {
    let mut doubled = peak(200.0);
    doubled.measurements[0].few_samples = true;
    assert_both_find(run_of(peak(100.0)), run_of(doubled), "peak_memory", None);
}

#[test]
fn a_counted_peak_has_to_move_far_from_a_polled_one() {
    let polled = ok(Metric::PeakMemory.measured(1e9, Source::new(Method::Polled, "")));
    assert_both_find(run_of(polled.clone()), run_of(peak(1.1e9)), "peak_memory", None);
    assert_both_find(run_of(polled), run_of(peak(1.3e9)), "peak_memory", WORSE);
}

#[test]
fn a_users_metric_has_to_leave_its_interval() {
    let loss = |value: f64| {
        let interval = Some(Interval { low: value - 1.0, high: value + 1.0 });
        run_of(ok(Measurement { interval, ..own(Unit::Ratio, Better::Lower, value) }))
    };
    assert_both_find(loss(10.0), loss(11.0), "own", None);
    assert_both_find(loss(10.0), loss(13.0), "own", WORSE);
}

#[test]
fn a_change_of_unit_is_a_step_of_no_size() {
    let count = run_of(ok(own(Unit::Count, Better::Lower, 1.0)));
    let bytes = run_of(ok(own(Unit::Bytes, Better::Lower, 9.0)));
    let runs = [count.clone(), bytes.clone()];
    assert_eq!(tracks(&runs, "own", &Selector::default())[0].points[1].relative, None);
    assert_both_find(count, bytes, "own", WORSE);
}

#[test]
fn an_oom_has_memory_to_compare_and_a_crash_is_passed_over() {
    let doubled = |outcome| run_of(Record { outcome, ..peak(200.0) });
    assert_both_find(run_of(peak(100.0)), doubled(Outcome::Oom), "peak_memory", WORSE);
    assert_both_find(run_of(peak(100.0)), doubled(Outcome::Crashed), "peak_memory", None);

    let runs = [run_of(peak(100.0)), doubled(Outcome::Crashed), doubled(Outcome::Ok)];
    assert_eq!(steps(&runs, "peak_memory"), [None, None, WORSE]);
    let tracks = tracks(&runs, "peak_memory", &Selector::default());
    let changes: Vec<_> = tracks[0].points.iter().map(|point| point.relative).collect();
    assert_eq!(changes, [None, None, Some(1.0)]);
}

#[test]
fn a_step_that_only_pairs_show_is_marked_once_though_other_runs_lie_between() {
    let (first_base, first_new) = interleaved(timed(&[1.0; 6]), timed(&[1.15; 6]));
    let (second_base, second_new) = interleaved(timed(&[1.0; 6]), timed(&[1.15; 6]));
    // Each commit's runs come together.
    let runs = [first_base, second_base, first_new, second_new];
    assert_eq!(steps(&runs, "latency"), [None, None, WORSE, None]);
}

#[test]
fn a_metric_that_a_diff_does_not_gate_on_steps_by_its_own_rule() {
    let record = |metric: Metric, value| ok(metric.measured(value, Source::new(Method::Timed, "")));
    for (metric, new_value, expected) in [
        (Metric::GradientMemory, 1.02e9, WORSE),
        (Metric::ReservedMemory, 1.02e9, None),
        (Metric::ReservedMemory, 1.3e9, WORSE),
        (Metric::Throughput, 1.3e9, None),
        (Metric::Throughput, 3e9, BETTER),
    ] {
        let (base, new) = interleaved(record(metric, 1e9), record(metric, new_value));
        assert_eq!(steps(&[base, new], &metric.to_string()), [None, expected], "{metric}");
    }
}

#[test]
fn a_series_that_is_worse_at_every_step_is_a_step() {
    let base = run_of(logged(&[4.0, 3.0, 2.0]));
    assert_both_find(base, run_of(logged(&[6.0, 4.5, 3.0])), "own", WORSE);
}

#[test]
fn growth_within_the_tolerance_adds_up_to_creep() {
    let runs: Vec<Run> = (0..=30).map(|run| run_of(peak(1e6 * 1.009_f64.powi(run)))).collect();
    let tracks = tracks(&runs, "peak_memory", &Selector::default());
    assert!(tracks[0].points[1].creep.is_none());
    let last = &tracks[0].points[30];
    assert_eq!(last.step, WORSE);
    let growth = last.creep.unwrap().relative.unwrap();
    assert!((growth - 0.308).abs() < 0.001, "{growth}");
}

#[test]
fn a_value_that_wobbles_or_rests_after_a_step_does_not_creep() {
    let runs =
        [1000.0, 1005.0, 998.0, 1004.0, 2000.0, 2000.0, 2010.0].map(|bytes| run_of(peak(bytes)));
    assert_eq!(steps(&runs, "peak_memory"), [None, None, None, None, WORSE, None, None]);
    assert!(!tracks(&runs, "peak_memory", &Selector::default())[0].has_crept());
}

#[test]
fn a_track_goes_on_when_its_model_gains_a_sweep_axis() {
    let runs = [
        run(&format!("{DQN}params.inputs = 7"), &[], |_| peak(1.0)),
        run(&format!("{DQN}sweep.inputs = [7, 8]"), &[], |_| peak(2.0)),
    ];
    assert_eq!(steps(&runs, "peak_memory"), [None, WORSE]);
    assert_eq!(tracks(&runs, "peak_memory", &Selector::default()).len(), 2);
}
