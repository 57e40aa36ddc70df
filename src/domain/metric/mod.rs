//! Metrics, each declared once, and the measurements that carry their values.

mod measurement;
mod table;

pub use self::measurement::{Gauge, Interval, Measurement};
pub use self::table::{Better, DiffRule, Metric, MetricFlag};
