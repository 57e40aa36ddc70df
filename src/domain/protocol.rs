//! What the parent and a worker say to each other: JSON, one message a line.
//!
//! The channel is a socket on the worker's standard input, so nothing that a model prints can
//! reach it. The worker says [`Message::Hello`], reads one [`Request`], streams its answer and exits.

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
/// A crate that was built against an earlier release speaks this, and has to keep working. So
/// requests keep their keys, and every message that such a worker sends is still understood.
pub const OLDEST_VERSION: u32 = 2;
/// The argument that makes a binary act as a worker.
pub const WORKER_ARGUMENT: &str = "__worker";
pub const MAX_MESSAGE_BYTES: usize = 1 << 20;
/// Few enough to stay well below [`MAX_MESSAGE_BYTES`].
pub const SAMPLES_PER_MESSAGE: usize = 10_000;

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

/// Getting a model ready, before any case runs: finding its files, downloading, encoding.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PrepareRequest {
    pub definition: Definition,
    /// What the spec's paths are relative to. Under `--against`, the working tree's folder follows
    /// the commit's, since a commit lacks the files that git ignores.
    pub folders: Vec<PathBuf>,
    /// Where to keep what is slow to make, if there is such a place.
    pub cache: Option<PathBuf>,
    /// Whether the cases will only be predicted, so that no weights are needed.
    #[serde(rename = "predicts")]
    pub count_only: bool,
}

impl PrepareRequest {
    /// Where a path of the spec leads, if anything is there.
    pub fn find(&self, path: &str) -> Option<PathBuf> {
        let home = path.strip_prefix("~/").zip(std::env::home_dir());
        let path = home.map_or(path.into(), |(rest, home)| home.join(rest));
        self.folders.iter().map(|folder| folder.join(&path)).find(|path| path.exists())
    }
}

/// How far a download or an encoding has got.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub what: String,
    pub done: u64,
    pub total: u64,
}

/// One process's worth of one case.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub case: Case,
    pub measure: Measure,
    /// The card to use; absent for the CPU.
    pub gpu: Option<Gpu>,
    pub threads: u64,
    /// The bytes at which the allocator gives up. The parent judges the fit.
    pub memory_limit: Option<u64>,
    /// The whole of the target, for a program that has no allocator to limit.
    pub target_memory: Option<u64>,
    /// Whether only the allocations matter, so that no value has to be drawn.
    #[serde(rename = "predicts")]
    pub count_only: bool,
    pub depth: Depth,
}

/// How much of a case a process has to find out. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Depth {
    Memory,
    Timing,
    /// Also the soak and the comparisons, which one process of a case is enough for.
    Full,
}

named_enum! {
    /// What a worker is busy with, worded to follow "while".
    Phase as "phase" {
        Starting = "starting",
        Preparing = "getting ready",
        Loading = "loading",
        WarmingUp = "warming up",
        Sampling = "sampling",
        Soaking = "soaking",
        Comparing = "checking its accuracy",
    }
}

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
    /// One of many values of a metric, which the parent sums up.
    Sample(Measurement),
    /// A note from a worker of version 2, which has no kinds of note.
    #[serde(rename = "note")]
    LegacyNote(String),
    #[serde(rename = "typed_note")]
    Note(Note),
    Timeline(Vec<Stage>),
    /// Replaces any that was sent before.
    Residency(Vec<Reading>),
    Context(Vec<Reading>),
    Arrivals(Vec<Arrival>),
    Levels(Vec<Level>),
    Samples(Vec<f64>),
    /// Closes the samples sent so far.
    Sampled {
        warmups: u64,
        stop: Stop,
    },
    /// The heap would have grown to `needed` bytes. The allocator writes this one by hand.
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
