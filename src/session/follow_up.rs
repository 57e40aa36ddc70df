//! Further predictions, once a run's cases have ended. They add to the records, and are no cases.

use super::event::{Event, OnEvent};
use super::side::{Side, Sides};
use crate::analysis::advice::trials::{self, Saving};
use crate::analysis::diff::{Diff, DiffOptions};
use crate::domain::case::Case;
use crate::domain::metric::Metric;
use crate::domain::record::{Outcome, Record, Trial};
use crate::error::{CommandError, Result};
use crate::executor::{self, Assignment, Fleet, Lane, LaneEvent};
use crate::store::Store;

/// Explains the peaks of the cases that grew most, on both sides of a comparison.
pub fn explain_regressions(
    sides: &mut Sides<Side>,
    diff_options: &DiffOptions,
    fleet: &Fleet,
    store: &Store,
    on_event: OnEvent,
) -> Result<()> {
    let Some(base) = &mut sides.base else { return Ok(()) };
    let new = &mut sides.new;
    for grown in Diff::new(&base.run, &new.run, diff_options).grown {
        on_event(Event::Explaining(&new.run.entries[grown.new].case));
        explain(base, grown.base, fleet, store)?;
        explain(new, grown.new, fleet, store)?;
    }
    Ok(())
}

fn explain(side: &mut Side, position: usize, fleet: &Fleet, store: &Store) -> Result<()> {
    let entry = &side.run.entries[position];
    if entry.record.as_ref().is_none_or(|record| record.explanation.is_some()) {
        return Ok(());
    }
    let assignment = Assignment {
        explain_in: Some(side.project_folders()),
        ..Assignment::new(&side.run.experiment, &entry.case, &side.setups[position])
    };
    let again = fleet.run(fleet.first_lane(), assignment)?;
    update(side, position, store, |record| {
        // A program may not do the same twice.
        if again.value(Metric::PeakMemory) == record.value(Metric::PeakMemory) {
            record.explanation = again.explanation;
        }
    })
}

/// Tries the ways to save memory, for each model's smallest case that does not fit.
pub fn try_savings(side: &mut Side, fleet: &Fleet, store: &Store, on_event: OnEvent) -> Result<()> {
    for position in trials::smallest_failures(&side.run) {
        let case = &side.run.entries[position].case;
        on_event(Event::Advising(case));
        let mut tried = predict_savings(side, position, trials::single_savings(case), fleet)?;
        if !tried.iter().any(|trial| trial.outcome == Outcome::Ok) {
            let combined = trials::combined_savings(&side.run.entries[position], &tried);
            tried.extend(predict_savings(side, position, combined, fleet)?);
        }
        update(side, position, store, |record| record.trials = Some(tried))?;
    }
    Ok(())
}

fn predict_savings(
    side: &Side,
    position: usize,
    savings: Vec<Saving>,
    fleet: &Fleet,
) -> Result<Vec<Trial>> {
    let cases: Vec<Case> =
        savings.iter().map(|saving| saving.apply(&side.run.entries[position].case)).collect();
    let setup = &side.setups[position];
    let predict = |lane: &Lane, index: usize| {
        fleet.run(lane, Assignment::new(&side.run.experiment, &cases[index], setup))
    };
    let mut trials = vec![None; cases.len()];
    executor::schedule(&fleet.lanes, cases.len(), predict, |event| {
        if let LaneEvent::Finished(index, mut record) = event {
            side.secrets.mask_new_record(&mut record);
            trials[index] = Some(savings[index].clone().into_trial(&record));
        }
        Ok::<_, CommandError>(())
    })?;
    Ok(trials.into_iter().flatten().collect())
}

fn update(
    side: &mut Side,
    position: usize,
    store: &Store,
    change: impl FnOnce(&mut Record),
) -> Result<()> {
    if let Some(record) = &mut side.run.entries[position].record {
        change(record);
        store.update_details(side.run.info.id, position, record)?;
    }
    Ok(())
}
