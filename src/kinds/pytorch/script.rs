//! A script with its arguments, as one case runs it, and the request that asks for that.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::launch;
use super::params::{self, Params};
use super::torch::Torch;
use crate::kinds::program::invocation::Invocation;
use crate::model::Context;
use crate::recorder::Failure;

const WORLD_SIZE_VARIABLE: &str = "RUNNER_WORLD_SIZE";

enum Entry {
    File(PathBuf),
    Module(String),
}

pub struct Script {
    /// The interpreter, with the script's own arguments.
    pub invocation: Invocation,
    entry: Entry,
    pub steps: u64,
    pub world_size: usize,
    pub torch: Torch,
    /// The spec's folder. For a commit, the working tree's follows.
    pub spec_folders: Vec<PathBuf>,
    /// A folder that the parent deletes, however this worker ends.
    pub scratch: PathBuf,
    pub is_prediction: bool,
    /// Where to write who holds the peak, if that is wanted.
    pub recording_file: Option<PathBuf>,
}

impl Script {
    pub fn new(params: &Params, cx: &Context) -> Result<Self, Failure> {
        let found = &params.own.found;
        let mut invocation = Invocation::new(&params.program, cx)?;
        let first = invocation.arguments.remove(0);
        let entry = if params.own.module.is_some() {
            Entry::Module(invocation.arguments.remove(0))
        } else {
            let spec_folder = &found.spec_folders[0];
            Entry::File(params::find_script(&first, &invocation.working_folder, spec_folder)?)
        };
        let world_size = params.own.world_size.get();
        invocation.variables.insert(WORLD_SIZE_VARIABLE.into(), world_size.to_string().into());
        Ok(Self {
            invocation,
            entry,
            steps: params.own.steps,
            world_size,
            torch: found.torch.clone(),
            spec_folders: found.spec_folders.clone(),
            scratch: cx.limits.program.scratch.clone(),
            is_prediction: cx.count_only,
            recording_file: cx.limits.recording_file.clone(),
        })
    }

    /// What `runner_torch.case.script` reads. It writes its report into `folder`.
    pub fn request(&self, folder: &Path, allocator_limit: Option<u64>) -> Value {
        let (script, module) = match &self.entry {
            Entry::File(path) => (Some(path), None),
            Entry::Module(name) => (None, Some(name)),
        };
        json!({
            "script": script,
            "module": module,
            "args": self.invocation.arguments,
            "steps": self.steps,
            "is_prediction": self.is_prediction,
            "explains": false,
            "allocator_limit": allocator_limit,
            "report_file": launch::report_file(folder),
        })
    }
}
