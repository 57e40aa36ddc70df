//! Writes a run's Markdown and HTML reports to files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use minijinja::value::Serde;
use minijinja::{Value, context};

use super::report_file::{self, Author};
use crate::domain::metric::Metric;
use crate::domain::named::Named;
use crate::domain::run::{Listing, Run, RunInfo, sort_by_commit};
use crate::error::{CommandError, Result};
use crate::report::charts::History;
use crate::report::json;
use crate::report::templates::Templates;
use crate::report::view::Report;
use crate::store::Store;

const REPORT_EXTENSIONS: [&str; 2] = ["md", "html"];
/// The history charts go back this many runs, or fewer if those have too many cases.
const MAX_HISTORY_RUNS: usize = 30;
const MAX_HISTORY_CASES: usize = 200_000;

/// Refuses a database that its own report would replace.
pub fn check_database_name(database: &Path) -> Result<()> {
    let extension = database.extension().unwrap_or_default();
    if REPORT_EXTENSIONS.iter().any(|report| extension == *report) {
        return Err(CommandError::with_hint(
            format!("a report would replace {}", database.display()),
            "end the database's name in .db",
        ));
    }
    Ok(())
}

/// Where a run's reports go: beside the database or into `folder`, and named after the database.
pub fn paths(database: &Path, folder: Option<&Path>, is_prediction: bool) -> [PathBuf; 2] {
    let folder = folder.or(database.parent()).unwrap_or(Path::new(""));
    REPORT_EXTENSIONS.map(|extension| {
        let mut name = database.file_stem().unwrap_or_default().to_owned();
        if is_prediction {
            name.push(".predicted");
        }
        name.push(format!(".{extension}"));
        folder.join(name)
    })
}

/// Refuses to go on if one of the `reports` is, under whatever name, one of the `inputs`.
pub fn check_inputs(reports: &[PathBuf], inputs: &[PathBuf]) -> Result<()> {
    for report in reports {
        let Ok(file) = report.canonicalize() else { continue };
        for input in inputs {
            if input.canonicalize().is_ok_and(|input| input == file) {
                return Err(CommandError::with_hint(
                    format!("a report would replace {}, which is an input", report.display()),
                    "reports are named after the database, so rename one of the two, or keep them \
                     in different folders",
                ));
            }
        }
    }
    Ok(())
}

/// What came of writing a run's reports.
pub struct Written {
    pub paths: [PathBuf; 2],
    /// One for each file that was moved aside to make room.
    pub warnings: Vec<String>,
}

/// Writes both reports to their [`paths`].
pub fn write(
    run: &Arc<Run>,
    store: &Store,
    templates: &Templates,
    database: &Path,
    folder: Option<&Path>,
) -> Result<Written> {
    check_database_name(database)?;
    // Both are rendered first, so that a mistake in one template replaces neither file.
    let texts = render(run, store, templates)?;
    let paths = paths(database, folder, run.is_prediction());
    let mut inputs = templates.user_files();
    inputs.push(database.into());
    inputs.push(PathBuf::from(&run.info.spec_path));
    check_inputs(&paths, &inputs)?;

    let author = if templates.are_built_in() { Author::BuiltIn } else { Author::User };
    let mut warnings = Vec::new();
    for (path, text) in paths.iter().zip(texts) {
        match report_file::write(path, &text, author) {
            Ok(None) => {}
            Ok(Some(new_path)) => warnings.push(format!(
                "{} was not a report as runner left it, so it was moved to {}",
                path.display(),
                new_path.display()
            )),
            Err(error) => {
                let mut problem = format!("cannot write {}: {error}", path.display());
                for warning in warnings {
                    problem += &format!("\n  = note: {warning}");
                }
                let hint = format!(
                    "the results are safe; `runner report {} --out DIR` writes them elsewhere",
                    database.display()
                );
                return Err(CommandError::with_hint(problem, hint));
            }
        }
    }
    Ok(Written { paths, warnings })
}

/// The text of each report, in the order of [`REPORT_EXTENSIONS`].
fn render(run: &Arc<Run>, store: &Store, templates: &Templates) -> Result<Vec<String>> {
    let report = Report::new(run, &load_history(run, store)?);
    // Only users' templates read the cases. A run can have 100,000, so each is made on demand.
    let cases = Value::make_object_iterable(run.clone(), |run| {
        Box::new(run.entries.iter().map(|entry| Value::from(Serde(json::of_case(run, entry)))))
    });

    let mut texts = Vec::new();
    for extension in REPORT_EXTENSIONS {
        let template = format!("report.{extension}");
        texts.push(templates.render_with(
            &template,
            &report,
            context! { cases => cases.clone() },
        )?);
    }
    Ok(texts)
}

/// The peaks of this run, and of the latest runs before it of the same experiment and device.
fn load_history(run: &Run, store: &Store) -> Result<History> {
    let mut listings = store.runs()?;
    listings.retain(|listing| belongs_in_history(listing, run));
    listings.sort_by(|a, b| a.info.started_at.cmp(&b.info.started_at));

    let mut recent: Vec<&RunInfo> = Vec::new();
    let mut cases = 0;
    for listing in listings.iter().rev().take(MAX_HISTORY_RUNS) {
        cases += listing.cases;
        if cases > MAX_HISTORY_CASES {
            break;
        }
        recent.push(&listing.info);
    }
    sort_by_commit(&mut recent);

    // A single run has no history to draw.
    let mut peaks = Vec::new();
    if recent.len() > 1 {
        let ids: Vec<u64> = recent.iter().map(|info| info.id).collect();
        peaks = store.points(Metric::PeakMemory.name(), &ids)?;
    }
    Ok(History { peaks, runs: recent.into_iter().cloned().collect() })
}

/// An earlier run with `--set` measured other models than the spec's, so it is left out.
fn belongs_in_history(listing: &Listing, run: &Run) -> bool {
    let other = &listing.info;
    listing.experiment == run.experiment.name
        && other.device == run.info.device
        && (&other.started_at, other.id) <= (&run.info.started_at, run.info.id)
        && (other.overrides.is_empty() || other.id == run.info.id)
}
