//! Loading runs.

use std::collections::HashMap;
use std::sync::Arc;

use rusqlite::{Connection, Params, Row};

use super::columns::{json, named, unpack};
use super::details::Details;
use super::{Cause, Store, StoreError};
use crate::domain::case::{Case, Definition};
use crate::domain::experiment::Experiment;
use crate::domain::machine::Machine;
use crate::domain::metric::{Gauge, Interval, Measurement};
use crate::domain::record::{Record, Repeat};
use crate::domain::run::{Entry, Listing, Run, RunInfo};
use crate::domain::threshold::Judgement;

/// How much of each case to load. Samples and logs are most of a database.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Figures,
    Everything,
}

/// The columns that [`run_info`] reads.
const INFO: &str = "id, uuid, label, started_at, finished_at, status, device, spec_path, spec_text, git_commit,
    git_dirty, runner_version, candle_version, filters, overrides, strict, environment, warnings, paired_with,
    shard, code, hardware, joins";
const AFTER_INFO: usize = 23;

impl Store {
    /// Every run, oldest first.
    pub fn runs(&self) -> Result<Vec<Listing>, StoreError> {
        self.attempt(|connection| {
            let cases = "SELECT count(*) FROM cases WHERE run_id = runs.id";
            let mut query = connection
                .prepare(&format!("SELECT {INFO}, experiment, ({cases}) FROM runs ORDER BY id"))?;
            let read = |row: &Row| {
                Ok(Listing {
                    info: run_info(row)?,
                    experiment: row.get(AFTER_INFO)?,
                    cases: row.get(AFTER_INFO + 1)?,
                })
            };
            Ok(query.query_map([], read)?.collect::<Result<_, _>>()?)
        })
    }

    pub fn experiment(&self, run: u64) -> Result<Experiment, StoreError> {
        self.attempt(|connection| {
            Ok(connection
                .query_row("SELECT plan FROM runs WHERE id = ?", [run], |row| json(row, 0))?)
        })
    }

    pub fn load(&self, id: u64, detail: Detail) -> Result<Run, StoreError> {
        let experiment = self.experiment(id)?;
        self.attempt(|connection| {
            // One transaction, so that a run in progress is seen at one moment.
            let transaction = connection.unchecked_transaction()?;
            let info = transaction.query_row(
                &format!("SELECT {INFO} FROM runs WHERE id = ?"),
                [id],
                run_info,
            )?;
            let mut run = Run {
                info,
                experiment,
                entries: entries(&transaction, id, detail)?,
                judgements: Vec::new(),
            };
            add_measurements(&transaction, &mut run)?;
            add_repeats(&transaction, &mut run, detail)?;
            add_judgements(&transaction, &mut run)?;
            Ok(run)
        })
    }
}

fn run_info(row: &Row) -> rusqlite::Result<RunInfo> {
    Ok(RunInfo {
        id: row.get(0)?,
        uuid: row.get(1)?,
        label: row.get(2)?,
        started_at: row.get(3)?,
        finished_at: row.get(4)?,
        status: named(row, 5)?,
        device: named(row, 6)?,
        spec_path: row.get(7)?,
        spec_text: row.get(8)?,
        git_commit: row.get(9)?,
        git_dirty: row.get(10)?,
        runner_version: row.get(11)?,
        candle_version: row.get(12)?,
        filters: json(row, 13)?,
        overrides: json(row, 14)?,
        strict: row.get(15)?,
        environment: json(row, 16)?,
        warnings: json(row, 17)?,
        paired_with: row.get(18)?,
        shard: json(row, 19)?,
        code: row.get(20)?,
        hardware: row.get(21)?,
        joins: json(row, 22)?,
    })
}

/// Rows that many cases point at, each read once when it is first needed.
pub struct Shared<'a, T> {
    connection: &'a Connection,
    query: &'static str,
    read: fn(&Row) -> rusqlite::Result<T>,
    loaded: HashMap<i64, Arc<T>>,
}

impl<'a, T> Shared<'a, T> {
    fn new(
        connection: &'a Connection,
        query: &'static str,
        read: fn(&Row) -> rusqlite::Result<T>,
    ) -> Self {
        Self { connection, query, read, loaded: HashMap::new() }
    }

    pub fn get(&mut self, id: i64) -> rusqlite::Result<Arc<T>> {
        if let Some(value) = self.loaded.get(&id) {
            return Ok(value.clone());
        }
        let value =
            Arc::new(self.connection.prepare_cached(self.query)?.query_row([id], self.read)?);
        self.loaded.insert(id, value.clone());
        Ok(value)
    }
}

pub fn definitions(connection: &Connection) -> Shared<'_, Definition> {
    Shared::new(
        connection,
        "SELECT model, kind, params, swept FROM definitions WHERE id = ?",
        |row| {
            Ok(Definition {
                model: row.get(0)?,
                kind: row.get(1)?,
                params: json(row, 2)?,
                swept: json(row, 3)?,
            })
        },
    )
}

pub fn machines(connection: &Connection) -> Shared<'_, Machine> {
    Shared::new(connection, "SELECT description FROM machines WHERE id = ?", |row| json(row, 0))
}

pub fn gauges(connection: &Connection) -> Shared<'_, Gauge> {
    Shared::new(connection, "SELECT metric, unit, better, source FROM gauges WHERE id = ?", |row| {
        Ok(Gauge {
            metric: row.get(0)?,
            unit: row.get::<_, String>(1)?.into(),
            better: named(row, 2)?,
            source: row.get::<_, String>(3)?.into(),
        })
    })
}

/// From a row that starts with `definition_id, precision, mode, batch_size, device`.
pub fn case(row: &Row, definitions: &mut Shared<Definition>) -> rusqlite::Result<Case> {
    Ok(Case {
        definition: definitions.get(row.get(0)?)?,
        precision: named(row, 1)?,
        mode: named(row, 2)?,
        batch_size: row.get(3)?,
        device: named(row, 4)?,
    })
}

/// From `gauge_id, value, low, high, few_samples`, which start at the column `first`.
pub fn measurement(
    row: &Row,
    first: usize,
    gauges: &mut Shared<Gauge>,
) -> rusqlite::Result<Measurement> {
    let bounds = Option::zip(row.get(first + 2)?, row.get(first + 3)?);
    Ok(Measurement {
        gauge: gauges.get(row.get(first)?)?,
        value: row.get(first + 1)?,
        interval: bounds.map(|(low, high)| Interval { low, high }),
        few_samples: row.get(first + 4)?,
    })
}

pub fn each_row(
    connection: &Connection,
    query: &str,
    values: impl Params,
    mut take: impl FnMut(&Row) -> Result<(), Cause>,
) -> Result<(), Cause> {
    let mut statement = connection.prepare(query)?;
    let mut rows = statement.query(values)?;
    while let Some(row) = rows.next()? {
        take(row)?;
    }
    Ok(())
}

fn entries(connection: &Connection, run: u64, detail: Detail) -> Result<Vec<Entry>, Cause> {
    let (mut definitions, mut machines) = (definitions(connection), machines(connection));
    let query = "SELECT definition_id, precision, mode, batch_size, device, machine_id, outcome, reason, notes,
                 wall_time, iif(?, log, ''), curves FROM cases WHERE run_id = ? ORDER BY position";
    let mut entries = Vec::new();
    each_row(connection, query, (detail == Detail::Everything, run), |row| {
        let record = row.get::<_, Option<i64>>(5)?.map(|machine| {
            let mut record =
                Record::without_figures(named(row, 6)?, row.get(7)?, machines.get(machine)?);
            record.wall_time = row.get(9)?;
            record.log = row.get(10)?;
            json::<Details>(row, 11)?.add_to(&mut record, json(row, 8)?);
            Ok::<_, Cause>(record)
        });
        entries.push(Entry { case: case(row, &mut definitions)?, record: record.transpose()? });
        Ok(())
    })?;
    Ok(entries)
}

/// The record of the case whose position is in the row's first column.
fn record_of<'a>(entries: &'a mut [Entry], row: &Row) -> Result<&'a mut Record, Cause> {
    let record = entries.get_mut(row.get::<_, usize>(0)?).and_then(|entry| entry.record.as_mut());
    record.ok_or_else(|| Cause::Damaged("a figure belongs to no finished case".into()))
}

fn add_measurements(connection: &Connection, run: &mut Run) -> Result<(), Cause> {
    let mut gauges = gauges(connection);
    let query = "SELECT cases.position, gauge_id, value, low, high, few_samples
                 FROM cases JOIN measurements ON case_id = cases.id
                 WHERE run_id = ? ORDER BY cases.position, measurements.position";
    each_row(connection, query, [run.info.id], |row| {
        record_of(&mut run.entries, row)?.measurements.push(measurement(row, 1, &mut gauges)?);
        Ok(())
    })
}

fn add_repeats(connection: &Connection, run: &mut Run, detail: Detail) -> Result<(), Cause> {
    let query = "SELECT cases.position, warmups, stop, count, median, iif(?, samples, x''), crowded
                 FROM cases JOIN repeats ON case_id = cases.id
                 WHERE run_id = ? ORDER BY cases.position, repeats.position";
    each_row(connection, query, (detail == Detail::Everything, run.info.id), |row| {
        let repeats = &mut record_of(&mut run.entries, row)?.repeats;
        // Most cases have one, and a first push would make room for four.
        repeats.reserve_exact(usize::from(repeats.is_empty()));
        let samples = unpack(&row.get::<_, Vec<u8>>(5)?);
        repeats.push(Repeat {
            warmups: row.get(1)?,
            stop: named(row, 2)?,
            crowded: row.get(6)?,
            count: row.get(3)?,
            median: row.get(4)?,
            samples,
        });
        Ok(())
    })
}

fn add_judgements(connection: &Connection, run: &mut Run) -> Result<(), Cause> {
    let query = "SELECT threshold_index, case_position, verdict, value, reason, evidence
                 FROM judgements WHERE run_id = ? ORDER BY position";
    each_row(connection, query, [run.info.id], |row| {
        let (threshold, case): (usize, Option<usize>) = (row.get(0)?, row.get(1)?);
        if threshold >= run.experiment.thresholds.len()
            || case.is_some_and(|case| case >= run.entries.len())
        {
            return Err(Cause::Damaged("a verdict belongs to no threshold or case".into()));
        }
        run.judgements.push(Judgement {
            threshold,
            case,
            verdict: named(row, 2)?,
            value: row.get(3)?,
            reason: row.get(4)?,
            evidence: json(row, 5)?,
        });
        Ok(())
    })
}
