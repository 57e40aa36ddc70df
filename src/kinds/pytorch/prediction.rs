//! A case of the `pytorch` kind on the virtual GPU.

use super::figures;
use super::fork_server::{self, ForkServer};
use super::launch::{self, Task};
use super::params::Params;
use super::report::Report;
use super::script::Script;
use crate::domain::protocol::{Message, Phase};
use crate::domain::record::OomCause;
use crate::domain::units::{MIB, bytes};
use crate::kinds::kind::Workload;
use crate::kinds::program::exit::Exit;
use crate::kinds::program::virtual_execution::{self, Capacity, VirtualExecution};
use crate::model::Context;
use crate::recorder::{Failure, Recorder};
use crate::virtual_gpu::outcome::Outcome;
use crate::virtual_gpu::toolkit;

/// What libraries take for themselves beside PyTorch's allocator is part of the overhead up to here.
const NOTABLE_BYTES: u64 = 16 * MIB;

pub struct PredictedScript {
    script: Script,
    /// Absent if each execution needs a fresh interpreter.
    fork_server: Option<ForkServer>,
    has_target: bool,
}

impl PredictedScript {
    pub fn new(mut script: Script, params: &Params, cx: &Context) -> Self {
        // The order of a set of strings can decide the order of allocations.
        if script.invocation.variable("PYTHONHASHSEED").is_none() {
            script.invocation.variables.insert("PYTHONHASHSEED".into(), "0".into());
        }
        let folder = cx.limits.program.fork_servers.as_deref();
        let fork_server = folder.map(|folder| ForkServer::for_script(folder, &script, params));
        Self { script, fork_server, has_target: cx.limits.target_memory.is_some() }
    }

    /// Runs the script once, and sends its figures if it did its work.
    fn count(&self, capacity: Capacity, out: &mut Recorder) -> Result<(), Failure> {
        let python = &self.script.torch.python;
        let (mut execution, mut exit) =
            self.execute(capacity, self.script.recording_file.is_some(), out)?;
        let mut disturbed_report = None;
        if Report::is_disturbed(execution.folder()) {
            // The figures have to be those of a plain prediction.
            disturbed_report = Report::of_success(execution.folder(), &exit, python).ok();
            (execution, exit) = self.execute(capacity, false, out)?;
        }
        let count = execution.count(out)?;
        let report = Report::of_success(execution.folder(), &exit, python)?;
        check_nothing_is_missed(&count, &report, out)?;

        let recorded = disturbed_report.as_ref().unwrap_or(&report);
        if recorded.peak() != report.peak() {
            out.note(format_args!(
                "its peak is not explained, as it depends on when Python's garbage collector runs; \
                 some of its tensors are in reference cycles"
            ));
        } else if let (Some(path), Some(recording)) =
            (&self.script.recording_file, &recorded.recording)
        {
            recording.write(path)?;
        }
        figures::send_memory(&report, &self.script, out)
    }

    fn execute(
        &self,
        capacity: Capacity,
        explains: bool,
        out: &mut Recorder,
    ) -> Result<(VirtualExecution, Exit), Failure> {
        if let Some(server) = &self.fork_server {
            let execution = self.prepare_execution(capacity, explains)?;
            if let Some(exit) = server.run(execution.folder(), out) {
                return Ok((execution, exit));
            }
        }
        // In a new folder, the script finds nothing of what a forked process has begun.
        let execution = self.prepare_execution(capacity, explains)?;
        let exit = execution.run(out)?;
        Ok((execution, exit))
    }

    fn prepare_execution(
        &self,
        capacity: Capacity,
        explains: bool,
    ) -> Result<VirtualExecution, Failure> {
        let script = &self.script;
        let mut execution = VirtualExecution::new(&script.invocation, &script.scratch, capacity)?;
        let folder = execution.folder().to_owned();
        let invocation = &mut execution.invocation;
        let mut request = script.request(&folder, None);
        request["explains"] = explains.into();
        fork_server::add_to_request(&mut request, invocation, &folder);
        let package_folder = virtual_execution::toolkit_folder()?.join(toolkit::PYTHON_FOLDER);
        launch::set_task(invocation, &package_folder, Task::Case, &request, &folder)?;
        Ok(execution)
    }
}

impl Workload for PredictedScript {
    fn step(&mut self, out: &mut Recorder) -> Result<(), Failure> {
        out.send(|| Message::Phase(Phase::Running));
        if !self.has_target {
            return self.count(Capacity::Unlimited, out);
        }
        match self.count(Capacity::OfTheTarget, out) {
            Err(failure) if failure.oom_cause == Some(OomCause::Card) => {
                virtual_execution::announce_second_execution();
                Err(virtual_execution::oom(failure.reason, self.count(Capacity::Unlimited, out)))
            }
            result => result,
        }
    }
}

/// The driver also sees what the script's other processes and libraries allocate.
fn check_nothing_is_missed(
    count: &Outcome,
    report: &Report,
    out: &mut Recorder,
) -> Result<(), Failure> {
    if count.usages.iter().any(|usage| usage.process_id != report.process && usage.peak > 0) {
        return Err(Failure::crashed(
            "the script uses the GPU in another process, whose steps and allocator are out of \
             sight; name that process's script, or use the kind `command` with `predict = true`",
        ));
    }
    let peaks = report.figures.as_ref().and_then(|figures| figures.memory.as_ref());
    let outside = count.peak.saturating_sub(peaks.map_or(0, |peaks| peaks.reserved));
    if outside > NOTABLE_BYTES {
        out.doubt(format_args!(
            "the script takes at least {} of the card beside PyTorch's allocator, which its \
             figures leave out",
            bytes(outside)
        ));
    }
    Ok(())
}
