//! What the parent and a worker say to each other: JSON, one message a line.
//!
//! The channel is a socket on the worker's standard input, so nothing that a model prints can
//! reach it. The worker says [`Message::Hello`], reads one [`Request`], streams its answer and
//! exits.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::case::{Case, Definition, Params};
use super::machine::Gpu;
use super::measure::Measure;
use super::metric::Measurement;
use super::named::named_enum;
use super::note::Note;
use super::record::{Arrival, Level, OomCause, Outcome, Reading, Stage, Stop};

pub const VERSION: u32 = 3;
/// The version of a user's crate that was built against an earlier release. Such a crate has to
/// keep working, so requests keep their keys, and all of its messages are still understood.
pub const OLDEST_VERSION: u32 = 2;
/// The argument that makes a binary act as a worker.
pub const WORKER_ARGUMENT: &str = "__worker";
pub const MAX_MESSAGE_BYTES: usize = 1 << 20;
/// Few enough to stay well below [`MAX_MESSAGE_BYTES`].
pub const SAMPLES_PER_MESSAGE: usize = 10_000;

/// The one thing that the parent says to a worker.
#[derive(Debug, Serialize, Deserialize)]
pub struct Request {
    /// The parent's process id, so that the worker can tell whether it is already an orphan.
    pub parent: u32,
    pub task: Task,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    FindGpus,
    CheckGpu { ordinal: usize },
    Prepare(Box<PrepareRequest>),
    Measure(Box<Job>),
}

/// Asks a worker to prepare a model before any case runs: to find, download or encode its files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PrepareRequest {
    pub definition: Definition,
    /// The folders in which the spec's paths are looked up, in order. For a commit, the working
    /// tree's folder comes second, since a commit lacks the files that git ignores.
    pub folders: Vec<PathBuf>,
    /// The folder for files that are slow to download or encode, if there is one.
    pub cache: Option<PathBuf>,
    /// Whether the cases will only be predicted, so that no weights are needed.
    #[serde(rename = "predicts")]
    pub count_only: bool,
}

impl PrepareRequest {
    /// Finds the file or folder that a path of the spec names. A leading `~/` is the home folder.
    pub fn find(&self, path: &str) -> Option<PathBuf> {
        let path = expand_home(path);
        self.folders.iter().map(|folder| folder.join(&path)).find(|path| path.exists())
    }
}

/// Replaces a leading `~/` with the home folder.
pub fn expand_home(path: &str) -> PathBuf {
    if let Some(rest) = path.strip_prefix("~/")
        && let Some(home) = std::env::home_dir()
    {
        return home.join(rest);
    }
    path.into()
}

/// How far a download or an encoding has got.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub what: String,
    pub done: u64,
    pub total: u64,
}

/// What one worker process is asked to measure. A case with repeats has a job for each.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub case: Case,
    pub measure: Measure,
    /// The card to use; absent for the CPU.
    pub gpu: Option<Gpu>,
    pub threads: u64,
    /// The allocator refuses to hold more bytes than this. The parent still judges the fit.
    pub memory_limit: Option<u64>,
    /// The target's usable memory, as the limit for an external program, whose allocator is not ours.
    pub target_memory: Option<u64>,
    /// What the heap may take of the host's memory, if other workers run beside this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host_share: Option<u64>,
    /// Whether only the allocations matter, so that tensors need no random values.
    #[serde(rename = "predicts")]
    pub count_only: bool,
    pub depth: Depth,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub program: Option<ProgramSupport>,
    /// For `--explain`: where to write a [`Recording`](super::recording::Recording).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recording_file: Option<PathBuf>,
}

/// What the parent provides for a program that is predicted, or into which a package is injected.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ProgramSupport {
    /// An empty folder, which the parent deletes however the worker ends.
    pub scratch: PathBuf,
    /// The folder in which the workers of a prediction keep their fork servers.
    pub fork_servers: Option<PathBuf>,
    /// What the target leaves to the program's allocator, on a real card that is bigger.
    pub allocator_limit: Option<u64>,
}

/// How much of a case a process measures. Each depth includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Depth {
    Memory,
    Timing,
    /// Also the soak and the accuracy checks. Only one of a case's processes has to do these.
    Full,
}

named_enum! {
    /// What a worker is busy with, worded to follow "while".
    Phase as "phase" {
        Starting = "starting",
        Preparing = "getting ready",
        Loading = "loading",
        /// A user's program is running, and only it knows what it is busy with.
        Running = "running",
        WarmingUp = "warming up",
        Sampling = "sampling",
        Soaking = "soaking",
        Comparing = "checking its accuracy",
    }
}

/// What a worker says to the parent.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    /// Keeps this form in every version.
    Hello {
        protocol: u32,
    },
    Gpus(GpuSurvey),
    Phase(Phase),
    #[serde(rename = "headway")]
    Progress(Progress),
    /// The params that the cases' workers get in place of the spec's.
    Prepared(Params),
    /// The files that the cases will read.
    InputFiles(Vec<PathBuf>),
    /// The spec names something that cannot work, so nothing should run.
    Refused(String),
    Measurement(Measurement),
    /// One of many values of a metric, which the parent summarizes.
    Sample(Measurement),
    /// A note from a worker of version 2, which has no kinds of note.
    #[serde(rename = "note")]
    LegacyNote(String),
    #[serde(rename = "typed_note")]
    Note(Note),
    ParamRange(ParamRange),
    /// The memory in each phase of the first training step.
    Timeline(Vec<Stage>),
    /// The live bytes from step to step. It replaces the readings that were sent before.
    Residency(Vec<Reading>),
    /// The live bytes from token to token.
    Context(Vec<Reading>),
    /// The tokens that were generated while fragments were arriving.
    Arrivals(Vec<Arrival>),
    /// The model's quality with each number of fragments loaded.
    Levels(Vec<Level>),
    /// The seconds that each step took. A long series takes several messages.
    Samples(Vec<f64>),
    /// Ends the series of samples that were sent so far.
    Sampled {
        warmups: u64,
        stop: Stop,
    },
    /// The worker has started a program in this process group. If the worker is killed,
    /// the parent has to end the group.
    ProgramStarted {
        group: u32,
    },
    /// That program and its descendants have ended. The status is as `wait` gives it.
    ProgramEnded {
        wait_status: i32,
    },
    /// The heap would have grown to `needed` bytes. The allocator writes this message without
    /// serde, since it cannot allocate.
    HeapExhausted {
        needed: u64,
    },
    End {
        outcome: Outcome,
        reason: Option<String>,
        /// A worker of version 2 never gives one.
        #[serde(default)]
        oom_cause: Option<OomCause>,
    },
}

/// The values that a model takes for a whole-number param. A `largest` search keeps within them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ParamRange {
    pub param: String,
    pub values: RangeInclusive<u64>,
}

/// The answer to [`Task::FindGpus`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GpuSurvey {
    /// The worker was built without CUDA. Other programs can still use the cards that NVML sees.
    NotBuilt {
        cards: Vec<Gpu>,
    },
    Failed {
        reason: String,
    },
    Found(Vec<Gpu>),
}
