//! Where a run and its figures came from.

use std::collections::HashSet;
use std::sync::Arc;

use super::table::{Cell, MAX_ROWS, Table};
use crate::domain::machine::Machine;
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
    let join = |parts: &[Option<String>]| {
        Some(parts.iter().flatten().cloned().collect::<Vec<_>>().join(", "))
            .filter(|text| !text.is_empty())
    };
    let host = &machine.host;
    let memory = host.memory.map(|memory| format!("{} of memory", bytes(memory)));
    let power = host.on_battery.map(|on| if on { "on battery" } else { "on mains power" }.into());
    let mut facts = vec![
        ("Host", join(&[host.name.clone(), host.system.clone(), memory, power])),
        ("Device", Some(machine.title())),
    ];
    if let Some(gpu) = &machine.gpu {
        let state = &gpu.state;
        let capability = format!("compute capability {}", gpu.compute_capability);
        let driver = state.driver.as_ref().map(|driver| format!("driver {driver}"));
        facts.push((
            "Card",
            join(&[
                Some(format!("cuda:{}", gpu.ordinal)),
                Some(gpu.uuid.clone()),
                Some(capability),
                driver,
            ]),
        ));
        let free = state.free_memory.map(|free| format!("{} free", bytes(free)));
        let used = state.used_memory.map(|used| format!("{} held by other programs", bytes(used)));
        let busy = state.utilization.map(|share| format!("{} busy", Unit::Fraction.format(share)));
        let power = state.power_state.as_ref().map(|state| format!("power state {state}"));
        facts.push(("Card at the start", join(&[free, used, busy, power])));
    }
    facts
}
