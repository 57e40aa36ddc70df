//! What can be done with stored runs: find them, merge databases, and write report files.

mod database;
pub mod merge;
mod report_file;
pub mod reports;

pub use self::database::{Database, check_label, load_for_diff};
