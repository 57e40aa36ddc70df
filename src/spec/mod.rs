//! From TOML to a validated experiment and its cases.
//!
//! `parse.rs` gives the order of the steps. A kind of model is known here only by its entry in
//! the catalog, which gives its params and traits.

mod card;
mod case_filter;
mod error;
mod grid;
mod largest;
mod max_batch;
mod members;
mod missing_metric;
mod model;
mod model_list;
mod node;
pub mod options;
mod param;
mod parse;
mod plan;
mod schema;
mod selector;
mod settings;
mod size;
pub mod source;
mod sweep;
mod target;
#[cfg(test)]
mod tests;
mod threshold;
mod threshold_check;

pub use self::card::card_of_flag;
pub use self::error::SpecError;
pub use self::plan::{Plan, Spec};
pub use self::schema::schema;
pub use self::selector::Vocabulary;
pub use self::threshold::find_metric;
