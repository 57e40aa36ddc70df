//! Gets each commit's run: a stored one if that will do, and otherwise a new one.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{self, PathBuf};
use std::sync::Arc;

use super::history::History;
use super::request::Request;
use super::stored::StoredRuns;
use crate::analysis::allowance;
use crate::analysis::bisect::{Candidates, Commit, Compared};
use crate::analysis::diff::{DiffOptions, match_cases};
use crate::archive::reports;
use crate::builder::{self, Cache};
use crate::domain::case::{Case, DeviceKind};
use crate::domain::metric::Metric;
use crate::domain::run::Run;
use crate::error::{CommandError, Result};
use crate::session::backend::BackendChoice;
use crate::session::builds::Builds;
use crate::session::event::{Event, OnEvent};
use crate::session::finished::Finished;
use crate::session::options::{self, Checkout, Comparison, Options};
use crate::session::{self, checkout, plan};
use crate::store::Store;
use crate::sys;

/// The start of the names of its databases in the cache.
const DATABASE_PREFIX: &str = "bisect-";

/// The inner error says why the commit has to be skipped.
type Attempt<T> = Result<std::result::Result<T, String>>;

pub struct Runs<'a> {
    request: &'a Request,
    good: &'a Commit,
    database: PathBuf,
    stored: StoredRuns<'a>,
    /// By their commits' ids.
    reused: HashMap<String, Arc<Run>>,
    predicted: HashMap<String, Arc<Run>>,
    builds: Builds,
    /// How many diffs a search takes that skips nothing.
    planned_diffs: usize,
    pub made: usize,
}

impl<'a> Runs<'a> {
    /// Fails if the request has a mistake, for which no commit should be blamed.
    pub fn new(request: &'a Request, history: &'a History) -> Result<Self> {
        let database = match &request.database {
            Some(path) => path.clone(),
            None => database_in_cache(request)?,
        };
        let mut runs = Self {
            request,
            good: &history.good,
            stored: StoredRuns::none(request),
            database,
            reused: HashMap::new(),
            predicted: HashMap::new(),
            builds: Builds::default(),
            planned_diffs: 1 + Candidates::new(history.commits.clone()).steps_left(),
            made: 0,
        };
        let spec = checkout::load_specs(&runs.options(&history.commits[0], None))?.new.file;
        spec.plans(&[DeviceKind::Virtual, DeviceKind::Cpu, DeviceKind::Cuda], &request.filters)?;
        reports::check_database_name(&runs.database)?;
        Store::create(&runs.database)?;
        if request.reuses_runs {
            runs.stored.open(&runs.database);
            runs.stored.open(&options::default_database(&spec.spec.experiment.name));
        }
        Ok(runs)
    }

    /// Compares a commit with the good one, in these cases or else in all.
    pub fn compare(
        &mut self,
        commit: &Commit,
        cases: Option<&[Case]>,
        on_event: OnEvent,
    ) -> Attempt<Compared> {
        if !matches!(self.request.backend, BackendChoice::VirtualGpu) {
            return self.measure_in_turns(commit, cases, on_event);
        }
        let good = match self.prediction(self.good, None, on_event)? {
            Ok(run) => run,
            Err(reason) => return Ok(Err(format!("at the good commit, {reason}"))),
        };
        let other = match self.prediction(commit, cases, on_event)? {
            Ok(run) => run,
            Err(reason) => return Ok(Err(reason)),
        };
        let allowance = allowance::parse(&self.request.allow, &good, &other)?;
        let options = DiffOptions { allowance, strict: self.request.strict, ..Default::default() };
        Ok(Ok(Compared { good, other, options }))
    }

    /// A commit's prediction, with its peaks explained. A stored run may lack that.
    pub fn explained(
        &mut self,
        commit: &Commit,
        cases: Option<&[Case]>,
        on_event: OnEvent,
    ) -> Result<Option<Arc<Run>>> {
        let Ok(run) = self.prediction(commit, cases, on_event)? else { return Ok(None) };
        let is_explained = run.records().any(|(_, record)| record.explanation.is_some());
        if is_explained || self.predicted.contains_key(&commit.id) {
            return Ok(Some(run));
        }
        Ok(self.predict(commit, cases, on_event)?.ok())
    }

    pub fn was_reused(&self, commit: &Commit) -> bool {
        self.reused.contains_key(&commit.id)
    }

    /// Whether a stored run is from another version of PyTorch, say, or has proved to be wrong.
    pub fn has_used_stale_run(&self) -> bool {
        for (stored_commit, stored) in &self.reused {
            for (commit, other) in self.predicted.iter().chain(&self.reused) {
                for (entry, position) in other.entries.iter().zip(match_cases(stored, other)) {
                    if let Some(position) = position
                        && let Some(old) = stored.entries[position].figure(Metric::PeakMemory)
                        && let Some(new) = entry.figure(Metric::PeakMemory)
                        && (old.gauge != new.gauge || (commit == stored_commit && old != new))
                    {
                        return true;
                    }
                }
            }
        }
        false
    }

    pub fn forget_stored_runs(&mut self) {
        self.stored = StoredRuns::none(self.request);
        self.reused.clear();
        self.predicted.clear();
    }

    fn prediction(
        &mut self,
        commit: &Commit,
        cases: Option<&[Case]>,
        on_event: OnEvent,
    ) -> Attempt<Arc<Run>> {
        if let Some(run) = self.predicted.get(&commit.id).or(self.reused.get(&commit.id)) {
            return Ok(Ok(run.clone()));
        }
        let Some(run) = self.stored.find(&commit.id, cases).map(Arc::new) else {
            return self.predict(commit, cases, on_event);
        };
        self.reused.insert(commit.id.clone(), run.clone());
        Ok(Ok(run))
    }

    /// Every prediction is explained, so that the last two need not be repeated.
    fn predict(
        &mut self,
        commit: &Commit,
        cases: Option<&[Case]>,
        on_event: OnEvent,
    ) -> Attempt<Arc<Run>> {
        let options = Options { explains: true, ..self.options(commit, cases) };
        let run = self.run_session(commit, &options, on_event)?.map(|finished| finished.new);
        if let Ok(run) = &run {
            self.predicted.insert(commit.id.clone(), run.clone());
        }
        Ok(run)
    }

    fn measure_in_turns(
        &mut self,
        commit: &Commit,
        cases: Option<&[Case]>,
        on_event: OnEvent,
    ) -> Attempt<Compared> {
        // One share is kept back for the steps that skipping adds. Each takes half of what is left.
        let extra_diffs = (self.made + 1).saturating_sub(self.planned_diffs) as u32;
        let shares = (self.planned_diffs + 1).saturating_mul(2usize.saturating_pow(extra_diffs));
        let comparison = Comparison {
            base: Checkout::Commit(self.good.id.clone()),
            allow: self.request.allow.clone(),
            strict: self.request.strict,
            memory_only: false,
            budget: self.request.budget,
            other_diffs: shares.min(1 << 20) - 1,
        };
        let options = Options { comparison: Some(comparison), ..self.options(commit, cases) };
        Ok(self.run_session(commit, &options, on_event)?.map(|finished| Compared {
            good: Arc::new(finished.base.expect("a comparison has a base")),
            other: finished.new,
            options: finished.diff_options,
        }))
    }

    fn run_session(
        &mut self,
        commit: &Commit,
        options: &Options,
        on_event: OnEvent,
    ) -> Attempt<Finished> {
        on_event(Event::TryingCommit(commit));
        let result = session::run(options, &self.request.backend, on_event);
        if sys::interrupted() {
            return Err(CommandError::Interrupted);
        }
        match result {
            Ok(finished) => {
                self.made += 1;
                Ok(Ok(finished))
            }
            Err(error) => reason_to_skip(error).map(Err),
        }
    }

    fn options(&self, commit: &Commit, cases: Option<&[Case]>) -> Options {
        let request = self.request;
        Options {
            spec_path: request.spec_path.clone(),
            checkout: Checkout::Commit(commit.id.clone()),
            needs_committed_code: true,
            filters: plan::filters_for(&request.filters, cases),
            cases: cases.map(<[Case]>::to_vec),
            overrides: request.overrides.clone(),
            card: request.card.clone(),
            database: Some(self.database.clone()),
            builds: self.builds.clone(),
            ..Options::default()
        }
    }
}

/// Each spec and each build of `runner` has its own.
fn database_in_cache(request: &Request) -> Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    path::absolute(&request.spec_path).map_err(CommandError::new)?.hash(&mut hasher);
    builder::source::program_fingerprint().hash(&mut hasher);
    let cache = Cache::locate()?;
    let database = cache.path(&format!("{DATABASE_PREFIX}{:016x}.db", hasher.finish()));
    cache.prune(DATABASE_PREFIX, &database, builder::MAX_IDLE_TIME);
    Ok(database)
}

/// What the search makes of a session's error: an interruption ends it, and any other is the commit's.
fn reason_to_skip(error: CommandError) -> Result<String> {
    match error {
        CommandError::Interrupted => Err(error),
        CommandError::InSpec { error, .. } => Ok(format!("its spec is invalid: {}", error.title)),
        CommandError::Plain { problem, .. } => {
            let first_line = problem.lines().next().unwrap_or_default();
            match problem.lines().find(|line| line.starts_with("error")) {
                Some(compile_error) => Ok(format!("it does not build: {compile_error}")),
                None => Ok(first_line.into()),
            }
        }
    }
}
