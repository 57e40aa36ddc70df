//! CSV with the rows of the database's `results` view: one for each metric of each case.

use std::io::{self, Write};

use crate::domain::case::Case;
use crate::domain::metric::Measurement;
use crate::domain::record::Record;
use crate::domain::run::Run;
use crate::report::escape;

const CASE_COLUMNS: [&str; 11] = [
    "run_id",
    "started_at",
    "experiment",
    "git_commit",
    "device",
    "model",
    "precision",
    "mode",
    "batch_size",
    "params",
    "outcome",
];
const METRIC_COLUMNS: [&str; 4] = ["metric", "value", "unit", "source"];

pub fn write(run: &Run, out: &mut dyn Write) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    write_row(&mut writer, &CASE_COLUMNS, &METRIC_COLUMNS)?;

    for (case, record) in run.records() {
        let case_fields = case_fields(run, case, record)?;
        // A case without figures still gets a row, which shows its outcome.
        if record.measurements.is_empty() {
            write_row(&mut writer, &case_fields, &[const { String::new() }; METRIC_COLUMNS.len()])?;
        }
        for figure in &record.measurements {
            write_row(&mut writer, &case_fields, &metric_fields(figure))?;
        }
    }
    writer.flush()
}

fn case_fields(
    run: &Run,
    case: &Case,
    record: &Record,
) -> io::Result<[String; CASE_COLUMNS.len()]> {
    Ok([
        run.info.id.to_string(),
        escape::spreadsheet(&run.info.started_at),
        escape::spreadsheet(&run.experiment.name),
        escape::spreadsheet(run.info.git_commit.as_deref().unwrap_or_default()),
        case.device.to_string(),
        escape::spreadsheet(case.model()),
        case.precision.to_string(),
        case.mode.to_string(),
        case.batch_size.map(|size| size.to_string()).unwrap_or_default(),
        escape::json(&serde_json::to_string(&case.definition.params)?).into_owned(),
        record.outcome.to_string(),
    ])
}

fn metric_fields(figure: &Measurement) -> [String; METRIC_COLUMNS.len()] {
    let gauge = &figure.gauge;
    [
        escape::spreadsheet(&gauge.metric),
        figure.value.to_string(),
        escape::spreadsheet(gauge.unit.name()),
        escape::spreadsheet(&gauge.source.to_string()),
    ]
}

fn write_row<Field: AsRef<[u8]>>(
    writer: &mut csv::Writer<&mut dyn Write>,
    case_fields: &[Field],
    metric_fields: &[Field],
) -> io::Result<()> {
    writer.write_record(case_fields.iter().chain(metric_fields)).map_err(into_io_error)
}

/// Keeps the kind of an I/O error, so that the caller can still recognize a closed pipe.
fn into_io_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}
