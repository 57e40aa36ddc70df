//! The table "Predicted against measured", in a diff between a prediction and a measurement.

use crate::analysis::diff::Forecast;
use crate::domain::metric::Metric;
use crate::report::cases::{CaseColumn, case_cells, outcome_cell};
use crate::report::table::{Cell, Row, Table};

/// Wrongly predicted outcomes come first, then the largest errors.
pub fn table(forecasts: &[Forecast], max_rows: usize) -> Table {
    let has_right_outcome =
        |forecast: &Forecast| forecast.predicted.outcome == forecast.measured.outcome;
    let error_size = |forecast: &Forecast| relative_error(forecast).map_or(0.0, f64::abs);

    let mut sorted: Vec<&Forecast> = forecasts.iter().collect();
    sorted.sort_by(|a, b| {
        let by_outcome = has_right_outcome(a).cmp(&has_right_outcome(b));
        by_outcome.then(error_size(b).total_cmp(&error_size(a)))
    });
    Table::of(sorted, max_rows, row)
}

fn row(forecast: &Forecast) -> Row<'static> {
    let mut row = case_cells(forecast.case, CaseColumn::ALL);
    row.extend([
        ("Predicted", outcome_cell(forecast.predicted.outcome)),
        ("Measured", outcome_cell(forecast.measured.outcome)),
        ("Predicted peak", Cell::metric(Some(forecast.predicted), Metric::PeakMemory)),
        ("Measured peak", Cell::metric(Some(forecast.measured), Metric::PeakMemory)),
        ("Error", Cell::relative(relative_error(forecast))),
    ]);
    row
}

/// 0.1 if the predicted peak is 10% above the measured one.
pub fn relative_error(forecast: &Forecast) -> Option<f64> {
    let predicted = forecast.predicted.value(Metric::PeakMemory)?;
    let measured = forecast.measured.value(Metric::PeakMemory)?;
    if measured > 0.0 { Some(predicted / measured - 1.0) } else { None }
}
