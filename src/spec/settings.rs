//! The `[target]`, `[measure]`, `[diff]` and `[slurm]` tables.

use super::error::{Result, SpecError};
use super::node::{Node, Table};
use crate::domain::experiment::Tolerance;
use crate::domain::measure::Measure;
use crate::domain::preset::{self, Preset};
use crate::domain::target::{Basis, Target};
use crate::domain::units::{Unit, bytes};

const MEASURE_KEYS: [&str; 9] = [
    "warmup",
    "min_samples",
    "max_samples",
    "target_cv",
    "max_time",
    "repeats",
    "timeout",
    "threads",
    "soak",
];
/// The most warm-up steps, samples or repeats that a spec can ask for.
const MAX_COUNT: u64 = 1_000_000;
const MAX_THREADS: u64 = 4096;
/// The options of `sbatch` that a spec cannot pass.
const RESERVED_SBATCH_OPTIONS: [&str; 6] =
    ["--array", "-a", "--chdir", "-D", "--wrap", "--test-only"];

/// Finds a card's preset by name.
pub fn preset(name: &str) -> Result<&'static Preset> {
    preset::find(name).ok_or_else(|| SpecError::unknown("GPU preset", name, preset::names()))
}

/// Reads `[target]`.
pub fn target(node: Node) -> Result<Target> {
    let table = node.table_with_keys(&["gpu", "memory", "overhead", "safe", "tight"])?;
    let mut target = read_card(table)?;
    if let Some(overhead) = table.read("overhead", |node| node.quantity(&Unit::Bytes))? {
        target.overhead = overhead as u64;
        target.overhead_basis = Basis::Spec;
    }
    if target.overhead >= target.memory {
        let hint =
            format!("the overhead is {}, of {}", bytes(target.overhead), bytes(target.memory));
        let blamed = table.get("overhead").or(table.get("memory")).unwrap_or(node);
        return Err(blamed.error("the overhead leaves no memory for a model", hint));
    }
    set_safe_and_tight(&mut target, table)?;
    Ok(target)
}

/// The target that `gpu` and `memory` give. With both, `memory` replaces the preset's.
fn read_card(table: Table) -> Result<Target> {
    let preset = table.read("gpu", read_preset)?;
    let memory = table.read("memory", |node| node.positive_quantity(&Unit::Bytes))?;
    match (preset, memory) {
        (Some(preset), Some(memory)) => {
            Ok(Target { memory: memory as u64, ..Target::of_preset(preset) })
        }
        (Some(preset), None) => Ok(Target::of_preset(preset)),
        (None, Some(memory)) => Ok(Target::of_memory(memory as u64)),
        (None, None) => Err(table.node.error(
            "the target names no card",
            "add `gpu = \"rtx3050ti\"` or `memory = \"4 GiB\"`",
        )),
    }
}

fn read_preset(node: Node) -> Result<&'static Preset> {
    preset(node.text()?).map_err(|error| error.at(node.span()))
}

/// If the table sets only one of the two limits, the other moves as far as it must to keep `safe`
/// at or below `tight`.
fn set_safe_and_tight(target: &mut Target, table: Table) -> Result<()> {
    let safe = table.read("safe", read_share_of_card)?;
    let tight = table.read("tight", read_share_of_card)?;
    if let Some(safe) = safe {
        target.safe = safe;
        target.tight = tight.unwrap_or(target.tight.max(safe));
    } else if let Some(tight) = tight {
        target.safe = target.safe.min(tight);
        target.tight = tight;
    }
    if target.safe > target.tight {
        let hint = "a case is safe first, then tight";
        return Err(table.error_at("safe", "`safe` is above `tight`", hint));
    }
    Ok(())
}

fn read_share_of_card(node: Node) -> Result<f64> {
    let share = node.positive_quantity(&Unit::Fraction)?;
    if share > 1.0 {
        let title = format!("`{}` is more than the whole card", node.key);
        return Err(node.error(title, "use 100% at most"));
    }
    Ok(share)
}

/// Reads a `measure` table. The keys that it leaves out keep their values from `base`.
pub fn measure(node: Node, base: &Measure) -> Result<Measure> {
    let table = node.table_with_keys(&MEASURE_KEYS)?;
    let read_count = |key, minimum| table.read(key, |node| node.integer(minimum..=MAX_COUNT));
    let read_time = |key| table.read(key, |node| node.positive_quantity(&Unit::Seconds));

    let min_samples = read_count("min_samples", 1)?;
    let max_samples = read_count("max_samples", 1)?;
    if let Some(min) = min_samples
        && let Some(max) = max_samples
        && min > max
    {
        let title = "`min_samples` is above `max_samples`";
        return Err(table.error_at("min_samples", title, format!("use {max} at most")));
    }
    // A minimum that is set alone raises the maximum to meet it.
    let inherited_max_samples = base.max_samples.max(min_samples.unwrap_or(0));

    Ok(Measure {
        warmup: read_count("warmup", 0)?.unwrap_or(base.warmup),
        min_samples: min_samples.unwrap_or(base.min_samples),
        max_samples: max_samples.unwrap_or(inherited_max_samples),
        target_cv: table.read("target_cv", read_fraction)?.unwrap_or(base.target_cv),
        max_time: read_time("max_time")?.unwrap_or(base.max_time),
        repeats: read_count("repeats", 1)?.unwrap_or(base.repeats),
        timeout: read_time("timeout")?.unwrap_or(base.timeout),
        threads: table.read("threads", |node| node.integer(1..=MAX_THREADS))?.or(base.threads),
        soak: read_time("soak")?.or(base.soak),
    })
}

/// Reads `[diff]`.
pub fn tolerance(node: Node) -> Result<Tolerance> {
    let table = node.table_with_keys(&["memory", "time"])?;
    let default = Tolerance::default();
    Ok(Tolerance {
        memory: table.read("memory", read_fraction)?.unwrap_or(default.memory),
        time: table.read("time", read_fraction)?.unwrap_or(default.time),
    })
}

fn read_fraction(node: Node) -> Result<f64> {
    node.quantity(&Unit::Fraction)
}

/// The `[slurm]` table.
#[derive(Clone, Debug, Default)]
pub struct SlurmSettings {
    /// What `--slurm` adds to `sbatch`'s arguments.
    pub arguments: Vec<String>,
    /// The path of the build that the tasks run, if that is not the one that submits them.
    pub runner: Option<String>,
}

pub fn slurm(node: Node) -> Result<SlurmSettings> {
    let table = node.table_with_keys(&["args", "runner"])?;
    let runner = table.read("runner", |node| Ok(node.text()?.to_owned()))?;
    let mut arguments = Vec::new();
    for item in table.items_of("args") {
        let argument = item.text()?.trim();
        if RESERVED_SBATCH_OPTIONS.iter().any(|option| argument.starts_with(option)) {
            return Err(item.error("runner sets this argument itself", "leave it out"));
        }
        arguments.push(argument.into());
    }
    Ok(SlurmSettings { arguments, runner })
}
