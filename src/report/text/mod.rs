//! Text for a terminal.

mod diff;
mod page;
mod summary;

pub use self::diff::{diff, growth};
pub use self::page::Page;
pub use self::summary::summary;
