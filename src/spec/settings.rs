//! The `[target]`, `[measure]`, `[diff]` and `[slurm]` tables.

use super::error::{Result, SpecError};
use super::node::Node;
use crate::domain::experiment::Tolerance;
use crate::domain::measure::Measure;
use crate::domain::preset::{self, Preset};
use crate::domain::target::{Basis, Target};
use crate::domain::units::{Unit, bytes};

const MAX_COUNT: u64 = 1_000_000;
const MAX_THREADS: u64 = 4096;

pub fn preset(name: &str) -> Result<&'static Preset> {
    preset::find(name).ok_or_else(|| SpecError::unknown("GPU preset", name, preset::names()))
}

pub fn target(node: Node) -> Result<Target> {
    let table = node.table(&["gpu", "memory", "overhead", "safe", "tight"])?;
    let gpu =
        table.read("gpu", |node| preset(node.text()?).map_err(|error| error.at(node.span())))?;
    let memory = table.read("memory", |node| Ok(node.positive_quantity(&Unit::Bytes)? as u64))?;
    let mut target = match (gpu, memory) {
        (Some(preset), memory) => {
            Target { memory: memory.unwrap_or(preset.memory), ..Target::of_preset(preset) }
        }
        (None, Some(memory)) => Target::of_memory(memory),
        (None, None) => {
            return Err(node.error(
                "the target names no card",
                "add `gpu = \"rtx3050ti\"` or `memory = \"4 GiB\"`",
            ));
        }
    };
    if let Some(overhead) = table.read("overhead", |node| node.quantity(&Unit::Bytes))? {
        (target.overhead, target.overhead_basis) = (overhead as u64, Basis::Spec);
    }
    if target.overhead >= target.memory {
        let hint =
            format!("the overhead is {}, of {}", bytes(target.overhead), bytes(target.memory));
        let culprit = table.get("overhead").or(table.get("memory")).unwrap_or(node);
        return Err(culprit.error("the overhead leaves no memory for a model", hint));
    }
    let share =
        |node: Node| match node.positive_quantity(&Unit::Fraction)? {
            share @ ..=1.0 => Ok(share),
            _ => Err(node
                .error(format!("`{}` is more than the whole card", node.key), "use 100% at most")),
        };
    // One limit that is set alone takes the other's default along, rather than cross it.
    (target.safe, target.tight) = match (table.read("safe", share)?, table.read("tight", share)?) {
        (Some(safe), Some(tight)) if safe > tight => {
            let culprit = table.get("safe").unwrap_or(node);
            return Err(
                culprit.error("`safe` is above `tight`", "a case is safe first, then tight")
            );
        }
        (Some(safe), tight) => (safe, tight.unwrap_or(target.tight.max(safe))),
        (None, Some(tight)) => (target.safe.min(tight), tight),
        (None, None) => (target.safe, target.tight),
    };
    Ok(target)
}

/// `base`, with what the table sets.
pub fn measure(node: Node, base: &Measure) -> Result<Measure> {
    let table = node.table(&[
        "warmup",
        "min_samples",
        "max_samples",
        "target_cv",
        "max_time",
        "repeats",
        "timeout",
        "threads",
        "soak",
    ])?;
    let count = |key, least| table.read(key, |node| node.whole(least..=MAX_COUNT));
    let time = |key| table.read(key, |node| node.positive_quantity(&Unit::Seconds));
    let (min_samples, max_samples) = match (count("min_samples", 1)?, count("max_samples", 1)?) {
        (Some(min), Some(max)) if min > max => {
            let culprit = table.get("min_samples").unwrap_or(node);
            return Err(
                culprit.error("`min_samples` is above `max_samples`", format!("use {max} at most"))
            );
        }
        (Some(min), max) => (min, max.unwrap_or(base.max_samples.max(min))),
        (None, max) => (base.min_samples, max.unwrap_or(base.max_samples)),
    };
    Ok(Measure {
        warmup: count("warmup", 0)?.unwrap_or(base.warmup),
        min_samples,
        max_samples,
        target_cv: table
            .read("target_cv", |node| node.quantity(&Unit::Fraction))?
            .unwrap_or(base.target_cv),
        max_time: time("max_time")?.unwrap_or(base.max_time),
        repeats: count("repeats", 1)?.unwrap_or(base.repeats),
        timeout: time("timeout")?.unwrap_or(base.timeout),
        threads: table.read("threads", |node| node.whole(1..=MAX_THREADS))?.or(base.threads),
        soak: time("soak")?.or(base.soak),
    })
}

pub fn tolerance(node: Node) -> Result<Tolerance> {
    let table = node.table(&["memory", "time"])?;
    let share = |key| table.read(key, |node| node.quantity(&Unit::Fraction));
    let default = Tolerance::default();
    Ok(Tolerance {
        memory: share("memory")?.unwrap_or(default.memory),
        time: share("time")?.unwrap_or(default.time),
    })
}

pub fn slurm(node: Node) -> Result<Vec<String>> {
    let arguments = node.table(&["args"])?.get("args").map(Node::items).unwrap_or_default();
    let read = |node: Node| match node.text()?.trim() {
        text if ["--array", "-a", "--chdir", "-D", "--wrap", "--test-only"]
            .iter()
            .any(|own| text.starts_with(own)) =>
        {
            Err(node.error("runner sets this argument itself", "leave it out"))
        }
        text => Ok(text.into()),
    };
    arguments.into_iter().map(read).collect()
}
