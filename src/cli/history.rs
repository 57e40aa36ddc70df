//! `runner history`.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::Failure;
use super::output::{self, ListFormat};
use super::runs::Database;
use crate::analysis::history::{self, Mark, Track};
use crate::analysis::tally::Conclusion;
use crate::domain::run::{Listing, RunInfo, sort_by_commit};
use crate::domain::units::count;
use crate::report::provenance::commit;
use crate::report::table::{Cell, Table, Tone};
use crate::report::text::Page;
use crate::spec::{SpecError, options};

/// With more cases than this, only the runs at which a case stepped are listed.
const FEW_CASES: usize = 8;

#[derive(clap::Args)]
pub struct Arguments {
    /// The results database
    db: PathBuf,
    /// Follow this metric over the runs, and mark where it stepped
    #[arg(long, value_name = "METRIC")]
    metric: Option<String>,
    /// Follow only the cases with this model, precision, mode, batch_size, device or param
    #[arg(long, value_name = "KEY=VALUE", requires = "metric")]
    only: Vec<String>,
    /// List every run of every case, however many cases there are
    #[arg(long, requires = "metric")]
    all: bool,
    /// The list's form
    #[arg(long, value_enum, ignore_case = true, default_value = "text")]
    format: ListFormat,
}

pub fn main(arguments: &Arguments) -> Result<Conclusion, Failure> {
    let database = Database::open(&arguments.db)?;
    let mut page = output::page();
    match (&arguments.metric, arguments.format) {
        (None, ListFormat::Json) => output::print_json(&database.runs)?,
        (None, ListFormat::Text) if database.runs.is_empty() => page.line("There is no run yet."),
        (None, ListFormat::Text) => page.table(&runs(&database.runs), true),
        (Some(metric), _) => follow(arguments, &database, metric, &mut page)?,
    }
    output::print(&page.finish())?;
    Ok(Conclusion::Passed)
}

fn runs(runs: &[Listing]) -> Table {
    Table::of(runs, usize::MAX, |Listing { info, experiment, cases }| {
        let partner = runs.iter().find(|other| info.paired_with.as_ref() == Some(&other.info.uuid));
        let notes = info
            .changes()
            .into_iter()
            .chain(partner.map(|other| format!("interleaved with #{}", other.info.id)));
        vec![
            ("Run", Cell::text(format!("#{}", info.id))),
            ("Started", Cell::text(&info.started_at)),
            ("Experiment", Cell::text(experiment)),
            ("Label", Cell::text(info.label.as_deref().unwrap_or_default())),
            ("Commit", Cell::text(commit(info).unwrap_or_default())),
            ("Device", Cell::text(info.device)),
            ("Planned cases", Cell::whole(Some(*cases as u64))),
            ("Status", Cell::text(info.status)),
            ("Notes", Cell::text(notes.collect::<Vec<_>>().join(", "))),
        ]
    })
}

fn follow(
    arguments: &Arguments,
    database: &Database,
    metric: &str,
    page: &mut Page,
) -> Result<(), Failure> {
    let known = database.store.metrics()?;
    let Some(metric) = known.iter().find(|known| known.eq_ignore_ascii_case(metric.trim())) else {
        let hint = SpecError::unknown("metric", metric, known.iter().map(String::as_str)).hint;
        return Err(Failure::with_hint(
            format!("no run in {} has the metric `{metric}`", arguments.db.display()),
            hint,
        ));
    };
    let mut infos: Vec<&RunInfo> = database.runs.iter().map(|run| &run.info).collect();
    sort_by_commit(&mut infos);
    let points =
        database.store.points(metric, &infos.iter().map(|info| info.id).collect::<Vec<_>>())?;
    let filter = options::filter(&arguments.only, points.iter().map(|point| &point.case))?;
    let tolerance = database.store.experiment(database.find(None, None)?.id)?.tolerance;
    let tracks =
        history::tracks(points.iter().filter(|point| filter.matches(&point.case)), tolerance);
    let info = |mark: &Mark| {
        &database.runs[database.runs.partition_point(|run| run.info.id < mark.point.run)].info
    };

    if let ListFormat::Json = arguments.format {
        return output::print_json(
            &tracks.iter().map(|track| track_json(track, info)).collect::<Vec<_>>(),
        );
    }
    let lists_all = arguments.all || tracks.len() <= FEW_CASES;
    let has_stepped = |track: &&Track| track.marks.iter().any(|mark| mark.is_worse.is_some());
    for track in tracks.iter().filter(|track| lists_all || has_stepped(track)) {
        let last = track.marks.len() - 1;
        let listed = track.marks.iter().enumerate().filter(|(index, mark)| {
            lists_all || [0, last].contains(index) || mark.is_worse.is_some()
        });
        let table = Table::of(listed, usize::MAX, |(_, mark)| {
            vec![
                ("Run", Cell::text(format!("#{}", mark.point.run))),
                ("Started", Cell::text(&info(mark).started_at)),
                ("Commit", Cell::text(commit(info(mark)).unwrap_or_default())),
                ("Overrides", Cell::text(info(mark).overrides.join(" "))),
                (metric.as_str(), Cell::figure(Some(&mark.point.figure))),
                ("Change", Cell::relative(mark.relative)),
                (
                    "Step",
                    step(mark)
                        .map(|(text, tone)| Cell::toned(format!("stepped: {text}"), tone))
                        .unwrap_or_default(),
                ),
            ]
        });
        page.section(
            &format!(
                "{}, on {} ({})",
                track.case, track.case.device, track.marks[0].point.experiment
            ),
            &table,
        );
    }
    page.heading(&format!(
        "{metric} stepped in {} of {}",
        tracks.iter().filter(has_stepped).count(),
        count(tracks.len(), "case")
    ));
    if !lists_all {
        page.line("Only steps are listed, with the first and last runs. --only narrows the cases, and --all lists everything.");
    }
    Ok(())
}

fn step(mark: &Mark) -> Option<(&'static str, Tone)> {
    mark.is_worse
        .map(|is_worse| if is_worse { ("worse", Tone::Bad) } else { ("better", Tone::Good) })
}

fn track_json<'a>(track: &Track, info: impl Fn(&Mark) -> &'a RunInfo) -> Value {
    let point = |mark: &Mark| {
        let (run, figure) = (info(mark), &mark.point.figure);
        json!({
            "run": run.id, "started_at": run.started_at, "git_commit": run.git_commit, "git_dirty": run.git_dirty,
            "value": figure.value, "unit": figure.gauge.unit, "source": figure.gauge.source,
            "few_samples": figure.few_samples, "change": mark.relative, "step": step(mark).map(|(text, _)| text),
        })
    };
    json!({ "case": track.case, "points": track.marks.iter().map(point).collect::<Vec<_>>() })
}
