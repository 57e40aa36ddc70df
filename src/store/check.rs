//! Finds damage in a database.
//!
//! A file that was copied during a write has pages from before it and from after it. SQLite may
//! find each page sound, so the rows are also checked against each other.

use rusqlite::Connection;

use super::columns::for_each_row;
use super::error::Cause;
use super::read::{self, Detail};
use crate::domain::record::Outcome;
use crate::domain::run::{Run, Status};

/// What is wrong if its query finds a row.
const FAULTS: [(&str, &str); 3] = [
    ("a row refers to one that is missing", "SELECT 1 FROM pragma_foreign_key_check"),
    (
        "a run lacks some of its cases",
        "SELECT 1 FROM cases GROUP BY run_id HAVING count(*) != max(position) + 1",
    ),
    (
        "a case lacks some of its figures",
        "SELECT 1 FROM measurements GROUP BY case_id HAVING count(*) != max(position) + 1",
    ),
];

/// A quick check, before writing. That would lose more of a damaged file, and perhaps the new run.
pub fn pages(connection: &Connection) -> Result<(), Cause> {
    ask_sqlite(connection, "PRAGMA quick_check(1)")
}

pub fn pages_and_indexes(connection: &Connection) -> Result<(), Cause> {
    ask_sqlite(connection, "PRAGMA integrity_check(1)")
}

fn ask_sqlite(connection: &Connection, pragma: &str) -> Result<(), Cause> {
    let report: String = connection.query_row(pragma, [], |row| row.get(0))?;
    if report == "ok" {
        return Ok(());
    }
    let problem = report.lines().next_back().unwrap_or_default();
    Err(Cause::Damaged(problem.into()))
}

/// Checks that every run can be loaded, and that it is whole.
pub fn contents(connection: &Connection) -> Result<(), Cause> {
    for (problem, query) in FAULTS {
        if connection.prepare(query)?.exists([])? {
            return Err(Cause::Damaged(problem.into()));
        }
    }
    for_each_row(connection, "SELECT id FROM runs", [], |columns| {
        let run = read::load_run(connection, columns.value()?, Detail::Everything)?;
        match describe_gap(&run) {
            Some(gap) => Err(Cause::Damaged(format!("run #{} {gap}", run.info.id))),
            None => Ok(()),
        }
    })
}

/// What a run lacks that its other rows say it has.
fn describe_gap(run: &Run) -> Option<&'static str> {
    if run.info.shard.is_some_and(|shard| !shard.is_in_range()) {
        return Some("is a shard with an impossible number");
    }
    for (_, record) in run.records() {
        if record.outcome == Outcome::Ok && record.measurements.is_empty() {
            return Some("has a case that lacks its figures");
        }
    }
    if run.info.status != Status::Finished {
        return None;
    }
    if run.missing().next().is_some() {
        return Some("is finished, but lacks a case's result");
    }
    let mut is_judged = vec![false; run.experiment.thresholds.len()];
    for judgement in &run.judgements {
        is_judged[judgement.threshold] = true;
    }
    if is_judged.contains(&false) { Some("is finished, but lacks a verdict") } else { None }
}
