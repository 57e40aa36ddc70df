//! Metrics, each declared once, and the measurements that carry them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::named::{Named, named_enum};
use super::source::Source;
use super::units::Unit;

named_enum! {
    Metric as "metric" {
        Parameters = "parameters",
        WeightMemory = "weight_memory",
        ResidentMemory = "resident_memory",
        PeakMemory = "peak_memory",
        ReservedMemory = "reserved_memory",
        ProcessMemory = "process_memory",
        OverheadMemory = "overhead_memory",
        TargetShare = "target_share",
        GradientMemory = "gradient_memory",
        OptimizerMemory = "optimizer_memory",
        ActivationMemory = "activation_memory",
        ContextMemory = "context_memory",
        LeakPer100Steps = "leak_per_100_steps",
        MaxBatchSize = "max_batch_size",
        Probes = "probes",
        RecommendedBatchSize = "recommended_batch_size",
        UnquantizedLayers = "unquantized_layers",
        OutputCosine = "output_cosine",
        OutputError = "output_error",
        HeldOutLoss = "held_out_loss",
        TrainingTime = "training_time",
        SwapTime = "swap_time",
        LoadTime = "load_time",
        Latency = "latency",
        LatencyP95 = "latency_p95",
        LatencyP99 = "latency_p99",
        LatencyCv = "latency_cv",
        Throughput = "throughput",
        EnergyPerItem = "energy_per_item",
        Gflops = "gflops",
        CopyTime = "copy_time",
        PrefillTps = "prefill_tps",
        DecodeTps = "decode_tps",
        FirstTokenLatency = "first_token_latency",
        BandwidthTps = "bandwidth_tps",
        BandwidthShare = "bandwidth_share",
        Perplexity = "perplexity",
        Top1Agreement = "top1_agreement",
        KlDivergence = "kl_divergence",
        WeightCosine = "weight_cosine",
        EncodeTime = "encode_time",
        DecodeTime = "decode_time",
        EncodeSpeed = "encode_speed",
        DecodeSpeed = "decode_speed",
        EncodedSize = "encoded_size",
        TransferTime = "transfer_time",
        ComputeTime = "compute_time",
        HiddenShare = "hidden_share",
        ProjectedSlowdown = "projected_slowdown",
        TokensToHide = "tokens_to_hide",
    }
}

named_enum! {
    /// Which way a metric improves.
    Better as "direction" {
        Lower = "lower",
        Higher = "higher",
    }
}

impl Metric {
    /// What the harness measures around any workload that it steps.
    pub const OF_EVERY_STEP: [Self; 14] = [
        Self::LeakPer100Steps,
        Self::ResidentMemory,
        Self::PeakMemory,
        Self::ReservedMemory,
        Self::ProcessMemory,
        Self::OverheadMemory,
        Self::TargetShare,
        Self::LoadTime,
        Self::Latency,
        Self::LatencyP95,
        Self::LatencyP99,
        Self::LatencyCv,
        Self::Throughput,
        Self::EnergyPerItem,
    ];

    /// What it gives for a program that is measured from outside, with no allocator to count.
    pub const OF_A_PROGRAM: [Self; 7] = [
        Self::ProcessMemory,
        Self::TargetShare,
        Self::Latency,
        Self::LatencyP95,
        Self::LatencyP99,
        Self::LatencyCv,
        Self::Throughput,
    ];

    pub const OF_A_GENERATION: [Self; 3] =
        [Self::PrefillTps, Self::DecodeTps, Self::FirstTokenLatency];

    pub const OF_A_SEARCH: [Self; 3] =
        [Self::MaxBatchSize, Self::Probes, Self::RecommendedBatchSize];

    pub fn unit(self) -> Unit {
        match self {
            Self::Parameters
            | Self::MaxBatchSize
            | Self::Probes
            | Self::RecommendedBatchSize
            | Self::TokensToHide
            | Self::UnquantizedLayers => Unit::Count,
            Self::WeightCosine
            | Self::ProjectedSlowdown
            | Self::OutputCosine
            | Self::HeldOutLoss
            | Self::Perplexity
            | Self::KlDivergence => Unit::Ratio,
            Self::WeightMemory
            | Self::ResidentMemory
            | Self::PeakMemory
            | Self::ReservedMemory
            | Self::ProcessMemory
            | Self::OverheadMemory
            | Self::GradientMemory
            | Self::OptimizerMemory
            | Self::ActivationMemory
            | Self::ContextMemory
            | Self::EncodedSize
            | Self::LeakPer100Steps => Unit::Bytes,
            Self::TargetShare
            | Self::OutputError
            | Self::LatencyCv
            | Self::BandwidthShare
            | Self::HiddenShare
            | Self::Top1Agreement => Unit::Fraction,
            Self::TrainingTime
            | Self::SwapTime
            | Self::LoadTime
            | Self::Latency
            | Self::LatencyP95
            | Self::LatencyP99
            | Self::CopyTime
            | Self::EncodeTime
            | Self::DecodeTime
            | Self::TransferTime
            | Self::ComputeTime
            | Self::FirstTokenLatency => Unit::Seconds,
            Self::Throughput | Self::PrefillTps | Self::DecodeTps | Self::BandwidthTps => {
                Unit::PerSecond
            }
            Self::Gflops => Unit::Other("GFLOP/s".into()),
            Self::EncodeSpeed | Self::DecodeSpeed => Unit::Other("MiB/s".into()),
            Self::EnergyPerItem => Unit::Joules,
        }
    }

    pub fn better(self) -> Better {
        match self {
            Self::MaxBatchSize
            | Self::OutputCosine
            | Self::WeightCosine
            | Self::HiddenShare
            | Self::BandwidthShare
            | Self::Top1Agreement => Better::Higher,
            _ if self.unit().name().ends_with("/s") => Better::Higher,
            _ => Better::Lower,
        }
    }

    /// A value of this metric.
    pub fn measured(self, value: f64, source: Source) -> Measurement {
        let gauge =
            Gauge { metric: self.name().into(), unit: self.unit(), better: self.better(), source };
        Measurement::exact(gauge, value)
    }
}

/// A metric as one instrument reads it. Many measurements share one.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Gauge {
    pub metric: String,
    pub unit: Unit,
    pub better: Better,
    pub source: Source,
}

/// The range in which a timing's true value is likely to lie.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    pub fn exactly(value: f64) -> Self {
        Self { low: value, high: value }
    }

    pub fn text(self, unit: &Unit) -> String {
        format!("{} to {}", unit.format(self.low), unit.format(self.high))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measurement {
    #[serde(flatten)]
    pub gauge: Arc<Gauge>,
    pub value: f64,
    /// Absent for a value that is exact.
    pub interval: Option<Interval>,
    /// The value rests on too few samples to decide anything.
    pub few_samples: bool,
}

impl Measurement {
    pub fn exact(gauge: Gauge, value: f64) -> Self {
        Self { gauge: Arc::new(gauge), value, interval: None, few_samples: false }
    }

    pub fn range(&self) -> Interval {
        self.interval.unwrap_or(Interval::exactly(self.value))
    }

    /// Whether this is a count that stopped at a limit, and so may really be higher.
    pub fn is_at_least(&self) -> bool {
        self.gauge.metric == Metric::MaxBatchSize.name() && self.interval.is_some()
    }

    /// The value with its unit. A leading `≈` marks one from too few samples.
    pub fn text(&self) -> String {
        let mark = if self.few_samples { "≈" } else { "" };
        let open_end = if self.is_at_least() { " or more" } else { "" };
        format!("{mark}{}{open_end}", self.gauge.unit.format(self.value))
    }
}
