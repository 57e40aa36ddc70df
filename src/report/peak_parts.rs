//! The parts that peak memory is broken down into, in a table and in a chart.

use crate::domain::metric::Metric;

pub struct PeakPart {
    pub metric: Metric,
    pub title: &'static str,
}

pub const PEAK_PARTS: [PeakPart; 4] = [
    PeakPart { metric: Metric::WeightMemory, title: "Weights" },
    PeakPart { metric: Metric::OptimizerMemory, title: "Optimizer state" },
    PeakPart { metric: Metric::GradientMemory, title: "Gradients" },
    PeakPart { metric: Metric::ActivationMemory, title: "Activations and temporaries" },
];
