//! Text for a terminal.

mod diff;
mod page;
mod style;
mod summary;
mod table;
mod wrapping;

pub use self::diff::{diff, growth};
pub use self::page::Page;
pub use self::summary::{brief_summary, full_summary};
