//! The table "Precisions": one model's precisions side by side, with their ratios to a baseline.

use crate::domain::metric::Metric;
use crate::domain::run::{Entry, Run, by_mode};
use crate::domain::target::Target;
use crate::report::cases::{CaseColumn, case_cells, status};
use crate::report::select;
use crate::report::table::{Cell, Row, Table};

/// A case, and the case that it is compared with: the same in f32, or else in the first precision.
struct Comparison<'a> {
    entry: &'a Entry,
    baseline: &'a Entry,
}

/// `entries` are one model's cases.
pub fn table(run: &Run, entries: &[Entry], max_rows: usize) -> Table {
    let mut comparisons = Vec::new();
    for group in by_mode(entries) {
        let compared = select::precisions_at_common_batch(group);
        for entry in &compared {
            comparisons.push(Comparison { entry, baseline: compared[0] });
        }
    }
    let target = run.experiment.target.as_ref();
    Table::of(comparisons, max_rows, |comparison| comparison.row(target))
}

impl Comparison<'_> {
    fn row(&self, target: Option<&Target>) -> Row<'static> {
        let record = self.entry.record.as_ref();
        let mut row = case_cells(&self.entry.case, CaseColumn::WITHIN_MODEL);
        row.extend([
            ("Status", status(record, target)),
            ("Weights", Cell::metric(record, Metric::WeightMemory)),
            ("Weights ratio", self.ratio_cell(Metric::WeightMemory)),
            ("Peak", Cell::metric(record, Metric::PeakMemory)),
            ("Peak ratio", self.ratio_cell(Metric::PeakMemory)),
            ("Error", Cell::metric(record, Metric::OutputError)),
            ("Cosine", Cell::metric(record, Metric::OutputCosine)),
            ("Latency", Cell::metric(record, Metric::Latency)),
            ("Latency ratio", self.ratio_cell(Metric::Latency)),
        ]);
        row
    }

    /// "0.50×", or "≈0.50×" if either value rests on too few samples.
    fn ratio_cell(&self, metric: Metric) -> Cell {
        if let Some(own) = self.entry.figure(metric)
            && let Some(baseline) = self.baseline.figure(metric)
            && baseline.value > 0.0
        {
            let ratio = own.value / baseline.value;
            let mark = if own.few_samples || baseline.few_samples { "≈" } else { "" };
            Cell::number(ratio, format!("{mark}{ratio:.2}×"))
        } else {
            Cell::default()
        }
    }
}
