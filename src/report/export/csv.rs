//! The rows of the `results` view, for one run.

use std::io::{self, Write};

use crate::domain::run::Run;
use crate::report::escape;

const HEADER: [&str; 15] = [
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
    "metric",
    "value",
    "unit",
    "source",
];

pub fn write(run: &Run, out: &mut dyn Write) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    // Keeps the kind of the error, so that a closed pipe is still known for one.
    let mut row = |fields: &mut dyn Iterator<Item = &str>| {
        writer.write_record(fields).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => io::Error::other(format!("{other:?}")),
        })
    };
    row(&mut HEADER.into_iter())?;
    for (case, record) in run.records() {
        let about = [
            run.info.id.to_string(),
            escape::spreadsheet(&run.info.started_at),
            escape::spreadsheet(&run.experiment.name),
            escape::spreadsheet(run.info.git_commit.as_deref().unwrap_or_default()),
            case.device.to_string(),
            escape::spreadsheet(case.model()),
            case.precision.to_string(),
            case.mode.to_string(),
            case.batch_size.map(|size| size.to_string()).unwrap_or_default(),
            serde_json::to_string(&case.definition.params)?,
            record.outcome.to_string(),
        ];
        let figures = record.measurements.iter().map(|figure| {
            let gauge = &figure.gauge;
            let text = escape::spreadsheet;
            [
                text(&gauge.metric),
                figure.value.to_string(),
                text(gauge.unit.name()),
                text(&gauge.source.to_string()),
            ]
        });
        for figure in figures.chain(record.measurements.is_empty().then(Default::default)) {
            row(&mut about.iter().chain(&figure).map(String::as_str))?;
        }
    }
    writer.flush()
}
