//! The gate cannot be passed by getting worse: random pairs of runs, with one thing made worse.

use std::sync::{Arc, LazyLock};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::support::{ORDINARY, STRICT};
use crate::analysis::diff::Diff;
use crate::analysis::fixtures::{as_prediction, ended, interleave, own, run, timed};
use crate::analysis::tally::Conclusion;
use crate::analysis::verdicts;
use crate::domain::metric::{Better, Measurement, Metric};
use crate::domain::named::Named;
use crate::domain::record::{Outcome, Record};
use crate::domain::run::{Run, Status};
use crate::domain::source::{Method, Source};
use crate::domain::units::{MIB, Unit};

const CASES: usize = 3;
const PROCESSES: usize = 6;
/// The bounds are near the values of [`figures`], so that some pass and some fail.
const SPEC: &str = "
    [[model]]
    kind = 'crate'
    batch_sizes = [1, 2, 3]
    metrics = { loss = {}, speed = { unit = '/s', better = 'higher' } }
    [[threshold]]
    metric = 'loss'
    max = 1.001
    [[threshold]]
    metric = 'latency'
    max = '1.5 s'
    [[threshold]]
    metric = 'peak_memory'
    max = '150 MiB'
    cases = 'any'
";

/// What one case gave. Each figure is a multiple of its usual value, and larger is worse.
#[derive(Clone, Debug)]
struct Sketch {
    outcome: Outcome,
    /// One for each of [`figures`]. Absent for a metric that is missing.
    factors: Vec<Option<f64>>,
    few_samples: bool,
}

/// One way of making the new run worse.
#[derive(Clone, Debug)]
enum Harm {
    Value { figure: Index, factor: f64 },
    Outcome(Outcome),
    MissingMetric(Index),
    RemovedCase,
    CaseNotRun,
}

/// How the two runs were made.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Setting {
    Separate,
    Interleaved,
    Predicted,
}

/// A figure of each diff rule and direction, at its usual value.
fn figures() -> [Measurement; 5] {
    let declared = |name: &str, figure: Measurement| {
        let mut gauge = Arc::unwrap_or_clone(figure.gauge);
        gauge.metric = name.into();
        Measurement::exact(gauge, figure.value)
    };
    [
        Metric::PeakMemory.measured((100 * MIB) as f64, Source::new(Method::Counted, "")),
        Metric::ResidentMemory.measured((100 * MIB) as f64, Source::new(Method::Polled, "")),
        Metric::Latency.measured(1.0, Source::new(Method::Timed, "")),
        declared("loss", own(Unit::Ratio, Better::Lower, 1.0)),
        declared("speed", own(Unit::PerSecond, Better::Higher, 1.0)),
    ]
}

impl Sketch {
    fn to_record(&self) -> Record {
        let mut record = ended(self.outcome);
        for (mut figure, factor) in figures().into_iter().zip(&self.factors) {
            let Some(factor) = factor else { continue };
            match figure.gauge.better {
                Better::Lower => figure.value *= factor,
                // A rate reaches zero at a factor of 10, and is negative beyond that.
                Better::Higher => figure.value *= (10.0 / factor - 1.0) / 9.0,
            }
            let values = [figure.value; PROCESSES];
            if figure.gauge.built_in() == Some(Metric::Latency) {
                figure.few_samples = self.few_samples;
                record.repeats = timed(&values).repeats;
            } else if figure.gauge.unit.is_timed() {
                let samples = values.iter().map(|&value| vec![value]).collect();
                record.curves.samples.insert(figure.gauge.metric.clone(), samples);
            }
            record.measurements.push(figure);
        }
        record
    }
}

/// From the best outcome to the worst.
fn rank(outcome: Outcome) -> u8 {
    match outcome {
        Outcome::Ok => 0,
        Outcome::Oom => 1,
        Outcome::Unsupported => 2,
        Outcome::Timeout | Outcome::Crashed => 3,
    }
}

fn run_from(sketches: &[Sketch]) -> Run {
    static PLANNED: LazyLock<Run> = LazyLock::new(|| run(SPEC, &[], |_| ended(Outcome::Ok)));
    let mut run = PLANNED.clone();
    run.info.uuid = uuid::Uuid::new_v4().to_string();
    for (entry, sketch) in run.entries.iter_mut().zip(sketches) {
        entry.record = Some(sketch.to_record());
    }
    run
}

/// The new run after a harm to one of its cases. Absent if that would make nothing worse.
fn harmed(sketches: &[Sketch], position: usize, harm: &Harm) -> Option<Run> {
    let mut sketches = sketches.to_vec();
    let sketch = &mut sketches[position];
    match harm {
        Harm::Value { figure, factor } => {
            *figure.get_mut(&mut sketch.factors).as_mut()? *= factor;
            // Slower steps leave time for fewer samples.
            sketch.few_samples |= figure.index(sketch.factors.len()) == 2 && *factor > 3.0;
        }
        Harm::Outcome(outcome) if rank(*outcome) <= rank(sketch.outcome) => return None,
        Harm::Outcome(outcome) => sketch.outcome = *outcome,
        Harm::MissingMetric(figure) => {
            figure.get_mut(&mut sketch.factors).take()?;
        }
        Harm::RemovedCase | Harm::CaseNotRun => {}
    }
    let mut run = run_from(&sketches);
    match harm {
        Harm::RemovedCase => {
            run.entries.remove(position);
        }
        Harm::CaseNotRun => {
            run.entries[position].record = None;
            run.info.status = Status::Interrupted;
        }
        _ => {}
    }
    Some(run)
}

/// Whether an ordinary diff passes, and whether a strict one does.
fn passes(mut base: Run, mut new: Run, setting: Setting) -> [bool; 2] {
    match setting {
        Setting::Separate => {}
        Setting::Interleaved => interleave(&base, &mut new),
        Setting::Predicted => {
            base = as_prediction(base);
            new = as_prediction(new);
            interleave(&base, &mut new);
        }
    }
    base.judgements = verdicts::judge(&base);
    new.judgements = verdicts::judge(&new);
    [&ORDINARY, &STRICT]
        .map(|options| Diff::new(&base, &new, options).conclusion() == Conclusion::Passed)
}

/// Mostly the usual figures of a case that is `ok`, so that many diffs are near passing.
fn sketch() -> impl Strategy<Value = Sketch> {
    let outcome = prop_oneof![6 => Just(Outcome::Ok), 1 => select(Outcome::ALL)];
    let factor = prop_oneof![
        24 => Just(Some(1.0)),
        2 => (0.99..1.01).prop_map(Some),
        2 => (0.3..4.0).prop_map(Some),
        1 => Just(None),
    ];
    (outcome, vec(factor, figures().len()), prop::bool::weighted(0.1))
        .prop_map(|(outcome, factors, few_samples)| Sketch { outcome, factors, few_samples })
}

/// A value grows by more than either default tolerance.
fn harm() -> impl Strategy<Value = Harm> {
    let factor = prop_oneof![1.06..1.5, 1.5..100.0, Just(10.0)];
    prop_oneof![
        4 => (any::<Index>(), factor).prop_map(|(figure, factor)| Harm::Value { figure, factor }),
        2 => select(Outcome::ALL).prop_map(Harm::Outcome),
        2 => any::<Index>().prop_map(Harm::MissingMetric),
        1 => Just(Harm::RemovedCase),
        1 => Just(Harm::CaseNotRun),
    ]
}

fn setting() -> impl Strategy<Value = Setting> {
    select(&[Setting::Separate, Setting::Interleaved, Setting::Predicted][..])
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, ..crate::testing::seeded() })]

    #[test]
    fn a_strict_diff_never_passes_a_run_that_is_worse_than_its_base(
        sketches in vec(sketch(), CASES),
        position in 0..CASES,
        harm in harm(),
        setting in setting(),
    ) {
        // The timings and own metrics of a case that does not fit are no results.
        let is_about_a_figure = matches!(harm, Harm::Value { .. } | Harm::MissingMetric(_));
        let is_result = sketches[position].outcome == Outcome::Ok || !is_about_a_figure;
        if is_result && let Some(worse) = harmed(&sketches, position, &harm) {
            let [_, strict_passes] = passes(run_from(&sketches), worse, setting);
            prop_assert!(!strict_passes);
        }
    }

    #[test]
    fn no_diff_that_fails_is_passed_by_getting_worse(
        base in vec(sketch(), CASES),
        other_case in sketch(),
        other_position in 0..CASES,
        position in 0..CASES,
        harm in harm(),
        setting in setting(),
    ) {
        let mut new = base.clone();
        new[other_position] = other_case;
        if let Some(worse) = harmed(&new, position, &harm) {
            let [ordinary_passed, _] = passes(run_from(&base), run_from(&new), setting);
            let [ordinary_passes, strict_passes] = passes(run_from(&base), worse, setting);
            if !ordinary_passed {
                prop_assert!(!strict_passes);
                let is_case_gone = matches!(harm, Harm::RemovedCase | Harm::CaseNotRun);
                prop_assert!(!ordinary_passes || is_case_gone);
            }
        }
    }
}

/// Otherwise the first property would hold for a strict diff that always fails.
#[test]
fn a_strict_diff_passes_an_unchanged_run() {
    let usual = Sketch { outcome: Outcome::Ok, factors: vec![Some(1.0); 5], few_samples: false };
    let sketches = vec![usual; CASES];
    for setting in [Setting::Interleaved, Setting::Predicted] {
        assert_eq!(passes(run_from(&sketches), run_from(&sketches), setting), [true, true]);
    }
}
