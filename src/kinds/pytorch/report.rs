//! What `runner_torch.case.script` writes at a script's end, and which outcome that amounts to.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::built_in::Facts;
use super::launch;
use crate::domain::excerpt;
use crate::domain::record::{OomCause, Outcome};
use crate::domain::recording::Recording;
use crate::kinds::program::exit::Exit;
use crate::recorder::Failure;

const MAX_MESSAGE_CHARS: usize = 300;

#[derive(Deserialize)]
pub struct Report {
    /// The id of the script's process.
    pub process: u32,
    /// Whether it was stopped, rather than ran to its end.
    pub was_stopped: bool,
    error: Option<ScriptError>,
    /// Absent if the script never imported PyTorch.
    pub figures: Option<Figures>,
    /// Present if the request asked for an explanation, and there is one.
    pub recording: Option<Recording>,
    /// Whether it was recorded, and had tensors that only the garbage collector frees.
    pub has_garbage_tensors: bool,
    /// The modules that it imported, other than those of installed packages.
    pub own_files: Vec<PathBuf>,
    /// The folders that imported packages were copied from, as by `pip install .`.
    pub installed_folders: Vec<PathBuf>,
    /// Absent for a user's script.
    pub built_in: Option<Facts>,
}

/// The exception that ended the script.
#[derive(Deserialize)]
struct ScriptError {
    kind: String,
    message: String,
    line: Option<String>,
    advice: Option<String>,
}

#[derive(Deserialize)]
pub struct Figures {
    /// Absent if the script allocated nothing on a card.
    pub memory: Option<Peaks>,
    /// Absent if it had no parameter on a card.
    pub parts: Option<Parts>,
    pub shortage: Option<Shortage>,
    /// For each optimizer, when its steps ended, in seconds since the script began.
    pub step_ends: Vec<Vec<f64>>,
    /// The bytes that were allocated after each of the last three steps.
    pub held_after_steps: Vec<u64>,
    /// How long the script ran.
    pub seconds: f64,
}

#[derive(Deserialize)]
pub struct Peaks {
    pub allocated: u64,
    pub reserved: u64,
}

#[derive(Deserialize)]
pub struct Parts {
    pub parameters: u64,
    pub weights: u64,
    pub gradients: Option<u64>,
    pub optimizer_state: Option<u64>,
}

/// PyTorch raised `OutOfMemoryError`.
#[derive(Deserialize)]
pub struct Shortage {
    line: Option<String>,
    /// Whether the script caught the error, and went on with its work.
    pub has_recovered: bool,
}

impl Shortage {
    /// As in "PyTorch ran out of memory at train.py:12".
    pub fn describe(&self) -> String {
        format!("PyTorch ran out of memory{}", at(&self.line))
    }
}

fn at(line: &Option<String>) -> String {
    line.as_ref().map(|line| format!(" at {line}")).unwrap_or_default()
}

impl Report {
    /// Reads the report in `folder`. Fails unless the script did its work.
    pub fn of_success(folder: &Path, exit: &Exit, python: &str) -> Result<Self, Failure> {
        let Ok(text) = fs::read(launch::report_file(folder)) else {
            exit.check_success()?;
            return Err(Failure::crashed(
                "the script ended through `os._exit` or `exec`, before its figures could be read; \
                 let it return, or predict it as a `command` with `predict = true`",
            ));
        };
        let report: Self = serde_json::from_slice(&text).map_err(|error| {
            Failure::crashed(format!("cannot read the script's report: {error}"))
        })?;

        if let Some(shortage) = report.shortage()
            && (!shortage.has_recovered || !exit.status.success())
        {
            return Err(Failure::oom(OomCause::Card, shortage.describe()));
        }
        if let Some(reason) = report.built_in.as_ref().and_then(|facts| facts.unsupported.as_ref())
        {
            return Err(Failure::unsupported(reason));
        }
        match (exit.check_success(), &report.error) {
            (Err(failure), Some(error)) if failure.outcome != Outcome::Oom => {
                Err(Failure::crashed(error.describe(python, report.built_in.as_ref())))
            }
            (Err(failure), _) => Err(failure),
            (Ok(()), _) => Ok(report),
        }
    }

    /// Whether the execution that wrote its report into `folder` may have been changed by its recording.
    pub fn is_disturbed(folder: &Path) -> bool {
        let text = fs::read(launch::report_file(folder)).unwrap_or_default();
        serde_json::from_slice::<Self>(&text).is_ok_and(|report| report.has_garbage_tensors)
    }

    pub fn peak(&self) -> Option<u64> {
        Some(self.figures.as_ref()?.memory.as_ref()?.allocated)
    }

    pub fn shortage(&self) -> Option<&Shortage> {
        self.figures.as_ref()?.shortage.as_ref()
    }
}

impl ScriptError {
    fn describe(&self, python: &str, built_in: Option<&Facts>) -> String {
        let first_line = self.message.lines().find(|line| !line.trim().is_empty());
        let message = excerpt::start(first_line.unwrap_or("no message"), MAX_MESSAGE_CHARS);
        let hint = if let Some(advice) = &self.advice {
            advice.clone()
        } else if self.kind == "ModuleNotFoundError" {
            format!("install it for `{python}`, or name another interpreter with `python`")
        } else if built_in.is_some() {
            "the log has the traceback".into()
        } else {
            "fix the script or its `args`; the log has the traceback".into()
        };
        let culprit = built_in.map_or("the script", |facts| &facts.library);
        format!("{culprit} raised {}{}: {message}; {hint}", self.kind, at(&self.line))
    }
}
