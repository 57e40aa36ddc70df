//! The one shape in which figures reach a template or a terminal.

use serde::Serialize;

use crate::domain::metric::{Measurement, Metric};
use crate::domain::named::Named;
use crate::domain::record::Record;
use crate::domain::units::Unit;

/// More rows than this make a page slow and tell a reader nothing.
pub const MAX_ROWS: usize = 2000;

#[derive(Clone, Default, Serialize)]
pub struct Cell {
    /// Empty where the value is unknown.
    pub text: String,
    /// The number behind the text, in stored units.
    pub value: Option<f64>,
    /// `good`, `warn`, `bad` or `muted`, for a status.
    pub tone: Option<Tone>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Tone {
    Good,
    Warn,
    Bad,
    Muted,
}

impl Cell {
    pub fn text(text: impl ToString) -> Self {
        Self { text: text.to_string(), ..Self::default() }
    }

    pub fn toned(text: impl ToString, tone: Tone) -> Self {
        Self { tone: Some(tone), ..Self::text(text) }
    }

    pub fn amount(unit: &Unit, value: Option<f64>) -> Self {
        Self { text: value.map(|value| unit.format(value)).unwrap_or_default(), value, tone: None }
    }

    pub fn whole(value: Option<u64>) -> Self {
        Self {
            text: value.map(|value| value.to_string()).unwrap_or_default(),
            value: value.map(|value| value as f64),
            tone: None,
        }
    }

    /// A change as a signed percentage.
    pub fn relative(change: Option<f64>) -> Self {
        let mut cell = Self::amount(&Unit::Fraction, change);
        if change.is_some_and(|change| change > 0.0) && cell.text != "0%" {
            cell.text.insert(0, '+');
        }
        cell
    }

    pub fn figure(figure: Option<&Measurement>) -> Self {
        figure
            .map(|figure| Self { text: figure.text(), value: Some(figure.value), tone: None })
            .unwrap_or_default()
    }

    pub fn metric(record: Option<&Record>, metric: Metric) -> Self {
        Self::figure(record.and_then(|record| record.get(metric.name())))
    }
}

#[derive(Clone, Serialize)]
pub struct Column {
    pub title: String,
    pub numeric: bool,
}

#[derive(Clone, Default, Serialize)]
pub struct Table {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<Cell>>,
    /// How many further rows were left out.
    pub omitted: usize,
}

/// A row's cells, each under its column's title. All rows of a table have the same titles.
pub type Row<'a> = Vec<(&'a str, Cell)>;

impl Table {
    /// A row for each of the first `limit` items. Columns with nothing in them are dropped.
    pub fn of<'a, T>(
        items: impl IntoIterator<Item = T>,
        limit: usize,
        row: impl FnMut(T) -> Row<'a>,
    ) -> Self {
        let mut items = items.into_iter();
        let rows: Vec<Row> = items.by_ref().take(limit).map(row).collect();
        let column = |(index, (title, _)): (usize, &(&str, Cell))| Column {
            title: (*title).into(),
            numeric: rows.iter().any(|row| row[index].1.value.is_some()),
        };
        let mut table = Self {
            columns: rows.first().into_iter().flatten().enumerate().map(column).collect(),
            rows: rows
                .into_iter()
                .map(|row| row.into_iter().map(|(_, cell)| cell).collect())
                .collect(),
            omitted: items.count(),
        };
        for index in (0..table.columns.len()).rev() {
            if table.rows.iter().all(|row| row[index].text.is_empty()) {
                table.remove_column(index);
            }
        }
        table
    }

    fn remove_column(&mut self, index: usize) -> Column {
        self.rows.iter_mut().for_each(|row| drop(row.remove(index)));
        self.columns.remove(index)
    }

    /// Removes those of the named columns that hold only one value, and gives them as "title value".
    pub fn take_constant_columns(&mut self, titles: &[&str]) -> Vec<String> {
        let mut taken = Vec::new();
        for index in (0..self.columns.len()).rev() {
            let mut texts =
                self.rows.iter().map(|row| &row[index].text).filter(|text| !text.is_empty());
            let first = texts.next().cloned().unwrap_or_default();
            // An empty "Params" is a value of its own: the case without swept params.
            let has_gaps = self.columns[index].title == "Params"
                && self.rows.iter().any(|row| row[index].text.is_empty());
            if titles.contains(&&*self.columns[index].title)
                && !has_gaps
                && texts.all(|text| *text == first)
            {
                taken.insert(
                    0,
                    format!("{} {first}", self.remove_column(index).title.to_lowercase()),
                );
            }
        }
        taken
    }
}
