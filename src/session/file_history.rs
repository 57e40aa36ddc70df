//! What a stored run saw of the files that its cases name, and whether they have changed since.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use super::side::Side;
use crate::domain::named_file::FileState;
use crate::domain::record::Outcome;
use crate::domain::run::Run;
use crate::executor::file_digest;

pub struct FileHistory {
    /// For each path, what the finished cases that name it saw, in their order.
    files: BTreeMap<PathBuf, Vec<Observation>>,
}

struct Observation {
    state: FileState,
    /// A case that failed may not have got as far as writing its output.
    case_succeeded: bool,
}

impl FileHistory {
    /// The paths are those of the planned side, so its folder may have moved since.
    pub fn of(stored: &Run, planned: &Side) -> Self {
        let mut files: BTreeMap<PathBuf, Vec<Observation>> = BTreeMap::new();
        // A commit cannot change, and each session checks it out anew.
        if planned.spec.commit.is_some() {
            return Self { files };
        }
        let planned_cases = planned.run.entries.iter().zip(&planned.setups);
        for (stored_entry, (entry, setup)) in stored.entries.iter().zip(planned_cases) {
            let Some(record) = &stored_entry.record else { continue };
            for (index, file) in setup.named_files(&entry.case).into_iter().enumerate() {
                let state = record.files.iter().find(|state| state.index == index);
                files.entry(file.path).or_default().push(Observation {
                    state: state.copied().unwrap_or_default(),
                    case_succeeded: record.outcome == Outcome::Ok,
                });
            }
        }
        Self { files }
    }

    /// The digest that each of the run's outputs had before the run.
    pub fn outputs_at_start(&self) -> HashMap<&Path, Option<u64>> {
        let mut digests = HashMap::new();
        for (path, observations) in &self.files {
            if is_output(observations) {
                digests.insert(path.as_path(), observations[0].state.before);
            }
        }
        digests
    }

    /// A file that something other than the run has changed.
    ///
    /// In a run that was cut short, the case that left no record may have written any output, or
    /// made a new one. So there only the inputs are compared.
    pub fn changed_file(&self, is_finished: bool) -> Option<&Path> {
        for (path, observations) in &self.files {
            let now = file_digest(path);
            let mut states = observations.iter().map(|observation| observation.state);
            let has_changed = if is_output(observations) {
                // A program may also read what it writes.
                is_finished && !states.any(|state| state.was_written && state.after == now)
            } else {
                states.any(|state| {
                    let is_compared = !state.was_written && (is_finished || state.before.is_some());
                    is_compared && state.before != now
                })
            };
            if has_changed {
                return Some(path);
            }
        }
        None
    }

    /// The files that were there before the run and changed while a case ran, where nothing shows
    /// whether the program wrote them or the user edited them.
    pub fn unclear_files(&self) -> Vec<&Path> {
        let mut unclear = Vec::new();
        for (path, observations) in &self.files {
            if is_surely_output(observations) {
                continue;
            }
            let now = file_digest(path);
            if observations.iter().any(|it| it.state.was_written && it.state.before != now) {
                unclear.push(path.as_path());
            }
        }
        unclear
    }
}

/// A single change to a file that was already there may as well be the user's edit.
fn is_surely_output(observations: &[Observation]) -> bool {
    let changes = observations.iter().filter(|it| it.state.before != it.state.after).count();
    was_made(observations) || (is_output(observations) && changes > 1)
}

fn was_made(observations: &[Observation]) -> bool {
    observations.iter().any(|it| it.state.was_written && it.state.before.is_none())
}

/// A file is an output if the run made it, or if every case wrote it. One that changed during only
/// some cases may have been edited by the user.
fn is_output(observations: &[Observation]) -> bool {
    let some_wrote = observations.iter().any(|it| it.state.was_written);
    let all_wrote = observations.iter().all(|it| it.state.was_written || !it.case_succeeded);
    was_made(observations) || (some_wrote && all_wrote)
}
