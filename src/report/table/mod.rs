//! A table of text, which a template or the terminal prints as it is.
//! Templates read its fields by name, so the names must not change.

mod cell;

use serde::Serialize;

pub use self::cell::{Cell, Tone};

/// More rows than this make a page slow, and tell a reader nothing.
pub const MAX_ROWS: usize = 2000;

/// A row's cells, each after its column's title. All rows of a table have the same titles.
pub type Row<'a> = Vec<(&'a str, Cell)>;

#[derive(Clone, Serialize)]
pub struct Column {
    pub title: String,
    /// Whether any of its cells holds a number. Such a column is aligned to the right.
    pub numeric: bool,
}

#[derive(Clone, Default, Serialize)]
pub struct Table {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<Cell>>,
    /// How many further rows were left out.
    pub omitted: usize,
}

impl Table {
    /// A row for each of the first `max_rows` items. Columns with only empty cells are left out.
    pub fn of<'a, T>(
        items: impl IntoIterator<Item = T>,
        max_rows: usize,
        mut row_of: impl FnMut(T) -> Row<'a>,
    ) -> Self {
        let mut table = Self::default();
        for item in items {
            if table.rows.len() < max_rows {
                table.push_row(row_of(item));
            } else {
                table.omitted += 1;
            }
        }
        table.remove_empty_columns();
        table
    }

    /// The first row gives the table its columns.
    fn push_row(&mut self, row: Row) {
        if self.rows.is_empty() {
            for &(title, _) in &row {
                self.columns.push(Column { title: title.into(), numeric: false });
            }
        }

        let cells: Vec<Cell> = row.into_iter().map(|(_, cell)| cell).collect();
        for (column, cell) in self.columns.iter_mut().zip(&cells) {
            column.numeric |= cell.value.is_some();
        }
        self.rows.push(cells);
    }

    fn remove_empty_columns(&mut self) {
        for index in (0..self.columns.len()).rev() {
            if self.cells_in_column(index).all(Cell::is_empty) {
                self.remove_column(index);
            }
        }
    }

    pub fn cells_in_column(&self, index: usize) -> impl Iterator<Item = &Cell> {
        self.rows.iter().map(move |row| &row[index])
    }

    pub fn remove_column(&mut self, index: usize) {
        self.columns.remove(index);
        for row in &mut self.rows {
            row.remove(index);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_counts_the_rows_it_omits_and_has_no_empty_column() {
        let table = Table::of(1..=5, 2, |size| {
            vec![
                ("Name", Cell::text("dqn")),
                ("Unknown", Cell::default()),
                ("Size", Cell::whole(Some(size))),
            ]
        });
        let titles: Vec<&str> = table.columns.iter().map(|column| column.title.as_str()).collect();
        assert_eq!(titles, ["Name", "Size"]);
        assert!(!table.columns[0].numeric);
        assert!(table.columns[1].numeric);
        assert_eq!(table.rows.len(), 2);
        assert_eq!(table.omitted, 3);
    }
}
