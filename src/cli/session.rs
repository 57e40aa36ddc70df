//! Carries a plan out: store, execute, judge, report.

use std::path::{Path, PathBuf};

use super::devices::Devices;
use super::output::{self, Format};
use super::progress::Progress;
use super::spec_file::{SpecArguments, SpecFile};
use super::{Failure, files, runs};
use crate::analysis::tally::{Conclusion, Tally};
use crate::analysis::verdicts;
use crate::domain::case::Case;
use crate::domain::run::{Entry, Run, RunInfo, Status};
use crate::executor::{self, Event, Fleet, Lane};
use crate::git::Repository;
use crate::report::templates::Templates;
use crate::report::view::Summary;
use crate::report::{document, text};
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
    pub db: Option<PathBuf>,
    /// A name for the run
    #[arg(long, value_name = "NAME", value_parser = runs::label)]
    pub label: Option<String>,
    /// Fail on skipped and inconclusive verdicts too
    #[arg(long)]
    pub strict: bool,
    /// The summary's form
    #[arg(long, value_enum, ignore_case = true, default_value = "text")]
    pub format: Format,
    /// Show no progress
    #[arg(long, short)]
    pub quiet: bool,
}

pub fn carry_out(
    arguments: &SessionArguments,
    file: &SpecFile,
    devices: &Devices,
) -> Result<Conclusion, Failure> {
    let mut run = plan_run(arguments, file, devices)?;
    let default_database = || Path::new("results").join(format!("{}.db", run.experiment.name));
    let database = arguments.db.clone().unwrap_or_else(default_database);
    files::check_database_name(&database)?;
    let store = Store::create(&database)?;
    store.add_run(&mut run)?;
    devices.warnings.iter().for_each(|warning| output::say(&format!("warning: {warning}")));

    let executed = execute(&mut run, &devices.fleet, &store, arguments.quiet);
    end(&mut run);
    let stored = store.end_run(&run);
    match executed {
        Ok(()) | Err(Failure::Interrupted) => stored?,
        Err(failure) => return Err(failure),
    }

    let templates = Templates::built_in();
    let reports = files::write_reports(&run, &templates, &database, None);
    print_summary(&run, &templates, arguments.format)?;
    let reports: Vec<_> = reports?.iter().map(|path| path.display().to_string()).collect();
    if !arguments.quiet {
        output::say(&format!(
            "Stored run #{} in {}, and wrote {}",
            run.info.id,
            database.display(),
            reports.join(" and ")
        ));
    }
    Ok(Tally::of(&run).conclusion(&run))
}

fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

fn plan_run(
    arguments: &SessionArguments,
    file: &SpecFile,
    devices: &Devices,
) -> Result<Run, Failure> {
    let SpecArguments { spec: path, only, set } = &arguments.spec;
    let plan = file.plan(devices.fleet.device(), only)?;
    let repository = Repository::holding(path);
    let git_commit = repository.commit("HEAD");
    let variables = std::env::vars_os()
        .map(|(name, value)| (name.display().to_string(), value.display().to_string()));
    let info = RunInfo {
        id: 0,
        uuid: uuid::Uuid::new_v4().to_string(),
        label: arguments.label.clone(),
        started_at: now(),
        finished_at: None,
        status: Status::Unfinished,
        device: devices.fleet.device(),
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
    };
    let entries = plan.cases.into_iter().map(|case| Entry { case, record: None }).collect();
    Ok(Run { info, experiment: plan.experiment, entries, judgements: Vec::new() })
}

fn execute(run: &mut Run, fleet: &Fleet, store: &Store, quiet: bool) -> Result<(), Failure> {
    let cases: Vec<Case> = run.entries.iter().map(|entry| entry.case.clone()).collect();
    let mut progress = Progress::new(cases.len(), quiet);
    let work = |lane: &Lane, index: usize| fleet.run(lane, &run.experiment, &cases[index]);
    executor::schedule(&fleet.lanes, cases.len(), work, |event| {
        match event {
            Event::Started(index) => progress.started(&cases[index]),
            Event::Finished(index, mut record) => {
                store.add_record(run.info.id, index, &record)?;
                progress.finished(&cases[index], &record);
                // Only `show` needs the log, and it has the database.
                record.log = String::new();
                run.entries[index].record = Some(record);
            }
        }
        Ok(())
    })
}

fn end(run: &mut Run) {
    let is_whole = run.entries.iter().all(|entry| entry.record.is_some());
    run.info.status = if is_whole { Status::Finished } else { Status::Interrupted };
    run.info.finished_at = Some(now());
    run.judgements = verdicts::judge(run);
}

fn print_summary(run: &Run, templates: &Templates, format: Format) -> Result<(), Failure> {
    match format {
        Format::Text => {
            let mut page = output::page();
            text::summary(&Summary::brief(run), &mut page);
            output::print(&page.finish())
        }
        Format::Markdown => output::print(&templates.render("summary.md", &Summary::brief(run))?),
        Format::Json => output::print_json(&document::of(run)),
    }
}
