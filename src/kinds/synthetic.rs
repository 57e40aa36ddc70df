//! The `synthetic` kind: a workload of known memory, known time and chosen faults. It serves to
//! check the meters, or to try out a CI gate.

use std::hint::black_box;
use std::time::{Duration, Instant};

use candle_core::{DType, Device, Tensor};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::kind::{Kind, Loaded, Workload};
use super::params;
use crate::domain::case;
use crate::domain::catalog::Capabilities;
use crate::domain::metric::Metric;
use crate::domain::named::named_enum;
use crate::domain::param_error::ParamError;
use crate::model::Context;
use crate::recorder::{Failure, Recorder};

named_enum! {
    Fault as "fault" {
        None = "none",
        Error = "error",
        Panic = "panic",
        Abort = "abort",
        Exit = "exit",
        Hang = "hang",
    }
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Params {
    /// Bytes held from loading to the end.
    resident_bytes: u64,
    /// Bytes held during each step, for each item of the batch.
    spike_bytes: u64,
    /// Bytes that each step allocates and never frees.
    leak_bytes: u64,
    /// How long each step holds its spike, in milliseconds.
    step_ms: f64,
    /// Lines that each step prints.
    print_lines: u64,
    /// What goes wrong in the first step.
    fault: Fault,
}

impl Default for Params {
    fn default() -> Self {
        Self {
            resident_bytes: 0,
            spike_bytes: 0,
            leak_bytes: 0,
            step_ms: 1.0,
            print_lines: 0,
            fault: Fault::None,
        }
    }
}

impl Fault {
    /// Makes the fault happen.
    fn trigger(self) -> Result<(), Failure> {
        match self {
            Self::None => Ok(()),
            Self::Error => Err(candle_core::Error::msg("the spec asked for an error").into()),
            Self::Panic => panic!("the spec asked for a panic"),
            Self::Abort => std::process::abort(),
            Self::Exit => std::process::exit(7),
            Self::Hang => loop {
                std::thread::park();
            },
        }
    }
}

/// Holds an exact number of bytes on the device, until it is dropped.
enum Allocation {
    /// Not a tensor, whose shape and strides would also count towards the heap.
    Host {
        _bytes: Vec<u8>,
    },
    Cuda {
        _bytes: Tensor,
    },
}

impl Allocation {
    fn new(bytes: u64, device: &Device) -> candle_core::Result<Self> {
        let bytes = bytes.min(isize::MAX as u64) as usize;
        let allocation = if device.is_cuda() && bytes > 0 {
            Self::Cuda { _bytes: Tensor::zeros(bytes, DType::U8, device)? }
        } else {
            // Filled with ones, because the kernel provides no real pages for untouched zeros.
            Self::Host { _bytes: vec![1; bytes] }
        };
        Ok(black_box(allocation))
    }
}

pub struct Synthetic {
    params: Params,
    cx: Context,
    _resident: Allocation,
}

impl Kind for Synthetic {
    type Params = Params;

    fn properties() -> Map<String, Value> {
        params::properties::<Params>()
    }

    fn parse(given: &case::Params) -> Result<Params, ParamError> {
        let params: Params = params::parse(given)?;
        if Duration::try_from_secs_f64(params.step_ms / 1e3).is_err() {
            return Err(ParamError::new("step_ms", "must be a time of 0 or more"));
        }
        Ok(params)
    }

    fn describe(_: &Params) -> Capabilities {
        Capabilities::inference(&[&Metric::OF_EVERY_STEP])
    }

    fn load(params: &Params, cx: &Context, _: &mut Recorder) -> Loaded {
        cx.only_inference("a synthetic workload")?;
        let resident = Allocation::new(params.resident_bytes, &cx.device)?;
        Ok(Box::new(Self { params: params.clone(), cx: cx.clone(), _resident: resident }))
    }
}

impl Workload for Synthetic {
    fn step(&mut self, _: &mut Recorder) -> Result<(), Failure> {
        let start = Instant::now();
        let spike_bytes = self.params.spike_bytes.saturating_mul(self.cx.batch_size as u64);
        let _spike = Allocation::new(spike_bytes, &self.cx.device)?;
        std::mem::forget(Allocation::new(self.params.leak_bytes, &self.cx.device)?);
        for line in 1..=self.params.print_lines {
            println!("line {line} of a synthetic step");
        }
        self.params.fault.trigger()?;
        let step_time = Duration::from_secs_f64(self.params.step_ms / 1e3);
        std::thread::sleep(step_time.saturating_sub(start.elapsed()));
        Ok(())
    }
}
