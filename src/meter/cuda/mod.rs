//! Memory on a CUDA device. All code that needs the `cuda` feature is in this folder.

mod pinned;
mod poller;
mod pool;
mod survey;

use candle_core::quantized::cuda::QCudaStorage;
use candle_core::quantized::{GgmlDType, QStorage, QTensor};
use candle_core::{Device, Result, Shape};

pub use self::pinned::Pinned;
use self::poller::Poller;
use self::pool::Pool;
pub use self::survey::find_gpus;
use super::nvml::Card;
use super::{Meter, Request, heap};
use crate::domain::metric::{Measurement, Metric};
use crate::domain::source::{Method, Source};

const POOL: Source = Source::new(Method::Counted, "the CUDA memory pool");
const VIRTUAL_POOL: Source = Source::new(
    Method::Predicted,
    "the allocations that candle's CUDA code makes on the virtual GPU",
);
const POLLED: Source = Source::new(
    Method::Polled,
    "the card's free memory, every millisecond (the driver has no pool; a brief peak can be missed)",
);

enum Counter {
    Pool(Pool),
    Polled(Poller),
}

struct CudaMeter {
    device: Device,
    counter: Counter,
    card: Option<Card>,
    is_virtual: bool,
    count_only: bool,
    /// The peak of the laps that have ended.
    earlier_peak: u64,
}

/// Takes the memory that loading a quantized tensor would, with nothing on the host.
pub fn blank_quantized(shape: &Shape, format: GgmlDType, device: &Device) -> Result<QTensor> {
    let storage = QCudaStorage::zeros(device.as_cuda_device()?, shape.elem_count(), format)?;
    QTensor::new(QStorage::Cuda(storage), shape)
}

pub fn open(ordinal: usize, request: &Request) -> Result<Box<dyn Meter>> {
    let gpu = survey::describe(ordinal)?;
    let card = if request.count_only { None } else { Card::find(&gpu.uuid).ok() };
    let device = Device::new_cuda(ordinal)?;
    let context = device.as_cuda_device()?.cuda_stream().context().clone();
    let counter = match Pool::of(&context, request.limit) {
        Some(pool) => Counter::Pool(pool),
        None => Counter::Polled(Poller::new(context)),
    };
    Ok(Box::new(CudaMeter {
        device,
        counter,
        card,
        is_virtual: gpu.is_virtual,
        count_only: request.count_only,
        earlier_peak: 0,
    }))
}

impl Meter for CudaMeter {
    fn device(&self) -> &Device {
        &self.device
    }

    fn is_virtual(&self) -> bool {
        self.is_virtual
    }

    fn throttling(&self) -> Vec<String> {
        self.card.as_ref().map(Card::throttling).unwrap_or_default()
    }

    fn start(&mut self) -> Result<()> {
        heap::start(None);
        self.device.synchronize()?;
        match &mut self.counter {
            Counter::Pool(pool) => pool.start(),
            Counter::Polled(poller) => poller.start(),
        }
    }

    fn live(&mut self) -> Result<u64> {
        self.device.synchronize()?;
        match &self.counter {
            Counter::Pool(pool) => pool.used(),
            Counter::Polled(poller) => poller.used(),
        }
    }

    fn lap(&mut self) -> Result<u64> {
        let peak = match &self.counter {
            Counter::Pool(pool) => pool.lap()?,
            Counter::Polled(poller) => poller.lap()?,
        };
        self.earlier_peak = self.earlier_peak.max(peak);
        Ok(peak)
    }

    fn method(&self) -> Method {
        match self.counter {
            Counter::Polled(_) => Method::Polled,
            Counter::Pool(_) if self.is_virtual => Method::Predicted,
            Counter::Pool(_) => Method::Counted,
        }
    }

    fn energy(&self) -> Option<f64> {
        self.card.as_ref()?.energy()
    }

    fn finish(&mut self, resident: u64) -> Result<Vec<Measurement>> {
        let live = self.live()?;
        let peak = self.lap()?.max(self.earlier_peak);
        let bytes = |metric: Metric, value: u64, source: &Source| {
            metric.measured(value as f64, source.clone())
        };
        // What the tensors take from the card: now, and at most.
        let (source, held, held_at_most) = match &self.counter {
            Counter::Pool(pool) => (
                if self.is_virtual { VIRTUAL_POOL } else { POOL },
                pool.reserved()?,
                pool.reserved_peak()?,
            ),
            Counter::Polled(_) => (POLLED, live, peak),
        };
        let mut figures = vec![
            bytes(Metric::ResidentMemory, resident, &source),
            bytes(Metric::PeakMemory, peak, &source),
        ];
        // The virtual pool does not fragment, so its reserve predicts nothing.
        if matches!(self.counter, Counter::Pool(_)) && !self.count_only {
            figures.push(bytes(Metric::ReservedMemory, held_at_most, &source));
        }
        // The pool gives memory back at each synchronize, so NVML alone would miss the peak.
        if let Some(charge) = self.card.as_ref().and_then(Card::charge)
            && let Some(overhead) = charge.bytes.checked_sub(held)
        {
            let detail = format!("{} after the last step, less its tensors", charge.source);
            let source = Source::owned(Method::Derived, detail.clone());
            figures.push(bytes(Metric::OverheadMemory, overhead, &source));
            let source =
                Source::owned(Method::Derived, format!("{detail}, plus the most that they held"));
            figures.push(bytes(Metric::ProcessMemory, overhead + held_at_most, &source));
        }
        Ok(figures)
    }
}
