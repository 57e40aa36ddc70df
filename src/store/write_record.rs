//! Storing the record of one case.

use rusqlite::{Connection, OptionalExtension, ToSql, params};

use super::columns::{Json, samples_to_blob};
use super::details::Details;
use crate::domain::machine::Machine;
use crate::domain::metric::Gauge;
use crate::domain::named::Named;
use crate::domain::record::Record;

const UPDATE_CASE: &str = "
    UPDATE cases
    SET machine_id = ?, outcome = ?, reason = ?, notes = ?, curves = ?, wall_time = ?, log = ?
    WHERE run_id = ? AND position = ?
    RETURNING id";

const INSERT_MEASUREMENT: &str = "
    INSERT INTO measurements (case_id, position, gauge_id, value, low, high, few_samples)
    VALUES (?, ?, ?, ?, ?, ?, ?)";

const INSERT_REPEAT: &str = "
    INSERT INTO repeats (case_id, position, warmups, stop, crowded, count, median, samples)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?)";

/// Writes the `curves` column anew.
pub fn update_details(
    connection: &Connection,
    run_id: u64,
    position: usize,
    record: &Record,
) -> rusqlite::Result<()> {
    let statement = "UPDATE cases SET curves = ? WHERE run_id = ? AND position = ?";
    connection.execute(statement, params![Json(Details::of(record)), run_id, position])?;
    Ok(())
}

/// Fills in the row that the case got when its run began, and adds its measurements and repeats.
pub fn insert_record(
    connection: &Connection,
    run_id: u64,
    position: usize,
    record: &Record,
) -> rusqlite::Result<()> {
    let machine_id = machine_id(connection, &record.machine)?;
    let note_texts: Vec<&str> = record.notes.iter().map(|note| note.text.as_str()).collect();
    let values = params![
        machine_id,
        record.outcome.name(),
        record.reason,
        Json(note_texts),
        Json(Details::of(record)),
        record.wall_time,
        record.log,
        run_id,
        position,
    ];
    let case_id = connection.prepare_cached(UPDATE_CASE)?.query_row(values, |row| row.get(0))?;
    insert_measurements(connection, case_id, record)?;
    insert_repeats(connection, case_id, record)
}

fn insert_measurements(
    connection: &Connection,
    case_id: i64,
    record: &Record,
) -> rusqlite::Result<()> {
    let mut statement = connection.prepare_cached(INSERT_MEASUREMENT)?;
    for (position, figure) in record.measurements.iter().enumerate() {
        let gauge_id = gauge_id(connection, &figure.gauge)?;
        statement.execute(params![
            case_id,
            position,
            gauge_id,
            figure.value,
            figure.interval.map(|interval| interval.low),
            figure.interval.map(|interval| interval.high),
            figure.few_samples,
        ])?;
    }
    Ok(())
}

fn insert_repeats(connection: &Connection, case_id: i64, record: &Record) -> rusqlite::Result<()> {
    let mut statement = connection.prepare_cached(INSERT_REPEAT)?;
    for (position, repeat) in record.repeats.iter().enumerate() {
        statement.execute(params![
            case_id,
            position,
            repeat.warmups,
            repeat.stop.name(),
            repeat.crowded,
            repeat.count,
            repeat.median,
            samples_to_blob(&repeat.samples),
        ])?;
    }
    Ok(())
}

fn machine_id(connection: &Connection, machine: &Machine) -> rusqlite::Result<i64> {
    find_or_insert(
        connection,
        "SELECT id FROM machines WHERE description = ?",
        "INSERT INTO machines (description) VALUES (?)",
        params![Json(machine)],
    )
}

fn gauge_id(connection: &Connection, gauge: &Gauge) -> rusqlite::Result<i64> {
    find_or_insert(
        connection,
        "SELECT id FROM gauges WHERE metric = ? AND unit = ? AND better = ? AND source = ?",
        "INSERT INTO gauges (metric, unit, better, source) VALUES (?, ?, ?, ?)",
        params![gauge.metric, gauge.unit.name(), gauge.better.name(), gauge.source.to_string()],
    )
}

/// The id of the row that `select` finds, which `insert` adds if there is none. Both take `values`.
fn find_or_insert(
    connection: &Connection,
    select: &str,
    insert: &str,
    values: &[&dyn ToSql],
) -> rusqlite::Result<i64> {
    let found =
        connection.prepare_cached(select)?.query_row(values, |row| row.get(0)).optional()?;
    match found {
        Some(id) => Ok(id),
        None => connection.prepare_cached(insert)?.insert(values),
    }
}
