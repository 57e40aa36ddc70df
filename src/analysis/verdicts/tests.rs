use super::*;
use crate::analysis::fixtures::{ended, ok, run};
use crate::analysis::tally::{Conclusion, Tally};
use crate::domain::case::{Case, Precision};
use crate::domain::record::Record;
use crate::domain::source::{Method, Source};
use Verdict::{Fail, Inconclusive, Pass, Skipped};

fn spec(threshold: &str) -> String {
    format!(
        "[[model]]\nkind = 'dqn'\nprecisions = ['f32', 'int8']\nbatch_sizes = [1, 2]\n[[threshold]]\n{threshold}"
    )
}

fn verdicts(run: &Run) -> Vec<Verdict> {
    run.judgements.iter().map(|judgement| judgement.verdict).collect()
}

/// 100 bytes an item in f32, and 30 in int8.
fn memory(case: &Case) -> Record {
    let per_item = if case.precision == Precision::F32 { 100.0 } else { 30.0 };
    ok(Metric::PeakMemory
        .measured(per_item * case.batch_size.unwrap() as f64, Source::new(Method::Counted, "")))
}

fn latency(low: f64, high: f64, few_samples: bool) -> Record {
    let interval = Some(Interval { low, high });
    ok(Measurement {
        interval,
        few_samples,
        ..Metric::Latency.measured((low + high) / 2.0, Source::new(Method::Timed, ""))
    })
}

#[test]
fn each_selected_case_gets_a_verdict_and_a_bound_is_inclusive() {
    let threshold = "metric = 'peak_memory'\nmin = '60 B'\nmax = '100 B'";
    assert_eq!(verdicts(&run(&spec(threshold), &[], memory)), [Pass, Fail, Fail, Pass]);
    let narrowed = format!("{threshold}\nwhere.batch_size = 1\nexcept.precision = 'int8'");
    assert_eq!(verdicts(&run(&spec(&narrowed), &[], memory)), [Pass]);
}

#[test]
fn a_case_is_compared_with_its_twin_and_never_with_itself() {
    let threshold = spec("metric = 'peak_memory'\nversus.precision = 'f32'\nmin_saving = '70%'");
    let whole = run(&threshold, &[], memory);
    assert_eq!(verdicts(&whole), [Pass, Pass]);
    assert_eq!(whole.judgements[1].value, Some(0.7));
    assert_eq!(verdicts(&run(&threshold, &["precision=int8"], memory)), [Skipped, Skipped]);
    let twin_is_oom = |case: &Case| {
        if case.precision == Precision::F32 { ended(Outcome::Oom) } else { memory(case) }
    };
    assert_eq!(verdicts(&run(&threshold, &[], twin_is_oom)), [Skipped, Skipped]);
    let by_batch =
        run(&spec("metric = 'peak_memory'\nversus.batch_size = 1\nmax_ratio = 1.9"), &[], memory);
    assert_eq!((verdicts(&by_batch), by_batch.judgements[0].value), (vec![Fail, Fail], Some(2.0)));
}

#[test]
fn any_keeps_the_best_case_and_does_not_fail_on_a_part() {
    let threshold = spec("metric = 'peak_memory'\nmax = '20 B'\ncases = 'any'");
    let whole = run(&threshold, &[], memory);
    assert_eq!((verdicts(&whole), whole.judgements[0].value), (vec![Fail], Some(30.0)));
    assert_eq!(verdicts(&run(&threshold, &["precision=f32"], memory)), [Skipped]);
    assert_eq!(verdicts(&run(&threshold.replace("20 B", "40 B"), &[], memory)), [Pass]);
}

#[test]
fn outcomes_without_a_value_fail_or_skip() {
    let threshold = spec(
        "metric = 'peak_memory'\nmax = '1 GiB'\nwhere = { precision = 'f32', batch_size = 1 }",
    );
    let outcomes = [
        (Outcome::Oom, Fail),
        (Outcome::Timeout, Fail),
        (Outcome::Crashed, Fail),
        (Outcome::Unsupported, Skipped),
        (Outcome::Ok, Skipped),
    ];
    for (outcome, verdict) in outcomes {
        assert_eq!(verdicts(&run(&threshold, &[], |_| ended(outcome))), [verdict], "{outcome}");
    }
}

#[test]
fn a_timing_decides_only_with_enough_samples_on_one_side_of_the_bound() {
    let verdict = |low, high, few| {
        run(&spec("metric = 'latency'\nmax = '1 s'"), &[], |_| latency(low, high, few)).judgements
            [0]
        .verdict
    };
    assert_eq!(
        [verdict(0.5, 0.9, false), verdict(0.5, 1.1, false), verdict(1.1, 1.2, false)],
        [Pass, Inconclusive, Fail]
    );
    assert_eq!([verdict(0.5, 0.9, true), verdict(5.0, 6.0, true)], [Inconclusive, Inconclusive]);
}

#[test]
fn strict_fails_on_undecided_errors_and_never_on_warnings() {
    let conclusion = |keys: &str, strict| {
        let mut run = run(&spec(&format!("metric = 'peak_memory'\n{keys}")), &[], memory);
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
    fn a_looser_bound_never_gives_a_worse_verdict(low in 0.1..2.0, width in 0.0..1.0, max in 0.1..3.0, slack in 0.0..1.0) {
        let verdict = |max: f64| {
            run(&spec(&format!("metric = 'latency'\nmax = '{max} s'")), &[], |_| latency(low, low + width, false)).judgements[0].verdict
        };
        assert!(verdict(max) <= verdict(max + slack));
    }
}
