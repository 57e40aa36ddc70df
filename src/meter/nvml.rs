//! What NVIDIA's management library knows about a card. Any question may be refused.

use nvml_wrapper::bitmasks::device::ThrottleReasons;
use nvml_wrapper::enums::device::UsedGpuMemory;
use nvml_wrapper::struct_wrappers::device::ProcessInfo;
use nvml_wrapper::{Device, Nvml};

use crate::domain::machine::{Gpu, GpuState};

const THROTTLES: [(ThrottleReasons, &str); 5] = [
    (ThrottleReasons::SW_POWER_CAP, "its power cap"),
    (ThrottleReasons::HW_POWER_BRAKE_SLOWDOWN, "its power supply"),
    (ThrottleReasons::SW_THERMAL_SLOWDOWN, "heat"),
    (ThrottleReasons::HW_THERMAL_SLOWDOWN, "severe heat"),
    (ThrottleReasons::HW_SLOWDOWN, "a hardware slowdown"),
];

/// The cards that NVML sees and `CUDA_VISIBLE_DEVICES` allows, for a build without CUDA.
#[cfg_attr(feature = "cuda", allow(dead_code))]
pub fn cards() -> Vec<Gpu> {
    let Ok(nvml) = Nvml::init() else { return Vec::new() };
    let describe = |index| {
        let device = nvml.device_by_index(index).ok()?;
        let (uuid, capability) = (device.uuid().ok()?, device.cuda_compute_capability());
        Some(Gpu {
            ordinal: index as usize,
            name: device.name().ok()?,
            memory: device.memory_info().map_or(u64::MAX, |memory| memory.total),
            compute_capability: capability
                .map_or("unknown".into(), |it| format!("{}.{}", it.major, it.minor)),
            state: Card::find(&uuid).ok()?.state(),
            uuid,
            ..Gpu::default()
        })
    };
    let all: Vec<Gpu> = (0..nvml.device_count().unwrap_or(0)).filter_map(describe).collect();
    let Ok(visible) = std::env::var("CUDA_VISIBLE_DEVICES") else { return all };
    let named = |name: &str| {
        all.iter().find(|gpu| {
            name.parse() == Ok(gpu.ordinal) || (name.len() > 4 && gpu.uuid.starts_with(name))
        })
    };
    let allowed = visible.split(',').map_while(|name| named(name.trim()));
    allowed.enumerate().map(|(ordinal, gpu)| Gpu { ordinal, ..gpu.clone() }).collect()
}

pub struct Card {
    device: Device<'static>,
    used_before: Option<u64>,
    /// Another process already had our id: we are in a container, and NVML gives the host's ids.
    id_is_taken: bool,
}

/// What a process holds on a card, and how that is known.
pub struct Charge {
    pub bytes: u64,
    pub source: &'static str,
}

impl Card {
    /// Finds a card by UUID, since NVML's indices are not CUDA's.
    /// Call it before creating a context, so that it can tell what others hold.
    pub fn find(uuid: &str) -> Result<Self, String> {
        let nvml = Nvml::init().map_err(|error| format!("NVML did not start: {error}"))?;
        // A worker ends soon, and needs the library until then.
        let device = Box::leak(Box::new(nvml)).device_by_uuid(uuid);
        let device = device.map_err(|error| format!("NVML does not know {uuid}: {error}"))?;
        let mut card = Self { device, used_before: None, id_is_taken: false };
        card.used_before = card.used();
        card.id_is_taken = card.own_entry().is_some();
        Ok(card)
    }

    fn used(&self) -> Option<u64> {
        Some(self.device.memory_info().ok()?.used)
    }

    fn own_entry(&self) -> Option<ProcessInfo> {
        let processes = self.device.running_compute_processes().ok()?;
        processes.into_iter().find(|process| process.pid == std::process::id())
    }

    /// What this process holds now. WSL2 has no figure per process, and a container may get 0.
    pub fn charge(&self) -> Option<Charge> {
        if !self.id_is_taken
            && let Some(UsedGpuMemory::Used(bytes @ 1..)) =
                self.own_entry().map(|own| own.used_gpu_memory)
        {
            return Some(Charge { bytes, source: "NVML's figure for this process" });
        }
        let bytes = self.rise()?;
        let source = "the rise in NVML's figure for the whole card (it has none for this process)";
        Some(Charge { bytes, source })
    }

    /// What these processes hold together, if NVML has a figure for any of them.
    pub fn held_by(&self, processes: &[u32]) -> Option<u64> {
        let entries = self.device.running_compute_processes().ok()?;
        let bytes = |entry: &ProcessInfo| match entry.used_gpu_memory {
            UsedGpuMemory::Used(bytes @ 1..) if processes.contains(&entry.pid) => Some(bytes),
            _ => None,
        };
        entries.iter().filter_map(bytes).reduce(|a, b| a + b)
    }

    /// How much more of the card is in use than when it was found.
    pub fn rise(&self) -> Option<u64> {
        self.used()?.checked_sub(self.used_before?).filter(|&rise| rise > 0)
    }

    pub fn energy(&self) -> Option<f64> {
        Some(self.device.total_energy_consumption().ok()? as f64 / 1000.0)
    }

    /// What is slowing the card down at this moment.
    pub fn throttling(&self) -> Vec<String> {
        let reasons = self.device.current_throttle_reasons().unwrap_or(ThrottleReasons::NONE);
        let active = THROTTLES.into_iter().filter(|(flag, _)| reasons.intersects(*flag));
        active.map(|(_, cause)| cause.into()).collect()
    }

    pub fn state(&self) -> GpuState {
        let memory = self.device.memory_info().ok();
        let utilization = self.device.utilization_rates().ok();
        let power_state = self.device.performance_state().ok();
        GpuState {
            driver: self.device.nvml().sys_driver_version().ok(),
            free_memory: memory.as_ref().map(|memory| memory.free),
            used_memory: memory.map(|memory| memory.used),
            utilization: utilization.map(|rates| f64::from(rates.gpu) / 100.0),
            power_state: power_state.map(|state| format!("P{}", state.as_c())),
            throttling: self.throttling(),
            nvml_error: None,
        }
    }
}
