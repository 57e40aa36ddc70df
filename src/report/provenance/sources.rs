//! The table "Where each figure came from".

use std::collections::HashSet;
use std::sync::Arc;

use crate::domain::metric::Gauge;
use crate::domain::run::Run;
use crate::report::table::{Cell, MAX_ROWS, Table};

/// A row for each way in which a metric was measured.
pub fn sources(run: &Run) -> Table {
    let mut gauges = distinct_gauges(run);
    gauges.sort_by_key(|gauge| (gauge.unit.name(), &gauge.metric));
    Table::of(gauges, MAX_ROWS, |gauge| {
        vec![("Metric", Cell::text(&gauge.metric)), ("Source", Cell::text(&gauge.source))]
    })
}

/// In the order of their first use.
fn distinct_gauges(run: &Run) -> Vec<&Gauge> {
    let mut gauges: Vec<&Gauge> = Vec::new();
    // Most measurements share their gauge with others, and comparing its address is quicker.
    let mut seen_addresses = HashSet::new();
    for (_, record) in run.records() {
        for figure in &record.measurements {
            let is_new_address = seen_addresses.insert(Arc::as_ptr(&figure.gauge));
            let gauge: &Gauge = &figure.gauge;
            if is_new_address && !gauges.contains(&gauge) {
                gauges.push(gauge);
            }
        }
    }
    gauges
}
