//! `--slurm`: submits a run's cases as a job array, and stores their results as they arrive.

use std::path::Path;
use std::time::{Duration, Instant};

use super::devices::Needs;
use super::preparation::Setups;
use super::progress::{CaseProgress, Line};
use super::task::{self, Orders};
use super::{Failure, output};
use crate::domain::run::Run;
use crate::domain::units::count;
use crate::executor::Setup;
use crate::slurm::folder::{Folder, write_json};
use crate::slurm::scheduler;
use crate::store::Store;
use crate::sys;

const TICK: Duration = Duration::from_millis(200);
/// The scheduler is asked less and less often, up to this.
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
/// A shared file system can show a file some time after it was written.
const SETTLING: Duration = Duration::from_secs(3);
/// How many times in a row the scheduler may fail to answer.
const PATIENCE: u32 = 20;

pub struct Cluster<'a> {
    /// The spec's arguments for `sbatch`.
    pub arguments: &'a [String],
    pub needs: Needs,
    pub database: &'a Path,
    pub store: &'a Store,
    pub quiet: bool,
}

/// One run on its way through the cluster.
struct Voyage<'a> {
    cluster: &'a Cluster<'a>,
    run: &'a mut Run,
    folder: Folder,
    /// Its jobs are known by this, so that a submitter which is killed loses none.
    name: String,
    progress: CaseProgress,
}

fn unwritable(error: std::io::Error) -> Failure {
    Failure::new(format!("cannot use the run's folder beside the database: {error}"))
}

impl Cluster<'_> {
    pub fn execute(&self, run: &mut Run, setups: &Setups) -> Result<(), Failure> {
        let folder = Folder::of_run(self.database, &run.info.uuid).map_err(unwritable)?;
        let (name, progress) = (
            format!("runner-{}", run.info.uuid),
            CaseProgress::new(run.missing().count(), self.quiet),
        );
        let mut voyage = Voyage { cluster: self, run, folder, name, progress };
        let result = sys::before_a_second_interrupt(|| {
            let result = voyage.complete(setups);
            if sys::interrupted() {
                scheduler::cancel(&voyage.name)
                    .unwrap_or_else(|error| output::say(&format!("warning: {error}")));
            }
            result
        });
        if let Err(Failure::Interrupted) = result {
            voyage.gather()?;
        }
        match voyage.run.missing().count() {
            0 => voyage.folder.remove(),
            missing if result.is_ok() => {
                let words = voyage
                    .folder
                    .last_words()
                    .map(|words| format!(". The last that a task said:\n{words}"));
                let problem = format!(
                    "Slurm's tasks ended without {}{}",
                    count(missing, "case"),
                    words.unwrap_or_default()
                );
                let hint = format!(
                    "their logs are in {}; add --resume to run the rest",
                    voyage.folder.0.join("logs").display()
                );
                Failure::with_hint(problem, hint).report();
            }
            _ => {}
        }
        result
    }
}

impl Voyage<'_> {
    fn complete(&mut self, setups: &Setups) -> Result<(), Failure> {
        // A submitter that was killed leaves results behind, and tasks that are still at work.
        if !scheduler::queued(&self.name)?.is_empty() {
            self.say("Waiting for the tasks that were submitted before");
            self.wait()?;
        }
        self.gather()?;
        if self.run.missing().next().is_some() {
            self.submit(setups)?;
            self.wait()?;
        }
        Ok(())
    }

    fn say(&self, text: &str) {
        if !self.cluster.quiet {
            self.progress.say(text);
        }
    }

    fn submit(&self, setups: &Setups) -> Result<(), Failure> {
        let case = |position: usize| {
            let hold = |program: &Path| {
                self.folder
                    .hold(program, &program.file_name().unwrap_or_default().to_string_lossy())
            };
            let program =
                setups[position].program.as_deref().map(hold).transpose().map_err(unwritable)?;
            Ok((
                position,
                self.run.entries[position].case.clone(),
                Setup { program, ..Setup::clone(&setups[position]) },
            ))
        };
        let cases = self.run.missing().map(case).collect::<Result<Vec<_>, Failure>>()?;
        let tasks = cases.len().min(scheduler::array_limit()?);
        let announcement = format!("{} in {}", count(cases.len(), "case"), count(tasks, "task"));
        let (experiment, device, needs) =
            (self.run.experiment.clone(), self.run.info.device, self.cluster.needs);
        let script = self.folder.0.join("task.sh");
        write_json(
            &self.folder.0.join("orders.json"),
            &Orders { experiment, device, needs, tasks, cases },
        )
        .and_then(|()| self.folder.hold(&sys::own_executable(), "runner"))
        .and_then(|_| {
            std::fs::write(
                &script,
                format!(
                    "#!/bin/sh\nexec ./runner {} \"$PWD/orders.json\" \"$SLURM_ARRAY_TASK_ID\"\n",
                    task::COMMAND
                ),
            )
        })
        .map_err(unwritable)?;
        let threads =
            self.run.experiment.models.iter().filter_map(|model| model.measure.threads).max();
        let threads = threads.map(|threads| format!("--cpus-per-task={threads}"));
        let arguments: Vec<_> = threads
            .into_iter()
            .chain(self.cluster.arguments.iter().cloned())
            .chain([format!("--job-name={}", self.name)])
            .collect();
        let job = scheduler::submit(&self.folder.0, tasks, &arguments, &script)?;
        self.say(&format!("Submitted {announcement}, as Slurm job {job}"));
        Ok(())
    }

    /// Until every case is there, or no task is left.
    fn wait(&mut self) -> Result<(), Failure> {
        let (start, mut next_look, mut emptied) =
            (Instant::now(), Duration::from_secs(1), None::<Instant>);
        let (mut failures, mut said) = (0, String::new());
        loop {
            self.gather()?;
            if self.run.missing().next().is_none()
                || emptied.is_some_and(|since| since.elapsed() > SETTLING)
            {
                return Ok(());
            } else if sys::interrupted() {
                return Err(Failure::Interrupted);
            } else if emptied.is_none() && start.elapsed() > next_look {
                match scheduler::queued(&self.name) {
                    Ok(tasks) => {
                        (failures, emptied) = (0, tasks.is_empty().then(Instant::now));
                        let waits = tasks
                            .iter()
                            .map(|task| task.strip_prefix("PENDING "))
                            .collect::<Option<Vec<_>>>();
                        if let Some(&reason) = waits
                            .iter()
                            .flatten()
                            .find(|reason| **reason != "None")
                            .filter(|reason| **reason != said)
                        {
                            self.say(&format!("Every task is waiting: {reason}"));
                            said = reason.into();
                        }
                    }
                    Err(error) if failures == PATIENCE => {
                        return Err(Failure::with_hint(
                            error,
                            "the tasks may still be running; --resume gathers them",
                        ));
                    }
                    Err(_) => failures += 1,
                }
                next_look = start.elapsed()
                    + (start.elapsed() / 4).clamp(Duration::from_secs(1), LONGEST_PAUSE);
            }
            std::thread::sleep(TICK);
        }
    }

    fn gather(&mut self) -> Result<(), Failure> {
        let entries = &mut self.run.entries;
        let arrived = self
            .folder
            .results(|position| entries.get(position).is_some_and(|entry| entry.record.is_none()));
        for (position, mut record) in arrived.map_err(unwritable)? {
            self.cluster.store.add_records(&[(self.run.info.id, position, &record)])?;

            self.progress.finished(&Line::new(&entries[position].case, &record));
            for caution in record.machine.cautions() {
                self.run.info.warnings.extend(
                    Some(caution).filter(|caution| !self.run.info.warnings.contains(caution)),
                );
            }
            record.log = String::new();
            entries[position].record = Some(record);
        }
        Ok(())
    }
}
