//! Runs one probe of a search, and reads what it needed.

use super::strategy::Need;
use crate::domain::case::{Case, DeviceKind};
use crate::domain::metric::Metric;
use crate::domain::note::{Note, NoteKind};
use crate::domain::protocol::{Depth, ParamRange};
use crate::domain::record::{Outcome, Record};
use crate::domain::source::Method;
use crate::domain::target::Target;
use crate::executor::assignment::Assignment;
use crate::executor::halt::Halt;
use crate::executor::lane::Lane;
use crate::executor::record;

/// Why a search ended without an answer.
pub enum Abort {
    Halt(Halt),
    /// A probe told nothing about memory. Its outcome becomes the search's. `place` is like `batch 4`.
    ProbeFailed {
        place: String,
        record: Box<Record>,
    },
}

pub struct Prober<'a> {
    lane: &'a Lane,
    pub assignment: Assignment<'a>,
    /// The search's own record, which is filled in as it goes.
    pub record: Record,
    /// What the latest probe said of its params.
    pub ranges: Vec<ParamRange>,
}

impl<'a> Prober<'a> {
    pub fn new(lane: &'a Lane, assignment: Assignment<'a>) -> Self {
        let record = Record::without_figures(Outcome::Ok, None, lane.machine.clone());
        Self { lane, assignment, record, ranges: Vec::new() }
    }

    pub fn is_virtual(&self) -> bool {
        self.lane.machine.device() == DeviceKind::Virtual
    }

    pub fn method(&self) -> Method {
        if self.is_virtual() { Method::Predicted } else { Method::Counted }
    }

    pub fn run(&mut self, case: &Case, depth: Depth) -> Result<Record, Abort> {
        let assignment = Assignment { case, explain_in: None, ..self.assignment };
        let mut transcript = self.lane.run_process(assignment, depth).map_err(Abort::Halt)?;
        self.ranges = std::mem::take(&mut transcript.ranges);
        let record = record::assemble(assignment, self.lane.machine.clone(), vec![transcript]);
        self.record.wall_time += record.wall_time;
        Ok(record)
    }

    /// The search's record, given how it ended.
    pub fn finish(self, ending: Result<(), Abort>) -> Result<Record, Halt> {
        match ending {
            Ok(()) => Ok(self.record),
            Err(Abort::Halt(halt)) => Err(halt),
            Err(Abort::ProbeFailed { place, record: failed }) => {
                let reason = failed.reason.map(|reason| format!("at {place}: {reason}"));
                Ok(Record { outcome: failed.outcome, reason, log: failed.log, ..self.record })
            }
        }
    }
}

/// A share of the target, less its overhead: the part that grows with the batch.
pub fn bytes_without_overhead(share: f64, target: &Target) -> f64 {
    share * target.usable as f64 - target.overhead as f64
}

/// Why a batch that may fit is too large all the same. A smaller one may have tensors that the
/// kernels can index, or enough data for a step.
pub fn other_limit(notes: &[Note]) -> Option<&Note> {
    notes.iter().find(|note| matches!(note.kind, NoteKind::IndexOverflow | NoteKind::NoStep))
}

/// What a probe needed, by the share of the target that also decides a case's own fit.
pub fn need_of(record: &Record, target: &Target) -> Option<Need> {
    let share = record.value(Metric::TargetShare)?;
    // A program that got over a shortage may have done so with a smaller batch.
    if record.note_of_kind(NoteKind::CaughtOom).is_some() {
        return None;
    }
    // A probe can be within the target and still too much for a smaller card.
    if record.outcome != Outcome::Ok && share <= target.safe {
        return None;
    }
    let peak = bytes_without_overhead(share, target);
    Some(Need { peak, growing: peak - update_excess(record) })
}

/// By how much the optimizer's update, which does not grow with the batch, tops the other phases.
fn update_excess(record: &Record) -> f64 {
    let Some((update, others)) = record.curves.timeline.split_last() else { return 0.0 };
    let highest_other = others.iter().map(|stage| stage.peak).max().unwrap_or(0);
    update.peak.saturating_sub(highest_other) as f64
}
