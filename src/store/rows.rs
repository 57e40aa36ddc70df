//! Turns the rows that several queries select into the domain's types.

use std::collections::HashMap;
use std::sync::Arc;

use rusqlite::Connection;

use super::columns::Columns;
use crate::domain::case::{Case, Definition};
use crate::domain::machine::Machine;
use crate::domain::metric::{Gauge, Interval, Measurement};

/// The columns that [`RowReader::case`] reads.
pub const CASE_COLUMNS: &str = "definition_id, precision, mode, batch_size, device";
/// The columns that [`RowReader::measurement`] reads.
pub const MEASUREMENT_COLUMNS: &str = "gauge_id, value, low, high, few_samples";

const SELECT_DEFINITION: &str = "SELECT model, kind, params, swept FROM definitions WHERE id = ?";
const SELECT_MACHINE: &str = "SELECT description FROM machines WHERE id = ?";
const SELECT_GAUGE: &str = "SELECT metric, unit, better, source FROM gauges WHERE id = ?";

/// Reads cases and measurements, along with the rows that they point at. Many point at the same
/// definition, machine or gauge, so each of those is loaded once and then shared.
pub struct RowReader<'a> {
    pub connection: &'a Connection,
    definitions: RowCache<Definition>,
    machines: RowCache<Machine>,
    gauges: RowCache<Gauge>,
}

impl<'a> RowReader<'a> {
    pub fn new(connection: &'a Connection) -> Self {
        Self {
            connection,
            definitions: RowCache::new(SELECT_DEFINITION, read_definition),
            machines: RowCache::new(SELECT_MACHINE, |columns| columns.json()),
            gauges: RowCache::new(SELECT_GAUGE, read_gauge),
        }
    }

    pub fn case(&mut self, columns: &mut Columns) -> rusqlite::Result<Case> {
        Ok(Case {
            definition: self.definitions.get(self.connection, columns.value()?)?,
            precision: columns.named()?,
            mode: columns.named()?,
            batch_size: columns.value()?,
            device: columns.named()?,
        })
    }

    pub fn measurement(&mut self, columns: &mut Columns) -> rusqlite::Result<Measurement> {
        let gauge = self.gauge(columns.value()?)?;
        let value = columns.value()?;
        let low = columns.value()?;
        let high = columns.value()?;
        let interval = match (low, high) {
            (Some(low), Some(high)) => Some(Interval { low, high }),
            _ => None,
        };
        Ok(Measurement { gauge, value, interval, few_samples: columns.value()? })
    }

    pub fn machine(&mut self, id: i64) -> rusqlite::Result<Arc<Machine>> {
        self.machines.get(self.connection, id)
    }

    pub fn gauge(&mut self, id: i64) -> rusqlite::Result<Arc<Gauge>> {
        self.gauges.get(self.connection, id)
    }
}

fn read_definition(columns: &mut Columns) -> rusqlite::Result<Definition> {
    Ok(Definition {
        model: columns.value()?,
        kind: columns.value()?,
        params: columns.json()?,
        swept: columns.json()?,
    })
}

fn read_gauge(columns: &mut Columns) -> rusqlite::Result<Gauge> {
    Ok(Gauge {
        metric: columns.value()?,
        unit: columns.value::<String>()?.into(),
        better: columns.named()?,
        source: columns.value::<String>()?.into(),
    })
}

/// The rows of one table by their ids, each loaded when it is first needed.
struct RowCache<T> {
    select_by_id: &'static str,
    read: fn(&mut Columns) -> rusqlite::Result<T>,
    loaded: HashMap<i64, Arc<T>>,
}

impl<T> RowCache<T> {
    fn new(select_by_id: &'static str, read: fn(&mut Columns) -> rusqlite::Result<T>) -> Self {
        Self { select_by_id, read, loaded: HashMap::new() }
    }

    fn get(&mut self, connection: &Connection, id: i64) -> rusqlite::Result<Arc<T>> {
        if let Some(value) = self.loaded.get(&id) {
            return Ok(value.clone());
        }
        let mut statement = connection.prepare_cached(self.select_by_id)?;
        let value = Arc::new(statement.query_row([id], |row| (self.read)(&mut Columns::of(row)))?);
        self.loaded.insert(id, value.clone());
        Ok(value)
    }
}
