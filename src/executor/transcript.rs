//! Everything that one worker said and printed, and how it ended.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use crate::domain::case::Params;
use crate::domain::excerpt;
use crate::domain::explanation::Explanation;
use crate::domain::metric::{Gauge, Measurement};
use crate::domain::note::Note;
use crate::domain::protocol::{GpuSurvey, ParamRange, Phase};
use crate::domain::record::{Curves, OomCause, Outcome, Repeat};
use crate::domain::units::seconds;
use crate::sys;

#[derive(Debug)]
pub enum Ending {
    /// It sent its outcome.
    Answered {
        outcome: Outcome,
        reason: Option<String>,
        oom_cause: Option<OomCause>,
    },
    /// Its heap would have grown to `needed` bytes, which is past its limit.
    HeapExhausted {
        needed: u64,
    },
    /// It says that the spec cannot work.
    Refused(String),
    ProtocolError(String),
    TimedOut,
    /// It exited, or was killed, without an answer.
    Died(ExitStatus),
}

/// The values of a metric that the workload sampled itself, beside the steps' times.
pub struct Series {
    pub gauge: Arc<Gauge>,
    pub values: Vec<f64>,
}

pub struct Transcript {
    pub ending: Ending,
    /// How the last program that it ran ended, if it ran one.
    pub program_status: Option<ExitStatus>,
    /// The last phase that it began.
    pub phase: Phase,
    pub measurements: Vec<Measurement>,
    /// Its timed steps, if it got that far.
    pub repeat: Option<Repeat>,
    pub series: Vec<Series>,
    pub curves: Curves,
    pub explanation: Option<Arc<Explanation>>,
    pub notes: Vec<Note>,
    pub ranges: Vec<ParamRange>,
    /// The answer to `Task::Prepare`, with `input_files`.
    pub prepared_params: Params,
    pub input_files: Vec<PathBuf>,
    /// The answer to `Task::FindGpus`.
    pub gpus: Option<GpuSurvey>,
    /// The end of what it printed.
    pub log: String,
    pub wall_time: Duration,
}

impl Transcript {
    pub fn succeeded(&self) -> bool {
        matches!(self.ending, Ending::Answered { outcome: Outcome::Ok, .. })
            || self.ran_out_while_comparing()
    }

    /// Whether memory ran out only in the accuracy check. What that needs is no part of the case,
    /// so the case still succeeds.
    pub fn ran_out_while_comparing(&self) -> bool {
        let ran_out = matches!(
            self.ending,
            Ending::HeapExhausted { .. } | Ending::Answered { outcome: Outcome::Oom, .. }
        );
        ran_out && self.phase == Phase::Comparing
    }

    pub fn crashed(&self) -> bool {
        matches!(self.ending, Ending::Died(_) | Ending::Answered { outcome: Outcome::Crashed, .. })
    }

    /// Whether a signal such as SIGTERM ended the worker, or the program that it ran.
    pub fn was_terminated(&self) -> bool {
        let status = match self.ending {
            Ending::Died(status) => Some(status),
            _ => self.program_status,
        };
        status.and_then(sys::fatal_signal).is_some_and(sys::is_termination_signal)
    }

    /// What went wrong and when, as in "killed by SIGSEGV, while loading".
    pub fn describe_failure(&self, timeout: f64) -> String {
        let mut text = match &self.ending {
            Ending::ProtocolError(problem) | Ending::Refused(problem) => return problem.clone(),
            Ending::Answered { reason, .. } => reason.as_deref().unwrap_or("gave no answer").into(),
            Ending::HeapExhausted { .. } => "ran out of memory".into(),
            Ending::TimedOut => format!("stopped at its `timeout` of {}", seconds(timeout)),
            Ending::Died(status) => describe_exit(*status),
        };
        if !matches!(self.phase, Phase::Starting | Phase::Preparing | Phase::Running) {
            text += &format!(", while {}", self.phase);
        }
        // The loader and the virtual driver can say why they stopped a worker only in its log.
        if matches!(self.ending, Ending::Died(_))
            && let Some(last_line) = self.log.lines().next_back()
            && (self.phase == Phase::Starting || last_line.starts_with("error: "))
        {
            text += &format!(": {}", excerpt::start(last_line, 300));
        }
        text
    }
}

fn describe_exit(status: ExitStatus) -> String {
    match status.signal() {
        Some(signal) => format!("killed by {}", sys::describe_signal(signal)),
        None => format!("exited with status {} and no answer", status.code().unwrap_or(-1)),
    }
}
