//! Carries out a run: check out, plan, prepare, resume, execute, judge, follow up.
//!
//! Nothing here reads arguments or prints. [`run`] takes [`Options`], tells its progress as
//! [`Event`]s, and returns the stored runs.

mod backend;
pub mod bisect;
mod builds;
mod checkout;
pub mod devices;
mod digest;
mod event;
mod file_history;
mod finished;
pub mod fit;
mod follow_up;
mod inputs;
mod local;
mod masking;
mod options;
mod plan;
mod prepare;
mod resume;
mod shard_digests;
mod shared_code;
mod side;
pub mod slurm;
mod spec_file;
#[cfg(test)]
mod tests;
pub mod validation;
pub mod virtual_program;

use std::path::PathBuf;
use std::sync::Arc;

use self::backend::Backend;
pub use self::backend::BackendChoice;
use self::event::OnEvent;
pub use self::event::{Event, SlurmEvent};
pub use self::finished::Finished;
pub use self::options::{Checkout, Comparison, Options};
use self::shard_digests::PossibleOutputs;
use self::side::{CheckedOutSpec, Side, Sides};
pub use self::spec_file::{DevicePlan, SpecFile};
use crate::analysis::diff::DiffOptions;
use crate::analysis::{allowance, verdicts};
use crate::archive::reports;
use crate::domain::run::{Run, Status};
use crate::error::{CommandError, Result};
use crate::executor::Fleet;
use crate::secrets::Secrets;
use crate::store::{Claims, Store};

/// Nothing is stored until every model is prepared, so a mistake in the spec leaves no trace.
/// After that, an interruption is no error: the run comes back with the cases that finished.
pub fn run(options: &Options, choice: &BackendChoice, on_event: OnEvent) -> Result<Finished> {
    let specs = checkout::load_specs(options)?;
    run_specs(&specs, options, choice, on_event).map_err(|mut error| {
        for spec in specs.iter() {
            error = error.masked(&Secrets::of_spec(&spec.file.text, &spec.overrides));
        }
        error
    })
}

fn run_specs(
    specs: &Sides<CheckedOutSpec>,
    options: &Options,
    choice: &BackendChoice,
    on_event: OnEvent,
) -> Result<Finished> {
    let backend = Backend::open(choice, specs, options, on_event)?;
    let mut sides = plan::plan_runs(options, specs, &backend)?;
    let diff_options = diff_options(options, &sides)?;
    let database = database_path(options, &sides.new.run);
    reports::check_database_name(&database)?;
    prepare::prepare_sides(&mut sides, &backend, options, on_event)?;
    inputs::check_reports_spare_them(&sides, &database)?;
    masking::mask_runs(&mut sides);

    let mut possible_outputs = PossibleOutputs::default();
    if options.shard.is_some() {
        let spec_code = prepare::find_spec_code(&sides.new, &backend, options, on_event)?;
        (sides.new.run.info.shard_code, possible_outputs) =
            shard_digests::describe(&sides.new, &spec_code);
    }

    let store = Store::create(&database)?;
    let claims = store.claims();
    start_or_resume(&mut sides, &store, &claims, options, on_event)?;
    for warning in &sides.new.run.info.warnings {
        on_event(Event::Warning(warning));
    }

    // A resumed run that began on a cluster goes on there, even without `--slurm`.
    let began_on_cluster = sides.new.run.info.hardware.is_none();
    let executed = match &backend {
        Backend::Local(devices) if !began_on_cluster => {
            local::execute(&mut sides, &devices.fleet, &store, options, on_event)
        }
        _ => slurm::execute(&mut sides.new, &store, &database, on_event),
    };
    possible_outputs.remove_written(&mut sides.new.run.info.shard_code);
    let stored = judge_and_store(&mut sides, &store);
    match executed {
        Ok(()) | Err(CommandError::Interrupted) => stored?,
        Err(error) => return Err(error),
    }
    if let (BackendChoice::VirtualGpu, Backend::Local(devices)) = (choice, &backend) {
        match follow_up(&mut sides, options, &diff_options, &devices.fleet, &store, on_event) {
            // The run itself is whole, so it is still reported.
            Ok(()) | Err(CommandError::Interrupted) => {}
            Err(error) => return Err(error),
        }
    }

    let base = sides.base.map(|side| side.run);
    Ok(Finished { new: Arc::new(sides.new.run), base, diff_options, store, database })
}

fn follow_up(
    sides: &mut Sides<Side>,
    options: &Options,
    diff_options: &DiffOptions,
    fleet: &Fleet,
    store: &Store,
    on_event: OnEvent,
) -> Result<()> {
    if !options.explains {
        follow_up::explain_regressions(sides, diff_options, fleet, store, on_event)?;
    }
    if options.advises {
        follow_up::try_savings(&mut sides.new, fleet, store, on_event)?;
    }
    Ok(())
}

fn diff_options(options: &Options, sides: &Sides<Side>) -> Result<DiffOptions> {
    let (Some(comparison), Some(base)) = (&options.comparison, &sides.base) else {
        return Ok(DiffOptions::default());
    };
    let allow = sides.new.secrets.mask_arguments(&comparison.allow);
    Ok(DiffOptions {
        allowance: allowance::parse(&allow, &base.run, &sides.new.run)?,
        strict: comparison.strict,
        memory_only: comparison.memory_only,
        other_diffs: comparison.other_diffs,
    })
}

fn database_path(options: &Options, run: &Run) -> PathBuf {
    match &options.database {
        Some(path) => path.clone(),
        None => options::default_database(&run.experiment.name),
    }
}

/// Stores the planned runs, unless `--resume` finds stored ones to take their place.
fn start_or_resume(
    sides: &mut Sides<Side>,
    store: &Store,
    claims: &Claims,
    options: &Options,
    on_event: OnEvent,
) -> Result<()> {
    if claims.are_held_by_others() {
        on_event(Event::Warning(
            "another run is writing to this database. Both are stored, but on one machine they \
             disturb each other's timings",
        ));
    }
    if options.resume {
        if resume::resume(sides, store, claims)? {
            on_event(Event::Resumed(&sides.new.run));
            return Ok(());
        }
        on_event(Event::NothingToResume);
    }
    store.add_runs(sides.iter_mut().map(|side| &mut side.run))?;
    claims.take(sides.new.run.info.id);
    Ok(())
}

/// Gives each run its final status and its verdicts.
fn judge_and_store(sides: &mut Sides<Side>, store: &Store) -> Result<()> {
    for Side { run, .. } in sides.iter_mut() {
        if run.info.status != Status::Finished {
            let is_complete = run.missing().next().is_none();
            run.info.status = if is_complete { Status::Finished } else { Status::Interrupted };
            run.info.finished_at = Some(plan::now());
        }
        run.judgements = verdicts::judge(run);
        store.update_run(run)?;
    }
    Ok(())
}
