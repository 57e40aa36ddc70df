//! Prepares a model in a process of its own, so that none of that work is in a case's figures.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::halt::Halt;
use super::process::Launcher;
use super::transcript::Ending;
use super::{fit, host_shortage};
use crate::domain::case::{Case, Definition, Params};
use crate::domain::named_file::NamedFile;
use crate::domain::protocol::{PrepareRequest, Progress, Task};
use crate::domain::record::{OomCause, Outcome};
use crate::domain::used_file::{FileRole, UsedFile};
use crate::{kinds, sys};

/// A download takes as long as it takes.
const NO_TIMEOUT: f64 = f64::INFINITY;

/// What preparing a model left for its cases.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Setup {
    /// These replace the spec's params in the worker. The database keeps the spec's, which hold on
    /// any machine.
    pub params: Params,
    /// Every file that its cases read.
    pub input_files: Vec<PathBuf>,
    /// The worker's binary, if that is a user's crate.
    pub program: Option<PathBuf>,
    /// That crate's folder.
    pub crate_folder: Option<PathBuf>,
    /// Present if the model could not be prepared.
    pub failure: Option<SetupFailure>,
}

/// How every case ends of a model that could not be prepared.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SetupFailure {
    pub outcome: Outcome,
    pub reason: String,
    pub oom_cause: Option<OomCause>,
}

pub enum PrepareError {
    /// The spec names something that cannot work, so nothing should run.
    Refused(String),
    Halt(Halt),
}

impl Setup {
    pub fn unsupported(reason: &str) -> Self {
        let failure =
            SetupFailure { outcome: Outcome::Unsupported, reason: reason.into(), oom_cause: None };
        Self { failure: Some(failure), ..Self::default() }
    }

    /// The paths that one of its cases may read or write.
    pub fn named_files(&self, case: &Case) -> Vec<NamedFile> {
        kinds::named_files(&self.apply(case))
    }

    /// Every file and folder that a case is known to run or read.
    pub fn used_files(&self, case: &Case) -> Vec<UsedFile> {
        let mut files = kinds::used_files(&self.apply(case));
        if let Some(folder) = &self.crate_folder {
            files.push(UsedFile { path: folder.clone(), role: FileRole::Code });
        }
        for path in &self.input_files {
            files.push(UsedFile { path: path.clone(), role: FileRole::Data });
        }
        files
    }

    /// The case as its worker gets it.
    pub(super) fn apply(&self, case: &Case) -> Case {
        if self.params.is_empty() {
            return case.clone();
        }
        let mut definition = Definition::clone(&case.definition);
        definition.params.extend(self.params.clone());
        Case { definition: Arc::new(definition), ..case.clone() }
    }
}

pub fn prepare(
    launcher: &Launcher,
    request: PrepareRequest,
    on_progress: &mut dyn FnMut(&Progress),
) -> Result<Setup, PrepareError> {
    let is_prediction = request.count_only;
    let task = Task::Prepare(request.into());
    let threads = sys::host::cores() as u64;
    let mut transcript = launcher
        .run_with_progress(task, threads, NO_TIMEOUT, on_progress)
        .map_err(PrepareError::Halt)?;
    if is_prediction {
        host_shortage::judge_prediction(&mut transcript, None, None);
    }
    let failure_with = |outcome, oom_cause| {
        Some(SetupFailure { outcome, reason: transcript.describe_failure(NO_TIMEOUT), oom_cause })
    };
    let failure = match &transcript.ending {
        Ending::Refused(problem) | Ending::ProtocolError(problem) => {
            return Err(PrepareError::Refused(problem.clone()));
        }
        Ending::Answered { outcome: Outcome::Ok, .. } => None,
        Ending::Answered { outcome, oom_cause, .. } => failure_with(*outcome, *oom_cause),
        Ending::HeapExhausted { needed } => {
            let shortage = fit::host_exhausted(*needed);
            let oom_cause = Some(shortage.cause);
            Some(SetupFailure { outcome: Outcome::Oom, reason: shortage.reason, oom_cause })
        }
        _ => failure_with(Outcome::Crashed, None),
    };
    Ok(Setup {
        params: transcript.prepared_params,
        input_files: transcript.input_files,
        program: None,
        crate_folder: None,
        failure,
    })
}
