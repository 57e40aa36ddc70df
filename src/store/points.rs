//! One metric across runs, without loading the runs.

use std::sync::Arc;

use super::read::{self, each_row};
use super::{Store, StoreError};
use crate::domain::run::Point;

impl Store {
    /// The values of a metric in these runs, in their order.
    pub fn points(&self, metric: &str, runs: &[u64]) -> Result<Vec<Point>, StoreError> {
        self.attempt(|connection| {
            let (mut definitions, mut gauges) = (read::definitions(connection), read::gauges(connection));
            let mut machines = read::machines(connection);
            let query = "SELECT definition_id, precision, mode, batch_size, device, machine_id, gauge_id, value, low, high, few_samples,
                         EXISTS (SELECT 1 FROM repeats WHERE repeats.case_id = cases.id AND crowded)
                         FROM cases JOIN measurements ON case_id = cases.id
                         WHERE run_id = ? AND gauge_id IN (SELECT id FROM gauges WHERE metric = ?) ORDER BY cases.position";
            let mut points = Vec::new();
            for &run in runs {
                let experiment: Arc<str> = connection.query_row("SELECT experiment FROM runs WHERE id = ?", [run], |row| row.get(0))?;
                each_row(connection, query, (run, metric), |row| {
                    points.push(Point {
                        run,
                        experiment: experiment.clone(),
                        case: read::case(row, &mut definitions)?,
                        machine: machines.get(row.get(5)?)?,
crowded: row.get(11)?,
 figure: read::measurement(row, 6, &mut gauges)?,
                    });
                    Ok(())
                })?;
            }
            Ok(points)
        })
    }

    /// The name of every metric that any run has.
    pub fn metrics(&self) -> Result<Vec<String>, StoreError> {
        self.attempt(|connection| {
            let mut query = connection.prepare("SELECT DISTINCT metric FROM gauges ORDER BY 1")?;
            Ok(query.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
        })
    }
}
