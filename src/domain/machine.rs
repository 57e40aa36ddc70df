//! Where a case ran.

use serde::{Deserialize, Serialize};

use super::case::DeviceKind;
use super::units::{MIB, Unit, bytes, count};

/// A card that nothing else uses still shows a little of each.
const IDLE_MEMORY: u64 = 16 * MIB;
const IDLE_UTILIZATION: f64 = 0.05;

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

    /// Whether timings on the two can be compared: the same hardware, if not the same host.
    pub fn is_like(&self, other: &Self) -> bool {
        let hardware = |machine: &Self| {
            (
                machine.host.cpu.clone(),
                machine.host.cores,
                machine.gpu.as_ref().map(|gpu| gpu.name.clone()),
            )
        };
        hardware(self) == hardware(other)
    }

    /// What may distort the figures that are taken on it.
    pub fn cautions(&self) -> Vec<String> {
        let mut cautions = Vec::new();
        if self.host.on_battery == Some(true) && self.device() != DeviceKind::Virtual {
            cautions.push("The machine is on battery power, which lowers its clocks.".into());
        }
        let Some(Gpu { ordinal, state, .. }) = &self.gpu else { return cautions };
        if let Some(used) = state.used_memory.filter(|&used| used >= IDLE_MEMORY) {
            let used = bytes(used);
            cautions.push(format!("Other programs held {used} of cuda:{ordinal} at the start, which the cases could not use."));
        }
        if let Some(share) = state.utilization.filter(|&share| share > IDLE_UTILIZATION) {
            let share = Unit::Fraction.format(share);
            cautions.push(format!("Other programs kept cuda:{ordinal} {share} busy at the start, which slows the cases."));
        }
        if !state.throttling.is_empty() {
            cautions.push(format!(
                "At the start, cuda:{ordinal} was throttled by {}.",
                state.throttling.join(" and ")
            ));
        }
        cautions
    }

    /// "node7 cuda:1": the host, and the card on it.
    pub fn place(&self) -> String {
        let card = self.gpu.as_ref().map_or("cpu".into(), |gpu| format!("cuda:{}", gpu.ordinal));
        format!("{} {card}", self.host.name.as_deref().unwrap_or_default()).trim().into()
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
