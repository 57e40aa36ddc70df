//! Lists the cards that CUDA can use, without creating a context on any.

use candle_core::Result;
use candle_core::cuda::WrapErr;
use candle_core::cuda::cudarc::driver::result::{self, device};
use candle_core::cuda::cudarc::driver::sys::CUdevice_attribute as Attribute;

use crate::domain::machine::{Gpu, GpuState};
use crate::domain::protocol::GpuSurvey;
use crate::meter::nvml::Card;
use crate::virtual_gpu::settings::{UUID_START, uuid_text};

pub fn find_gpus() -> GpuSurvey {
    match list_gpus() {
        Ok(gpus) => GpuSurvey::Found(gpus),
        Err(error) => GpuSurvey::Failed { reason: error.to_string() },
    }
}

fn list_gpus() -> Result<Vec<Gpu>> {
    result::init().w()?;
    let count = device::get_count().w()?;
    let mut gpus = Vec::new();
    for ordinal in 0..count as usize {
        let mut gpu = describe(ordinal)?;
        match Card::find(&gpu.uuid) {
            Ok(card) => gpu.state = card.state(),
            Err(reason) => gpu.state.nvml_error = Some(reason),
        }
        gpus.push(gpu);
    }
    Ok(gpus)
}

/// What CUDA knows about a card. Its `state`, which comes from NVML, is left empty.
pub fn describe(ordinal: usize) -> Result<Gpu> {
    result::init().w()?;
    let handle = device::get(ordinal as i32).w()?;
    // SAFETY: the driver has just given out the handle.
    let attribute = |attribute| unsafe { device::get_attribute(handle, attribute) }.w();
    let major = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    let minor = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    let uuid = device::get_uuid(handle).w()?.bytes.map(|byte| byte as u8);
    Ok(Gpu {
        ordinal,
        name: device::get_name(handle).w()?,
        uuid: uuid_text(uuid),
        is_virtual: uuid.starts_with(UUID_START),
        // SAFETY: the driver has just given out the handle.
        memory: unsafe { device::total_mem(handle) }.w()? as u64,
        compute_capability: format!("{major}.{minor}"),
        has_pool: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? > 0,
        state: GpuState::default(),
    })
}
