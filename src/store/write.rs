//! Appending runs, and their cases as they finish.

use std::sync::Arc;

use rusqlite::{Connection, params};

use super::columns::Json;
use super::connection::Store;
use super::error::StoreError;
use super::shard_column::ShardColumn;
use super::write_record::{insert_record, update_details};
use crate::domain::case::Definition;
use crate::domain::named::Named;
use crate::domain::record::Record;
use crate::domain::run::Run;

const INSERT_RUN: &str = "
    INSERT INTO runs (
        id, uuid, experiment, label, started_at, status, device, spec_path, git_commit, git_dirty,
        runner_version, candle_version, filters, overrides, environment, warnings, strict,
        paired_with, spec_text, plan, shard, code, hardware, joins
    )
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
    RETURNING id";

const INSERT_DEFINITION: &str =
    "INSERT INTO definitions (model, kind, params, swept) VALUES (?, ?, ?, ?)";

const INSERT_CASE: &str = "
    INSERT INTO cases (run_id, position, definition_id, precision, mode, batch_size, device)
    VALUES (?, ?, ?, ?, ?, ?, ?)";

const INSERT_JUDGEMENT: &str = "
    INSERT INTO judgements (
        run_id, position, threshold_index, threshold, level, case_position, verdict, value, reason,
        evidence
    )
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";

impl Store {
    /// Stores runs as far as they have got, in one transaction, and gives each its id. A run that
    /// joins shards replaces them.
    pub fn add_runs<'a>(
        &self,
        runs: impl IntoIterator<Item = &'a mut Run>,
    ) -> Result<(), StoreError> {
        self.write(|connection| {
            for run in runs {
                for shard_uuid in &run.info.joins {
                    delete_run(connection, shard_uuid)?;
                }
                run.info.id = insert_run(connection, run, None)?;
                insert_cases(connection, run)?;
                bring_up_to_date(connection, run)?;
            }
            Ok(())
        })
    }

    /// Stores a run in place of an earlier copy of it, whose id it must have.
    pub fn replace_run(&self, run: &Run) -> Result<(), StoreError> {
        self.write(|connection| {
            delete_run(connection, &run.info.uuid)?;
            insert_run(connection, run, Some(run.info.id))?;
            insert_cases(connection, run)?;
            Ok(bring_up_to_date(connection, run)?)
        })
    }

    /// Stores records in one transaction, each under its run's id and its case's position there.
    pub fn add_records(&self, records: &[(u64, usize, &Record)]) -> Result<(), StoreError> {
        self.write(|connection| {
            for &(run_id, position, record) in records {
                insert_record(connection, run_id, position, record)?;
            }
            Ok(())
        })
    }

    /// Stores what was found out about a case after its record was stored, such as its explanation.
    pub fn update_details(
        &self,
        run_id: u64,
        position: usize,
        record: &Record,
    ) -> Result<(), StoreError> {
        self.write(|connection| Ok(update_details(connection, run_id, position, record)?))
    }

    /// Brings a stored run up to date: the records that it lacks, how it ended, and its verdicts.
    pub fn update_run(&self, run: &Run) -> Result<(), StoreError> {
        self.write(|connection| Ok(bring_up_to_date(connection, run)?))
    }
}

fn bring_up_to_date(connection: &Connection, run: &Run) -> rusqlite::Result<()> {
    insert_missing_records(connection, run)?;
    update_status(connection, run)?;
    replace_judgements(connection, run)
}

/// Does nothing if no run has this UUID.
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
    for statement in &statements {
        connection.execute(statement, [uuid])?;
    }
    Ok(())
}

/// Gives the new row's id. Without `id`, that is one which the database has never used.
fn insert_run(connection: &Connection, run: &Run, id: Option<u64>) -> rusqlite::Result<u64> {
    let info = &run.info;
    let values = params![
        id,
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
        Json(ShardColumn::of(info)),
        info.code,
        info.hardware,
        Json(&info.joins),
    ];
    connection.query_row(INSERT_RUN, values, |row| row.get(0))
}

/// Gives every case a row, with no record in it yet.
fn insert_cases(connection: &Connection, run: &Run) -> rusqlite::Result<()> {
    let mut insert_case = connection.prepare(INSERT_CASE)?;
    let mut definition_id = 0;
    for (position, entry) in run.entries.iter().enumerate() {
        let case = &entry.case;
        // The cases of one definition follow each other, and share its row.
        let starts_definition = position == 0
            || !Arc::ptr_eq(&run.entries[position - 1].case.definition, &case.definition);
        if starts_definition {
            definition_id = insert_definition(connection, &case.definition)?;
        }
        insert_case.execute(params![
            run.info.id,
            position,
            definition_id,
            case.precision.name(),
            case.mode.name(),
            case.batch_size,
            case.device.name(),
        ])?;
    }
    Ok(())
}

/// Gives the new row's id.
fn insert_definition(connection: &Connection, definition: &Definition) -> rusqlite::Result<i64> {
    let Definition { model, kind, params, swept } = definition;
    let mut statement = connection.prepare_cached(INSERT_DEFINITION)?;
    statement.insert(params![model, kind, Json(params), Json(swept)])
}

/// Stores the records that the run has and the database lacks.
fn insert_missing_records(connection: &Connection, run: &Run) -> rusqlite::Result<()> {
    let mut select_missing =
        connection.prepare("SELECT position FROM cases WHERE run_id = ? AND outcome IS NULL")?;
    let rows = select_missing.query_map([run.info.id], |row| row.get(0))?;
    let missing: Vec<usize> = rows.collect::<rusqlite::Result<_>>()?;
    for position in missing {
        if let Some(entry) = run.entries.get(position)
            && let Some(record) = &entry.record
        {
            insert_record(connection, run.info.id, position, record)?;
        }
    }
    Ok(())
}

/// Stores those facts about a run that can change after it has begun.
fn update_status(connection: &Connection, run: &Run) -> rusqlite::Result<()> {
    let info = &run.info;
    connection.execute(
        "UPDATE runs SET status = ?, finished_at = ?, warnings = ?, strict = ?, shard = ?
         WHERE id = ?",
        params![
            info.status.name(),
            info.finished_at,
            Json(&info.warnings),
            info.strict,
            Json(ShardColumn::of(info)),
            info.id
        ],
    )?;
    Ok(())
}

fn replace_judgements(connection: &Connection, run: &Run) -> rusqlite::Result<()> {
    connection.execute("DELETE FROM judgements WHERE run_id = ?", [run.info.id])?;
    let mut insert_judgement = connection.prepare(INSERT_JUDGEMENT)?;
    for (position, judgement) in run.judgements.iter().enumerate() {
        let threshold = &run.experiment.thresholds[judgement.threshold];
        insert_judgement.execute(params![
            run.info.id,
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
