//! What NVML, NVIDIA's management library, knows about a card. Any query may fail.

use nvml_wrapper::bitmasks::device::ThrottleReasons;
use nvml_wrapper::enums::device::UsedGpuMemory;
use nvml_wrapper::struct_wrappers::device::ProcessInfo;
use nvml_wrapper::{Device, Nvml};

use crate::domain::machine::GpuState;

const THROTTLE_CAUSES: [(ThrottleReasons, &str); 5] = [
    (ThrottleReasons::SW_POWER_CAP, "its power cap"),
    (ThrottleReasons::HW_POWER_BRAKE_SLOWDOWN, "its power supply"),
    (ThrottleReasons::SW_THERMAL_SLOWDOWN, "heat"),
    (ThrottleReasons::HW_THERMAL_SLOWDOWN, "severe heat"),
    (ThrottleReasons::HW_SLOWDOWN, "a hardware slowdown"),
];

pub struct Card {
    device: Device<'static>,
    /// The card's used memory when [`Card::find`] was called.
    used_at_start: Option<u64>,
    /// Whether NVML listed our process id before we used the card. That happens in a container,
    /// where NVML gives the host's ids, and the entry then belongs to another process.
    #[cfg(feature = "cuda")]
    pid_is_ambiguous: bool,
}

/// The memory that this process holds on a card.
#[cfg(feature = "cuda")]
pub struct OwnUsage {
    pub bytes: u64,
    /// How the figure is known, for people to read.
    pub source: &'static str,
}

impl Card {
    /// Finds a card by UUID, since NVML's indices are not CUDA's.
    /// Call it before creating a context, so that it can tell what other processes hold.
    pub fn find(uuid: &str) -> Result<Self, String> {
        let nvml = Nvml::init().map_err(|error| format!("NVML did not start: {error}"))?;
        // A worker needs the library until it exits, so the handle is never dropped.
        let nvml = Box::leak(Box::new(nvml));
        let device = nvml
            .device_by_uuid(uuid)
            .map_err(|error| format!("NVML does not know {uuid}: {error}"))?;
        Ok(Self {
            used_at_start: used_memory(&device),
            #[cfg(feature = "cuda")]
            pid_is_ambiguous: own_process(&device).is_some(),
            device,
        })
    }

    /// What this process holds now. WSL2 has no figure per process, and a container may get 0.
    /// The rise in the whole card's usage is then the best estimate.
    #[cfg(feature = "cuda")]
    pub fn own_usage(&self) -> Option<OwnUsage> {
        if !self.pid_is_ambiguous
            && let Some(process) = own_process(&self.device)
            && let Some(bytes) = process_memory(&process)
        {
            return Some(OwnUsage { bytes, source: "NVML's figure for this process" });
        }
        let bytes = self.rise()?;
        let source = "the rise in NVML's figure for the whole card (it has none for this process)";
        Some(OwnUsage { bytes, source })
    }

    /// What these processes hold together, if NVML has a figure for any of them.
    pub fn held_by(&self, pids: &[u32]) -> Option<u64> {
        let mut total = 0;
        for process in self.device.running_compute_processes().ok()? {
            if pids.contains(&process.pid) {
                total += process_memory(&process).unwrap_or(0);
            }
        }
        if total > 0 { Some(total) } else { None }
    }

    /// How much the card's used memory has risen since [`Card::find`], if it has risen.
    pub fn rise(&self) -> Option<u64> {
        let rise = used_memory(&self.device)?.saturating_sub(self.used_at_start?);
        if rise > 0 { Some(rise) } else { None }
    }

    /// Joules since the driver was loaded.
    #[cfg(feature = "cuda")]
    pub fn energy(&self) -> Option<f64> {
        let millijoules = self.device.total_energy_consumption().ok()?;
        Some(millijoules as f64 / 1000.0)
    }

    /// What is slowing the card down at this moment.
    pub fn throttling(&self) -> Vec<String> {
        let reasons = self.device.current_throttle_reasons().unwrap_or(ThrottleReasons::NONE);
        let mut causes = Vec::new();
        for (reason, cause) in THROTTLE_CAUSES {
            if reasons.intersects(reason) {
                causes.push(cause.to_owned());
            }
        }
        causes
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

fn used_memory(device: &Device) -> Option<u64> {
    Some(device.memory_info().ok()?.used)
}

#[cfg(feature = "cuda")]
fn own_process(device: &Device) -> Option<ProcessInfo> {
    let processes = device.running_compute_processes().ok()?;
    processes.into_iter().find(|process| process.pid == std::process::id())
}

/// A process with a context always holds some memory, so a figure of 0 means that it is unknown.
fn process_memory(process: &ProcessInfo) -> Option<u64> {
    match process.used_gpu_memory {
        UsedGpuMemory::Used(0) | UsedGpuMemory::Unavailable => None,
        UsedGpuMemory::Used(bytes) => Some(bytes),
    }
}
