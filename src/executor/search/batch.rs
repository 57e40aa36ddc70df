//! A `max_batch` search: a case without a batch size, made of probes that each have one.

use std::collections::HashMap;

use super::notes;
use super::probe::{Abort, Prober, bytes_without_overhead, need_of, other_limit};
use super::strategy::{self, Answer, Goal};
use crate::domain::case::{Case, MAX_BATCH_SIZE};
use crate::domain::metric::{Interval, Measurement, Metric};
use crate::domain::named::Named;
use crate::domain::note::Note;
use crate::domain::protocol::Depth;
use crate::domain::record::{OomCause, Record};
use crate::domain::source::{Method, Source};
use crate::domain::target::{Fit, Target};
use crate::domain::units::Unit;
use crate::executor::assignment::Assignment;
use crate::executor::halt::Halt;
use crate::executor::lane::Lane;
use crate::kinds;

/// A batch is recommended if its throughput is within this share of the best.
const NEAR_BEST: f64 = 0.05;
/// In steps shorter than this, fixed costs make throughput jump about, so a plateau means nothing.
const STEADY_SECONDS: f64 = 0.01;

/// The items per second at one batch size.
struct Speed {
    batch: u64,
    throughput: f64,
    few_samples: bool,
}

struct Search<'a> {
    prober: Prober<'a>,
    target: &'a Target,
}

/// Finds the largest safe batch up to `up_to`, and on a real device the batch to recommend.
pub fn run(
    lane: &Lane,
    assignment: Assignment,
    target: &Target,
    up_to: u64,
) -> Result<Record, Halt> {
    let mut search = Search { prober: Prober::new(lane, assignment), target };
    let ending = search.find_batches(up_to);
    search.prober.finish(ending)
}

impl Search<'_> {
    fn find_batches(&mut self, up_to: u64) -> Result<(), Abort> {
        let largest = self.find_largest_safe_batch(up_to)?;
        if !self.prober.is_virtual() {
            let speeds = self.time_doubling_batches(largest)?;
            self.recommend(&speeds);
        }
        Ok(())
    }

    /// Runs the case at one batch size, in a fresh process.
    fn probe(&mut self, batch: u64, depth: Depth) -> Result<Record, Abort> {
        let case = Case { batch_size: Some(batch), ..self.prober.assignment.case.clone() };
        let record = self.prober.run(&case, depth)?;
        let is_too_large = batch > 1 && other_limit(&record.notes).is_some();
        if !record.outcome.is_result() && !is_too_large {
            return Err(Abort::ProbeFailed {
                place: format!("batch {batch}"),
                record: record.into(),
            });
        }
        Ok(record)
    }

    fn find_largest_safe_batch(&mut self, up_to: u64) -> Result<u64, Abort> {
        let target = self.target;
        let goal = Goal {
            limit: bytes_without_overhead(target.safe, target),
            up_to,
            stride: parts_per_batch(self.prober.assignment.case),
            may_curve: false,
        };
        let mut too_big_for_host = Vec::new();
        let mut is_limit_new = true;
        let mut notes_by_batch = HashMap::new();
        let answer = strategy::largest_within(goal, |batch| {
            let record = self.probe(batch, Depth::Memory)?;
            if record.oom_cause == Some(OomCause::Host) {
                too_big_for_host.push(batch);
            }
            // A script that only evaluates makes no step at any batch.
            let has_other_limit = other_limit(&record.notes).is_some();
            if batch == 1 {
                is_limit_new = !has_other_limit;
            }
            let need =
                if has_other_limit && is_limit_new { None } else { need_of(&record, target) };
            notes_by_batch.insert(batch, record.notes);
            Ok(need)
        })?;

        self.add_answer(&answer, up_to);
        self.prober.record.notes = notes::about_probes(&answer, &notes::BATCHES, target.overhead);
        if answer.largest == up_to {
            self.prober.record.notes.push(notes::stopped_at(up_to, &notes::BATCHES));
        }
        // What is doubtful about the answer's own memory is so about the answer.
        let next_notes = notes_by_batch.get(&(answer.largest + 1));
        if is_limit_new && let Some(limit) = next_notes.and_then(|notes| other_limit(notes)) {
            let text = format!("it is not memory that rules out the next batch: {limit}");
            self.prober.record.notes.push(Note::doubt(text));
        }
        let deciding_notes = notes_by_batch.remove(&answer.largest.max(1)).unwrap_or_default();
        self.prober.record.notes.extend(deciding_notes.into_iter().filter(Note::casts_doubt));
        if too_big_for_host.contains(&(answer.largest + 1)) {
            self.prober.record.notes.push(notes::host_ran_out(&notes::BATCHES));
        }
        Ok(answer.largest)
    }

    fn add_answer(&mut self, answer: &Answer, up_to: u64) {
        let method = self.prober.method();
        let source =
            Source::new(method, "a search over fresh processes, which ran this batch and the next");
        let mut largest = Metric::MaxBatchSize.measured(answer.largest as f64, source);
        // The search stopped at its own bound, so the true answer may be any larger batch.
        if answer.largest == up_to {
            largest.interval = Some(Interval { low: up_to as f64, high: MAX_BATCH_SIZE as f64 });
        }
        let source = Source::new(Method::Counted, "the processes that the search took");
        let probes = Metric::Probes.measured(answer.probes.len() as f64, source);
        self.prober.record.measurements = vec![largest, probes];
    }

    /// Times batches of 1, 2, 4 and so on up to `largest`, until two doublings have gained nothing.
    fn time_doubling_batches(&mut self, largest: u64) -> Result<Vec<Speed>, Abort> {
        let mut speeds = Vec::new();
        for batch in doublings_up_to(largest) {
            let record = self.probe(batch, Depth::Timing)?;
            if record.fit(Some(self.target)) != Some(Fit::Safe) {
                continue;
            }
            let Some(figure) = record.get(Metric::Throughput.name()) else { continue };
            speeds.push(Speed { batch, throughput: figure.value, few_samples: figure.few_samples });

            let step_seconds = batch as f64 / figure.value;
            let (earlier, last_two) = speeds.split_at(speeds.len().saturating_sub(2));
            let has_levelled_off =
                best_throughput(last_two) < best_throughput(earlier) * (1.0 + NEAR_BEST);
            if step_seconds >= STEADY_SECONDS && has_levelled_off {
                break;
            }
        }
        Ok(speeds)
    }

    /// Recommends the smallest batch that is nearly as fast as the best.
    fn recommend(&mut self, speeds: &[Speed]) {
        let good_enough = best_throughput(speeds) * (1.0 - NEAR_BEST);
        let Some(smallest) = speeds.iter().find(|speed| speed.throughput >= good_enough) else {
            return;
        };
        let timed: Vec<String> = speeds
            .iter()
            .map(|speed| format!("{} at {}", speed.batch, Unit::PerSecond.format(speed.throughput)))
            .collect();
        self.prober.record.notes.push(Note::remark(format!("batches timed: {}", timed.join(", "))));
        let source = Source::new(
            Method::Derived,
            "from the throughput of doubling batches, each timed in a fresh process",
        );
        self.prober.record.measurements.push(Measurement {
            few_samples: speeds.iter().any(|speed| speed.few_samples),
            ..Metric::RecommendedBatchSize.measured(smallest.batch as f64, source)
        });
    }
}

/// How many parts a batch is split into, as by gradient accumulation. One part is live at a time,
/// so memory grows only once for every so many items.
fn parts_per_batch(case: &Case) -> u64 {
    for saver in kinds::traits(&case.definition.kind).memory_savers {
        if saver.splits_batch
            && saver.mode == case.mode
            && let Some(parts) = case.definition.params.get(saver.param)
        {
            return parts.as_u64().unwrap_or(1).max(1);
        }
    }
    1
}

/// 1, 2, 4 and so on below `largest`, and then `largest` itself. Empty for 0.
fn doublings_up_to(largest: u64) -> Vec<u64> {
    let mut batches = Vec::new();
    let mut batch = 1;
    while batch < largest {
        batches.push(batch);
        batch *= 2;
    }
    if largest > 0 {
        batches.push(largest);
    }
    batches
}

fn best_throughput(speeds: &[Speed]) -> f64 {
    speeds.iter().map(|speed| speed.throughput).fold(0.0, f64::max)
}
