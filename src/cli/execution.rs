//! Runs the cases of one run, or of two that take turns, and stores each as it finishes.

use super::Failure;
use super::against::AgainstArguments;
use super::preparation::Setups;
use super::progress::{CaseProgress, Line};
use crate::analysis::diff;
use crate::domain::case::Case;
use crate::domain::record::Record;
use crate::domain::run::Run;
use crate::executor::{self, Assignment, Event, Fleet, Lane};
use crate::store::Store;

/// A case's positions in the two runs. At least one side has it.
#[derive(Clone, Copy)]
enum Turn {
    New(usize),
    Base(usize),
    Both { base: usize, new: usize },
}

/// What came of a turn: the base's record and the new run's, each with its position.
type Results = [Option<(usize, Record)>; 2];

pub fn execute(
    base: Option<&mut Run>,
    new: &mut Run,
    setups: &[Setups; 2],
    fleet: &Fleet,
    store: &Store,
    pairing: &AgainstArguments,
    quiet: bool,
) -> Result<(), Failure> {
    let mut finished = Vec::new();
    let executed =
        take_turns(base.as_deref(), new, setups, fleet, pairing, quiet, |mut results| {
            let sides = [base.as_deref(), Some(&*new)].into_iter().zip(&results);
            let stored = sides.filter_map(|(run, result)| {
                Some((run?.info.id, result.as_ref()?.0, &result.as_ref()?.1))
            });
            store.add_records(&stored.collect::<Vec<_>>())?;
            // Only `show` needs the log, and it has the database.
            results.iter_mut().flatten().for_each(|(_, record)| record.log = String::new());
            finished.push(results);
            Ok(())
        });
    let mut runs = [base, Some(new)];
    for results in finished {
        for (run, (position, record)) in
            runs.iter_mut().zip(results).filter_map(|(run, result)| run.as_mut().zip(result))
        {
            run.entries[position].record = Some(record);
        }
    }
    executed
}

fn take_turns(
    base: Option<&Run>,
    new: &Run,
    setups: &[Setups; 2],
    fleet: &Fleet,
    pairing: &AgainstArguments,
    quiet: bool,
    mut keep: impl FnMut(Results) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let matches = base.map_or(vec![None; new.entries.len()], |base| diff::match_cases(base, new));
    let mut turns = turns(base.map_or(0, |base| base.entries.len()), &matches);
    let test = diff::timing_test(new, &matches);
    // Without a base there is no turn that asks for one.
    let runs = [base.unwrap_or(new), new];
    // A pair is stored in one transaction, so a resumed run has both sides of a case or neither.
    turns.retain(|&turn| match turn {
        Turn::Base(base) => runs[0].entries[base].record.is_none(),
        Turn::New(new) | Turn::Both { new, .. } => runs[1].entries[new].record.is_none(),
    });
    let assignment = |side: usize, position: usize| {
        Assignment::new(
            &runs[side].experiment,
            &runs[side].entries[position].case,
            &setups[side][position],
        )
    };
    let work = |lane: &Lane, index: usize| {
        Ok(match turns[index] {
            Turn::Base(base) => [Some((base, fleet.run(lane, assignment(0, base))?)), None],
            Turn::New(new) => [None, Some((new, fleet.run(lane, assignment(1, new))?))],
            Turn::Both { base, new } => {
                let sides = [assignment(0, base), assignment(1, new)];
                let [before, after] =
                    fleet.run_pair(lane, sides, |pairs| pairing.is_enough(pairs, &test))?;
                [Some((base, before)), Some((new, after))]
            }
        })
    };
    let case = |index: usize| -> &Case {
        match turns[index] {
            Turn::Base(base) => assignment(0, base).case,
            Turn::New(new) | Turn::Both { new, .. } => assignment(1, new).case,
        }
    };
    let mut progress = CaseProgress::new(turns.len(), quiet);
    executor::schedule(&fleet.lanes, turns.len(), work, |event: Event<Results>| match event {
        Event::Started(index) => {
            progress.started(case(index));
            Ok(())
        }
        Event::Finished(index, results) => {
            let line = results
                .iter()
                .flatten()
                .next_back()
                .map(|(_, record)| Line::new(case(index), record));
            keep(results)?;
            line.into_iter().for_each(|line| progress.finished(&line));
            Ok(())
        }
    })
}

/// The new run's cases in their order, then those that only the base has.
fn turns(base_cases: usize, matches: &[Option<usize>]) -> Vec<Turn> {
    let mut is_matched = vec![false; base_cases];
    matches.iter().flatten().for_each(|&base| is_matched[base] = true);
    let own = matches
        .iter()
        .enumerate()
        .map(|(new, base)| base.map_or(Turn::New(new), |base| Turn::Both { base, new }));
    own.chain((0..base_cases).filter(|&base| !is_matched[base]).map(Turn::Base)).collect()
}
