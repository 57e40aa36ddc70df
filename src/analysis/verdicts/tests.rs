use crate::analysis::fixtures::{DQN, ended, ok, peak, run};
use crate::analysis::tally::{Conclusion, Tally};
use crate::domain::case::{Case, Precision};
use crate::domain::metric::{Interval, Measurement, Metric};
use crate::domain::record::{Outcome, Record};
use crate::domain::run::Run;
use crate::domain::source::{Method, Source};
use crate::domain::threshold::Verdict::{self, Fail, Inconclusive, Pass, Skipped};

/// A spec of four cases, with a threshold that has these keys.
fn spec_with(threshold: &str) -> String {
    format!(
        "{DQN}precisions = ['f32', 'int8']\nbatch_sizes = [1, 2]\n\
         [[threshold]]\n{threshold}"
    )
}

fn verdicts(run: &Run) -> Vec<Verdict> {
    run.judgements.iter().map(|judgement| judgement.verdict).collect()
}

/// A peak of 100 bytes an item in f32, and 30 in int8.
fn memory(case: &Case) -> Record {
    let per_item = if case.precision == Precision::F32 { 100.0 } else { 30.0 };
    peak(per_item * case.batch_size.unwrap() as f64)
}

/// A latency with this interval, in seconds.
fn latency(low: f64, high: f64) -> Measurement {
    let middle = Metric::Latency.measured((low + high) / 2.0, Source::new(Method::Timed, ""));
    Measurement { interval: Some(Interval { low, high }), ..middle }
}

fn verdict_on_latency(latency: Measurement, max_seconds: f64) -> Verdict {
    let spec = spec_with(&format!("metric = 'latency'\nmax = '{max_seconds} s'"));
    run(&spec, &[], |_| ok(latency.clone())).judgements[0].verdict
}

#[test]
fn each_selected_case_gets_a_verdict_and_a_bound_is_inclusive() {
    let threshold = "metric = 'peak_memory'\nmin = '60 B'\nmax = '100 B'";
    assert_eq!(verdicts(&run(&spec_with(threshold), &[], memory)), [Pass, Fail, Fail, Pass]);
    let narrowed = format!("{threshold}\nwhere.batch_size = 1\nexcept.precision = 'int8'");
    assert_eq!(verdicts(&run(&spec_with(&narrowed), &[], memory)), [Pass]);
}

#[test]
fn a_case_is_compared_with_its_twin_and_never_with_itself() {
    let spec = spec_with("metric = 'peak_memory'\nversus.precision = 'f32'\nmin_saving = '70%'");
    let by_precision = run(&spec, &[], memory);
    assert_eq!(verdicts(&by_precision), [Pass, Pass]);
    assert_eq!(by_precision.judgements[1].value, Some(0.7));

    let spec = spec_with("metric = 'peak_memory'\nversus.batch_size = 1\nmax_ratio = 1.9");
    let by_batch = run(&spec, &[], memory);
    assert_eq!(verdicts(&by_batch), [Fail, Fail]);
    assert_eq!(by_batch.judgements[0].value, Some(2.0));
}

#[test]
fn a_case_whose_twin_is_absent_or_has_no_value_is_skipped() {
    let spec = spec_with("metric = 'peak_memory'\nversus.precision = 'f32'\nmin_saving = '70%'");
    assert_eq!(verdicts(&run(&spec, &["precision=int8"], memory)), [Skipped, Skipped]);
    let twin_is_oom = |case: &Case| {
        if case.precision == Precision::F32 { ended(Outcome::Oom) } else { memory(case) }
    };
    assert_eq!(verdicts(&run(&spec, &[], twin_is_oom)), [Skipped, Skipped]);
}

#[test]
fn any_keeps_the_best_case_and_does_not_fail_on_a_part() {
    let spec = spec_with("metric = 'peak_memory'\nmax = '20 B'\ncases = 'any'");
    let whole = run(&spec, &[], memory);
    assert_eq!(verdicts(&whole), [Fail]);
    assert_eq!(whole.judgements[0].value, Some(30.0));
    assert_eq!(verdicts(&run(&spec, &["precision=f32"], memory)), [Skipped]);
    assert_eq!(verdicts(&run(&spec.replace("20 B", "40 B"), &[], memory)), [Pass]);
}

#[test]
fn any_keeps_the_first_of_equally_good_cases() {
    let spec = spec_with("metric = 'peak_memory'\nmax = '20 B'\ncases = 'any'");
    assert_eq!(run(&spec, &[], |_| peak(10.0)).judgements[0].case, Some(0));
}

#[test]
fn outcomes_without_a_value_fail_or_skip() {
    let spec = spec_with(
        "metric = 'peak_memory'\nmax = '1 GiB'\nwhere = { precision = 'f32', batch_size = 1 }",
    );
    for (outcome, verdict) in [
        (Outcome::Oom, Fail),
        (Outcome::Timeout, Fail),
        (Outcome::Crashed, Fail),
        (Outcome::Unsupported, Skipped),
        (Outcome::Ok, Skipped),
    ] {
        assert_eq!(verdicts(&run(&spec, &[], |_| ended(outcome))), [verdict], "{outcome}");
    }
}

#[test]
fn a_timing_decides_only_if_its_interval_is_on_one_side_of_the_bound() {
    assert_eq!(verdict_on_latency(latency(0.5, 0.9), 1.0), Pass);
    assert_eq!(verdict_on_latency(latency(0.5, 1.1), 1.0), Inconclusive);
    assert_eq!(verdict_on_latency(latency(1.1, 1.2), 1.0), Fail);
}

fn from_few_samples(figure: Measurement) -> Measurement {
    Measurement { few_samples: true, ..figure }
}

#[test]
fn a_timing_from_too_few_samples_fails_only_if_its_best_is_twice_the_bound() {
    for (best, worst, expected) in
        [(0.5, 0.9, Inconclusive), (1.9, 60.0, Inconclusive), (2.0, 2.1, Fail), (60.0, 60.0, Fail)]
    {
        let figure = from_few_samples(latency(best, worst));
        assert_eq!(verdict_on_latency(figure, 1.0), expected, "{best} to {worst}");
    }
}

#[test]
fn a_speed_from_too_few_samples_fails_at_half_the_bound() {
    let spec = spec_with("metric = 'throughput'\nmin = '100/s'");
    for (speed, expected) in [(500.0, Inconclusive), (51.0, Inconclusive), (50.0, Fail)] {
        let figure = Metric::Throughput.measured(speed, Source::new(Method::Derived, ""));
        let run = run(&spec, &[], |_| ok(from_few_samples(figure.clone())));
        assert_eq!(run.judgements[0].verdict, expected, "{speed}");
    }
}

#[test]
fn a_ratio_or_saving_from_too_few_samples_fails_at_twice_the_ratio_that_it_allows() {
    for bound in ["max_ratio = 0.8", "min_saving = '20%'"] {
        let spec = spec_with(&format!("metric = 'latency'\nversus.precision = 'f32'\n{bound}"));
        for (seconds, expected) in [(1.5, Inconclusive), (1.6, Fail)] {
            let run = run(&spec, &[], |case| {
                let seconds = if case.precision == Precision::F32 { 1.0 } else { seconds };
                ok(from_few_samples(latency(seconds, seconds)))
            });
            assert_eq!(run.judgements[0].verdict, expected, "{bound}, {seconds} s");
        }
    }
}

#[test]
fn a_leak_from_too_few_readings_decides_nothing() {
    let spec = spec_with("metric = 'leak_per_100_steps'\nmax = '1 KiB'");
    let leak = Metric::LeakPer100Steps.measured(1e9, Source::new(Method::Counted, ""));
    let run = run(&spec, &[], |_| ok(from_few_samples(leak.clone())));
    assert_eq!(run.judgements[0].verdict, Inconclusive);
}

#[test]
fn strict_fails_on_undecided_errors_and_never_on_warnings() {
    let conclusion = |keys: &str, strict| {
        let mut run = run(&spec_with(&format!("metric = 'peak_memory'\n{keys}")), &[], memory);
        run.info.strict = strict;
        Tally::of(&run).conclusion(&run)
    };
    let elsewhere = "max = '1 B'\nwhere.device = 'cuda'";
    assert_eq!(conclusion(elsewhere, false), Conclusion::Passed);
    assert_eq!(conclusion(elsewhere, true), Conclusion::Failed);
    assert_eq!(conclusion(&format!("{elsewhere}\nlevel = 'warn'"), true), Conclusion::Passed);
    assert_eq!(conclusion("max = '1 B'\nlevel = 'warn'", true), Conclusion::Passed);
}

proptest::proptest! {
    #![proptest_config(crate::testing::seeded())]
    #[test]
    fn a_looser_bound_never_gives_a_worse_verdict(
        low in 0.1..2.0,
        width in 0.0..1.0,
        max in 0.1..3.0,
        slack in 0.0..1.0,
    ) {
        let tight = verdict_on_latency(latency(low, low + width), max);
        let loose = verdict_on_latency(latency(low, low + width), max + slack);
        assert!(tight <= loose);
    }
}
