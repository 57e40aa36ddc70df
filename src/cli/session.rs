//! What `run` and `predict` share: plan, store, execute, judge, report.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::against::{self, AgainstArguments, Baseline};
use super::devices::Devices;
use super::output::{self, Format};
use super::preparation::{Preparation, Setups};
use super::spec_file::{SpecArguments, SpecFile};
use super::{Failure, execution, files, runs, summary};
use crate::analysis::diff::Diff;
use crate::analysis::tally::{Conclusion, Tally};
use crate::analysis::verdicts;
use crate::domain::preset::Preset;
use crate::domain::run::{Entry, Run, RunInfo, Status};
use crate::git::Repository;
use crate::report::templates::Templates;
use crate::spec::Plan;
use crate::store::Store;
use crate::workloads::CANDLE_VERSION;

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

#[derive(clap::Args)]
pub struct SessionArguments {
    #[command(flatten)]
    pub spec: SpecArguments,
    /// The database that the run is added to [default: results/<name>.db]
    #[arg(long, value_name = "FILE")]
    db: Option<PathBuf>,
    /// A name for the run
    #[arg(long, value_name = "NAME", value_parser = runs::label)]
    label: Option<String>,
    /// Fail on skipped and inconclusive verdicts too
    #[arg(long)]
    strict: bool,
    /// The summary's form
    #[arg(long, value_enum, ignore_case = true, default_value = "text")]
    format: Format,
    /// Show no progress
    #[arg(long, short)]
    pub quiet: bool,
    #[command(flatten)]
    against: AgainstArguments,
}

/// The specs of a session, read and found valid.
pub struct Session<'a> {
    arguments: &'a SessionArguments,
    pub file: SpecFile,
    baseline: Option<Baseline>,
}

impl<'a> Session<'a> {
    /// `card` replaces the target's, on both sides.
    pub fn open(arguments: &'a SessionArguments, card: Option<&Preset>) -> Result<Self, Failure> {
        let mut file = SpecFile::load(&arguments.spec.spec, &arguments.spec.set)?;
        let mut baseline = arguments.against.baseline(&arguments.spec)?;
        if let Some(card) = card {
            file.spec.replace_card(card);
            baseline.iter_mut().for_each(|baseline| baseline.file.spec.replace_card(card));
        }
        Ok(Self { arguments, file, baseline })
    }

    pub fn pins_a_gpu(&self) -> bool {
        self.file.spec.pins_a_gpu()
            || self.baseline.as_ref().is_some_and(|baseline| baseline.file.spec.pins_a_gpu())
    }

    pub fn carry_out(&self, devices: &Devices) -> Result<Conclusion, Failure> {
        let arguments = self.arguments;
        let (mut base, mut run) = self.plan(devices)?;
        let allowance = base
            .as_ref()
            .map(|base| against::allowance(&arguments.against.allow, base, &run))
            .transpose()?
            .flatten();
        let database = arguments
            .db
            .clone()
            .unwrap_or_else(|| Path::new("results").join(format!("{}.db", run.experiment.name)));
        files::check_database_name(&database)?;
        let setups = self.prepare(base.as_ref(), &run, devices)?;
        let store = Store::create(&database)?;
        base.iter_mut().chain([&mut run]).try_for_each(|run| store.add_run(run))?;
        devices.warnings.iter().for_each(|warning| output::say(&format!("warning: {warning}")));

        let executed = execution::execute(
            base.as_mut(),
            &mut run,
            &setups,
            &devices.fleet,
            &store,
            &arguments.against,
            arguments.quiet,
        );
        let stored = base.iter_mut().chain([&mut run]).try_for_each(|run| store.catch_up(end(run)));
        match executed {
            Ok(()) | Err(Failure::Interrupted) => stored?,
            Err(failure) => return Err(failure),
        }

        let (run, templates) = (Arc::new(run), Templates::new(None)?);
        let reports = files::write_reports(&run, &store, &templates, &database, None);
        let diff = base.as_ref().map(|base| Diff::new(base, &run, allowance.as_ref()));
        summary::print(&run, diff.as_ref(), &templates, arguments.format)?;
        let reports: Vec<_> = reports?.iter().map(|path| path.display().to_string()).collect();
        if !arguments.quiet {
            let ids: Vec<_> =
                base.iter().chain([&*run]).map(|run| format!("run #{}", run.info.id)).collect();
            output::say(&format!(
                "Stored {} in {}, and wrote {}",
                ids.join(" and "),
                database.display(),
                reports.join(" and ")
            ));
        }
        Ok(Tally::of(&run)
            .conclusion(&run)
            .max(diff.map_or(Conclusion::Passed, |diff| diff.conclusion())))
    }

    /// The setups of the baseline's run and of the working tree's.
    fn prepare(
        &self,
        base: Option<&Run>,
        run: &Run,
        devices: &Devices,
    ) -> Result<[Setups; 2], Failure> {
        let spec = &self.arguments.spec.spec;
        let spec =
            spec.canonicalize().or_else(|_| std::path::absolute(spec)).map_err(Failure::new)?;
        let own = spec.parent().unwrap_or(&spec).to_owned();
        let within =
            |folders| Preparation { fleet: &devices.fleet, folders, quiet: self.arguments.quiet };
        let new = within(vec![own.clone()]).of(run)?;
        let base = base
            .zip(self.baseline.as_ref())
            .map(|(run, baseline)| within(vec![baseline.folder.clone(), own]).of(run));
        Ok([base.transpose()?.unwrap_or_default(), new])
    }

    /// The baseline's run, if there is one, and the working tree's.
    fn plan(&self, devices: &Devices) -> Result<(Option<Run>, Run), Failure> {
        let SpecArguments { spec: path, only, set } = &self.arguments.spec;
        let device = devices.fleet.device();
        let plan = self.file.plan(device, only)?;
        let repository = Repository::holding(path);
        let git_commit = repository.commit("HEAD");
        let variables = std::env::vars_os()
            .map(|(name, value)| (name.display().to_string(), value.display().to_string()));
        let mut info = RunInfo {
            id: 0,
            uuid: uuid::Uuid::new_v4().to_string(),
            label: self.arguments.label.clone(),
            started_at: now(),
            finished_at: None,
            status: Status::Unfinished,
            device,
            spec_path: path.display().to_string(),
            spec_text: self.file.text.clone(),
            git_dirty: git_commit.as_ref().and_then(|_| repository.is_dirty(path)),
            git_commit,
            runner_version: env!("CARGO_PKG_VERSION").into(),
            candle_version: CANDLE_VERSION.into(),
            filters: only.clone(),
            overrides: set.clone(),
            strict: self.arguments.strict,
            environment: variables
                .filter(|(name, _)| RECORDED_VARIABLES.iter().any(|start| name.starts_with(start)))
                .collect(),
            warnings: devices.warnings.clone(),
            paired_with: None,
            shard: None,
            code: None,
            hardware: None,
        };
        let base = self.baseline.as_ref().map(|baseline| {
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
}

fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

fn start(info: RunInfo, plan: Plan) -> Run {
    let entries = plan.cases.into_iter().map(|case| Entry { case, record: None }).collect();
    Run { info, experiment: plan.experiment, entries, judgements: Vec::new() }
}

fn end(run: &mut Run) -> &Run {
    let is_whole = run.entries.iter().all(|entry| entry.record.is_some());
    run.info.status = if is_whole { Status::Finished } else { Status::Interrupted };
    run.info.finished_at = Some(now());
    run.judgements = verdicts::judge(run);
    run
}
