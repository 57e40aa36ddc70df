//! Runs the cases on this machine, and stores each one as it finishes.

use std::collections::{BTreeSet, HashSet};

use super::event::{Event, OnEvent};
use super::options::Options;
use super::shared_code::{self, CaseOfSide};
use super::side::{Side, Sides};
use crate::analysis::diff;
use crate::domain::case::Case;
use crate::domain::note::Note;
use crate::domain::record::Record;
use crate::error::Result;
use crate::executor::{self, Assignment, Fleet, Halt, Lane, LaneEvent, Pair, PairedTimes};
use crate::secrets::Secrets;
use crate::store::Store;

/// A case of one run that has no record yet.
#[derive(Clone, Copy)]
struct PendingCase<'a> {
    run_id: u64,
    position: usize,
    assignment: Assignment<'a>,
    secrets: &'a Secrets,
}

struct FinishedCase {
    run_id: u64,
    position: usize,
    record: Record,
}

/// What a lane takes on at a time.
enum Work<'a> {
    /// A case that only one run has.
    Single(PendingCase<'a>),
    /// A case that both runs have. Their processes take turns.
    Paired {
        cases: Pair<PendingCase<'a>>,
        /// The notes about code that is the same file on both sides.
        shared_code: Vec<Note>,
    },
}

/// Gives the runs their records. Even after an error, they have all that were stored.
pub fn execute(
    sides: &mut Sides<Side>,
    fleet: &Fleet,
    store: &Store,
    options: &Options,
    on_event: OnEvent,
) -> Result<()> {
    let matches = match &sides.base {
        Some(base) => diff::match_cases(&base.run, &sides.new.run),
        None => vec![None; sides.new.run.entries.len()],
    };
    let queue = pending_work(sides, &matches, options.explains);
    let comparison = options.comparison.as_ref();
    let other_diffs = comparison.map_or(0, |comparison| comparison.other_diffs);
    let test_against =
        |base: &Side| diff::timing_test(&base.run, &sides.new.run, &matches, other_diffs);
    let timing_test = sides.base.as_ref().map(test_against);
    let has_enough_pairs = |times: &PairedTimes| match (comparison, &timing_test) {
        (Some(comparison), Some(test)) if !comparison.memory_only => {
            comparison.budget.should_stop(test, times.base, times.new, times.elapsed)
        }
        _ => true,
    };

    warn_of_shared_code(&queue, on_event);
    on_event(Event::ExecutionStarted { cases: queue.len() });
    let mut stored = Vec::new();
    let run_work = |lane: &Lane, index: usize| queue[index].run(fleet, lane, has_enough_pairs);
    let result = executor::schedule(&fleet.lanes, queue.len(), run_work, |event| {
        match event {
            LaneEvent::Started(index) => on_event(Event::CaseStarted(queue[index].case())),
            LaneEvent::Finished(index, mut cases) => {
                store_cases(store, &mut cases)?;
                if let Some(last) = cases.last() {
                    on_event(Event::CaseFinished(queue[index].case(), &last.record));
                }
                stored.extend(cases);
            }
        }
        Ok(())
    });

    for case in stored {
        if let Some(side) = sides.iter_mut().find(|side| side.run.info.id == case.run_id) {
            side.run.entries[case.position].record = Some(case.record);
        }
    }
    result
}

/// The new run's cases in their order, and then those that only the base has.
/// `matches` gives, for each case of the new run, its position in the base.
fn pending_work<'a>(
    sides: &'a Sides<Side>,
    matches: &[Option<usize>],
    explains: bool,
) -> Vec<Work<'a>> {
    let mut queue = Vec::new();
    // A pair is stored in one transaction, so a resumed run has both sides of a case or neither.
    for position in sides.new.run.missing() {
        let new = PendingCase::of(&sides.new, position, explains);
        match (&sides.base, matches[position]) {
            (Some(base), Some(base_position)) => {
                let shared_code = shared_code::notes(
                    CaseOfSide { side: base, position: base_position },
                    CaseOfSide { side: &sides.new, position },
                );
                let cases = Pair { base: PendingCase::of(base, base_position, explains), new };
                queue.push(Work::Paired { cases, shared_code });
            }
            _ => queue.push(Work::Single(new)),
        }
    }
    if let Some(base) = &sides.base {
        let matched: HashSet<usize> = matches.iter().flatten().copied().collect();
        for position in base.run.missing() {
            if !matched.contains(&position) {
                queue.push(Work::Single(PendingCase::of(base, position, explains)));
            }
        }
    }
    queue
}

/// The diff repeats these warnings, but by then the whole run may have been in vain.
fn warn_of_shared_code(queue: &[Work], on_event: OnEvent) {
    let mut texts = BTreeSet::new();
    for work in queue {
        if let Work::Paired { shared_code, .. } = work {
            texts.extend(shared_code.iter().map(|note| &note.text));
        }
    }
    for text in texts {
        on_event(Event::Warning(text));
    }
}

/// Stores them in one transaction, and then frees their logs, which only `show` reads.
fn store_cases(store: &Store, cases: &mut [FinishedCase]) -> Result<()> {
    let rows: Vec<_> =
        cases.iter().map(|case| (case.run_id, case.position, &case.record)).collect();
    store.add_records(&rows)?;
    for case in cases {
        case.record.log = String::new();
    }
    Ok(())
}

impl<'a> PendingCase<'a> {
    fn of(side: &'a Side, position: usize, explains: bool) -> Self {
        let case = &side.run.entries[position].case;
        let mut assignment = Assignment::new(&side.run.experiment, case, &side.setups[position]);
        if explains {
            assignment.explain_in = Some(side.project_folders());
        }
        Self { run_id: side.run.info.id, position, assignment, secrets: &side.secrets }
    }

    fn finish(&self, mut record: Record) -> FinishedCase {
        self.secrets.mask_new_record(&mut record);
        FinishedCase { run_id: self.run_id, position: self.position, record }
    }
}

impl Work<'_> {
    /// Of a pair, the new side's.
    fn case(&self) -> &Case {
        match self {
            Self::Single(pending) => pending.assignment.case,
            Self::Paired { cases, .. } => cases.new.assignment.case,
        }
    }

    /// Of a pair, the base's result comes first.
    fn run(
        &self,
        fleet: &Fleet,
        lane: &Lane,
        has_enough_pairs: impl Fn(&PairedTimes) -> bool,
    ) -> std::result::Result<Vec<FinishedCase>, Halt> {
        match self {
            Self::Single(pending) => Ok(vec![pending.finish(fleet.run(lane, pending.assignment)?)]),
            Self::Paired { cases: Pair { base, new }, shared_code } => {
                let assignments = Pair { base: base.assignment, new: new.assignment };
                let mut records = fleet.run_pair(lane, assignments, has_enough_pairs)?;
                records.base.notes.extend_from_slice(shared_code);
                records.new.notes.extend_from_slice(shared_code);
                Ok(vec![base.finish(records.base), new.finish(records.new)])
            }
        }
    }
}
