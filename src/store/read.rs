//! Loading runs.

use rusqlite::Connection;

use super::columns::{Columns, for_each_row, samples_from_blob};
use super::connection::Store;
use super::details::Details;
use super::error::{Cause, StoreError};
use super::order::sort_oldest_first;
use super::rows::{CASE_COLUMNS, MEASUREMENT_COLUMNS, RowReader};
use super::shard_column::ShardColumn;
use crate::domain::experiment::Experiment;
use crate::domain::record::{Record, Repeat};
use crate::domain::run::{Entry, Listing, Run, RunInfo};
use crate::domain::threshold::Judgement;
use crate::secrets::Secrets;

/// How much of each case to load. Step times and logs are most of a database.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    /// Everything but the step times and the log.
    Figures,
    Everything,
}

/// The columns that [`read_info`] reads.
const INFO_COLUMNS: &str = "
    shard, id, uuid, label, started_at, finished_at, status, device, spec_path, spec_text,
    git_commit, git_dirty, runner_version, candle_version, filters, overrides, strict, environment,
    warnings, paired_with, code, hardware, joins";

const SELECT_REPEATS: &str = "
    SELECT cases.position, warmups, stop, crowded, count, median, iif(?, samples, x'')
    FROM cases JOIN repeats ON case_id = cases.id
    WHERE run_id = ? ORDER BY cases.position, repeats.position";

const SELECT_JUDGEMENTS: &str = "
    SELECT threshold_index, case_position, verdict, value, reason, evidence
    FROM judgements WHERE run_id = ? ORDER BY position";

impl Store {
    /// Every run, oldest first. After a merge that is not the order of their ids.
    pub fn runs(&self) -> Result<Vec<Listing>, StoreError> {
        let query = format!(
            "SELECT {INFO_COLUMNS}, experiment, (SELECT count(*) FROM cases WHERE run_id = runs.id)
             FROM runs ORDER BY id"
        );
        self.read(|connection| {
            let mut runs = Vec::new();
            for_each_row(connection, &query, [], |columns| {
                let mut info = read_info(columns)?;
                Secrets::of_run(&info).mask_info(&mut info);
                runs.push(Listing { info, experiment: columns.value()?, cases: columns.value()? });
                Ok(())
            })?;
            sort_oldest_first(&mut runs);
            Ok(runs)
        })
    }

    pub fn experiment(&self, run_id: u64) -> Result<Experiment, StoreError> {
        self.read(|connection| Ok(masked(load_without_cases(connection, run_id)?).experiment))
    }

    pub fn load(&self, run_id: u64, detail: Detail) -> Result<Run, StoreError> {
        self.read(|connection| Ok(masked(load_run(connection, run_id, detail)?)))
    }
}

/// Its secrets are not masked yet.
pub fn load_run(connection: &Connection, run_id: u64, detail: Detail) -> Result<Run, Cause> {
    let mut reader = RowReader::new(connection);
    let mut run = load_without_cases(connection, run_id)?;
    add_entries(&mut reader, &mut run, detail)?;
    add_measurements(&mut reader, &mut run)?;
    add_repeats(connection, &mut run, detail)?;
    add_judgements(connection, &mut run)?;
    Ok(run)
}

/// Earlier releases stored secrets as they were. No reader may see them, and their cases have to
/// match those of a run that was masked before it was stored.
pub fn masked(mut run: Run) -> Run {
    Secrets::of_run(&run.info).mask_run(&mut run);
    run
}

fn load_experiment(connection: &Connection, run_id: u64) -> rusqlite::Result<Experiment> {
    let mut statement = connection.prepare_cached("SELECT plan FROM runs WHERE id = ?")?;
    statement.query_row([run_id], |row| Columns::of(row).json())
}

pub fn load_without_cases(connection: &Connection, run_id: u64) -> rusqlite::Result<Run> {
    let experiment = load_experiment(connection, run_id)?;
    let query = format!("SELECT {INFO_COLUMNS} FROM runs WHERE id = ?");
    let mut statement = connection.prepare_cached(&query)?;
    let info = statement.query_row([run_id], |row| read_info(&mut Columns::of(row)))?;
    Ok(Run { info, experiment, entries: Vec::new(), judgements: Vec::new() })
}

fn read_info(columns: &mut Columns) -> rusqlite::Result<RunInfo> {
    let shard: Option<ShardColumn> = columns.json()?;
    Ok(RunInfo {
        id: columns.value()?,
        uuid: columns.value()?,
        label: columns.value()?,
        started_at: columns.value()?,
        finished_at: columns.value()?,
        status: columns.named()?,
        device: columns.named()?,
        spec_path: columns.value()?,
        spec_text: columns.value()?,
        git_commit: columns.value()?,
        git_dirty: columns.value()?,
        runner_version: columns.value()?,
        candle_version: columns.value()?,
        filters: columns.json()?,
        overrides: columns.json()?,
        strict: columns.value()?,
        environment: columns.json()?,
        warnings: columns.json()?,
        paired_with: columns.value()?,
        shard: shard.as_ref().map(|column| column.shard),
        shard_code: shard.map(|column| column.code).unwrap_or_default(),
        code: columns.value()?,
        hardware: columns.value()?,
        joins: columns.json()?,
    })
}

/// Adds the run's cases. Their records have no measurements or repeats yet.
fn add_entries(reader: &mut RowReader, run: &mut Run, detail: Detail) -> Result<(), Cause> {
    let query = format!(
        "SELECT {CASE_COLUMNS}, machine_id, outcome, reason, wall_time, iif(?, log, ''),
                notes, curves
         FROM cases WHERE run_id = ? ORDER BY position"
    );
    let with_log = detail == Detail::Everything;
    for_each_row(reader.connection, &query, (with_log, run.info.id), |columns| {
        let case = reader.case(columns)?;
        let record = read_record(reader, columns)?;
        run.entries.push(Entry { case, record });
        Ok(())
    })
}

/// Reads the columns of [`add_entries`] from `machine_id` on. Absent for a case that has not run.
fn read_record(reader: &mut RowReader, columns: &mut Columns) -> rusqlite::Result<Option<Record>> {
    let Some(machine_id) = columns.value()? else { return Ok(None) };
    let outcome = columns.named()?;
    let reason = columns.value()?;
    let mut record = Record::without_figures(outcome, reason, reader.machine(machine_id)?);
    record.wall_time = columns.value()?;
    record.log = columns.value()?;
    let note_texts = columns.json()?;
    let details: Details = columns.json()?;
    details.add_to(&mut record, note_texts);
    Ok(Some(record))
}

/// The record of the case at a position that the database gave.
pub fn record_at(run: &mut Run, position: usize) -> Result<&mut Record, Cause> {
    let record = run.entries.get_mut(position).and_then(|entry| entry.record.as_mut());
    record.ok_or_else(|| Cause::Damaged("a figure belongs to no finished case".into()))
}

fn add_measurements(reader: &mut RowReader, run: &mut Run) -> Result<(), Cause> {
    let query = format!(
        "SELECT cases.position, {MEASUREMENT_COLUMNS}
         FROM cases JOIN measurements ON case_id = cases.id
         WHERE run_id = ? ORDER BY cases.position, measurements.position"
    );
    for_each_row(reader.connection, &query, [run.info.id], |columns| {
        let record = record_at(run, columns.value()?)?;
        record.measurements.push(reader.measurement(columns)?);
        Ok(())
    })
}

pub fn add_repeats(connection: &Connection, run: &mut Run, detail: Detail) -> Result<(), Cause> {
    let with_samples = detail == Detail::Everything;
    for_each_row(connection, SELECT_REPEATS, (with_samples, run.info.id), |columns| {
        let repeats = &mut record_at(run, columns.value()?)?.repeats;
        // Most cases have one repeat, and a first push would make room for four.
        if repeats.is_empty() {
            repeats.reserve_exact(1);
        }
        repeats.push(Repeat {
            warmups: columns.value()?,
            stop: columns.named()?,
            crowded: columns.value()?,
            count: columns.value()?,
            median: columns.value()?,
            samples: samples_from_blob(&columns.value::<Vec<u8>>()?),
        });
        Ok(())
    })
}

fn add_judgements(connection: &Connection, run: &mut Run) -> Result<(), Cause> {
    for_each_row(connection, SELECT_JUDGEMENTS, [run.info.id], |columns| {
        let threshold: usize = columns.value()?;
        let case: Option<usize> = columns.value()?;
        if threshold >= run.experiment.thresholds.len()
            || case.is_some_and(|position| position >= run.entries.len())
        {
            return Err(Cause::Damaged("a verdict belongs to no threshold or case".into()));
        }
        run.judgements.push(Judgement {
            threshold,
            case,
            verdict: columns.named()?,
            value: columns.value()?,
            reason: columns.value()?,
            evidence: columns.json()?,
        });
        Ok(())
    })
}
