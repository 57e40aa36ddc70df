//! The result of a case: its outcome, its figures, and the values behind them.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::case::{Params, Precision};
use super::explanation::Explanation;
use super::machine::Machine;
use super::metric::{Measurement, Metric};
use super::named::{Named, named_enum};
use super::named_file::FileState;
use super::note::{Note, NoteKind};
use super::stats::Sorted;
use super::target::{Fit, Target};

named_enum! {
    Outcome as "outcome" {
        Ok = "ok",
        Oom = "oom",
        Timeout = "timeout",
        Crashed = "crashed",
        Unsupported = "unsupported",
    }
}

impl Outcome {
    /// Whether the case showed if it fits. An `oom` is a result too.
    pub fn is_result(self) -> bool {
        matches!(self, Self::Ok | Self::Oom)
    }

    /// Whether something went wrong with the case.
    pub fn is_fault(self) -> bool {
        matches!(self, Self::Timeout | Self::Crashed)
    }
}

named_enum! {
    /// Whose memory an `oom` case ran out of.
    OomCause as "cause" {
        /// It needs more than the spec's target has.
        Target = "target",
        /// The card that it ran on refused an allocation, or spilled into system memory.
        Card = "card",
        /// This machine's own memory ran out, which says nothing about the target.
        Host = "host",
        /// Another program said that it ran out, without saying of what.
        Program = "program",
    }
}

named_enum! {
    /// Why sampling ended.
    Stop as "stop" {
        Steady = "steady",
        MaxSamples = "max_samples",
        MaxTime = "max_time",
    }
}

/// The timed steps of one process.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Repeat {
    /// How many untimed steps came first.
    pub warmups: u64,
    pub stop: Stop,
    /// Whether other programs were using the cores that it needed, when it started or ended.
    pub crowded: bool,
    /// How many steps were timed.
    pub count: u64,
    pub median: f64,
    /// Seconds per step, in order. Empty where only the figures were loaded.
    pub samples: Vec<f64>,
}

impl Repeat {
    /// Absent if there are no samples.
    pub fn new(warmups: u64, stop: Stop, samples: Vec<f64>) -> Option<Self> {
        let median = median_of(&samples)?;
        Some(Self { warmups, stop, crowded: false, count: samples.len() as u64, median, samples })
    }
}

/// The memory of one phase of a training step, such as the backward pass.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stage {
    pub name: String,
    /// The most bytes that were live during the phase.
    pub peak: u64,
    /// The bytes that were live at its end.
    pub end: u64,
}

/// One point of a memory curve.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    /// The number of steps since warm-up, or in [`Curves::context`] the number of tokens.
    pub step: u64,
    /// The bytes that were live then.
    pub bytes: u64,
}

/// A token that was generated while fragments were arriving.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Arrival {
    /// How many fragments were loaded by then.
    pub loaded: usize,
    pub token: String,
    /// What the whole model would have said after the same tokens.
    pub expected: String,
    pub agrees: bool,
}

/// How well a model predicts a text with only some of its fragments loaded.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Level {
    /// How many fragments were loaded.
    pub loaded: usize,
    pub perplexity: f64,
    pub top1_agreement: f64,
    pub kl_divergence: f64,
}

/// The values behind a case's figures.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Curves {
    /// Memory in each phase of the first training step.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub timeline: Vec<Stage>,
    /// Memory from step to step, which shows a leak.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub residency: Vec<Reading>,
    /// Memory from token to token, through one generation.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub context: Vec<Reading>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub arrivals: Vec<Arrival>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub levels: Vec<Level>,
    /// For each sampled metric but `latency`, each process's values.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub samples: BTreeMap<String, Vec<Vec<f64>>>,
}

/// A prediction of a case with other settings. It is no case of the run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub precision: Precision,
    /// Only those that differ from the case's.
    pub params: Params,
    pub outcome: Outcome,
    pub peak_memory: Option<f64>,
    pub target_share: Option<f64>,
    /// A reason to doubt those figures.
    pub doubt: Option<String>,
}

/// Everything that running one case gave.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub outcome: Outcome,
    /// Why the outcome is not `ok`.
    pub reason: Option<String>,
    /// Present if the outcome is `oom`.
    pub oom_cause: Option<OomCause>,
    pub machine: Arc<Machine>,
    pub measurements: Vec<Measurement>,
    /// One for each process that timed steps.
    pub repeats: Vec<Repeat>,
    pub curves: Curves,
    pub notes: Vec<Note>,
    /// The files that the case names, as they were before and after it.
    #[serde(default)]
    pub files: Vec<FileState>,
    /// Who holds its peak, if that was asked for.
    #[serde(default)]
    pub explanation: Option<Arc<Explanation>>,
    /// The ways to save memory, if `--advise` has tried them for it.
    #[serde(default)]
    pub trials: Option<Vec<Trial>>,
    /// The end of what the worker printed.
    pub log: String,
    /// Seconds from the first spawn to the last exit.
    pub wall_time: f64,
}

impl Record {
    /// Its first note of this kind.
    pub fn note_of_kind(&self, kind: NoteKind) -> Option<&Note> {
        self.notes.iter().find(|note| note.kind == kind)
    }

    pub fn without_figures(
        outcome: Outcome,
        reason: Option<String>,
        machine: Arc<Machine>,
    ) -> Self {
        Self {
            outcome,
            reason,
            oom_cause: None,
            machine,
            measurements: Vec::new(),
            repeats: Vec::new(),
            curves: Curves::default(),
            notes: Vec::new(),
            files: Vec::new(),
            explanation: None,
            trials: None,
            log: String::new(),
            wall_time: 0.0,
        }
    }

    /// The figure of a built-in or declared metric, by its name.
    pub fn get(&self, metric: &str) -> Option<&Measurement> {
        self.measurements.iter().find(|measurement| measurement.gauge.metric == metric)
    }

    /// The bare value of a built-in metric.
    pub fn value(&self, metric: Metric) -> Option<f64> {
        self.get(metric.name()).map(|measurement| measurement.value)
    }

    /// How much room the case leaves on the target. Absent without a target, or unless it is `ok`.
    pub fn fit(&self, target: Option<&Target>) -> Option<Fit> {
        if self.outcome != Outcome::Ok {
            return None;
        }
        let share = self.value(Metric::TargetShare)?;
        Some(target?.fit(share))
    }

    /// Whether it leaves so little of the card that it may still fail there.
    pub fn is_critical(&self, target: Option<&Target>) -> bool {
        self.fit(target) == Some(Fit::Critical) && !self.has_only_host_memory()
    }

    /// Whether its memory figure is what another program took on a CPU, which says nothing of a card.
    pub fn has_only_host_memory(&self) -> bool {
        self.machine.gpu.is_none()
            && self.value(Metric::PeakMemory).is_none()
            && self.value(Metric::ProcessMemory).is_some()
    }

    /// Whether half or more of its processes had to share their cores.
    pub fn was_crowded(&self) -> bool {
        let crowded = self.repeats.iter().filter(|repeat| repeat.crowded).count();
        crowded > 0 && 2 * crowded >= self.repeats.len()
    }

    /// Each process's median of a metric. A metric that is not sampled gives its one value.
    pub fn medians(&self, metric: &str) -> Vec<f64> {
        let mut medians = Vec::new();
        if let Some(processes) = self.curves.samples.get(metric) {
            for samples in processes {
                if let Some(median) = median_of(samples) {
                    medians.push(median);
                }
            }
        } else if metric == Metric::Latency.name() {
            medians.extend(self.repeats.iter().map(|repeat| repeat.median));
        } else if let Some(figure) = self.get(metric) {
            medians.push(figure.value);
        }
        medians
    }

    /// Each process's samples of a metric. Empty if it is not sampled, or they were not loaded.
    pub fn samples(&self, metric: &str) -> Vec<&[f64]> {
        let mut processes: Vec<&[f64]> = Vec::new();
        if let Some(sampled) = self.curves.samples.get(metric) {
            processes.extend(sampled.iter().map(Vec::as_slice));
        } else if metric == Metric::Latency.name() {
            processes.extend(self.repeats.iter().map(|repeat| repeat.samples.as_slice()));
        }
        processes.retain(|samples| !samples.is_empty());
        processes
    }
}

/// Absent if there are no samples.
fn median_of(samples: &[f64]) -> Option<f64> {
    let sorted = Sorted::new(samples.iter().copied())?;
    Some(sorted.median())
}
