//! What came of a case.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::machine::Machine;
use super::metric::{Measurement, Metric};
use super::named::{Named, named_enum};
use super::note::Note;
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
    /// Whether the case answered the question. Not fitting is an answer.
    pub fn is_result(self) -> bool {
        matches!(self, Self::Ok | Self::Oom)
    }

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
    pub warmups: u64,
    pub stop: Stop,
    /// Whether other programs had the cores that it needed, as it started or ended.
    pub crowded: bool,
    pub count: u64,
    pub median: f64,
    /// Seconds per step, in order. Empty where only the figures were loaded.
    pub samples: Vec<f64>,
}

/// A phase of a training step: the most bytes that were live in it, and those at its end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stage {
    pub name: String,
    pub peak: u64,
    pub end: u64,
}

/// The live bytes, so many steps after warm-up, or at so many tokens of context.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub step: u64,
    pub bytes: u64,
}

/// A token that was generated while fragments were arriving.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Arrival {
    pub loaded: usize,
    pub token: String,
    /// What the whole model would have said after the same tokens.
    pub expected: String,
    pub agrees: bool,
}

/// How well a model predicts a text with so many fragments loaded.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Level {
    pub loaded: usize,
    pub perplexity: f64,
    pub top1_agreement: f64,
    pub kl_divergence: f64,
}

/// The values behind a case's figures.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Curves {
    /// Through the first training step.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub timeline: Vec<Stage>,
    /// From step to step, for a soak or a leak.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub residency: Vec<Reading>,
    /// From token to token, through one generation.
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub outcome: Outcome,
    /// Why the outcome is not `ok`.
    pub reason: Option<String>,
    /// Present if the outcome is `oom`.
    pub oom_cause: Option<OomCause>,
    pub machine: Arc<Machine>,
    pub measurements: Vec<Measurement>,
    pub repeats: Vec<Repeat>,
    pub curves: Curves,
    /// Whatever qualifies the figures.
    pub notes: Vec<Note>,
    /// The end of what the worker printed.
    pub log: String,
    /// Seconds from the first spawn to the last exit.
    pub wall_time: f64,
}

impl Record {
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
            log: String::new(),
            wall_time: 0.0,
        }
    }

    pub fn get(&self, metric: &str) -> Option<&Measurement> {
        self.measurements.iter().find(|measurement| measurement.gauge.metric == metric)
    }

    /// How much room the case has left, if it fits a target.
    pub fn fit(&self, target: Option<&Target>) -> Option<Fit> {
        Some(target?.fit(self.value(Metric::TargetShare)?)).filter(|_| self.outcome == Outcome::Ok)
    }

    /// Whether half or more of its processes had to share their cores.
    pub fn was_crowded(&self) -> bool {
        2 * self.repeats.iter().filter(|repeat| repeat.crowded).count() >= self.repeats.len().max(1)
    }

    /// Each process's median of a metric, or the figure alone if that is not sampled.
    pub fn medians(&self, metric: &str) -> Vec<f64> {
        let median = |samples: &Vec<f64>| Some(Sorted::new(samples.iter().copied())?.median());
        match self.curves.samples.get(metric) {
            Some(processes) => processes.iter().filter_map(median).collect(),
            None if metric == Metric::Latency.name() => {
                self.repeats.iter().map(|repeat| repeat.median).collect()
            }
            None => Vec::from_iter(self.get(metric).map(|figure| figure.value)),
        }
    }

    /// Each process's samples of a metric; none for one that is not sampled, or was not loaded.
    pub fn samples(&self, metric: &str) -> Vec<&[f64]> {
        let processes: Vec<&[f64]> = match self.curves.samples.get(metric) {
            Some(processes) => processes.iter().map(Vec::as_slice).collect(),
            None if metric == Metric::Latency.name() => {
                self.repeats.iter().map(|repeat| &*repeat.samples).collect()
            }
            None => Vec::new(),
        };
        processes.into_iter().filter(|samples| !samples.is_empty()).collect()
    }

    pub fn value(&self, metric: Metric) -> Option<f64> {
        self.get(metric.name()).map(|measurement| measurement.value)
    }
}

impl Repeat {
    pub fn new(warmups: u64, stop: Stop, samples: Vec<f64>) -> Option<Self> {
        let median = Sorted::new(samples.iter().copied())?.median();
        Some(Self { warmups, stop, crowded: false, count: samples.len() as u64, median, samples })
    }
}
