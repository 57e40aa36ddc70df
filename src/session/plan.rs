//! Turns each side's spec into a run whose cases have no records yet.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use jiff::Timestamp;
use uuid::Uuid;

use super::backend::Backend;
use super::options::Options;
use super::side::{CheckedOutSpec, Side, Sides};
use crate::domain::case::Case;
use crate::domain::run::{Entry, Run, RunInfo, Status};
use crate::domain::shard_code::ShardCode;
use crate::error::Result;
use crate::git::Repository;
use crate::kinds::CANDLE_VERSION;
use crate::spec::Plan;

/// Variables whose names start like this change a framework's or an allocator's behaviour.
const RECORDED_VARIABLES: [&str; 9] = [
    "CANDLE_",
    "MALLOC_",
    "GLIBC_TUNABLES",
    "LD_PRELOAD",
    "CUDA_VISIBLE_DEVICES",
    "CUDA_MODULE_LOADING",
    "CUDA_LAUNCH_BLOCKING",
    "CUBLAS_",
    "PYTORCH_",
];

/// The time, as the database stores it.
pub fn now() -> String {
    format_time(Timestamp::now())
}

fn format_time(time: Timestamp) -> String {
    format!("{time:.0}")
}

/// A version 7 UUID. The time in it orders the runs that start within one second.
fn run_uuid(start: Timestamp) -> String {
    let random = Uuid::new_v4().into_bytes();
    let random_bytes = random.last_chunk().expect("a UUID has 16 bytes");
    let milliseconds = start.as_millisecond().unsigned_abs();
    uuid::Builder::from_unix_timestamp_millis(milliseconds, random_bytes).into_uuid().to_string()
}

pub fn plan_runs<'a>(
    options: &Options,
    specs: &'a Sides<CheckedOutSpec>,
    backend: &Backend,
) -> Result<Sides<Side<'a>>> {
    let mut new_plan = specs.new.file.spec.plan(backend.device(), &options.filters)?;
    retain_cases(&mut new_plan, options.cases.as_deref());
    // Both sides have one start, so the new side is the newer by its id.
    let start = Timestamp::now();
    let mut new_info = describe_run(&specs.new, options, backend, start);

    let mut base = None;
    if let Some(spec) = &specs.base {
        // The filters were checked against the new side. The base may have no case that matches.
        let mut plan = spec.file.spec.whole_plan(backend.device());
        plan.cases.retain(|case| new_plan.filter.matches(case));
        retain_cases(&mut plan, options.cases.as_deref());
        let info = RunInfo {
            label: None,
            paired_with: Some(new_info.uuid.clone()),
            ..describe_run(spec, options, backend, start)
        };
        new_info.paired_with = Some(info.uuid.clone());
        base = Some(Side::new(spec, empty_run(info, plan)));
    }
    let new = Side::new(&specs.new, empty_run(new_info, new_plan));
    Ok(Sides { base, new })
}

/// Keeps only the wanted cases, if any are given.
pub fn retain_cases(plan: &mut Plan, wanted: Option<&[Case]>) {
    if let Some(wanted) = wanted {
        let keys: HashSet<_> = wanted.iter().map(Case::key).collect();
        plan.cases.retain(|case| keys.contains(&case.key()));
    }
}

/// The `--only` arguments of a run of some cases. By them, other commands see that it is partial.
pub fn filters_for(given: &[String], wanted: Option<&[Case]>) -> Vec<String> {
    if !given.is_empty() {
        return given.to_vec();
    }
    let models: BTreeSet<&str> = wanted.into_iter().flatten().map(Case::model).collect();
    models.into_iter().map(|model| format!("model={model}")).collect()
}

fn describe_run(
    spec: &CheckedOutSpec,
    options: &Options,
    backend: &Backend,
    start: Timestamp,
) -> RunInfo {
    let git = git_state(spec, options);
    RunInfo {
        id: 0,
        uuid: run_uuid(start),
        label: options.label.clone(),
        started_at: format_time(start),
        finished_at: None,
        status: Status::Unfinished,
        device: backend.device(),
        spec_path: options.spec_path.display().to_string(),
        spec_text: spec.file.text.clone(),
        git_commit: git.commit,
        git_dirty: git.is_dirty,
        runner_version: env!("CARGO_PKG_VERSION").into(),
        candle_version: CANDLE_VERSION.into(),
        filters: options.filters.clone(),
        overrides: spec.overrides.clone(),
        strict: options.strict,
        environment: recorded_environment(),
        warnings: backend.warnings().to_vec(),
        paired_with: None,
        shard: options.shard,
        shard_code: ShardCode::default(),
        code: None,
        hardware: backend.hardware(),
        joins: Vec::new(),
    }
}

/// Both are absent outside a repository.
struct GitState {
    commit: Option<String>,
    is_dirty: Option<bool>,
}

fn git_state(spec: &CheckedOutSpec, options: &Options) -> GitState {
    let repository = Repository::holding(&options.spec_path);
    let commit = match &spec.commit {
        Some(commit) => Some(commit.id.clone()),
        None => repository.commit("HEAD"),
    };
    let is_dirty = if commit.is_none() {
        None
    } else if options.spec_text.is_some() {
        // No commit has this spec.
        Some(true)
    } else if spec.commit.is_some() {
        Some(false)
    } else {
        repository.is_dirty(&options.spec_path)
    };
    GitState { commit, is_dirty }
}

pub fn recorded_environment() -> BTreeMap<String, String> {
    let mut environment = BTreeMap::new();
    for (name, value) in std::env::vars_os() {
        let name = name.display().to_string();
        if RECORDED_VARIABLES.iter().any(|prefix| name.starts_with(prefix)) {
            environment.insert(name, value.display().to_string());
        }
    }
    environment
}

/// A shard keeps only its own share of the plan's cases.
fn empty_run(info: RunInfo, plan: Plan) -> Run {
    let mut entries = Vec::new();
    for (position, case) in plan.cases.into_iter().enumerate() {
        if info.shard.is_none_or(|shard| shard.has(position)) {
            entries.push(Entry { case, record: None });
        }
    }
    Run { info, experiment: plan.experiment, entries, judgements: Vec::new() }
}
