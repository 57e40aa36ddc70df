//! Memory on a CUDA device. All code that calls CUDA is in this folder.

mod pinned;
mod poller;
mod pool;
mod survey;

use candle_core::cuda::cudarc::driver::DevicePtr;
use candle_core::cuda::{CudaStorageSlice, WrapErr, kernels};
use candle_core::quantized::cuda::QCudaStorage;
use candle_core::quantized::{GgmlDType, QStorage, QTensor};
use candle_core::{Device, Result, Shape, Storage, Tensor};

pub use self::pinned::Pinned;
use self::poller::Poller;
use self::pool::Pool;
pub use self::survey::find_gpus;
use super::heap;
use super::interface::Meter;
use super::nvml::Card;
use crate::domain::metric::{Measurement, Metric};
use crate::domain::source::{Method, Source};

const MODULES: [kernels::Module; kernels::ALL_IDS.len()] = [
    kernels::AFFINE,
    kernels::BINARY,
    kernels::CAST,
    kernels::CONV,
    kernels::FILL,
    kernels::INDEXING,
    kernels::QUANTIZED,
    kernels::REDUCE,
    kernels::SORT,
    kernels::TERNARY,
    kernels::UNARY,
];

const POOL: Source = Source::new(Method::Counted, "the CUDA memory pool");
const VIRTUAL_POOL: Source = Source::new(
    Method::Predicted,
    "the allocations that candle's CUDA code makes on the virtual GPU",
);
const POLLED: Source = Source::new(
    Method::Polled,
    "the card's free memory, every millisecond \
     (the driver has no pool; a brief peak can be missed)",
);

/// Where the count of live bytes comes from.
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
    /// The highest value that `take_peak` has returned.
    earlier_peak: u64,
}

/// A quantized tensor of zeros. It takes as much of the card as a loaded one, and no host memory.
pub fn quantized_zeros(shape: &Shape, format: GgmlDType, device: &Device) -> Result<QTensor> {
    let storage = QCudaStorage::zeros(device.as_cuda_device()?, shape.elem_count(), format)?;
    QTensor::new(QStorage::Cuda(storage), shape)
}

/// Where the allocation behind a tensor of floats starts.
pub fn device_address(tensor: &Tensor) -> Option<u64> {
    let (storage, _) = tensor.storage_and_layout();
    let Storage::Cuda(storage) = &*storage else { return None };
    match &storage.slice {
        CudaStorageSlice::F32(slice) => Some(slice.device_ptr(slice.stream()).0),
        CudaStorageSlice::F16(slice) => Some(slice.device_ptr(slice.stream()).0),
        CudaStorageSlice::BF16(slice) => Some(slice.device_ptr(slice.stream()).0),
        _ => None,
    }
}

/// Loads and unloads each of candle's modules. The driver compiles one on its first use, which takes
/// seconds, and keeps the result on disk. So this keeps that time out of the cases.
pub fn compile_kernels(device: &Device) -> Result<()> {
    let stream = device.as_cuda_device()?.cuda_stream();
    for module in &MODULES {
        stream.context().load_module(module.ptx().into()).w()?;
    }
    Ok(())
}

/// `limit` is the number of bytes at which the allocator gives up.
/// With `count_only`, the meter reports only the figures that are valid in a prediction.
pub fn open_gpu(ordinal: usize, limit: Option<u64>, count_only: bool) -> Result<Box<dyn Meter>> {
    let gpu = survey::describe(ordinal)?;
    let card = if count_only { None } else { Card::find(&gpu.uuid).ok() };
    let device = Device::new_cuda(ordinal)?;
    let context = device.as_cuda_device()?.cuda_stream().context().clone();
    let counter = match Pool::open(&context, limit) {
        Some(pool) => Counter::Pool(pool),
        None => Counter::Polled(Poller::new(context)),
    };
    Ok(Box::new(CudaMeter {
        device,
        counter,
        card,
        is_virtual: gpu.is_virtual,
        count_only,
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

    fn take_peak(&mut self) -> Result<u64> {
        let peak = match &self.counter {
            Counter::Pool(pool) => pool.take_peak()?,
            Counter::Polled(poller) => poller.take_peak()?,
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
        let peak = self.take_peak()?.max(self.earlier_peak);
        // `held` is what the tensors take from the card now, and `held_peak` the most they took.
        let (source, held, held_peak) = match &self.counter {
            Counter::Pool(pool) => {
                let source = if self.is_virtual { VIRTUAL_POOL } else { POOL };
                (source, pool.reserved()?, pool.reserved_peak()?)
            }
            Counter::Polled(_) => (POLLED, live, peak),
        };
        let mut figures = vec![
            Metric::ResidentMemory.measured(resident as f64, source.clone()),
            Metric::PeakMemory.measured(peak as f64, source.clone()),
        ];
        // The virtual pool does not fragment, so its reserve predicts nothing.
        if matches!(self.counter, Counter::Pool(_)) && !self.count_only {
            figures.push(Metric::ReservedMemory.measured(held_peak as f64, source));
        }
        if let Some(card) = &self.card {
            figures.extend(process_figures(card, held, held_peak));
        }
        Ok(figures)
    }
}

/// The overhead of the process beside its tensors, and its peak with them. NVML alone would miss
/// the peak where the driver has no pool.
fn process_figures(card: &Card, held: u64, held_peak: u64) -> Vec<Measurement> {
    let Some(usage) = card.own_usage() else { return Vec::new() };
    let Some(overhead) = usage.bytes.checked_sub(held) else { return Vec::new() };
    let overhead_detail = format!("{} after the last step, less its tensors", usage.source);
    let process_detail = format!("{overhead_detail}, plus the most that they held");
    let overhead_source = Source::owned(Method::Derived, overhead_detail);
    let process_source = Source::owned(Method::Derived, process_detail);
    vec![
        Metric::OverheadMemory.measured(overhead as f64, overhead_source),
        Metric::ProcessMemory.measured((overhead + held_peak) as f64, process_source),
    ]
}
