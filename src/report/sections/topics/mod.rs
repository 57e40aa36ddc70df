//! Topics: the tables that only some kinds of model have figures for.

mod fit_grid;
mod fragment_levels;
mod metrics;
mod topic;

pub use self::topic::Topic;
use crate::domain::run::Run;

/// The topics that have any row in this run.
pub fn of(run: &Run, max_rows: usize) -> Vec<Topic> {
    let mut topics = vec![fit_grid::topic(run, max_rows)];
    topics.extend(metrics::built_in_topics(run, max_rows));
    topics.push(fragment_levels::topic(run, max_rows));
    topics.push(metrics::declared_topic(run, max_rows));
    topics.retain(|topic| !topic.table.rows.is_empty());
    topics
}
