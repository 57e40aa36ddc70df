//! Describes a host or a card in one line.

use crate::domain::machine::{Gpu, Host};
use crate::domain::units::{Unit, bytes};

/// Which card this is, and then its state when the run began, if NVML told any of that.
pub fn card_facts(gpu: &Gpu) -> Vec<String> {
    let mut facts = vec![describe_card(gpu)];
    if let Some(state) = describe_card_state(gpu) {
        facts.push(state);
    }
    facts
}

pub fn describe_host(host: &Host) -> Option<String> {
    let mut parts = Vec::new();
    if let Some(name) = &host.name {
        parts.push(name.clone());
    }
    if let Some(system) = &host.system {
        parts.push(system.clone());
    }
    if let Some(memory) = host.memory {
        parts.push(format!("{} of memory", bytes(memory)));
    }
    if let Some(on_battery) = host.on_battery {
        let power = if on_battery { "on battery" } else { "on mains power" };
        parts.push(power.into());
    }
    comma_separated(&parts)
}

pub fn describe_card(gpu: &Gpu) -> String {
    let mut parts = vec![
        format!("cuda:{}", gpu.ordinal),
        gpu.uuid.clone(),
        format!("compute capability {}", gpu.compute_capability),
    ];
    if let Some(driver) = &gpu.state.driver {
        parts.push(format!("driver {driver}"));
    }
    parts.join(", ")
}

/// What NVML said about the card when the run began. Absent if it said nothing.
pub fn describe_card_state(gpu: &Gpu) -> Option<String> {
    let mut parts = Vec::new();
    if let Some(free) = gpu.state.free_memory {
        parts.push(format!("{} free", bytes(free)));
    }
    if let Some(used) = gpu.state.used_memory {
        parts.push(format!("{} held by other programs", bytes(used)));
    }
    if let Some(share) = gpu.state.utilization {
        parts.push(format!("{} busy", Unit::Fraction.format(share)));
    }
    if let Some(power_state) = &gpu.state.power_state {
        parts.push(format!("power state {power_state}"));
    }
    comma_separated(&parts)
}

/// Absent where there is nothing to list.
pub fn comma_separated(parts: &[String]) -> Option<String> {
    let text = parts.join(", ");
    if text.is_empty() { None } else { Some(text) }
}
