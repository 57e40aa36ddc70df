//! Getting a model ready in a process of its own, so that none of that is in a case's figures.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::transcript::Ending;
use super::{Halt, Launcher};
use crate::domain::case::{Case, Definition, Params};
use crate::domain::protocol::{PrepareRequest, Progress, Task};
use crate::domain::record::Outcome;
use crate::sys;

/// What getting ready left for a model's cases.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Setup {
    /// Replace the spec's in the worker. The database keeps the spec's, which hold on any machine.
    pub params: Params,
    /// Every file that its cases read.
    pub input_files: Vec<PathBuf>,
    /// The worker, where that is a user's crate.
    pub program: Option<PathBuf>,
    /// What every case ends with, if the model could not be got ready.
    pub failure: Option<(Outcome, String)>,
}

impl Setup {
    pub(super) fn apply(&self, case: &Case) -> Case {
        if self.params.is_empty() {
            return case.clone();
        }
        let mut definition = Definition::clone(&case.definition);
        definition.params.extend(self.params.clone());
        Case { definition: Arc::new(definition), ..case.clone() }
    }
}

/// Gives the setup, or else why nothing should run. A download takes as long as it takes.
pub fn prepare(
    launcher: &Launcher,
    request: PrepareRequest,
    show: &dyn Fn(&Progress),
) -> Result<Result<Setup, String>, Halt> {
    let (task, threads) = (Task::Prepare(request.into()), sys::host::cores() as u64);
    let transcript = launcher.watch(task, threads, f64::INFINITY, show)?;
    let outcome = match transcript.ending {
        Ending::Refused(problem) | Ending::Garbled(problem) => return Ok(Err(problem)),
        Ending::Answered { outcome, .. } => outcome,
        _ => Outcome::Crashed,
    };
    Ok(Ok(Setup {
        failure: (outcome != Outcome::Ok).then(|| (outcome, transcript.fault(f64::INFINITY))),
        params: transcript.prepared.unwrap_or_default(),
        input_files: transcript.input_files,
        program: None,
    }))
}
