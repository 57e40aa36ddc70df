//! How values go into columns and come back, above all those that SQLite has no type for.

use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, Params, Row, ToSql};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::error::Cause;
use crate::domain::named::Named;

/// Reads the columns of a row from left to right, in the order in which its query selects them.
pub struct Columns<'a> {
    row: &'a Row<'a>,
    next_index: usize,
}

impl<'a> Columns<'a> {
    pub fn of(row: &'a Row<'a>) -> Self {
        Self { row, next_index: 0 }
    }

    /// The next column, as a type that SQLite has.
    pub fn value<T: FromSql>(&mut self) -> rusqlite::Result<T> {
        let value = self.row.get(self.next_index);
        self.next_index += 1;
        value
    }

    /// The next column, which holds JSON.
    pub fn json<T: DeserializeOwned>(&mut self) -> rusqlite::Result<T> {
        let Json(value) = self.value()?;
        Ok(value)
    }

    /// The next column, which holds the name of an enum's variant.
    pub fn named<T: Named>(&mut self) -> rusqlite::Result<T> {
        let VariantName(variant) = self.value()?;
        Ok(variant)
    }
}

/// Runs a query, and calls `read` on each row of its result.
pub fn for_each_row(
    connection: &Connection,
    query: &str,
    params: impl Params,
    mut read: impl FnMut(&mut Columns) -> Result<(), Cause>,
) -> Result<(), Cause> {
    let mut statement = connection.prepare_cached(query)?;
    let mut rows = statement.query(params)?;
    while let Some(row) = rows.next()? {
        read(&mut Columns::of(row))?;
    }
    Ok(())
}

/// A value that is stored as JSON text.
pub struct Json<T>(pub T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self, column: Assign) -> rusqlite::Result<()> {
        let text = serde_json::to_string(&self.0)
            .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?;
        text.to_sql(column)
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Self).map_err(FromSqlError::other)
    }
}

/// An enum's variant that is stored as its name.
struct VariantName<T>(T);

impl<T: Named> FromSql for VariantName<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let text = value.as_str()?;
        match T::parse(text) {
            Some(variant) => Ok(Self(variant)),
            None => Err(FromSqlError::Other(format!("unknown {} `{text}`", T::WHAT).into())),
        }
    }
}

/// Samples are stored as little-endian 64-bit floats.
pub fn samples_to_blob(samples: &[f64]) -> Vec<u8> {
    samples.iter().flat_map(|sample| sample.to_le_bytes()).collect()
}

pub fn samples_from_blob(blob: &[u8]) -> Vec<f64> {
    let (floats, _) = blob.as_chunks();
    floats.iter().copied().map(f64::from_le_bytes).collect()
}
