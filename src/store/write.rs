//! Appending runs, and their cases as they finish.

use std::sync::Arc;

use rusqlite::{Connection, OptionalExtension, ToSql, params};

use super::columns::{Json, pack};
use super::details::Details;
use super::open::begin_writing;
use super::{Store, StoreError};
use crate::domain::case::Definition;
use crate::domain::named::Named;
use crate::domain::record::Record;
use crate::domain::run::Run;

impl Store {
    /// Stores runs as far as they have got, in one transaction, and gives each its id. The shards
    /// that one of them joins go.
    pub fn add_runs<'a>(
        &self,
        runs: impl IntoIterator<Item = &'a mut Run>,
    ) -> Result<(), StoreError> {
        self.attempt(|connection| {
            let transaction = begin_writing(connection)?;
            for run in runs {
                run.info.joins.iter().try_for_each(|shard| delete_run(&transaction, shard))?;
                run.info.id = insert_run(&transaction, run)?;
                insert_cases(&transaction, run)?;
                insert_missing_records(&transaction, run)?;
                update_ending(&transaction, run)?;
            }
            Ok(transaction.commit()?)
        })
    }

    /// Stores results in one transaction, each under its run's id and its case's position there.
    pub fn add_records(&self, records: &[(u64, usize, &Record)]) -> Result<(), StoreError> {
        self.attempt(|connection| {
            let transaction = begin_writing(connection)?;
            records.iter().try_for_each(|&(run, position, record)| {
                insert_record(&transaction, run, position, record)
            })?;
            Ok(transaction.commit()?)
        })
    }

    /// Brings a stored run up to date: the records that it lacks, how it ended, and its verdicts.
    pub fn update_run(&self, run: &Run) -> Result<(), StoreError> {
        self.attempt(|connection| {
            let transaction = begin_writing(connection)?;
            insert_missing_records(&transaction, run)?;
            update_ending(&transaction, run)?;
            Ok(transaction.commit()?)
        })
    }
}

fn delete_run(connection: &Connection, uuid: &str) -> rusqlite::Result<()> {
    let run = "SELECT id FROM runs WHERE uuid = ?";
    let cases = format!("SELECT id FROM cases WHERE run_id IN ({run})");
    let statements = [
        format!("DELETE FROM measurements WHERE case_id IN ({cases})"),
        format!("DELETE FROM repeats WHERE case_id IN ({cases})"),
        format!("DELETE FROM judgements WHERE run_id IN ({run})"),
        format!("DELETE FROM cases WHERE run_id IN ({run})"),
        "DELETE FROM runs WHERE uuid = ?".into(),
    ];
    statements.iter().try_for_each(|statement| connection.execute(statement, [uuid]).map(drop))
}

fn insert_run(connection: &Connection, run: &Run) -> rusqlite::Result<u64> {
    let info = &run.info;
    connection.query_row(
        "INSERT INTO runs (uuid, experiment, label, started_at, status, device, spec_path, git_commit, git_dirty,
                           runner_version, candle_version, filters, overrides, environment, warnings, strict,
                           paired_with, spec_text, plan, shard, code, hardware, joins)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
        params![
            info.uuid,
            run.experiment.name,
            info.label,
            info.started_at,
            info.status.name(),
            info.device.name(),
            info.spec_path,
            info.git_commit,
            info.git_dirty,
            info.runner_version,
            info.candle_version,
            Json(&info.filters),
            Json(&info.overrides),
            Json(&info.environment),
            Json(&info.warnings),
            info.strict,
            info.paired_with,
            info.spec_text,
            Json(&run.experiment),
            Json(&info.shard),
            info.code,
            info.hardware,
            Json(&info.joins),
        ],
        |row| row.get(0),
    )
}

fn insert_cases(connection: &Connection, run: &Run) -> rusqlite::Result<()> {
    let mut add_definition = connection
        .prepare("INSERT INTO definitions (model, kind, params, swept) VALUES (?, ?, ?, ?)")?;
    let mut add_case = connection.prepare(
        "INSERT INTO cases (run_id, position, definition_id, precision, mode, batch_size, device)
         VALUES (?, ?, ?, ?, ?, ?, ?)",
    )?;
    // The cases of one definition follow each other.
    let mut current: Option<(&Arc<Definition>, i64)> = None;
    for (position, case) in run.entries.iter().map(|entry| &entry.case).enumerate() {
        let definition = &case.definition;
        let id = match current {
            Some((same, id)) if Arc::ptr_eq(same, definition) => id,
            _ => add_definition.insert(params![
                definition.model,
                definition.kind,
                Json(&definition.params),
                Json(&definition.swept)
            ])?,
        };
        current = Some((definition, id));
        let (precision, mode, device) =
            (case.precision.name(), case.mode.name(), case.device.name());
        add_case.execute(params![
            run.info.id,
            position,
            id,
            precision,
            mode,
            case.batch_size,
            device
        ])?;
    }
    Ok(())
}

fn insert_missing_records(connection: &Connection, run: &Run) -> rusqlite::Result<()> {
    let mut query =
        connection.prepare("SELECT position FROM cases WHERE run_id = ? AND outcome IS NULL")?;
    let missing =
        query.query_map([run.info.id], |row| row.get(0))?.collect::<Result<Vec<usize>, _>>()?;
    for position in missing {
        if let Some(record) = run.entries.get(position).and_then(|entry| entry.record.as_ref()) {
            insert_record(connection, run.info.id, position, record)?;
        }
    }
    Ok(())
}

/// The id of the row that `select` finds, which `insert` adds if there is none.
fn intern(
    connection: &Connection,
    select: &str,
    insert: &str,
    values: &[&dyn ToSql],
) -> rusqlite::Result<i64> {
    match connection.prepare_cached(select)?.query_row(values, |row| row.get(0)).optional()? {
        Some(id) => Ok(id),
        None => connection.prepare_cached(insert)?.insert(values),
    }
}

fn insert_record(
    connection: &Connection,
    run: u64,
    position: usize,
    record: &Record,
) -> rusqlite::Result<()> {
    let machine = intern(
        connection,
        "SELECT id FROM machines WHERE description = ?",
        "INSERT INTO machines (description) VALUES (?)",
        params![Json(&record.machine)],
    )?;
    let mut update = connection.prepare_cached(
        "UPDATE cases SET machine_id = ?, outcome = ?, reason = ?, notes = ?, curves = ?, wall_time = ?, log = ?
         WHERE run_id = ? AND position = ? RETURNING id",
    )?;
    let Record { outcome, reason, notes, wall_time, log, .. } = record;
    let note_texts: Vec<&str> = notes.iter().map(|note| note.text.as_str()).collect();
    let values = params![
        machine,
        outcome.name(),
        reason,
        Json(note_texts),
        Json(Details::of(record)),
        wall_time,
        log,
        run,
        position
    ];
    let case: i64 = update.query_row(values, |row| row.get(0))?;

    let mut add_measurement =
        connection.prepare_cached("INSERT INTO measurements VALUES (?, ?, ?, ?, ?, ?, ?)")?;
    for (position, figure) in record.measurements.iter().enumerate() {
        let gauge = intern(
            connection,
            "SELECT id FROM gauges WHERE metric = ? AND unit = ? AND better = ? AND source = ?",
            "INSERT INTO gauges (metric, unit, better, source) VALUES (?, ?, ?, ?)",
            params![
                figure.gauge.metric,
                figure.gauge.unit.name(),
                figure.gauge.better.name(),
                figure.gauge.source.to_string()
            ],
        )?;
        let (low, high) = figure.interval.map(|interval| (interval.low, interval.high)).unzip();
        add_measurement.execute(params![
            case,
            position,
            gauge,
            figure.value,
            low,
            high,
            figure.few_samples
        ])?;
    }
    let mut add_repeat =
        connection.prepare_cached("INSERT INTO repeats VALUES (?, ?, ?, ?, ?, ?, ?, ?)")?;
    for (position, repeat) in record.repeats.iter().enumerate() {
        add_repeat.execute(params![
            case,
            position,
            repeat.warmups,
            repeat.stop.name(),
            repeat.crowded,
            repeat.count,
            repeat.median,
            pack(&repeat.samples)
        ])?;
    }
    Ok(())
}

fn update_ending(connection: &Connection, run: &Run) -> rusqlite::Result<()> {
    let info = &run.info;
    connection.execute(
        "UPDATE runs SET status = ?, finished_at = ?, warnings = ?, strict = ? WHERE id = ?",
        params![info.status.name(), info.finished_at, Json(&info.warnings), info.strict, info.id],
    )?;
    connection.execute("DELETE FROM judgements WHERE run_id = ?", [info.id])?;
    let mut add =
        connection.prepare("INSERT INTO judgements VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
    for (position, judgement) in run.judgements.iter().enumerate() {
        let threshold = &run.experiment.thresholds[judgement.threshold];
        add.execute(params![
            info.id,
            position,
            judgement.threshold,
            threshold.name,
            threshold.level.name(),
            judgement.case,
            judgement.verdict.name(),
            judgement.value,
            judgement.reason,
            Json(&judgement.evidence),
        ])?;
    }
    Ok(())
}
