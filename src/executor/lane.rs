//! One device, on which cases run one at a time.

use std::path::Path;
use std::sync::Arc;

use super::assignment::Assignment;
use super::count_folder::CountFolder;
use super::halt::Halt;
use super::host_budget::HostBudget;
use super::process::Launcher;
use super::program_support::{self, ForkServers};
use super::transcript::Transcript;
use super::{explanation, fit, host_shortage, record};
use crate::domain::case::DeviceKind;
use crate::domain::machine::Machine;
use crate::domain::note::{Note, NoteKind};
use crate::domain::protocol::{Depth, Job, ProgramSupport, Task};
use crate::domain::record::Record;
use crate::domain::target::Target;
use crate::{kinds, sys};

#[derive(Clone)]
pub struct Lane {
    pub launcher: Launcher,
    pub machine: Arc<Machine>,
    /// The lanes of a prediction share one.
    pub host_budget: Option<Arc<HostBudget>>,
    /// The lanes of a prediction share these too, if it runs Python.
    pub fork_servers: Option<Arc<ForkServers>>,
}

impl Lane {
    /// Runs each repeat of a case in a process of its own, and stops at the first that fails.
    pub(super) fn run_repeats(&self, assignment: Assignment) -> Result<Record, Halt> {
        // The virtual GPU only counts, and a count comes out the same every time.
        let is_virtual = self.machine.device() == DeviceKind::Virtual;
        let repeats = if is_virtual { 1 } else { assignment.measure.repeats };
        let mut transcripts = Vec::new();
        for _ in 0..repeats {
            let transcript = self.run_process(assignment, next_depth(&transcripts))?;
            let succeeded = transcript.succeeded();
            transcripts.push(transcript);
            if !succeeded {
                break;
            }
        }
        Ok(record::assemble(assignment, self.machine.clone(), transcripts))
    }

    /// Runs a case in one fresh process.
    pub(super) fn run_process(
        &self,
        assignment: Assignment,
        depth: Depth,
    ) -> Result<Transcript, Halt> {
        let Assignment { case, setup, measure, target, explain_in, .. } = assignment;
        let threads = measure.threads.unwrap_or(self.machine.host.cores as u64);
        let count_only = self.launcher.count_only;
        let memory_limit =
            if count_only { None } else { fit::allocator_limit(target, &self.machine) };
        let traits = kinds::traits(&case.definition.kind);
        let is_predicted_program = count_only && traits.is_external;
        let mut scratch = None;
        if is_predicted_program || traits.runs_python {
            scratch = Some(program_support::private_folder()?);
        }
        let mut recording_folder = None;
        if explain_in.is_some() {
            recording_folder = Some(program_support::private_folder()?);
        }
        let job = Job {
            case: setup.apply(case),
            measure: measure.clone(),
            gpu: self.machine.gpu.clone(),
            threads,
            memory_limit,
            target_memory: target.map(|target| target.usable),
            host_share: None,
            count_only,
            depth,
            program: scratch.as_ref().map(|folder| self.program_support(folder.path(), target)),
            recording_file: recording_folder.as_ref().map(|folder| folder.path().join("recording")),
        };
        let mut timeout = measure.timeout;
        if depth == Depth::Full {
            timeout += measure.soak.unwrap_or(0.0);
        }

        let was_crowded_at_start = self.is_crowded(threads);
        let mut launcher = self.launcher.with_program(setup.program.as_deref());
        if is_predicted_program {
            // The prediction worker has only candle's kinds.
            launcher.program = sys::own_executable();
        }
        let count_folder = if count_only { CountFolder::attach_to(&mut launcher) } else { None };
        let run_worker = |host_share| {
            let job = Job { host_share, ..job.clone() };
            launcher.run(Task::Measure(Box::new(job)), threads, timeout)
        };
        let mut transcript = match &self.host_budget {
            Some(budget) => budget.run(run_worker)?,
            None => run_worker(None)?,
        };
        if count_only {
            if let Some(overflow) = count_folder.as_ref().and_then(CountFolder::overflow) {
                transcript.notes.push(Note::new(NoteKind::IndexOverflow, overflow));
            }
            let counted_peak = count_folder.and_then(|folder| folder.peak());
            host_shortage::judge_prediction(&mut transcript, counted_peak, target);
        }
        if let (Some(file), Some(project_folders)) = (&job.recording_file, explain_in) {
            explanation::add_to(&mut transcript, file, &launcher.program, project_folders);
        }
        if let Some(repeat) = &mut transcript.repeat {
            repeat.crowded = was_crowded_at_start || self.is_crowded(threads);
        }
        Ok(transcript)
    }

    fn program_support(&self, scratch: &Path, target: Option<&Target>) -> ProgramSupport {
        ProgramSupport {
            scratch: scratch.into(),
            fork_servers: self.fork_servers.as_ref().map(|servers| servers.folder().into()),
            allocator_limit: fit::caching_allocator_limit(target, &self.machine),
        }
    }

    /// Whether other programs are using cores that a case with this many threads needs.
    fn is_crowded(&self, threads: u64) -> bool {
        match self.machine.device() {
            DeviceKind::Cpu => sys::host::is_crowded(threads),
            // One thread is enough to keep a card busy.
            DeviceKind::Cuda => sys::host::is_crowded(1),
            DeviceKind::Virtual => false,
        }
    }
}

/// Only a case's first process soaks and checks its accuracy. The later ones just add timings.
pub(super) fn next_depth(earlier: &[Transcript]) -> Depth {
    if earlier.is_empty() { Depth::Full } else { Depth::Timing }
}
