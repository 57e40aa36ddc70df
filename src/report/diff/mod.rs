//! Presents a diff: as tables for templates and the terminal, or as JSON.

mod changes;
mod gaps;
mod growth;
mod json;
mod prediction_errors;
mod sentences;
mod view;

pub use self::changes::table as changes_table;
pub use self::growth::{GrowthView, growth_json};
pub use self::json::{change_json, gap_json, to_json};
pub use self::view::DiffView;
