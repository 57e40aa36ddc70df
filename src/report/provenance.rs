//! Where a run and its figures came from.

use std::collections::HashSet;
use std::sync::Arc;

use super::table::{Cell, MAX_ROWS, Table};
use crate::domain::machine::{Gpu, Host, Machine};
use crate::domain::run::{Run, RunInfo};
use crate::domain::units::{Unit, bytes};

/// The devices in a few words.
pub fn devices(run: &Run) -> String {
    let mut titles: Vec<String> = run.machines().iter().map(|machine| machine.title()).collect();
    titles.sort();
    titles.dedup();
    if titles.is_empty() { run.info.device.to_string() } else { titles.join(" and ") }
}

/// "1a2b3c4d", or "1a2b3c4d (dirty)".
pub fn commit(info: &RunInfo) -> Option<String> {
    let dirty = if info.git_dirty == Some(true) { " (dirty)" } else { "" };
    info.git_commit.as_ref().map(|commit| format!("{commit:.8}{dirty}"))
}

pub fn sources(run: &Run) -> Table {
    let (mut seen, mut gauges) = (HashSet::new(), Vec::new());
    for figure in run.records().flat_map(|(_, record)| &record.measurements) {
        if seen.insert(Arc::as_ptr(&figure.gauge)) && !gauges.contains(&&figure.gauge) {
            gauges.push(&figure.gauge);
        }
    }
    gauges.sort_by_key(|gauge| (gauge.unit.name(), &gauge.metric));
    Table::of(gauges, MAX_ROWS, |gauge| {
        vec![("Metric", Cell::text(&gauge.metric)), ("Source", Cell::text(&gauge.source))]
    })
}

pub fn facts(run: &Run) -> Table {
    let info = &run.info;
    let list = |items: &[String]| Some(items.join(", ")).filter(|text| !text.is_empty());
    let environment: Vec<_> =
        info.environment.iter().map(|(name, value)| format!("{name}={value}")).collect();
    let mut facts = vec![
        ("Run", Some(format!("#{}, {} ({})", info.id, info.status, info.uuid))),
        ("Label", info.label.clone()),
        ("Started", Some(info.started_at.clone())),
        ("Ended", info.finished_at.clone()),
        ("Spec", Some(info.spec_path.clone())),
        ("Commit", commit(info)),
        ("Filters", list(&info.filters)),
        ("Overrides", list(&info.overrides)),
        (
            "Versions",
            Some(format!("runner {}, candle {}", info.runner_version, info.candle_version)),
        ),
        ("Environment", list(&environment)),
    ];
    facts.extend(run.machines().into_iter().flat_map(machine_facts));
    let known = facts.into_iter().filter_map(|(name, value)| Some((name, value?)));
    Table::of(known, MAX_ROWS, |(name, value)| {
        vec![("Fact", Cell::text(name)), ("Value", Cell::text(value))]
    })
}

pub fn machine_facts(machine: &Machine) -> Vec<(&'static str, Option<String>)> {
    let mut facts = vec![("Host", describe_host(&machine.host)), ("Device", Some(machine.title()))];
    if let Some(gpu) = &machine.gpu {
        for (name, text) in CARD_FACT_NAMES.into_iter().zip(card_facts(gpu)) {
            facts.push((name, Some(text)));
        }
    }
    facts
}

/// The names of the texts that [`card_facts`] gives, in order.
const CARD_FACT_NAMES: [&str; 2] = ["Card", "Card at the start"];

/// Which card this is, and then its state when the run began, if NVML told any of that.
pub fn card_facts(gpu: &Gpu) -> Vec<String> {
    let mut facts = vec![describe_card(gpu)];
    if let Some(state) = describe_card_state(gpu) {
        facts.push(state);
    }
    facts
}

fn describe_host(host: &Host) -> Option<String> {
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

fn describe_card(gpu: &Gpu) -> String {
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

fn describe_card_state(gpu: &Gpu) -> Option<String> {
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
fn comma_separated(parts: &[String]) -> Option<String> {
    let text = parts.join(", ");
    if text.is_empty() { None } else { Some(text) }
}
