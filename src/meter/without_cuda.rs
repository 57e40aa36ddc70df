//! Takes the place of the `cuda` module in a build without CUDA. Every use of a GPU fails.

use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{Device, Error, Result, Shape, Tensor};
use nvml_wrapper::Nvml;

use super::interface::Meter;
use super::nvml::Card;
use crate::domain::machine::Gpu;
use crate::domain::protocol::GpuSurvey;
use crate::virtual_gpu::settings;

/// No value of this type can exist, since `new` always fails.
pub enum Pinned {}

impl Pinned {
    pub fn new(_device: &Device) -> Result<Self> {
        Err(Error::NotCompiledWithCudaSupport)
    }

    pub fn push(&mut self, _content: &[u8], _length: usize) -> Result<()> {
        match *self {}
    }

    pub fn copy_to(&self, _block_index: usize, _tensor: &Tensor) -> Result<()> {
        match *self {}
    }
}

pub fn open_gpu(_ordinal: usize, _limit: Option<u64>, _count_only: bool) -> Result<Box<dyn Meter>> {
    Err(Error::NotCompiledWithCudaSupport)
}

pub fn compile_kernels(_device: &Device) -> Result<()> {
    Err(Error::NotCompiledWithCudaSupport)
}

pub fn quantized_zeros(_shape: &Shape, _format: GgmlDType, _device: &Device) -> Result<QTensor> {
    Err(Error::NotCompiledWithCudaSupport)
}

pub fn device_address(_tensor: &Tensor) -> Option<u64> {
    None
}

/// Lists the cards that NVML sees and `CUDA_VISIBLE_DEVICES` allows. Other programs can use them.
pub fn find_gpus() -> GpuSurvey {
    let mut cards = list_cards();
    if let Ok(visible_devices) = std::env::var("CUDA_VISIBLE_DEVICES") {
        cards = select_visible(&cards, &visible_devices);
    }
    GpuSurvey::NotBuilt { cards }
}

fn list_cards() -> Vec<Gpu> {
    let Ok(nvml) = Nvml::init() else { return Vec::new() };
    let count = nvml.device_count().unwrap_or(0);
    (0..count).filter_map(|index| describe_card(&nvml, index)).collect()
}

fn describe_card(nvml: &Nvml, index: u32) -> Option<Gpu> {
    let device = nvml.device_by_index(index).ok()?;
    let uuid = device.uuid().ok()?;
    let compute_capability = match device.cuda_compute_capability() {
        Ok(capability) => format!("{}.{}", capability.major, capability.minor),
        Err(_) => "unknown".to_owned(),
    };
    Some(Gpu {
        ordinal: index as usize,
        name: device.name().ok()?,
        memory: device.memory_info().map_or(Gpu::UNKNOWN_MEMORY, |memory| memory.total),
        compute_capability,
        state: Card::find(&uuid).ok()?.state(),
        is_virtual: settings::is_virtual_uuid(&uuid),
        uuid,
        ..Gpu::default()
    })
}

/// Picks and renumbers cards as CUDA does. Each entry is an index or the start of a UUID, and the
/// first entry that names no card ends the list.
fn select_visible(cards: &[Gpu], visible_devices: &str) -> Vec<Gpu> {
    let mut visible = Vec::new();
    for entry in visible_devices.split(',') {
        let Some(card) = cards.iter().find(|card| is_named_by(card, entry.trim())) else { break };
        visible.push(Gpu { ordinal: visible.len(), ..card.clone() });
    }
    visible
}

fn is_named_by(card: &Gpu, entry: &str) -> bool {
    let is_uuid_prefix = entry.len() > "GPU-".len() && card.uuid.starts_with(entry);
    is_uuid_prefix || entry.parse() == Ok(card.ordinal)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn visible_cards_are_renumbered_and_an_unknown_entry_ends_the_list() {
        let card = |ordinal, uuid: &str| Gpu { ordinal, uuid: uuid.into(), ..Gpu::default() };
        let cards = [card(0, "GPU-aa"), card(1, "GPU-bb"), card(2, "GPU-cc")];

        let visible = select_visible(&cards, "2, GPU-a,GPU-,1");

        let listed: Vec<_> = visible.iter().map(|gpu| (gpu.ordinal, gpu.uuid.as_str())).collect();
        assert_eq!(listed, [(0, "GPU-cc"), (1, "GPU-aa")]);
    }
}
