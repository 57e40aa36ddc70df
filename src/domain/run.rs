//! A run: one experiment, carried out once.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::ptr;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::case::{Case, DeviceKind};
use super::experiment::Experiment;
use super::machine::Machine;
use super::metric::{Measurement, Metric};
use super::named::{Named, named_enum};
use super::record::Record;
use super::shard_code::ShardCode;
use super::start_time::StartTime;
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
    /// The device of every case whose model does not name its own.
    pub device: DeviceKind,
    pub spec_path: String,
    pub spec_text: String,
    /// The commit of the repository that holds the spec.
    pub git_commit: Option<String>,
    /// Whether that repository had uncommitted changes.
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
    /// What `merge` compares before it joins shards. Empty for a run that is no shard.
    #[serde(skip)]
    pub shard_code: ShardCode,
    /// A digest of the code and files that its cases ran. `--resume` checks that it is unchanged.
    pub code: Option<String>,
    /// The first device that it ran on, which `--resume` checks too. Absent on a cluster.
    pub hardware: Option<String>,
    /// The UUIDs of the shards that were joined into it.
    #[serde(default)]
    pub joins: Vec<String>,
}

impl RunInfo {
    /// Whether some of the spec's cases may be missing: it is unfinished, filtered or a shard.
    pub fn is_partial(&self) -> bool {
        self.status != Status::Finished || !self.filters.is_empty() || self.shard.is_some()
    }

    /// The flags that made the run differ from its spec.
    pub fn changes(&self) -> Vec<String> {
        let mut flags = Vec::new();
        for filter in &self.filters {
            flags.push(format!("--only {filter}"));
        }
        for assignment in &self.overrides {
            flags.push(format!("--set {assignment}"));
        }
        if let Some(shard) = self.shard {
            flags.push(format!("--shard {shard}"));
        }
        flags
    }

    pub fn start_time(&self) -> StartTime {
        StartTime::new(&self.started_at, &self.uuid)
    }

    /// How many shards the run is one of, or was joined from.
    fn shard_count(&self) -> usize {
        match self.shard {
            Some(shard) => shard.count,
            None => self.joins.len(),
        }
    }
}

/// Sorts runs by time, but moves the runs of each commit up to its first one, clean before dirty.
/// Otherwise comparing a branch with its base again and again would look like a metric that goes up
/// and down.
pub fn sort_by_commit(runs: &mut [&RunInfo]) {
    runs.sort_by_key(|run| (run.start_time(), run.id));
    let mut first_position_of_commit = HashMap::new();
    let mut position_of_run = HashMap::new();
    for (position, run) in runs.iter().enumerate() {
        let position = match &run.git_commit {
            Some(commit) => *first_position_of_commit.entry(commit).or_insert(position),
            None => position,
        };
        position_of_run.insert(run.id, position);
    }
    runs.sort_by_key(|run| (position_of_run[&run.id], run.git_dirty));
}

/// One of several parts of a run. The cases go to the shards in round-robin order.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shard {
    /// From 1 to `count`.
    pub index: usize,
    pub count: usize,
}

impl Shard {
    const MAX_COUNT: usize = 100_000;

    /// Whether the case at this position of the whole plan belongs to this shard.
    pub fn has(self, position: usize) -> bool {
        position % self.count + 1 == self.index
    }

    /// Whether its index is from 1 to its count.
    pub fn is_in_range(self) -> bool {
        (1..=self.count).contains(&self.index)
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const USAGE: &str = "write K/N with K from 1 to N, as in 2/3";
        let (index, count) = text.split_once('/').ok_or(USAGE)?;
        let index = index.trim().parse().map_err(|_| USAGE)?;
        let count = count.trim().parse().map_err(|_| USAGE)?;
        let shard = Self { index, count };
        if !shard.is_in_range() || count > Self::MAX_COUNT {
            return Err(USAGE);
        }
        Ok(shard)
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

/// A row in a list of runs.
#[derive(Clone, Serialize)]
pub struct Listing {
    #[serde(flatten)]
    pub info: RunInfo,
    /// The experiment's name.
    pub experiment: String,
    /// How many cases were planned.
    pub cases: usize,
}

impl Listing {
    /// Whether two runs have one experiment's name, flags, kind of device and number of shards.
    pub fn has_flags_of(&self, other: &Self) -> bool {
        self.experiment == other.experiment
            && self.info.filters == other.info.filters
            && self.info.overrides == other.info.overrides
            && self.info.device == other.info.device
            && self.info.shard_count() == other.info.shard_count()
    }
}

/// One value in the history of a metric.
pub struct Point {
    /// The id of its run.
    pub run: u64,
    pub case: Case,
    pub figure: Measurement,
}

/// A case of a run, with its result.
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

/// An experiment's cases with their results, and the verdicts on its thresholds.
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
            let machine: &Machine = &record.machine;
            // Most records share one machine, and comparing its address is quicker.
            let is_known =
                machines.iter().any(|&known| ptr::eq(known, machine) || known == machine);
            if !is_known {
                machines.push(machine);
            }
        }
        machines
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

/// The cases of each model.
pub fn by_model(entries: &[Entry]) -> impl Iterator<Item = &[Entry]> {
    entries.chunk_by(|a, b| a.case.model() == b.case.model())
}

/// The cases of each point of each model's sweep.
pub fn by_definition(entries: &[Entry]) -> impl Iterator<Item = &[Entry]> {
    entries.chunk_by(|a, b| Arc::ptr_eq(&a.case.definition, &b.case.definition))
}

/// The cases of each definition in each mode.
pub fn by_mode(entries: &[Entry]) -> impl Iterator<Item = &[Entry]> {
    by_definition(entries).flat_map(|group| group.chunk_by(|a, b| a.case.mode == b.case.mode))
}

/// The groups of cases that differ only in their batch size.
pub fn series(entries: &[Entry]) -> impl Iterator<Item = &[Entry]> {
    by_mode(entries).flat_map(|group| group.chunk_by(|a, b| a.case.precision == b.case.precision))
}
