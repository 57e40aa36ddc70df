//! What the parent and a worker say to each other: JSON, one message a line.
//!
//! The channel is a socket on the worker's standard input, so nothing that a model prints can
//! reach it. The worker says [`Message::Hello`], reads one [`Request`], streams its answer and exits.

use serde::{Deserialize, Serialize};

use super::case::Case;
use super::machine::Gpu;
use super::measure::Measure;
use super::metric::Measurement;
use super::named::named_enum;
use super::record::{Outcome, Reading, Stage, Stop};

pub const VERSION: u32 = 1;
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
    Measure(Box<Job>),
}

/// One process's worth of one case.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub case: Case,
    pub measure: Measure,
    /// The CUDA device to use; absent for the CPU.
    pub ordinal: Option<usize>,
    /// The bytes at which the allocator gives up. The parent judges the fit.
    pub memory_limit: Option<u64>,
    /// Whether only the allocations matter, so that no value has to be drawn.
    pub predicts: bool,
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
    Measurement(Measurement),
    Note(String),
    Timeline(Vec<Stage>),
    /// Replaces any that was sent before.
    Residency(Vec<Reading>),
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
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GpuSurvey {
    /// The worker was built without CUDA. NVML may still name the cards that it is missing.
    NotBuilt {
        cards: Vec<String>,
    },
    Failed {
        reason: String,
    },
    Found(Vec<Gpu>),
}
