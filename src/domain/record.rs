//! What came of a case.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::machine::Machine;
use super::metric::{Measurement, Metric};
use super::named::{Named, named_enum};
use super::stats::Sorted;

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
    pub fn is_fault(self) -> bool {
        matches!(self, Self::Timeout | Self::Crashed)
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
    /// Seconds per step, in order.
    pub samples: Vec<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub outcome: Outcome,
    /// Why the outcome is not `ok`.
    pub reason: Option<String>,
    pub machine: Arc<Machine>,
    pub measurements: Vec<Measurement>,
    pub repeats: Vec<Repeat>,
    /// Whatever qualifies the figures.
    pub notes: Vec<String>,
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
            machine,
            measurements: Vec::new(),
            repeats: Vec::new(),
            notes: Vec::new(),
            log: String::new(),
            wall_time: 0.0,
        }
    }

    pub fn get(&self, metric: &str) -> Option<&Measurement> {
        self.measurements.iter().find(|measurement| measurement.gauge.metric == metric)
    }

    pub fn value(&self, metric: Metric) -> Option<f64> {
        self.get(metric.name()).map(|measurement| measurement.value)
    }
}

impl Repeat {
    pub fn median(&self) -> Option<f64> {
        Some(Sorted::new(self.samples.iter().copied())?.median())
    }
}
