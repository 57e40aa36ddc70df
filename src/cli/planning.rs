//! From a session's specs to its runs, before any case has run.

use super::Failure;
use super::against::Baseline;
use super::devices::Devices;
use super::session::SessionArguments;
use super::spec_file::{SpecArguments, SpecFile};
use crate::domain::run::{Entry, Run, RunInfo, Status};
use crate::git::Repository;
use crate::kinds::CANDLE_VERSION;
use crate::spec::Plan;

/// Variables that start like this change candle's or the allocator's behaviour.
const RECORDED_VARIABLES: [&str; 8] = [
    "CANDLE_",
    "MALLOC_",
    "GLIBC_TUNABLES",
    "LD_PRELOAD",
    "CUDA_VISIBLE_DEVICES",
    "CUDA_MODULE_LOADING",
    "CUDA_LAUNCH_BLOCKING",
    "CUBLAS_",
];

pub fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

/// The baseline's run, if there is one, and the working tree's.
pub fn runs(
    arguments: &SessionArguments,
    file: &SpecFile,
    baseline: Option<&Baseline>,
    devices: &Devices,
) -> Result<(Option<Run>, Run), Failure> {
    let SpecArguments { spec: path, only, set } = &arguments.spec;
    let device = devices.fleet.device();
    let plan = file.plan(device, only)?;
    let repository = Repository::holding(path);
    let git_commit = repository.commit("HEAD");
    let variables = std::env::vars_os()
        .map(|(name, value)| (name.display().to_string(), value.display().to_string()));
    let mut info = RunInfo {
        id: 0,
        uuid: uuid::Uuid::new_v4().to_string(),
        label: arguments.label.clone(),
        started_at: now(),
        finished_at: None,
        status: Status::Unfinished,
        device,
        spec_path: path.display().to_string(),
        spec_text: file.text.clone(),
        git_dirty: git_commit.as_ref().and_then(|_| repository.is_dirty(path)),
        git_commit,
        runner_version: env!("CARGO_PKG_VERSION").into(),
        candle_version: CANDLE_VERSION.into(),
        filters: only.clone(),
        overrides: set.clone(),
        strict: arguments.strict,
        environment: variables
            .filter(|(name, _)| RECORDED_VARIABLES.iter().any(|start| name.starts_with(start)))
            .collect(),
        warnings: devices.warnings.clone(),
        paired_with: None,
        shard: arguments.shard,
        code: None,
        hardware: Some(devices.fleet.lanes[0].machine.title()),
        joins: Vec::new(),
    };
    let base = baseline.map(|baseline| {
        let mut base_plan = baseline.file.spec.whole_plan(device);
        base_plan.cases.retain(|case| plan.filter.matches(case));
        let info = RunInfo {
            uuid: uuid::Uuid::new_v4().to_string(),
            label: None,
            spec_text: baseline.file.text.clone(),
            git_commit: Some(baseline.commit.clone()),
            git_dirty: Some(false),
            overrides: baseline.overrides.clone(),
            paired_with: Some(info.uuid.clone()),
            ..info.clone()
        };
        start(info, base_plan)
    });
    info.paired_with = base.as_ref().map(|base| base.info.uuid.clone());
    Ok((base, start(info, plan)))
}

fn start(info: RunInfo, plan: Plan) -> Run {
    let own = plan
        .cases
        .into_iter()
        .enumerate()
        .filter(|(position, _)| info.shard.is_none_or(|shard| shard.has(*position)));
    let entries = own.map(|(_, case)| Entry { case, record: None }).collect();
    Run { info, experiment: plan.experiment, entries, judgements: Vec::new() }
}
