//! The parent: it spawns a fresh worker for each case, supervises it, and returns records.
//! It never touches a device or the database.

mod fit;
mod fleet;
mod pairs;
mod process;
mod record;
mod schedule;
mod search;
mod setup;
mod timing;
mod transcript;

use std::io;
use std::sync::Arc;

pub use self::fleet::Fleet;
pub use self::pairs::Pairs;
pub use self::process::Launcher;
pub use self::schedule::{Event, schedule};
pub use self::setup::{Setup, prepare};
#[cfg(any(test, feature = "fuzz"))]
pub use self::transcript::Listener;
use self::transcript::{Ending, Transcript};
use crate::domain::case::{Case, DeviceKind};
use crate::domain::experiment::Experiment;
use crate::domain::machine::{Gpu, Machine};
use crate::domain::measure::Measure;
use crate::domain::metric::{Measurement, Metric};
use crate::domain::named::Named;
use crate::domain::protocol::{Depth, GpuSurvey, Job, Task};
use crate::domain::record::Record;
use crate::domain::target::Target;
use crate::sys;

/// Starting the driver can take long on a cold or busy machine.
const SURVEY_SECONDS: f64 = 120.0;

/// Somewhere to run cases, one at a time.
#[derive(Clone)]
pub struct Lane {
    pub launcher: Launcher,
    pub machine: Arc<Machine>,
}

/// A case, with the terms on which it is measured.
#[derive(Clone, Copy)]
pub struct Assignment<'a> {
    pub case: &'a Case,
    pub setup: &'a Setup,
    pub measure: &'a Measure,
    pub target: Option<&'a Target>,
    pub search_up_to: Option<u64>,
}

/// Why there is no record.
#[derive(Debug, thiserror::Error)]
pub enum Halt {
    #[error("interrupted")]
    Interrupted,
    #[error("cannot start a worker: {0}")]
    Spawn(#[from] io::Error),
}

impl<'a> Assignment<'a> {
    pub fn new(experiment: &'a Experiment, case: &'a Case, setup: &'a Setup) -> Self {
        let model = experiment.model(case.model()).expect("a plan's cases come from its models");
        Self {
            case,
            setup,
            measure: &model.measure,
            target: experiment.target.as_ref(),
            search_up_to: model.search_up_to,
        }
    }
}

impl Lane {
    /// Runs a case in one fresh process.
    fn attempt(
        &self,
        Assignment { case, setup, measure, target, .. }: Assignment,
        depth: Depth,
    ) -> Result<Transcript, Halt> {
        let threads = measure.threads.unwrap_or(self.machine.host.cores as u64);
        let job = Job {
            case: setup.apply(case),
            measure: measure.clone(),
            gpu: self.machine.gpu.clone(),
            threads,
            memory_limit: fit::allocator_limit(target, &self.machine)
                .filter(|_| !self.launcher.count_only),
            target_memory: target.map(|target| target.memory),
            count_only: self.launcher.count_only,
            depth,
        };
        // One thread is enough to keep a card busy.
        let is_crowded = || match self.machine.device() {
            DeviceKind::Cpu => sys::host::is_crowded(threads),
            DeviceKind::Cuda => sys::host::is_crowded(1),
            DeviceKind::Virtual => false,
        };
        let timeout =
            measure.timeout + measure.soak.filter(|_| depth == Depth::Full).unwrap_or(0.0);
        let was_crowded = is_crowded();
        let launcher = self.launcher.running(setup.program.as_deref());
        let mut transcript = launcher.supervise(Task::Measure(Box::new(job)), threads, timeout)?;
        transcript
            .repeat
            .iter_mut()
            .for_each(|repeat| repeat.crowded = was_crowded || is_crowded());
        Ok(transcript)
    }

    /// Runs all repeats of a case, or as many as end well.
    fn run(&self, assignment: Assignment) -> Result<Record, Halt> {
        if let Assignment {
            case: Case { batch_size: None, .. },
            target: Some(target),
            search_up_to: Some(up_to),
            ..
        } = assignment
        {
            return self.search(assignment, target, up_to);
        }
        // A count comes out the same every time.
        let repeats = if self.machine.device() == DeviceKind::Virtual {
            1
        } else {
            assignment.measure.repeats
        };
        let mut transcripts = Vec::new();
        while (transcripts.len() as u64) < repeats
            && transcripts.last().is_none_or(Transcript::went_well)
        {
            transcripts.push(self.attempt(assignment, depth_after(&transcripts))?);
        }
        Ok(record::assemble(assignment, self.machine.clone(), transcripts))
    }
}

fn depth_after(earlier: &[Transcript]) -> Depth {
    if earlier.is_empty() { Depth::Full } else { Depth::Timing }
}

/// Asks a worker which cards it can use.
pub fn find_gpus(launcher: &Launcher) -> Result<GpuSurvey, Halt> {
    let transcript = launcher.supervise(Task::FindGpus, 1, SURVEY_SECONDS)?;
    Ok(match (&transcript.ending, &transcript.gpus) {
        (Ending::Answered { .. }, Some(survey)) => survey.clone(),
        _ => GpuSurvey::Failed { reason: transcript.fault(SURVEY_SECONDS) },
    })
}

/// Has a worker check a card against the CPU. Gives the overhead that it measured there, if it
/// could, or else what is wrong with the card.
pub fn check_gpu(
    launcher: &Launcher,
    gpu: &Gpu,
) -> Result<Result<Option<Measurement>, String>, Halt> {
    let transcript =
        launcher.supervise(Task::CheckGpu { ordinal: gpu.ordinal }, 1, SURVEY_SECONDS)?;
    if !transcript.went_well() {
        return Ok(Err(transcript.fault(SURVEY_SECONDS)));
    }
    let is_overhead = |figure: &Measurement| figure.gauge.metric == Metric::OverheadMemory.name();
    Ok(Ok(transcript.measurements.into_iter().find(is_overhead)))
}
