//! The topic "Quality as fragments arrive": a model's scores with only part of its weights loaded.

use super::topic::Topic;
use crate::domain::case::Case;
use crate::domain::record::Level;
use crate::domain::run::Run;
use crate::domain::units::Unit;
use crate::report::cases::{CaseColumn, case_cells, remove_constant_columns};
use crate::report::table::{Cell, Row, Table};

pub fn topic(run: &Run, max_rows: usize) -> Topic {
    let mut levels = Vec::new();
    for (case, record) in run.records() {
        for level in &record.curves.levels {
            levels.push((case, level));
        }
    }

    let mut table = Table::of(levels, max_rows, |(case, level)| row(case, level));
    remove_constant_columns(&mut table, &[CaseColumn::Mode, CaseColumn::Batch]);
    Topic {
        title: "Quality as fragments arrive",
        intro: "The text is scored anew at each level.",
        table,
    }
}

fn row(case: &Case, level: &Level) -> Row<'static> {
    let mut row = case_cells(case, CaseColumn::ALL);
    row.extend([
        ("Fragments", Cell::whole(Some(level.loaded as u64))),
        ("Perplexity", Cell::amount(&Unit::Ratio, Some(level.perplexity))),
        ("Top-1 agreement", Cell::amount(&Unit::Fraction, Some(level.top1_agreement))),
        ("KL divergence", Cell::amount(&Unit::Ratio, Some(level.kl_divergence))),
    ]);
    row
}
