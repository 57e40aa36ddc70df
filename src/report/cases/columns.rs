//! The columns that tell one case from another.

use crate::domain::case::Case;
use crate::report::table::{Cell, Row, Table};

#[derive(Clone, Copy, PartialEq)]
pub enum CaseColumn {
    Model,
    /// The params that the model's sweep sets.
    Variant,
    Mode,
    Precision,
    Batch,
}

impl CaseColumn {
    pub const ALL: &[Self] =
        &[Self::Model, Self::Variant, Self::Mode, Self::Precision, Self::Batch];
    /// For a table in one model's section.
    pub const WITHIN_MODEL: &[Self] = &[Self::Variant, Self::Mode, Self::Precision, Self::Batch];

    pub fn title(self) -> &'static str {
        match self {
            Self::Model => "Model",
            Self::Variant => "Variant",
            Self::Mode => "Mode",
            Self::Precision => "Precision",
            Self::Batch => "Batch",
        }
    }

    pub fn cell(self, case: &Case) -> Cell {
        match self {
            Self::Model => Cell::text(case.model()),
            Self::Variant => Cell::text(case.definition.variant()),
            Self::Mode => Cell::text(case.mode),
            Self::Precision => Cell::text(case.precision),
            Self::Batch => match case.batch_size {
                Some(size) => Cell::whole(Some(size)),
                None => Cell::text("search"),
            },
        }
    }
}

/// The start of a row about this case.
pub fn case_cells(case: &Case, columns: &[CaseColumn]) -> Row<'static> {
    columns.iter().map(|column| (column.title(), column.cell(case))).collect()
}

/// Removes each of the `candidates` that has the same value in every row.
/// Returns what those columns said, as in `["model dqn", "batch 4"]`.
pub fn remove_constant_columns(table: &mut Table, candidates: &[CaseColumn]) -> Vec<String> {
    let mut removed = Vec::new();
    for index in (0..table.columns.len()).rev() {
        let title = &table.columns[index].title;
        let Some(&column) = candidates.iter().find(|column| column.title() == title) else {
            continue;
        };
        if let Some(value) = only_value(table, index, column) {
            removed.push(format!("{} {value}", title.to_lowercase()));
            table.remove_column(index);
        }
    }
    removed.reverse();
    removed
}

/// The text that all cells of a column share, if they share one.
fn only_value(table: &Table, index: usize, column: CaseColumn) -> Option<&str> {
    // An empty cell is ignored, since the column does not apply to its row. Under "Variant" it is a
    // value of its own: a case without a sweep.
    let is_value = |cell: &&Cell| !cell.is_empty() || column == CaseColumn::Variant;
    let mut cells = table.cells_in_column(index).filter(is_value);
    let first = cells.next()?;
    if cells.all(|cell| cell.text == first.text) { Some(&first.text) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_cell_is_a_value_only_under_variant() {
        let rows = [["dqn", "hidden=8", "training"], ["dqn", "", ""]];
        let mut table = Table::of(rows, usize::MAX, |[model, params, mode]| {
            vec![
                ("Model", Cell::text(model)),
                ("Variant", Cell::text(params)),
                ("Mode", Cell::text(mode)),
            ]
        });
        let removed = remove_constant_columns(&mut table, CaseColumn::ALL);
        assert_eq!(removed, ["model dqn", "mode training"]);
        assert_eq!(table.columns.len(), 1);
        assert_eq!(table.columns[0].title, "Variant");
    }
}
