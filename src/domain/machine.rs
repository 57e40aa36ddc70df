//! Where a case ran.

use serde::{Deserialize, Serialize};

use super::case::DeviceKind;
use super::units::{bytes, count};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    pub host: Host,
    /// Absent on a CPU.
    pub gpu: Option<Gpu>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Host {
    pub name: Option<String>,
    pub system: Option<String>,
    pub cpu: Option<String>,
    pub cores: usize,
    pub memory: Option<u64>,
    pub on_battery: Option<bool>,
}

/// A card, and its state when the run began.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Gpu {
    /// CUDA's index, which differs from NVML's.
    pub ordinal: usize,
    pub name: String,
    pub uuid: String,
    pub is_virtual: bool,
    pub memory: u64,
    pub compute_capability: String,
    /// Whether allocations come from a pool, whose counters give an exact peak.
    pub has_pool: bool,
    #[serde(flatten)]
    pub state: GpuState,
}

/// What NVML says about a card. Whatever it refuses is absent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct GpuState {
    pub driver: Option<String>,
    pub free_memory: Option<u64>,
    /// What other programs held.
    pub used_memory: Option<u64>,
    pub utilization: Option<f64>,
    pub power_state: Option<String>,
    pub throttling: Vec<String>,
    /// Why NVML could not be asked at all.
    pub nvml_error: Option<String>,
}

impl Machine {
    pub fn device(&self) -> DeviceKind {
        match &self.gpu {
            None => DeviceKind::Cpu,
            Some(gpu) if gpu.is_virtual => DeviceKind::Virtual,
            Some(_) => DeviceKind::Cuda,
        }
    }

    /// The device in a few words.
    pub fn title(&self) -> String {
        match &self.gpu {
            Some(gpu) if gpu.is_virtual => gpu.name.clone(),
            Some(gpu) => format!("{} ({})", gpu.name, bytes(gpu.memory)),
            None => {
                let cpu = self.host.cpu.as_deref().unwrap_or("unknown model");
                format!("CPU ({cpu}, {})", count(self.host.cores, "core"))
            }
        }
    }
}
