//! A run: one experiment, carried out once.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::case::{Case, DeviceKind};
use super::experiment::Experiment;
use super::machine::Machine;
use super::metric::{Measurement, Metric};
use super::named::{Named, named_enum};
use super::record::Record;
use super::threshold::Judgement;

named_enum! {
    Status as "status" {
        /// Still going, or killed before it could say otherwise.
        Unfinished = "unfinished",
        Interrupted = "interrupted",
        Finished = "finished",
    }
}

/// Everything about a run but its experiment and its cases.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunInfo {
    /// The run's number in its database; 0 until it is stored.
    pub id: u64,
    pub uuid: String,
    pub label: Option<String>,
    /// RFC 3339, in UTC.
    pub started_at: String,
    pub finished_at: Option<String>,
    pub status: Status,
    /// The device of every case whose model is not pinned.
    pub device: DeviceKind,
    pub spec_path: String,
    pub spec_text: String,
    /// Of the repository that holds the spec.
    pub git_commit: Option<String>,
    pub git_dirty: Option<bool>,
    pub runner_version: String,
    pub candle_version: String,
    /// The `--only` arguments.
    pub filters: Vec<String>,
    /// The `--set` arguments.
    pub overrides: Vec<String>,
    pub strict: bool,
    /// The variables that change how candle or the allocator behaves.
    pub environment: BTreeMap<String, String>,
    pub warnings: Vec<String>,
    /// The UUID of the run that this one took turns with, under `--against`.
    pub paired_with: Option<String>,
    /// Which part of the cases it has, under `--shard`.
    pub shard: Option<Shard>,
    /// A digest of the code and files that its cases ran, by which `--resume` tells a change.
    pub code: Option<String>,
    /// The device of its first lane, for `--resume`. Absent where a cluster chooses.
    pub hardware: Option<String>,
    /// The UUIDs of the shards that were joined into it.
    #[serde(default)]
    pub joins: Vec<String>,
}

/// One of several parts of a run, which are dealt its cases in turn.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shard {
    /// From 1.
    pub index: usize,
    pub count: usize,
}

impl Shard {
    pub fn has(self, position: usize) -> bool {
        position % self.count + 1 == self.index
    }
}

impl std::str::FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text
            .split_once('/')
            .and_then(|(index, count)| index.trim().parse().ok().zip(count.trim().parse().ok()));
        let shard = parts
            .map(|(index, count)| Self { index, count })
            .filter(|shard| (1..=shard.count).contains(&shard.index) && shard.count <= 100_000);
        shard.ok_or("write K/N with K from 1 to N, as in 2/3")
    }
}

impl std::fmt::Display for Shard {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

impl RunInfo {
    /// The flags that made the run differ from its spec.
    pub fn changes(&self) -> Vec<String> {
        let filters = self.filters.iter().map(|filter| format!("--only {filter}"));
        let overrides = self.overrides.iter().map(|set| format!("--set {set}"));
        filters.chain(overrides).chain(self.shard.map(|shard| format!("--shard {shard}"))).collect()
    }
}

/// Puts runs in order of time, but each commit's together, where the first of them came. Otherwise
/// comparing a branch with its base again and again would look like a metric going up and down.
pub fn sort_by_commit(runs: &mut [&RunInfo]) {
    runs.sort_by_key(|run| (&run.started_at, run.id));
    let mut first = BTreeMap::new();
    let places: BTreeMap<u64, usize> = runs
        .iter()
        .enumerate()
        .map(|(place, run)| {
            (
                run.id,
                run.git_commit
                    .as_ref()
                    .map_or(place, |commit| *first.entry(commit).or_insert(place)),
            )
        })
        .collect();
    runs.sort_by_key(|run| (places[&run.id], run.git_dirty));
}

/// A run as a list of runs has it.
#[derive(Serialize)]
pub struct Listing {
    #[serde(flatten)]
    pub info: RunInfo,
    pub experiment: String,
    pub cases: usize,
}

/// One value in the history of a metric.
pub struct Point {
    /// The id of its run.
    pub run: u64,
    pub case: Case,
    pub figure: Measurement,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub case: Case,
    /// Absent until the case has run.
    pub record: Option<Record>,
}

impl Entry {
    /// The case's measurement of a metric, if it has run and gave one.
    pub fn figure(&self, metric: Metric) -> Option<&Measurement> {
        self.record.as_ref()?.get(metric.name())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    pub info: RunInfo,
    pub experiment: Experiment,
    pub entries: Vec<Entry>,
    pub judgements: Vec<Judgement>,
}

impl Run {
    pub fn is_prediction(&self) -> bool {
        self.info.device == DeviceKind::Virtual
    }

    /// Each machine that ran a case, in order of first use.
    pub fn machines(&self) -> Vec<&Machine> {
        let mut machines: Vec<&Machine> = Vec::new();
        for (_, record) in self.records() {
            if !machines
                .iter()
                .any(|&known| std::ptr::eq(known, &*record.machine) || *known == *record.machine)
            {
                machines.push(&record.machine);
            }
        }
        machines
    }

    /// Whether any model has an allocator to count, as another program has not.
    pub fn has_counted_memory(&self) -> bool {
        let mut metrics =
            self.experiment.models.iter().flat_map(|model| model.metrics.values().flatten());
        metrics.any(|name| name == Metric::PeakMemory.name())
    }

    /// The positions of the cases that have not run.
    pub fn missing(&self) -> impl Iterator<Item = usize> {
        (0..self.entries.len()).filter(|&position| self.entries[position].record.is_none())
    }

    /// The cases that have run.
    pub fn records(&self) -> impl Iterator<Item = (&Case, &Record)> + Clone {
        self.entries.iter().filter_map(|entry| Some((&entry.case, entry.record.as_ref()?)))
    }
}

// A run's cases are ordered by model, definition, mode, precision and batch size, so each of these
// groups is a slice.

pub fn by_model(entries: &[Entry]) -> impl Iterator<Item = &[Entry]> {
    entries.chunk_by(|a, b| a.case.model() == b.case.model())
}

pub fn by_definition(entries: &[Entry]) -> impl Iterator<Item = &[Entry]> {
    entries.chunk_by(|a, b| Arc::ptr_eq(&a.case.definition, &b.case.definition))
}

pub fn by_mode(entries: &[Entry]) -> impl Iterator<Item = &[Entry]> {
    by_definition(entries).flat_map(|group| group.chunk_by(|a, b| a.case.mode == b.case.mode))
}

/// Cases that differ only in their batch size.
pub fn series(entries: &[Entry]) -> impl Iterator<Item = &[Entry]> {
    by_mode(entries).flat_map(|group| group.chunk_by(|a, b| a.case.precision == b.case.precision))
}
