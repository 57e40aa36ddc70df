//! The submitter's side: submits a run's cases as a job array, and stores the results.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::time::Duration;

use super::folder::SharedFolder;
use super::job_key::JobKey;
use super::manifest::{JobManifest, ManifestCase};
use super::queue_watch::QueueWatch;
use super::sbatch_options::SbatchOptions;
use super::scheduler::{self, JobAddress};
use super::{request, task};
use crate::builder::source::program_fingerprint;
use crate::error::{CommandError, Result};
use crate::executor::Setup;
use crate::session::devices::DeviceNeeds;
use crate::session::event::{Event, OnEvent, SlurmEvent};
use crate::session::side::Side;
use crate::store::Store;
use crate::sys;

/// How often the shared folder is checked for new results.
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// Gives the run the records that its tasks deliver. An interruption cancels the tasks.
pub fn execute(side: &mut Side, store: &Store, database: &Path, on_event: OnEvent) -> Result<()> {
    let uuid = &side.run.info.uuid;
    let folder = SharedFolder::create(database, uuid).map_err(folder_error)?;
    let job = JobAddress { name: format!("runner-{uuid}"), clusters: folder.read_clusters() };
    on_event(Event::ExecutionStarted { cases: side.run.missing().count() });
    let mut submission = Submission { side, store, folder, job, on_event };

    let result = sys::before_a_second_interrupt(|| {
        let result = submission.run_missing_cases();
        if sys::interrupted() {
            submission.cancel();
        }
        result
    });
    if let Err(CommandError::Interrupted) = result {
        submission.store_new_results()?;
    }
    if submission.is_complete() {
        submission.folder.remove();
    } else if result.is_ok() {
        submission.report_lost_cases();
    }
    result
}

/// One run on its way through the cluster.
struct Submission<'a, 'spec> {
    side: &'a mut Side<'spec>,
    store: &'a Store,
    folder: SharedFolder,
    job: JobAddress,
    on_event: OnEvent<'a>,
}

impl Submission<'_, '_> {
    fn is_complete(&self) -> bool {
        self.side.run.missing().next().is_none()
    }

    fn report(&mut self, event: SlurmEvent) {
        (self.on_event)(Event::Slurm(event));
    }

    fn run_missing_cases(&mut self) -> Result<()> {
        // A submitter that was killed leaves results behind, and tasks that are still at work.
        if !scheduler::queued_tasks(&self.job)?.is_empty() {
            self.report(SlurmEvent::WaitingForEarlierTasks);
            self.wait_for_tasks()?;
        }
        self.store_new_results()?;
        if !self.is_complete() {
            self.discard_unreadable_results()?;
            self.submit()?;
            self.wait_for_tasks()?;
        }
        Ok(())
    }

    /// Every result that can be read is stored by now, and no task is left to write one.
    fn discard_unreadable_results(&mut self) -> Result<()> {
        let run = &self.side.run;
        for position in run.missing() {
            if self.folder.discard_result(position).map_err(folder_error)? {
                let case = &run.entries[position].case;
                let warning = format!("the result of {case} cannot be read, so it runs again");
                (self.on_event)(Event::Warning(&warning));
            }
        }
        Ok(())
    }

    fn set_clusters(&mut self, clusters: Option<String>) -> Result<()> {
        self.job.clusters = clusters;
        self.folder.write_clusters(self.job.clusters.as_deref()).map_err(folder_error)
    }

    fn submit(&mut self) -> Result<()> {
        let spec = &self.side.spec.file.spec;
        self.set_clusters(SbatchOptions::new(&spec.slurm.arguments).clusters())?;
        let run = &self.side.run;
        let cases = self.missing_cases().map_err(folder_error)?;
        let manifest = JobManifest {
            program_fingerprint: program_fingerprint().into(),
            experiment: run.experiment.clone(),
            device: run.info.device,
            needs: DeviceNeeds::of([spec]),
            tasks: cases.len().min(scheduler::array_limit(self.job.clusters.as_deref())?),
            cases,
            secrets: self.side.secrets.clone(),
        };
        let mut key = None;
        if !manifest.secrets.is_empty() {
            key = Some(JobKey::random().map_err(CommandError::new)?);
        }
        self.folder.write_manifest(&manifest, key.as_ref()).map_err(folder_error)?;
        let runner = request::runner_for_tasks(self.side.spec)?;
        let script =
            task::install_script(&self.folder, &runner, key.as_ref()).map_err(folder_error)?;

        // Later arguments win, so the spec can ask for other CPUs but cannot rename the job.
        let mut arguments = Vec::new();
        let threads = run.experiment.models.iter().filter_map(|model| model.measure.threads);
        if let Some(most_threads) = threads.max() {
            arguments.push(format!("--cpus-per-task={most_threads}"));
        }
        arguments.extend(spec.slurm.arguments.iter().cloned());
        arguments.push(format!("--job-name={}", self.job.name));

        let tasks = manifest.tasks;
        let job = scheduler::submit(&self.folder, script.path(), tasks, &arguments)?;
        if job.cluster.is_some() {
            self.set_clusters(job.cluster)?;
        }
        self.report(SlurmEvent::Submitted { job: &job.id, cases: manifest.cases.len(), tasks });
        Ok(())
    }

    /// The cases without a record. The binaries of users' crates are copied to the shared folder.
    fn missing_cases(&self) -> io::Result<Vec<ManifestCase>> {
        let mut cases = Vec::new();
        let mut copies = HashMap::new();
        for position in self.side.run.missing() {
            let mut setup = Setup::clone(&self.side.setups[position]);
            if let Some(program) = &setup.program {
                if !copies.contains_key(program) {
                    let name = program.file_name().unwrap_or_default();
                    copies.insert(program.clone(), self.folder.add_program(program, name)?);
                }
                setup.program = copies.get(program).cloned();
            }
            let case = self.side.run.entries[position].case.clone();
            cases.push(ManifestCase { position, case, setup });
        }
        Ok(cases)
    }

    /// Stores results until every case has one, or no task is left.
    fn wait_for_tasks(&mut self) -> Result<()> {
        let mut queue = QueueWatch::new(self.job.clone());
        loop {
            self.store_new_results()?;
            if self.is_complete() || queue.is_job_over() {
                return Ok(());
            }
            if sys::interrupted() {
                return Err(CommandError::Interrupted);
            }
            queue.poll(self.on_event)?;
            std::thread::sleep(POLL_INTERVAL);
        }
    }

    fn store_new_results(&mut self) -> Result<()> {
        let run = &mut self.side.run;
        for position in self.folder.finished_positions().map_err(folder_error)? {
            let Some(entry) = run.entries.get_mut(position) else { continue };
            if entry.record.is_some() {
                continue;
            }
            // A result that cannot be read counts as missing, and its case runs again.
            let Ok(mut record) = self.folder.read_result(position) else { continue };
            self.store.add_records(&[(run.info.id, position, &record)])?;
            (self.on_event)(Event::CaseFinished(&entry.case, &record));
            for caution in record.machine.cautions() {
                if !run.info.warnings.contains(&caution) {
                    run.info.warnings.push(caution);
                }
            }
            // The log is in the database now, and only `show` reads it.
            record.log = String::new();
            entry.record = Some(record);
        }
        Ok(())
    }

    fn cancel(&mut self) {
        if let Err(error) = scheduler::cancel(&self.job) {
            (self.on_event)(Event::Warning(&error.to_string()));
        }
    }

    fn report_lost_cases(&mut self) {
        self.report(SlurmEvent::CasesLost {
            cases: self.side.run.missing().count(),
            last_output: self.folder.last_output().as_deref(),
            log_folder: &self.folder.logs(),
        });
    }
}

fn folder_error(error: io::Error) -> CommandError {
    CommandError::new(format!("cannot use the run's folder beside the database: {error}"))
}
