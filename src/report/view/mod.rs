//! The variables that a report's templates get. `docs/reports.md` lists them.
//! Users' templates read the fields by name, so the names must not change.

mod counts;
mod findings;
mod model;
mod notices;
mod opening;
mod report;
mod summary;

pub use self::report::Report;
pub use self::summary::Summary;
