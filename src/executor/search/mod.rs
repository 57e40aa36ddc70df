//! A `max_batch` search: a case without a batch size, made of probes that each have one.

mod fit;

use self::fit::{Goal, Need, Probe};
use super::{Assignment, Halt, Lane, record};
use crate::domain::case::{Case, DeviceKind, MAX_BATCH_SIZE, Mode};
use crate::domain::metric::{Interval, Measurement, Metric};
use crate::domain::named::Named;
use crate::domain::note::Note;
use crate::domain::protocol::Depth;
use crate::domain::record::{OomCause, Outcome, Record};
use crate::domain::source::{Method, Source};
use crate::domain::target::{Fit, Target};
use crate::domain::units::{Unit, bytes};

/// A batch is recommended if its throughput is within this share of the best.
const NEAR_BEST: f64 = 0.05;
/// Doubling stops once two doublings have gained nothing, unless steps are shorter than this:
/// among those, fixed costs make throughput jump about.
const STEADY_SECONDS: f64 = 0.01;

enum Stop {
    Halt(Halt),
    /// A process that told nothing about memory. Its outcome becomes the search's.
    Failed(u64, Box<Record>),
}

struct Search<'a> {
    lane: &'a Lane,
    assignment: Assignment<'a>,
    target: &'a Target,
    record: Record,
}

impl Lane {
    pub(super) fn search(
        &self,
        assignment: Assignment,
        target: &Target,
        up_to: u64,
    ) -> Result<Record, Halt> {
        let record = Record::without_figures(Outcome::Ok, None, self.machine.clone());
        let mut search = Search { lane: self, assignment, target, record };
        match search.carry_out(up_to) {
            Ok(()) => Ok(search.record),
            Err(Stop::Halt(halt)) => Err(halt),
            Err(Stop::Failed(batch, failed)) => {
                let reason = failed.reason.map(|reason| format!("at batch {batch}: {reason}"));
                Ok(Record { outcome: failed.outcome, reason, log: failed.log, ..search.record })
            }
        }
    }
}

impl Search<'_> {
    fn try_batch(&mut self, batch: u64, depth: Depth) -> Result<Record, Stop> {
        let case = Case { batch_size: Some(batch), ..self.assignment.case.clone() };
        let assignment = Assignment { case: &case, ..self.assignment };
        let transcript = self.lane.attempt(assignment, depth).map_err(Stop::Halt)?;
        let record = record::assemble(assignment, self.lane.machine.clone(), vec![transcript]);
        self.record.wall_time += record.wall_time;
        if record.outcome.is_result() {
            Ok(record)
        } else {
            Err(Stop::Failed(batch, record.into()))
        }
    }

    fn carry_out(&mut self, up_to: u64) -> Result<(), Stop> {
        // In shares of the target, as a case's own status is judged. Less the overhead, they grow with the batch.
        let (memory, overhead) = (self.target.memory as f64, self.target.overhead as f64);
        let (need, limit) = (|share: f64| share * memory - overhead, self.target.safe);
        let mut lacks_host_memory = false;
        // With accumulation, the part of the batch that is live at once grows only every so many items.
        let case = self.assignment.case;
        let parts =
            case.definition.params.get("accumulate").filter(|_| case.mode == Mode::Training);
        let goal = Goal {
            limit: need(limit),
            up_to,
            stride: parts.and_then(|parts| parts.as_u64()).unwrap_or(1).max(1),
        };
        let (answer, probes) = fit::largest_within(goal, |batch| {
            let record = self.try_batch(batch, Depth::Memory)?;
            lacks_host_memory |= record.oom_cause == Some(OomCause::Host);
            // A case can be within the target and still too much for a smaller card.
            let share = record
                .value(Metric::TargetShare)
                .filter(|&share| record.outcome == Outcome::Ok || share > limit);
            Ok(share.map(need).map(|peak| Need { peak, growing: peak - update_excess(&record) }))
        })?;
        let is_virtual = self.lane.machine.device() == DeviceKind::Virtual;
        let method = if is_virtual { Method::Predicted } else { Method::Counted };
        let source =
            Source::new(method, "a search over fresh processes, which ran this batch and the next");
        self.record.measurements = vec![
            Measurement {
                interval: (answer == up_to)
                    .then_some(Interval { low: answer as f64, high: MAX_BATCH_SIZE as f64 }),
                ..Metric::MaxBatchSize.measured(answer as f64, source)
            },
            Metric::Probes.measured(
                probes.len() as f64,
                Source::new(Method::Counted, "the processes that the search took"),
            ),
        ];
        self.record.notes = notes(answer, up_to, &probes, overhead);
        if lacks_host_memory {
            self.record.notes.push(Note::doubt(
                "this machine ran out of its own memory, so the target may hold a larger batch",
            ));
        }
        if !is_virtual {
            let recommended = self.recommend(answer)?;
            self.record.measurements.extend(recommended);
        }
        Ok(())
    }

    /// Times batches of 1, 2, 4 and so on up to the largest safe one, while that still pays.
    fn recommend(&mut self, largest: u64) -> Result<Option<Measurement>, Stop> {
        let (mut speeds, mut few_samples): (Vec<(u64, f64)>, _) = (Vec::new(), false);
        let best =
            |speeds: &[(u64, f64)]| speeds.iter().map(|(_, speed)| *speed).fold(0.0, f64::max);
        let doublings = (0..u64::BITS).map(|power| 1 << power).take_while(|&batch| batch < largest);
        for batch in doublings.chain([largest]).filter(|&batch| batch > 0) {
            let record = self.try_batch(batch, Depth::Timing)?;
            let safe = record
                .get(Metric::Throughput.name())
                .filter(|_| record.fit(Some(self.target)) == Some(Fit::Safe));
            let Some(speed) = safe else { continue };
            few_samples |= speed.few_samples;
            speeds.push((batch, speed.value));
            let (earlier, latest) = speeds.split_at(speeds.len().saturating_sub(2));
            if batch as f64 / speed.value >= STEADY_SECONDS
                && best(latest) < best(earlier) * (1.0 + NEAR_BEST)
            {
                break;
            }
        }
        let timed: Vec<_> = speeds
            .iter()
            .map(|(batch, speed)| format!("{batch} at {}", Unit::PerSecond.format(*speed)))
            .collect();
        self.record.notes.extend(
            (!timed.is_empty())
                .then(|| Note::remark(format!("batches timed: {}", timed.join(", ")))),
        );
        let source = Source::new(
            Method::Derived,
            "from the throughput of doubling batches, each timed in a fresh process",
        );
        let smallest = speeds.iter().find(|(_, speed)| *speed >= best(&speeds) * (1.0 - NEAR_BEST));
        Ok(smallest.map(|(batch, _)| Measurement {
            few_samples,
            ..Metric::RecommendedBatchSize.measured(*batch as f64, source)
        }))
    }
}

/// By how much the optimizer's update, which does not grow with the batch, tops the other phases.
fn update_excess(record: &Record) -> f64 {
    let Some((update, others)) = record.curves.timeline.split_last() else { return 0.0 };
    update.peak.saturating_sub(others.iter().map(|stage| stage.peak).max().unwrap_or(0)) as f64
}

fn notes(answer: u64, up_to: u64, probes: &[Probe], overhead: f64) -> Vec<Note> {
    let word = |probe: &Probe| match probe.need {
        Some(need) => {
            let verdict = if probe.batch <= answer { "safe" } else { "not safe" };
            format!(
                "{} needs {} ({verdict})",
                probe.batch,
                bytes((need.peak + overhead).round() as u64)
            )
        }
        None => format!("{} ran out", probe.batch),
    };
    let mut notes = vec![Note::remark(format!(
        "batches probed, with the overhead: {}",
        probes.iter().map(word).collect::<Vec<_>>().join(", ")
    ))];
    if answer == up_to {
        notes.push(Note::doubt(format!(
            "the search stopped at its `up_to` of {up_to}, so a larger batch may be safe too"
        )));
    }
    let falls = |a: &Probe, b: &Probe| {
        a.batch < b.batch && a.need.zip(b.need).is_some_and(|(a, b)| b.peak < 0.99 * a.peak)
    };
    if probes.iter().any(|a| probes.iter().any(|b| falls(a, b))) {
        notes.push(Note::doubt(
            "memory does not grow steadily with the batch, so other sizes may fare differently",
        ));
    }
    notes
}
