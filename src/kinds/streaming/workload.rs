//! What a `streaming` case reports: its times, its projection, and the error of its output.

use std::hash::{DefaultHasher, Hash, Hasher};

use candle_core::{DType, Device, Tensor};

use super::projection::Measured;
use super::stack::{self, Stack, StepTimes};
use crate::domain::case::Precision;
use crate::domain::metric::Metric;
use crate::domain::source::{Method, Source};
use crate::kinds::kind::Workload;
use crate::kinds::quality;
use crate::model::{Context, activation_dtype};
use crate::recorder::{Failure, Recorder};

const COMPUTE_TIME_SOURCE: Source =
    Source::new(Method::Timed, "each synchronized layer, summed over a step");
const TRANSFER_TIME_SOURCE: Source =
    Source::new(Method::Timed, "each layer's transfer, summed over a step");
const HIDDEN_SHARE_SOURCE: Source = Source::new(
    Method::Derived,
    "transfer_time plus compute_time less the step, over transfer_time",
);

/// One step is one forward pass through the whole stack.
pub struct StreamingWorkload {
    stack: Stack,
    last_step: StepTimes,
    /// The sum over the sampled steps.
    total: StepTimes,
    sampled_steps: u64,
}

impl StreamingWorkload {
    pub fn new(stack: Stack) -> Self {
        Self {
            stack,
            last_step: StepTimes::default(),
            total: StepTimes::default(),
            sampled_steps: 0,
        }
    }

    /// The rates and the overlap that the sampled steps reached.
    fn measured(&self) -> Measured {
        let Stack { params, cx, .. } = &self.stack;
        let tokens = (params.tokens_per_step.get() * cx.batch_size) as f64;
        // One layer's parameters, counted once for each sampled step.
        let parameters = params.layer_shape().parameters() as f64 * self.sampled_steps as f64;
        let value_bytes = activation_dtype(cx).size_in_bytes();
        let bytes_transferred = parameters * (params.streamed_count() * value_bytes) as f64;
        // Each token costs a multiplication and an addition for each parameter.
        let operations = 2.0 * parameters * params.layers.get() as f64 * tokens;
        Measured {
            link_bandwidth: bytes_transferred / self.total.transfer,
            flops: operations / self.total.compute,
            overlap: self.overlap_share(),
            is_on_a_card: !cx.device.is_cpu(),
            tokens_per_step: tokens,
        }
    }

    /// Of the time for which transfer and compute could have overlapped, the share when they did.
    fn overlap_share(&self) -> f64 {
        let params = &self.stack.params;
        let mut possible = self.total.transfer.min(self.total.compute);
        // With no resident layer, nothing can overlap a step's first transfer or its last compute.
        // That hardly matters to a large model with many layers, so it is not held against overlap.
        if params.resident_count() == 0 {
            possible *= 1.0 - (params.layers.get() as f64).recip();
        }
        if possible > 0.0 { (self.total.overlapped / possible).min(1.0) } else { 0.0 }
    }
}

impl Workload for StreamingWorkload {
    fn step(&mut self, _: &mut Recorder) -> Result<(), Failure> {
        self.last_step = self.stack.forward()?.times;
        Ok(())
    }

    fn sample(&mut self, _: f64, out: &mut Recorder) -> Result<(), Failure> {
        let StepTimes { transfer, compute, overlapped } = self.last_step;
        out.sample(|| Metric::ComputeTime.measured(compute, COMPUTE_TIME_SOURCE));
        if self.stack.params.streamed_count() > 0 {
            out.sample(|| Metric::TransferTime.measured(transfer, TRANSFER_TIME_SOURCE));
            out.sample(|| Metric::HiddenShare.measured(overlapped / transfer, HIDDEN_SHARE_SOURCE));
        }
        self.total.transfer += transfer;
        self.total.compute += compute;
        self.total.overlapped += overlapped;
        self.sampled_steps += 1;
        Ok(())
    }

    fn finish(&mut self, out: &mut Recorder) {
        if let Some(project) = &self.stack.params.project
            && self.total.transfer > 0.0
        {
            project.report(&self.measured(), out);
        }
    }

    fn compare(self: Box<Self>, out: &mut Recorder) -> Result<(), Failure> {
        let actual = self.stack.forward()?.output.to_device(&Device::Cpu)?.to_dtype(DType::F32)?;
        let params = self.stack.params.clone();
        let cx = &self.stack.cx;
        let reference_cx = Context::new(&Device::Cpu, Precision::F32, cx.mode, cx.batch_size);
        // Frees the stack's weights, to make room for the reference's.
        drop(self);

        let checksum = checksum(&actual)?;
        out.note(format_args!("the checksum of its output is {checksum:016x}"));
        let reference = stack::reference_output(&params, &reference_cx)?;
        Ok(quality::report_error(&actual, &reference, out)?)
    }
}

/// A hash of an f32 tensor's bits, which shows whether two strategies gave the very same output.
fn checksum(tensor: &Tensor) -> candle_core::Result<u64> {
    let mut hasher = DefaultHasher::new();
    for value in tensor.flatten_all()?.to_vec1::<f32>()? {
        value.to_bits().hash(&mut hasher);
    }
    Ok(hasher.finish())
}
