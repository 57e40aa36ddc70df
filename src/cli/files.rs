//! Where reports go, and writing them so that a reader never sees half of one.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use minijinja::value::Serde;
use minijinja::{Value, context};

use super::Failure;
use crate::domain::metric::Metric;
use crate::domain::named::Named;
use crate::domain::run::{Listing, Run, sort_by_commit};
use crate::report::charts::History;
use crate::report::document;
use crate::report::templates::Templates;
use crate::report::view::Report;
use crate::store::Store;
use crate::sys::atomic_file;

/// How far back the history charts go.
const HISTORY_RUNS: usize = 30;
const HISTORY_CASES: usize = 200_000;
const EXTENSIONS: [&str; 2] = ["md", "html"];

/// Refuses a database that its own report would replace.
pub fn check_database_name(database: &Path) -> Result<(), Failure> {
    match database
        .extension()
        .is_some_and(|extension| EXTENSIONS.iter().any(|report| extension == *report))
    {
        true => Err(Failure::with_hint(
            format!("a report would replace {}", database.display()),
            "end the database's name in .db",
        )),
        false => Ok(()),
    }
}

/// Writes both reports under the database's stem, beside it or into `folder`.
pub fn write_reports(
    run: &Arc<Run>,
    store: &Store,
    templates: &Templates,
    database: &Path,
    folder: Option<&Path>,
) -> Result<Vec<PathBuf>, Failure> {
    check_database_name(database)?;
    let folder = folder.or(database.parent()).unwrap_or(Path::new(""));
    let report = Report::new(run, &history(run, store)?);
    // Ours do not use these, and a run can have 100,000, so each is made only if a template asks.
    let cases = Value::make_object_iterable(run.clone(), |run| {
        Box::new(run.entries.iter().map(|entry| Value::from(Serde(document::case(run, entry)))))
    });
    let mut files = Vec::new();
    for extension in EXTENSIONS {
        let mut name = database.file_stem().unwrap_or_default().to_owned();
        name.push(format!("{}.{extension}", if run.is_prediction() { ".predicted" } else { "" }));
        files.push((
            folder.join(name),
            templates.render_with(
                &format!("report.{extension}"),
                &report,
                context! { cases => cases.clone() },
            )?,
        ));
    }
    for (path, text) in &files {
        atomic_file::write(path, text).map_err(|error| {
            let hint = format!(
                "the results are safe; `runner report {} --out DIR` writes them elsewhere",
                database.display()
            );
            Failure::with_hint(format!("cannot write {}: {error}", path.display()), hint)
        })?;
    }
    Ok(files.into_iter().map(|(path, _)| path).collect())
}

/// This run and the latest before it of the same experiment and device, as the spec has them.
fn history(run: &Run, store: &Store) -> Result<History, Failure> {
    let is_alike = |other: &Listing| {
        let Listing { info, experiment, .. } = other;
        (experiment, info.device) == (&run.experiment.name, run.info.device)
            && (&info.started_at, info.id) <= (&run.info.started_at, run.info.id)
            && (info.overrides.is_empty() || info.id == run.info.id)
    };
    let mut listings: Vec<Listing> = store.runs()?.into_iter().filter(is_alike).collect();
    listings.sort_by(|a, b| a.info.started_at.cmp(&b.info.started_at));
    let mut cases = 0;
    let recent = listings.into_iter().rev().take(HISTORY_RUNS).take_while(|listing| {
        cases += listing.cases;
        cases <= HISTORY_CASES
    });
    let recent: Vec<_> = recent.map(|listing| listing.info).collect();
    let mut runs: Vec<_> = recent.iter().collect();
    sort_by_commit(&mut runs);
    let runs: Vec<_> = runs.into_iter().cloned().collect();
    let ids: Vec<u64> = runs.iter().map(|info| info.id).filter(|_| runs.len() > 1).collect();
    Ok(History { peaks: store.points(Metric::PeakMemory.name(), &ids)?, runs })
}
