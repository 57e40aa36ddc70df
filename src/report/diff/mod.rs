//! Presents a diff: as tables for templates and the terminal, or as JSON.

mod changes;
mod gaps;
mod json;
mod prediction_errors;
mod sentences;
mod view;

pub use self::json::to_json;
pub use self::view::DiffView;
