//! A `largest` search: a case that varies one whole-number param, at its own batch size.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::notes::{self, Subject};
use super::probe::{Abort, Prober, bytes_without_overhead, need_of, other_limit};
use super::strategy::{self, Answer, Goal, Need};
use crate::domain::experiment::Largest;
use crate::domain::metric::{Interval, Metric};
use crate::domain::note::{Note, NoteKind};
use crate::domain::protocol::Depth;
use crate::domain::record::{OomCause, Outcome, Record};
use crate::domain::source::{Method, Source};
use crate::domain::target::Target;
use crate::executor::assignment::Assignment;
use crate::executor::halt::Halt;
use crate::executor::lane::Lane;

struct Search<'a> {
    prober: Prober<'a>,
    target: &'a Target,
    plan: &'a Largest,
    /// The record of each value that was probed.
    probed: BTreeMap<u64, Record>,
}

/// Finds the largest multiple of the plan's `step` that is safe.
pub fn run(
    lane: &Lane,
    assignment: Assignment,
    target: &Target,
    plan: &Largest,
) -> Result<Record, Halt> {
    let prober = Prober::new(lane, assignment);
    let mut search = Search { prober, target, plan, probed: BTreeMap::new() };
    let ending = search.find_value();
    search.prober.finish(ending)
}

impl Search<'_> {
    fn find_value(&mut self) -> Result<(), Abort> {
        let Largest { up_to, step, .. } = *self.plan;
        let model_range = self.ask_for_range()?;
        let (lowest, highest) = model_range.clone().unwrap_or(1..=u64::MAX).into_inner();
        // The strategy counts from 1, which stands for the lowest multiple above zero.
        let skipped = lowest.div_ceil(step).max(1) - 1;
        let value_at = |number: u64| (skipped + number) * step;
        let count = (up_to.min(highest) / step).saturating_sub(skipped);
        if count == 0 && lowest > 0 {
            return Err(self.failure_at(step));
        }

        let limit = bytes_without_overhead(self.target.safe, self.target);
        let goal = Goal { limit, up_to: count, stride: 1, may_curve: true };
        let mut answer = strategy::largest_within(goal, |number| self.need_at(value_at(number)))?;
        let mut largest = (answer.largest > 0).then(|| value_at(answer.largest));
        for probe in &mut answer.probes {
            probe.batch = value_at(probe.batch);
        }
        if largest.is_none() && lowest == 0 {
            largest = self.need_at(0)?.filter(|need| need.peak <= limit).map(|_| 0);
        }
        answer.largest = largest.unwrap_or(0);

        let is_model_limit = largest.is_some_and(|value| value.saturating_add(step) > highest);
        let is_open_ended = !is_model_limit && largest.is_some_and(|value| value + step > up_to);
        self.add_figures(largest, is_open_ended);
        self.add_notes(&answer, largest, is_open_ended);
        if is_model_limit {
            let text = format!("the model takes no `{}` above {highest} here", self.plan.param);
            self.prober.record.notes.push(Note::new(NoteKind::ModelLimit, text));
        }
        Ok(())
    }

    /// Runs the first probe, in which a kind may say which values the model takes.
    fn ask_for_range(&mut self) -> Result<Option<RangeInclusive<u64>>, Abort> {
        let step = self.plan.step;
        self.probe(step)?;
        // A value that is too low is refused before the model is loaded, and its limit known.
        if let Some(range) = self.latest_range()
            && !range.is_empty()
            && (step + 1..=self.plan.up_to).contains(range.start())
        {
            self.probe(range.start().next_multiple_of(step))?;
        }
        Ok(self.latest_range())
    }

    fn latest_range(&self) -> Option<RangeInclusive<u64>> {
        let range = self.prober.ranges.iter().rfind(|range| range.param == self.plan.param);
        range.map(|range| range.values.clone())
    }

    fn probe(&mut self, value: u64) -> Result<(), Abort> {
        if !self.probed.contains_key(&value) {
            let case = self.prober.assignment.case.with_param(&self.plan.param, value);
            let record = self.prober.run(&case, Depth::Memory)?;
            self.probed.insert(value, record);
        }
        Ok(())
    }

    /// Absent for a value that is too large to give a figure.
    fn need_at(&mut self, value: u64) -> Result<Option<Need>, Abort> {
        self.probe(value)?;
        let record = &self.probed[&value];
        let smaller_has_worked =
            self.probed.range(..value).any(|(_, smaller)| smaller.outcome == Outcome::Ok);
        if smaller_has_worked && is_ruled_out(record) {
            return Ok(None);
        }
        if !record.outcome.is_result() {
            return Err(self.failure_at(value));
        }
        Ok(need_of(record, self.target))
    }

    fn failure_at(&self, value: u64) -> Abort {
        let mut record = self.probed[&value].clone();
        if record.outcome.is_result() {
            record.outcome = Outcome::Unsupported;
            record.reason =
                Some("on this device, the model takes no multiple of the search's `step`".into());
        }
        Abort::ProbeFailed { place: format!("{} {value}", self.plan.param), record: record.into() }
    }

    fn add_figures(&mut self, largest: Option<u64>, is_open_ended: bool) {
        let mut figures = Vec::new();
        if let Some(value) = largest {
            let detail = format!("a search over `{}`, in fresh processes", self.plan.param);
            let source = Source::owned(self.prober.method(), detail);
            let mut figure = Metric::LargestValue.measured(value as f64, source);
            if is_open_ended {
                figure.interval = Some(Interval { low: value as f64, high: u64::MAX as f64 });
            }
            figures.push(figure);
        }
        let source = Source::new(Method::Counted, "the processes that the search took");
        figures.push(Metric::Probes.measured(self.probed.len() as f64, source));
        self.prober.record.measurements = figures;
    }

    fn add_notes(&mut self, answer: &Answer, largest: Option<u64>, is_open_ended: bool) {
        let singular = format!("`{}`", self.plan.param);
        let subject = Subject { singular: &singular, plural: &format!("values of {singular}") };
        let mut notes = notes::about_probes(answer, &subject, self.target.overhead);
        if is_open_ended {
            notes.push(notes::stopped_at(self.plan.up_to, &subject));
        }
        let first_unsafe = self.probed.iter().filter(|(value, _)| Some(**value) > largest);
        let first_unsafe = first_unsafe.min_by_key(|(value, _)| **value);
        if first_unsafe.is_some_and(|(_, record)| record.oom_cause == Some(OomCause::Host)) {
            notes.push(notes::host_ran_out(&subject));
        }
        match largest {
            None => notes.push(Note::remark(format!("no value of {singular} is safe"))),
            Some(value) => {
                if let Some(next) = self.probed.get(&(value + self.plan.step))
                    && is_ruled_out(next)
                    && let Some(reason) = &next.reason
                {
                    let text = format!("it is not memory that rules out the next value: {reason}");
                    notes.push(Note::doubt(text));
                }
            }
        }
        // What is doubtful about the deciding probe's memory is so about the answer.
        let deciding = self.probed.range(..=largest.unwrap_or(self.plan.step)).next_back();
        if let Some((_, record)) = deciding {
            notes.extend(record.notes.iter().filter(|note| note.casts_doubt()).cloned());
        }
        self.prober.record.notes = notes;
    }
}

/// Whether something other than memory forbids a value.
fn is_ruled_out(record: &Record) -> bool {
    record.outcome == Outcome::Unsupported
        || (record.outcome == Outcome::Crashed && other_limit(&record.notes).is_some())
}
