//! Shows a session's events on standard error: with bars on a terminal, and plain lines elsewhere.

mod cases;
mod preparation;

use std::path::Path;

use self::cases::CaseProgress;
use self::preparation::PreparationProgress;
use super::{error, output};
use crate::builder::{BuildEvent, Product};
use crate::domain::case::DeviceKind;
use crate::domain::units::count;
use crate::error::CommandError;
use crate::executor::Fleet;
use crate::session::devices::DeviceChoice;
use crate::session::{BackendChoice, Event, SlurmEvent};

/// Dropping it clears its bars.
pub struct ProgressDisplay {
    /// Whether only warnings and errors are shown.
    is_quiet: bool,
    shows_results: bool,
    /// Present while a model is being prepared.
    preparation: Option<PreparationProgress>,
    /// Present once the cases have begun.
    cases: Option<CaseProgress>,
}

impl ProgressDisplay {
    pub fn new(is_quiet: bool) -> Self {
        Self { is_quiet, shows_results: true, preparation: None, cases: None }
    }

    /// For a command whose answer has to be the first line that stays on the screen.
    pub fn without_results(is_quiet: bool) -> Self {
        Self { shows_results: false, ..Self::new(is_quiet) }
    }

    pub fn show(&mut self, backend: &BackendChoice, event: Event) {
        let is_problem =
            matches!(event, Event::Warning(_) | Event::Slurm(SlurmEvent::CasesLost { .. }));
        if self.is_quiet && !is_problem {
            return;
        }
        match event {
            Event::Build(event) => self.log(&describe_build(event)),
            Event::DevicesChosen(_) if !self.shows_results => {}
            Event::DevicesChosen(fleet) => self.log(&describe_devices(fleet, backend)),
            Event::Preparing(progress) => {
                self.preparation.get_or_insert_with(PreparationProgress::new).show(progress);
            }
            Event::PreparationEnded => self.preparation = None,
            Event::Warning(warning) => self.log(&format!("warning: {warning}")),
            Event::Resumed(run) => {
                let left = count(run.missing().count(), "case");
                self.log(&format!("Resuming run #{}, with {left} left", run.info.id));
            }
            Event::NothingToResume => self.log("No run is left unfinished, so a new one starts"),
            Event::ExecutionStarted { cases } => self.cases = Some(CaseProgress::new(cases)),
            Event::CaseStarted(case) => {
                if let Some(progress) = &self.cases {
                    progress.show_start(case);
                }
            }
            Event::CaseFinished(case, record) => match &mut self.cases {
                Some(progress) if self.shows_results => progress.show_result(case, record),
                Some(progress) => progress.count_result(),
                None => {}
            },
            Event::Explaining(case) => self.log(&format!("Finding where {case} grew")),
            Event::Advising(case) => self.log(&format!("Trying the ways to make {case} fit")),
            Event::TryingCommit(commit) => {
                self.cases = None;
                self.log(&format!("Trying {commit}"));
            }
            Event::Slurm(event) => self.show_slurm(event),
        }
    }

    fn show_slurm(&mut self, event: SlurmEvent) {
        match event {
            SlurmEvent::WaitingForEarlierTasks => {
                self.log("Waiting for the tasks that were submitted before");
            }
            SlurmEvent::Submitted { job, cases, tasks } => {
                let cases = count(cases, "case");
                let tasks = count(tasks, "task");
                self.log(&format!("Submitted {cases} in {tasks}, as Slurm job {job}"));
            }
            SlurmEvent::AllTasksPending { reason } => {
                self.log(&format!("Every task is waiting: {reason}"));
            }
            SlurmEvent::CasesLost { cases, last_output, log_folder } => {
                self.cases = None;
                error::report(&lost_cases_error(cases, last_output, log_folder));
            }
        }
    }

    fn log(&self, text: &str) {
        match &self.cases {
            Some(progress) => progress.log(text),
            None => output::log_line(text),
        }
    }
}

fn describe_build(event: BuildEvent) -> String {
    match event {
        BuildEvent::Waiting(Product::PredictionWorker) => {
            "Waiting for another runner, which is building the prediction worker".into()
        }
        BuildEvent::Waiting(Product::Crate(_)) => {
            "Waiting for another runner, which is building".into()
        }
        BuildEvent::Started { product: Product::PredictionWorker, .. } => {
            "Building the prediction worker. This takes a few minutes, the first time only".into()
        }
        BuildEvent::Started { product: Product::Crate(folder), is_first_build: true } => {
            format!("Building {}. The first time, candle takes several minutes", folder.display())
        }
        BuildEvent::Started { product: Product::Crate(folder), is_first_build: false } => {
            format!("Building {}", folder.display())
        }
    }
}

fn describe_devices(fleet: &Fleet, backend: &BackendChoice) -> String {
    let action = match (backend, fleet.device()) {
        (BackendChoice::VirtualGpu, _) => {
            // All of its lanes are the same virtual card.
            return format!("Predicting on the {}", fleet.first_lane().machine.title());
        }
        (BackendChoice::Local(DeviceChoice::Auto), DeviceKind::Cpu) => "No usable GPU: measuring",
        (_, DeviceKind::Virtual) => "The driver is virtual: predicting",
        _ => "Measuring",
    };
    let titles: Vec<_> = fleet.lanes.iter().map(|lane| lane.machine.title()).collect();
    format!("{action} on the {}", titles.join(" and the "))
}

fn lost_cases_error(cases: usize, last_output: Option<&str>, log_folder: &Path) -> CommandError {
    let mut problem = format!("Slurm's tasks ended without {}", count(cases, "case"));
    if let Some(output) = last_output {
        problem += &format!(". The last that a task said:\n{output}");
    }
    let hint = format!("their logs are in {}; add --resume to run the rest", log_folder.display());
    CommandError::with_hint(problem, hint)
}
