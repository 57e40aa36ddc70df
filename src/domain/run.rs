//! A run: one experiment, carried out once.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::case::{Case, DeviceKind};
use super::experiment::Experiment;
use super::named::named_enum;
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
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub case: Case,
    /// Absent until the case has run.
    pub record: Option<Record>,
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

    /// The cases that have run.
    pub fn records(&self) -> impl Iterator<Item = (&Case, &Record)> {
        self.entries.iter().filter_map(|entry| Some((&entry.case, entry.record.as_ref()?)))
    }
}
