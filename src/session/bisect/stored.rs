//! Finds a stored prediction that can stand for a commit.

use std::collections::HashSet;
use std::path::Path;

use super::request::Request;
use crate::analysis::verdicts;
use crate::archive::Database;
use crate::domain::case::{Case, DeviceKind};
use crate::domain::record::Record;
use crate::domain::run::{Run, RunInfo, Status};
use crate::kinds::CANDLE_VERSION;
use crate::session::spec_file::SpecFile;
use crate::session::{plan, shared_code};
use crate::store::Detail;

pub struct StoredRuns<'a> {
    request: &'a Request,
    databases: Vec<Database>,
}

impl<'a> StoredRuns<'a> {
    pub fn none(request: &'a Request) -> Self {
        Self { request, databases: Vec::new() }
    }

    /// A database that is missing or unreadable has nothing to reuse.
    pub fn open(&mut self, path: &Path) {
        self.databases.extend(Database::open(path));
    }

    /// The run has only the wanted cases, which are all if none are given.
    pub fn find(&self, commit: &str, cases: Option<&[Case]>) -> Option<Run> {
        for database in &self.databases {
            for listing in database.runs.iter().rev() {
                if self.has_same_conditions(&listing.info, commit)
                    && let Ok(run) = database.load(listing.info.id, Detail::Figures)
                    && let Some(run) = self.with_wanted_cases(run, cases)
                {
                    return Some(run);
                }
            }
        }
        None
    }

    fn has_same_conditions(&self, run: &RunInfo, commit: &str) -> bool {
        run.git_commit.as_deref() == Some(commit)
            && run.git_dirty == Some(false)
            && run.status == Status::Finished
            && run.device == DeviceKind::Virtual
            && Path::new(&run.spec_path) == self.request.spec_path
            && run.overrides == self.request.overrides
            && run.runner_version == env!("CARGO_PKG_VERSION")
            && run.candle_version == CANDLE_VERSION
            && run.environment == plan::recorded_environment()
    }

    /// Absent if the run is for another card, or lacks a sound result for one of the cases.
    fn with_wanted_cases(&self, mut run: Run, cases: Option<&[Case]>) -> Option<Run> {
        let Request { spec_path, overrides, card, filters, .. } = self.request;
        let mut spec =
            SpecFile::parse(run.info.spec_text.clone(), spec_path, "", overrides).ok()?.spec;
        if let Some(card) = card {
            spec.replace_card(card);
        }
        let mut wanted = spec.plan(DeviceKind::Virtual, filters).ok()?;
        plan::retain_cases(&mut wanted, cases);
        let keys: HashSet<_> = wanted.cases.iter().map(Case::key).collect();

        let case_count = run.entries.len();
        run.entries.retain(|entry| keys.contains(&entry.case.key()));
        let is_sound =
            |record: &Record| !record.outcome.is_fault() && !shared_code::is_noted_in(record);
        let sound_results = run.records().filter(|(_, record)| is_sound(record)).count();
        if sound_results != keys.len() || run.experiment.target != wanted.experiment.target {
            return None;
        }
        if run.entries.len() < case_count {
            run.info.filters = plan::filters_for(filters, cases);
            run.judgements = verdicts::judge(&run);
        }
        Some(run)
    }
}
